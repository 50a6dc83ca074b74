"""Time the modulo scheduler, and show how near it comes to its bound.

Run with `python benchmarks/modulo.py`. The targets are 0.2 s for 64 ops and 5 s for 200.
"""

import random
import time

from rich.console import Console
from rich.table import Table

from lowdialect import Buffer, Edge, OpDesc, OpRole, ResourceKind, schedule_ops
from lowdialect.algorithms.scheduling.checker import check_schedule

LOAD = OpDesc.op(0, ResourceKind.GLOBAL_MEM, 800, OpRole.GLOBAL_LOAD, issue=24)
FRAGMENT = OpDesc.op(1, ResourceKind.LDS, 90, OpRole.FRAGMENT_LOAD, issue=32, vgpr_def=8)
MMA = OpDesc.op(2, ResourceKind.MMA_UNIT, 128, OpRole.COMPUTE, issue=128, vgpr_def=16)

Problem = tuple[list[OpDesc], list[Edge], list[Buffer]]


def matmul(size: int, stages: int | None) -> Problem:
    """K slices of 2 x 2 quadrants, 8 ops each, after 8 loads."""
    ops = [LOAD] * 8
    edges = []
    slices = size // 8 - 1
    readers: tuple[list[int], list[int]] = ([], [])
    for k in range(slices):
        first = len(ops)
        ops += [FRAGMENT] * 4 + [MMA] * 4
        for index in range(4):
            operand = index // 2
            fragment = first + index
            mma = first + 4 + index
            readers[operand].append(fragment)
            edges += [Edge(4 * operand + load, fragment, "FLOW", 0) for load in range(4)]
            edges += [Edge(first + f, mma, "FLOW", 0) for f in (index // 2, 2 + index % 2)]
            wraps = k == slices - 1
            edges.append(Edge(mma, 12 + index if wraps else mma + 8, "FLOW", int(wraps)))
    buffers = [Buffer("AB"[i], 16384, stages, range(4 * i, 4 * i + 4), readers[i]) for i in (0, 1)]
    return ops, edges, buffers


def tangle(size: int, seed: int) -> Problem:
    """Random costs, two edges into each op, and a recurrence for every eighth."""
    rng = random.Random(seed)
    units = [unit for unit in ResourceKind if unit is not ResourceKind.NONE]
    ops = [
        OpDesc(
            tag=0, resource=rng.choice(units), latency=rng.randint(1, 60), issue=rng.randint(1, 8)
        )
        for _ in range(size)
    ]
    edges = [Edge(rng.randrange(op), op, "FLOW", 0) for op in range(1, size) for _ in range(2)]
    edges += [Edge(op, rng.randrange(op), "ANTI", rng.randint(1, 2)) for op in range(7, size, 8)]
    return ops, edges, []


def main() -> None:
    table = Table("body", "ops", "II", "ResMII", "RecMII", "stages", "search", "seconds")
    for size in (24, 64, 128, 200):
        problems = {f"matmul, stages {d or 'derived'}": matmul(size, d) for d in (None, 1, 2, 4)}
        problems |= {f"random {seed}": tangle(size, seed) for seed in range(3)}
        for name, (ops, edges, buffers) in problems.items():
            began = time.process_time()
            s = schedule_ops(ops, edges, "modulo", buffers=buffers)
            seconds = time.process_time() - began
            if faults := check_schedule(ops, edges, s, buffers=buffers):
                raise SystemExit(f"{name}: {faults[0]}")
            outcome = "optimal" if s.optimal else "cut short" if s.exhausted else "feasible"
            figures = len(ops), s.initiation_interval, s.res_mii, s.rec_mii, s.stages, outcome
            table.add_row(name, *map(str, figures), f"{seconds:.3f}")
    Console().print(table)


if __name__ == "__main__":
    main()
