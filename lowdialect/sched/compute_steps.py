"""Ops that compute on accumulators: the matrix multiply and elementwise maps."""

from typing import ClassVar

from xdsl.dialects.builtin import IndexType
from xdsl.dialects.utils import AbstractYieldOperation
from xdsl.ir import Attribute
from xdsl.irdl import (
    AtLeast,
    RangeOf,
    base,
    irdl_op_definition,
    operand_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import IsTerminator, Pure

from lowdialect.diagnostics import OpError
from lowdialect.sched.attributes import CursorType, FragmentType
from lowdialect.sched.steps import StepOp


@irdl_op_definition
class MmaOp(StepOp):
    """A matrix multiply-accumulate: adds lhs (M x K) times rhs (N x K) transposed to `acc`.

    Each operand is a fragment, or else the first row to use in a buffer that the op reads.
    """

    name = "sched.mma"
    USAGE: ClassVar[str] = "%next = sched.mma(%acc, %lhs, %rhs) : !sched.fragment<...>"
    TAG: ClassVar[int] = 4

    acc = operand_def(FragmentType)
    lhs = operand_def(FragmentType | IndexType)
    rhs = operand_def(FragmentType | IndexType)
    cursors = var_operand_def(CursorType)
    result = result_def(FragmentType)

    def verify_accesses(self, reads: int, writes: int) -> None:
        in_shared = [isinstance(value.type, IndexType) for value in (self.lhs, self.rhs)]
        if in_shared == [True, False]:
            raise self.misuse("an lhs in shared memory needs an rhs in shared memory")
        if writes or reads != sum(in_shared):
            raise self.misuse("it reads a buffer for each operand that is an index, and no other")

    def verify_(self) -> None:
        super().verify_()
        if self.acc.type != self.result.type or self.fragment.use != "acc":
            raise OpError(self, "sched.mma takes an `acc` fragment and gives one of the same type")


@irdl_op_definition
class ZeroOp(StepOp):
    """An accumulator of zeros."""

    name = "sched.zero"
    USAGE: ClassVar[str] = "%acc = sched.zero : !sched.fragment<...>"

    result = result_def(FragmentType)

    traits = traits_def(Pure())


@irdl_op_definition
class SliceFragmentOp(StepOp):
    """The part of an `acc` fragment that starts at a constant row and column. It moves nothing."""

    name = "sched.slice"
    USAGE: ClassVar[str] = "%part = sched.slice(%acc, %row, %col) : !sched.fragment<...>"

    source = operand_def(FragmentType)
    row = operand_def(IndexType)
    col = operand_def(IndexType)
    result = result_def(FragmentType)

    traits = traits_def(Pure())


@irdl_op_definition
class MapOp(StepOp):
    """An elementwise op: applies its region of `arith` and `math` ops to some `acc` fragments."""

    name = "sched.map"
    USAGE: ClassVar[str] = (
        "%y = sched.map(%x) : !sched.fragment<...> {^bb0(%e: f32): ... sched.yield %r : f32}"
    )
    TAG: ClassVar[int] = 5

    tiles = var_operand_def(RangeOf(base(FragmentType)).of_length(AtLeast(1)))
    result = result_def(FragmentType)

    body = region_def("single_block")

    def verify_(self) -> None:
        super().verify_()
        if any(value.type != self.result.type for value in self.tiles):
            raise OpError(self, "the fragments of sched.map must all have its result's type")
        last = self.body.block.last_op
        yields_one = isinstance(last, MapYieldOp) and len(last.operands) == 1
        if len(self.body.block.args) != len(self.tiles) or not yields_one:
            raise OpError(self, "the region takes an element of each fragment, and yields one")


@irdl_op_definition
class MapYieldOp(AbstractYieldOperation[Attribute]):
    """Ends the region of `sched.map`."""

    name = "sched.yield"

    traits = traits_def(IsTerminator())
