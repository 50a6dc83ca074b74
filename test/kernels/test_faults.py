"""The ways in which kernel compilers are known to go wrong, tried on the NVIDIA targets.

`check` demands NumPy's exact result, with NaN in outputs and padding beforehand. The simulator
adds that nothing races, hangs, or is touched outside an operand.
"""

import mmap
from functools import cache
from itertools import product

import numpy as np
import pytest
from ml_dtypes import bfloat16
from numpy.lib.stride_tricks import as_strided

import lowtools
from kernels.watching import TILE, flat, in_tiles, small, watch
from lowdialect.sim import Fault
from lowtools import text
from products import aligned, check, operands

AMPERE = {"target": "sm_80", "tile": (32, 32, 32), "warps": (2, 1), "structure": "multistage"}


def cells(*counts):
    return list(product(*map(range, counts)))


# Pipelines, waits and barriers. Deleted waits and fences are tried in test/sim.


@cache
def any_depth(target):
    options = AMPERE if target == "sm_80" else {}
    return small((64, 32, 0), dynamic="k", stages=5, grid=(2, 1), **options)


@pytest.mark.parametrize("steps", [0, 1, 2, 4, 5, 6])
def test_k_shorter_than_the_pipeline_at_run_time(steps):
    assert flat(watch(any_depth("sm_90a"), in_tiles(1, 1, steps)).loads) == cells(1, 1, steps)
    check(any_depth("sm_80"), (64, 32, 32 * steps))


@pytest.mark.parametrize("steps", [0, 1, 3])
def test_k_shorter_than_the_pipeline_adds_to_the_output(steps):
    rows = 32 if steps else 1  # With no K, each element of the output is a work item.
    shape, adding = (2 * rows, 32, TILE[2] * steps), {"fill": None}
    kernel = small(shape, stages=5, grid=(2, 1), problem=adding)
    assert flat(watch(kernel, shape, problem=adding).loads) == cells(1, 1, steps)
    shape = (rows, 32, 32 * steps)
    check(small(shape, stages=5, grid=(2, 1), problem=adding, **AMPERE), shape, **adding)


@pytest.mark.parametrize(("stages", "depth"), [(4, 72), (4, 80), (3, 56)])
def test_the_remainder_of_k_meets_the_ring_size(stages, depth):
    shape, padded = (64, 32, depth), {"pad": 8}
    kernel = small(shape, stages=stages, problem=padded)
    assert flat(watch(kernel, shape, problem=padded).loads) == cells(1, 1, stages + 1)


def test_a_stage_released_under_a_running_multiply_is_rejected():
    shape = in_tiles(1, 1, 6)
    finished = text.print_ir(small(shape).module)
    check(lowtools.compile(finished), shape)
    early = lowtools.compile(finished.replace("wgmma_wait_group 1", "wgmma_wait_group 2"))
    with pytest.raises(Fault, match=r"tma.load.* overwrites .*wgmma.* read; no wait has covered"):
        check(early, shape)


@pytest.mark.parametrize(("stages", "steps"), [(2, 3), (3, 1), (3, 4), (4, 7)])
def test_no_phase_is_lost_between_persistent_tiles(stages, steps):
    shape = in_tiles(3, 2, steps)
    kernel = small(shape, stages=stages, grid=(2, 1))
    assert flat(watch(kernel, shape, seed=steps).loads) == cells(3, 2, steps)


# Tile schedules, clusters and splits of K.


@pytest.mark.each_value_once
@pytest.mark.parametrize(
    ("swizzle", "raster_dim", "blocks"), [(2, 0, 3), (2, 1, 17), (8, 0, 17), (8, 1, 3)]
)
@pytest.mark.parametrize("schedule", ["grouped", "dynamic"])
def test_a_swizzle_neither_drops_nor_repeats_tiles(schedule, swizzle, raster_dim, blocks):
    shape = in_tiles(3, 5, 1)
    order = {"schedule": schedule, "swizzle": swizzle, "raster_dim": raster_dim}
    assert flat(watch(small(shape, grid=(blocks, 1), **order), shape).stores) == cells(3, 5)


@pytest.mark.parametrize(
    ("tiles", "cluster", "grid"),
    [((5, 1), (2, 1, 1), (2, 2)), ((1, 3), (1, 2, 1), (2, 1)), ((3, 1), (2, 2, 1), (2, 2))],
)
def test_a_cluster_with_a_missing_partner(tiles, cluster, grid):
    shape = in_tiles(*tiles, 3)
    kernel = small(shape, cluster=cluster, grid=grid)
    assert ".multicast" in kernel.assembly
    loads = watch(kernel, shape, seed=0).loads
    for x, y in cells(*grid):
        assert len(loads[x, y]) == len(loads[x - x % cluster[1], y - y % cluster[0]])


@pytest.mark.parametrize(("steps", "blocks"), [(16, 7), (9, 20), (13, 3), (3, 4)])
@pytest.mark.slow
def test_stream_k_with_few_tiles(steps, blocks):
    shape = (16, 64, 16 * steps)
    seen = watch(small(shape, schedule="stream_k", grid=(blocks, 1)), shape)
    assert (flat(seen.loads), flat(seen.stores)) == (cells(1, 2, steps), cells(1, 2))


@pytest.mark.parametrize(
    "options",
    [
        {"split_k": 2, "grid": (2, 1)},
        {"split_k": 2, "schedule": "none"},
        {"schedule": "stream_k", "grid": (2, 1)},
        {"split_k": 2, **AMPERE},
    ],
    ids=str,
)
def test_partial_sums_are_not_rounded_early(options):
    """257 has no bf16 form, so a first half that is rounded leaves 0."""
    a, b, c, _ = operands(shape := (64, 32, 256))
    a[...], b[...] = 1, 0
    b[:, [0, 1, 128]] = 256, 1, -256
    small(shape, **options)(a, b, c)
    assert (c == 1).all()


# Shapes, addresses and launches.


@pytest.mark.each_value_once
@pytest.mark.parametrize("shape", [(65, 72, 40), (1, 8, 8), (63, 33, 17)])
@pytest.mark.parametrize("target", ["sm_80", "sm_90a", "sm_100a"])
def test_ragged_edges(target, shape):
    check(small(shape, target=target, problem={"pad": 8}), shape, pad=8)


@pytest.mark.parametrize("depth", [36, 34, 35])
def test_a_pitch_that_tma_cannot_take_gets_another_path(depth):
    kernel = small(shape := (64, 32, depth), problem={"dtype": "f16", "out": "f16"})
    check(kernel, shape, dtype="f16", out="f16")
    assert "cp.async.bulk.tensor.2d.shared" not in kernel.assembly


def test_a_plan_that_needs_tma_names_the_operand_and_the_rule():
    with pytest.raises(lowtools.Error, match=r"(?s)(?=.*%a\b)(?=.*\b16\b)"):
        small((128, 32, 36), cluster=(2, 1, 1))


@pytest.mark.parametrize("offset", [2, 8])
def test_the_address_is_checked_at_launch(offset):
    a, b, c, expected = operands(shape := in_tiles(1, 1, 2))
    shifted = aligned(a.shape, a.dtype, offset)
    shifted[...] = a
    with pytest.raises(lowtools.Error, match=rf"address of a, 0x\w+{offset}, .* 16-byte"):
        small(shape)(shifted, b, c)
    small(shape, align=(offset, 16, 16))(shifted, b, c)
    np.testing.assert_array_equal(c, expected)


def test_a_run_time_pitch_is_checked_at_launch():
    with pytest.raises(lowtools.Error, match=r"row pitch of a, 72 bytes, .* 16-byte"):
        check(any_depth("sm_90a"), (64, 32, 36))


def spread_out(array, pitch):
    """A copy whose rows lie `pitch` elements apart. Only the pages that hold them are real."""
    span = mmap.mmap(-1, len(array) * pitch * array.itemsize, flags=mmap.MAP_PRIVATE)
    words = as_strided(np.frombuffer(span, np.uint16), array.shape, (2 * pitch, 2))
    (spread := words.view(bfloat16))[...] = array
    return spread


@pytest.mark.each_value_once
@pytest.mark.parametrize("which", range(3), ids=list("abc"))
@pytest.mark.parametrize(
    "options",
    [{"tile": TILE, "warps": (4, 1)}, AMPERE, {**AMPERE, "align": (2, 2, 2)}],
    ids=["tma", "cp.async", "registers"],
)
def test_offsets_past_32_bits(options, which):
    """With a pitch of 2^26 elements, row 32 starts at element 2^31, which is byte 2^32."""
    *arrays, expected = operands((34, 40, 32))
    arrays[which] = spread_out(arrays[which], 2**26)
    lowtools.matmul(arrays[0], arrays[1].T, arrays[2], split_k=1, grid=(2, 1), **options)
    np.testing.assert_array_equal(arrays[2], expected)
