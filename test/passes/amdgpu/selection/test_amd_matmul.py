"""Generated AMD kernels, with their registers allocated, against NumPy."""

import json
import re
from itertools import product

import numpy as np
import pytest

import lowtools
from lowdialect import low
from lowdialect.dtypes import numpy_dtype
from lowdialect.low.amdgpu.inputs import kernarg_layout
from lowdialect.sim.grid import Settings
from lowdialect.sim.ordering import Fault
from lowpasses.amdgpu.backend.statistics import statistics
from lowtools.text import parse, print_ir, run_pipeline
from products import check, compile_and_check, compiled, operands, source
from sampling import sampled, slow
from targets.amdgpu.snippets import needs_llvm

CDNA, RDNA = ("gfx942", "gfx950"), ("gfx1100", "gfx11-generic", "gfx1201")
FAMILIES = ("gfx942", "gfx950", "gfx1100", "gfx1201")
ROW_MAJOR = ("mk", "kn", "mn")
LAYOUTS = (("mk", "nk", "mn"), ROW_MAJOR, ("km", "kn", "mn"), ("km", "nk", "nm"))
STRUCTURES = {
    "single_buffer": "tile=32,32,32 warps=2,1",
    "multistage": "tile=32,32,32 warps=1,2 stages=3",
    "four_wave": "tile=64,64,32",
    "ping_pong": "tile=64,128,32",
}
PLANS = [*product(CDNA, STRUCTURES), *product(RDNA, ("single_buffer", "multistage"))]
# Each plan has each operand both ways round, and each target has all four layouts.
CASES = [(*plan, axes) for n, plan in enumerate(PLANS) for axes in LAYOUTS[n % 2 :: 2]]
SMALL = "tile=32,32,32 warps=2,1 split_k=1"


def kernel_of(kernel):
    return next(op for op in kernel.module.ops if isinstance(op, low.KernelDefOp))


@pytest.mark.each_value_once
@needs_llvm
@pytest.mark.parametrize(("target", "structure", "axes"), CASES, ids=str)
def test_each_structure_and_layout_links_and_is_right(target, structure, axes):
    """One kernel for `?` sizes runs a whole tile, and a ragged one."""
    options = f"target={target} structure={structure} {STRUCTURES[structure]} schedule=none"
    dtype = "f16" if axes[0] == "km" else "bf16"
    problem = {"axes": axes, "dtype": dtype, "out": dtype}
    kernel = compiled((0, 0, 0), options, dynamic="mnk", **problem)
    assert kernel.binary.startswith(b"\x7fELF")
    rows, cols = map(int, re.search(r"tile=(\d+),(\d+)", options).groups())
    for shape in ((rows, cols, 160), (24, 40, 40)):
        check(kernel, shape, **problem)


@pytest.mark.each_value_once
@pytest.mark.parametrize("target", FAMILIES)
@pytest.mark.parametrize(
    ("shape", "problem"),
    [
        ((65, 72, 40), {}),
        ((1, 8, 8), {"dtype": "f16", "out": "f16", "fill": None}),
        ((33, 19, 37), {"axes": ("km", "kn", "mn"), "out": "f32", "fill": 2.0}),
        ((18, 34, 66), {"axes": ROW_MAJOR, "pad": 4}),
        ((20, 24, 12), {"dtype": "f32", "out": "f32"}),
    ],
)
def test_ragged_edges_and_odd_pitches(target, shape, problem):
    compile_and_check(shape, f"target={target} {SMALL} stages=2", **problem)


def test_ragged_edges_on_the_generic_target():
    compile_and_check((1, 8, 8), f"target=gfx11-generic {SMALL} stages=2", pad=8)


@pytest.mark.parametrize("target", sampled(FAMILIES, quick=FAMILIES[::2]))
def test_operands_with_no_contiguous_axis(target):
    text = source((24, 24, 40)).replace("24x40xbf16", "24x40xbf16, strided<[?, 2]>")
    a, b, c, expected = operands((24, 24, 40))
    spread = [np.repeat(each, 2, axis=1)[:, ::2] for each in (a, b)]
    lowtools.compile(text, target=target, tile=(32, 32, 32), warps=(2, 2))(*spread, c)
    np.testing.assert_array_equal(c, expected)


@pytest.mark.parametrize("target", sampled(FAMILIES, quick=FAMILIES[1::2]))
def test_a_tile_with_fewer_vectors_than_threads(target):
    options = f"target={target} tile=16,96,32 warps=1,6 stages=2"
    compile_and_check((16, 96, 96), options, axes=("km", "nk", "mn"))


@pytest.mark.parametrize(
    "order",
    ["tile1d grid=3,1", "tile2d grid=2,2", "deepseek grid=3,1", "grouped swizzle=2 grid=4,1"],
)
def test_tile_orders_divide_at_run_time(order):
    options = f"target=gfx942 tile=16,16,32 warps=1,1 stages=1 schedule={order}"
    compile_and_check((80, 48, 32), options, dynamic="mn")


@pytest.mark.slow
def test_the_largest_tile_on_gfx950():
    options = "target=gfx950 tile=256,256,64 schedule=none split_k=1 structure="
    compile_and_check((256, 256, 192), options + "ping_pong")
    in_agprs = compile_and_check((256, 256, 192), options + "four_wave")
    assert statistics(kernel_of(in_agprs))["registers"]["agprs"] == 256


@pytest.mark.parametrize("target", sampled(FAMILIES, quick=FAMILIES[1:3]))
@pytest.mark.every_other
def test_k_shorter_than_the_pipeline(target):
    kernel = compiled((32, 32, 0), f"target={target} {SMALL} stages=5 grid=1,1", dynamic="k")
    for k in (0, 32, 64, 96, 144, 224):
        check(kernel, (32, 32, k))


def test_many_loads_to_lds_are_pending():
    options = "target=gfx950 tile=128,64,32 warps=2,2 stages=6 split_k=1"
    kernel = compile_and_check((128, 64, 256), options)
    assert max(map(int, re.findall(r"vmcnt\((\d+)\)", kernel.assembly))) >= 6


def test_carried_registers_survive_a_persistent_loop():
    options = "target=gfx942 tile=64,64,32 warps=2,2 stages=2 grid=1,1"
    compile_and_check((64, 128, 96), options, dtype="f16", out="f16")


def test_wide_stores_at_a_ragged_edge():
    options = "target=gfx950 tile=64,64,32 warps=2,2 grid=1,1"
    assert "buffer_store_dwordx4" in compile_and_check((65, 64, 32), options, out="f32").assembly


@pytest.mark.parametrize("target", sampled(FAMILIES, quick=FAMILIES[::3]))
def test_partial_sums_stay_in_f32_in_any_order(target):
    kernel = compiled((32, 32, 128), f"target={target} tile=32,32,32 warps=2,1 split_k=2")
    a, b, c, _ = operands((32, 32, 128))
    a[...], b[...] = 1, 0
    b[:, 0], b[:, 1], b[:, 64] = 256, 1, -256
    for seed in range(3):
        c[...] = np.nan
        kernel.simulate(a, b, c, settings=Settings(seed=seed))
        assert (c == 1).all()


def pitched(tmp_path, array, pitch):
    """A copy in a sparse file, so that the gaps between its rows take no memory."""
    wide = np.memmap(tmp_path / "rows", np.uint16, "w+", shape=(len(array), pitch))
    view = np.asarray(wide)[:, : array.shape[1]].view(numpy_dtype("bf16"))
    view[...] = array
    return view


@pytest.mark.each_value_once
@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
@pytest.mark.parametrize("pitch", [2**24, "?"])
def test_rows_beyond_32_bits_are_right_or_refused(tmp_path, target, pitch):
    text = source((130, 64, 32)).replace("130x32xbf16", f"130x32xbf16, strided<[{pitch}, 1]>")
    a, b, c, expected = operands((130, 64, 32))
    a = pitched(tmp_path, a, 2**24)
    lowtools.compile(text, target=target, tile=(64, 64, 32), warps=(2, 2))(a, b, c)
    np.testing.assert_array_equal(c, expected)
    with pytest.raises(lowtools.Error, match=r"offsets (on .* stop at 2\^31|allow \d+)"):
        lowtools.compile(text, target=target, tile=(128, 64, 32), warps=(2, 2))(a, b, c)


def test_static_shapes_take_one_pointer_for_each_memref():
    text = source((32, 32, 32)).replace("@matmul(", "@matmul(%unused: memref<4xf32>, ")
    slots = kernarg_layout(kernel_of(lowtools.compile(text, target="gfx942")))
    assert slots == [(8 * number, 8, True) for number in range(4)]


@pytest.mark.parametrize("target", ["gfx950", slow("gfx11-generic")])
def test_narrow_masked_accesses_fit_the_registers(target):
    """Shared and hoisted, their offsets and masks would take more registers than there are."""
    options = f"target={target} tile=48,32,32 warps=1,1 stages=2 align=2 grid=2,1"
    compile_and_check((49, 33, 67), options, dynamic="mnk", fill=None)


def test_hints_reach_the_instruction_scheduler():
    module = parse(source((32, 32, 32)))
    run_pipeline(module, f"low-compile{{target=gfx942 {SMALL} schedule=none until=sched}}")
    hints = "sched.set_prio 2\nsched.schedule_barrier\nsched.group_barrier mma 1\n"
    text = re.sub(r'(?m)^(?= *sched\.write "write0")', hints, print_ir(module))
    selected = parse(text)
    run_pipeline(selected, "sched-to-low")
    assert re.search(r"s_setprio 2\s+low.schedule.fence\s+sched_group_barrier", print_ir(selected))
    check(lowtools.compile(text), (32, 32, 32))


def survivors(kernel, pattern, run):
    """The instructions that match, and without which `run` finds no fault."""
    run()
    ops = [op for op in kernel_of(kernel).walk() if re.search(pattern, getattr(op, "key", ""))]
    assert ops
    for op in ops:
        block, following = op.parent, op.next_op
        block.detach_op(op)
        try:
            run()
            yield op.key
        except Fault:
            pass
        block.insert_op_before(op, following)


@pytest.mark.parametrize(("target", "stages"), [slow("gfx942", 1), ("gfx950", 2), ("gfx1100", 2)])
@pytest.mark.every_other
def test_every_wait_barrier_and_nop_is_needed(target, stages):
    shape = 32, 64, 128
    options = f"target={target} tile=32,32,32 warps=1,2 stages={stages} grid=1,1 split_k=1"
    kernel = compiled(shape, options, axes=ROW_MAJOR)
    ordering = "s_waitcnt|s_barrier|s_nop"
    assert not list(survivors(kernel, ordering, lambda: check(kernel, shape, axes=ROW_MAJOR)))


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
def test_split_k_needs_each_of_its_cache_controls(target):
    kernel = compiled((16, 16, 64), f"target={target} tile=16,16,32 warps=1,1 split_k=2")
    assert not list(survivors(kernel, "wbl2|_inv|vscnt", lambda: check(kernel, (16, 16, 64))))


def test_a_barrier_before_its_wait_is_a_race():
    options = "target=gfx942 tile=64,64,32 warps=2,2 stages=2 split_k=1"
    kernel = compile_and_check((64, 64, 128), options, dtype="f16", out="f16")
    ops = [op for op in kernel_of(kernel).walk() if isinstance(op, low.RowOp)]
    barrier = next(op for op in ops if op.key == "amdgpu.s_barrier" and "waitcnt" in op.prev_op.key)
    barrier.parent.insert_op_after(barrier.parent.detach_op(barrier.prev_op), barrier)
    with pytest.raises(Fault, match="race"):
        check(kernel, (64, 64, 128), dtype="f16", out="f16")


@pytest.mark.parametrize(
    ("options", "triton_instructions", "triton_waves"),
    [
        ("target=gfx942 tile=128,128,64 warps=2,2 stages=1", 97, 2),
        ("target=gfx950 tile=128,128,64 warps=2,2 stages=2", 83, 2),
        ("target=gfx1100 tile=128,128,32 warps=4,2 stages=1 strategy=identity", 83, 12),
    ],
)
def test_the_main_loop_is_lean(options, triton_instructions, triton_waves):
    kernel = compiled((4096,) * 3, f"{options} schedule=none", axes=ROW_MAJOR)
    found = json.loads(json.dumps(statistics(kernel_of(kernel))))
    assert found["main_loop"]["non_mma"] < triton_instructions
    assert found["occupancy"]["waves_per_simd"] >= triton_waves
    conflicts = found["lds_bank_conflicts"]
    assert conflicts["accesses"] and not conflicts["extra_passes"] + conflicts["not_analysed"]


@pytest.mark.parametrize(("depth", "has_conflicts"), [(64, False), (96, True)])
def test_reported_conflicts_are_those_of_a_run(depth, has_conflicts):
    """Rows of 192 bytes lie in panels of 64, and one write spans two of them."""
    kernel = compiled((32, 32, depth), f"target=gfx942 tile=32,32,{depth} warps=2,1 stages=1")
    seen = {}

    def observe(wave, op, values):
        if match := re.search(r"ds_(read|write)_b(\d+)", op.key):
            size, write = int(match[2]) // 8, match[1] == "write"
            passes = wave.chip.bank_conflicts(values[0].tolist(), size, write=write)
            seen[op] = max(seen.get(op, 0), passes)

    kernel.simulate(*operands((32, 32, depth))[:3], settings=Settings(on_instruction=observe))
    reported = statistics(kernel_of(kernel))["lds_bank_conflicts"]
    assert (reported["accesses"], reported["extra_passes"]) == (len(seen), sum(seen.values()))
    assert bool(reported["extra_passes"]) == has_conflicts
