"""`tcgen05.mma`: a product into tensor memory, which one thread issues."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from xdsl.ir import SSAValue

from lowdialect.sched.attributes import TENSOR_ROWS, Fragment
from lowdialect.targets.atoms import MemorySpace, MmaAtom
from lowdialect.targets.nvptx.operands import ELEMENT_BYTES, K_BYTES, K_MAJOR_TYPES
from lowdialect.targets.nvptx.tensor_layouts import (
    DESCRIPTOR_VERSION,
    KINDS,
    InstructionDescriptor,
)
from lowdialect.targets.rows import Instruction
from lowpasses.builder.integers import split
from lowpasses.nvptx.selection.mma import atom_for, matrix_descriptor
from lowpasses.nvptx.selection.tensor_memory import column_of
from lowpasses.select.values import SharedSlot, Step, Value

if TYPE_CHECKING:
    from lowpasses.nvptx.selection.machine import NvptxMachine


def _checked_atom(m: NvptxMachine, step: Step) -> MmaAtom:
    lhs, rhs, acc = step.slots
    blocks = m.tensor_memory.blocks
    if len(step.warpgroup.config.all_warps) > 1:
        raise step.refuse("is issued by one thread, so its role must have one warp")
    if rhs.in_tensor_memory or not acc.in_tensor_memory:
        raise step.refuse("reads its rhs from shared memory, and writes tensor memory")
    rows = acc.tile.rows
    cols = acc.tile.cols
    if (lhs.tile.rows, rhs.tile.rows * blocks, lhs.tile.cols) != (rows, cols, rhs.tile.cols):
        wanted = f"an lhs of {rows}xK and an rhs of {cols // blocks}xK"
        found = " and ".join(f"{each.tile.rows}x{each.tile.cols}" for each in (lhs, rhs))
        raise step.refuse(f"into {rows}x{cols} needs {wanted}, not {found}")
    types = (
        Fragment(each.tile.rows, each.tile.cols, each.dtype, "acc") for each in (acc, lhs, rhs)
    )
    atom = atom_for(m, step, *types)
    _, step_n, step_k = atom.shape
    if blocks > 1:
        step_n = atom.pair_n
    if cols % step_n or cols > (atom.max_n or cols) or lhs.tile.cols % step_k:
        steps = f"{step_n} columns up to {atom.max_n}, and of {step_k} along K"
        raise step.refuse(f"by {atom.name} takes multiples of {steps}")
    if lhs.in_tensor_memory and MemorySpace.TENSOR not in atom.lhs_memories:
        raise step.refuse(f"by {atom.name} takes an lhs of {lhs.dtype} from shared memory")
    for operand in (each.tile for each in (lhs, rhs) if not each.in_tensor_memory):
        if operand.width < K_BYTES or (operand.column_major and atom.needs_k_major):
            rule = f"lines of a multiple of {K_BYTES} bytes{', along K' * atom.needs_k_major}"
            raise step.refuse(f"by {atom.name} needs buffers with {rule}")
    return atom


def emit_tcgen05_mma(m: NvptxMachine, step: Step) -> list[Value]:
    atom = _checked_atom(m, step)
    lhs, rhs, acc = step.slots
    (adds,) = step.indices
    a, b = (K_MAJOR_TYPES.get(atom.precision or each.dtype, each.dtype) for each in (lhs, rhs))
    kind = next(name for name, types in KINDS.items() if a in types.values())
    name = f"tcgen05.mma.{kind}{'.ts' * lhs.in_tensor_memory}{m.tensor_memory.suffix}"
    turns_lhs = lhs.tile.column_major and not lhs.in_tensor_memory
    rows = TENSOR_ROWS * m.tensor_memory.blocks
    shape = InstructionDescriptor(a, b, rows, acc.tile.cols, turns_lhs, rhs.tile.column_major)

    def operand(slot: SharedSlot, row: int, k: int) -> SSAValue:
        if slot.in_tensor_memory:
            return m.ssa(slot.address + column_of(slot, row, k))
        return matrix_descriptor(m, slot, 0, row, k, DESCRIPTOR_VERSION)

    first = len(m.issued)
    with m.when(m.elected):
        for k in range(0, lhs.tile.cols, K_BYTES // ELEMENT_BYTES[a]):
            accumulates = m.truth(k > 0 or adds > 0)
            for row in range(0, acc.tile.rows, TENSOR_ROWS):
                base, offset = split(acc.address + column_of(acc, row, 0))
                operands = operand(lhs, row, k), operand(rhs, 0, k), shape.bits, accumulates
                m.emit(name, base, *operands, offset=offset)
    # The shape is an operand, so the row states the cost of the widest.
    cycles = 2 * TENSOR_ROWS * acc.tile.cols * atom.shape[2] // atom.flops_per_cycle
    m.issued[first:] = [_lasting(row, cycles) for row in m.issued[first:]]
    return []


def _lasting(row: Instruction, cycles: int) -> Instruction:
    cost = row.cost
    latency = cost.latency - cost.occupancy + cycles
    return replace(row, cost=replace(cost, occupancy=cycles, latency=latency))
