"""The hazard table, on the counts that LLVM 22's hazard recogniser inserts."""

import re

import pytest

from lowdialect.targets.amdgpu import hazards
from lowdialect.targets.amdgpu.chips import CHIPS
from lowdialect.targets.amdgpu.issued import Issued, RegisterSpan
from targets.amdgpu.snippets import TABLES

MFMA, LONG_MFMA = "v_mfma_f32_16x16x16_f16", "v_mfma_f32_32x32x8_f16"
WMMA = "v_wmma_f32_16x16x16_f16"


def instruction(processor, line):
    """`key v0 s4 name=1`: the first register of each result and operand, and immediates."""
    key, *words = line.split()
    row = TABLES[processor].rows[f"amdgpu.{key}"]
    registers = {
        name: RegisterSpan(
            "amdgpu.m0" if w == "m0" else f"amdgpu.{w[0]}gpr", int(w[1:]), wanted.units
        )
        for (name, wanted), w in zip({**row.results, **row.operands}.items(), words, strict=False)
    }
    return Issued(row, registers, {n: int(v, 0) for n, v in re.findall(r"(\w+)=(\w+)", line)})


def hint(processor, *lines):
    """What the last of `lines` needs before it. That padding must then be enough."""
    chip, shadows = CHIPS[processor], frozenset()
    *earlier, last = (instruction(processor, line) for line in lines)
    for each in earlier:
        shadows = hazards.advance(chip, shadows, each)
    if (hazard := hazards.unmet(chip, shadows, last)) is None:
        return None
    added = Issued(TABLES[processor].rows[hazard.hint], immediates=hazard.immediates)
    assert hazards.unmet(chip, hazards.advance(chip, shadows, added), last) is None
    return added.spell(chip, chip.wave_sizes[0])


@pytest.mark.parametrize(
    ("first", "then", "on_gfx942", "on_gfx950"),
    [
        ("v_readfirstlane_b32 s4 v0", "buffer_load_dword v1 s0 v2 s4", 5, 5),
        ("v_readfirstlane_b32 s4 v0", "s_add_u32 s5 s4 s4", 0, 0),
        ("v_cmp_eq_i32 s4 v0 v1", "v_cndmask_b32 v0 v1 v2 s4", 2, 2),
        ("v_readfirstlane_b32 s4 v0", "v_readlane_b32 s5 v1 s4", 4, 4),
        ("v_mov_b32 v1", f"{MFMA} a0 v0 v2 a0", 2, 2),
        ("v_accvgpr_write_b32 a3 v9", f"{MFMA} a0 v0 v2 a0", 2, 2),
        ("v_mov_b32 v1", "v_mov_b32_dpp v2 v1", 2, 2),
        ("v_mov_b32 v1", "v_readfirstlane_b32 s0 v1", 1, 1),
        ("v_mov_b32 v1", "v_add_u32 v2 v1 v1", 0, 0),
        ("s_mov_b32_m0 m0 s9", "buffer_load_lds_dword s0 v0 s4 m0", 1, 1),
        ("v_rcp_f32 v1 v0", "v_add_f32 v2 v1 v1", 1, 1),
        ("v_rcp_f32 v1 v0", "buffer_load_lds_dword s0 v1 s4 m0", 1, 1),
        ("v_rcp_f32 v1 v0", "v_exp_f32 v2 v1", 0, 0),
        ("buffer_store_dwordx4 v4 s0 v0 s4", "v_mov_b32 v7", 2, 2),
        ("buffer_store_dwordx2 v4 s0 v0 s4", "v_mov_b32 v5", 0, 0),
        ("ds_write_b128 v0 v4", "v_mov_b32 v5", 0, 0),
        (f"{MFMA} v8 v0 v2 v8", f"{MFMA} v8 v4 v6 v8", 0, 0),
        (f"{MFMA} v8 v0 v2 v8", f"{MFMA} v10 v4 v6 v10", 5, 6),
        (f"{LONG_MFMA} v16 v0 v2 v16", f"{MFMA} v16 v4 v6 v16", 9, 10),
        (f"{MFMA} v8 v0 v2 v8", f"{MFMA} a0 v8 v6 a0", 7, 8),
        (f"{MFMA} a8 v0 v2 a8", "v_accvgpr_read_b32 v0 a9", 7, 8),
        (f"{LONG_MFMA} v16 v0 v2 v16", "ds_write_b32 v0 v31", 11, 12),
        (f"{LONG_MFMA} v16 v0 v2 v16", "ds_read_b32 v16 v0", 11, 12),
        (f"{MFMA} v8 v0 v2 v8", "v_mov_b32 v0", 0, 0),
    ],
)
def test_wait_states_on_cdna(first, then, on_gfx942, on_gfx950):
    counts = {"gfx942": on_gfx942, "gfx950": on_gfx950, "gfx9-4-generic": on_gfx950}
    for processor, count in counts.items():
        pair = (instruction(processor, line) for line in (first, then))
        assert hazards.wait_states(CHIPS[processor], *pair) == count <= hazards.WINDOW
        for between in range(count + 1):
            expected = f"s_nop {count - between - 1}" if between < count else None
            assert hint(processor, first, *["s_mov_b32 s90"] * between, then) == expected


def test_a_nop_counts_its_length_and_a_hint_nothing():
    first, then = f"{MFMA} v8 v0 v2 v8", "v_mov_b32_copy v0 v8"
    assert hint("gfx942", first, "s_nop extra=3", then) == "s_nop 2"
    assert hint("gfx942", first, "sched_group_barrier class=8 count=1", then) == "s_nop 6"


def test_a_run_of_loads_keeps_its_sources_and_holds_no_store():
    loads = [f"buffer_load_dword v{20 + n} s0 v{n} s4" for n in range(16)]
    assert hint("gfx942", *loads) is None
    assert hint("gfx942", *loads, "buffer_load_dword v0 s0 v50 s4") == "s_nop 0"
    assert hint("gfx942", *loads, "s_mov_b32 s9", "buffer_load_dword v0 s0 v50 s4") is None
    assert hint("gfx942", loads[0], "buffer_store_dword v9 s0 v9 s4") == "s_nop 0"
    assert hint("gfx942", "buffer_store_dword v9 s0 v9 s4", loads[0]) is None
    assert hint("gfx942", "buffer_load_dword v9 s0 v9 s4", loads[0]) == "s_nop 0"
    scalar = "s_load_dwordx2_offset_only"
    assert hint("gfx942", f"{scalar} s2 s0", f"{scalar} s0 s0") == "s_nop 0"
    assert hint("gfx942", loads[0], f"{scalar} s0 s8") is None
    assert hint("gfx1100", loads[0], "buffer_store_dword v9 s0 v9 s4") is None


def test_wmma_on_the_last_result_needs_a_vector_instruction_between():
    first, then = f"{WMMA} v16 v0 v8 v16", f"{WMMA} v32 v0 v16 v32"
    assert hint("gfx1100", first, first) is None
    assert hint("gfx1100", first, "s_nop extra=15", then) == "v_nop"
    assert hint("gfx1100", first, "v_mov_b32 v99", then) is None


def test_rdna4_waits_for_an_sgpr_once_valu_has_read_its_pair():
    watch = "v_mov_b32_copy v0 s5"
    by_salu = "s_mov_b32 s4"
    by_valu = "v_readfirstlane_b32 s4 v0"
    scalar_read = "s_mov_b32_copy s9 s4"
    vector_read = "v_mov_b32_copy v1 s4"
    assert hint("gfx1201", by_salu, vector_read) is None
    assert hint("gfx1201", watch, by_salu, scalar_read) == "s_wait_alu 0xff9e"
    assert hint("gfx1201", watch, by_valu, vector_read) == "s_wait_alu 0xf19f"
    assert hint("gfx1201", watch, by_valu, scalar_read) is None
    assert hint("gfx1201", watch, by_salu, "buffer_load_dword v2 s0 v0 s8", vector_read) is None
    assert hint("gfx1201", f"{WMMA} v16 v0 v8 v16", f"{WMMA} v32 v0 v16 v32") == "v_nop"


def test_a_transcendental_result_needs_a_wait_on_rdna3():
    first, then, other = "v_exp_f32 v1 v0", "v_add_f32 v2 v1 v1", "v_mov_b32 v9"
    assert hint("gfx1100", first, *[other] * 5, then) == "s_waitcnt_depctr 0xfff"
    assert hint("gfx1100", first, *[other] * 6, then) is None
    assert hint("gfx1100", first, "s_waitcnt_depctr depctr=0xfffe", then) is not None
    assert hint("gfx1100", first, "ds_read_b32 v8 v9", then) is None
    assert hint("gfx1150", first, then) is None
