"""`TileScheduler` and `WorkIterator` against Modular's MAX kernels, less their defects.

The expected tiles restate that library's block swizzle test, and values of its formulas.
"""

from itertools import product

import pytest

from lowdialect import (
    DynamicTileScheduler,
    PipelineState,
    RasterOrder,
    TileScheduler,
    WorkInfo,
    WorkIterator,
)
from lowdialect.algorithms.tiles.dynamic import SWIZZLES, claimed_tile, ticket_cluster
from lowdialect.algorithms.tiles.orders import MatmulSchedule, TileWalk
from lowdialect.errors import Error

UNIT = (1, 1, 1)


def coordinates(work):
    return [(w.m, w.n) for w in work]


@pytest.mark.parametrize(
    ("plan", "block", "expected"),
    [
        (((128, 256, 128), (64, 64, 32), (4, 1), UNIT, 1, "tile1d"), (1, 0), [(64, 0), (64, 128)]),
        (
            ((192, 384, 128), (64, 64, 32), (2, 2), UNIT, 1, "tile1d"),
            (0, 0),
            [(0, 0), (0, 128), (128, 64), (64, 192), (64, 320)],
        ),
        (
            ((150, 200, 70), (32, 32, 16), (3, 2), UNIT, 0, "tile2d"),
            (2, 0),
            [(32, 32), (32, 128), (96, 32), (96, 128)],
        ),
        (
            ((1200, 384, 512), (64, 128, 128), (5, 1), UNIT, 1, "deepseek"),
            (4, 0),
            [
                *[(256, 0), (576, 0), (896, 0), (192, 128), (512, 128), (832, 128)],
                *[(128, 256), (448, 256), (768, 256), (1088, 0), (1024, 256)],
            ],
        ),
        (((100, 100, 64), (64, 64, 64), (6, 1), UNIT, 1, "deepseek"), (4, 0), []),
    ],
)
def test_orders_match_the_reference(plan, block, expected):
    assert coordinates(TileScheduler(*plan).work(block=block)) == expected


def test_members():
    tiles = TileScheduler((150, 200, 70), (32, 32, 16), (3, 2), raster_dim=0, block=(2, 1))
    assert (tiles.num_grids, tiles.wave_shape, tiles.idx) == (6, (64, 96), 5)
    assert (tiles.num_waves_m, tiles.num_waves_n, tiles.log_num_waves_n.divide(7)) == (3, 3, 2)
    assert (tiles.num_aligned_m_blocks, tiles.kNumNBlocks, tiles.num_blocks) == (5, 7, 35)
    assert (tiles.kNum1DBlocksPerGroup, tiles.current_iter) == (16, -1)
    assert str(tiles.get_current_work_info()) == "(32, 64, 0, 5, True)"
    tiles.advance()
    assert (tiles.idx, tiles.fetch_next_work()) == (11, WorkInfo(32, 256, 0, 5, False))


def test_a_wave_past_the_edge_does_not_end_the_walk():
    tiles = TileScheduler((2, 3, 1), UNIT, (2, 1), block=(1, 0))
    seen = [tiles.get_current_work_info()]
    seen += [tiles.fetch_next_work() for _ in range(tiles.num_steps() - 1)]
    assert [w.is_valid() for w in seen] == [True, False, True, False]
    assert coordinates(tiles.work()) == [(0, 1), (1, 1)]


def test_waves_and_tiles_have_separate_names():
    tiles = TileScheduler((1, 2, 1), UNIT, (2, 1))
    assert (tiles.num_output_tiles(), tiles.num_blocks) == (1, 2)


def test_deepseek_refuses_a_grid_that_would_repeat_tiles():
    with pytest.raises(Error, match="grid of one row"):
        TileScheduler(UNIT, UNIT, (1, 2), schedule="deepseek")
    with pytest.raises(Error, match="grid of one row"):
        TileScheduler(UNIT, UNIT, (1, 2)).fetch_next_work_ds()


def test_asking_deepseek_twice_loses_no_tile():
    tiles = TileScheduler((1, 2, 1), UNIT, (1, 1), schedule="deepseek")
    seen = [tiles.get_current_work_info(), tiles.get_current_work_info(), tiles.fetch_next_work()]
    assert coordinates(seen) == [(0, 0), (0, 0), (0, 1)]


def test_deepseek_takes_every_size_from_one_shape():
    tiles = TileScheduler((1, 2, 3), UNIT, (1, 1), schedule="deepseek")
    assert tiles.prob_shape == tiles.problem_shape
    assert [tiles.fetch_next_work_ds() for _ in range(3)] == [
        WorkInfo(0, 0, 0, 3, True),
        WorkInfo(0, 1, 0, 3, True),
        WorkInfo(0, 0, 0, 3, False),
    ]


def test_cluster_partners_are_neighbours():
    tiles = TileScheduler((2, 2, 1), UNIT, (2, 1), (1, 2, 1), schedule="tile1d")
    assert [coordinates(tiles.work((x, 0))) for x in (0, 1)] == [[(0, 0), (1, 0)], [(0, 1), (1, 1)]]


def test_a_partner_past_the_edge_takes_part_but_has_no_tile():
    walk = TileWalk(MatmulSchedule.TILE2D, 1, 1, 1, (2, 1), cluster=(1, 2))
    assert walk.steps((1, 0)) == 1 and walk.item((1, 0), 0).valid
    assert coordinates(TileScheduler(UNIT, UNIT, (2, 1), (1, 2, 1)).work((1, 0))) == []


def test_the_launch_must_be_the_schedulers_grid():
    with pytest.raises(Error, match="its grid is 2,1, not 1,1"):
        TileScheduler((1, 2, 1), UNIT, (1, 1), schedule="none")
    with pytest.raises(Error, match="outside the grid"):
        TileScheduler((1, 2, 1), UNIT, (1, 1)).work((1, 0))


@pytest.mark.parametrize(("depth", "splits"), [(4, 3), (5, 4)])
def test_uneven_splits_are_never_empty_and_one_is_final(depth, splits):
    work = list(TileScheduler((1, 1, depth), UNIT, (1, 1), splits=splits).work())
    assert [w.num_k_tiles for w in work] == [1] * (splits - 1) + [2]
    assert [w.is_final_split(depth) for w in work] == [False] * (splits - 1) + [True]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: TileScheduler((4, 4), UNIT, (1, 1)), "problem_shape is .*give 3"),
        (lambda: TileScheduler(UNIT, (1, 0, 1), (1, 1)), "tile_shape"),
        (lambda: TileScheduler(UNIT, UNIT, 4), "grid_shape is 4"),
        (lambda: TileScheduler(UNIT, UNIT, (1, 1), (1, 1, 2)), "2 blocks along K"),
        (lambda: TileScheduler(UNIT, UNIT, (1, 1), schedule="dynamic"), "WorkIterator"),
        (lambda: DynamicTileScheduler((2, 2), block_swizzle_size=3), "swizzle is 3"),
        (lambda: DynamicTileScheduler((2, 2), num_stages=-1), "num_stages is -1"),
        (lambda: DynamicTileScheduler((2, 2), [(2, 0)]), "outside the launch"),
        (lambda: WorkIterator(TileScheduler(UNIT, UNIT, (1, 1)), WorkInfo(0, 0)), "needs a Dyn"),
    ],
)
def test_bad_arguments_are_refused(make, message):
    with pytest.raises(Error, match=message):
        make()


def launch_ranks(rows, cols, order, swizzle):
    ranks = {
        claimed_tile(*ticket_cluster(rank, rows), rows, cols, order, swizzle): rank
        for rank in range(rows * cols)
    }
    return [[ranks[row, col] for col in range(cols)] for row in range(rows)]


def test_claims_map_to_the_references_tiles():
    assert launch_ranks(2, 3, RasterOrder.AlongN, 0) == [[0, 4, 3], [2, 1, 5]]
    assert launch_ranks(5, 4, RasterOrder.AlongM, 2) == [
        [0, 1, 17, 18],
        [2, 3, 15, 16],
        [5, 6, 12, 13],
        [7, 8, 10, 11],
        [4, 9, 14, 19],
    ]


def test_claims_reach_every_tile():
    for rows, cols, order, swizzle in product((1, 5, 8, 17), (1, 7, 16, 19), RasterOrder, SWIZZLES):
        ranks = launch_ranks(rows, cols, order, swizzle)
        assert sorted(rank for row in ranks for rank in row) == list(range(rows * cols))


def test_the_fetch_is_deferred_and_exhaustion_lasts():
    scheduler = DynamicTileScheduler(
        (3, 2), [(2, 0), (4, 1)], block=(1, 0), cluster_shape=(2, 1, 1)
    )
    work = scheduler.work_iterator()
    assert not work.needs_fetch
    trace = [(coordinates([next(work)]), work.consumer_state.count) for _ in range(3)]
    assert trace == [([(1, 0)], 0), ([(3, 0)], 1), ([(5, 1)], 2)]
    assert [next(work, None), next(work, None)] == [None, None]
    assert work.consumer_state == PipelineState(2, index=1, phase=1, count=3)
    assert work.work_info == WorkInfo.INVALID_WORK_INFO


def test_a_loop_runs_on_a_copy_and_steps_the_throttle():
    scheduler = DynamicTileScheduler((3, 1), [(1, 0), (2, 0)])
    work = scheduler.work_iterator()
    for _ in work:
        scheduler.throttle_signal(True)
        scheduler.throttle_signal(False)
    assert scheduler.throttle_state == PipelineState(2, index=1, phase=0, count=3)
    assert coordinates(work) == [(0, 0), (1, 0), (2, 0)]


def test_without_stages_a_block_does_only_its_own_tile():
    work = DynamicTileScheduler((2, 1), [(1, 0)], num_stages=0).work_iterator()
    assert [next(work, None), next(work, None)] == [WorkInfo(0, 0), None]
    assert work.consumer_state == PipelineState(0)


def test_a_schedule_is_named_in_any_letter_case():
    assert MatmulSchedule.parse("Tile2D") is MatmulSchedule.TILE2D
