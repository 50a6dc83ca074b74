"""`-t cubin`: PTX through `ptxas`, and what that reports about lost speed."""

import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from lowdialect.diagnostics import warn
from lowdialect.errors import Error
from lowdialect.low import KernelDefOp
from lowpasses.binary_target import BinaryTarget
from lowpasses.nvptx.emit.ptx import emit_ptx, nvptx_kernels

_SPILLS = re.compile(r"Function properties for (\S+)\s.*?(\d+) bytes spill stores")
_SERIALISED = re.compile(r"\(C75\d\d\) (?:Potential Performance Loss|\S*wait\S* is injected).*")
"""Not the remark that a `wgmma.fence` was added, which stalls nothing."""


class Cubin(NamedTuple):
    """An assembled kernel, and what `ptxas` reports about it."""

    code: bytes
    registers: int
    spilled_bytes: int
    warnings: tuple[str, ...]
    """Each warning and numbered remark, as `ptxas` printed it."""
    slowdowns: tuple[str, ...]
    """A sentence for each kernel that spills, and for each cause of serialised wgmmas."""


@dataclass(frozen=True)
class CubinTarget(BinaryTarget):
    """A cubin of the module's NVIDIA kernels, through `ptxas`."""

    name = "cubin"

    def emit_bytes(self, ctx: Context, module: ModuleOp) -> bytes:
        return binary_of(nvptx_kernels(module))


def binary_of(kernels: Sequence[KernelDefOp]) -> bytes:
    """One cubin of all the kernels. Warns of its slowdowns."""
    cubin = assemble(emit_ptx(kernels), kernels[0].architecture)
    for message in cubin.slowdowns:
        warn(kernels[0], message)
    return cubin.code


def slowdowns_of(kernel: KernelDefOp) -> tuple[str, ...] | None:
    """A kernel's `Cubin.slowdowns`. None if no `ptxas` here takes it, as for an AMD kernel."""
    if kernel.table.back_end != "nvptx":
        return None
    try:
        return assemble(emit_ptx([kernel]), kernel.architecture).slowdowns
    except Error:
        return None


def find_ptxas() -> str | None:
    """The `ptxas` on PATH, which is likeliest to match the driver, or else the `cuda` extra's."""
    wheels = find_spec("nvidia")
    roots = wheels.submodule_search_locations or () if wheels else ()
    shipped = (str(path) for root in roots for path in sorted(Path(root).glob("*/bin/ptxas")))
    return shutil.which("ptxas") or next(shipped, None)


def assemble(ptx: str, processor: str) -> Cubin:
    if (ptxas := find_ptxas()) is None:
        raise Error("a cubin needs ptxas; install lowdialect's `cuda` extra, or use -t ptx")
    return _run(ptxas, ptx, processor)


@lru_cache(maxsize=16)
def _run(ptxas: str, ptx: str, processor: str) -> Cubin:
    with TemporaryDirectory() as folder:
        source = Path(folder, "kernel.ptx")
        output = Path(folder, "kernel.cubin")
        source.write_text(ptx)
        command = [ptxas, "-v", f"-arch={processor}", source.name, "-o", output.name]
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if run.returncode:
            raise Error(f"ptxas refused the kernel:\n{run.stderr.strip()}")
        return Cubin(
            output.read_bytes(),
            max(map(int, re.findall(r"Used (\d+) registers", run.stderr)), default=0),
            sum(map(int, re.findall(r"(\d+) bytes spill stores", run.stderr))),
            tuple(line for line in run.stderr.splitlines() if re.search(r"warning|\(C\d+\)", line)),
            tuple(_slowdowns(run.stderr)),
        )


def _slowdowns(log: str) -> Iterator[str]:
    for name, size in _SPILLS.findall(log):
        if int(size):
            yield f"ptxas spills {size} bytes of registers in {name}; try a smaller tile"
    for remark in dict.fromkeys(_SERIALISED.findall(log)):
        yield f"ptxas: {remark}"
