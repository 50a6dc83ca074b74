"""Atoms that multiply, and that move fragments in and out of shared memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

from xdsl.ir import Operation, SSAValue

from lowdialect import sched
from lowdialect.algorithms.integers import Index
from lowdialect.algorithms.layouts import Coordinate
from lowdialect.sched.attributes import Fragment
from lowdialect.sched.control import LOOPS
from lowdialect.targets.nvptx.mma import BYTE_FLOATS, SWIZZLE_MODES
from lowpasses.builder.integers import split
from lowpasses.select import atoms
from lowpasses.select.values import Registers, Slot, Step, Value, units_of

if TYPE_CHECKING:
    from lowpasses.nvptx.selection.machine import NvptxMachine

_SIDE = 16
_GROUP_ROWS = 64


def _matrices(
    m: NvptxMachine, slot: Slot, origin: Coordinate, *, by_rows: bool
) -> tuple[str, Index, int]:
    """The form and address that move a 16 x 16 block as four 8 x 8 matrices.

    The second matrix lies below the first, or with `by_rows` beside it.
    """
    down, across = m.lane // 8 % 2 * 8, m.lane // 16 * 8
    down, across = (across, down) if by_rows else (down, across)
    row, col = slot.layout.oriented(m.lane % 8, 0)
    within = slot.layout.address(down + row + origin[0], across + col + origin[1])
    return f"x4{'.trans' * slot.layout.column_major}", *split(slot.address + within)


def load_operand(m: NvptxMachine, step: Step) -> list[Value]:
    (top, left), (slot,), fragment = step.indices, step.slots, step.op.fragment
    side = int(fragment.use == "rhs")
    down = _SIDE * step.warpgroup.config.warps[side]
    if fragment.use not in ("lhs", "rhs") or fragment.dtype != slot.dtype or slot.layout.unit != 2:
        raise step.refuse("gives an `lhs` or `rhs` fragment of its buffer's 16-bit type")
    if fragment.rows % down or fragment.cols % _SIDE:
        raise step.refuse(f"needs a fragment in multiples of {down}x{_SIDE} here")
    own, blocks = top + step.warpgroup.warp_place[side] * _SIDE, list[SSAValue]()
    for col in range(0, fragment.cols, _SIDE):
        for row in range(0, fragment.rows, down):
            form, base, offset = _matrices(m, slot, (own + row, left + col), by_rows=bool(side))
            blocks += m.emit(f"ldmatrix.{form}", base, offset=offset)
    return [Registers(fragment, units_of(*blocks))]


def emit_stmatrix(m: NvptxMachine, step: Step) -> list[Value]:
    (tile,), (slot,) = step.all_of(Registers), step.slots
    if tile.copy is not None or slot.dtype not in ("f16", "bf16"):
        return atoms.store(m, step)
    atoms.check_fills_slot(step, tile.fragment)
    units, (top, left) = atoms.registers_of(m, step, tile), atoms.warp_origin(m, step.warpgroup)
    blocks = m.accumulator.blocks(
        tile.fragment.rows, tile.fragment.cols, step.warpgroup.config.warps
    )
    for number, (row, col) in enumerate(blocks):
        data = atoms.rounded(m, units[8 * number : 8 * number + 8], slot.dtype)
        form, base, offset = _matrices(m, slot, (top + row, left + col), by_rows=False)
        m.emit(f"stmatrix.{form}", base, data, offset=offset)
    return []


def _check_operand_type(step: Step, *dtypes: str) -> None:
    if len(set(dtypes)) > 1 or dtypes[0] not in ("f16", "bf16"):
        raise step.refuse(f"multiplies two f16 or two bf16 operands, not {' and '.join(dtypes)}")


def emit_mma_sync(m: NvptxMachine, step: Step) -> list[Value]:
    if step.slots:
        raise step.refuse("by mma_sync takes both operands as fragments; use sched.load")
    acc, lhs, rhs = step.all_of(Registers)
    atoms.check_product(m, step, acc.fragment, lhs.fragment, rhs.fragment)
    _check_operand_type(step, lhs.fragment.dtype, rhs.fragment.dtype)
    down, across = (
        size // (_SIDE * w)
        for size, w in zip(
            (acc.fragment.rows, acc.fragment.cols), step.warpgroup.config.warps, strict=True
        )
    )
    accumulators = [
        m.join(acc.units[4 * n : 4 * n + 4]) if acc.units else m.zeros(4)
        for n in range(2 * down * across)
    ]
    for k in range(lhs.fragment.cols // _SIDE):
        rights = [m.join(rhs.units[4 * k * across + 2 * n :][:2]) for n in range(2 * across)]
        for row in range(down):
            left = m.join(lhs.units[4 * (k * down + row) :][:4])
            # Turning at the end of each row keeps one operand in the reuse cache.
            for col in range(2 * across)[:: -1 if row % 2 else 1]:
                at = 2 * row * across + col
                (accumulators[at],) = m.emit(
                    f"mma.m16n8k16.{lhs.fragment.dtype}", left, rights[col], accumulators[at]
                )
    return [Registers(acc.fragment, units_of(*accumulators))]


def _descriptor(m: NvptxMachine, slot: Slot, first: Index, row: int, k: int) -> SSAValue:
    """Describes the operand that starts `row` rows after row `first`, at column `k`."""
    layout = slot.layout
    start = slot.address + layout.address(first, 0, swizzled=False)
    base, offset = split(start + layout.address(row, k, swizzled=False))
    leading = layout.panel_bytes >> 4 if layout.column_major else 1
    # In a cluster, a shared address has higher bits set.
    low_word = m.ssa((base & 0x3FFFF) >> 4 | leading << 16)
    high_word = m.constant(SWIZZLE_MODES[layout.width] << 30 | layout.alignment >> 4)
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


def emit_wgmma(m: NvptxMachine, step: Step) -> list[Value]:
    (acc, *held), firsts, role_config = step.all_of(Registers), step.indices, step.warpgroup.config
    if not step.slots or role_config.warps != (4, 1) or role_config.first_warp % 4:
        raise step.refuse("by wgmma needs teams of warps = [4, 1], and its rhs in a buffer")
    if held and _outlives_a_loop(step.op.values[1], step.op):
        # Seen with CUDA 13: `ptxas` gives the registers to another value after the first trip.
        raise step.refuse("by wgmma cannot keep an lhs in registers through a loop; use a buffer")
    first, last = step.slots[0], step.slots[-1]
    in_buffer = Fragment(acc.fragment.rows, first.layout.cols, first.dtype, "lhs")
    rhs = Fragment(acc.fragment.cols, last.layout.cols, last.dtype, "rhs")
    shapes = held[0].fragment if held else in_buffer, rhs
    atoms.check_product(m, step, acc.fragment, *shapes)
    in_bytes = all(shape.dtype in BYTE_FLOATS for shape in shapes)
    if not in_bytes:
        _check_operand_type(step, *(shape.dtype for shape in shapes))
    elif held or any(slot.layout.column_major for slot in step.slots):
        raise step.refuse("by wgmma takes 8-bit operands from buffers whose K is contiguous")
    if rhs.cols % (depth := _SIDE * (1 + in_bytes)):
        raise step.refuse(f"by wgmma needs a K that is a multiple of {depth}, not {rhs.cols}")
    columns, down = acc.fragment.cols, acc.fragment.rows // _GROUP_ROWS
    if columns > 256 or min(slot.layout.width for slot in step.slots) < 32:
        raise step.refuse("by wgmma takes at most 256 columns, from rows of 32 bytes or more")
    size = columns // 2
    accumulators = [
        [m.join(acc.units[size * n :][:size])] if acc.units else [] for n in range(down)
    ]
    flips = {"transpose_b": int(step.slots[-1].layout.column_major)}
    if not held:
        flips["transpose_a"] = int(step.slots[0].layout.column_major)
    steps = [(row, k) for k in range(0, rhs.cols, depth) for row in range(down)]
    lefts = [
        m.join(held[0].units[4 * number :][:4])
        if held
        else _descriptor(m, step.slots[0], firsts[0], row * _GROUP_ROWS, k)
        for number, (row, k) in enumerate(steps)
    ]
    rights = [_descriptor(m, step.slots[-1], firsts[-1], 0, k) for _, k in steps]
    name = f"wgmma.m64n{columns}k16.{shapes[0].dtype}{'.rs' * bool(held)}"
    if in_bytes:
        types = ".".join(BYTE_FLOATS[shape.dtype] for shape in shapes)
        name, flips = f"wgmma.m64n{columns}k{depth}.{types}", {}
    m.emit("wgmma.fence")
    for (row, _), left, right in zip(steps, lefts, rights, strict=True):
        accumulators[row] = list(
            m.emit(
                name + ".zero" * (not accumulators[row]), left, right, *accumulators[row], **flips
            )
        )
    m.emit("wgmma.commit_group")
    return [Registers(acc.fragment, units_of(*(total for (total,) in accumulators)))]
