"""Atoms that load fragments from LDS and multiply them.

A fragment's registers hold its blocks one after another: down the rows first, and then along K.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING

from xdsl.ir import SSAValue

from lowdialect.algorithms.backend.swizzles import CHUNK
from lowdialect.algorithms.integers import Index
from lowpasses.amdgpu.selection.floats import pack_halves
from lowpasses.amdgpu.selection.fragments import SIDE
from lowpasses.select import atoms
from lowpasses.select.values import Registers, Slot, Step, Value, units_of

if TYPE_CHECKING:
    from lowpasses.amdgpu.selection.machine import AmdMachine

_TRANSPOSED_ITEMS = 4


def load_operand(m: AmdMachine, step: Step) -> list[Value]:
    (top, left), (slot,), fragment = step.indices, step.slots, step.op.fragment
    side = int(fragment.use == "rhs")
    down, depth = SIDE * step.warpgroup.config.warps[side], m.unit.depth
    if fragment.use not in ("lhs", "rhs") or fragment.dtype != slot.dtype or slot.layout.unit != 2:
        raise step.refuse("gives an `lhs` or `rhs` fragment of its buffer's 16-bit type")
    if fragment.rows % down or fragment.cols % depth:
        raise step.refuse(f"needs a fragment in multiples of {down}x{depth} here")
    own = top + step.warpgroup.warp_place[side] * SIDE
    origins = product(range(0, fragment.cols, depth), range(0, fragment.rows, down))
    blocks = (_read_block(m, slot, fragment.use, own + row, left + k) for k, row in origins)
    return [Registers(fragment, units_of(*(part for block in blocks for part in block)))]


def _read_block(m: AmdMachine, slot: Slot, use: str, top: Index, left: Index) -> Iterator[SSAValue]:
    unit, by_column = m.unit, slot.layout.column_major
    transposing = by_column and unit.reads_transposed
    row, k = unit.transposing_origin(m.lane) if transposing else unit.origin(use, m.lane)

    def address(item: int) -> Index:
        return slot.address + slot.layout.address(top + row, left + k + item)

    if not by_column:
        for item in range(0, unit.items, CHUNK // slot.layout.unit):
            yield m.load_shared(address(item), CHUNK)
    elif transposing:
        for item in range(0, unit.items, _TRANSPOSED_ITEMS):
            yield from m.access_shared("ds_read_b64_tr_b16", address(item))
    else:
        for item in range(0, unit.items, 2):
            yield _read_pair(m, address(item), address(item + 1))


def _read_pair(m: AmdMachine, low: Index, high: Index) -> SSAValue:
    if "amdgpu.ds_load_u16_d16" in m.rows:
        half = m.access_shared("ds_load_u16_d16", low)
        return m.access_shared("ds_load_u16_d16_hi", high, *half)[0]
    return pack_halves(m, m.load_shared(low, 2), m.load_shared(high, 2), 0)


def multiply(m: AmdMachine, step: Step) -> list[Value]:
    if step.slots:
        raise step.refuse(f"on {m.target.name} takes both operands as fragments; use sched.load")
    acc, lhs, rhs = step.all_of(Registers)
    atoms.check_product(m, step, acc.fragment, lhs.fragment, rhs.fragment)
    if (dtype := lhs.fragment.dtype) != rhs.fragment.dtype:
        raise step.refuse(f"multiplies operands of one type, not {dtype} and {rhs.fragment.dtype}")
    unit, warps = m.unit, step.warpgroup.config.warps
    down, across = acc.fragment.rows // (SIDE * warps[0]), acc.fragment.cols // (SIDE * warps[1])
    size, held, taken = unit.shape.result_items, unit.items // 2, unit.shape.operand_items // 2
    places = list(product(range(down), range(across)))
    accumulators = {p: acc.units[size * n :][:size] for n, p in enumerate(places)}
    # The operand with more blocks goes in the outer loop, so that each of them is soon done with.
    if across >= down:
        places.sort(key=lambda place: place[1])
    for k, first in product(range(lhs.fragment.cols // unit.depth), range(0, held, taken)):
        joined: dict[tuple[str, int], SSAValue] = {}
        for row, col in places:
            for tile, number in ((lhs, k * down + row), (rhs, k * across + col)):
                if (key := (tile.fragment.use, number)) not in joined:
                    joined[key] = m.join(tile.units[held * number + first :][:taken])
            a, b = joined["lhs", k * down + row], joined["rhs", k * across + col]
            operands = (a, b) if unit.first_operand == "lhs" else (b, a)
            old = [m.join(accumulators[row, col])] if accumulators[row, col] else []
            name = f"{unit.shape.name}_{dtype}{'.acc_zero' * (not old)}"
            accumulators[row, col] = units_of(*m.emit(name, *operands, *old))
    return [
        Registers(acc.fragment, tuple(each for block in accumulators.values() for each in block))
    ]
