"""Static tile orders cover every (tile, K tile) pair once, on numbers and on run-time values."""

import operator
import random
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import product

import pytest

from lowdialect.algorithms.tiles.dynamic import SWIZZLES, PipelineState, RasterOrder, claimed_tile
from lowdialect.algorithms.tiles.fast_div import FastDiv
from lowdialect.algorithms.tiles.grids import check_plan, default_grid
from lowdialect.algorithms.tiles.load_balance import WorkSpan, balance
from lowdialect.algorithms.tiles.orders import MatmulSchedule, TileWalk
from lowdialect.errors import Error

NONE, TILE1D, TILE2D, DEEPSEEK, GROUPED, DYNAMIC, STREAM_K = MatmulSchedule
STATIC = [NONE, TILE1D, TILE2D, DEEPSEEK, GROUPED, STREAM_K]


class Opaque:
    """A run-time integer or truth value: it computes as a kernel would, and cannot be looked at."""

    def __init__(self, value):
        assert -(2**31) <= value < 2**31, "overflow"
        self.value = value

    def __bool__(self):
        raise AssertionError("branched on a run-time value")

    def __eq__(self, other):
        raise AssertionError("compared a run-time value in Python")

    def multiply_high(self, other):
        assert 0 <= other < 2**32
        return Opaque(self.value * other >> 32)

    def select(self, if_true, if_false):
        assert isinstance(self.value, bool)
        return Opaque(reveal(if_true if self.value else if_false))


def reveal(value):
    return value.value if isinstance(value, Opaque) else value


def lift(function, swap=False):
    def method(self, other):
        a, b = (reveal(other), self.value) if swap else (self.value, reveal(other))
        assert isinstance(a, bool) == isinstance(b, bool), "mixed a truth value with a number"
        if function in (operator.floordiv, operator.mod):
            assert a >= 0 and b > 0, f"divided {a} by {b}"
        return Opaque(function(a, b))

    return method


for name in ("add", "sub", "mul", "floordiv", "mod", "and", "or", "xor"):
    setattr(Opaque, f"__{name}__", lift(getattr(operator, f"__{name}__")))
    setattr(Opaque, f"__r{name}__", lift(getattr(operator, f"__{name}__"), swap=True))
for name in ("lshift", "rshift", "lt", "le", "gt", "ge"):
    setattr(Opaque, f"__{name}__", lift(getattr(operator, name)))
Opaque.equals = lift(operator.eq)
Opaque.minimum = lift(min)
Opaque.maximum = lift(max)


def random_walks(schedule, count):
    rng = random.Random(schedule.value)
    while count:
        tiles = rng.randint(0, 19), rng.randint(0, 9), rng.choice([0, 1, 2, 5, 8, 13, 40])
        cluster = rng.choice([(1, 1), (1, 1), (2, 1), (1, 2), (2, 2), (3, 1)])
        splits = rng.choice([1, 1, 2, 3, 5])
        grid = rng.randint(1, 9) * cluster[1], rng.choice([1, 1, 2, 3]) * cluster[0]
        if schedule is NONE or rng.random() < 0.3:
            grid = default_grid(schedule, *tiles[:2], cluster, rng.randint(4, 40), splits)
        options = grid, cluster, rng.randint(0, 1), rng.randint(1, 8), splits
        try:
            check_plan(schedule, *tiles[:2], None, *options)
        except Error:
            continue
        count -= 1
        yield TileWalk(schedule, *tiles, *options, bands_of_columns=count % 3 == 0)


def blocks(walk):
    return list(product(*map(range, walk.grid)))


def items(walk, block):
    return [walk.item(block, step) for step in range(walk.steps(block))]


def pieces_by_tile(walk):
    pieces = defaultdict(list)
    for block in blocks(walk):
        for item in items(walk, block):
            if item.valid:
                pieces[item.row, item.col].append(item)
    return {tile: sorted(found, key=lambda item: item.split) for tile, found in pieces.items()}


@pytest.mark.parametrize("schedule", STATIC)
def test_pieces_cover_each_tile_once_in_rank_order(schedule):
    for walk in random_walks(schedule, 100):
        pieces = pieces_by_tile(walk)
        cm, cn = walk.cluster
        padded = range(-(-walk.tiles_m // cm) * cm), range(-(-walk.tiles_n // cn) * cn)
        assert set(pieces) == set(product(*padded)), walk
        for found in pieces.values():
            assert [(p.split, p.splits) for p in found] == [
                (rank, len(found)) for rank in range(len(found))
            ], walk
            ks = [k for p in found for k in range(p.k_first, p.k_first + p.k_count)]
            assert ks == list(range(walk.tiles_k)), walk
            assert walk.tiles_k < walk.splits or all(p.k_count > 0 for p in found), walk


@pytest.mark.parametrize("schedule", STATIC)
def test_shared_tiles_have_their_own_counters_and_slots(schedule):
    for walk in random_walks(schedule, 60):
        counters = []
        slots = []
        for found in pieces_by_tile(walk).values():
            if len(found) > 1:
                (counter,) = {piece.shared_tile for piece in found}
                counters.append(counter)
                slots += [walk.partial_slot(found[-1], rank) for rank in range(len(found))]
        assert len(set(counters) & set(range(walk.workspace_tiles))) == len(counters), walk
        assert len(set(slots) & set(range(walk.workspace_slots))) == len(slots), walk


@pytest.mark.parametrize("schedule", STATIC)
def test_a_cluster_holds_one_rectangle_and_steps_are_exact(schedule):
    for walk in random_walks(schedule, 40):
        cm, cn = walk.cluster
        for x, y in blocks(walk):
            own = items(walk, (x, y))
            leader = items(walk, (x - x % cn, y - y % cm))
            assert [(i.row - y % cm, i.col - x % cn, *i[2:7]) for i in own] == [
                i[:7] for i in leader
            ], walk
            assert walk.skips or all(item.valid for item in own), walk
            assert not walk.item((x, y), len(own)).valid, walk


@pytest.mark.parametrize("schedule", STATIC)
def test_run_time_values_give_the_same_items(schedule):
    rng = random.Random(7)

    def sometimes(value):
        return Opaque(value) if rng.random() < 0.6 else value

    for walk in random_walks(schedule, 80):
        tiles = {name: sometimes(getattr(walk, name)) for name in ("tiles_m", "tiles_n", "tiles_k")}
        hidden = replace(walk, **tiles, grid=tuple(map(sometimes, walk.grid)))
        assert hidden.skips >= walk.skips or not walk.tiles_m * walk.tiles_n
        assert reveal(hidden.workspace_slots) == walk.workspace_slots
        for block in rng.sample(blocks(walk), min(2, len(blocks(walk)))):
            at = tuple(map(Opaque, block))
            assert reveal(hidden.steps(at)) == walk.steps(block)
            for step in range(walk.steps(block) + 2):
                item = hidden.item(at, Opaque(step))
                expected = walk.item(block, step)
                assert reveal(item.valid) == expected.valid
                if expected.valid:
                    assert tuple(map(reveal, item)) == expected
                    slot = hidden.partial_slot(item, item.split)
                    assert reveal(slot) == walk.partial_slot(expected, expected.split)


def test_claims_rings_and_fast_division_take_run_time_values():
    for order, swizzle, a, b in product(RasterOrder, SWIZZLES, range(9), range(5)):
        hidden = claimed_tile(*map(Opaque, (a, b, 9, 5)), order, swizzle)
        assert tuple(map(reveal, hidden)) == claimed_tile(a, b, 9, 5, order, swizzle)
    state = PipelineState(3, Opaque(2), Opaque(0), Opaque(2))
    state.step()
    assert list(map(reveal, (state.index, state.phase, state.count))) == [0, 1, 3]
    value = Opaque(2**31 - 1)
    by_seven = FastDiv(7)
    results = by_seven.divide(value), by_seven.divide_index(value), by_seven.remainder(value)
    assert list(map(reveal, results)) == [306783378, 306783378, 1]


def test_stream_k_does_not_overflow_on_a_deep_problem():
    walk = TileWalk(STREAM_K, Opaque(31), Opaque(33), Opaque(100_000), (528, 1))
    item = walk.item((Opaque(527), Opaque(0)), Opaque(0))
    assert reveal(item.k_first + item.k_count) == 100_000


def test_splits_of_a_tile_are_neighbours():
    for schedule, raster_dim in [(NONE, 0), (NONE, 1), (TILE1D, 1), (TILE2D, 1), (GROUPED, 1)]:
        grid = default_grid(schedule, 3, 2, (1, 1), 16, 3)
        walk = TileWalk(schedule, 3, 2, 7, grid, raster_dim=raster_dim, splits=3)
        firsts = [walk.item((x, 0), 0) for x in range(3)]
        assert [item[:4] for item in firsts] == [(0, 0, 0, 2), (0, 0, 2, 2), (0, 0, 4, 3)]


def test_bands_of_columns_are_walked_row_by_row():
    walk = TileWalk(GROUPED, 2, 3, 1, (6, 1), group=2, bands_of_columns=True)
    tiles = [walk.item((x, 0), 0)[:2] for x in range(6)]
    assert tiles == [(0, 0), (0, 1), (1, 0), (1, 1), (0, 2), (1, 2)]


def test_stream_k_evens_out_a_nearly_empty_wave():
    whole, streamed = (balance(TileWalk(s, 10, 14, 64, (132, 1))) for s in (GROUPED, STREAM_K))
    assert (whole.duration, streamed.duration) == (128, 68)
    assert whole.waves == pytest.approx(140 / 132)
    assert whole.idle_share == pytest.approx(1 - 140 / 264)
    assert streamed.idle_share < 0.01


def test_stream_k_takes_its_pieces_last_first():
    assert balance(TileWalk(STREAM_K, 3, 1, 8, (2, 1))).spans == (
        WorkSpan(0, 0, 4, (1, 0), 0),
        WorkSpan(0, 4, 8, (0, 0), 0),
        WorkSpan(1, 0, 8, (2, 0), 0),
        WorkSpan(1, 8, 4, (1, 0), 4),
    )


@pytest.mark.parametrize("grid", [7, 40])
def test_stream_k_with_few_tiles_leaves_blocks_without_steps(grid):
    walk = TileWalk(STREAM_K, 1, 2, 16, (grid, 1))
    assert Counter(walk.steps((x, 0)) for x in range(grid)) == {1: 4, 0: grid - 4}


def test_a_block_past_the_edge_is_idle_but_takes_the_time():
    result = balance(TileWalk(GROUPED, 5, 1, 2, (2, 2), cluster=(2, 1)))
    assert (result.loads, result.duration) == ((4, 2, 2, 2), 4)


@pytest.mark.parametrize(
    ("arguments", "grid"),
    [
        ((NONE, 5, 7, (2, 1), 132, 3), (21, 6)),
        ((NONE, None, 7, (1, 1), 132, 1), (7, None)),
        ((GROUPED, 32, 16, (2, 1), 132, 1), (66, 2)),
        ((GROUPED, 2, 3, (1, 1), 132, 1), (6, 1)),
        ((GROUPED, 0, 3, (1, 1), 132, 1), (1, 1)),
        ((TILE1D, None, None, (1, 1), 132, 8), (128, 1)),
        ((TILE2D, 32, 16, (1, 1), 132, 1), (8, 16)),
        ((TILE2D, None, None, (1, 1), 132, 1), (11, 12)),
        ((STREAM_K, 1, 1, (2, 1), 9, 1), (4, 2)),
    ],
)
def test_default_grid(arguments, grid):
    assert default_grid(*arguments) == grid


@pytest.mark.parametrize(
    ("schedule", "options", "message"),
    [
        (TILE1D, {"grid": (3, 2), "cluster": (1, 2)}, "3 blocks along x.*use 2"),
        (TILE1D, {"grid": (0, 1)}, "0 blocks along x"),
        (TILE1D, {"cluster": (0, 1)}, "cluster 0x1 is empty"),
        (TILE2D, {"cluster": (2, 1)}, "along N only.*raster_dim=0"),
        (DEEPSEEK, {"cluster": (2, 1)}, "takes no cluster"),
        (GROUPED, {"raster_dim": 2}, "raster_dim is 2"),
        (GROUPED, {"group": 0}, "group of 0"),
        (GROUPED, {"splits": 0}, "split_k=0"),
        (GROUPED, {"splits": 5}, "more than the 4 K tiles"),
        (GROUPED, {"tiles_m": 2**29}, "overflow"),
        (STREAM_K, {"splits": 2}, "does not combine"),
        (NONE, {"tiles_m": None, "grid": (4, 4)}, "follows the run-time shape"),
    ],
)
def test_bad_plans_are_refused(schedule, options, message):
    with pytest.raises(Error, match=message):
        check_plan(schedule, **{"tiles_m": 4, "tiles_n": 4, "tiles_k": 4, "grid": None} | options)


def test_schedules_are_parsed_by_their_spelling():
    assert [MatmulSchedule.parse(s.spelling) for s in MatmulSchedule] == list(MatmulSchedule)
    with pytest.raises(Error, match="did you mean deepseek"):
        MatmulSchedule.parse("deep_seek")


def test_fast_division_is_exact():
    rng = random.Random(0)
    for d in [*range(1, 600), *(rng.randrange(1, 2**32) for _ in range(600)), 2**32 - 1]:
        fast = FastDiv(d)
        for top in (2**31 - 1, 2**32 - 1):
            for v in (0, d - 1, top, max(top - top % d - 1, 0), top - top % d, rng.randrange(top)):
                assert (fast.divide(v), fast.remainder(v)) == divmod(v, d)
                assert v >= 2**31 or fast.divide_index(v) == v // d
    assert [FastDiv(d).multiplier for d in (3, 7, 132)] == [1431655766, 613566757, 4034666248]
    assert [FastDiv(d).index_steps for d in (3, 8)] == [(1431655766, 0), (None, 3)]
    with pytest.raises(Error, match="cannot divide by 0"):
        FastDiv(0)
