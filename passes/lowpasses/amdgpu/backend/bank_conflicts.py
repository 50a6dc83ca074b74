"""The LDS bank conflicts of a kernel, found without running it.

An address is evaluated from its definition, for each wave of the first workgroup, on the first trip
of every loop. Later trips move all lanes alike, which changes no conflict.
"""

from __future__ import annotations

import re
from math import prod
from typing import Any

import numpy as np
from xdsl.ir import Block, BlockArgument, Operation, OpResult, SSAValue

from lowdialect import low
from lowdialect.algorithms.integers import ceil_div
from lowdialect.low.amdgpu.placed import chip_of, issued
from lowdialect.sim.amdgpu.wave import Wavefront
from lowdialect.targets.amdgpu.schema import WORD_MASK, Trait
from lowdialect.targets.numbers import Array
from lowdialect.targets.rows import Effect
from lowpasses.amdgpu.backend.functions import BlockGraph

_WIDTH = re.compile(r"(2?)_[bu](\d+)")
"""In a row's key: whether it makes two accesses, and the bits of each, if not 32."""


def bank_conflicts(kernel: low.KernelDefOp) -> dict[Operation, int | None]:
    """For each LDS access, the most extra passes in any wave; None if loaded data steers it."""
    chip = chip_of(kernel)
    flow = BlockGraph(kernel)
    count = ceil_div(prod(kernel.workgroup_size or (1,)), kernel.wave_size)
    waves = [_AddressEvaluator(kernel, flow, index) for index in range(count)]
    found: dict[Operation, int | None] = {}
    for op in (op for block in flow.blocks for op in block.ops if isinstance(op, low.RowOp)):
        row = op.row
        is_access = row.effects & (Effect.READS_SHARED | Effect.WRITES_SHARED)
        if Trait.LDS in row.traits and is_access and "address" in row.operands:
            twice, bits = next(iter(_WIDTH.findall(row.key)), ("", 32))
            address = op.operands[list(row.operands).index("address")]
            addresses = [wave.value(address) for wave in waves]
            passes = [
                chip.bank_conflicts(each[0].tolist(), int(bits) // 8, write=not op.results)
                for each in addresses
                if each is not None
            ]
            found[op] = max(passes) * (1 + bool(twice)) if len(passes) == count else None
    return found


class _AddressEvaluator:
    """As much of a wave as arithmetic needs. A value has a row for each of its registers."""

    lanes_of = Wavefront.lanes_of
    mask_of = Wavefront.mask_of

    def __init__(self, kernel: low.KernelDefOp, flow: BlockGraph, index: int) -> None:
        self.kernel = kernel
        self.flow = flow
        self.chip = chip_of(kernel)
        self.size = kernel.wave_size
        self.lane = np.arange(self.size)
        self.active = np.ones(self.size, np.bool_)
        self._threads = self.lane + index * self.size
        self._known: dict[SSAValue, Array | None] = {}

    def value(self, wanted: SSAValue) -> Array | None:
        stack = [wanted]
        while stack:
            sources = self._sources(value := stack[-1])
            if missing := [source for source in sources if source not in self._known]:
                stack += missing
                continue
            stack.pop()
            if value not in self._known:
                given = [data for source in sources if (data := self._known[source]) is not None]
                data = self._compute(value, given) if len(given) == len(sources) else None
                self._known[value] = None if data is None else self._shaped(value, data)
        return self._known[wanted]

    def _sources(self, value: SSAValue) -> list[SSAValue]:
        if isinstance(value, BlockArgument):
            jumps = (block.last_op for block in self.flow.blocks if block.last_op is not None)
            return [next(j for j in jumps if value.block in j.successors).operands[value.index]]
        assert not isinstance(value.owner, Block)
        return [each for each in value.owner.operands if isinstance(each.type, low.RegType)]

    def _compute(self, value: SSAValue, given: list[Array]) -> Any:
        if not isinstance(value, OpResult):
            return given[0]
        match op := value.op:
            case low.LiveInOp():
                return self._work_item_ids() if "workitem_id" in op.key else 0
            case low.SliceOp():
                return given[0][op.start :][: op.result.type.count]
            case low.ConcatOp():
                return np.vstack(given)
            case low.CopyOp() | low.MoveOp() | low.AssumeOp():
                return given[value.index]
        instruction = issued(op)
        if instruction is None or not instruction.traits & {Trait.SALU, Trait.VALU}:
            return None
        row = instruction.row
        if Effect.ORDERS in row.effects or "amdgpu.scc" in row.reads_state:
            return None
        operands = (data[0] if len(data) == 1 else data for data in given)
        with np.errstate(all="ignore"):
            outcome = row.meaning(self, *operands, **instruction.immediates)
        return outcome[value.index] if len(row.results) > 1 else outcome

    def _work_item_ids(self) -> Array:
        x, y, _ = self.kernel.workgroup_size or (self.size, 1, 1)
        ids: Array = (
            self._threads % x | self._threads // x % y << 10 | self._threads // (x * y) << 20
        )
        return ids

    def _shaped(self, value: SSAValue, data: Any) -> Array:
        type = low.register_type(value)
        if isinstance(data, int):
            data = [[data >> 32 * unit & WORD_MASK] for unit in range(type.count)]
        lanes = self.size if self.kernel.table.classes[type.kind].per_lane else 1
        return np.broadcast_to(np.asarray(data).astype(np.uint32), (type.count, lanes))
