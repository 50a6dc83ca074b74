"""What each operator and function means for one element, as `arith` and `math` ops.

The same code serves the region of a `tile.map`, where an integer is an i32, and scalar arithmetic,
where it is an `index`.
"""

from __future__ import annotations

import math as numbers
from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import AnyFloat, FloatAttr, IntegerAttr, IntegerType, f32, i1, i32
from xdsl.ir import Attribute, Block, Operation, SSAValue

from lowdialect.algorithms.integers import is_power_of_two
from lowdialect.dtypes import within_f32
from lowdialect.errors import Error
from lowdialect.sched.indices import INDEX
from lowdialect.tile.elements import TYPES
from lowdialect.tile.types import FLOATS
from lowpasses.builder.arith import QUICK_DIVISION
from lowpasses.builder.language.dtypes import BITS, held_as
from lowpasses.builder.language.emitter import checked_i32, emitter

Number = bool | int | float
Element = SSAValue | Number

_WHOLE_NUMBERS = 2.0**23
"""From here on, every f32 is an integer."""

_FLOAT_OPS: dict[str, Callable[..., Operation]] = {
    "+": arith.AddfOp,
    "-": arith.SubfOp,
    "*": arith.MulfOp,
    "/": arith.DivfOp,
    "maximum": arith.MaximumfOp,
    "minimum": arith.MinimumfOp,
    "negative": arith.NegfOp,
    "abs": math.AbsFOp,
    "exp": math.ExpOp,
    "exp2": math.Exp2Op,
    "log": math.LogOp,
    "log2": math.Log2Op,
    "sqrt": math.SqrtOp,
    "rsqrt": math.RsqrtOp,
    "tanh": math.TanhOp,
    "erf": math.ErfOp,
    "fma": math.FmaOp,
}
_INTEGER_OPS: dict[str, Callable[..., Operation]] = {
    "+": arith.AddiOp,
    "-": arith.SubiOp,
    "*": arith.MuliOp,
    "//": arith.FloorDivSIOp,
    "&": arith.AndIOp,
    "|": arith.OrIOp,
    "^": arith.XOrIOp,
    "<<": arith.ShLIOp,
    ">>": arith.ShRSIOp,
    "maximum": arith.MaxSIOp,
    "minimum": arith.MinSIOp,
}
RELATIONS = {
    "==": ("eq", "oeq"),
    "!=": ("ne", "une"),
    "<": ("slt", "olt"),
    "<=": ("sle", "ole"),
    ">": ("sgt", "ogt"),
    ">=": ("sge", "oge"),
}
"""The predicates for integers and for floats. Only `!=` holds for a NaN."""


class Elements:
    """Emits ops on elements into a map's region; or, given none, ops on scalars into the kernel."""

    def __init__(self, region: Block | None = None) -> None:
        self._region = region
        self._integer: Attribute = INDEX if region is None else i32

    def insert(self, op: Operation) -> SSAValue:
        assert self._region is not None
        self._region.add_op(op)
        return op.results[0]

    def _add(self, kind: Callable[..., Operation], *arguments: Any) -> SSAValue:
        if self._region is not None:
            return self.insert(kind(*arguments))
        operands = [each for each in arguments if isinstance(each, SSAValue)]
        if kind is arith.FloorDivSIOp and not isinstance(operands[1].owner, arith.ConstantOp):
            return emitter().value(kind(*arguments))  # It stays under the `if` that guards it.
        return emitter().shared((kind, *arguments), operands, lambda: kind(*arguments))

    def _constant(self, number: Number, dtype: str) -> SSAValue:
        if dtype == "f32":
            return self._add(arith.ConstantOp, FloatAttr(within_f32(number), f32))
        if dtype == "i1":
            return self._add(arith.ConstantOp, IntegerAttr(bool(number), i1))
        if self._region is None:
            return emitter().index(int(number))
        return self._add(arith.ConstantOp, IntegerAttr(checked_i32(int(number)), i32))

    def cast(self, element: Element, dtype: str) -> SSAValue:
        """As NumPy's `astype`. Every conversion goes through f32 or i32."""
        if not isinstance(element, SSAValue):
            wide = "f32" if dtype in FLOATS else "i1" if dtype == "i1" else "i32"
            element = self._constant(element, wide)
        if str(element.type) == dtype:
            return element
        if dtype == "i1":
            return self.apply("!=", "f32" if _is_float(element) else "i32", [element, 0])
        if dtype in FLOATS:
            single = self._as_f32(element)
            return single if dtype == "f32" else self._add(arith.TruncFOp, single, TYPES[dtype])
        return self._wrapped(self._as_i32(element), dtype)

    def _as_f32(self, element: SSAValue) -> SSAValue:
        if element.type == f32:
            return element
        if _is_float(element):
            return self._add(arith.ExtFOp, element, f32)
        return self._add(arith.SIToFPOp, self._as_i32(element), f32)

    def _as_i32(self, element: SSAValue) -> SSAValue:
        if _is_float(element):
            return self._add(arith.FPToSIOp, self._as_f32(element), i32)
        if element.type == i1:
            return self.where(element, 1, 0, "i32")
        return element if element.type == self._integer else self._add(arith.ExtSIOp, element, i32)

    def _wrapped(self, integer: SSAValue, dtype: str) -> SSAValue:
        """The low bits that `dtype` has."""
        if held_as(dtype) == "i8" and self._region is not None:
            return self._add(arith.TruncIOp, integer, IntegerType(8))
        if dtype == "ui8":
            return self.apply("&", "i32", [integer, 255])
        if (spare := 32 - BITS[dtype]) > 0:
            return self.apply(">>", "i32", [self.apply("<<", "i32", [integer, spare]), spare])
        return integer

    def where(self, truth: Element, if_true: Element, if_false: Element, dtype: str) -> SSAValue:
        condition = self.cast(truth, "i1")
        if dtype != "i1":
            choices = self.cast(if_true, dtype), self.cast(if_false, dtype)
            return self._add(arith.SelectOp, condition, *choices)
        # Machines keep truths in predicates or lane masks, which combine but do not select.
        if if_false is condition or if_false is False:
            return self.apply("&", dtype, [condition, if_true])
        if if_true is condition or if_true is True:
            return self.apply("|", dtype, [condition, if_false])
        opposite = self.apply("~", dtype, [condition])
        first = self.apply("&", dtype, [condition, if_true])
        return self.apply("|", dtype, [first, self.apply("&", dtype, [opposite, if_false])])

    def apply(self, name: str, dtype: str, operands: Sequence[Element]) -> SSAValue:
        """An operator or a function, computed in `dtype`: f32, i32 or i1."""

        def then(name: str, *operands: Element) -> SSAValue:
            return self.apply(name, dtype, operands)

        match name, dtype, operands:
            case "**", _, [base, exponent]:
                return self._power(base, exponent, dtype)
            case "sigmoid", _, [x]:
                power = then("exp2", then("*", x, -numbers.log2(numbers.e)))
                return then("quick_divide", 1, then("+", power, 1))
            case "quick_divide", _, [x, y]:
                return self._add(
                    arith.DivfOp, self.cast(x, dtype), self.cast(y, dtype), QUICK_DIVISION
                )
            case "//" | "%", "f32", [x, y]:
                return self._float_divmod(x, y)[name == "%"]
            case "//" | "%", _, [_, int(0)]:
                raise Error("an integer is divided by zero")
            case "<<" | ">>", _, [_, int(amount)] if not 0 <= amount < 32:
                raise Error(f"an i32 shifts by 0 to 31, not by {amount}")
            case "%", _, [x, int(y)] if is_power_of_two(y):
                return then("&", x, y - 1)
            case "%", _, [x, y]:
                return then("-", x, then("*", then("//", x, y), y))
            case "negative", "i32", [x]:
                return then("-", 0, x)
            case "abs", "i32", [x]:
                return then("maximum", x, then("negative", x))
            case "~", _, [x]:
                return then("^", x, -1)
        values = [self.cast(operand, dtype) for operand in operands]
        if name in RELATIONS:
            kind = arith.CmpfOp if dtype == "f32" else arith.CmpiOp
            return self._add(kind, *values, RELATIONS[name][dtype == "f32"])
        return self._add((_FLOAT_OPS if dtype == "f32" else _INTEGER_OPS)[name], *values)

    def _power(self, base: Element, exponent: Element, dtype: str) -> SSAValue:
        def then(name: str, *operands: Element) -> SSAValue:
            return self.apply(name, dtype, operands)

        if isinstance(exponent, SSAValue):
            if isinstance(base, SSAValue) or base <= 0 or dtype != "f32":
                raise Error(
                    "** needs a constant exponent, or a float base that is a constant above 0"
                )
            return then("exp2", then("*", exponent, numbers.log2(base)))
        if exponent in (0.5, -0.5):
            return then("sqrt" if exponent > 0 else "rsqrt", base)
        if not float(exponent).is_integer():
            return then("exp2", then("*", then("log2", base), exponent))
        if exponent < 0:
            return then("/", 1, self._power(base, -exponent, dtype))
        if exponent < 2:
            return self.cast(base if exponent else 1, dtype)
        root = self._power(base, int(exponent) // 2, dtype)
        square = then("*", root, root)
        return then("*", square, base) if exponent % 2 else square

    def _float_divmod(self, x: Element, y: Element) -> tuple[SSAValue, SSAValue]:
        """Python's `divmod`, exact while the quotient is below 2^23."""

        def then(name: str, *operands: Element) -> SSAValue:
            return self.apply(name, "f32", operands)

        ratio = then("/", x, y)
        is_small = then("<", then("abs", ratio), _WHOLE_NUMBERS)
        whole = self.where(is_small, self._as_i32(ratio), ratio, "f32")
        rest = then("fma", then("negative", whole), y, x)
        # The ratio was cut towards zero, and may have been rounded up to a whole number before.
        is_over = self.where(then("<", y, 0), then(">", rest, 0), then("<", rest, 0), "i1")
        quotient = self.where(is_over, then("-", whole, 1), whole, "f32")
        return quotient, self.where(is_over, then("+", rest, y), rest, "f32")


def _is_float(element: SSAValue) -> bool:
    return isinstance(element.type, AnyFloat)
