"""Show that the AMD back end takes time and memory in proportion to a kernel's length.

    python benchmarks/amdgpu_scaling.py [--scale 0.1] [--shape NAME]

Each shape is one block of 10,000 ops and then of 100,000, which is finished and printed as assembly
in a process of its own. Memory is how far that raises the process's peak, the IR included. The exit
status is 1 if an op of the larger costs more than 1.5 times as much as one of the smaller.
"""

import argparse
import random
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

from rich.console import Console
from rich.table import Table
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from lowdialect import low
from lowpasses.amdgpu.backend.pipeline import FinishPass
from lowpasses.amdgpu.emit.assembly import emit_assembly

ALLOWED_RATIO = 1.5
SMALL = 10_000


class StraightLine:
    """A kernel on one buffer, with no branch."""

    def __init__(self) -> None:
        arguments = {"buffer": low.reg("amdgpu.sgpr", 4)}
        self.b = low.FunctionBuilder.kernel(
            "k", "amdgpu.cdna3.core", arguments, workgroup_size=(64, 1, 1)
        )
        self.lane = self.b.live_in("amdgpu.workitem_id.x")
        self.zero = self.b.const("amdgpu.s_mov_b32", 0)

    def value(self, name: str, *operands: SSAValue) -> SSAValue:
        return self.b.value(f"amdgpu.{name}", *operands)

    def load(self, width: str = "dword") -> SSAValue:
        return self.value(f"buffer_load_{width}", self.b.arguments[0], self.lane, self.zero)

    def store(self, value: SSAValue, width: str = "dword") -> None:
        self.b.op(f"amdgpu.buffer_store_{width}", value, self.b.arguments[0], self.lane, self.zero)


def chain(k: StraightLine, count: int) -> None:
    total = k.load()
    for _ in range(count):
        total = k.value("v_add_f32", total, k.lane)
    k.store(total)


def many_live(k: StraightLine, count: int) -> None:
    """Each op replaces one of 128 values, and reads another at random."""
    choose = random.Random(0).choice
    live = [k.load() for _ in range(128)]
    for index in range(count):
        live[index % 128] = k.value("v_mul_f32", live[index % 128], choose(live))
    for value in live:
        k.store(value)


def loads(k: StraightLine, count: int) -> None:
    """Every load is ready from the start, and may move far."""
    total = k.load()
    for _ in range(count // 2):
        total = k.value("v_fmac_f32", total, k.load(), k.lane)
    k.store(total)


def multiplies(k: StraightLine, count: int) -> None:
    """An unrolled matmul, whose accumulator is taken apart and put together at each step."""
    acc = k.load("dwordx4")
    for _ in range(count // 7):
        both = k.load("dwordx4")
        acc = k.value("v_mfma_f32_16x16x16_bf16", k.b.slice(both, 0, 2), k.b.slice(both, 2, 2), acc)
        acc = k.b.concat([k.b.slice(acc, 0, 2), k.b.slice(acc, 2, 2)])
    k.store(acc, "dwordx4")


def insertions(k: StraightLine, count: int) -> None:
    """One register of a range is replaced again and again, so the others pass through copies."""
    whole = k.load("dwordx4")
    for _ in range(count // 4):
        first = k.value("v_add_f32", k.b.slice(whole, 0), k.lane)
        whole = k.b.concat([first, k.b.slice(whole, 1, 3)])
    k.store(whole, "dwordx4")


SHAPES: dict[str, Callable[[StraightLine, int], None]] = {
    each.__name__: each for each in (chain, many_live, loads, multiplies, insertions)
}


def finish(shape: str, count: int) -> float:
    """The back end's CPU seconds."""
    kernel = StraightLine()
    SHAPES[shape](kernel, count)
    kernel.b.return_()
    module = ModuleOp([kernel.b.function])
    start = time.process_time()
    FinishPass().apply(Context(), module)
    emit_assembly(module)
    return time.process_time() - start


def cost_of_an_op(shape: str, count: int) -> tuple[float, float]:
    """Microseconds and kilobytes."""
    finish(shape, 10)  # Builds the instruction tables.
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    seconds = finish(shape, count)
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return seconds / count * 1e6, grown / count


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--scale", type=float, default=1.0, help="multiply every size by this")
    parser.add_argument("--shape", choices=SHAPES, action="append", help="default: all")
    flags = parser.parse_args()
    small = max(round(SMALL * flags.scale), 1)
    table = Table("shape", "microseconds", "kB", title=f"an op of {small}, and of {10 * small}")
    worst = 0.0
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for shape in flags.shape or SHAPES:
            costs = pool.map(cost_of_an_op, [shape] * 2, [small, 10 * small])
            pairs = list(zip(*costs, strict=True))
            table.add_row(shape, *(f"{a:.1f}, {b:.1f}" for a, b in pairs))
            worst = max(worst, *(b / a for a, b in pairs if a))
    Console().print(table, f"worst ratio: {worst:.2f} (allowed: {ALLOWED_RATIO})")
    return int(worst > ALLOWED_RATIO)


if __name__ == "__main__":
    raise SystemExit(main())
