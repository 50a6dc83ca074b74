"""Hand-written kernels that use what selection never emits: finished, simulated and linked."""

import numpy as np
import pytest

from lowdialect.diagnostics import OpError
from lowdialect.dtypes import numpy_dtype
from lowdialect.sim.ordering import Fault
from lowpasses.amdgpu.backend.statistics import statistics
from lowpasses.amdgpu.emit.assembly import assemble, emit_assembly
from lowtools.text import parse, print_ir, run_pipeline, verify
from targets.amdgpu.snippets import TABLES, kernel_of, module, needs_llvm, run

pytestmark = needs_llvm
LANES = np.arange(32)


def finished(body, processor, inputs="", threads=32):
    """%p points to the one array and %buf describes its first 256 bytes. %at is 4 x the id."""
    prologue = f"""
        %id = live_in<amdgpu.workitem_id.x> : v0
        {inputs}
        %p = resource<hal_binding> {{index = 0, source_type = hal.buffer}} : s[0:1]
        %lds = storage {{byte_alignment = 16, byte_length = 1024}} : low.storage<workgroup>
        %buf = low.op<amdgpu.hal.buffer_descriptor>(%p) {{extent = 256}} : (s[0:1]) -> s[0:3]
        %at = v_lshlrev_b32_src0_inline %id, 2
        %zero = s_mov_b32 0
    """
    parsed = module(prologue + body, processor, threads=threads, placed=False)
    run_pipeline(parsed, "amdgpu-finish")
    verify(parsed)
    return parsed


def after(body, processor, data, grid=(1, 1, 1), **options):
    parsed = finished(body, processor, **options)
    assert assemble(emit_assembly(parsed), processor).startswith(b"\x7fELF")
    assert statistics(kernel_of(parsed))["processor"] == processor
    run(parsed, data, grid=grid)
    return data


def test_rdna4_reads_workgroup_ids_from_trap_registers():
    ids = "\n".join(f"%{axis} = live_in<amdgpu.workgroup_id.{axis}> : s0" for axis in "xyz")
    body = """
        %row = v_lshl_add_u32_shift_imm %z, %y, 1
        %block = v_lshl_add_u32_shift_imm %row, %x, 1
        %to = v_lshlrev_b32_src0_inline %block, 2
        global_store_b32_saddr %to, %block, %p
    """
    out = after(body, "gfx1201", np.full(8, 99, np.uint32), grid=(2, 2, 2), inputs=ids)
    assert out.tolist() == list(range(8))
    text = emit_assembly(finished(body, "gfx1201", ids))
    assert "ttmp7, 16" in text and ".amdhsa_system_sgpr_workgroup_id_z 1" in text


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("s_barrier_wait", "has not signalled"),
        ("s_barrier_signal\ns_barrier_signal", "signals the barrier twice"),
        ("%r = s_sendmsg_rtn_b32 {message = 131}", "a simulation of one kernel does not have"),
        ("%pc = s_getpc_b64", "needs the addresses of a loaded code object"),
    ],
)
def test_what_cannot_run_says_so(body, problem):
    with pytest.raises(Fault, match=problem):
        after(body, "gfx1201", np.zeros(1, np.uint32))


def test_a_symbols_address_links_and_needs_its_program_counter():
    body = """
        %pc = s_getpc_b64
        %low = slice %pc[0] : s[0:1] -> s0
        %high = slice %pc[1] : s[0:1] -> s0
        %a = s_add_u32_rhs_symbol_rel32_lo %low {symbol = @k}
        %b = s_addc_u32_rhs_symbol_rel32_hi %high {symbol = @k}
    """
    parsed = parse(print_ir(finished(body, "gfx1100")))
    assert assemble(emit_assembly(parsed), "gfx1100").startswith(b"\x7fELF")
    with pytest.raises(OpError, match="counts from an s_getpc_b64"):
        emit_assembly(
            finished(body.replace("s_getpc_b64", "copy %p : s[0:1] -> s[0:1]"), "gfx1100")
        )
    with pytest.raises(OpError, match="must be a symbol"):
        finished(body.replace("@k", "3"), "gfx1100")


def test_narrow_and_three_word_accesses():
    body = """
        %three = s_load_b96 %p, %zero
        %third = slice %three[2] : s[0:2] -> s0
        %signed = s_buffer_load_i16 %buf, %zero {offset = 2}
        %outside = s_buffer_load_dword %buf, %zero {offset = 256}
        %sum = v_add3_u32 %third, %signed, %id
        %half = buffer_load_i16 %buf, %at, %zero {offset = 2}
        %nothing = v_mov_b32_copy %outside
        %all = concat(%sum, %half, %nothing) : (v0, v0, v0) -> v[0:2]
        %to = v_mul_u32_u24_src0_inline %id, 12
        s_wait_idle
        global_store_b96_saddr %to, %all, %p {offset = 512}
    """
    out = after(body, "gfx1201", np.full(224, -2 << 16 | 5, np.int32))[128:].reshape(32, 3)
    assert out[7].tolist() == [(-2 << 16 | 5) - 2 + 7, -2, 0]


def test_scalar_stores_are_written_back_before_the_end():
    body = """
        %one = s_mov_b32 1
        %pair = s_scratch_load_dwordx2 %p, %one
        s_store_dwordx2 %pair, %p, %zero {offset = 4}
    """
    assert after(body, "gfx950", np.arange(32, dtype=np.uint32))[:4].tolist() == [0, 16, 17, 3]
    lines = print_ir(finished(body, "gfx950")).splitlines()
    stripped = parse("\n".join(line for line in lines if "s_dcache_wb" not in line))
    with pytest.raises(Fault, match="still in the scalar cache"):
        run(stripped, np.arange(32, dtype=np.uint32))


def test_narrow_loads_to_lds_fill_a_word_for_each_lane():
    body = """
        %m0 = s_mov_b32_m0_imm 256
        global_load_lds_sshort_saddr %at, %p, %m0
        %x = ds_read_addtid_b32 %m0
        global_store_b32_saddr %at, %x, %p, %m0
    """
    out = after(body, "gfx942", (0x1234FFF0 + LANES % 16).astype(np.int32))
    assert out.tolist() == (LANES % 16 - 16).tolist()


@pytest.mark.parametrize("processor", ["gfx950", "gfx1201"])
def test_packed_atomics_add_each_half_and_return_what_they_found(processor):
    m0 = ", %m0" * (processor == "gfx950")
    body = f"""
        %m0 = s_mov_b32_m0_imm 0
        %first = v_mov_b32 0
        %pair = v_mov_b32 0x40003f80
        ds_write_b32 %first, %pair
        %in_lds = ds_pk_add_rtn_bf16 %first, %pair
        %low = slice %p[0] : s[0:1] -> s0
        %high = slice %p[1] : s[0:1] -> s0
        %v0 = v_mov_b32_copy %low
        %v1 = v_mov_b32_copy %high
        %flat = concat(%v0, %v1) : (v0, v0) -> v[0:1]
        %old = flat_atomic_pk_add_bf16_rtn %flat, %pair{m0} {{scope = 2}}
        buffer_store_dword %old, %buf, %at, %zero {{offset = 4}}
        global_store_b32_saddr %at, %in_lds, %p{m0} {{offset = 132}}
    """
    out = after(body, processor, np.zeros((65, 2), numpy_dtype("bf16"))).astype(np.float32)
    assert out[0].tolist() == [32, 64]
    assert out[1:, 0].tolist() == [*range(32), *range(1, 33)]


def test_a_half_that_an_instruction_passes_on_can_be_moved():
    body = """
        %one = v_mov_b32 0x3f800000
        %half = global_load_d16_b16_saddr %at, %p
        %twice = v_fma_mixlo_f16_f32_f32_f32 %half, %one, %one, %one
        %apart = copy %twice {detached = true} : v0 -> v0
        %both = v_fma_mixhi_f16_f16lo_f32_f32_src2_lit %apart, %twice, %one, 0x3f800000
        global_store_b32_saddr %at, %both, %p
    """
    assert after(body, "gfx1100", np.zeros((32, 2), np.float16))[5].tolist() == [2, 3]


@pytest.mark.parametrize("processor", ["gfx942", "gfx950", "gfx1100", "gfx1201"])
def test_a_row_answers_to_the_name_of_its_key_too(processor):
    table = TABLES[processor]
    for row in (row for row in table.rows.values() if row.short_name):
        assert table.row_spoken_as(row.derived_name) is row
