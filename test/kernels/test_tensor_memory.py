"""Kernels of `sm_100a` whose products accumulate in tensor memory, in the simulator and `ptxas`."""

import re

import numpy as np
import pytest

import attentions
import lowtools
import lowtools.language as ll
from example_kernels import array, normal, wide
from kernels.watching import running
from lowdialect.sim import Fault
from lowpasses.nvptx.emit.cubin import assemble
from lowtools import text
from products import check, compiled
from schedules import after
from sim.small_kernels import needs_ptxas

TARGET = "target=sm_100a tensor_memory=true "
PAIRS = "tile=128,32,32 stages=2 cluster=2,1,1 "


@pytest.mark.parametrize(
    ("shape", "options", "problem"),
    [
        # Three tiles along M leave the last pair without a partner's work.
        ((260, 40, 72), PAIRS + "compute_units=2", {}),
        (
            (136, 32, 40),
            PAIRS + "schedule=none",
            {"axes": ("km", "kn", "nm"), "dtype": "f16", "out": "f16"},
        ),
        ((20, 72, 72), "tile=128,32,32 stages=2 cluster=1,2,1 schedule=dynamic", {}),
        ((144, 32, 80), "tile=256,32,64", {"dtype": "f8E4M3FN", "axes": ("km", "kn", "mn")}),
        ((20, 16, 40), "tile=128,16,16 precision=tf32", {"dtype": "f32", "out": "f32"}),
        ((20, 16, 96), "tile=128,16,32 split_k=2", {"fill": None}),
    ],
)
@pytest.mark.every_other
def test_a_ragged_product_is_exact_in_any_order_of_warps(shape, options, problem):
    kernel = compiled(shape, TARGET + options, **problem)
    assert ("cta_group::2" in kernel.assembly) == options.startswith(PAIRS)
    for seed in (None, 1):
        check(kernel, shape, running(kernel, seed=seed), **problem)


@pytest.mark.parametrize(("columns", "group"), [(32, 2), (48, 1)])
def test_a_pair_multiplies_i8_only_in_steps_of_32_columns(columns, group):
    options = f"{TARGET}tile=128,{columns},32 cluster=2,1,1"
    kernel = compiled((256, 96, 32), options, dtype="i8", out="i32", fill=0)
    assert f"tcgen05.mma.cta_group::{group}.kind::i8" in kernel.assembly


def test_a_sum_of_no_products_is_zero():
    check(compiled((20, 16, 0), TARGET + "tile=128,16,16", dynamic="k"), (20, 16, 0))


@pytest.mark.slow
def test_attention_is_right_where_some_queries_see_no_key():
    arrays = attentions.operands(queries=168, keys=36, depth=16)
    options = TARGET + "tile=128,16,16 grid=1,1"
    kernel = attentions.check(arrays, options, lambda k: running(k, seed=2), causal=True)
    assert "mma.sync" not in kernel.assembly
    hasty = re.sub(r".*tcgen05_wait_st.*\n", "", text.print_ir(kernel.module))
    with pytest.raises(Fault, match=r"(?s)tcgen05\.st.*no wait has covered"):
        lowtools.compile(hasty)(*arrays)


@ll.kernel
def decayed(x, w, start, decay, out):
    for m, n in ll.grid(*out.shape):
        first = start[m, n]
        second = ll.zeros((m, n))
        for k in ll.tiles(x.shape[1]):
            first = first * decay[m][:, None] + x[m, k] @ w[k, n]
            second = second * decay[m][:, None] + x[m, k] @ (w[k, n] * 2).astype(x.dtype)
        out[m, n] = first + second


def test_only_a_sum_from_zero_is_scaled_in_tensor_memory():
    x, w, start, decay = normal(20, 48), normal(48, 16), normal(20, 16, dtype="f4"), normal(20)
    expected = wide(start)[0]
    for k in range(0, 48, 16):
        expected = expected * wide(decay)[0][:, None]
        expected += 3 * np.matmul(*wide(x[:, k : k + 16], w[k : k + 16]))
    out = array(np.zeros(expected.shape), "f4")
    options = {"target": "sm_100a", "tensor_memory": True, "tile": (128, 16, 16), "grid": (1, 1)}
    decayed.options(**options)(x, w, start, decay, out)
    np.testing.assert_allclose(out, expected, 0, 1e-4 * np.abs(expected).max())
    logical = f"low-compile{{{TARGET}tile=128,16,16 until=logical}}"
    module = after(logical, str(decayed.ir(x, w, start, decay, out)))
    assert text.print_ir(module).count("sched.store_back") == 1


@ll.kernel
def late_then_early(x, w, v, out):
    for m in ll.grid(x.shape[0]):
        acc = ll.zeros((m, 16))
        for k in ll.tiles(x.shape[1]):
            doubled = (x[m, k] * 2).astype(x.dtype) @ w[k, :]
            acc = ll.maximum(acc, doubled * (x[m, k] @ v[k, :]))
        out[m, :] = acc


def test_a_product_is_not_issued_ahead_of_one_whose_ring_it_shares():
    x, w, v = normal(20, 32), normal(32, 16), normal(32, 16)
    steps = [wide(x[:, k : k + 16], w[k : k + 16], v[k : k + 16]) for k in (0, 16)]
    expected = np.max([2 * (a @ b) * (a @ c) for a, b, c in steps], axis=0).clip(0)
    out = array(np.zeros(expected.shape), "f4")
    options = {"tensor_memory": True, "tile": (128, 16), "stages": 2, "compute_units": 1}
    late_then_early.options(target="sm_100a", **options)(x, w, v, out)
    np.testing.assert_allclose(out, expected, 0, 1e-4 * expected.max())


@ll.kernel
def squared(x, w, out):
    for m, n in ll.grid(*out.shape):
        rows = x[m, :]
        columns = w[:, n]
        out[m, n] = (rows * rows).astype(x.dtype) @ (columns * columns).astype(x.dtype)


def test_many_tiles_with_nothing_for_a_loader_are_not_claimed():
    x, w, out = normal(4096, 32), normal(32, 4096), array(np.zeros((4096, 4096)), "f4")
    planned = after(f"low-compile{{{TARGET}until=tile}}", str(squared.ir(x, w, out)))
    assert "tensor_memory = true" in text.print_ir(planned)


@needs_ptxas
def test_the_default_plan_of_a_large_product_is_bound_by_its_multiply():
    kernel = compiled((8192, 8192, 8192), "target=sm_100a")
    summary = text.print_ir(kernel.module)
    assert "tile = [128, 256, 64], warps = [4, 1], stages = 6" in summary
    # 128 x 256 x 64 in each block, at 4096 multiply-adds a cycle.
    assert re.search(r"ii = 512\b.*res_mii = 512\b.*mma_unit = 512\b", summary)
    assert re.search(r"tcgen05.alloc.cta_group::2\S+ \S+ 512;", kernel.assembly)
    assert "clusterlaunchcontrol.try_cancel" in kernel.assembly
    cubin = assemble(kernel.assembly, "sm_100a")
    assert (cubin.warnings, cubin.spilled_bytes) == ((), 0)


@needs_ptxas
def test_attention_does_not_spill():
    arrays = attentions.operands(1024, 1024, depth=128, heads=(4, 4))
    kernel = attentions.compiled(arrays, "target=sm_100a", causal=True)
    cubin = assemble(kernel.assembly, "sm_100a")
    assert "tcgen05.st" in kernel.assembly
    assert (cubin.warnings, cubin.spilled_bytes) == ((), 0)


@pytest.mark.parametrize(
    ("options", "problem", "reason"),
    [
        ("tile=64,32,32", {}, "needs a tile whose M is a multiple of 128"),
        ("tile=128,32,32 warps=4,2", {}, "warps=4,1"),
        ("tile=128,32,32", {"pad": 4}, "%a is aligned to 8 bytes only"),
    ],
)
def test_a_fallback_has_its_reason(options, problem, reason):
    kernel = compiled((128, 32, 32), f"target=sm_100a {options}", **problem)
    assert "mma.sync" in kernel.assembly and "tcgen05" not in kernel.assembly
    assert re.search(f'accumulate in registers: [^"]*{reason}', text.print_ir(kernel.module))
    with pytest.raises(lowtools.Error, match=reason):
        compiled((128, 32, 32), TARGET + options, **problem)
