"""Pure ops that give indices and cursors."""

from collections.abc import Sequence

from xdsl.dialects.builtin import I64, IndexType, IntegerAttr, MemRefType, i64
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import Pure

from lowdialect.compat.nominal import NominalMeta
from lowdialect.diagnostics import OpError
from lowdialect.sched.attributes import CURSOR

INDEX = IndexType()
_SIGNED = ("i64", "i32", "i16", "i8")
_UNSIGNED = ("ui8", "i1")


@irdl_op_definition
class SizeOp(IRDLOperation, metaclass=NominalMeta):
    """A size of an argument. It folds only at selection, so a schedule is checked for any size.

    `%k = sched.size %a[1] : memref<256x?xf16>`
    """

    name = "sched.size"

    array = operand_def(MemRefType)
    axis = prop_def(IntegerAttr[I64])
    result = result_def(INDEX)

    traits = traits_def(Pure())
    assembly_format = "$array `` `[` $axis `]` attr-dict `:` type($array)"

    def __init__(self, array: SSAValue, axis: int) -> None:
        properties = {"axis": IntegerAttr(axis, i64)}
        super().__init__(operands=[array], result_types=[INDEX], properties=properties)

    def verify_(self) -> None:
        assert isinstance(self.array.type, MemRefType)
        if not 0 <= self.axis.value.data < len(self.array.type.shape):
            raise OpError(self, f"{self.array.type} has no axis {self.axis.value.data}")


@irdl_op_definition
class LookupOp(IRDLOperation, metaclass=NominalMeta):
    """One integer of an array that the kernel never writes; zero if it lies outside the array.

    `%n = sched.lookup %starts[%i, %j] : memref<?x8xi32>`

    Of an i64 it gives the low 32 bits. It is pure, so roles that look up the same element agree.
    """

    name = "sched.lookup"

    array = operand_def(MemRefType)
    indices = var_operand_def(INDEX)
    result = result_def(INDEX)

    traits = traits_def(Pure())
    assembly_format = "$array `` `[` $indices `]` attr-dict `:` type($array)"

    def __init__(self, array: SSAValue, indices: Sequence[SSAValue]) -> None:
        super().__init__(operands=[array, indices], result_types=[INDEX])

    @property
    def dtype(self) -> str:
        assert isinstance(self.array.type, MemRefType)
        return str(self.array.type.element_type)

    @property
    def is_signed(self) -> bool:
        return self.dtype in _SIGNED

    def verify_(self) -> None:
        assert isinstance(self.array.type, MemRefType)
        if self.dtype not in (known := _SIGNED + _UNSIGNED):
            raise OpError(self, f"sched.lookup reads one of {', '.join(known)}, not {self.dtype}")
        if (rank := len(self.array.type.shape)) != (count := len(self.indices)):
            raise OpError(self, f"an array of rank {rank} takes {rank} indices, not {count}")


class GridQuery(IRDLOperation, metaclass=NominalMeta):
    """An op that gives an index along one axis of the grid."""

    axis = prop_def(IntegerAttr[I64])
    result = result_def(INDEX)

    traits = traits_def(Pure())
    assembly_format = "$axis attr-dict"

    def __init__(self, axis: int) -> None:
        super().__init__(result_types=[INDEX], properties={"axis": IntegerAttr(axis, i64)})

    def verify_(self) -> None:
        if self.axis.value.data not in (0, 1):
            raise OpError(self, f"the grid has axes 0 and 1, not {self.axis.value.data}")


@irdl_op_definition
class BlockIdOp(GridQuery):
    """The block's index in the grid (`blockIdx`), along x (0) or y (1): `%x = sched.block_id 0`."""

    name = "sched.block_id"


@irdl_op_definition
class TeamIdOp(IRDLOperation, metaclass=NominalMeta):
    """Which of its role's warpgroups this is: `%team = sched.team_id`."""

    name = "sched.team_id"

    result = result_def(INDEX)

    traits = traits_def(Pure())
    assembly_format = "attr-dict"

    def __init__(self) -> None:
        super().__init__(result_types=[INDEX])


@irdl_op_definition
class CursorOp(IRDLOperation, metaclass=NominalMeta):
    """A cursor at position 0. Like a pipeline state, it selects the slot of a buffer or ring.

    `%start = sched.cursor`
    """

    name = "sched.cursor"

    result = result_def(CURSOR)

    traits = traits_def(Pure())
    assembly_format = "attr-dict"

    def __init__(self) -> None:
        super().__init__(result_types=[CURSOR])


@irdl_op_definition
class AdvanceOp(IRDLOperation, metaclass=NominalMeta):
    """The cursor `amount` positions further on: `%next = sched.advance %at by %one`."""

    name = "sched.advance"

    cursor = operand_def(CURSOR)
    amount = operand_def(INDEX)
    result = result_def(CURSOR)

    traits = traits_def(Pure())
    assembly_format = "$cursor `by` $amount attr-dict"

    def __init__(self, cursor: SSAValue, amount: SSAValue) -> None:
        super().__init__(operands=[cursor, amount], result_types=[CURSOR])
