"""What allocated code must obey, beyond the rules of the dialect.

The assembler accepts most of these mistakes, and the hardware then computes something else. Those
that it does reject, it blames on a line of assembly; these errors point at the op.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from math import prod

from xdsl.ir import Operation, SSAValue

from lowdialect import low
from lowdialect.diagnostics import OpError
from lowdialect.low.amdgpu import placed
from lowdialect.low.amdgpu.inputs import live_in_places
from lowdialect.low.amdgpu.placed import span_of
from lowdialect.low.amdgpu.timing import check_hazards, check_waits
from lowdialect.low.functions import Definition
from lowdialect.low.names import spell_value
from lowdialect.targets.amdgpu.chips import AGPR, EXEC, SCC, SGPR, VGPR, Chip
from lowdialect.targets.amdgpu.issued import Issued, RegisterSpan
from lowdialect.targets.amdgpu.schema import Trait

Code = Mapping[Operation, Issued]


def check_kernel(kernel: low.KernelDefOp, code: Code | None = None) -> None:
    """All checks, for a kernel that is about to be emitted. `code` saves decoding it again."""
    code = placed.instructions(kernel) if code is None else code
    check_conditions(kernel)
    check_registers(kernel, code)
    check_resources(kernel)
    _check_wave_size(kernel, code)
    check_waits(kernel, code)
    check_hazards(kernel, code)


def check_conditions(function: Definition) -> None:
    for op in function.walk():
        if isinstance(op, low.CondBranchOp | low.IfOp | low.ConditionOp):
            type = low.register_type(op.operands[0])
            if type.count > 1 or (type.kind != SCC and placed.is_placed(function)):
                raise OpError(
                    op,
                    f"{op.name} tests a {type.spelling}, but a wave branches on {SCC}; "
                    "compare with s_cmp_*, or switch lanes off with s_and_saveexec_b64",
                )


def check_registers(function: Definition, code: Code | None = None) -> None:
    """Each value is where its op needs it, and each instruction can be encoded."""
    chip = placed.chip_of(function)
    for op, value in placed.register_values(function):
        if (span := span_of(value)).end > chip.capacity(span.kind):
            most = chip.capacity(span.kind)
            raise OpError(op, f"{span} is beyond the {most} that {chip.name} has; place it lower")
    for op in function.body.walk():
        _check_in_place(op)
    for instruction in (placed.instructions(function) if code is None else code).values():
        _check_immediates(instruction)
        _check_alignment(chip, instruction)
        _check_overlap(instruction)
        _check_constant_bus(chip, instruction)
    if isinstance(function, low.KernelDefOp):
        for live_in, first in live_in_places(function).items():
            if (span := span_of(live_in.result)).first != first:
                there = span._replace(first=first)
                raise OpError(
                    live_in, f"{live_in.key} arrives in {there}, not {span}; place it there"
                )


def _aliases(op: Operation) -> Iterator[tuple[RegisterSpan, SSAValue]]:
    """Values that `op` passes on without moving them, each after the place that it must have."""
    match op:
        case low.CopyOp() | low.MoveOp() | low.AssumeOp():
            yield from zip(map(span_of, op.results), op.operands, strict=True)
        case low.BranchOp():
            yield from zip(map(span_of, op.destination.args), op.operands, strict=True)
        case low.InstructionOp():
            yield from ((span_of(op.results[r]), op.operands[o]) for r, o in op.ties.items())
        case low.SliceOp():
            whole = span_of(op.source)
            yield (
                RegisterSpan(whole.kind, whole.first + op.start, span_of(op.result).units),
                op.result,
            )
        case low.ConcatOp():
            kind, first, _ = span_of(op.result)
            for source in op.operands:
                yield (part := RegisterSpan(kind, first, span_of(source).units)), source
                first = part.end


def _check_in_place(op: Operation) -> None:
    if op.regions:
        raise OpError(op, f"allocated code has no {op.name}; turn it into branches first")
    for wanted, value in _aliases(op):
        if (found := span_of(value)) != wanted:
            name = spell_value(value)
            raise OpError(
                op,
                f"{op.name} moves nothing in allocated code, so {name} must be in {wanted}, not "
                f"{found}; place it there, or move it with an instruction",
            )


def _check_immediates(instruction: Issued) -> None:
    for name, value in instruction.immediates.items():
        if not (kind := instruction.row.immediates[name]).accepts(value):
            raise OpError(
                instruction.origin,
                f"{instruction.row.key} cannot encode {name} = {value}; "
                f"the field runs from {kind.low} to {kind.high}",
            )


def _check_alignment(chip: Chip, instruction: Issued) -> None:
    for name, span in instruction.registers.items():
        if span.first % (alignment := chip.alignment(span.kind, span.units)):
            raise OpError(
                instruction.origin,
                f"{name} of {instruction.row.key} is {span}, but on {chip.name} such a range "
                f"starts at a multiple of {alignment}; place it so",
            )


def _check_overlap(instruction: Issued) -> None:
    row = instruction.row
    registers = instruction.registers
    for name, result in row.results.items():
        others = [other for other in row.results if other != name]
        if result.early_clobber:
            others += (operand for operand in row.operands if operand != result.tied)
        for other in others:
            if instruction.bits(name) & instruction.bits(other):
                raise OpError(
                    instruction.origin,
                    f"{row.key} writes {registers[name]} while it needs {registers[other]} "
                    f"for {other}; place the two apart",
                )


def _check_constant_bus(chip: Chip, instruction: Issued) -> None:
    if Trait.VALU not in instruction.traits:
        return
    sources = (instruction.registers[name] for name in instruction.row.operands)
    scalars = sorted({span for span in sources if span.kind == SGPR})
    if len(scalars) + (Trait.LITERAL in instruction.traits) > chip.constant_bus:
        raise OpError(
            instruction.origin,
            f"{instruction.row.key} reads {' and '.join(map(str, scalars))}, but VALU on "
            f"{chip.name} reads at most {chip.constant_bus} scalar; copy one to a VGPR",
        )


def check_resources(kernel: low.KernelDefOp) -> None:
    """A workgroup fits on a compute unit."""
    chip = placed.chip_of(kernel)
    used = placed.registers_used(kernel)
    if kernel.cluster_size is not None:
        raise OpError(kernel, f"{chip.name} has no clusters; remove cluster_size")
    totals = dict(low.storage_layout(kernel).totals)
    if (shared := totals.pop("workgroup", 0)) > chip.shared_bytes:
        need = f"the kernel takes {shared} bytes of LDS, but {chip.name} has {chip.shared_bytes}"
        raise OpError(kernel, f"{need}; reserve less")
    if totals:
        spaces = " and ".join(totals)
        raise OpError(kernel, f"AMD kernels have no {spaces} storage; use workgroup storage")
    threads = prod(kernel.workgroup_size or (1,))
    if threads > (most := largest_workgroup(kernel, used)):
        registers = chip.vector_registers(used[VGPR], used[AGPR])
        raise OpError(
            kernel,
            f"with {registers} vector registers, a workgroup on {chip.name} has at most {most} "
            f"work-items, not {threads}; shrink it, or use fewer registers",
        )


def largest_workgroup(kernel: low.KernelDefOp, used: Mapping[str, int]) -> int:
    """The most work-items that fit on a compute unit, given `registers_used(kernel)`."""
    chip = placed.chip_of(kernel)
    wave_size = kernel.wave_size
    waves = chip.occupancy(vgprs=used[VGPR], agprs=used[AGPR], wave_size=wave_size)
    return min(waves * chip.schedulers * wave_size, kernel.processor.max_workgroup_size)


def _check_wave_size(kernel: low.KernelDefOp, code: Code) -> None:
    """In wave64, RDNA3 has further hazards around `exec` and lane masks, which our table lacks."""
    chip = placed.chip_of(kernel)
    if kernel.wave_size == chip.wave_sizes[0]:
        return
    for op, instruction in code.items():
        reads_mask = Trait.VALU in instruction.traits and instruction.bits("mask", "carry")
        if reads_mask or EXEC in instruction.row.writes_state:
            raise OpError(
                op,
                f"{instruction.row.key} has hazards in wave64 on {chip.name} that lowdialect does "
                "not cover; use subgroup_size = 32",
            )
