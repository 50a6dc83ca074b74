"""Assembly and code objects, and what the emitter refuses."""

import re
import subprocess

import pytest

from lowdialect.abi import Abi, ArrayArgument, GridAxis, Kind, Parameter
from lowdialect.errors import Error
from lowdialect.low.attributes import dictionary
from lowdialect.targets.amdgpu.chips import CHIPS
from lowpasses.amdgpu.emit.assembly import assemble, emit_assembly, target_id
from lowpasses.amdgpu.emit.llvm_tools import find_tool
from targets.amdgpu.snippets import module, needs_llvm

BODY = """
    %id = live_in<amdgpu.workitem_id.x> : v0
    %lds = storage {byte_alignment = 16, byte_length = 512} : low.storage<workgroup>
    %at = storage_address %lds {offset = 64} : low.storage<workgroup> -> v8
    %few = v_cmp_lt_u32 %id, %at : s[20:21]
"""


def read_back(parsed, tmp_path):
    """The metadata and symbols of the linked code object, as LLVM reads them."""
    path = tmp_path / "kernel.hsaco"
    path.write_bytes(assemble(emit_assembly(parsed), target_id(parsed)))
    command = [find_tool("llvm-readelf"), "--notes", "--dyn-syms", "--file-header", path]
    return " ".join(subprocess.run(command, capture_output=True, text=True).stdout.split())


@needs_llvm
@pytest.mark.parametrize("processor", [name for name, c in CHIPS.items() if not c.successor])
def test_each_processor_gets_a_code_object(processor, tmp_path):
    found = read_back(module(BODY, processor), tmp_path)
    assert "DYN (Shared object file)" in found and f"amdgcn-amd-amdhsa--{processor}" in found
    assert re.search(r"64 OBJECT GLOBAL PROTECTED \d+ k\.kd", found)
    assert ".group_segment_fixed_size: 512" in found and ".vgpr_count: 9" in found


@needs_llvm
def test_a_record_chooses_wave_size_and_features(tmp_path):
    wide = module(BODY, "gfx1100", facts="{subgroup_size = 64}")
    assert "v_cmp_lt_u32_e64 s[20:21]" in emit_assembly(wide)
    assert ".wavefront_size: 64" in read_back(wide, tmp_path)
    featured = module(BODY, facts="{features = [sramecc, -xnack]}")
    assert "gfx942:sramecc+:xnack-" in read_back(featured, tmp_path)


@needs_llvm
@pytest.mark.parametrize("name", ["true", "inf", "null", "v0", "exec", "s_nop", "a.b$c", "_"])
def test_a_name_that_means_something_else_stays_a_name(name, tmp_path):
    found = read_back(module("", name=f'@"{name}"'), tmp_path)
    assert re.search(rf"\.name: (!str )?'?{re.escape(name)}'? ", found)


@pytest.mark.parametrize("name", ["my kernel", "k\\n.text", "k'}", "k;", ".Lk", "1k", "k\\n", "é"])
def test_other_names_are_refused(name):
    with pytest.raises(Error, match="is no symbol for a code object"):
        emit_assembly(module("", name=f'@"{name}"'))


def test_kernels_in_one_file_need_one_target_and_distinct_names():
    def joined(*others):
        parsed = module("")
        for op in others:
            op.detach()
            parsed.body.block.add_op(op)
        return parsed

    assert emit_assembly(joined(module("", name="@j").ops.last)).count("s_endpgm") == 2
    with pytest.raises(Error, match=r"two kernels export k\.kd"):
        emit_assembly(joined(module("", name='@"k.kd"').ops.last))
    other = module("", "gfx950", name="@j").ops.last
    other.target = None
    with pytest.raises(Error, match="for gfx950 in wave64 and an earlier one for gfx942"):
        emit_assembly(joined(other))


def test_arguments_follow_the_launch_contract():
    parsed = module("")
    kinds = (Kind.POINTER, Kind.SIZE, Kind.STRIDE)
    abi = Abi(
        (ArrayArgument("a", "f32", "m", (-1,), (1,), 4),),
        tuple(map(Parameter, kinds)),
        (GridAxis(1),),
    )
    parsed.ops.last.abi_layout = dictionary(abi.to_layout())
    text = emit_assembly(parsed)
    assert re.findall(r"offset: (\d+), .size: (\d), .value_kind: (\w+)", text) == [
        ("0", "8", "global_buffer"),
        ("8", "4", "by_value"),
        ("12", "4", "by_value"),
    ]
    assert ".amdhsa_kernarg_size 16" in text


PAIR = "%x = v_mov_b32 0 : v1\n%y = v_mov_b32 0 : v2\n%p = concat(%x, %y) : (v1, v2) -> v[1:2]\n"
WIDE = "%x = v_mov_b32 0 : v40\n%a = ds_read_b128 %x : v[0:3]\n%b = ds_read_b128 %x : v[4:7]\n"
SCALARS = "%s = s_mov_b32 1 : s8\n%t = s_mov_b32 2 : s9\n"
LDS = "%lds = storage {byte_alignment = 4, byte_length = 64} : low.storage"


@pytest.mark.parametrize(
    ("body", "options", "message"),
    [
        (PAIR + "ds_write_b64 %x, %p", {}, r"is v\[1:2\].*starts at a multiple of 2"),
        (PAIR.replace("v[1:2]", "v[2:3]"), {}, "%x must be in v2, not v1"),
        (PAIR + "%h = slice %p[1] : v[1:2] -> v1", {}, "%h must be in v2, not v1"),
        (PAIR + "%x_1 = slice %p[1] : v[1:2] -> v1", {}, "%x_1 must be in v2, not v1"),
        (PAIR + "%x_7 = slice %p[1] : v[1:2] -> v1", {}, "%x_7 must be in v2, not v1"),
        (PAIR + "low.br ^b(%x: v1)\n^b(%z: v7):", {}, "%x must be in v7, not v1"),
        (SCALARS + "%v = v_add3_u32 %s, %t, %s : v0", {}, "reads s8 and s9, but VALU on gfx942"),
        (SCALARS + "low.cond_br %s, ^b, ^b : s8\n^b:", {}, "a wave branches on amdgpu.scc"),
        (
            WIDE + "%w = concat(%a, %b) : (v[0:3], v[4:7]) -> v[0:7]\n"
            "%d = v_wmma_f32_16x16x16_f16_acc_zero %w, %w : v[7:14]",
            {"processor": "gfx1100"},
            r"writes v\[7:14\] while it needs v\[0:7\]",
        ),
        (WIDE + "ds_write_b128 %x, %a", {}, r"reads v0.*wait for lgkmcnt\(1\)"),
        ("%x = v_mov_b32 0 : v128", {"threads": 1024}, "at most 768 work-items, not 1024"),
        ("%y = live_in<amdgpu.workitem_id.y> : v1", {}, "has no register of its own"),
        ("%x = live_in<amdgpu.workgroup_id.x> : s0", {"processor": "gfx1100"}, "arrives in s15"),
        (LDS + "<scratch>", {}, "no scratch storage"),
        ("%x = v_mov_b32 0 : v0", {"placed": False}, r"without allocation\(fixed\).*run amdgpu-"),
        ("", {"processor": "gfx940"}, "name gfx942"),
        ("", {"layout": "resource_offsets = [0, 4]"}, "puts 8 bytes at offset 4"),
        ("", {"layout": 'resource_offsets = "x"'}, "must be a list of integers"),
        (
            "s_mov_b64_exec_full",
            {"processor": "gfx1100", "facts": "{subgroup_size = 64}"},
            "use subgroup_size = 32",
        ),
    ],
)
def test_what_would_not_run_is_refused(body, options, message):
    parsed = module(body, **options)
    with pytest.raises(Error, match=message) as caught:
        emit_assembly(parsed)
    assert caught.value.position is not None


def test_an_immediate_that_the_assembler_would_truncate_is_refused():
    parsed = module("s_nop 15")
    parsed.ops.last.body.block.first_op.immediates = dictionary({"extra": 20})
    with pytest.raises(Error, match="cannot encode extra = 20"):
        emit_assembly(parsed)


def test_missing_tools_are_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    with pytest.raises(Error, match=r"needs llvm-mc.*llvm-22 and lld-22"):
        assemble("s_endpgm", "gfx942")


@needs_llvm
def test_bad_assembly_and_processors_are_errors():
    with pytest.raises(Error, match="invalid instruction"):
        assemble("s_frobnicate", "gfx942")
    with pytest.raises(Error, match="no AMD processor gfx943; did you mean"):
        assemble("s_endpgm", "gfx943")
