"""Stream-K and the dynamic order, in kernels of one role whose blocks never wait for each other."""

from functools import partial

import numpy as np
import pytest

import lowtools
from lowdialect.sim.grid import Settings
from lowtools.text import parse, print_ir, run_pipeline
from products import check, compiled, operands, source
from targets.amdgpu.snippets import needs_llvm

SHAPE = (40, 24, 64)
PLANS = {
    "gfx942": "tile=16,32,32 warps=1,2 structure=single_buffer",
    "gfx950": "tile=16,32,32 warps=1,2 stages=2",
    "gfx1201": "tile=16,32,32 warps=1,2 stages=2",
}


@needs_llvm
@pytest.mark.parametrize(
    ("target", "schedule"), [("gfx950", "stream_k"), *((target, "dynamic") for target in PLANS)]
)
@pytest.mark.every_other
def test_an_order_links_and_is_exact_however_blocks_take_turns(target, schedule):
    options = f"target={target} {PLANS[target]} schedule={schedule} grid=2,1"
    kernel = compiled(SHAPE, options, dynamic="mk" * (target == "gfx950"))
    assert kernel.binary.startswith(b"\x7fELF") and "atomic_add" in kernel.assembly
    settings = Settings(resident_blocks=1) if target == "gfx942" else Settings(seed=1)
    check(kernel, SHAPE, partial(kernel.simulate, settings=settings))


def test_stream_k_gives_the_same_bits_whichever_block_comes_last():
    shape = (16, 32, 192)
    options = f"target=gfx942 {PLANS['gfx942']} schedule=stream_k grid=3,1"
    kernel = compiled(shape, options, out="f32")
    a, b, c, _ = operands(shape, out="f32")
    for each in (a, b):
        each[...] = np.random.default_rng(0).normal(size=each.shape)
    results = set()
    for seed in range(3):
        kernel.simulate(a, b, c, settings=Settings(seed=seed))
        results.add(c.tobytes())
    assert len(results) == 1
    np.testing.assert_allclose(c, a.astype("f4") @ b.astype("f4").T, atol=1e-3)


def test_a_claim_that_no_barrier_passes_on_is_refused():
    module = parse(source((48, 40, 0)))
    options = f"target=gfx942 {PLANS['gfx942']} schedule=dynamic grid=4,1 until=sched"
    run_pipeline(module, f"low-compile{{{options}}}")
    lines = print_ir(module).splitlines()
    kept = [line for line in lines if not ("sched.barrier" in line and "@claim" in line)]
    assert len(kept) == len(lines) - 1
    with pytest.raises(lowtools.Error, match=r"needs a sched\.barrier"):
        lowtools.compile("\n".join(kept))
