"""Ops that move a tile between global memory (arrays), shared memory (buffers) and registers."""

from typing import ClassVar

from xdsl.dialects.builtin import IndexType, MemRefType
from xdsl.irdl import (
    base,
    irdl_op_definition,
    operand_def,
    result_def,
    var_operand_def,
)

from lowdialect.sched.attributes import CursorType, FragmentType
from lowdialect.sched.steps import StepOp


@irdl_op_definition
class CopyInOp(StepOp):
    """Copies a tile from global to shared memory, as `cp.async` or a TMA load does.

    What lies outside the array reads as zero.
    """

    name = "sched.copy"
    USAGE: ClassVar[str] = "sched.copy(%array[%i, %j]) writes @buffer[%at]"
    TAG: ClassVar[int] = 0
    WRITES: ClassVar[int] = 1

    array = operand_def(MemRefType)
    origin = var_operand_def(base(IndexType) | base(CursorType))
    """An index for each axis of the array, then the buffer's cursor if it has one."""

    def verify_(self) -> None:
        super().verify_()
        self.verify_origin(self.array, self.origin)


@irdl_op_definition
class CopyOutOp(StepOp):
    """Copies a buffer's slot to global memory, as a TMA store does, within the array's bounds."""

    name = "sched.copy_out"
    USAGE: ClassVar[str] = "sched.copy_out(%array[%i, %j]) reads @buffer[%at]"
    TAG: ClassVar[int] = 7
    WRITES_ARRAY: ClassVar[bool] = True
    READS: ClassVar[int] = 1

    array = operand_def(MemRefType)
    origin = var_operand_def(base(IndexType) | base(CursorType))
    """An index for each axis of the array, then the buffer's cursor if it has one."""

    def verify_(self) -> None:
        super().verify_()
        self.verify_origin(self.array, self.origin)


class _LinesOp(StepOp):
    """A copy of the first `count` lines of a slot."""

    count = operand_def(IndexType)
    array = operand_def(MemRefType)
    origin = var_operand_def(base(IndexType) | base(CursorType))

    def verify_(self) -> None:
        super().verify_()
        self.verify_origin(self.array, self.origin, min_rank=2)


@irdl_op_definition
class CopyLinesOp(_LinesOp):
    """As `sched.copy` by TMA, but only the first `count` lines, rounded up to a multiple of 8.

    A line runs along the contiguous axis. The slot's other lines keep what they held. If `count` is
    constant, they may be read even if nothing has written them.
    """

    name = "sched.copy_lines"
    USAGE: ClassVar[str] = "sched.copy_lines(%count, %array[%i, %j]) writes @buffer[%at]"
    TAG: ClassVar[int] = 28
    WRITES: ClassVar[int] = 1


@irdl_op_definition
class CopyOutLinesOp(_LinesOp):
    """As `sched.copy_out`, but only the first `count` lines, rounded up to a multiple of 8."""

    name = "sched.copy_out_lines"
    USAGE: ClassVar[str] = "sched.copy_out_lines(%count, %array[%i, %j]) reads @buffer[%at]"
    TAG: ClassVar[int] = 29
    WRITES_ARRAY: ClassVar[bool] = True
    READS: ClassVar[int] = 1


@irdl_op_definition
class ReadOp(StepOp):
    """Loads a tile from global memory into registers. An `acc` fragment is widened to f32."""

    name = "sched.read"
    USAGE: ClassVar[str] = "%tile = sched.read(%array[%i, %j]) : !sched.fragment<...>"
    TAG: ClassVar[int] = 1

    array = operand_def(MemRefType)
    origin = var_operand_def(IndexType)
    result = result_def(FragmentType)

    def verify_(self) -> None:
        super().verify_()
        self.verify_origin(self.array, self.origin, min_rank=0)


@irdl_op_definition
class WriteOp(StepOp):
    """Stores an `acc` fragment to global memory, in the array's type and within its bounds."""

    name = "sched.write"
    USAGE: ClassVar[str] = "sched.write(%tile, %array[%i, %j])"
    TAG: ClassVar[int] = 6
    WRITES_ARRAY: ClassVar[bool] = True

    tile = operand_def(FragmentType)
    array = operand_def(MemRefType)
    origin = var_operand_def(IndexType)

    def verify_(self) -> None:
        super().verify_()
        self.verify_origin(self.array, self.origin)


@irdl_op_definition
class LoadOp(StepOp):
    """Loads an MMA operand from shared memory, as `ldmatrix` or `ds_read` does.

    It starts at a row and a column of the buffer's slot.
    """

    name = "sched.load"
    USAGE: ClassVar[str] = (
        "%tile = sched.load(%row, %col) reads @buffer[%at] : !sched.fragment<...>"
    )
    TAG: ClassVar[int] = 3
    READS: ClassVar[int] = 1

    row = operand_def(IndexType)
    col = operand_def(IndexType)
    cursors = var_operand_def(CursorType)
    result = result_def(FragmentType)


@irdl_op_definition
class StoreOp(StepOp):
    """Stores a fragment to shared memory. It fills a slot, rounded to the buffer's type."""

    name = "sched.store"
    USAGE: ClassVar[str] = "sched.store(%tile) writes @buffer[%at]"
    TAG: ClassVar[int] = 2
    WRITES: ClassVar[int] = 1

    tile = operand_def(FragmentType)
    cursors = var_operand_def(CursorType)


@irdl_op_definition
class StoreBackOp(StepOp):
    """Replaces part of an accumulator in tensor memory, which its role holds in order to read it.

    The ring must have one slot and one consumer. Its producer's next multiply can add to the tile.
    """

    name = "sched.store_back"
    USAGE: ClassVar[str] = "sched.store_back(%tile, %row, %col) reads @acc[%at]"
    TAG: ClassVar[int] = 27
    READS: ClassVar[int] = 1

    tile = operand_def(FragmentType)
    row = operand_def(IndexType)
    col = operand_def(IndexType)
    cursors = var_operand_def(CursorType)
