"""Atoms that multiply, and that move fragments in and out of shared memory."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from xdsl.ir import Operation, SSAValue

from lowdialect import sched
from lowdialect.algorithms.integers import Index
from lowdialect.layout.fragments import offsets
from lowdialect.layout.linear import Coordinate, Layout
from lowdialect.layout.mma import columns, rows
from lowdialect.sched.attributes import Fragment
from lowdialect.sched.control import LOOPS
from lowdialect.targets.atoms import MemorySpace, MmaAtom
from lowdialect.targets.nvptx.layouts import M16N16K8, M16N16K16
from lowdialect.targets.nvptx.operands import K_MAJOR_TYPES, SWIZZLE_MODES
from lowpasses.builder.integers import split
from lowpasses.select import memory
from lowpasses.select.elements import packed, registers_of
from lowpasses.select.mma import check_product, matching_layouts
from lowpasses.select.values import RegisterTile, SharedSlot, Step, Value, units_of

if TYPE_CHECKING:
    from lowpasses.nvptx.selection.machine import NvptxMachine

_SIDE = 16
_BLOCK_ELEMENTS = 8
"""Of a 16 x 16 block, in each lane."""
_GROUP_ROWS = 64


def _moves_matrices(m: NvptxMachine, fragment: Fragment, slot: SharedSlot) -> bool:
    """Whether `ldmatrix` or `stmatrix` can move a fragment's blocks as four 8 x 8 matrices."""
    if fragment.use != "acc" and m.block_of(fragment) in M16N16K8[1:3]:
        # An f32 moves as two halves, which a transposing load would part.
        return slot.dtype == "f32" and not slot.tile.column_major
    if fragment.use != "acc" and m.block_of(fragment) in M16N16K16.for_bits(8)[1:3]:
        # Bytes move in pairs, which a transposing load would not turn.
        return slot.tile.element_bytes == 1 and not slot.tile.column_major
    is_blocked = fragment.use in ("acc", "lhs", "rhs") and m.block_of(fragment) in m.mma
    return is_blocked and slot.dtype in ("f16", "bf16", "i16")


def _matrices(
    m: NvptxMachine, step: Step, layout: Layout, origin: Coordinate
) -> Iterator[tuple[str, Index, int]]:
    """The form and the address for each block. Eight lanes name the lines of each matrix."""
    (slot,) = step.slots
    lines = (columns if slot.tile.column_major else rows)(1, 2, 4)
    in_register = 4 // slot.tile.element_bytes
    matrices = layout.digits("register").bits[in_register.bit_length() - 1 :][:2]
    lanes = Layout.from_bits(lane=[*lines, *matrices])
    warp_row, warp_column = layout(warp=step.warpgroup.warp)
    lane_row, lane_column = lanes(lane=m.lane)
    top = lane_row + (origin[0] + warp_row)
    left = lane_column + (origin[1] + warp_column)
    for row, column in offsets(layout)[:: 4 * in_register]:
        address = slot.address + slot.tile.address(top + row, left + column)
        yield f"x4{'.trans' * slot.tile.column_major}", *split(address)


def emit_ldmatrix(m: NvptxMachine, step: Step) -> list[Value]:
    (slot,) = step.slots
    top, left = step.indices
    if step.op.fragment.dtype != slot.dtype or not _moves_matrices(m, step.op.fragment, slot):
        return memory.load(m, step)
    blocks = [
        m.emit(f"ldmatrix.{form}", base, offset=offset)[0]
        for form, base, offset in _matrices(m, step, step.layout, (top, left))
    ]
    return [step.result(units_of(*blocks))]


def emit_stmatrix(m: NvptxMachine, step: Step) -> list[Value]:
    (tile,) = step.all_of(RegisterTile)
    (slot,) = step.slots
    # Warps hold copies of an operand, and `stmatrix` has no mask to leave them out.
    if (
        tile.fragment.use != "acc"
        or slot.dtype == "i16"
        or not _moves_matrices(m, tile.fragment, slot)
    ):
        return memory.store(m, step)
    memory.check_fills_slot(step, tile.fragment)
    units = registers_of(m, tile)
    for number, (form, base, offset) in enumerate(_matrices(m, step, tile.layout, (0, 0))):
        block = range(number * _BLOCK_ELEMENTS, (number + 1) * _BLOCK_ELEMENTS)
        data = packed(m, units, tile.fragment.dtype, block, slot.dtype)
        m.emit(f"stmatrix.{form}", base, data, offset=offset)
    return []


def atom_for(m: NvptxMachine, step: Step, acc: Fragment, *operands: Fragment) -> MmaAtom:
    """Of the target's atoms with the op's name, the one that takes these types."""
    offered = m.target.tensor_atoms if isinstance(step.op, sched.MmaIntoOp) else m.target.mma_atoms
    name = step.op.options.atom or offered[0].name
    named = [atom for atom in offered if atom.name == name]
    dtypes = [each.dtype for each in operands]
    for atom in named:
        if {*dtypes} <= {*atom.dtypes} and (atom.mixes_dtypes or dtypes[0] == dtypes[1]):
            if acc.dtype != atom.accumulator_dtype:
                raise step.refuse(f"adds products of {dtypes[0]} to {atom.accumulator_dtype}")
            return atom
    pairs = " or ".join(f"two {dtype}" for dtype in reversed(named[0].dtypes))
    raise step.refuse(f"multiplies {pairs} operands, not {' and '.join(dtypes)}")


def emit_mma_sync(m: NvptxMachine, step: Step) -> list[Value]:
    if step.slots:
        raise step.refuse("by mma_sync takes both operands as fragments; use sched.load")
    acc, lhs, rhs = step.all_of(RegisterTile)
    check_product(step, acc.fragment, lhs.fragment, rhs.fragment)
    atom = atom_for(m, step, acc.fragment, lhs.fragment, rhs.fragment)
    matching_layouts(m, step, acc.fragment, lhs.fragment, rhs.fragment, atom=atom)
    stem = atom.instruction or f"mma.m16n8k{atom.shape[2]}"
    types = atom.precision or lhs.fragment.dtype
    if atom.element_bits == 8:
        types = ".".join(K_MAJOR_TYPES[each.fragment.dtype] for each in (lhs, rhs))
    name = f"{stem}.{types}"
    warps_m, warps_n = step.warpgroup.config.warps
    blocks_m = acc.fragment.rows // (_SIDE * warps_m)
    blocks_n = acc.fragment.cols // (_SIDE * warps_n)
    accumulators = [
        m.join(acc.units[4 * n : 4 * n + 4]) if acc.units else m.zeros(4)
        for n in range(2 * blocks_m * blocks_n)
    ]
    for k in range(lhs.fragment.cols // atom.shape[2]):
        rights = [m.join(rhs.units[4 * k * blocks_n + 2 * n :][:2]) for n in range(2 * blocks_n)]
        for row in range(blocks_m):
            left = m.join(lhs.units[4 * (k * blocks_m + row) :][:4])
            # Turning at the end of each row keeps one operand in the reuse cache.
            for col in range(2 * blocks_n)[:: -1 if row % 2 else 1]:
                at = 2 * row * blocks_n + col
                (accumulators[at],) = m.emit(name, left, rights[col], accumulators[at])
    return [step.result(units_of(*accumulators))]


def matrix_descriptor(
    m: NvptxMachine, slot: SharedSlot, first: Index, row: int, k: int, flags: int = 0
) -> SSAValue:
    """Describes the operand that starts `row` rows after row `first`, at column `k`."""
    layout = slot.tile.unswizzled()
    start = slot.address + layout.address(first, 0)
    if slot.trimmed is not None:
        panel, k = divmod(k, layout.width // layout.element_bytes)
        start = start + panel * slot.panel_bytes
    base, offset = split(start + layout.address(row, k))
    leading = layout.panel_bytes >> 4 if layout.column_major else 1
    # In a cluster, a shared address has higher bits set.
    low_word = m.ssa((base & 0x3FFFF) >> 4 | leading << 16)
    swizzle = SWIZZLE_MODES[layout.width] << 30
    high_word = m.constant(swizzle | flags >> 32 | m.alignment_of(layout) >> 4)
    descriptor = m.pure("nvptx.mov.b64.pack", low_word, high_word)
    return m.pure("nvptx.add.s64.imm", descriptor, imm=offset >> 4) if offset else descriptor


def _outlives_a_loop(value: SSAValue, user: Operation) -> bool:
    """Whether a loop around `user` takes the same `value` in every trip."""
    while isinstance(value.owner, sched.SliceFragmentOp):
        value = value.owner.operands[0]
    outer = user.parent_op()
    while outer is not None and not isinstance(outer, LOOPS):
        outer = outer.parent_op()
    return outer is not None and not outer.is_ancestor(value.owner)


def _check_wgmma_operands(
    m: NvptxMachine, step: Step, atom: MmaAtom, acc: RegisterTile, held: list[RegisterTile]
) -> None:
    if held and atom.precision and m.block_of(held[0].fragment) != atom.layouts[0].lhs:
        raise step.refuse(f"by {atom.name} takes an lhs with layout<{atom.layouts[0].lhs}>")
    if acc.fragment.layout or (held and held[0].fragment.layout and not atom.precision):
        raise step.refuse("by wgmma takes fragments with no layout stated; use sched.convert")
    is_turned = atom.needs_k_major and any(slot.tile.column_major for slot in step.slots)
    if is_turned or (held and MemorySpace.REGISTERS not in atom.lhs_memories):
        operands = f"{atom.element_bits}-bit operands"
        raise step.refuse(f"by {atom.name} takes {operands} from buffers whose K is contiguous")


def emit_wgmma(m: NvptxMachine, step: Step) -> list[Value]:
    acc, *held = step.all_of(RegisterTile)
    first_rows = step.indices
    role_config = step.warpgroup.config
    if not step.slots or role_config.warps != (4, 1) or role_config.first_warp % 4:
        raise step.refuse("by wgmma needs a role with warps = [4, 1], and its rhs in a buffer")
    if held and _outlives_a_loop(step.op.values[1], step.op):
        # Seen with CUDA 13: `ptxas` gives the registers to another value after the first trip.
        raise step.refuse("by wgmma cannot keep an lhs in registers through a loop; use a buffer")
    first = step.slots[0]
    last = step.slots[-1]
    in_buffer = Fragment(acc.fragment.rows, first.tile.cols, first.dtype, "lhs")
    rhs = Fragment(acc.fragment.cols, last.tile.cols, last.dtype, "rhs")
    shapes = held[0].fragment if held else in_buffer, rhs
    check_product(step, acc.fragment, *shapes)
    atom = atom_for(m, step, acc.fragment, *shapes)
    _check_wgmma_operands(m, step, atom, acc, held)
    if rhs.cols % (atom_k := atom.shape[2]):
        raise step.refuse(f"by wgmma needs a K that is a multiple of {atom_k}, not {rhs.cols}")
    tile_n = acc.fragment.cols
    blocks_m = acc.fragment.rows // _GROUP_ROWS
    if tile_n > 256 or min(slot.tile.width for slot in step.slots) < 32:
        raise step.refuse("by wgmma takes at most 256 columns, from rows of 32 bytes or more")
    if tile_n % atom.step_n:
        raise step.refuse(f"by {atom.name} takes a multiple of {atom.step_n} columns, not {tile_n}")
    size = tile_n // 2
    accumulators = [
        [m.join(acc.units[size * n :][:size])] if acc.units else [] for n in range(blocks_m)
    ]
    flips = {"transpose_b": int(step.slots[-1].tile.column_major)}
    if not held:
        flips["transpose_a"] = int(step.slots[0].tile.column_major)
    steps = [(row, k) for k in range(0, rhs.cols, atom_k) for row in range(blocks_m)]
    lefts = [
        m.join(held[0].units[4 * number :][:4])
        if held
        else matrix_descriptor(m, step.slots[0], first_rows[0], row * _GROUP_ROWS, k)
        for number, (row, k) in enumerate(steps)
    ]
    rights = [matrix_descriptor(m, step.slots[-1], first_rows[-1], 0, k) for _, k in steps]
    types = shapes[0].dtype
    if atom.needs_k_major:
        types = ".".join(K_MAJOR_TYPES[atom.precision or shape.dtype] for shape in shapes)
        flips = {}
    name = f"wgmma.m64n{tile_n}k{atom_k}.{types}{'.rs' * bool(held)}"
    m.emit("wgmma.fence")
    for (row, _), left, right in zip(steps, lefts, rights, strict=True):
        accumulators[row] = list(
            m.emit(
                name + ".zero" * (not accumulators[row]), left, right, *accumulators[row], **flips
            )
        )
    m.emit("wgmma.commit_group")
    return [replace(acc, units=units_of(*(total for (total,) in accumulators)))]
