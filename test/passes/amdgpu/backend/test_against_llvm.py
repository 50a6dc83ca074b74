"""Our passes and our simulator share one table of hazards, so LLVM checks it from outside.

Seeded kernels are restated as LLVM's machine IR. Given them finished, LLVM's passes must find no
wait or wait state to add; given them unfinished, they must find many.
"""

import re
import shutil
import subprocess
from collections import Counter

import pytest

from lowdialect import low
from lowdialect.low.amdgpu.placed import issued
from lowtools.text import run_pipeline
from passes.amdgpu.backend.virtual_kernels import SETS, Kernel, RandomKernel
from sampling import slow

LLC = shutil.which("llc-22")
pytestmark = pytest.mark.skipif(LLC is None, reason="needs llc-22, of Debian's llvm-22")

HAZARD_PASSES = "post-RA-hazard-rec,amdgpu-wait-sgpr-hazards"
EXEC = ", implicit $exec"
MODE = ", implicit $mode, implicit $exec"
SCC = ", implicit-def $scc"
BUFFER = "{vaddr}, {resource}, {soffset}, {offset}, 0, 0" + EXEC
MFMA = "{d} = V_MFMA_F32_%s_vgprcd_e64 {a}, {b}, {acc}, 0, 0, 0" + MODE
MACHINE_IR = {
    "s_mov_b32": "{d} = S_MOV_B32 {imm32}",
    "s_mov_b32_copy": "{d} = S_MOV_B32 {source}",
    "s_add_u32": "{d} = S_ADD_U32 {lhs}, {rhs}" + SCC,
    "s_and_b32.lit": "{d} = S_AND_B32 {lhs}, {imm32}" + SCC,
    "s_cmp_lt_i32": "S_CMP_LT_I32 {lhs}, {rhs}" + SCC,
    "s_cmp_lt_u32": "S_CMP_LT_U32 {lhs}, {rhs}" + SCC,
    "s_cmp_lg_u32.rhs_inline": "S_CMP_LG_U32 {lhs}, {imm32}" + SCC,
    "s_cselect_b32": "{d} = S_CSELECT_B32 {if_true}, {if_false}, implicit $scc",
    "s_and_saveexec_b64": "{d} = S_AND_SAVEEXEC_B{lanes} {mask}, implicit-def $exec" + SCC + EXEC,
    "s_mov_b64_exec": "{exec} = S_MOV_B{lanes} {mask}",
    "s_mov_b64_exec.full": "{exec} = S_MOV_B{lanes} -1",
    "s_mov_b64_exec_read": "{d} = S_MOV_B{lanes} {exec}",
    "s_load_dword_offset_only": "{d} = S_LOAD_DWORD_IMM {base}, {offset}, 0",
    "s_load_dwordx2_offset_only": "{d} = S_LOAD_DWORDX2_IMM {base}, {offset}, 0",
    "v_mov_b32": "{d} = V_MOV_B32_e32 {imm32}" + EXEC,
    "v_mov_b32_copy": "{d} = V_MOV_B32_e32 {source}" + EXEC,
    "v_add_u32": "{d} = V_ADD_U32_e32 {lhs}, {rhs}" + EXEC,
    "v_and_b32.src0_inline": "{d} = V_AND_B32_e32 {imm32}, {rhs}" + EXEC,
    "v_lshlrev_b32.src0_inline": "{d} = V_LSHLREV_B32_e32 {imm32}, {rhs}" + EXEC,
    "v_cmp_ult_u32": "{d} = V_CMP_LT_U32_e64 {lhs}, {rhs}" + EXEC,
    "v_cndmask_b32": "{d} = V_CNDMASK_B32_e64 0, {if_false}, 0, {if_true}, {mask}" + EXEC,
    "v_readfirstlane_b32": "{d} = V_READFIRSTLANE_B32 {source}" + EXEC,
    "v_cvt_f32_u32": "{d} = V_CVT_F32_U32_e32 {source}" + MODE,
    "v_cvt_u32_f32": "{d} = V_CVT_U32_F32_e32 {source}" + MODE,
    "v_sqrt_f32": "{d} = V_SQRT_F32_e32 {source}" + MODE,
    "v_mfma_f32_16x16x16_bf16": MFMA % "16X16X16BF16_1K",
    "v_mfma_f32_16x16x32_bf16": MFMA % "16X16X32_BF16",
    "v_wmma_f32_16x16x16_bf16": (
        "early-clobber {d} = V_WMMA_F32_16X16X16_BF16_twoaddr_w32 8, {a}, 8, {b}, 8, {acc}, 0, 0"
        + EXEC
    ),
    "buffer_load_dwordx4": "{d} = BUFFER_LOAD_DWORDX4_OFFEN " + BUFFER,
    "buffer_load_b128": "{d} = BUFFER_LOAD_DWORDX4_OFFEN " + BUFFER,
    "buffer_store_dwordx4": "BUFFER_STORE_DWORDX4_OFFEN {value}, " + BUFFER,
    "buffer_store_b128": "BUFFER_STORE_DWORDX4_OFFEN {value}, " + BUFFER,
    "s_mov_b32_m0.imm": "$m0 = S_MOV_B32 {imm32}",
    "buffer_load_lds_dword": "BUFFER_LOAD_DWORD_LDS_OFFEN " + BUFFER + ", implicit $m0",
    "ds_read_b128": "{d} = DS_READ_B128_gfx9 {address}, {offset}, 0" + EXEC,
    "ds_write_b128": "DS_WRITE_B128_gfx9 {address}, {value}, {offset}, 0" + EXEC,
    "flat_load_u8": "{d} = FLAT_LOAD_UBYTE {address}, 0, 0" + EXEC + ", implicit $flat_scr",
    "ds_write_addtid_b32": "DS_WRITE_ADDTID_B32 {value}, 0, 0, implicit $m0" + EXEC,
    "s_sendmsg": "S_SENDMSG {message}" + EXEC + ", implicit $m0",
    "v_mov_b32_sdwa": "{d} = V_MOV_B32_sdwa 0, {source}, 0, {dst_sel}, 0, 6" + EXEC,
    "v_mad_mixhi_f16.f16lo_f32_f32": "{d} = V_FMA_MIXHI_F16 8, {a}, 0, {b}, 0, {c}, 0, {acc}, 0, 0"
    + MODE,
    "v_mfma_f32_16x16x4_f32": MFMA % "16X16X4F32",
    "v_mfma_scale_f32_32x32x64_f8f6f4": (
        "{d} = V_MFMA_SCALE_F32_32X32X64_F8F6F4_f8_f8_vgprcd_e64 {a}, {b}, {acc}, 0, 0, "
        "{a_scale}, {b_scale}, 0, 0" + MODE
    ),
    "v_smfmac_f32_16x16x128_fp8_fp8": (
        "{d} = V_SMFMAC_F32_16X16X128_FP8_FP8_e64 {a}, {b}, {index}, 0, 0, {acc}" + MODE
    ),
    "s_nop": "S_NOP {extra}",
    "v_nop": "V_NOP_e32 implicit $exec",
    "s_waitcnt": "S_WAITCNT {counts}",
    "s_waitcnt_depctr": "S_WAITCNT_DEPCTR {depctr}",
}
ON_RDNA4 = {
    "v_wmma_f32_16x16x16_bf16": (
        "early-clobber {d} = V_WMMA_F32_16X16X16_BF16_w32_twoaddr 8, {a}, 8, {b}, 8, {acc}, 0, 0"
        + EXEC
    ),
    "buffer_load_b128": "{d} = BUFFER_LOAD_DWORDX4_VBUFFER_OFFEN " + BUFFER,
    "buffer_store_b128": "BUFFER_STORE_DWORDX4_VBUFFER_OFFEN_exact {value}, " + BUFFER,
    "s_wait_alu": "S_WAITCNT_DEPCTR {depctr}",
    "s_wait_loadcnt_dscnt": "S_WAIT_LOADCNT_DSCNT {counts}",
    **{f"s_wait_{c}cnt": f"S_WAIT_{c.upper()}CNT {{{c}cnt}}" for c in ("load", "ds", "km")},
}


def machine_instruction(instruction, kernel):
    lanes = kernel.wave_size
    name = instruction.row.key.removeprefix("amdgpu.")
    fields = dict(instruction.immediates)
    has_mask = re.search(r"exec|v_cmp|cndmask", name)
    for operand, (kind, first, units) in instruction.registers.items():
        units = lanes // 32 if has_mask and units == 2 else units
        fields[operand] = "$" + "_".join(f"{kind[-4:]}{first + k}" for k in range(units))
    if name == "s_waitcnt":
        vm = fields["vmcnt"]
        lgkm = fields["lgkmcnt"]
        cdna = vm & 15 | 0x70 | lgkm << 8 | vm >> 4 << 14
        rdna = 7 | lgkm << 4 | vm << 10
        fields["counts"] = cdna if lanes == 64 else rdna
    if name == "s_wait_loadcnt_dscnt":
        fields["counts"] = fields["loadcnt"] << 8 | fields["dscnt"]
    if "imm32" in fields:
        fields["imm32"] = (fields["imm32"] + 2**31) % 2**32 - 2**31
    exec_name = "$exec" if lanes == 64 else "$exec_lo"
    spellings = MACHINE_IR | ON_RDNA4 if "rdna4" in kernel.table.key else MACHINE_IR
    return spellings[name].format(lanes=lanes, exec=exec_name, **fields)


def machine_function(name, kernel, side_exits):
    """For speed, LLVM drains vmcnt in a block whose only way on is a loop. Side exits stop that."""
    blocks = {block: f"bb.{number}" for number, block in enumerate(kernel.body.blocks)}
    lines = [f"---\nname: {name}\nmachineFunctionInfo: {{isEntryFunction: true}}\nbody: |"]
    for block, label in blocks.items():
        body = [machine_instruction(i, kernel) for op in block.ops if (i := issued(op))]
        targets = [f"%{blocks[target]}" for target in block.last_op.successors]
        if isinstance(block.last_op, low.CondBranchOp):
            body.append(f"S_CBRANCH_SCC1 {targets[0]}, implicit $scc")
        elif targets and side_exits:
            body.append(f"S_CBRANCH_SCC1 %bb.{len(blocks)}, implicit $scc")
        body.append(f"S_BRANCH {targets[-1]}" if targets else "S_ENDPGM 0")
        lines += (f"  {label}:", *(f"    {line}" for line in body))
    return "\n".join((*lines, f"  bb.{len(blocks)}:", "    S_ENDPGM 0", "...\n"))


def waits_and_nops(text):
    return Counter(re.findall(r"^ +((?:S_WAIT|S_NOP|V_NOP).*)", text, re.MULTILINE))


def after_llvm(chip, llvm_pass, text):
    target = ["-mtriple=amdgcn-amd-amdhsa", f"-mcpu={chip}", "-x=mir", "-o=-"]
    # Outside a kernel, LLVM assumes the worst of what the caller did.
    names = re.findall(r"^name: (\w+)", text, re.MULTILINE)
    kernels = "".join(f"  define amdgpu_kernel void @{name}() {{ ret void }}\n" for name in names)
    text = f"--- |\n{kernels}...\n{text}"
    command = [LLC, *target, f"-run-pass={llvm_pass}"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def added_after(pipeline, chip, modules):
    """By LLVM: the waits, and then the wait states."""
    for module in modules:
        run_pipeline(module, pipeline)
    kernels = {f"k{n}": module.body.block.first_op for n, module in enumerate(modules)}
    for llvm_pass, side_exits in (("si-insert-waitcnts", True), (HAZARD_PASSES, False)):
        text = "".join(machine_function(*named, side_exits) for named in kernels.items())
        yield waits_and_nops(after_llvm(chip, llvm_pass, text)) - waits_and_nops(text)


def check_llvm_adds_nothing(chip, modules, needed):
    unfinished = added_after("amdgpu-lower-abi,amdgpu-allocate", chip, modules)
    assert all(added.total() >= needed for added in unfinished)
    assert list(added_after("amdgpu-finish", chip, modules)) == [{}, {}]


@pytest.mark.parametrize("count", [7, slow(12)])
@pytest.mark.parametrize("chip", SETS)
def test_llvm_adds_nothing_to_finished_code(chip, count):
    check_llvm_adds_nothing(chip, [RandomKernel(chip, seed).finish() for seed in range(count)], 5)


def test_llvm_adds_nothing_to_a_chain_of_rows_that_only_people_write():
    k = Kernel("gfx950", threads=64)
    b = k.b
    quad = k.load(k.zero)
    wide = b.concat([quad, k.load(k.one)])
    m0 = k.op("s_mov_b32_m0.imm", imm32=0)
    k.ds_write_addtid_b32(k.tid, m0)
    k.s_sendmsg(k.op("s_mov_b32_m0.imm", imm32=1), message=1)
    x = k.v_mov_b32_sdwa(k.flat_load_u8(b.slice(quad, 0, 2), m0), dst_sel=5)
    x = k.op("v_mad_mixhi_f16.f16lo_f32_f32", x, k.tid, k.tid, k.tid)
    x = k.v_add_u32(x, x)
    acc = b.concat([quad] * 4)
    acc = k.v_mfma_scale_f32_32x32x64_f8f6f4(wide, wide, acc, x, x)
    acc = k.v_smfmac_f32_16x16x128_fp8_fp8(b.slice(acc, 0, 4), quad, wide, b.slice(acc, 9))
    acc = k.v_mfma_f32_16x16x4_f32(x, x, acc)
    k.store(acc, 0)
    check_llvm_adds_nothing("gfx950", [k.finish()], 3)
