"""Simulated kernels visit the tiles that Python predicts, and their protocols hold in any order."""

import re
from collections import defaultdict
from functools import cache
from itertools import product

import numpy as np
import pytest

import lowtools
from kernels.watching import TILE, Watch, flat, in_tiles, running, small, watch
from lowdialect import DynamicTileScheduler, RasterOrder, TileScheduler
from lowdialect.algorithms.integers import round_up
from lowdialect.sim import Fault
from lowpasses.nvptx.emit.cubin import assemble
from lowtools import text
from products import check, compiled, operands, source
from sampling import sampled, slow
from sim.small_kernels import needs_ptxas

# schedule, tiles along (M, N, K), grid, cluster along (M, N), raster_dim, splits
STATIC_PLANS = [
    ("none", (3, 2, 1), None, (1, 1), 1, 1),
    ("none", (3, 2, 3), None, (2, 1), 0, 2),
    ("tile1d", (2, 6, 1), (5, 1), (1, 1), 1, 1),
    ("tile1d", (2, 4, 2), (2, 2), (1, 2), 0, 2),
    ("tile2d", (2, 3, 1), (2, 1), (1, 1), 1, 1),
    ("tile2d", (3, 3, 1), (2, 2), (2, 1), 0, 1),
    ("tile2d", (2, 3, 5), (4, 1), (1, 2), 1, 3),
    ("deepseek", (17, 2, 1), (3, 1), (1, 1), 1, 1),
    ("deepseek", (2, 1, 4), (4, 1), (1, 1), 1, 3),
    ("grouped", (5, 2, 1), (2, 2), (1, 1), 0, 1),
    ("grouped", (3, 3, 1), (4, 2), (2, 2), 1, 1),
    ("grouped", (3, 1, 5), (4, 2), (2, 1), 1, 4),
    ("stream_k", (2, 2, 9), (1, 3), (1, 1), 0, 1),
    ("stream_k", (3, 1, 12), (3, 2), (2, 1), 1, 1),
]


@pytest.mark.parametrize(
    "plan",
    sampled(STATIC_PLANS, quick=STATIC_PLANS[1::2]),
    ids=lambda plan: "-".join(map(str, plan)),
)
@pytest.mark.every_other
def test_each_block_does_the_work_that_python_predicts(plan):
    schedule, tiles, grid, cluster, raster_dim, splits = plan
    shape, order = in_tiles(*tiles), {"schedule": schedule, "raster_dim": raster_dim}
    order["cluster"] = (*cluster, 1)
    kernel = small(shape, grid=grid, split_k=splits, swizzle=2, **order)
    down, across = (round_up(tiles[axis], cluster[axis]) for axis in (0, 1))
    grid = grid or (across * splits, down)
    scheduler = TileScheduler(shape, TILE, grid, splits=splits, group=2, **order)
    loads = watch(kernel, shape).loads
    for block in product(*map(range, grid)):
        predicted = [
            (work.m // TILE[0], work.n // TILE[1], work.k_start + step)
            for work in scheduler.work(block)
            for step in range(work.num_k_tiles)
        ]
        assert [at for at in loads[block] if at[0] < tiles[0] and at[1] < tiles[1]] == predicted


@pytest.mark.parametrize(
    "schedule", ["none", "tile1d", "tile2d", "deepseek", "grouped", "stream_k"]
)
@pytest.mark.every_other
def test_run_time_sizes_follow_the_same_order(schedule):
    grid = None if schedule == "none" else (2, 1)
    kernel = small((0, 0, 0), dynamic="mnk", schedule=schedule, grid=grid, swizzle=2)
    for tiles in ((3, 2, 1), (1, 3, 2)):
        shape, launched = in_tiles(*tiles), grid or tiles[1::-1]
        scheduler = TileScheduler(shape, TILE, launched, schedule=schedule, group=2)
        loads = watch(kernel, shape).loads
        for block in product(*map(range, launched)):
            predicted = [(w.m // TILE[0], w.n // TILE[1]) for w in scheduler.work(block)]
            assert list(dict.fromkeys(at[:2] for at in loads[block])) == predicted


class ClaimWatch(Watch):
    """Also records, for each warp, the slot and parity of each fetch and the claim that it gave.

    A fetch is a wait on an mbarrier and then the only 16-byte load from shared memory.
    """

    def __init__(self):
        super().__init__()
        self.fetches = defaultdict(list)
        self._waits = {}

    def __call__(self, wave, op, operands):
        super().__call__(wave, op, operands)
        if op.key.startswith("nvptx.mbarrier.wait"):
            self._waits[wave] = wave.uniform(operands[1]) & 1
        elif op.key == "nvptx.ld.shared.v4.b32":
            _, at = wave.resolve(wave.uniform(operands[0]) + op.immediate_values["offset"])
            response = wave.workgroup.shared.cells.data[at : at + 16].view(np.uint32).tolist()
            self.fetches[wave.workgroup.id[:2], wave.index].append(
                (at, self._waits[wave], response)
            )


@cache
def dynamic_kernel(target, cluster, raster_dim, swizzle):
    """Its sizes are `?`, so that one kernel serves several boards."""
    grid = (2 * cluster[0], cluster[1]) if target == "sm_90a" else None
    order = {"cluster": (*cluster, 1), "raster_dim": raster_dim, "swizzle": swizzle, "grid": grid}
    return small((0, 0, 16), dynamic="mn", target=target, schedule="dynamic", **order)


def run_dynamic(plan, tiles, seed):
    """Two clusters are resident."""
    kernel, seen, (cm, cn) = dynamic_kernel(*plan), ClaimWatch(), plan[1]
    run = running(kernel, on_instruction=seen, seed=seed, resident_blocks=2 * cm * cn)
    check(kernel, in_tiles(*tiles, 1), run)
    return seen


def check_against_the_iterator(plan, tiles, seen):
    target, (cm, cn), raster_dim, swizzle = plan
    clusters = -(-tiles[0] // cm), -(-tiles[1] // cn)
    first_slot = min(at for fetches in seen.fetches.values() for at, _, _ in fetches)
    for ((x, y), _), fetches in seen.fetches.items():
        claims, block = [response[:2] for _, _, response in fetches if response[3]], (x, y)
        if target == "sm_90a":  # Tickets count clusters, and the launched ones hold the first.
            claims = [(a * cm, b * cn) for a, b in claims]
            b, a = divmod(x // cm, clusters[0])
            block = a * cm + x % cm, b * cn + y
        iterator = DynamicTileScheduler(
            clusters,
            claims,
            block=block,
            cluster_shape=(cm, cn, 1),
            rasterize_order=RasterOrder(raster_dim),
            block_swizzle_size=swizzle,
        ).work_iterator()
        items, states = [], []
        while (work := next(iterator, None)) is not None:
            items.append((work.m, work.n, 0))
            states.append((iterator.consumer_state.index, iterator.consumer_state.phase))
        assert seen.loads[x, y] == items
        assert [((at - first_slot) // 16, parity) for at, parity, _ in fetches] == states


# (target, cluster, raster_dim, swizzle), and a board of tiles with room for that swizzle.
DYNAMIC_PLANS = [
    (("sm_90a", (1, 1), 1, 0), (2, 3)),
    (("sm_90a", (2, 1), 0, 1), (5, 2)),
    (("sm_90a", (1, 2), 1, 2), (3, 4)),
    (("sm_90a", (1, 1), 0, 4), (4, 5)),
    slow(("sm_90a", (1, 1), 1, 8), (8, 8)),
    (("sm_100a", (2, 2), 0, 0), (3, 4)),
    (("sm_100a", (1, 1), 1, 1), (2, 3)),
    (("sm_100a", (2, 1), 0, 2), (4, 3)),
    slow(("sm_100a", (1, 1), 1, 4), (5, 4)),
    slow(("sm_100a", (1, 1), 0, 8), (8, 8)),
]


@pytest.mark.parametrize(("plan", "tiles"), DYNAMIC_PLANS, ids=str)
@pytest.mark.every_other
def test_the_work_iterator_tells_what_a_dynamic_kernel_did(plan, tiles):
    seen = run_dynamic(plan, tiles, seed=plan[3])
    check_against_the_iterator(plan, tiles, seen)
    inside = [(row, col) for row, col in flat(seen.stores) if row < tiles[0] and col < tiles[1]]
    assert inside == list(product(*map(range, tiles)))


@pytest.mark.parametrize("plan", [DYNAMIC_PLANS[n][0] for n in (0, 1, 6, 7)], ids=str)
@pytest.mark.every_other
def test_the_protocol_holds_under_many_orders_of_claims(plan):
    outcomes, tiles = set(), (2 * plan[1][0], 3)
    for seed in (None, *range(3)):
        seen = run_dynamic(plan, tiles, seed)
        check_against_the_iterator(plan, tiles, seen)
        outcomes.add(str(sorted(seen.stores.items())))
    assert len(outcomes) > 1


def with_eager_fetch(target):
    """The loader awaits its next claim before it signals the throttle."""
    module = text.parse(source(in_tiles(3, 1, 1)))
    options = f"target={target} tile=64,32,16 warps=4,1 stages=2 cluster=1,1,1 schedule=dynamic"
    text.run_pipeline(module, f"low-compile{{{options} until=sched}}")
    lines = text.print_ir(module).splitlines()
    throttle, fetch = (
        next(number for number, line in enumerate(lines) if step in line)
        for step in ("sched.acquire @throttle", "sched.await @claims")
    )
    lines.insert(throttle, lines.pop(fetch))
    return text.parse("\n".join(lines), "eager.mlir")


@pytest.mark.parametrize("target", ["sm_90a", "sm_100a"])
def test_an_eager_fetch_is_reported_as_a_deadlock(target):
    module = with_eager_fetch(target)
    text.run_pipeline(module, "sched-to-low")
    with pytest.raises(Fault, match="deadlock") as caught:
        check(lowtools.Kernel(module), in_tiles(3, 1, 1))
    pattern = r"holds warp ([\d, ]+) of block \(0, 0, 0\) at the mbarrier at (\w+) \(phase 0, 0 of"
    barriers = dict(re.findall(pattern, str(caught.value)))
    assert barriers.keys() == {"0", "1", "4, 5, 6, 7"}  # The loader, the scheduler, the others.
    assert len(set(barriers.values())) == 3


@needs_ptxas
@pytest.mark.parametrize(
    "options",
    [
        slow("schedule=dynamic cluster=1,1,1"),
        "schedule=dynamic cluster=2,2,1",
        "schedule=grouped cluster=2,1,1 split_k=1",
        "schedule=stream_k cluster=1,1,1",
    ],
)
def test_ptxas_takes_sm_100a_kernels_without_a_warning(options):
    kernel = compiled((4096, 4096, 512), f"target=sm_100a tile=128,128,64 warps=4,2 {options}")
    cubin = assemble(kernel.assembly, "sm_100a")
    assert (cubin.warnings, cubin.spilled_bytes) == ((), 0)
    assert ("clusterlaunchcontrol.try_cancel" in kernel.assembly) == ("dynamic" in options)


SHARED_TILES = [
    slow({"split_k": 4, "grid": (4, 1)}),
    {"split_k": 5, "grid": (2, 1)},
    slow({"split_k": 3, "schedule": "none"}),
    {"schedule": "stream_k", "grid": (3, 1)},
    {"split_k": 3, "target": "sm_80", "tile": (32, 32, 32), "warps": (1, 1), "schedule": "none"},
]


@pytest.mark.parametrize("options", SHARED_TILES, ids=str)
def test_partial_sums_give_the_same_bits_in_any_order(options):
    a, b, c, _ = operands((16, 32, 384), out="f32")
    random, results = np.random.default_rng(0), set()
    a[...], b[...] = random.standard_normal(a.shape), random.standard_normal(b.shape)
    kernel = small((16, 32, 384), problem={"out": "f32"}, **options)
    for settings in ({}, {"seed": 1}, {"seed": 2}, {"resident_blocks": 1}):
        c[...] = np.nan
        running(kernel, **settings)(a, b, c)
        results.add(c.tobytes())
    assert len(results) == 1
    np.testing.assert_allclose(c, a.astype("f8") @ b.astype("f8").T, atol=1e-4)
