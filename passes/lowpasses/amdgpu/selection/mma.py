"""Atoms that load fragments from LDS and multiply them.

A fragment's registers hold its blocks one after another: down the rows first, and then along K.
"""

from __future__ import annotations

from itertools import product
from typing import TYPE_CHECKING

from xdsl.ir import SSAValue

from lowdialect.layout.fragments import contiguous_registers, offsets
from lowdialect.layout.linear import COLUMN
from lowdialect.layout.mma import rows
from lowpasses.amdgpu.selection.swizzles import TRANSPOSED_ITEMS, transposing_lanes
from lowpasses.select import memory
from lowpasses.select.mma import matching_layouts
from lowpasses.select.values import RegisterTile, Step, Value, units_of

if TYPE_CHECKING:
    from lowpasses.amdgpu.selection.machine import AmdMachine


def _can_read_transposed(m: AmdMachine, step: Step) -> bool:
    (slot,) = step.slots
    return (
        m.target.mma_atoms[0].reads_transposed
        and slot.tile.column_major
        and step.op.fragment.dtype == slot.dtype in ("f16", "bf16")
        and list(step.layout.digits("lane").bits[:4]) == rows(1, 2, 4, 8)
        and contiguous_registers(step.layout, COLUMN) >= TRANSPOSED_ITEMS
    )


def emit_ds_read(m: AmdMachine, step: Step) -> list[Value]:
    if not _can_read_transposed(m, step):
        return memory.load(m, step)
    (slot,) = step.slots
    warp_row, warp_column = step.layout(warp=step.warpgroup.warp)
    lane_row, lane_column = transposing_lanes(step.layout)(lane=m.lane)
    top = step.indices[0] + warp_row + lane_row
    left = step.indices[1] + warp_column + lane_column
    addresses = (
        slot.address + slot.tile.address(top + row, left + column)
        for row, column in offsets(step.layout)[::TRANSPOSED_ITEMS]
    )
    data = (m.access_shared("ds_read_b64_tr_b16", address)[0] for address in addresses)
    return [step.result(units_of(*data))]


def emit_mma(m: AmdMachine, step: Step) -> list[Value]:
    """MFMA or WMMA."""
    if step.slots:
        raise step.refuse(f"on {m.target.name} takes both operands as fragments; use sched.load")
    acc, lhs, rhs = step.all_of(RegisterTile)
    if (dtype := lhs.fragment.dtype) != rhs.fragment.dtype:
        raise step.refuse(f"multiplies operands of one type, not {dtype} and {rhs.fragment.dtype}")
    layouts = matching_layouts(m, step, acc.fragment, lhs.fragment, rhs.fragment)
    instruction = f"{m.target.mma_atoms[0].instruction}_{dtype}"
    acc_words = layouts.acc.size("register")
    block_words = layouts.lhs.size("register") // 2
    taken = m.rows[f"amdgpu.{instruction}"].operands["a"].units
    blocks_k = lhs.fragment.cols // layouts.lhs.shape[COLUMN]
    blocks_m = lhs.count // (block_words * blocks_k)
    blocks_n = rhs.count // (block_words * blocks_k)
    blocks = list(product(range(blocks_m), range(blocks_n)))
    totals = {block: acc.units[acc_words * n :][:acc_words] for n, block in enumerate(blocks)}
    # The operand with more blocks goes in the outer loop, so that each of them is soon done with.
    if blocks_n >= blocks_m:
        blocks.sort(key=lambda block: block[1])
    for k, first in product(range(blocks_k), range(0, block_words, taken)):
        joined: dict[tuple[str, int], SSAValue] = {}
        for row, col in blocks:
            for tile, number in ((lhs, k * blocks_m + row), (rhs, k * blocks_n + col)):
                if (key := (tile.fragment.use, number)) not in joined:
                    joined[key] = m.join(tile.units[block_words * number + first :][:taken])
            operands = [joined["lhs", k * blocks_m + row], joined["rhs", k * blocks_n + col]]
            if layouts.swapped:
                operands.reverse()
            old = [m.join(totals[row, col])] if totals[row, col] else []
            name = instruction + ".acc_zero" * (not old)
            totals[row, col] = units_of(*m.emit(name, *operands, *old))
    return [step.result([unit for block in totals.values() for unit in block])]
