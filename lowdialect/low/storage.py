"""Bytes that a function owns: the ops on them, and where each range lies."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)

from lowdialect.algorithms.integers import round_up
from lowdialect.low.attributes import Integer, integer
from lowdialect.low.base import LowOp, Simplifiable
from lowdialect.low.types import RegType, StorageType


@irdl_op_definition
class StorageReserveOp(LowOp):
    """Reserves bytes, which count toward the footprint even when nothing uses them.

    `%s = low.storage.reserve {byte_alignment = 16, byte_length = 256} : low.storage<workgroup>`
    """

    name = "low.storage.reserve"

    result = result_def(StorageType)
    byte_alignment = prop_def(Integer)
    byte_length = prop_def(Integer)

    def __init__(self, length: int, alignment: int, space: str = "workgroup") -> None:
        super().__init__(
            result_types=[StorageType(space)],
            properties={"byte_alignment": integer(alignment), "byte_length": integer(length)},
        )

    @property
    def length(self) -> int:
        return self.byte_length.value.data

    @property
    def alignment(self) -> int:
        return self.byte_alignment.value.data

    @property
    def space(self) -> str:
        return self.result.type.space


class StorageAccess(LowOp):
    """An op whose last operand is storage, which it enters `start` bytes in."""

    offset = opt_prop_def(Integer)

    @property
    def start(self) -> int:
        return 0 if self.offset is None else self.offset.value.data


def _offset(offset: int) -> dict[str, Attribute]:
    return {"offset": integer(offset)} if offset else {}


@irdl_op_definition
class StorageViewOp(StorageAccess):
    """A range of the bytes of other storage.

    `%v = low.storage.view %s {byte_length = 8} : low.storage<stack> -> low.storage<stack>`
    """

    name = "low.storage.view"

    storage = operand_def(StorageType)
    result = result_def(StorageType)
    byte_length = prop_def(Integer)

    traits = traits_def(Simplifiable())

    def __init__(self, storage: SSAValue, length: int, offset: int = 0) -> None:
        properties = {"byte_length": integer(length), **_offset(offset)}
        super().__init__(operands=[storage], result_types=[storage.type], properties=properties)

    @property
    def length(self) -> int:
        return self.byte_length.value.data


@irdl_op_definition
class StorageAddressOp(StorageAccess):
    """The address of storage, in a register.

    `%at = low.storage.address %s {offset = 64} : low.storage<workgroup> -> reg<amdgpu.vgpr>`
    """

    name = "low.storage.address"

    storage = operand_def(StorageType)
    result = result_def(RegType)

    traits = traits_def(Simplifiable())

    def __init__(self, storage: SSAValue, type: Attribute, offset: int = 0) -> None:
        super().__init__(operands=[storage], result_types=[type], properties=_offset(offset))


@irdl_op_definition
class SpillOp(StorageAccess):
    """Stores a register.

    `low.spill %a, %s {offset = 4} : reg<amdgpu.vgpr>, low.storage<scratch>`
    """

    name = "low.spill"

    value = operand_def(RegType)
    storage = operand_def(StorageType)

    def __init__(self, value: SSAValue, storage: SSAValue, offset: int = 0) -> None:
        super().__init__(operands=[value, storage], properties=_offset(offset))


@irdl_op_definition
class ReloadOp(StorageAccess):
    """Loads a register.

    `%a = low.reload %s {offset = 4} : low.storage<scratch> -> reg<amdgpu.vgpr>`
    """

    name = "low.reload"

    storage = operand_def(StorageType)
    result = result_def(RegType)

    def __init__(self, storage: SSAValue, type: Attribute, offset: int = 0) -> None:
        super().__init__(operands=[storage], result_types=[type], properties=_offset(offset))


class StorageRange(NamedTuple):
    """Where some storage lies in its memory space, in bytes."""

    space: str
    offset: int
    length: int


@dataclass(frozen=True)
class StorageLayout:
    """The placement of all of a function's storage, such as its shared memory."""

    ranges: Mapping[SSAValue, StorageRange]
    """Where the result of each reserve and view lies in its space."""
    totals: Mapping[str, int]
    """The bytes taken of each space that is used."""
    alignments: Mapping[str, int]
    """What the start of each such space must be aligned to."""


def storage_layout(function: Operation) -> StorageLayout:
    """Place the reserves of a verified function one after another, in the order of its text."""
    ranges: dict[SSAValue, StorageRange] = {}
    totals: dict[str, int] = {}
    alignments: dict[str, int] = {}
    views: list[StorageViewOp] = []
    for op in function.walk():
        if type(op) is StorageReserveOp:
            start = round_up(totals.get(op.space, 0), op.alignment)
            ranges[op.result] = StorageRange(op.space, start, op.length)
            totals[op.space] = start + op.length
            alignments[op.space] = max(alignments.get(op.space, 1), op.alignment)
        elif type(op) is StorageViewOp:
            views.append(op)
    for view in views:
        # A block may come before its dominator in the text, so the source may not be placed yet.
        start = view.start
        source = view.operands[0]
        while source not in ranges:
            outer = source.owner
            assert isinstance(outer, StorageViewOp)
            start = start + outer.start
            source = outer.storage
        space, base, _ = ranges[source]
        ranges[view.result] = StorageRange(space, base + start, view.length)
    return StorageLayout(ranges, totals, alignments)
