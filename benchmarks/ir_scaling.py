"""Show that parsing, verifying and printing `low` take time in proportion to the text.

    python benchmarks/ir_scaling.py [--scale 0.1]

Each shape is timed at two sizes, ten times apart. The exit status is 1 if an item of the larger
costs more than 1.5 times as much as one of the smaller.
"""

import argparse
import gc
import time
from collections.abc import Callable
from io import StringIO
from itertools import pairwise

from rich.console import Console
from rich.table import Table
from xdsl.context import Context
from xdsl.dialects.builtin import Builtin
from xdsl.parser import Parser
from xdsl.printer import Printer

from lowdialect.low import AMDGPU, Low

ALLOWED_RATIO = 1.5
STEPS = ("parse", "verify", "print")
# The record is left undefined, which is the slowest case for symbol lookup.
TARGET = "target<amdgpu.cdna3.core>(@undefined)"
V = "reg<amdgpu.vgpr>"
S = "reg<amdgpu.sgpr>"
SCC = "reg<amdgpu.scc>"


def kernel(lines: list[str], form: str = "asm") -> str:
    header = f"low.kernel.def {TARGET} @k(%v0: {V}, %a: {V}, %c: {SCC}) {form} {{"
    return "\n".join([header, *lines, "low.return", "}"])


def long_ops(count: int) -> str:
    line = "%v{} = low.op<amdgpu.v_add_f32>(%v{}, %a) : ({V}, {V}) -> {V}"
    return kernel([line.format(i + 1, i, V=V) for i in range(count)], form="")


def tied_ops(count: int) -> str:
    return kernel([f"%v{i + 1} = v_fmac_f32 %v{i}, %a, %a" for i in range(count)])


def regions(count: int) -> str:
    line = "%v{} = v_fmac_f32 %v{}, %a, %a\nlow.scf.if %c {{\ns_barrier\n}}"
    return kernel([line.format(i + 1, i) for i in range(count)])


def blocks(count: int) -> str:
    line = "%v{0} = v_fmac_f32 %v{1}, %a, %a\nlow.cond_br %c, ^b{0}, ^exit : {SCC}\n^b{0}:"
    return kernel([*(line.format(i + 1, i, SCC=SCC) for i in range(count)), "return", "^exit:"])


def functions(count: int) -> str:
    return "\n".join(
        f"low.func.def {TARGET} @f{i}(%a: {S}) -> ({S}) asm {{\n"
        f"%b = s_add_u32 %a, %a\n"
        f"%c = low.func.call @f{(i + 1) % count}(%b) : ({S}) -> ({S})\n"
        "return %c\n}"
        for i in range(count)
    )


SHAPES: dict[str, tuple[Callable[[int], str], int]] = {
    "ops, long form": (long_ops, 10_000),
    "tied ops, asm form": (tied_ops, 10_000),
    "functions": (functions, 200),
    "regions": (regions, 1_000),
    "blocks": (blocks, 1_000),
}


def seconds(text: str) -> list[float]:
    """The CPU time of each of the `STEPS`."""
    ctx = Context()
    for dialect in (Builtin, Low, AMDGPU):
        ctx.load_dialect(dialect)
    gc.collect()
    marks = [time.process_time()]
    module = Parser(ctx, text).parse_module()
    marks.append(time.process_time())
    module.verify()
    marks.append(time.process_time())
    Printer(StringIO()).print_op(module)
    marks.append(time.process_time())
    return [end - start for start, end in pairwise(marks)]


def microseconds_each(write: Callable[[int], str], count: int, runs: int) -> list[float]:
    text = write(count)
    timings = [seconds(text) for _ in range(runs)]
    return [min(step) / count * 1e6 for step in zip(*timings, strict=True)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--scale", type=float, default=1.0, help="multiply every size by this")
    scale = parser.parse_args().scale
    table = Table("shape", "sizes", *STEPS, title="microseconds per item, small and large")
    worst = 0.0
    for name, (write, size) in SHAPES.items():
        count = max(round(size * scale), 1)
        small = microseconds_each(write, count, 3)
        large = microseconds_each(write, 10 * count, 2)
        pairs = list(zip(small, large, strict=True))
        table.add_row(name, f"{count}, {10 * count}", *(f"{a:.0f}, {b:.0f}" for a, b in pairs))
        worst = max(worst, *(b / a for a, b in pairs))
    Console().print(table, f"worst ratio: {worst:.2f} (allowed: {ALLOWED_RATIO})")
    return int(worst > ALLOWED_RATIO)


if __name__ == "__main__":
    raise SystemExit(main())
