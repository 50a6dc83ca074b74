"""Writing `arith` ops: constants, and integers with operators."""

from functools import partial

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, i1
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Attribute, Operation, SSAValue

from lowdialect.algorithms.integers import Index
from lowdialect.sched.indices import INDEX
from lowpasses.builder.integers import RELATIONS, Arithmetic, Int, Operand, as_int
from lowpasses.builder.scopes import Scopes
from lowpasses.builder.signs import Signs

BINARY_OPS: dict[str, type[arith.SignlessIntegerBinaryOperation]] = {
    "add": arith.AddiOp,
    "sub": arith.SubiOp,
    "mul": arith.MuliOp,
    "div": arith.DivUIOp,
    "rem": arith.RemUIOp,
    "min": arith.MinSIOp,
    "max": arith.MaxSIOp,
    "and": arith.AndIOp,
    "or": arith.OrIOp,
    "xor": arith.XOrIOp,
    "shl": arith.ShLIOp,
    "shr": arith.ShRUIOp,
}
QUICK_DIVISION = arith.FastMathFlagsAttr([FastMathFlag.ALLOW_RECIP])
"""On an `arith.divf`: multiply by the hardware's reciprocal."""


def named_constant(value: int, type: Attribute = INDEX) -> arith.ConstantOp:
    """Named after its value, as in `%c4`."""
    op = arith.ConstantOp(IntegerAttr(int(value), type))  # type: ignore[call-overload]
    op.result.name_hint = f"c{int(value)}".replace("-", "_minus")
    return op


class ArithCode(Arithmetic):
    """Emits integer arithmetic as `arith` ops, with unsigned division."""

    def __init__(self, scopes: Scopes, type: Attribute = INDEX) -> None:
        self.scopes = scopes
        self._type = type

    def constant(self, value: int) -> SSAValue:
        make = partial(named_constant, value, self._type)
        return self.scopes.pure(("constant", value, self._type), (), make)

    def _operand(self, value: Operand) -> SSAValue:
        return self.constant(value) if isinstance(value, int) else value

    def compute(self, name: str, a: SSAValue, b: Operand) -> SSAValue:
        other = self._operand(b)

        def make() -> Operation:
            if name in RELATIONS:
                return arith.CmpiOp(a, other, RELATIONS.index(name))
            return BINARY_OPS[name](a, other)

        return self.scopes.pure((name, a, other), (a, other), make)

    combine = compute

    def choose(self, truth: SSAValue, if_true: Operand, if_false: Operand) -> SSAValue:
        operands = (truth, self._operand(if_true), self._operand(if_false))
        return self.scopes.pure(("select", *operands), operands, lambda: arith.SelectOp(*operands))

    def wrap(self, value: SSAValue) -> Index:
        """`value` with operators; a plain int if it is a constant."""
        op = value.owner
        if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
            return op.value.value.data
        return Int(self, value, is_truth=value.type == i1)


class FlooringCode(ArithCode):
    """Emits `arith` ops in which `//`, `%` and `>>` round down, as in Python.

    They stay unsigned where no sign can occur.
    """

    def __init__(self, scopes: Scopes, signs: Signs) -> None:
        super().__init__(scopes)
        self._signs = signs

    def rounds_down(self, value: Index) -> bool:
        if isinstance(value, int):
            return value < 0
        return self._signs.may_be_negative(as_int(value).ssa)
