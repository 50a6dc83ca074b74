"""The simulator's tensor memory, and the multiplies that run on it."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from xdsl.ir import Operation

from lowdialect.sim.ordering import Fault, WaveEvent, label
from lowdialect.sim.races import Addresses, Cells
from lowdialect.sim.wave import Wave, Workgroup
from lowdialect.targets.nvptx.tensor_layouts import COLUMNS, LANE_SHIFT, LANES


@dataclass(eq=False, slots=True)
class MultiplyEvent(WaveEvent):
    """A `tcgen05.mma`'s access to tensor memory. Its agent is the issuing thread's pipeline."""

    chain: Hashable = None
    """The accumulator and the shape. Multiplies of one pipeline and chain run in order."""


class _AllocatedColumns(NamedTuple):
    columns: int
    op: Operation


class TensorMemory:
    """One block's tensor memory, and the columns that it has allocated."""

    def __init__(self, workgroup: Workgroup) -> None:
        self.workgroup = workgroup
        self.cells = Cells(np.zeros(LANES * COLUMNS, np.uint32), self._describe, given=False)
        self.relinquished = False
        self._allocations: dict[int, _AllocatedColumns] = {}
        """By their first column."""
        self._allocated = np.zeros(COLUMNS, np.bool_)
        self._most = COLUMNS
        """What the next allocation may take."""

    def _describe(self, cell: int) -> str:
        lane, column = divmod(cell, COLUMNS)
        return f"lane {lane}, column {column} of the tensor memory of {self.workgroup}"

    def check_request(self, warp: Wave, columns: int) -> None:
        if self.relinquished:
            raise warp.fault("allocates after tcgen05.relinquish_alloc_permit")
        if columns > self._most:
            cause = f"allocates {columns} columns after {self._most}"
            raise warp.fault(f"{cause}, but a later allocation may not be larger")

    def vacancy(self, columns: int) -> int | None:
        """The first column of a free range. A seed picks the last, since 0 is not promised."""
        starts = range(0, COLUMNS, columns)
        free = [at for at in starts if not self._allocated[at : at + columns].any()]
        is_seeded = self.workgroup.cluster.grid.settings.seed is not None
        return free[-1 if is_seeded else 0] if free else None

    def allocate(self, op: Operation, first: int, columns: int) -> None:
        self._allocations[first] = _AllocatedColumns(columns, op)
        self._allocated[first : first + columns] = True
        self._most = columns

    def check_free(self, warp: Wave, first: int, columns: int) -> None:
        """Refuse to free what is no allocation, or what something may still access."""
        if (found := self._allocations.get(first)) is None or found.columns != columns:
            raise warp.fault(f"frees {columns} columns at {first:#x}, which is no allocation")
        self.cells.check_write(warp.event, _whole_columns(first, columns), "frees")

    def free(self, first: int) -> None:
        columns, _ = self._allocations.pop(first)
        self._allocated[first : first + columns] = False
        self.cells.forget(_whole_columns(first, columns))

    def check_exit(self) -> None:
        for columns, op in self._allocations.values():
            raise Fault(
                op,
                f"leak: {self.workgroup} ends with the {columns} columns of tensor memory that "
                f"{label(op)} took; free them with tcgen05.dealloc",
            )

    def locate(self, warp: Wave, address: int, lanes: Addresses, columns: Addresses) -> Addresses:
        """The cells that lie so many lanes and columns past `address`."""
        first_lane, first_column = divmod(address, 1 << LANE_SHIFT)
        lanes = lanes + first_lane
        columns = columns + first_column
        if lanes.max() >= LANES or columns.max() >= COLUMNS:
            cause = f"reaches lane {lanes.max()} and column {columns.max()}"
            raise warp.fault(f"{cause}, but tensor memory has {LANES} lanes of {COLUMNS} columns")
        if not (held := self._allocated[columns]).all():
            cause = f"accesses column {columns[~held].min()} of tensor memory"
            raise warp.fault(f"{cause}, which {self.workgroup} has not allocated")
        return lanes * COLUMNS + columns


def _whole_columns(first: int, count: int) -> Addresses:
    return np.arange(LANES)[:, None] * COLUMNS + np.arange(first, first + count)
