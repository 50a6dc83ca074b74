"""Attention in the simulator, against float64."""

import re
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import lowtools
from attentions import assert_close, check, compiled, operands
from lowdialect.errors import Error
from lowdialect.sched import SummaryOp
from lowpasses.nvptx.emit.cubin import assemble, find_ptxas
from lowtools.report.replay import loop_groups, replay
from sampling import sampled, slow

SMALL = {"tile": (64, 64, 64), "grid": (2, 1)}
UNPIPELINED = {"tile": (64, 32, 32), "grid": (2, 1), "strategy": "identity"}
OPTIONS = {
    **dict.fromkeys(("sm_90a", "gfx942", "gfx950", "gfx1100", "gfx1201"), SMALL),
    "gfx11-generic": UNPIPELINED,
}
HOPPER = "target=sm_90a grid=2,1 "


def attend(arrays, target, options, **attending):
    q, k, v, out = arrays
    lowtools.attention(q, k, v, target=target, out=out, **attending, **options)
    assert_close(out, q, k, v, **attending)
    return out


@pytest.mark.parametrize("target", sampled(OPTIONS, quick=["sm_90a"]))
class TestKnownFaults:
    def test_keys_past_the_end_weigh_nothing_and_only_real_rows_are_written(self, target):
        arrays = operands(100, 100)
        arrays[0][...], arrays[1][...] = -np.abs(arrays[0]), np.abs(arrays[1])  # Zero would win.
        out = attend(arrays, target, OPTIONS[target])
        storage = out.base.view(np.uint8)
        end = out.ctypes.data - storage.ctypes.data + out.size * out.itemsize
        assert np.isnan(storage[end : end + 3 * 128].view(out.dtype).astype("f4")).all()

    def test_the_mask_is_aligned_bottom_right(self, target):
        attend(operands(64, 192), target, OPTIONS[target], causal=True)

    def test_rows_with_no_visible_key_are_zeros(self, target):
        out = attend(operands(96, 32), target, OPTIONS[target], causal=True).astype("f4")
        assert not out[0, 0, :64].any() and out[0, 0, 64:].any(axis=1).all()

    def test_hidden_tiles_of_keys_are_skipped(self, target):
        q, k, v, out = operands(128, 128)
        v[:, :, 64:] = np.nan  # Even a weight of zero would spread this.
        lowtools.attention(q, k, v, True, target=target, out=out, **OPTIONS[target])
        assert_close(*(each[:, :, :64] for each in (out, q, k, v)), causal=True)


@pytest.mark.each_value_once
@pytest.mark.parametrize("lengths", [(1, 1), (1, 300), (65, 63), (330, 130)])
@pytest.mark.parametrize("causal", [False, True])
def test_one_kernel_takes_any_lengths(lengths, causal):
    attend(operands(*lengths, batch=2), "sm_90a", SMALL, causal=causal)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (HOPPER, {"depth": 128, "heads": (2, 1), "dtype": "f16"}),
        slow(HOPPER + "tile=128,176,128", {"depth": 128, "out": "f32"}),
        (HOPPER + "tile=64,32,64 strategy=identity stages=1", {}),
        ("target=sm_80 tile=64,32,32 grid=2,1", {"dtype": "f16", "heads": (4, 2)}),
        slow("target=sm_100a tile=64,32,64 grid=2,1", {}),
        slow("target=gfx942", {"depth": 128, "dtype": "f16"}),
        slow("target=gfx950", {"depth": 128, "heads": (2, 1)}),
    ],
)
@pytest.mark.every_other
def test_plans(options, problem):
    check(operands(130, 180, **problem), options, causal=True)


@pytest.mark.parametrize("scale", [-0.3, 0.0, slow(40.0)])
@pytest.mark.every_other
def test_any_scale(scale):
    check(operands(40, 70), HOPPER + "tile=64,32,64", causal=True, scale=scale)


def test_heads_may_be_interleaved_and_a_batch_shared():
    q, k, v = (each.swapaxes(1, 2) for each in operands(2, 2, heads=(70, 90), batch=2)[:3])
    k = np.broadcast_to(k[:1], k.shape)
    assert_close(lowtools.attention(q, k, v, **SMALL), q, k, v)


def test_operands_that_no_bulk_copy_takes():
    q, k, v, _ = operands(33, 45, depth=129)
    q, k, v = q[..., 1::2], k[..., 1:65], np.ascontiguousarray(v[..., :64].swapaxes(2, 3))
    out = lowtools.attention(q, k, v := v.swapaxes(2, 3), tile=(32, 16, 64))
    assert_close(out, q, k, v)


def test_no_keys_give_zeros_and_no_queries_nothing():
    assert not lowtools.attention(*operands(5, 0)[:3], **SMALL).astype("f4").any()
    assert lowtools.attention(*operands(0, 5)[:3], **SMALL).shape == (1, 1, 0, 64)


@cache
def deep_kernel(target):
    return check(operands(70, 70, depth=128), f"target={target} warps=8,1", causal=True)


@pytest.mark.skipif(find_ptxas() is None, reason="needs ptxas")
def test_hopper_neither_spills_nor_serialises_at_depth_128():
    cubin = assemble(deep_kernel("sm_90a").assembly, "sm_90a")
    assert (cubin.spilled_bytes, cubin.warnings) == (0, ())


def test_the_timeline_shows_softmax_under_both_products():
    module = compiled(operands(8, 4096, depth=128), "target=sm_90a warps=8,1").module
    summary, _ = next(op for op in module.walk() if isinstance(op, SummaryOp)).read()
    events = [event for track in replay(summary, loop_groups(summary)[0], 6) for event in track]

    def overlap(first, second):
        spans = ([e for e in events if e.step.name == name] for name in (first, second))
        return any(a.start < b.end and b.start < a.end for a, b in product(*spans))

    assert overlap("exp", "pv") and overlap("total", "qk")


@pytest.mark.parametrize("target", ["gfx1100", slow("gfx11-generic")])
@pytest.mark.slow
def test_rdna_assembles_without_spills_at_depth_128(target):
    kernel = deep_kernel(target)
    assert re.search(r"private_segment_fixed_size:? 0", kernel.assembly)
    assert "scratch_" not in kernel.assembly
    try:
        assert kernel.binary.startswith(b"\x7fELF")
    except Error as error:
        if "install" not in error.message:
            raise
        pytest.skip(error.message)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda q, k, v: (q[0], k, v), "q has 3 axes"),
        (lambda q, k, v: (q, k, v[:, :, 1:]), "the key length is 7 in v, but 8"),
        (lambda q, k, v: (q[:, :3], k, v), "3 query heads cannot share 2"),
        (lambda q, k, v: (q[..., :44], k[..., :44], v[..., :44]), "head_dim is 44"),
        (lambda q, k, v: (q, k.astype("f2"), v), "all be f16 or all bf16"),
        (lambda q, k, v: (q, k[:, :, ::-1], v), "k has negative strides"),
        (lambda q, k, v: (q, k, v, False, float("nan")), "scale is nan"),
    ],
)
def test_bad_calls_are_refused(change, message):
    with pytest.raises(Error, match=message):
        lowtools.attention(*change(*operands(8, 8, heads=(4, 2))[:3]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("tile=128,256,128", "registers a thread"),
        ("stages=4 tile=128,128,128", "bytes of shared memory"),
        ("tile=128,40,128", "must be a multiple of 16; use 48"),
        ("warps=4,2", "must end in 1"),
        ("warps=0,1", "warps=0,1 must be positive"),
        ("split_k=2", "attention has no option split_k"),
    ],
)
def test_bad_plans_are_refused(options, message):
    with pytest.raises(Error, match=message):
        compiled(operands(8, 8, depth=128), f"target=sm_90a {options}")


def test_tuning_is_refused_before_a_gpu_is_needed():
    example = Path(__file__).parents[2] / "examples" / "attention.mlir"
    with pytest.raises(Error, match="only matmuls can be tuned") as refusal:
        lowtools.compile(example, target="sm_90a", tune=True)
    assert refusal.value.position.file == str(example)
