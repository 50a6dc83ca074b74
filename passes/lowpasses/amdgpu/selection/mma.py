"""Atoms that load fragments from LDS and multiply them.

A fragment's registers hold its blocks one after another: down the rows first, and then along K.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING

from xdsl.ir import SSAValue

from lowdialect.dtypes import size_of
from lowdialect.layout.fragments import contiguous_registers, offsets
from lowdialect.layout.linear import COLUMN
from lowdialect.layout.mma import rows
from lowdialect.targets.amdgpu.mma import BYTE_FLOATS
from lowpasses.amdgpu.selection.swizzles import TRANSPOSED_ITEMS, transposing_lanes
from lowpasses.select import memory
from lowpasses.select.mma import matching_layouts
from lowpasses.select.values import RegisterTile, Step, Unit, Value, units_of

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
    if step.op in m.k_orders:
        usual = m.layout_of(step.op, replace(step.op.fragment, layout=None), step.warpgroup)
        (loaded,) = memory.load(m, replace(step, layout=usual))
        assert isinstance(loaded, RegisterTile)
        return [step.result(loaded.units)]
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


def _instruction(m: AmdMachine, step: Step, a: str, b: str) -> tuple[str, dict[str, int]]:
    """The row that multiplies an A and a B of these types, and its immediates."""
    atom = next((each for each in m.target.mma_atoms if a in each.dtypes), None)
    if atom is None:
        known = ", ".join(dtype for each in m.target.mma_atoms for dtype in each.dtypes)
        raise step.refuse(f"on {m.target.name} multiplies {known}, not {a}")
    if a != b and not (atom.mixes_dtypes and b in atom.dtypes):
        raise step.refuse(f"multiplies operands of one type, not {a} and {b}")
    if a == "i8" and not m.chip.cdna:
        return f"{atom.instruction}_iu8", {"a_signed": 1, "b_signed": 1}
    if a not in m.chip.fp8_types:
        return f"{atom.instruction}_{a}", {}
    a_format, b_format = map(m.chip.fp8_types.index, (a, b))
    if f"amdgpu.{atom.instruction}_f8f6f4" in m.rows:
        return f"{atom.instruction}_f8f6f4", {"cbsz": a_format, "blgp": b_format}
    return f"{atom.instruction}_{BYTE_FLOATS[a_format]}_{BYTE_FLOATS[b_format]}", {}


def _operand(tile: RegisterTile, blocks_k: int, block_words: int, number: int) -> list[Unit]:
    """The registers of one row of blocks, along all of K."""
    stride = tile.count // blocks_k
    starts = range(number * block_words, tile.count, stride)
    return [unit for start in starts for unit in tile.units[start : start + block_words]]


def emit_mma(m: AmdMachine, step: Step) -> list[Value]:
    """MFMA or WMMA. An instruction may take part of a block along K, or several blocks."""
    if step.slots:
        raise step.refuse(f"on {m.target.name} takes both operands as fragments; use sched.load")
    acc, lhs, rhs = step.all_of(RegisterTile)
    dtypes = [lhs.fragment.dtype, rhs.fragment.dtype]
    instruction, modifiers = _instruction(m, step, *dtypes)
    layouts = matching_layouts(m, step, acc.fragment, lhs.fragment, rhs.fragment)
    if layouts.swapped:
        instruction, modifiers = _instruction(m, step, *reversed(dtypes))
    acc_words = layouts.acc.size("register")
    block_words = size_of(dtypes[0], layouts.lhs.size("register")) // 4
    taken = m.rows[f"amdgpu.{instruction}"].operands["a"].units
    blocks_k = lhs.fragment.cols // layouts.lhs.shape[COLUMN]
    if blocks_k * block_words % taken:
        least = layouts.lhs.shape[COLUMN] * taken // block_words
        raise step.refuse(
            f"of {dtypes[0]} needs a multiple of {least} for K, not {lhs.fragment.cols}"
        )
    blocks_m = lhs.count // (block_words * blocks_k)
    blocks_n = rhs.count // (block_words * blocks_k)
    lefts = [_operand(lhs, blocks_k, block_words, row) for row in range(blocks_m)]
    rights = [_operand(rhs, blocks_k, block_words, col) for col in range(blocks_n)]
    blocks = list(product(range(blocks_m), range(blocks_n)))
    totals = {block: acc.units[acc_words * n :][:acc_words] for n, block in enumerate(blocks)}
    # The operand with more blocks goes in the outer loop, so that each of them is soon done with.
    if blocks_n >= blocks_m:
        blocks.sort(key=lambda block: block[1])
    for first in range(0, blocks_k * block_words, taken):
        joined: dict[tuple[str, int], SSAValue] = {}
        for row, col in blocks:
            for key, units in ((("lhs", row), lefts[row]), (("rhs", col), rights[col])):
                if key not in joined:
                    joined[key] = m.join(units[first : first + taken])
            operands = [joined["lhs", row], joined["rhs", col]]
            if layouts.swapped:
                operands.reverse()
            old = [m.join(totals[row, col])] if totals[row, col] else []
            name = instruction + ".acc_zero" * (not old)
            totals[row, col] = units_of(*m.emit(name, *operands, *old, **modifiers))
    return [step.result([unit for block in totals.values() for unit in block])]
