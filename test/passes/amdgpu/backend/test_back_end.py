import shutil
from pathlib import Path

import numpy as np
import pytest

from lowdialect import low
from lowdialect.algorithms.flow import loops
from lowdialect.diagnostics import OpError
from lowdialect.low.amdgpu.placed import registers_used
from lowdialect.sim.launch import simulate_raw
from lowdialect.sim.ordering import Fault
from lowpasses.amdgpu.backend.functions import BlockGraph
from lowpasses.amdgpu.backend.pipeline import BACK_END
from lowpasses.amdgpu.backend.statistics import statistics
from lowpasses.amdgpu.emit.assembly import assemble, emit_assembly, target_id
from lowtools.text import parse, print_ir, run_pipeline
from passes.amdgpu.backend.virtual_kernels import (
    BF16_ONES,
    SETS,
    Kernel,
    RandomKernel,
    matmul_shaped,
    outputs,
)
from sampling import sampled

TWICE = (Path(__file__).parent / "Inputs" / "twice.loom").read_text()
# The header is the example in Loom's documentation of `low.kernel.def`.
EMPTY_MATMUL = """
amdgpu.target<gfx11-generic> @gfx11_generic
low.kernel.def target<amdgpu.gfx11.generic.core>(@gfx11_generic) export("matmul")
    workgroup_size(16, 4, 1)
    @matmul(%lhs: reg<amdgpu.sgpr x4>, %rhs: reg<amdgpu.sgpr x4>, %out: reg<amdgpu.sgpr x4>) {
  low.return
}
"""
SMALL_BF16 = 0x3F803F80
"""Keeps random words from being infinities and NaNs."""


def after(module, pipeline):
    run_pipeline(module, pipeline)
    return module


def kernel_of(module):
    return module.body.block.last_op


def keys(ops):
    return [op.key.removeprefix("amdgpu.") for op in ops if isinstance(op, low.RowOp)]


@pytest.mark.skipif(not shutil.which("llvm-mc-22"), reason="needs llvm-mc-22 and ld.lld-22")
@pytest.mark.parametrize("text", [TWICE, EMPTY_MATMUL], ids=["twice", "matmul"])
def test_hand_written_kernels_become_code_objects(text):
    module = after(parse(text), "amdgpu-finish")
    binary = assemble(emit_assembly(module), target_id(module))
    assert binary.startswith(b"\x7fELF")
    assert f"{kernel_of(module).exported_name}.kd".encode() in binary


def test_twice_doubles_its_buffer():
    data = np.arange(64, dtype=np.float32)
    simulate_raw(kernel_of(after(parse(TWICE), "amdgpu-finish")), (1, 1, 1), [data])
    assert data.tolist() == list(range(0, 128, 2))


def test_unpacked_ids_and_wide_scalars_arrive():
    arguments = {"n": low.reg("amdgpu.sgpr"), "wide": low.reg("amdgpu.sgpr", 2)}
    b = low.FunctionBuilder.kernel("k", SETS["gfx1100"], arguments, workgroup_size=(4, 2, 2))
    x, y, z = (b.live_in(f"amdgpu.workitem_id.{axis}") for axis in "xyz")
    row = b.value("amdgpu.v_lshl_add_u32.shift_imm", z, y, shift=1)
    flat = b.value("amdgpu.v_lshl_add_u32.shift_imm", row, x, shift=2)
    at = b.value("amdgpu.v_lshlrev_b32.src0_inline", flat, imm32=2)
    total = b.value("amdgpu.v_add3_u32", b.arguments[0], b.slice(b.arguments[1], 1), flat)
    b.op("amdgpu.global_store_b32_saddr", at, total, b.resource(1, low.reg("amdgpu.sgpr", 2)))
    b.resource(0, low.reg("amdgpu.sgpr", 2))
    b.return_()
    module = after(parse(print_ir(b.function)), "amdgpu-finish")
    data = np.zeros(16, np.uint32)
    simulate_raw(kernel_of(module), (1, 1, 1), [np.zeros(1), data, 100, 2000 << 32])
    assert data.tolist() == list(range(2100, 2116))


@pytest.mark.parametrize("seed", sampled(range(20, 28), quick=range(20, 23)))
@pytest.mark.parametrize("chip", SETS)
def test_random_kernels_store_the_same_virtual_and_finished(chip, seed):
    module = after(RandomKernel(chip, seed).finish(), "amdgpu-lower-abi")
    expected = outputs(module)
    emit_assembly(after(module, "amdgpu-finish"))
    assert expected.any()
    assert np.array_equal(outputs(module), expected)


def test_the_text_after_any_pass_compiles_to_the_same_kernel():
    expected = emit_assembly(after(matmul_shaped("gfx942", 2, 1), "amdgpu-finish"))
    module = matmul_shaped("gfx942", 2, 1)
    for each in BACK_END:
        text = print_ir(after(module, each.name))
        assert emit_assembly(after(parse(text), "amdgpu-finish")) == expected, each.name


def innermost_loops(kernel):
    flow = BlockGraph(kernel)
    bodies = list(loops(flow.successors).values())
    inner = (body for body in bodies if not any(other < body for other in bodies))
    return [keys(op for number in body for op in flow.blocks[number].ops) for body in inner]


@pytest.mark.parametrize(
    ("chip", "rows", "columns", "agprs"),
    [("gfx942", 4, 4, 0), ("gfx950", 8, 8, 256), ("gfx1100", 2, 4, 0)],
)
def test_a_matmul_keeps_its_accumulators_in_place(chip, rows, columns, agprs):
    module = after(matmul_shaped(chip, rows, columns, threads=128, depth=1), "amdgpu-lower-abi")
    expected = outputs(module, n=2, mask=SMALL_BF16)
    kernel = kernel_of(after(module, "amdgpu-finish"))
    assert registers_used(kernel)["amdgpu.agpr"] == agprs
    assert len(innermost_loops(kernel)) == 2
    for loop in innermost_loops(kernel):
        assert not [key for key in loop if "mov" in key or "accvgpr" in key or "nop" in key]
    assert np.array_equal(outputs(module, n=2, mask=SMALL_BF16), expected)


@pytest.mark.parametrize(("rows", "columns"), [(2, 2), (3, 2), (4, 3), (4, 4), (6, 4)])
def test_scheduling_costs_no_occupancy(rows, columns):
    def waves(pipeline):
        kernel = kernel_of(after(matmul_shaped("gfx942", rows, columns), pipeline))
        return statistics(kernel)["occupancy"]["waves_per_simd"]

    assert waves("amdgpu-finish") >= waves("amdgpu-lower-abi,amdgpu-allocate")


def test_a_large_workgroup_has_fewer_registers_for_each_thread():
    message = r"\d+ VGPRs are live here, but each of 1024 threads can have 128; use a smaller tile"
    with pytest.raises(OpError, match=message):
        after(matmul_shaped("gfx950", 8, 4, threads=1024), "amdgpu-finish")


def exchange_and_multiply(chip):
    """Two waves swap what they load through LDS. No wait is written, and hazards are close."""
    k = Kernel(chip, threads=128)
    k.b.storage(128 * 16, 16)
    for_later = k.load(k.s_mov_b32(imm32=2048))
    k.ds_write_b128(k.at, k.load(k.v_readfirstlane_b32(k.v_mov_b32(imm32=0))))
    k.barrier()
    theirs = k.ds_read_b128(k.op("v_xor_b32.lit", k.at, imm32=64 * 16))
    k.b.insert(low.FenceOp())
    ones = k.b.concat([k.v_mov_b32(imm32=BF16_ONES)] * k.units("a"))
    acc = k.mma(ones, ones, k.b.concat([theirs] * (k.units("acc") // 4)))
    k.store(k.b.slice(acc, 0, 4), 0)
    k.b.insert(low.FenceOp())
    root = k.v_sqrt_f32(k.b.slice(for_later, 0))
    k.store(k.b.concat([k.v_add_f32(root, root)] * 4), 1)
    return after(k.finish(), "amdgpu-finish")


@pytest.mark.parametrize("chip", SETS)
def test_removing_any_wait_barrier_or_nop_is_a_fault(chip):
    module = exchange_and_multiply(chip)
    outputs(module)
    guards = [
        op
        for op in kernel_of(module).walk()
        if any(word in key for key in keys([op]) for word in ("wait", "barrier", "nop"))
    ]
    assert len(guards) >= 6
    for op in guards:
        block = op.parent
        following = op.next_op
        op.detach()
        with pytest.raises(Fault):
            outputs(module)
        block.insert_op_before(op, following)
