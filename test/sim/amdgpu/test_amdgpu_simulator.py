"""Allocated and virtual AMD code in the simulator, and each fault that it reports."""

import numpy as np
import pytest

from lowdialect.diagnostics import OpError
from lowdialect.dtypes import numpy_dtype
from lowdialect.low import FunctionBuilder, ResourceOp, reg
from lowdialect.low.amdgpu.checks import check_kernel
from lowdialect.sim.grid import Settings
from lowdialect.sim.launch import simulate_raw
from lowdialect.sim.ordering import Fault
from lowdialect.targets.amdgpu import environment
from lowdialect.targets.amdgpu.chips import AGPR, CHIPS, M0, SCC, SGPR, VGPR
from targets.amdgpu.snippets import TABLES, kernel_of, module, run

LANES = np.arange(64, dtype=np.uint32)


def program(body, processor="gfx942", *, extent=256, inputs="", **options):
    """`body` after a prologue: %in and %out are pointers, %buf describes %in, %at is 4 x the id."""
    prologue = f"""
        %args = live_in<amdgpu.kernarg_segment_ptr> : s[0:1]
        %id = live_in<amdgpu.workitem_id.x> : v0
        {inputs}
        %lds = storage {{byte_alignment = 16, byte_length = 2048}} : low.storage<workgroup>
        %both = s_load_dwordx4_offset_only %args : s[16:19]
        %in = slice %both[0] : s[16:19] -> s[16:17]
        %out = slice %both[2] : s[16:19] -> s[18:19]
        %at = v_lshlrev_b32_src0_inline %id, 2 : v1
        s_waitcnt {{lgkmcnt = 0}}
        %base = s_mov_b64_copy %in : s[20:21]
        %extent = s_mov_b32 {extent} : s22
        %flags = s_mov_b32 {options.pop("flags", CHIPS[processor].buffer_flags)} : s23
        %buf = concat(%base, %extent, %flags) : (s[20:21], s22, s23) -> s[20:23]
    """
    store = "global_store_dword_saddr_no_m0" if CHIPS[processor].cdna else "global_store_b32_saddr"
    body = body.replace("STORE", store).replace("LOAD", "buffer_load_dword_vaddr_offset")
    options.setdefault("layout", "resource_offsets = [0, 8]")
    return module(prologue + body, processor, **options)


def outcome(body, processor="gfx942", **options):
    out = np.full(128, 777, np.uint32)
    run(program(body, processor, **options), np.arange(100, 356, dtype=np.uint32), out)
    return out


def fault(body, processor="gfx942", **options):
    with pytest.raises(Fault) as caught:
        outcome(body, processor, **options)
    return str(caught.value)


EVERYWHERE = pytest.mark.parametrize("processor", ["gfx942", "gfx1100"])
TWO_LOADS = """
    %x = LOAD %buf, %at : v2
    %y = LOAD %buf, %at {offset = 4} : v3
"""


@EVERYWHERE
def test_a_counted_wait_covers_only_older_loads(processor):
    text = TWO_LOADS + "s_waitcnt {vmcnt = 1}\nSTORE %at, %VALUE, %out"
    assert (outcome(text.replace("VALUE", "x"), processor)[:64] == LANES + 100).all()
    message = fault(text.replace("VALUE", "y"), processor)
    assert "reads v3, which amdgpu.buffer_load_dword_vaddr_offset is still loading" in message
    assert "wait for vmcnt(0) first" in message and "global_store_b32_saddr" in message


def test_stores_count_with_loads_only_on_cdna():
    text = """
        STORE %at, %id, %out
        %x = LOAD %buf, %at : v2
        s_nop 0
        STORE %at, %at, %out
        s_waitcnt {vmcnt = 1}
        STORE %at, %x, %out
    """
    assert outcome(text)[5] == 105
    assert "still loading" in fault(text, "gfx1100")


def test_a_scalar_load_makes_counts_above_zero_prove_nothing():
    text = """
        ds_write_b32 %at, %id
        %x = ds_read_b32 %at : v2
        %s = s_load_dword_offset_only %in : s30
        s_waitcnt {lgkmcnt = COUNT}
        STORE %at, %x, %out
    """
    assert outcome(text.replace("COUNT", "0"))[7] == 7
    assert "wait for lgkmcnt(0)" in fault(text.replace("COUNT", "1"))


def test_the_largest_count_means_no_wait():
    reads = "".join(f"%r{n} = ds_read_b32 %at : v{10 + n}\n" for n in range(20))
    text = f"ds_write_b32 %at, %id\n{reads}s_waitcnt {{lgkmcnt = COUNT}}\nSTORE %at, %r0, %out"
    assert outcome(text.replace("COUNT", "14"))[7] == 7
    assert "wait for lgkmcnt(14)" in fault(text.replace("COUNT", "15"))


def test_only_a_later_load_of_the_same_queue_may_overwrite_a_load():
    first = "ds_write_b32 %at, %id\n%x = LOAD %buf, %at : v2\n"
    assert "overwrites v2" in fault(first + "%y = v_mov_b32 0 : v2")
    assert "overwrites v2" in fault(first + "%y = ds_read_b32 %at : v2")
    again = "%y = LOAD %buf, %at {offset = 4} : v2\ns_waitcnt {vmcnt = 0}\nSTORE %at, %y, %out"
    assert outcome(first + again)[0] == 101


def test_virtual_code_needs_no_waits_for_its_registers():
    text = TWO_LOADS + "%z = v_add_u32 %x, %y : v2\nSTORE %at, %z, %out"
    assert outcome(text, placed=False)[1] == 101 + 102


def test_registers_are_physical():
    text = "%a = v_mov_b32 1 : v2\n%b = v_mov_b32 2 : v2\nSTORE %at, %a, %out"
    assert (outcome(text)[0], outcome(text, placed=False)[0]) == (2, 1)


def test_a_copy_in_place_does_not_wait_for_its_load():
    text = TWO_LOADS + "%c = copy %x : v2 -> v2\ns_waitcnt {vmcnt = 0}\nSTORE %at, %c, %out"
    assert outcome(text)[3] == 103
    with pytest.raises(OpError, match="%x must be in v9, not v2"):
        outcome(text.replace("-> v2", "-> v9"))


def test_what_nothing_wrote_is_reported():
    narrowly = """
        %few = v_cmp_lt_u32_src1_inline %id {rhs = 3} : s[30:31]
        s_mov_b64_exec %few
        %x = v_mov_b32 9 : v2
        s_mov_b64_exec_full
    """
    assert "reads lane 3 of v2, which nothing has written" in fault(
        narrowly + "STORE %at, %x, %out"
    )
    selected = "%y = v_cndmask_b32 %id, %x, %few : v3\nSTORE %at, %y, %out"
    assert outcome(narrowly + selected)[2:4].tolist() == [9, 3]
    assert "reads scc, which nothing has written" in fault("%s = s_addc_u32 %extent, %flags : s30")


def test_arithmetic_overwrites_scc():
    text = """
        %less = s_cmp_lt_u32 %extent, %flags : scc
        %sum = s_add_u32 %extent, %flags : s30
        %s = s_cselect_b32 %extent, %flags, %less : s31
        %v = v_mov_b32_copy %s : v2
        STORE %at, %v, %out
    """
    assert (outcome(text)[0], outcome(text, placed=False)[0]) == (0x27000, 256)


@EVERYWHERE
def test_exec_masks_writes_and_stores(processor):
    text = """
        %old = v_mov_b32 5 : v2
        %few = v_cmp_lt_u32_src1_inline %id {rhs = 3} : s[30:31]
        %saved, %any = s_and_saveexec_b64 %few : s[32:33], scc
        %new = v_mov_b32 9 : v2
        STORE %at, %id, %out {offset = 256}
        s_mov_b64_exec %saved
        STORE %at, %new, %out
    """
    out = outcome(text, processor)
    assert out[:64].tolist() == [9] * 3 + [5] * 61
    assert out[64:].tolist() == [0, 1, 2] + [777] * 61
    assert np.isnan(outcome(text, processor, placed=False).view(np.float32)[3:64]).all()


def test_a_workgroup_may_end_inside_a_wave():
    assert outcome("STORE %at, %id, %out", threads=70)[68:72].tolist() == [68, 69, 777, 777]


@EVERYWHERE
def test_a_buffer_reads_zero_and_drops_stores_out_of_range(processor):
    text = TWO_LOADS + "s_waitcnt {vmcnt = 0}\nSTORE %at, %y, %out"
    assert outcome(text, processor, extent=12)[:4].tolist() == [101, 102, 0, 0]
    data = np.full(64, 7, np.uint32)
    run(program("buffer_store_dword_vaddr_offset %id, %buf, %at", processor, extent=8), data, data)
    assert data[:4].tolist() == [0, 1, 7, 7]


@pytest.mark.parametrize(
    ("body", "options", "message"),
    [
        ("%x = LOAD %buf, %at : v2", {"extent": 10}, "4 bytes at offset 8 of a buffer of 10"),
        ("%x = buffer_load_dword %buf, %at, %extent : v2", {}, "which chips treat differently"),
        ("%x = LOAD %buf, %at : v2", {"flags": 0}, "0x0 in word 3"),
        ("%x = LOAD %buf, %at {offset = 1000} : v2", {"extent": 4096}, "out of bounds"),
        ("STORE %at, %id, %out {offset = 260}", {}, "out of bounds"),
        ("ds_write_b32 %at, %id {offset = 2000}", {}, "only 0x800 bytes are reserved"),
        ("ds_write_b32 %at, %id {offset = 2}", {}, "misaligned"),
        ("%x = ds_read_b32 %at : v2", {}, "which nothing has written"),
    ],
)
def test_bad_accesses_are_reported(body, options, message):
    assert message in fault(body, **options)


EXCHANGE = """
    ds_write_b32 %at, %id
    FIRST
    SECOND
    %other = v_xor_b32_lit %at, 256 : v2
    %x = ds_read_b32 %other : v3
    s_waitcnt {lgkmcnt = 0}
    STORE %at, %x, %out
"""


@EVERYWHERE
@pytest.mark.parametrize("placed", [True, False])
def test_a_barrier_publishes_only_what_a_wait_has_finished(processor, placed):
    wait, options = "s_waitcnt {lgkmcnt = 0}", {"threads": 128, "placed": placed}

    def between(first, second):
        return EXCHANGE.replace("FIRST", first).replace("SECOND", second)

    assert outcome(between(wait, "s_barrier"), processor, **options)[[0, 64]].tolist() == [64, 0]
    message = fault(between("s_barrier", wait), processor, **options)
    assert "race: amdgpu.ds_read_b32" in message and "amdgpu.ds_write_b32" in message


def test_global_data_passes_between_rdna_waves_through_a_cache_invalidation():
    text = """
        STORE %at, %id, %out
        s_waitcnt_vscnt {vscnt = 0}
        s_barrier
        buffer_gl0_inv
        %other = v_xor_b32_lit %at, 128 : v2
        %x = global_load_b32_saddr %other, %out : v3
        s_waitcnt {vmcnt = 0}
        STORE %at, %x, %out {offset = 256}
    """
    assert outcome(text, "gfx1100")[64] == 32
    assert "no buffer_gl0_inv" in fault(text.replace("buffer_gl0_inv", ""), "gfx1100")
    assert "race" in fault(text.replace("vscnt = 0", "vscnt = 1"), "gfx1100")


TO_LDS = """
    %wide = v_lshlrev_b32_src0_inline %id, 4 : v2
    %to = s_mov_b32_m0_imm 64 : m0
    s_nop 0
    buffer_load_lds_dwordx4_vaddr_offset %buf, %wide, %to {offset = 16}
    s_waitcnt {vmcnt = 0}
    %x = ds_read_b32 %at {offset = 80} : v3
    s_waitcnt {lgkmcnt = 0}
    STORE %at, %x, %out
"""


def test_a_load_to_lds_moves_both_addresses_by_its_offset():
    assert outcome(TO_LDS, "gfx950")[:64].tolist() == [*range(104, 164), 0, 0, 0, 0]
    assert "no wait has covered" in fault(TO_LDS.replace("vmcnt = 0", "vmcnt = 1"), "gfx950")
    message = fault(TO_LDS.replace("s_nop 0", ""), "gfx950")
    assert "follows amdgpu.s_mov_b32_m0.imm too closely" in message and "put s_nop 0" in message


def test_a_transposing_read_gives_each_lane_a_column():
    text = """
        %two = v_lshlrev_b32_src0_inline %id, 3 : v2
        %row = buffer_load_dwordx2_vaddr_offset %buf, %two : v[4:5]
        s_waitcnt {vmcnt = 0}
        ds_write_b64 %two, %row
        %column = ds_read_b64_tr_b16 %two : v[6:7]
        s_waitcnt {lgkmcnt = 0}
        global_store_dwordx2_saddr_no_m0 %two, %column, %out
    """
    data, out = np.arange(256, dtype=np.uint16), np.zeros((64, 4), np.uint16)
    run(program(text, "gfx950", extent=512), data, out)
    assert out[[1, 18]].tolist() == [[1, 17, 33, 49], [66, 82, 98, 114]]


def test_halves_and_pairs_in_lds():
    text = """
        %x = v_or_b32_lit %id, 0x70000 : v2
        ds_write2_b32 %at, %x, %at {offset1 = 64}
        ds_write_b16_d16_hi %at, %x {offset = 512}
        %low = ds_load_u16_d16 %at {offset = 512} : v3
        %pair = ds_load_u16_d16_hi %at, %low {offset = 256}
        s_waitcnt {lgkmcnt = 0}
        STORE %at, %pair, %out
    """
    assert outcome(text, "gfx1100")[3] == 12 << 16 | 7


def test_a_hazard_across_a_branch_is_found_with_and_without_running():
    text = """
        %data = buffer_load_dwordx4_off_zero %buf : v[4:7]
        %skip = s_cmp_lt_u32 %extent, %flags : scc
        s_waitcnt {vmcnt = 0}
        global_store_dwordx4_saddr_no_m0 %at, %data, %out
        low.cond_br %skip, ^join, ^long : scc
      ^long:
        s_nop 1
        low.br ^join
      ^join:
        %next = v_mov_b32 0 : v5
    """
    assert "it needs 2 wait states, but has 0" in fault(text, "gfx950", threads=1)
    with pytest.raises(OpError, match="it needs 2 wait states, but has 0"):
        check_kernel(kernel_of(program(text, "gfx950")))


def test_arguments_lie_where_the_layout_says_and_ids_where_hardware_puts_them():
    layout = "resource_offsets = [0, 8], direct_arg_offsets = [24, 16], direct_arg_sizes = [4, 8]"
    inputs = "%x = live_in<amdgpu.workgroup_id.x> : s14\n%y = live_in<amdgpu.workgroup_id.y> : s15"
    text = """
        %n = s_load_dword_offset_only %args {offset = 24} : s30
        %high = s_load_dword_offset_only %args {offset = 20} : s31
        s_waitcnt {lgkmcnt = 0}
        %row = v_lshlrev_b32_src0_inline %id, 0 : v2
        %place = v_lshl_add_u32_shift_imm %y, %x, 1 : v2
        %byte = v_lshlrev_b32_src0_inline %place, 2 : v3
        %value = v_mad_u32_u24 %n, %place, %high : v4
        STORE %byte, %value, %out
    """
    kernel, out = program(text, "gfx1100", inputs=inputs, layout=layout, threads=1), LANES[:6] * 0
    run(kernel, LANES, out, 10, 3 << 32, grid=(2, 3, 1))
    assert out.tolist() == [3, 13, 23, 33, 43, 53]
    with pytest.raises(OpError, match="takes 4 parameters, not 2"):
        run(kernel, LANES, out)
    with pytest.raises(OpError, match=r"workgroup_id.x arrives in s2, not s14"):
        run(program(text, "gfx1101", inputs=inputs, layout=layout), LANES, out, 0, 0)


def test_a_parameter_of_four_sgprs_is_a_buffer():
    b = FunctionBuilder.kernel(
        "k", "amdgpu.cdna3.core", {"to": reg(SGPR, 4)}, workgroup_size=(4, 1, 1)
    )
    source = b.insert(ResourceOp(0, reg(SGPR, 4), extent=8)).result
    at = b.value("amdgpu.v_lshlrev_b32.src0_inline", b.live_in("amdgpu.workitem_id.x"), imm32=2)
    loaded = b.value("amdgpu.buffer_load_dword_vaddr_offset", source, at)
    b.op("amdgpu.buffer_store_dword_vaddr_offset", loaded, b.arguments[0], at)
    b.return_()
    out = np.ones(4, np.uint32)
    simulate_raw(b.function, (1, 1, 1), [LANES + 5, out])
    assert out.tolist() == [5, 6, 0, 0]


def test_the_dispatch_packet_holds_the_sizes():
    text = """
        %packet = live_in<amdgpu.dispatch_ptr> : s[0:1]
        %out = resource<hal_binding> {index = 0, source_type = hal.buffer} : s[2:3]
        %zero = v_mov_b32 0 : v0
        %sizes = global_load_b128_saddr %zero, %packet {offset = 4} : v[4:7]
        global_store_b128_saddr %zero, %sizes, %out
    """
    out = np.zeros(8, np.uint16)
    run(module(text, "gfx1100", threads=24, placed=False), out)
    assert out.tolist() == [24, 1, 1, 0, 24, 0, 1, 0]


MATMUL = """
    %row = v_and_b32_src0_inline %id, 15 : v2
    %group = v_lshrrev_b32_src0_inline %id, 4 : v3
    %line = v_lshlrev_b32_src0_inline %row, 7 : v4
    %item = v_lshl_add_u32_shift_imm %group, %line, 3 : v4
    %z0 = v_accvgpr_write_b32_src0_inline 0 : a0
    %z1 = v_accvgpr_write_b32_src0_inline 0 : a1
    %z2 = v_accvgpr_write_b32_src0_inline 0 : a2
    %z3 = v_accvgpr_write_b32_src0_inline 0 : a3
    %zero = concat(%z0, %z1, %z2, %z3) : (a0, a1, a2, a3) -> a[0:3]
    %start = s_mov_b32 0 : s30
    low.br ^loop(%start: s30, %zero: a[0:3])
  ^loop(%k: s30, %acc: a[0:3]):
    %from = v_add_u32 %k, %item : v5
    %a = buffer_load_dwordx2_vaddr_offset %buf, %from : v[6:7]
    %b = buffer_load_dwordx2_vaddr_offset %buf, %from {offset = 2048} : v[8:9]
    s_waitcnt {vmcnt = 0}
    %sum = v_mfma_f32_16x16x16_bf16 %b, %a, %acc
    %next = s_add_u32_rhs_inline %k, 32 : s30
    %more = s_cmp_lt_u32_lit %next, 128 : scc
    low.cond_br %more, ^again, ^done : scc
  ^again:
    low.br ^loop(%next: s30, %sum: a[0:3])
  ^done:
    %quarter = v_lshlrev_b32_src0_inline %group, 4 : v3
    %to = v_lshl_add_u32_shift_imm %row, %quarter, 6 : v2
    s_nop 2
    global_store_dwordx4_saddr_no_m0 %to, %sum, %out
"""


@pytest.mark.parametrize("placed", [True, False])
def test_a_matmul_loop_equals_numpy(placed):
    operands = np.random.default_rng(2).integers(-4, 5, (2, 16, 64))
    out = np.full((16, 16), np.nan, np.float32)
    run(program(MATMUL, extent=4096, placed=placed), operands.astype(numpy_dtype("bf16")), out)
    assert np.array_equal(out, operands[0] @ operands[1].T)


def test_gfx950_needs_one_more_wait_state_after_the_same_loop():
    with pytest.raises(Fault, match=r"mfma_f32_16x16x16_bf16 too closely.*needs 8 .*has 7"):
        run(program(MATMUL, "gfx950", extent=4096), np.zeros(2048, np.uint16), np.zeros(256, "f4"))


def test_a_missing_wait_around_a_back_edge_is_found_without_running():
    check_kernel(kernel_of(program(MATMUL)))
    prefetch = "^again:\n%ahead = buffer_load_dword_off_zero %buf : v5"
    with pytest.raises(OpError, match=r"v_add_u32 overwrites v5.*wait for vmcnt\(0\)"):
        check_kernel(kernel_of(program(MATMUL.replace("^again:", prefetch))))


def every_row_once(table, wave_size):
    """Each row on registers of zeros, with pointers and descriptors that lead to resource 0."""
    b = FunctionBuilder.kernel("k", table.key, workgroup_size=(wave_size, 1, 1))
    pointer = b.resource(0, reg(SGPR, 2))
    b.storage(1024, 16)
    makers = {SGPR: "s_mov_b32", VGPR: "v_mov_b32", M0: "s_mov_b32_m0.imm"}

    def operand(name, wanted):
        kind = wanted.classes[-1] if wanted.classes[-1] != AGPR else wanted.classes[0]
        if name == "resource":
            return b.value("amdgpu.hal.buffer_descriptor", pointer)
        if name in ("base", "saddr"):
            return pointer
        if (name, wanted.units) == ("address", 2):
            return b.concat([b.value("amdgpu.v_mov_b32_copy", b.slice(pointer, n)) for n in (0, 1)])
        if kind == SCC:
            return b.value("amdgpu.s_cmp_eq_u32.lit", b.slice(pointer, 0), imm32=0)
        zero = b.const(f"amdgpu.{makers.get(kind, 'v_accvgpr_write_b32.src0_inline')}", 0)
        return b.concat([zero] * wanted.units) if wanted.units > 1 else zero

    chip = table.processors[0]
    outside = {row.key for row in environment.rows(chip)}
    rows = [r for r in table.rows.values() if wave_size in r.wave_sizes and r.key not in outside]
    for row in (table.rows["amdgpu.ds_write_b128"], *rows):
        operands = [operand(*each) for each in row.operands.items()]
        required = {name: i.low for name, i in row.immediates.items() if i.default is None}
        b.op(row.key, *operands, **required)
        b.op("amdgpu.s_mov_b64_exec.full")
        if row.counter:
            counter = chip.counters[row.counter]
            b.op(counter.wait_row, **{counter.wait_immediate: 0})
    b.return_()
    return b.function, {row.key for row in rows}


@pytest.mark.parametrize(
    ("processor", "wave_size"), [("gfx950", 64), ("gfx1100", 32), ("gfx1201", 32)]
)
def test_every_row_runs(processor, wave_size):
    kernel, keys = every_row_once(TABLES[processor], wave_size)
    ran = set()
    settings = Settings(on_instruction=lambda wave, op, values: ran.add(op.key))
    simulate_raw(kernel, (1, 1, 1), [np.zeros(64, np.uint32)], settings)
    assert ran == keys
