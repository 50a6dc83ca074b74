"""What makes a chain of products short on AMD: packed pairs, extrema in threes, and K's order."""

import numpy as np
import pytest

import attentions
import lowtools.language as ll
from lowdialect.dtypes import numpy_dtype
from lowpasses.amdgpu.backend.statistics import statistics

FAMILIES = ("gfx942", "gfx950", "gfx1201")


@pytest.mark.parametrize("target", FAMILIES[:2])
def test_attention_packs_its_softmax_and_has_no_bank_conflicts(target):
    arrays = attentions.operands(queries=32, keys=100)
    kernel = attentions.check(arrays, f"target={target} tile=32,32,64 warps=2,1")
    assert statistics(kernel._first_kernel)["lds_bank_conflicts"]["extra_passes"] == 0
    assert all(f"v_pk_{name}_f32" in kernel.assembly for name in ("add", "mul", "fma"))
    assert "ds_read_b64 " not in kernel.assembly


def test_causal_attention_whose_values_are_read_in_part_has_no_bank_conflicts():
    arrays = attentions.operands(queries=40, keys=50)
    kernel = attentions.check(arrays, "target=gfx942 tile=32,32,64 warps=2,1", causal=True)
    assert statistics(kernel._first_kernel)["lds_bank_conflicts"]["extra_passes"] == 0


@pytest.mark.slow
def test_a_wide_padded_head_fits_the_registers_where_operands_are_repeated():
    """The queries stay in LDS, and the values are multiplied in the narrowest strips."""
    arrays = attentions.operands(queries=20, keys=20, depth=248)
    attentions.check(arrays, "target=gfx1100 compute_units=4")


@pytest.mark.slow
def test_the_widest_head_has_a_plan_on_rdna4():
    arrays = attentions.operands(queries=20, keys=20, depth=256)
    attentions.check(arrays, "target=gfx1201 compute_units=4")


@pytest.mark.slow
def test_a_loop_gives_up_a_little_overlap_for_another_resident_block():
    arrays = attentions.operands(queries=128, keys=128, depth=128)
    kernel = attentions.compiled(arrays, "target=gfx1201 tile=128,32,128 warps=8,1")
    assert statistics(kernel._first_kernel)["occupancy"]["waves_per_simd"] >= 8


@ll.kernel
def extrema(x, largest, least, powers):
    for m in ll.grid(x.shape[0], size=(4,)):
        rows = x[m, :]
        largest[m] = ll.max(rows, axis=1)
        least[m] = ll.min(rows, axis=1)
        powers[m, :] = ll.exp2(rows)


@pytest.mark.parametrize("target", FAMILIES)
def test_extrema_and_rounded_powers_keep_every_nan_and_make_none(target):
    x = np.random.default_rng(0).integers(-9, 9, (4, 512)).astype("f4")
    x[0, :3] = np.inf, -np.inf, 3e38
    x.view("u4")[1, 2] = 0xFFFFFFFF
    x.view("u4")[2, 511] = 0x7FFFFFFF
    largest, least = np.zeros((2, 4), "f4")
    powers = np.zeros(x.shape, numpy_dtype("bf16"))
    kernel = extrema.options(target=target, warps=(1, 1)).compile(x, largest, least, powers)
    kernel(x, largest, least, powers)
    assert "3_f32" in kernel.assembly
    np.testing.assert_array_equal(largest, x.max(axis=1))
    np.testing.assert_array_equal(least, x.min(axis=1))
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(powers.astype("f4"), np.exp2(x))
