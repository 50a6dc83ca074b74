"""The tables against LLVM's assembler and Loom's names."""

import re
import subprocess

import pytest

from lowdialect.errors import Error
from lowdialect.targets.amdgpu.chips import AGPR, CHIPS, SGPR, VGPR
from lowdialect.targets.amdgpu.issued import Issued, RegisterSpan
from lowdialect.targets.amdgpu.sets import DESCRIPTOR_SETS
from lowdialect.targets.sets import descriptor_set
from lowpasses.amdgpu.emit.llvm_tools import TRIPLE, find_tool
from targets.amdgpu.snippets import TABLES, needs_llvm


def instance(row, extreme):
    """With `extreme`, each operand's last class, high registers, and the largest immediates."""
    registers, scalars = {}, 0
    for index, (name, wanted) in enumerate({**row.operands, **row.results}.items()):
        kind = wanted.classes[-extreme]
        if kind == SGPR and VGPR in wanted.classes and (scalars or "carry" in row.operands):
            kind = VGPR
        scalars += kind == SGPR
        first = {SGPR: 16 * index, VGPR: 16 * index + 160 * extreme, AGPR: 16 * index}.get(kind, 0)
        registers[name] = (
            registers[wanted.tied] if wanted.tied else RegisterSpan(kind, first, wanted.units)
        )
    pick = max if extreme else min
    immediates = {name: pick(i.choices or (i.low, i.high)) for name, i in row.immediates.items()}
    return Issued(row, registers, immediates)


def assemble_lines(lines, chip, wave_size):
    flags = [f"-triple={TRIPLE}", f"-mcpu={chip.name}", f"-mattr=+wavefrontsize{wave_size}"]
    done = subprocess.run(
        [find_tool("llvm-mc"), *flags, "-mattr=-real-true16", "-show-encoding"],
        input="\n".join(lines),
        capture_output=True,
        text=True,
    )
    assert not done.stderr
    instructions = [each for line in lines for each in line.splitlines() if not each.endswith(":")]
    assert done.stdout.count("; encoding:") == len(instructions)


@needs_llvm
@pytest.mark.parametrize(
    ("processor", "wave_size"),
    [(name, size) for name, c in CHIPS.items() if not c.successor for size in c.wave_sizes],
)
def test_every_row_assembles(processor, wave_size):
    chip, rows = CHIPS[processor], TABLES[processor].rows.values()
    real = [row for row in rows if not row.pseudo and wave_size in row.wave_sizes]
    lines = [
        instance(row, extreme).spell(chip, wave_size, {"symbol": "data"})
        for row in real
        for extreme in (0, 1)
    ]
    assemble_lines(lines, chip, wave_size)


@needs_llvm
@pytest.mark.parametrize(("processor", "key"), [("gfx942", "dpp"), ("gfx1100", "dpp16")])
def test_every_dpp_pattern_has_the_encoding_that_it_is_known_by(processor, key):
    chip, row = CHIPS[processor], TABLES[processor].rows[f"amdgpu.v_mov_b32_{key}"]
    controls = sorted(row.immediates["dpp_ctrl"].choices)
    registers = {"d": RegisterSpan(VGPR, 1), "source": RegisterSpan(VGPR, 2)}
    text = "\n".join(Issued(row, registers, {"dpp_ctrl": c}).spell(chip, 64) for c in controls)
    command = [find_tool("llvm-mc"), f"-triple={TRIPLE}", f"-mcpu={processor}", "-show-encoding"]
    output = subprocess.run(command, input=text, capture_output=True, text=True).stdout
    encodings = [found.split(",") for found in re.findall(r"encoding: \[(.*)\]", output)]
    assert [int(e[5], 16) | (int(e[6], 16) & 1) << 8 for e in encodings] == controls


@pytest.mark.parametrize("table", DESCRIPTOR_SETS, ids=lambda table: table.key)
def test_names_are_unique_and_forms_lead_to_siblings(table):
    rows = list(table.instructions())
    assert len(table.rows) == len(rows)
    assert len(table.rows_by_short_name) == sum(bool(row.short_name) for row in rows)
    for row in rows:
        assert not row.results.keys() & row.operands.keys()
        for form in row.forms:
            sibling = table.rows[form.key]
            assert form.operand in row.operands and form.immediate in sibling.immediates
            assert len(sibling.operands) == len(row.operands) - 1


@pytest.mark.parametrize("table", [t for t in DESCRIPTOR_SETS if t.generic], ids=lambda t: t.key)
def test_a_member_has_every_row_of_its_generic_set(table):
    assert descriptor_set(table.generic).rows.keys() <= table.rows.keys()


# From the descriptor tables of Loom (ROCm/hrx-system, Apache-2.0 WITH LLVM-exception).
@pytest.mark.parametrize(
    ("processor", "key", "mnemonic", "operands"),
    [
        ("gfx1100", "v_lshlrev_b32.src0_inline", "v_lshlrev_b32_src0_inline", 1),
        ("gfx1100", "v_cmp_slt_i32", "v_cmp_lt_i32", 2),
        ("gfx1100", "v_cmp_ogt_f32.src0_inline", "v_cmp_gt_f32_src0_inline", 1),
        ("gfx1100", "v_cmp_uno_f32", "v_cmp_u_f32", 2),
        ("gfx1100", "v_sub_u32", "v_sub_nc_u32", 2),
        ("gfx1100", "global_load_b128", "global_load_b128_vaddr", 1),
        ("gfx1100", "global_store_b32_saddr", "global_store_b32_saddr", 3),
        ("gfx1100", "buffer_load_dword", "buffer_load_dword", 3),
        ("gfx1100", "buffer_store_b128_off_zero", "buffer_store_b128_off_zero", 2),
        ("gfx1100", "v_wmma_f32_16x16x16_f16.w64", "v_wmma_f32_16x16x16_f16_w64", 3),
        ("gfx942", "global_store_b32_saddr", "global_store_dword_saddr", 4),
        ("gfx942", "global_load_u16_saddr", "global_load_ushort_saddr", 3),
        ("gfx942", "buffer_store_b16", "buffer_store_short", 4),
        ("gfx942", "buffer_load_dwordx4_vaddr_offset", "buffer_load_dwordx4_vaddr_offset", 2),
        ("gfx942", "v_add_co_ci_u32", "v_addc_co_u32", 3),
        ("gfx942", "s_load_dwordx2_offset_only", "s_load_dwordx2_offset_only", 1),
        ("gfx950", "global_load_lds_dwordx4_saddr", "global_load_lds_dwordx4_saddr", 3),
        ("gfx950", "buffer_load_lds_dwordx4", "buffer_load_lds_dwordx4", 4),
    ],
)
def test_rows_have_looms_names(processor, key, mnemonic, operands):
    row = TABLES[processor].rows[f"amdgpu.{key}"]
    assert (row.short_name, len(row.operands)) == (mnemonic, operands)


def test_a_set_that_only_loom_has_is_named_as_such():
    with pytest.raises(Error, match="set of Loom that lowdialect does not support"):
        descriptor_set("amdgpu.rdna4.gfx125x.core")
    with pytest.raises(Error, match=r"no descriptor set .*did you mean"):
        descriptor_set("amdgpu.cdna3.cor")


@pytest.mark.parametrize(
    ("processor", "use", "waves"),
    [
        ("gfx942", {"vgprs": 64}, 8),
        ("gfx942", {"vgprs": 65}, 7),
        ("gfx942", {"vgprs": 8, "sgprs": 102}, 7),
        ("gfx942", {"vgprs": 125, "agprs": 128}, 2),
        ("gfx942", {"vgprs": 125, "agprs": 129}, 1),
        ("gfx942", {"vgprs": 129, "workgroup_size": 1024}, 0),
        ("gfx942", {"vgprs": 8, "workgroup_size": 256, "shared_bytes": 21800}, 2),
        ("gfx950", {"vgprs": 8, "workgroup_size": 256, "shared_bytes": 32768}, 4),
        ("gfx1100", {"vgprs": 117}, 12),
        ("gfx11-generic", {"vgprs": 117}, 8),
    ],
)
def test_occupancy(processor, use, waves):
    assert CHIPS[processor].occupancy(**use) == waves


def test_a_swizzle_removes_the_bank_conflicts_of_a_fragment_read():
    chip, lanes = CHIPS["gfx942"], range(64)
    plain = [lane % 16 * 128 + lane // 16 * 16 for lane in lanes]
    swizzled = [lane % 16 * 128 + (lane // 16 ^ lane % 8) * 16 for lane in lanes]
    assert chip.bank_conflicts(plain, 16, write=False) == 8 * 3
    assert chip.bank_conflicts(swizzled, 16, write=False) == 0
    assert chip.bank_conflicts([0] * 63 + [None], 4, write=False) == 0
