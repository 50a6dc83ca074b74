"""Ops that work along a fragment's rows or columns, or change its layout.

A `row` fragment, such as `!sched.fragment<64x1xf32, row>`, has one number for each row of an
accumulator, and every lane that holds part of that row has a copy. A `shares` fragment is a row
reduction that has not yet crossed lanes: each lane has the result for its own elements.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal

from xdsl.dialects.builtin import IndexType, MemRefType
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, result_def, traits_def, var_operand_def
from xdsl.traits import Pure

from lowdialect.algorithms.integers import is_power_of_two
from lowdialect.diagnostics import OpError
from lowdialect.records import read_record
from lowdialect.sched.attributes import Fragment, FragmentType
from lowdialect.sched.steps import StepOp, StepOptions


def fragment_of(value: SSAValue) -> Fragment:
    assert isinstance(value.type, FragmentType)
    return value.type.data


def _refuse_uses(op: StepOp, fragment: Fragment, *uses: str) -> None:
    if fragment.use in uses:
        raise OpError(op, f"{op.name} cannot work on a `{fragment.use}` fragment here")


def _check_same_kind(op: StepOp, old: Fragment, new: Fragment) -> None:
    if (old.dtype == "i32") != (new.dtype == "i32"):
        raise OpError(op, f"{op.name} cannot turn {old.dtype} into {new.dtype}; use sched.map")


@dataclass(frozen=True)
class Reducing:
    kind: Literal["add", "max", "min", "maximum", "minimum"]
    """`max` and `min` pass over NaN. In `maximum` and `minimum`, which are for f32, a NaN wins."""
    axis: int = 1
    """The axis that it removes, as in NumPy: 1 gives a number for each row."""


@irdl_op_definition
class ReduceOp(StepOp):
    """Combines the elements of each row, or of each column.

    Stopping at `shares` saves the exchange between lanes. Where several warps share a line, a
    result with an element for each of them stops before the trip through shared memory.
    """

    name = "sched.reduce"
    USAGE: ClassVar[str] = '%top = sched.reduce(%acc) {kind = "max"} : !sched.fragment<..., row>'
    RECORDS: ClassVar[tuple[type, ...]] = (StepOptions, Reducing)
    TAG: ClassVar[int] = 14

    source = operand_def(FragmentType)
    result = result_def(FragmentType)

    @property
    def reducing(self) -> Reducing:
        return read_record(Reducing, self)

    def verify_(self) -> None:
        super().verify_()
        old = fragment_of(self.source)
        new = self.fragment
        if (axis := self.reducing.axis) not in (0, 1):
            raise OpError(self, f"a fragment has the axes 0 and 1, not {axis}")
        _refuse_uses(self, old, "copy", *["shares"] * (axis == 0 or new.use == "shares"))
        _refuse_uses(self, new, "copy", "acc", "lhs", "rhs")
        if new.use == "shares" and (old.use, old.layout, axis) != ("acc", None, 1):
            raise OpError(self, "only the rows of a plain `acc` reduce to `shares`")
        if old.dtype == "i32" and self.reducing.kind in ("maximum", "minimum"):
            raise OpError(self, f"i32 reduces by add, max or min, not {self.reducing.kind}")
        _check_same_kind(self, old, new)
        kept, result = ((old.cols, new.cols), (old.rows, new.rows))[axis]
        if kept != result:
            lines = ("columns", "rows")[axis]
            raise OpError(self, f"{self.name} keeps its operand's {kept} {lines}, not {result}")


@irdl_op_definition
class BroadcastOp(StepOp):
    """Repeats a fragment of one column, or of one row, to fill a tile. It moves nothing.

    It can also repeat each of several columns a power of two times, as `np.repeat` does.
    """

    name = "sched.broadcast"
    USAGE: ClassVar[str] = "%wide = sched.broadcast(%row) : !sched.fragment<...>"

    source = operand_def(FragmentType)
    result = result_def(FragmentType)

    traits = traits_def(Pure())

    def verify_(self) -> None:
        super().verify_()
        old = fragment_of(self.source)
        new = self.fragment
        _refuse_uses(self, old, "copy", "shares")
        _refuse_uses(self, new, "copy")
        _check_same_kind(self, old, new)
        times, rest = divmod(new.cols, old.cols)
        fills_rows = old.cols == 1 or (not rest and is_power_of_two(times))
        if old.rows not in (1, new.rows) or not fills_rows:
            raise OpError(self, f"{self.name} cannot repeat {old} to fill {new}")


@irdl_op_definition
class TransposeFragmentOp(StepOp):
    """Exchanges a fragment's axes. It moves nothing, so its result states the transposed layout."""

    name = "sched.transpose"
    USAGE: ClassVar[str] = "%turned = sched.transpose(%tile) : !sched.fragment<..., layout<...>>"

    source = operand_def(FragmentType)
    result = result_def(FragmentType)

    traits = traits_def(Pure())

    def verify_(self) -> None:
        super().verify_()
        old = fragment_of(self.source)
        new = self.fragment
        for fragment in (old, new):
            _refuse_uses(self, fragment, "copy", "shares")
        if (old.cols, old.rows, old.dtype) != (new.rows, new.cols, new.dtype):
            raise OpError(self, f"the transpose of {old} is not {new}")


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
        if self.source.type != self.result.type or self.fragment.dtype != "f32":
            raise OpError(self, "sched.mask takes a fragment of f32 and gives one of the same type")
        _refuse_uses(self, self.fragment, "copy", "shares")


@irdl_op_definition
class ConvertOp(StepOp):
    """Gives a fragment another layout or float type, as when an accumulator becomes an `lhs`.

    It renames registers or shuffles them. `sched-stage-conversions` replaces one that must leave
    its warps by a store and a load.
    """

    name = "sched.convert"
    USAGE: ClassVar[str] = "%lhs = sched.convert(%acc) : !sched.fragment<..., lhs>"
    TAG: ClassVar[int] = 16

    source = operand_def(FragmentType)
    result = result_def(FragmentType)

    def verify_(self) -> None:
        super().verify_()
        old = fragment_of(self.source)
        new = self.fragment
        for fragment in (old, new):
            _refuse_uses(self, fragment, "copy", "shares")
        _check_same_kind(self, old, new)
        if (old.rows, old.cols) != (new.rows, new.cols):
            raise OpError(self, f"sched.convert keeps the {old.rows}x{old.cols} of its operand")


@irdl_op_definition
class ExtractOp(StepOp):
    """Gives the one element of a 1x1 fragment of i32, which every thread holds, as an index."""

    name = "sched.extract"
    USAGE: ClassVar[str] = "%n = sched.extract(%tile) : index"
    TAG: ClassVar[int] = 24

    tile = operand_def(FragmentType)
    result = result_def(IndexType)

    def verify_(self) -> None:
        super().verify_()
        fragment = fragment_of(self.tile)
        _refuse_uses(self, fragment, "copy", "shares")
        if (fragment.rows, fragment.cols, fragment.dtype) != (1, 1, "i32"):
            raise OpError(self, f"sched.extract takes a fragment of 1x1xi32, not {fragment}")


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
    WRITES_ARRAY: ClassVar[bool] = True

    tile = operand_def(FragmentType)
    array = operand_def(MemRefType)
    warp = operand_def(IndexType)
    lane = operand_def(IndexType)
    row = operand_def(IndexType)
    slot = operand_def(IndexType)

    def verify_(self) -> None:
        super().verify_()
        self.verify_origin(self.array, (self.warp, self.lane, self.row, self.slot))


FRAGMENT_STEPS = (
    ReduceOp,
    BroadcastOp,
    TransposeFragmentOp,
    MaskOp,
    ConvertOp,
    ReadOperandOp,
    WriteRegistersOp,
)
