"""Writes `arith` and `math` ops with Python's operators."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import AnyFloat, FloatAttr, IndexType, IntegerAttr, IntegerType, f32, i32
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Attribute, Block, Operation, SSAValue

_OPS: dict[str, Any] = {
    op.name.partition(".")[2]: op
    for dialect in (arith.Arith, math.Math)
    for op in dialect.operations
}


def emitted(block: Block, op: Operation) -> Scalar:
    block.add_op(op)
    return Scalar(block, op.results[0])


def constant(block: Block, number: Any, type: Attribute) -> Scalar:
    if isinstance(type, AnyFloat):
        return emitted(block, arith.ConstantOp(FloatAttr(float(number), type)))
    assert isinstance(type, IntegerType | IndexType)
    return emitted(block, arith.ConstantOp(IntegerAttr(int(number), type)))


@dataclass(frozen=True)
class Scalar:
    block: Block
    """Where the ops on it go."""
    value: SSAValue

    @property
    def is_float(self) -> bool:
        return isinstance(self.value.type, AnyFloat)

    def like(self, other: Any) -> Scalar:
        return other if isinstance(other, Scalar) else constant(self.block, other, self.value.type)

    def apply(self, name: str, *others: Any) -> Scalar:
        return emitted(self.block, _OPS[name](self.value, *(self.like(x).value for x in others)))

    def __add__(self, other: Any) -> Scalar:
        return self.apply("addf" if self.is_float else "addi", other)

    def __sub__(self, other: Any) -> Scalar:
        return self.apply("subf" if self.is_float else "subi", other)

    def __mul__(self, other: Any) -> Scalar:
        return self.apply("mulf" if self.is_float else "muli", other)

    def __floordiv__(self, other: Any) -> Scalar:
        return self.apply("floordivsi", other)

    def __truediv__(self, other: Any) -> Scalar:
        """It may multiply by the reciprocal, as Inductor's kernels do."""
        flags = arith.FastMathFlagsAttr([FastMathFlag.ALLOW_RECIP])
        return emitted(self.block, arith.DivfOp(self.value, self.like(other).value, flags))

    def __neg__(self) -> Scalar:
        return self.apply("negf") if self.is_float else self.like(0) - self

    def maximum(self, other: Any) -> Scalar:
        return self.apply("maximumf" if self.is_float else "maxsi", other)

    def minimum(self, other: Any) -> Scalar:
        return self.apply("minimumf" if self.is_float else "minsi", other)

    def compare(self, relation: str, other: Any) -> Scalar:
        operands = self.value, self.like(other).value
        if self.is_float:  # Only `!=` holds of a NaN.
            return emitted(self.block, arith.CmpfOp(*operands, "uo"[relation != "ne"] + relation))
        sign = "s" * (relation not in ("eq", "ne"))
        return emitted(self.block, arith.CmpiOp(*operands, sign + relation))

    def select(self, if_true: Scalar, if_false: Any) -> Scalar:
        return self.apply("select", if_true, if_true.like(if_false))

    def to(self, type: Attribute) -> Scalar:
        """As PyTorch converts. Every cast has f32 or i32 at one end."""
        own = self.value.type
        if own == type:
            return self
        if type == IntegerType(1):
            return self.compare("ne", 0)
        to_float = isinstance(type, AnyFloat)
        if self.is_float and own != f32:
            return self._cast("extf", f32).to(type)
        if self.is_float:
            return self._cast("truncf", type) if to_float else self._cast("fptosi", i32).to(type)
        if own != i32:
            widening = {"index": "index_cast", "i1": "extui"}.get(str(own), "extsi")
            return self._cast(widening, i32).to(type)
        return self._cast("sitofp", f32).to(type) if to_float else self._cast("trunci", type)

    def _cast(self, name: str, type: Attribute) -> Scalar:
        return emitted(self.block, _OPS[name](self.value, type))
