"""Each `arith` and `math` op, as ops that a `tile.map` may hold.

A float is an f32: a 16-bit intermediate of the source keeps its extra bits, and a store rounds
once. So casts vanish, unless one body both narrows a value and widens it again. An integer is an
i32, sign-extended from its own width.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerType

from lowdialect.tile.types import FLOATS
from lowpasses.builder.language.dtypes import BITS
from lowpasses.builder.language.elements import Element, Elements
from lowpasses.frontend.expressions import Apply
from lowpasses.frontend.functions import FUNCTIONS, Operand32

_CASTS = ("extsi", "trunci", "index_cast", "sitofp", "fptosi")
_UNSIGNED_CASTS = ("extui", "index_castui", "uitofp")
_FLOAT_CASTS = ("extf", "extf.rounded", "truncf", "fptoui")
_LOGIC = {"andi": "&", "ori": "|", "xori": "^"}


def _unsigned_quotient(x: Operand32, y: Operand32) -> Operand32:
    """Halving makes the dividend fit an i32, and leaves the quotient at most 1 too small."""
    estimate = x.op(arith.ShRUIOp, 1).apply("//", y.apply("maximum", 1)) * 2
    estimate = y.apply("<", 0).choose(0, estimate)
    return (x - estimate * y).compare("uge", y).choose(estimate + 1, estimate)


_ON_INTEGERS: dict[str, Callable[..., Operand32]] = {
    "addi": lambda x, y: x + y,
    "subi": lambda x, y: x - y,
    "muli": lambda x, y: x * y,
    "andi": lambda x, y: x.apply("&", y),
    "ori": lambda x, y: x.apply("|", y),
    "xori": lambda x, y: x.apply("^", y),
    "shli": lambda x, y: x.op(arith.ShLIOp, y),
    "shrsi": lambda x, y: x.op(arith.ShRSIOp, y),
    "maxsi": lambda x, y: x.apply("maximum", y),
    "minsi": lambda x, y: x.apply("minimum", y),
    "absi": lambda x: x.apply("abs"),
    "floordivsi": lambda x, y: x.op(arith.FloorDivSIOp, y),
    "ceildivsi": lambda x, y: -(-x).op(arith.FloorDivSIOp, y),
    "remsi": lambda x, y: x.op(arith.RemSIOp, y),
    "divsi": lambda x, y: (x - x.op(arith.RemSIOp, y)).op(arith.FloorDivSIOp, y),
}
_ON_UNSIGNED: dict[str, Callable[..., Operand32]] = {
    "shrui": lambda x, y: x.op(arith.ShRUIOp, y),
    "maxui": lambda x, y: x.compare("ugt", y).choose(x, y),
    "minui": lambda x, y: x.compare("ult", y).choose(x, y),
    "divui": _unsigned_quotient,
    "remui": lambda x, y: x - _unsigned_quotient(x, y) * y,
}


def is_known(name: str) -> bool:
    tables = FUNCTIONS, _ON_INTEGERS, _ON_UNSIGNED, _CASTS, _UNSIGNED_CASTS, _FLOAT_CASTS
    return name.startswith(("cmp", "select")) or any(name in table for table in tables)


def held_type(dtype: str) -> str:
    return "f32" if dtype in FLOATS else "i1" if dtype == "i1" else "i32"


def is_free(value: Apply) -> bool:
    """Whether it is a cast that leaves what a kernel holds as it is."""
    return value.name == "extf" or (value.name == "truncf" and BITS[value.dtype] > 8)


def lower(code: Elements, value: Apply, operands: Sequence[Element]) -> Element:
    """Emit one op. Its operands may be of their own types, or of those that kernels hold."""
    name = value.name
    dtypes = [each.dtype for each in value.operands]
    if is_free(value):
        return operands[0]
    if name == "select":
        return code.where(operands[0], operands[1], operands[2], held_type(value.dtype))
    if name in _LOGIC and value.dtype == "i1":
        return code.apply(_LOGIC[name], "i1", operands)
    if name in ("truncf", "extf.rounded"):
        narrow = value.dtype if name == "truncf" else dtypes[0]
        return code.cast(code.cast(operands[0], narrow), "f32")
    is_unsigned = name in (*_UNSIGNED_CASTS, *_ON_UNSIGNED) or name.startswith("cmpi.u")
    x, *others = (
        _number(code, operand, dtype, is_unsigned=is_unsigned)
        for operand, dtype in zip(operands, dtypes, strict=True)
    )
    if name.startswith("cmp"):
        return x.compare(name.partition(".")[2], *others).element
    if name == "uitofp":
        high = x.op(arith.ShRUIOp, 16).converted("f32")
        return high.apply("fma", 2**16, x.apply("&", 2**16 - 1).converted("f32")).element
    if name == "fptoui" and BITS[value.dtype] == 32:
        high = (x - 2**31).converted("i32").apply("^", -(2**31))
        return x.apply("<", 2**31).choose(x.converted("i32"), high).element
    if function := FUNCTIONS.get(name) or _ON_INTEGERS.get(name) or _ON_UNSIGNED.get(name):
        x = function(x, *others)
    return x.element if x.dtype == "i1" else wrapped(code, x.element, value.dtype)


def wrapped(code: Elements, element: Element, dtype: str) -> Element:
    """As a kernel holds a value of `dtype`. An integer loses the bits that this type lacks."""
    if dtype in FLOATS:
        return code.cast(element, "f32")
    integer = code.cast(element, "i32")
    if dtype == "i1":
        return code.insert(arith.TruncIOp(integer, IntegerType(1)))
    return code.cast(code.cast(integer, dtype), "i32") if BITS[dtype] < 32 else integer


def _number(code: Elements, element: Element, dtype: str, *, is_unsigned: bool) -> Operand32:
    if dtype in FLOATS:
        return Operand32(code, element, "f32")
    integer = Operand32(code, element, "i32")
    if dtype == "i1":  # As a signed integer, true is -1.
        return integer.converted("i32") if is_unsigned else -integer
    return integer.apply("&", 2 ** BITS[dtype] - 1) if is_unsigned and BITS[dtype] < 32 else integer
