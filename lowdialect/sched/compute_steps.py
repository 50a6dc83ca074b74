"""Ops that compute on fragments: the matrix multiply and elementwise maps."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from xdsl.dialects.builtin import I64, AnyFloat, IndexType, IntegerAttr, f32, i1, i32, i64
from xdsl.dialects.utils import AbstractYieldOperation
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    base,
    eq,
    irdl_op_definition,
    operand_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import HasParent, IsTerminator, Pure

from lowdialect.diagnostics import OpError
from lowdialect.sched.attributes import CursorType, FragmentType
from lowdialect.sched.control import constant_of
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
class MmaIntoOp(StepOp):
    """Multiplies two slots, M x K and N x K, into a slot of tensor memory, as `tcgen05.mma` does.

    It adds to that slot if `adds` is positive. All three buffers are in rings, since the role's
    release or commit of each arrives only once the multiply is over. Where the operands' rings
    have `reach = "pair"`, it multiplies for both blocks, each of which holds half of the rhs.
    """

    name = "sched.mma_into"
    USAGE: ClassVar[str] = "sched.mma_into(%adds) reads @lhs[%at], @rhs[%at] writes @acc[%item]"
    TAG: ClassVar[int] = 26
    READS: ClassVar[int] = 2
    WRITES: ClassVar[int] = 1

    adds = operand_def(IndexType)
    cursors = var_operand_def(CursorType)


@irdl_op_definition
class ZeroOp(StepOp):
    """An accumulator of zeros."""

    name = "sched.zero"
    USAGE: ClassVar[str] = "%acc = sched.zero : !sched.fragment<...>"

    result = result_def(FragmentType)

    traits = traits_def(Pure())


@irdl_op_definition
class ZeroColumnsOp(StepOp):
    """An accumulator of zeros, of which only the first `width` columns are wanted.

    Up to the first other op that reads it, wgmmas into it leave out the rest, and do not read
    those rows of their rhs. The columns that they leave out stay zero. The width is rounded up to a
    multiple of `unit`, and is at least `least`. Both are constants. Each such width takes its own
    copy of those ops.
    """

    name = "sched.zero_columns"
    USAGE: ClassVar[str] = "%acc = sched.zero_columns(%width, %least, %unit) : !sched.fragment<...>"

    width = operand_def(IndexType)
    least = operand_def(IndexType)
    unit = operand_def(IndexType)
    result = result_def(FragmentType)

    traits = traits_def(Pure())

    def verify_(self) -> None:
        super().verify_()
        unit = constant_of(self.unit) or 0
        if self.fragment.use != "acc" or unit < 1 or self.fragment.cols % unit:
            raise self.misuse("expected an `acc`, and a constant unit that divides its columns")
        if constant_of(self.least) not in range(unit, self.fragment.cols + 1, unit):
            raise self.misuse("expected a constant least width, of whole units within the columns")

    @property
    def widths(self) -> range:
        unit = constant_of(self.unit) or 1
        return range(constant_of(self.least) or unit, self.fragment.cols + 1, unit)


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


_MAP_INPUT = base(FragmentType) | base(IndexType) | eq(i1) | eq(f32)


class ElementwiseOp(StepOp):
    """What `sched.map` and `sched.map_if` share: a region that runs on each element."""

    result = result_def(FragmentType)

    body = region_def("single_block")

    def verify_region(self, inputs: Sequence[SSAValue]) -> None:
        tiles = [value.type.data for value in inputs if isinstance(value.type, FragmentType)]
        if any(isinstance(value.type, FragmentType) for value in inputs[len(tiles) :]):
            raise self.misuse("its fragments come before its scalars")
        is_operand = isinstance(self, MapOp) and self.fragment.use == "lhs"
        shapes = [self.fragment, *[replace(self.fragment, use="acc")] * is_operand]
        if any(replace(tile, dtype=self.fragment.dtype) not in shapes for tile in tiles):
            raise OpError(
                self, f"the fragments of {self.name} must all have its result's shape and layout"
            )
        block = self.body.block
        last = block.last_op
        yields_one = isinstance(last, MapYieldOp) and len(last.operands) == 1
        if last is None or len(block.args) != len(inputs) or not yields_one:
            raise OpError(self, "the region takes an element of each operand, and yields one")
        outer = (*inputs, self.result)
        for value, element in zip(outer, (*block.args, *last.operands), strict=True):
            wanted = _element_type(value)
            are_floats = not wanted.startswith("i") and isinstance(element.type, AnyFloat)
            if str(element.type) != wanted and not are_floats:
                raise OpError(self, f"an element of {value.type} is {wanted}, not {element.type}")


def _element_type(value: SSAValue) -> str:
    if isinstance(value.type, FragmentType):
        return "i32" if value.type.data.dtype == "i16" else value.type.data.dtype
    return "i32" if isinstance(value.type, IndexType) else str(value.type)


@irdl_op_definition
class MapOp(ElementwiseOp):
    """An elementwise op: applies its region of `arith` and `math` ops to fragments of f32 or i32.

    Scalars may follow the fragments: an `i1`, an `f32` argument of the kernel, or an `index`, which
    arrives as an i32. A region that rounds to f16 or bf16 after each operation may turn `acc`
    fragments, and an `lhs` of i16, into an `lhs`, where the target computes on pairs of that type.
    """

    name = "sched.map"
    USAGE: ClassVar[str] = (
        "%y = sched.map(%x) : !sched.fragment<...> {^bb0(%e: f32): ... sched.yield %r : f32}"
    )
    TAG: ClassVar[int] = 5

    inputs = var_operand_def(_MAP_INPUT)

    def verify_(self) -> None:
        super().verify_()
        self.verify_region(self.inputs)


@irdl_op_definition
class MapIfOp(ElementwiseOp):
    """A `sched.map` where a condition holds, and else its first fragment, for the cost of a branch.

    The condition is the same for all threads.
    """

    name = "sched.map_if"
    USAGE: ClassVar[str] = (
        "%y = sched.map_if(%condition, %x) : !sched.fragment<...> {^bb0(%e: f32): ...}"
    )
    TAG: ClassVar[int] = 21

    condition = operand_def(i1)
    source = operand_def(FragmentType)
    others = var_operand_def(_MAP_INPUT)

    def verify_(self) -> None:
        super().verify_()
        if self.source.type != self.result.type:
            raise OpError(self, "the first fragment of sched.map_if must have its result's type")
        self.verify_region((self.source, *self.others))


@irdl_op_definition
class PositionOp(IRDLOperation):
    """In a map's region, the element's row (axis 0) or column (axis 1) in the fragment.

    Sums of positions and scalars are taken not to overflow, so that comparing two of them costs one
    instruction for each element.
    """

    name = "sched.position"

    axis = prop_def(IntegerAttr[I64])
    result = result_def(i32)

    assembly_format = "$axis attr-dict `:` type($result)"

    traits = traits_def(Pure(), HasParent(MapOp, MapIfOp))

    def __init__(self, axis: int) -> None:
        super().__init__(result_types=[i32], properties={"axis": IntegerAttr(axis, i64)})

    def verify_(self) -> None:
        if (axis := self.axis.value.data) not in (0, 1):
            raise OpError(self, f"a fragment has the axes 0 and 1, not {axis}")


@irdl_op_definition
class MapYieldOp(AbstractYieldOperation[Attribute]):
    """Ends the region of `sched.map` or `sched.map_if`."""

    name = "sched.yield"

    traits = traits_def(IsTerminator())
