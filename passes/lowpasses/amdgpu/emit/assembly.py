"""`-t amdgpu-asm`: finished AMD kernels as assembly, with their descriptors and metadata.

The emitter decides nothing. Each instruction is printed where it stands, with the registers that
its types name, once `lowdialect.low.amdgpu.checks` has found no fault with them.
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation
from xdsl.utils.target import Target

from lowdialect import low
from lowdialect.diagnostics import OpError
from lowdialect.errors import Error
from lowdialect.low.amdgpu import placed
from lowdialect.low.amdgpu.checks import check_kernel
from lowdialect.targets.amdgpu.chips import Chip
from lowdialect.targets.amdgpu.environment import PROGRAM_COUNTER
from lowdialect.targets.amdgpu.schema import Trait
from lowpasses.amdgpu.emit.llvm_tools import TRIPLE, assemble
from lowpasses.amdgpu.emit.metadata import Footprint, descriptor, metadata
from lowpasses.binary_target import BinaryTarget

__all__ = [
    "AssemblyTarget",
    "CodeObjectTarget",
    "assemble",
    "code_object",
    "emit_assembly",
    "target_id",
]

_SYMBOL = re.compile(r"[A-Za-z_][A-Za-z0-9_.$]*")
_S_NOP = 0xBF800000
_S_CODE_END = 0xBF9F0000

_LOWERED_BY: Mapping[type[Operation], str] = {
    low.ResourceOp: "amdgpu-lower-abi",
    low.IfOp: "low-scf-to-cf",
    low.ForOp: "low-scf-to-cf",
    low.WhileOp: "low-scf-to-cf",
    low.CallOp: "low-inline",
}
_EMITTABLE = (
    *(low.RowOp, low.StorageAddressOp, low.BranchOp, low.CondBranchOp, low.ReturnOp),
    *(low.CopyOp, low.MoveOp, low.SliceOp, low.ConcatOp, low.AssumeOp, low.FenceOp),
    *(low.LiveInOp, low.StorageReserveOp, low.StorageViewOp),
)


def code_object(module: ModuleOp | low.KernelDefOp) -> bytes:
    return assemble(emit_assembly(module), target_id(module))


def emit_assembly(module: ModuleOp | low.KernelDefOp) -> str:
    """The module's AMD kernels, or one kernel, as one file for `llvm-mc`."""
    kernels = _kernels(module)
    _check_names(kernels)
    target = f"{TRIPLE}--{target_id(module)}"
    # A generic processor needs version 6, which ROCm loads only from 6.3 on.
    version = 6 if placed.chip_of(kernels[0]).is_generic else 5
    lines = [f'.amdgcn_target "{target}"', f".amdhsa_code_object_version {version}", ".text"]
    for number, kernel in enumerate(kernels):
        _check_finished(kernel)
        lines += ("", *_function(kernel, f".L{number}_"))
    lines += ("", *_padding(placed.chip_of(kernels[0])), "", ".rodata")
    footprints = [Footprint.of(kernel) for kernel in kernels]
    for footprint in footprints:
        lines += descriptor(footprint)
    return "\n".join((*lines, "", *metadata(target, footprints), ""))


def target_id(module: ModuleOp | low.KernelDefOp) -> str:
    """The processor of the module's AMD kernels, with its features: `gfx942:xnack-`."""
    first, *others = _kernels(module)
    for kernel in others:
        ours, theirs = (f"{_target_id(k)} in wave{k.wave_size}" for k in (kernel, first))
        if ours != theirs:
            raise OpError(
                kernel,
                f"this kernel is for {ours} and an earlier one for {theirs}, but a code object "
                "has one target; put them in separate files",
            )
    return _target_id(first)


def _target_id(kernel: low.KernelDefOp) -> str:
    chip = placed.chip_of(kernel)
    record = kernel.target_record
    if chip.successor:
        raise OpError(kernel, f"LLVM no longer assembles for {chip.name}; name {chip.successor}")
    asserted = record.facts.get("features", ()) if record and chip.cdna else ()
    if not isinstance(asserted, list | tuple):
        raise OpError(kernel, f"features is {asserted}; write a list, such as [sramecc, -xnack]")
    return kernel.architecture + "".join(
        f":{name}{'-' if f'-{name}' in asserted else '+'}"
        for name in ("sramecc", "xnack")
        if name in asserted or f"-{name}" in asserted
    )


def _kernels(module: ModuleOp | low.KernelDefOp) -> list[low.KernelDefOp]:
    kernels = [op for op in module.walk() if isinstance(op, low.KernelDefOp)]
    for kernel in kernels:
        if not placed.is_amd(kernel):
            raise OpError(kernel, f"{kernel.table.key} is not an AMD target; choose another -t")
    if not kernels:
        raise Error("the module has no low.kernel.def; compile it with low-compile{target=gfx942}")
    return kernels


def _check_names(kernels: Sequence[low.KernelDefOp]) -> None:
    """Names go into assembly and YAML as they are, so only plain ones may pass."""
    taken: set[str] = set()
    for kernel in kernels:
        if not _SYMBOL.fullmatch(name := kernel.exported_name):
            raise OpError(
                kernel,
                f"{name!r} is no symbol for a code object; rename the function, or its "
                "export(...), to letters, digits, '_', '.' and '$' after a letter or '_'",
            )
        if clash := taken & {name, f"{name}.kd"}:
            raise OpError(kernel, f"two kernels export {min(clash)}; rename one with export(...)")
        taken |= {name, f"{name}.kd"}


def _check_symbols(ops: Iterable[Operation]) -> None:
    has_origin = False
    for op in (op for op in ops if isinstance(op, low.RowOp)):
        has_origin |= op.key == PROGRAM_COUNTER
        for name in op.symbols.values():
            if not _SYMBOL.fullmatch(name):
                raise OpError(op, f"{name!r} is no symbol for a code object; rename it")
            if not has_origin:
                raise OpError(op, f"{op.key} counts from an s_getpc_b64; put one above it")


def _check_finished(kernel: low.KernelDefOp) -> None:
    def unfinished(op: Operation, what: str, pass_name: str) -> OpError:
        return OpError(op, f"{what} cannot be emitted; run {pass_name}, or amdgpu-finish")

    if kernel.argument_types:
        raise unfinished(kernel, "a kernel with arguments", _LOWERED_BY[low.ResourceOp])
    for op in kernel.body.walk():
        if type(op) in _LOWERED_BY:
            raise unfinished(op, op.name, _LOWERED_BY[type(op)])
        if not isinstance(op, _EMITTABLE):
            raise OpError(op, f"{op.name} has no AMD spelling; write it as instructions")
        if isinstance(op, low.RowOp) and op.row.pseudo and Trait.HINT not in op.row.traits:
            raise unfinished(op, op.key, _LOWERED_BY[low.ResourceOp])
    if not kernel.is_fixed:
        raise unfinished(kernel, "a kernel without allocation(fixed)", "amdgpu-allocate")


def _function(kernel: low.KernelDefOp, label_prefix: str) -> Iterator[str]:
    code = placed.instructions(kernel)
    check_kernel(kernel, code)
    _check_symbols(code)
    name = kernel.exported_name
    chip = placed.chip_of(kernel)
    wave_size = kernel.wave_size
    exits = _exits(kernel, code)
    targets = {target for ways in exits.values() for target in ways}
    labels = {block: f"{label_prefix}{n}" for n, block in enumerate(kernel.body.blocks)}
    yield from (f".globl {name}", f".protected {name}", ".p2align 8", f".type {name},@function")
    yield f"{name}:"
    for block, following in pairwise([*exits, None]):
        assert block is not None
        if block in targets:
            yield f"{labels[block]}:"
        for op in filter(code.__contains__, block.ops):
            symbols = op.symbols if isinstance(op, low.RowOp) else {}
            yield f"  {code[op].spell(chip, wave_size, symbols)}"
        yield from (f"  {jump}" for jump in _jumps(exits[block], following, labels))
    yield from (f"{label_prefix}end:", f".size {name}, {label_prefix}end-{name}")


def _exits(kernel: low.KernelDefOp, code: Container[Operation]) -> dict[Block, list[Block]]:
    """The blocks to print, and where each goes.

    `low.cond_br` passes no arguments, so a loop's back edge has a block that only hands them on.
    Such a block is left out, and jumps to it go straight to its target.
    """
    blocks = list(kernel.body.blocks)
    exits = {block: list(block.last_op.successors) for block in blocks if block.last_op}
    skipped: dict[Block, Block] = {}

    def resolved(block: Block) -> Block:
        while block in skipped:
            block = skipped[block]
        return block

    for block in blocks[1:]:
        is_empty = len(exits[block]) == 1 and not any(op in code for op in block.ops)
        if is_empty and (target := resolved(exits[block][0])) is not block:
            skipped[block] = target
    return {b: [*map(resolved, ways)] for b, ways in exits.items() if b not in skipped}


def _jumps(
    targets: Sequence[Block], following: Block | None, labels: Mapping[Block, str]
) -> Iterator[str]:
    """A jump to the block that follows is left out."""
    if not targets:
        yield "s_endpgm"
        return
    taken = targets[0]
    otherwise = targets[-1]
    scc = 1
    if taken is following:
        taken, otherwise, scc = otherwise, taken, 0
    if taken is not otherwise:
        yield f"s_cbranch_scc{scc} {labels[taken]}"
    if otherwise is not following:
        yield f"s_branch {labels[otherwise]}"


def branch_count(kernel: low.KernelDefOp, blocks: Container[Block]) -> int:
    """How many branch instructions these blocks end in."""
    exits = _exits(kernel, placed.instructions(kernel))
    labels = dict.fromkeys(kernel.body.blocks, "")
    ends = (pair for pair in pairwise([*exits, None]) if pair[0] in blocks)
    return sum(len([*_jumps(exits[block], after, labels)]) for block, after in ends if block)


def _padding(chip: Chip) -> tuple[str, str]:
    """The instruction prefetcher reads past the last kernel's end."""
    alignment, words, filler = (6, 256, _S_NOP) if chip.cdna else (7, 96, _S_CODE_END)
    return f".p2alignl {alignment}, {filler:#x}", f".fill {words}, 4, {filler:#x}"


@dataclass(frozen=True)
class AssemblyTarget(Target):
    """AMDGPU assembly, with kernel descriptors and metadata."""

    name = "amdgpu-asm"

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        output.write(emit_assembly(module))


@dataclass(frozen=True)
class CodeObjectTarget(BinaryTarget):
    """An AMD code object, made by LLVM's assembler and linker."""

    name = "hsaco"

    def emit_bytes(self, ctx: Context, module: ModuleOp) -> bytes:
        return code_object(module)
