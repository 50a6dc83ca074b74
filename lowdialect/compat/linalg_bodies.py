"""The body of a named linalg op, which its syntax leaves out."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from xdsl.builder import ImplicitBuilder
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import AnyFloat, FloatAttr, IndexType, IntegerType, i1
from xdsl.dialects.linalg.ops import YieldOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from lowdialect.errors import Error

_Build = Callable[..., Operation]


class Function(NamedTuple):
    """One scalar function, as the op that computes it on each kind of element."""

    arity: int
    on_floats: _Build | None
    on_integers: _Build | None = None
    on_booleans: _Build | None = None

    def __call__(self, *operands: SSAValue) -> SSAValue:
        element = operands[-1].type
        build = self.on_floats if isinstance(element, AnyFloat) else self.on_integers
        if element == i1:
            build = self.on_booleans or build
        if build is None or not isinstance(element, AnyFloat | IntegerType | IndexType):
            raise Error(f"this op is not defined on {element} elements")
        return build(*operands).results[0]


def _reciprocal(x: SSAValue[AnyFloat]) -> Operation:
    return arith.DivfOp(arith.ConstantOp(FloatAttr(1.0, x.type)), x)


# Keyed by the `kind` of `linalg.elementwise`.
FUNCTIONS = {
    "abs": Function(1, math.AbsFOp),
    "ceil": Function(1, math.CeilOp),
    "erf": Function(1, math.ErfOp),
    "exp": Function(1, math.ExpOp),
    "floor": Function(1, math.FloorOp),
    "log": Function(1, math.LogOp),
    "negf": Function(1, arith.NegfOp),
    "reciprocal": Function(1, _reciprocal),
    "round": Function(1, math.RoundOp),
    "rsqrt": Function(1, math.RsqrtOp),
    "sqrt": Function(1, math.SqrtOp),
    "square": Function(1, lambda x: arith.MulfOp(x, x)),
    "tanh": Function(1, math.TanhOp),
    "add": Function(2, arith.AddfOp, arith.AddiOp, arith.OrIOp),
    "sub": Function(2, arith.SubfOp, arith.SubiOp),
    "mul": Function(2, arith.MulfOp, arith.MuliOp, arith.AndIOp),
    "div": Function(2, arith.DivfOp, arith.DivSIOp),
    "div_unsigned": Function(2, None, arith.DivUIOp),
    "max_signed": Function(2, arith.MaximumfOp, arith.MaxSIOp),
    "min_signed": Function(2, arith.MinimumfOp, arith.MinSIOp),
    "max_unsigned": Function(2, None, arith.MaxUIOp),
    "min_unsigned": Function(2, None, arith.MinUIOp),
    "powf": Function(2, math.PowFOp),
    "select": Function(3, arith.SelectOp, arith.SelectOp),
}


def body(elements: Sequence[Attribute], compute: Callable[..., SSAValue]) -> Region:
    """A region that yields `compute` of one element of each operand."""
    block = Block(arg_types=elements)
    with ImplicitBuilder(block):
        YieldOp(compute(*block.args))
    return Region(block)


def multiply_add(lhs: SSAValue, rhs: SSAValue, total: SSAValue, *, signed: bool) -> SSAValue:
    """One step of a contraction, with both factors cast to the type of the sum first."""
    factors = [convert(factor, total, signed=signed) for factor in (lhs, rhs)]
    return FUNCTIONS["add"](total, FUNCTIONS["mul"](*factors))


def shifted_multiply_add(*elements: SSAValue) -> SSAValue:
    """One step of a contraction of quantised factors, which come with their zero points."""
    lhs, rhs, lhs_zero, rhs_zero, total = (convert(x, elements[-1], signed=True) for x in elements)
    factors = FUNCTIONS["sub"](lhs, lhs_zero), FUNCTIONS["sub"](rhs, rhs_zero)
    return multiply_add(*factors, total, signed=True)


def pool(how: str, element: SSAValue, _: SSAValue, total: SSAValue) -> SSAValue:
    """One step of a pooling. Its second input only gives the window's shape."""
    return FUNCTIONS[how](total, convert(element, total, signed="unsigned" not in how))


def convert(value: SSAValue, like: SSAValue, *, signed: bool) -> SSAValue:
    """Cast `value` to the type of `like`."""
    if value.type == like.type:
        return value
    cast: type[Operation]
    match value.type, like.type:
        case IntegerType() as source, IntegerType() as target if source.bitwidth != target.bitwidth:
            widen = arith.ExtSIOp if signed else arith.ExtUIOp
            cast = widen if source.bitwidth < target.bitwidth else arith.TruncIOp
        case IntegerType(), to if isinstance(to, AnyFloat):
            cast = arith.SIToFPOp if signed else arith.UIToFPOp
        case from_, IntegerType() if isinstance(from_, AnyFloat):
            cast = arith.FPToSIOp if signed else arith.FPToUIOp
        case from_, to if 0 != _float_bits(from_) != _float_bits(to) != 0:
            cast = arith.ExtFOp if _float_bits(from_) < _float_bits(to) else arith.TruncFOp
        case _:
            raise Error(f"linalg has no cast from {value.type} to {like.type}; use one of the two")
    return cast.create(operands=[value], result_types=[like.type]).results[0]


def _float_bits(element: Attribute) -> int:
    return element.bitwidth if isinstance(element, AnyFloat) else 0
