"""`-t ptx`: NVIDIA kernels as PTX text."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.target import Target

from lowdialect import low
from lowdialect.algorithms.move_coalescing import coalesce
from lowdialect.diagnostics import OpError
from lowdialect.errors import Error
from lowdialect.low.nvptx.checks import TENSOR_MAP
from lowdialect.targets.nvptx.chips import CHIPS
from lowdialect.targets.nvptx.schema import EXTENDED
from lowdialect.targets.nvptx.sets import DESCRIPTOR_SETS
from lowdialect.targets.nvptx.tensor_maps import MAP_ALIGNMENT, MAP_BYTES
from lowpasses.nvptx.emit.control_flow import PtxBody, Statement

_PREFIXES = {"b32": "%r", "b64": "%rd", "pred": "%p"}
_WIDEST_REGISTER = 8
_RESERVED = re.compile(
    r"|_|__\w*|\d\w*|(resource|argument)\d+|workgroup_bytes|WARP_SZ|A7|function_name|inlined_at"
)
"""What is no identifier, what this emitter declares, and what `ptxas` keeps for itself."""


@dataclass(frozen=True)
class PtxTarget(Target):
    """PTX text for the module's NVIDIA kernels."""

    name = "ptx"

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        output.write(emit_ptx(nvptx_kernels(module)))


def nvptx_kernels(module: ModuleOp) -> list[low.KernelDefOp]:
    kernels = [op for op in module.ops if isinstance(op, low.KernelDefOp)]
    if not kernels:
        raise Error("the module has no low.kernel.def; run -p 'low-compile{target=sm_90a}' first")
    for kernel in kernels:
        if kernel.table.back_end != "nvptx" or kernel.architecture not in CHIPS:
            raise OpError(kernel, f"a kernel for {kernel.processor.name} has no PTX form")
        if kernel.processor != kernels[0].processor:
            raise OpError(kernel, f"one PTX file has one target, here {kernels[0].processor.name}")
    return kernels


def entry_name(kernel: low.KernelDefOp) -> str:
    """The exported name, with whatever PTX would read as syntax replaced."""
    name = re.sub(r"[^A-Za-z0-9_]", "_", kernel.exported_name)
    return f"kernel_{name}_" if _RESERVED.fullmatch(name) else name


def emit_ptx(kernels: Sequence[low.KernelDefOp]) -> str:
    names: dict[str, low.KernelDefOp] = {}
    for kernel in kernels:
        if names.setdefault(entry_name(kernel), kernel) is not kernel:
            raise OpError(kernel, f"two kernels are both {entry_name(kernel)} in PTX; rename one")
    chip = CHIPS[kernels[0].architecture]
    bodies = [PtxBody(kernel) for kernel in kernels]
    ours = [table.instructions for table in DESCRIPTOR_SETS]
    is_extended = any(kernel.table.instructions not in ours for kernel in kernels)
    is_extended |= any(body.traits >= EXTENDED for body in bodies)
    version = chip.extended_ptx_version if is_extended else chip.ptx_version
    lines = [f".version {version}", f".target {chip.name}", ".address_size 64", ""]
    if alignment := max(body.storage.alignments.get("workgroup", 0) for body in bodies):
        lines += [f".extern .shared .align {max(alignment, 16)} .b8 workgroup_bytes[];", ""]
    for body in bodies:
        lines += [*_header(body.kernel), "{", *_BodyPrinter(body).lines(), "}", ""]
    return "\n".join(lines)


def _header(kernel: low.KernelDefOp) -> Iterator[str]:
    resources = {
        op.position: op for op in kernel.body.blocks[0].ops if isinstance(op, low.ResourceOp)
    }
    parameters = [
        f".align {MAP_ALIGNMENT} .b8 resource{index}[{MAP_BYTES}]"
        if index in resources and resources[index].source == TENSOR_MAP
        else f".b64 resource{index}"
        for index in range(max(resources, default=-1) + 1)
    ]
    for index, argument in enumerate(kernel.body.blocks[0].args):
        parameters.append(f".{low.register_type(argument).kind.partition('.')[2]} argument{index}")
    yield f".visible .entry {entry_name(kernel)}("
    yield ",\n".join(f"  .param {parameter}" for parameter in parameters)
    yield ")"
    if kernel.workgroup_size is not None:
        yield f".maxntid {prod(kernel.workgroup_size)}, 1, 1"
        yield ".minnctapersm 1"
    if kernel.cluster_size is not None:
        yield f".reqnctapercluster {', '.join(map(str, kernel.cluster_size))}"


class _Names(tuple[str, ...]):
    """The PTX names of a value's registers. It formats as one register or as a vector."""

    def __format__(self, spec: str) -> str:
        return self[0] if len(self) == 1 else f"{{{', '.join(self)}}}"


class _BodyPrinter:
    """Coalesces a body's moves, names its registers, and prints it."""

    def __init__(self, body: PtxBody) -> None:
        self._body = body
        blocks = body.blocks
        numbers = {block: number for number, block in enumerate(blocks)}
        successors = [
            [
                *map(numbers.__getitem__, each.jumps),
                *[number + 1] * (each.falls_through and each is not blocks[-1]),
            ]
            for each, number in numbers.items()
        ]
        self._leaders = coalesce(
            [[s.point for s in each.statements] for each in blocks], successors, body.reuses
        )
        self._names: dict[int, str] = {}
        self._counts = Counter[str]()

    def lines(self) -> list[str]:
        body = self._body
        lines = list[str]()
        targets = {target for block in body.blocks for target in block.jumps}
        for block in body.blocks:
            lines += [f"{block.label}:"] * (block in targets)
            lines += [f"  {line}" for each in block.statements for line in self._statement(each)]
        declarations = [
            f"  .reg .{kind} {_PREFIXES[kind]}<{n}>;" for kind, n in self._counts.items()
        ]
        for space, size in body.storage.totals.items():
            if space != "workgroup":
                alignment = max(body.storage.alignments[space], _WIDEST_REGISTER)
                declarations.append(f"  .local .align {alignment} .b8 {space}_bytes[{size}];")
        return [*declarations, *lines]

    def _fresh(self, kind: str) -> str:
        self._counts[kind] += 1
        return f"{_PREFIXES[kind]}{self._counts[kind] - 1}"

    def _name(self, register: int) -> str:
        register = self._leaders.get(register, register)
        if register not in self._names:
            self._names[register] = self._fresh(self._body.kinds[register])
        return self._names[register]

    def _statement(self, statement: Statement) -> list[str]:
        if statement.point.is_move:
            return self._moves(statement.point.defs, statement.point.uses)
        fields = {
            name: value if isinstance(value, int) else _Names(map(self._name, value))
            for name, value in statement.fields.items()
        }
        return [statement.pattern.format(**fields).replace("+0]", "]")]

    def _moves(self, targets: Sequence[int], sources: Sequence[int]) -> list[str]:
        """The `mov`s of a parallel copy. A source that is also a target is saved first."""
        pairs = zip(targets, sources, strict=True)
        moves = [(self._body.kinds[t], self._name(t), self._name(s)) for t, s in pairs]
        moves = [move for move in moves if move[1] != move[2]]
        overwritten = {target for _, target, _ in moves}
        saved = {(kind, s): self._fresh(kind) for kind, _, s in moves if s in overwritten}
        return [
            *(f"mov.{kind} {spare}, {source};" for (kind, source), spare in saved.items()),
            *(f"mov.{kind} {t}, {saved.get((kind, s), s)};" for kind, t, s in moves),
        ]
