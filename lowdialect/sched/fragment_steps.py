"""Ops that work along a fragment's rows, or change which lane holds what.

A `row` fragment, such as `!sched.fragment<64x1xf32, row>`, has one number for each row of an
accumulator, and every lane that holds part of that row has a copy. A `shares` fragment is a row
reduction that has not yet crossed lanes: each lane has the result for its own elements. `sched.map`
and `sched.zero` work on both.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal

from xdsl.dialects.builtin import IndexType, MemRefType
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, result_def, traits_def, var_operand_def
from xdsl.traits import Pure

from lowdialect.diagnostics import OpError
from lowdialect.records import read_record
from lowdialect.sched.attributes import Fragment, FragmentType
from lowdialect.sched.steps import StepOp, StepOptions


def fragment_of(value: SSAValue) -> Fragment:
    assert isinstance(value.type, FragmentType)
    return value.type.data


def _check_change(op: StepOp, *allowed: tuple[str, str]) -> None:
    """The op turns a fragment of one use into one of another, with the same rows."""
    old, new = fragment_of(op.values[0]), op.fragment
    if (old.use, new.use) not in allowed:
        changes = " or ".join(f"`{before}` to `{after}`" for before, after in allowed)
        raise OpError(op, f"{op.name} goes from {changes}, not from `{old.use}` to `{new.use}`")
    if old.rows != new.rows:
        raise OpError(op, f"{op.name} keeps the {old.rows} rows of its operand, not {new.rows}")


@dataclass(frozen=True)
class Reducing:
    kind: Literal["add", "max", "min"]
    """`max` and `min` pass over NaN."""


@irdl_op_definition
class ReduceOp(StepOp):
    """Combines the elements of each row. Stopping at `shares` saves the exchange between lanes."""

    name = "sched.reduce"
    USAGE: ClassVar[str] = '%top = sched.reduce(%acc) {kind = "max"} : !sched.fragment<..., row>'
    RECORDS: ClassVar[tuple[type, ...]] = (StepOptions, Reducing)
    TAG: ClassVar[int] = 14

    source = operand_def(FragmentType)
    result = result_def(FragmentType)

    @property
    def kind(self) -> str:
        return read_record(Reducing, self).kind

    def verify_(self) -> None:
        super().verify_()
        read_record(Reducing, self)
        _check_change(self, ("acc", "row"), ("acc", "shares"), ("shares", "row"))


@irdl_op_definition
class BroadcastOp(StepOp):
    """Gives every element of a row that row's number. It moves nothing."""

    name = "sched.broadcast"
    USAGE: ClassVar[str] = "%wide = sched.broadcast(%row) : !sched.fragment<...>"

    source = operand_def(FragmentType)
    result = result_def(FragmentType)

    traits = traits_def(Pure())

    def verify_(self) -> None:
        super().verify_()
        _check_change(self, ("row", "acc"), ("row", "shares"))


@dataclass(frozen=True)
class Masking:
    fill: float = float("-inf")
    causal: bool = False
    """Each row keeps one more column than the row above."""


@irdl_op_definition
class MaskOp(StepOp):
    """Keeps the first `count` columns of an accumulator, and puts `fill` in the others.

    Where it would keep everything, it costs one branch.
    """

    name = "sched.mask"
    USAGE: ClassVar[str] = "%seen = sched.mask(%acc, %count) {causal = true} : !sched.fragment<...>"
    RECORDS: ClassVar[tuple[type, ...]] = (StepOptions, Masking)
    TAG: ClassVar[int] = 15

    source = operand_def(FragmentType)
    count = operand_def(IndexType)
    result = result_def(FragmentType)

    @property
    def masking(self) -> Masking:
        return read_record(Masking, self)

    def verify_(self) -> None:
        super().verify_()
        read_record(Masking, self)
        if self.source.type != self.result.type or self.fragment.use != "acc":
            raise OpError(self, "sched.mask takes an `acc` fragment and gives one of the same type")


@irdl_op_definition
class ConvertOp(StepOp):
    """Rounds an accumulator, and lays it out as the `lhs` of another multiply."""

    name = "sched.convert"
    USAGE: ClassVar[str] = "%lhs = sched.convert(%acc) : !sched.fragment<..., lhs>"
    TAG: ClassVar[int] = 16

    source = operand_def(FragmentType)
    result = result_def(FragmentType)

    def verify_(self) -> None:
        super().verify_()
        _check_change(self, ("acc", "lhs"))
        if (cols := fragment_of(self.source).cols) != self.fragment.cols:
            raise OpError(self, f"sched.convert keeps the {cols} columns of its operand")


@irdl_op_definition
class ReadOperandOp(StepOp):
    """Reads an `lhs` fragment straight from an array, into a register buffer.

    Only the first `rows` rows are read, and the others hold zeros. Columns are never masked.
    """

    name = "sched.read_operand"
    USAGE: ClassVar[str] = (
        "%lhs = sched.read_operand(%rows, %array[%i, %j]) : !sched.fragment<..., lhs>"
    )
    TAG: ClassVar[int] = 17

    rows = operand_def(IndexType)
    array = operand_def(MemRefType)
    origin = var_operand_def(IndexType)
    result = result_def(FragmentType)

    def verify_(self) -> None:
        super().verify_()
        self.verify_origin(self.array, self.origin)
        if self.fragment.use != "lhs":
            raise OpError(self, f"{self.name} gives an `lhs` fragment, not `{self.fragment.use}`")


@irdl_op_definition
class WriteRegistersOp(StepOp):
    """Writes an `lhs` fragment's registers as they are, to an array [warp, lane, row, slot].

    The first index is that of the warpgroup's first warp.
    """

    name = "sched.write_registers"
    USAGE: ClassVar[str] = "sched.write_registers(%lhs, %array[%warp, %c0, %c0, %c0])"
    TAG: ClassVar[int] = 18

    tile = operand_def(FragmentType)
    array = operand_def(MemRefType)
    warp = operand_def(IndexType)
    lane = operand_def(IndexType)
    row = operand_def(IndexType)
    slot = operand_def(IndexType)

    def verify_(self) -> None:
        super().verify_()
        self.verify_origin(self.array, (self.warp, self.lane, self.row, self.slot))


FRAGMENT_STEPS = (ReduceOp, BroadcastOp, MaskOp, ConvertOp, ReadOperandOp, WriteRegistersOp)
