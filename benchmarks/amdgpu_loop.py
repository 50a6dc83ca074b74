"""Set our main loops beside Triton's on AMD GPUs: bf16 and fp8 matmuls of 4096^3, and attention.

It needs no GPU: only `llvm-mc` and `ld.lld`, and a Python that has Triton.

    python -m venv triton-env && triton-env/bin/pip install triton==3.9.0
    python benchmarks/amdgpu_loop.py --triton-python triton-env/bin/python

Both compilers are given a tile and its waves, and choose the rest. The aims are fewer non-MMA
instructions for each step of the loop, no lower occupancy and no spills; the exit status is 1 if a
kernel misses one. `--times` adds a cold compile, which is a new process with an empty cache, up
to the code object, in CPU seconds.
"""

import argparse
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
from math import prod
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.table import Table

import lowtools
from lowdialect.low import KernelDefOp
from lowdialect.targets.amdgpu.chips import CHIPS
from lowpasses.amdgpu.backend.statistics import statistics

SIZE = 4096
MATMUL = """
func.func @matmul(%a: {0}, %b: {0}, %c: {1}) {{
  %zero = arith.constant 0.0 : bf16
  linalg.fill ins(%zero : bf16) outs(%c : {1})
  linalg.matmul indexing_maps = [
      affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> {2}>, affine_map<(m, n, k) -> (m, n)>
    ] ins(%a, %b : {0}, {0}) outs(%c : {1})
  return
}}"""
ATTENTION = """
func.func @attention(%q: {0}, %k: {0}, %v: {0}, %out: {0}) {{
  tile.attention %q, %k, %v, %out
  return
}}"""
COMPILE = (
    "import json, sys, lowtools; lowtools.compile(sys.argv[1], **json.loads(sys.argv[2])).binary"
)


class Case(NamedTuple):
    kernel: str
    target: str
    tile: tuple[int, int, int]
    """For attention: queries, keys and the head dimension."""
    warps: tuple[int, int]

    @property
    def source(self) -> str:
        if self.kernel == "attention":
            return ATTENTION.format(f"memref<2x16x{SIZE}x{self.tile[2]}xbf16>")
        wide = f"memref<{SIZE}x{SIZE}xbf16>"
        if self.kernel == "bf16":
            return MATMUL.format(wide, wide, "(k, n)")
        fp8 = "f8E4M3FNUZ" if self.target == "gfx942" else "f8E4M3FN"
        return MATMUL.format(wide.replace("bf16", fp8), wide, "(n, k)")

    @property
    def options(self) -> dict[str, object]:
        return {"target": self.target, "tile": self.tile, "warps": self.warps}


CASES = (
    Case("bf16", "gfx942", (128, 128, 64), (2, 2)),
    Case("bf16", "gfx950", (128, 128, 64), (2, 2)),
    Case("bf16", "gfx1100", (128, 128, 32), (4, 2)),
    Case("bf16", "gfx1201", (128, 128, 32), (4, 2)),
    Case("fp8", "gfx942", (128, 128, 128), (2, 2)),
    Case("fp8", "gfx950", (128, 128, 128), (2, 2)),
    Case("fp8", "gfx1201", (128, 128, 64), (4, 2)),
    Case("attention", "gfx942", (128, 64, 128), (4, 1)),
    Case("attention", "gfx950", (128, 64, 128), (4, 1)),
    Case("attention", "gfx1201", (128, 32, 128), (8, 1)),
)


class Counts(NamedTuple):
    non_mma: int
    mma: int
    registers: int
    spilled: int
    lds: int
    waves: int

    def beats(self, other: "Counts") -> bool:
        return self.non_mma < other.non_mma and self.waves >= other.waves and not self.spilled


def cold(*command: object, repeats: int) -> tuple[str, float]:
    """What a command prints, and the least CPU time that it and its children take."""
    times = []
    for _ in range(repeats):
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
    """The opcodes from a label to the jump back, in the innermost loop that multiplies most."""
    lines = [words for line in assembly.splitlines() if (words := line.split(";")[0].split())]
    labels = {words[0].rstrip(":"): at for at, words in enumerate(lines) if words[0].endswith(":")}
    jumps = ((labels[words[1]], at) for at, words in enumerate(lines) if "branch" in words[0])
    loops = {
        (top, end): [words[0] for words in lines[top : end + 1] if words[0][0] != "."]
        for top, end in jumps
        if top < end
    }
    spans = [span for span, opcodes in loops.items() if multiplies(opcodes)]
    innermost = [s for s in spans if not any(s[0] <= t[0] and t[1] < s[1] for t in spans)]
    return max((loops[span] for span in innermost), key=multiplies)


def multiplies(opcodes: list[str]) -> int:
    return sum(opcode.startswith(("v_mfma", "v_wmma")) for opcode in opcodes)


def measured(case: Case, assembly: str, lds: int) -> Counts:
    """Both contenders are counted from their assembly, in the same way."""

    def field(name: str) -> int:
        return int(re.search(rf"\.{name}:\s+(\d+)", assembly)[1])

    chip = CHIPS[case.target]
    loop = main_loop(assembly)
    registers = field("vgpr_count")
    threads = prod(case.warps) * chip.wave_sizes[0]
    waves = chip.occupancy(vgprs=registers, shared_bytes=lds, workgroup_size=threads)
    scratch = field("private_segment_fixed_size")
    # A compiler may have unrolled its loop.
    shapes = re.findall(r"^v_(?:mfma|wmma)\w*?_(\d+)x(\d+)x(\d+)", "\n".join(loop), re.MULTILINE)
    products = sum(prod(map(int, shape)) for shape in shapes) * prod(case.warps)
    steps = products // (prod(case.tile) * (1 + (case.kernel == "attention")))
    others = (len(loop) - multiplies(loop)) // steps
    return Counts(others, multiplies(loop) // steps, registers, scratch, lds, waves)


def ours(case: Case, *, timed: bool) -> tuple[Counts, str, float]:
    """The counts, the bank conflicts and the seconds."""
    kernel = lowtools.compile(case.source, **case.options)
    facts = statistics(next(op for op in kernel.module.ops if isinstance(op, KernelDefOp)))
    conflicts = facts["lds_bank_conflicts"]
    command = sys.executable, "-c", COMPILE, case.source, json.dumps(case.options)
    return (
        measured(case, kernel.assembly, facts["lds_bytes"]),
        f"{conflicts['extra_passes']}{' (est.)' * conflicts['is_estimate']}",
        cold(*command, repeats=3)[1] if timed else 0,
    )


def theirs(case: Case, python: str, *, timed: bool) -> tuple[Counts, str, float]:
    """The counts, Triton's version and the seconds."""
    script = Path(__file__).with_name("amdgpu_triton.py")
    arguments = case.kernel, case.target, SIZE, *case.tile, prod(case.warps)
    printed, seconds = cold(python, script, *arguments, repeats=3 if timed else 1)
    found = json.loads(printed)
    return measured(case, found["assembly"], found["lds"]), found["version"], seconds


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--triton-python", default=sys.executable, help="a Python that has Triton")
    parser.add_argument("--times", action="store_true", help="also time cold compiles")
    flags = parser.parse_args()
    counts = ("non-MMA", "MMA", "registers", "spilled", "LDS", "waves/SIMD", "conflicts")
    table = Table("kernel", "target", "by", *counts, "aims", *["compile s"] * flags.times)
    missed = 0
    for case in CASES:
        rival, version, their_seconds = theirs(case, flags.triton_python, timed=flags.times)
        own, conflicts, our_seconds = ours(case, timed=flags.times)
        missed += not own.beats(rival)
        verdict = "met" if own.beats(rival) else "MISSED"
        for row, seconds in [
            ((*case[:2], f"Triton {version}", *rival, "", ""), their_seconds),
            (("", "", "ours", *own, conflicts, verdict), our_seconds),
        ]:
            table.add_row(*map(str, row), *[f"{seconds:.1f}"] * flags.times)
        table.add_section()
    Console(width=140).print(table)
    return int(missed > 0)


if __name__ == "__main__":
    raise SystemExit(main())
