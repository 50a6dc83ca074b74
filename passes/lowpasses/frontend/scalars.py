"""The expression of one `arith` or `math` op. Constants, sizes and indices fold."""

import operator
from collections.abc import Sequence
from math import inf
from typing import cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, DenseIntOrFPElementsAttr, FloatAttr, IntegerAttr
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.utils.hints import isa

from lowdialect.compat.arith import check_rounding, predicate_of
from lowdialect.diagnostics import OpError
from lowdialect.tile.types import FLOATS
from lowpasses.frontend.buffers import dtype_of, element_of
from lowpasses.frontend.elements import is_known
from lowpasses.frontend.expressions import Apply, Constant, Expr, IndexValue
from lowpasses.frontend.indices import AffineIndex, Lookup, fixed
from lowpasses.frontend.sizes import Size, enclosed, guess, is_natural, symbolic

_LARGEST = 2**31 - 1
_WIDE = ("i32", "i64")
_INTEGER_CASTS = ("index_cast", "index_castui", "extsi", "trunci")
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_LOGIC = {"andi": ("&", operator.and_), "ori": ("|", operator.or_), "xori": ("^", operator.xor)}
NEUTRAL: dict[str, float] = {
    "addf": 0,
    "addi": 0,
    "mulf": 1,
    "maximumf": -inf,
    "minimumf": inf,
}
"""The operand that leaves the other as it is."""


def _number(op: Operation, dtype: str, value: float) -> Constant:
    if dtype in FLOATS:
        return Constant(dtype, float(value))
    if abs(value) >= 2**63 - 1:  # The ends of i64 start a minimum or a maximum.
        value = max(min(value, _LARGEST), -_LARGEST - 1)
    if not -_LARGEST - 1 <= value <= _LARGEST:
        raise OpError(op, f"{value} does not fit in the 32 bits in which integers are computed")
    return Constant(dtype, int(value) & 1 if dtype == "i1" else int(value))


def splat_of(op: Operation, data: Attribute, value: SSAValue) -> Constant | None:
    """The one number that a constant holds throughout."""
    if isa(data, FloatAttr | IntegerAttr):
        return _number(op, dtype_of(op, value), data.value.data)
    if isa(data, DenseIntOrFPElementsAttr) and len(data) and data.is_splat():
        first = next(iter(data.iter_values()))
        return (
            None
            if isinstance(first, tuple)
            else _number(op, dtype_of(op, value), cast(float, first))
        )
    return None


def index_value(dtype: str, index: AffineIndex) -> Expr:
    if not index.parts and isinstance(index.offset, int):
        return Constant(dtype, index.offset)
    return IndexValue(dtype, index)


def as_index(value: Expr) -> AffineIndex:
    """An integer as a subscript."""
    return _known_index(value) or AffineIndex(((Lookup(value), 1),))


def as_size(value: Expr) -> Size | None:
    """None if it depends on a counter or on data."""
    index = _known_index(value)
    return None if index is None or index.parts else index.offset


def _known_index(value: Expr) -> AffineIndex | None:
    if isinstance(value, Constant) and isinstance(value.value, int):
        return fixed(value.value)
    return value.index if isinstance(value, IndexValue) else None


def scalar_op(op: Operation, operands: Sequence[Expr]) -> Expr:
    check_rounding(op)
    name = op.name.partition(".")[2]
    if name in ("cmpf", "cmpi"):
        name += f".{predicate_of(op)}"
    elif isinstance(op, arith.ExtFOp) and _undoes_truncation(op):
        name = "extf.rounded"
    elif isinstance(op, arith.DivfOp) and _allows_reciprocal(op):
        name = "divf.arcp"
    if op.dialect_name() not in ("arith", "math") or len(op.results) != 1 or not is_known(name):
        raise OpError(op, f"{op.name} cannot be applied to each element")
    dtype = dtype_of(op, op.results[0])
    match operands, element_of(op.results[0]):
        case [Constant(value=value) as constant], element if isinstance(element, AnyFloat):
            is_cast = name.startswith(("extf", "truncf")) or name == "sitofp"
            if is_cast and constant.dtype != "i1":  # The attribute rounds to its type.
                return Constant(dtype, FloatAttr(float(value), element).value.data)
    return applied(dtype, name, *operands)


def _undoes_truncation(op: arith.ExtFOp) -> bool:
    """In one body, that can only be meant as a rounding."""
    is_scalar = isinstance(op.result.type, AnyFloat)
    return is_scalar and isinstance(op.input.owner, arith.TruncFOp)


def _allows_reciprocal(op: arith.DivfOp) -> bool:
    """A result of 16 bits cannot show the difference."""
    is_narrow = str(element_of(op.result)) in ("f16", "bf16")
    return is_narrow or FastMathFlag.ALLOW_RECIP in op.fastmath.data


def applied(dtype: str, name: str, *operands: Expr) -> Expr:
    match operands:
        case [Constant(value=truth), if_true, if_false] if name == "select":
            return if_true if truth else if_false
        case [Constant(value=value), other] | [other, Constant(value=value)] if (
            NEUTRAL.get(name) == value and other.dtype == dtype
        ):
            return other
        case [only] if only.dtype == dtype and name.startswith(("extf", "truncf", "index_cast")):
            return only
    indices = list(filter(None, map(_known_index, operands)))
    if len(indices) == len(operands) and {dtype, *(x.dtype for x in operands)} <= {*_WIDE, "i1"}:
        is_wide = all(each in _WIDE for each in (dtype, operands[0].dtype))
        folded = _on_indices(name, indices) if is_wide else None
        if folded is None and not any(index.parts for index in indices):
            size = _on_sizes(name, [index.offset for index in indices], operands[-1].dtype)
            folded = None if size is None else fixed(size)
        if folded is not None and _fits(folded):
            return index_value(dtype, folded)
    return Apply(dtype, name, operands)


def _fits(index: AffineIndex) -> bool:
    """One that may wrap around is left to the kernel's integers, which do."""
    ends = index.bounds() or ()
    return all(abs(end) <= _LARGEST for end in ends if isinstance(end, int))


def _on_indices(name: str, operands: Sequence[AffineIndex]) -> AffineIndex | None:
    first = operands[0]
    last = operands[-1]
    if name in _INTEGER_CASTS:
        return first
    if name in ("addi", "subi"):
        return first + last if name == "addi" else first - last
    if name == "muli" and not (first.parts and last.parts):
        return last * first.offset if last.parts else first * last.offset
    ends = first.bounds()
    if last.parts or not (is_natural(last.offset) and guess(last.offset) > 0):
        return None
    if name == "ceildivsi":
        return (first + last - 1) // last.offset
    is_floored = ends is not None and is_natural(ends[0])
    if name == "floordivsi" or (name in ("divsi", "divui") and is_floored):
        return first // last.offset
    return first % last.offset if name in ("remsi", "remui") and is_floored else None


def _on_sizes(name: str, sizes: Sequence[Size], dtype: str) -> Size | None:
    """`dtype` is that of the last operand."""
    if name == "select":
        truth, if_true, if_false = sizes
        return truth * (if_true - if_false) + if_false
    if len(sizes) != 2:
        return None
    left, right = sizes
    if name in _LOGIC:
        sign, meaning = _LOGIC[name]
        if isinstance(left, int) and isinstance(right, int):
            return int(meaning(left, right))
        return symbolic(f"({enclosed(left)} {sign} {enclosed(right)})", is_natural=dtype == "i1")
    if dtype == "i1":
        return None
    if name in ("maxsi", "minsi"):
        return _extreme(name[:3], left, right)
    if name in ("divsi", "remsi") and isinstance(right, int) and right > 0:
        # Towards zero: a negative dividend is first raised by all but one of the divisor.
        raised = left + _compared("lt", left, 0) * (right - 1)
        quotient = (fixed(raised) // right).offset
        return quotient if name == "divsi" else left - quotient * right
    is_signed = not name.startswith("cmpi.u") or (is_natural(left) and is_natural(right))
    return _compared(name[-2:], left, right) if name.startswith("cmpi") and is_signed else None


def _extreme(which: str, left: Size, right: Size) -> Size:
    for low, high in ((left, right), (right, left)):
        if is_natural(high - low):
            return high if which == "max" else low
    naturals = is_natural(left), is_natural(right)
    natural = any(naturals) if which == "max" else all(naturals)
    return symbolic(f"{which}({left}, {right})", is_natural=natural)


def _compared(relation: str, left: Size, right: Size) -> Size:
    if isinstance(difference := left - right, int):
        return int(getattr(operator, relation)(difference, 0))
    if relation in ("ge", "lt") and is_natural(difference):
        return int(relation == "ge")
    return symbolic(f"({enclosed(left)} {_RELATIONS[relation]} {enclosed(right)})")
