"""`-t cubin`: PTX through `ptxas`."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from lowdialect.errors import Error
from lowpasses.binary_target import BinaryTarget
from lowpasses.nvptx.emit.ptx import emit_ptx, nvptx_kernels


class Cubin(NamedTuple):
    """An assembled kernel, and what `ptxas` reports about it."""

    code: bytes
    registers: int
    spilled_bytes: int
    warnings: tuple[str, ...]
    """What `ptxas` says about lost speed, such as serialised wgmma."""


@dataclass(frozen=True)
class CubinTarget(BinaryTarget):
    """A cubin of the module's NVIDIA kernels, through `ptxas`."""

    name = "cubin"

    def emit_bytes(self, ctx: Context, module: ModuleOp) -> bytes:
        kernels = nvptx_kernels(module)
        return assemble(emit_ptx(kernels), kernels[0].processor.name).code


def find_ptxas() -> str | None:
    """The `ptxas` on PATH, which is likeliest to match the driver, or else the `cuda` extra's."""
    wheels = find_spec("nvidia")
    roots = wheels.submodule_search_locations or () if wheels else ()
    shipped = (str(path) for root in roots for path in sorted(Path(root).glob("*/bin/ptxas")))
    return shutil.which("ptxas") or next(shipped, None)


def assemble(ptx: str, processor: str) -> Cubin:
    if (ptxas := find_ptxas()) is None:
        raise Error("a cubin needs ptxas; install lowdialect's `cuda` extra, or use -t ptx")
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
        )
