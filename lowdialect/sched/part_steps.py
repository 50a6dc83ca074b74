"""Global loads and stores of a part of a tile: up to a run-time limit, or gathered.

`%rows` and `%cols` each say which of the tile's lines are accessed, and where they lie:

- An `index` is a limit: only so many of the first lines are accessed. It may be negative, or more
  than the tile has.
- A fragment of i32 gathers or scatters: its elements are added to the origin in place of the lines'
  own numbers. It has one column for `%rows` or one row for `%cols`, laid out as the tile's
  reduction would be.

What is left out, or lies outside the array on either side, reads as zero and is not written.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from xdsl.dialects.builtin import IndexType, MemRefType
from xdsl.ir import SSAValue
from xdsl.irdl import base, irdl_op_definition, operand_def, result_def, var_operand_def

from lowdialect.diagnostics import OpError
from lowdialect.records import read_record
from lowdialect.sched.attributes import CursorType, Fragment, FragmentType
from lowdialect.sched.fragment_steps import fragment_of
from lowdialect.sched.steps import StepOp, StepOptions

_LINES = base(IndexType) | base(FragmentType)


class PartOp(StepOp):
    """An op with the operands `%rows, %cols, %array[%i, %j]`."""

    if TYPE_CHECKING:  # Each op declares them, since their position among its operands differs.
        rows: SSAValue
        cols: SSAValue
        array: SSAValue

    @property
    def axes(self) -> tuple[int, int]:
        assert isinstance(self.array.type, MemRefType)
        return self.options.tile_axes(len(self.array.type.shape))

    def verify_lines(self, tile: Fragment | None) -> None:
        """Check the gathers, against the shape of `tile` if that is known here."""
        if tile is not None and tile.use in ("shares", "copy"):
            raise OpError(self, f"{self.name} takes no `{tile.use}` fragment")
        for axis, lines in enumerate((self.rows, self.cols)):
            if not isinstance(lines.type, FragmentType):
                continue
            name = ("rows", "columns")[axis]
            if self.axes[axis] < 0:
                raise OpError(self, f"{name} cannot be gathered, since they run along no axis")
            gather = lines.type.data
            length = (tile or gather).cols if axis else (tile or gather).rows
            rows, cols = (1, length) if axis else (length, 1)
            if gather.use in ("shares", "copy"):
                raise OpError(self, f"{self.name} takes no `{gather.use}` fragment")
            if (gather.rows, gather.cols, gather.dtype) != (rows, cols, "i32"):
                raise OpError(self, f"gathering {name} takes {rows}x{cols}xi32, not {gather}")


@irdl_op_definition
class ReadPartOp(PartOp):
    """A `sched.read` of the tile's first `%rows` and `%cols`; the rest is zero.

    Either may instead be a fragment of i32, which gathers: one column or one row of offsets from
    the origin.
    """

    name = "sched.read_part"
    USAGE: ClassVar[str] = (
        "%tile = sched.read_part(%rows, %cols, %array[%i, %j]) : !sched.fragment<...>"
    )
    TAG: ClassVar[int] = 22

    rows = operand_def(_LINES)
    cols = operand_def(_LINES)
    array = operand_def(MemRefType)
    origin = var_operand_def(IndexType)
    result = result_def(FragmentType)

    def verify_(self) -> None:
        super().verify_()
        self.verify_origin(self.array, self.origin, min_rank=0)
        self.verify_lines(self.fragment)


@dataclass(frozen=True)
class Writing:
    atomic: bool = False
    """Adds to an array of f32 or i32, as `red.add` does. It orders no other access."""


@irdl_op_definition
class WritePartOp(PartOp):
    """A `sched.write` of the tile's first `%rows` and `%cols`, either of which may scatter."""

    name = "sched.write_part"
    USAGE: ClassVar[str] = "sched.write_part(%tile, %rows, %cols, %array[%i, %j])"
    TAG: ClassVar[int] = 23
    WRITES_ARRAY: ClassVar[bool] = True
    RECORDS: ClassVar[tuple[type, ...]] = (StepOptions, Writing)

    tile = operand_def(FragmentType)
    rows = operand_def(_LINES)
    cols = operand_def(_LINES)
    array = operand_def(MemRefType)
    origin = var_operand_def(IndexType)

    @property
    def writing(self) -> Writing:
        return read_record(Writing, self)

    def verify_(self) -> None:
        super().verify_()
        self.verify_origin(self.array, self.origin, min_rank=0)
        self.verify_lines(fragment_of(self.tile))
        assert isinstance(self.array.type, MemRefType)
        dtype = str(self.array.type.element_type)
        if self.writing.atomic and dtype not in ("f32", "i32"):
            raise OpError(self, f"an atomic add needs an array of f32 or i32, not {dtype}")


@irdl_op_definition
class CopyPartOp(PartOp):
    """A `sched.copy` of the tile's first `%rows` and `%cols`, either of which may gather.

    The rest of the slot is filled with zeros. A gather may have any layout: the threads that hold a
    line's offset share its copying. With no `atom`, the copy is asynchronous if it can be; the atom
    `direct` goes through registers.
    """

    name = "sched.copy_part"
    USAGE: ClassVar[str] = "sched.copy_part(%rows, %cols, %array[%i, %j]) writes @buffer[%at]"
    TAG: ClassVar[int] = 25
    WRITES: ClassVar[int] = 1

    rows = operand_def(_LINES)
    cols = operand_def(_LINES)
    array = operand_def(MemRefType)
    origin = var_operand_def(base(IndexType) | base(CursorType))
    """An index for each axis of the array, then the buffer's cursor if it has one."""

    def verify_(self) -> None:
        super().verify_()
        self.verify_origin(self.array, self.origin)
        self.verify_lines(None)
        if all(isinstance(lines.type, FragmentType) for lines in (self.rows, self.cols)):
            raise OpError(self, f"{self.name} gathers rows or columns, not both")
