"""`amdgpu-allocate`: a physical register for every value."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation

from lowdialect import low
from lowdialect.algorithms.backend.accumulators import move_accumulators
from lowdialect.algorithms.backend.allocation import OutOfRegisters, allocate, registers_used
from lowdialect.algorithms.backend.allocation_check import Misplaced, check_allocation
from lowdialect.algorithms.backend.liveness import lifetimes
from lowdialect.algorithms.backend.moves import find_moves
from lowdialect.algorithms.backend.program import (
    Assignment,
    MachineStep,
    RegisterFileSpec,
    RegisterRange,
    StepKind,
)
from lowdialect.algorithms.integers import round_up
from lowdialect.diagnostics import OpError
from lowdialect.low.amdgpu.inputs import live_in_places
from lowdialect.low.amdgpu.placed import span_of
from lowdialect.targets.amdgpu.chips import AGPR, SCC, SGPR, VGPR
from lowdialect.targets.amdgpu.schema import Trait
from lowpasses.amdgpu.backend.budget import VectorBudget
from lowpasses.amdgpu.backend.description import Description
from lowpasses.amdgpu.backend.functions import BackEndPass, Function, flatten
from lowpasses.amdgpu.backend.placement import write_assignment
from lowpasses.amdgpu.backend.reload_arguments import argument_loads, reload_at_uses
from lowpasses.amdgpu.backend.special_registers import keep_special_registers
from lowpasses.low.rewriting import can_restructure

_REPLAYED = frozenset((Trait.VMEM, Trait.SMEM))


@dataclass(frozen=True)
class AllocatePass(BackEndPass):
    """Choose registers, as few as it can, and write them into the types.

    Slices, concats and block arguments share registers where they can, and get moves where not.
    Accumulators go to AGPRs when the VGPRs run out, and arguments are loaded again at each use when
    the SGPRs do. Nothing is spilled.

    Under `allocation(assigned)` the registers stay, and missing moves are added. Under
    `allocation(fixed)` they are only checked.
    """

    name = "amdgpu-allocate"

    def run(self, function: Function) -> None:
        _require_lowered_abi(function)
        flatten(function)
        if can_restructure(function):
            keep_special_registers(function)
        budget = VectorBudget(function)
        files = _files(function, budget)
        if function.is_allocated:
            code = _described(function, budget)
            assignment = _written_assignment(code, files)
        else:
            code, assignment = _allocate_or_reload(function, files, budget)
            check_allocation(code.program, files, assignment)
        if not function.is_allocated or assignment.moves:
            write_assignment(code, assignment)
        # Locked and fixed together mean finished, which it is not while waits are missing.
        function.allocation = StringAttr("assigned" if function.is_locked else "fixed")


def _require_lowered_abi(function: Function) -> None:
    if isinstance(function, low.KernelDefOp):
        entry = function.body.blocks[0]
        if entry.args or any(isinstance(op, low.ResourceOp) for op in entry.ops):
            hint = "run amdgpu-lower-abi first"
            raise OpError(function, f"no register holds a kernel's arguments on entry; {hint}")


def _files(function: Function, budget: VectorBudget) -> dict[str, RegisterFileSpec]:
    chip = budget.chip
    capacities = {kind: chip.capacity(kind) for kind in function.table.classes}
    capacities[VGPR] = min(chip.vgprs, budget.most)
    return {
        k: RegisterFileSpec(k, size, partial(chip.alignment, k)) for k, size in capacities.items()
    }


def _described(function: Function, budget: VectorBudget) -> Description:
    """With what the ops do not say: where live-ins arrive, and what overwrites `scc`."""
    code = Description(function)
    if isinstance(function, low.KernelDefOp):
        for op, register in live_in_places(function).items():
            code.values[op.result].pinned = register
    for step, row in code.rows.items():
        if SCC in row.writes_state:
            step.defs.append(code.program.new_value(SCC))
    if budget.chip.cdna and not function.is_allocated:
        _spare_sources_of_load_runs(code)
    return code


def _spare_sources_of_load_runs(code: Description) -> None:
    """Keep a run of loads from overwriting its own addresses, which would need an `s_nop`."""
    for block in code.program.blocks:
        sources: list[RegisterRange] = []
        for step in block:
            if step in code.rows and code.rows[step].traits & _REPLAYED and step.defs:
                step.spares = sources = list(dict.fromkeys((*sources, *step.uses)))
            elif step.kind is StepKind.INSTRUCTION:
                sources = []


def _written_assignment(code: Description, files: Mapping[str, RegisterFileSpec]) -> Assignment:
    locations = dict.fromkeys(code.program.values, 0)
    locations |= {plain: span_of(value).first for value, plain in code.values.items()}
    may_move = not code.function.is_fixed
    moves = find_moves(code.program, locations, lifetimes(code.program)) if may_move else {}
    assignment = Assignment(locations, moves)
    # A range that no instruction takes whole may lie anywhere; the emitter checks the others.
    unaligned = {kind: RegisterFileSpec(kind, file.capacity) for kind, file in files.items()}
    try:
        check_allocation(code.program, unaligned, assignment)
    except Misplaced as fault:
        cause = f"{code.name(fault.value)} {fault.problem}"
        hint = "change the registers, or drop the allocation clause to have them chosen"
        raise OpError(code.op_near(fault.step), f"{cause}; {hint}") from None
    return assignment


def _allocate_or_reload(
    function: Function, files: Mapping[str, RegisterFileSpec], budget: VectorBudget
) -> tuple[Description, Assignment]:
    """While SGPRs are short, give up those of the arguments that are live at the peak."""
    reloads: set[Operation] = set()
    while True:
        code = _described(function, budget)
        try:
            return code, _allocate(code, files, budget)
        except OutOfRegisters as shortage:
            at_peak = set(shortage.live)
            live = (value for value, plain in code.values.items() if plain in at_peak)
            loads = [op for op in argument_loads(live) if op not in reloads]
            if not (loads and can_restructure(function)):
                raise _refusal(code, shortage, budget) from None
        for op in loads:
            reloads.update(reload_at_uses(op))


def _allocate(
    code: Description, files: Mapping[str, RegisterFileSpec], budget: VectorBudget
) -> Assignment:
    try:
        assignment = allocate(code.program, files)
    except OutOfRegisters as shortage:
        if shortage.file != VGPR or budget.most <= budget.chip.vgprs:
            raise
        if not move_accumulators(code.program, VGPR, files[AGPR], partial(_agpr_reach, code)):
            raise
        assignment = allocate(code.program, files)
    used = Counter(registers_used(assignment))
    if used[AGPR] and budget.chip.vector_registers(used[VGPR], used[AGPR]) > budget.most:
        left = max(budget.most - round_up(used[AGPR], 4), 0)
        fewer = RegisterFileSpec(VGPR, left, files[VGPR].alignment)
        assignment = allocate(code.program, {**files, VGPR: fewer})
    return assignment


def _agpr_reach(code: Description, step: MachineStep) -> tuple[Collection[int], Collection[int]]:
    if (row := code.rows.get(step)) is None:
        return (), ()
    results, operands = (
        [index for index, spec in enumerate(specs.values()) if AGPR in spec.classes]
        for specs in (row.results, row.operands)
    )
    return results, operands


def _refusal(code: Description, shortage: OutOfRegisters, budget: VectorBudget) -> OpError:
    kind = shortage.file
    noun = f"{kind.removeprefix('amdgpu.').upper()}s"
    cause = f"out of registers: {shortage.peak} {noun} are live here"
    if shortage.needed > shortage.peak:
        cause += f" and take {shortage.needed} with alignment"
    shared = kind == VGPR and shortage.capacity < budget.chip.vgprs
    owner = f"each of {budget.threads} threads" if shared else "a wave"
    hints = {
        VGPR: "use a smaller tile or fewer stages, or keep fewer values at once",
        AGPR: "use a smaller tile, or more waves",
        SGPR: "keep fewer values at once, or keep some in VGPRs",
    }
    hint = hints.get(kind, "keep all but one in SGPRs")
    sizes = Counter(value.size for value in shortage.live).most_common()
    ranges = ", ".join(f"{count} of x{size}" for size, count in sizes)
    op = code.op_near(shortage.step)
    message = f"{cause}, but {owner} can have {shortage.capacity}; {hint}"
    return OpError(op, message, [(op, f"the live ranges are {ranges}")])
