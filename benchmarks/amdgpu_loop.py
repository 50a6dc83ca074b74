"""Set our main loop beside Triton's, for a row-major bf16 matmul of 4096^3 on AMD GPUs.

It needs no GPU: only `llvm-mc` and `ld.lld`, and a Python that has Triton.

    python -m venv triton-env && triton-env/bin/pip install triton==3.9.0
    python benchmarks/amdgpu_loop.py --triton-python triton-env/bin/python

The targets: fewer non-MMA instructions for each step of K, no spills, no LDS bank conflicts, no
lower occupancy, a cold compile within 3 times Triton's, and 256^3 simulated in about 10 s.
A cold compile is a new process with an empty cache, up to the code object; times are CPU seconds.
"""

import argparse
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rich.console import Console
from rich.table import Table

import lowtools
from lowdialect.dtypes import numpy_dtype
from lowdialect.low import KernelDefOp
from lowdialect.targets.amdgpu.chips import CHIPS
from lowpasses.amdgpu.backend.statistics import statistics

SIZE = 4096
SIMULATED_SIZE = 256
REPEATS = 3
SOURCE = """
func.func @matmul(%a: {0}, %b: {0}, %c: {0}) {{
  %zero = arith.constant 0.0 : bf16
  linalg.fill ins(%zero : bf16) outs(%c : {0})
  linalg.matmul ins(%a, %b : {0}, {0}) outs(%c : {0})
  return
}}"""
COMPILE = (
    "import json, sys, lowtools; lowtools.compile(sys.argv[1], **json.loads(sys.argv[2])).binary"
)


class Case(NamedTuple):
    target: str
    tile: tuple[int, int, int]
    warps: tuple[int, int]
    stages: int
    """As many as Triton's kernel has in LDS."""
    strategies: tuple[str, ...] = ("modulo",)


CASES = (
    Case("gfx942", (128, 128, 64), (2, 2), 1),
    Case("gfx950", (128, 128, 64), (2, 2), 2),
    Case("gfx1100", (128, 128, 32), (4, 2), 1, ("identity", "modulo")),
)


def source(size: int) -> str:
    return SOURCE.format(f"memref<{size}x{size}xbf16>")


def cold(*command: object) -> tuple[str, float]:
    """What a command prints, and the least CPU time that it and its children take."""
    times = []
    for _ in range(REPEATS):
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"TRITON_CACHE_DIR": cache, "OPENBLAS_NUM_THREADS": "1"}
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            done = subprocess.run(
                [*map(str, command)], env=environment, capture_output=True, text=True
            )
            times.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
        if done.returncode:
            sys.exit(done.stderr)
    return done.stdout, min(times)


def main_loop(assembly: str) -> list[str]:
    """The opcodes from a label to the jump back to it, in the loop with the most multiplies."""
    lines = [words for line in assembly.splitlines() if (words := line.split(";")[0].split())]
    labels = {words[0].rstrip(":"): at for at, words in enumerate(lines) if words[0].endswith(":")}
    jumps = ((labels[words[1]], at) for at, words in enumerate(lines) if "branch" in words[0])
    loops = [
        [w[0] for w in lines[top : end + 1] if w[0][0] != "."] for top, end in jumps if top < end
    ]
    return max(loops, key=multiplies)


def multiplies(opcodes: list[str]) -> int:
    return sum(opcode.startswith(("v_mfma", "v_wmma")) for opcode in opcodes)


def measured(case: Case, assembly: str, lds: int) -> list[object]:
    """Both contenders are counted from their assembly, in the same way."""

    def field(name: str) -> int:
        return int(re.search(rf"\.{name}:\s+(\d+)", assembly)[1])

    chip = CHIPS[case.target]
    loop = main_loop(assembly)
    registers = field("vgpr_count")
    threads = prod(case.warps) * chip.wave_sizes[0]
    waves = chip.occupancy(vgprs=registers, shared_bytes=lds, workgroup_size=threads)
    scratch = field("private_segment_fixed_size")
    return [len(loop) - multiplies(loop), multiplies(loop), registers, scratch, lds, waves]


def ours(case: Case, strategy: str) -> list[object]:
    options = {"target": case.target, "tile": case.tile, "warps": case.warps, "stages": case.stages}
    options |= {"strategy": strategy, "schedule": "none", "split_k": 1}
    kernel = lowtools.compile(source(SIZE), **options)
    facts = statistics(next(op for op in kernel.module.ops if isinstance(op, KernelDefOp)))
    conflicts = facts["lds_bank_conflicts"]
    _, seconds = cold(sys.executable, "-c", COMPILE, source(SIZE), json.dumps(options))
    return [
        f"ours, {strategy}",
        *measured(case, kernel.assembly, facts["lds_bytes"]),
        f"{conflicts['extra_passes']}{' (est.)' * conflicts['is_estimate']}",
        f"{seconds:.2f}",
        f"{simulated(lowtools.compile(source(SIMULATED_SIZE), **options)):.1f}",
    ]


def simulated(kernel: lowtools.Kernel) -> float:
    numbers = np.random.default_rng(0).integers(-3, 4, (3, SIMULATED_SIZE, SIMULATED_SIZE))
    a, b, c = numbers.astype(numpy_dtype("bf16"))
    start = time.thread_time()
    kernel(a, b, c)
    seconds = time.thread_time() - start
    np.testing.assert_array_equal(c, (numbers[0] @ numbers[1]).astype(c.dtype))
    return seconds


def theirs(case: Case, python: str) -> list[object]:
    script = Path(__file__).with_name("amdgpu_triton.py")
    printed, seconds = cold(python, script, case.target, SIZE, *case.tile, prod(case.warps))
    found = json.loads(printed)
    counts = measured(case, found["assembly"], found["lds"])
    return [f"Triton {found['version']}", *counts, "", f"{seconds:.2f}", ""]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--triton-python", default=sys.executable, help="a Python that has Triton")
    python = parser.parse_args().triton_python
    counts = ("non-MMA", "MMA", "registers", "spilled", "LDS", "waves/SIMD", "conflicts")
    table = Table("target", "kernel", *counts, "compile s", "simulate s")
    for case in CASES:
        for row in (theirs(case, python), *(ours(case, each) for each in case.strategies)):
            table.add_row(case.target, *map(str, row))
        table.add_section()
    Console(width=140).print(table)


if __name__ == "__main__":
    main()
