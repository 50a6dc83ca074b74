"""Small AMD kernels from lines of text, in which `v3` or `s[0:1]` stands for a placed type."""

import re

import numpy as np
import pytest

from lowdialect.errors import Error
from lowdialect.low import KernelDefOp
from lowdialect.sim.grid import Settings
from lowdialect.sim.launch import simulate_raw
from lowdialect.targets.amdgpu.sets import DESCRIPTOR_SETS
from lowpasses.amdgpu.emit.llvm_tools import find_tool
from lowtools.text import parse, verify

TABLES = {processor.name: table for table in DESCRIPTOR_SETS for processor in table.processors}

_REGISTER = re.compile(r"(?<![%\w.])([sva])(?:(\d+)|\[(\d+):(\d+)\])(?!\w)")
_SINGLE = re.compile(r"(?<=[:,] )(scc|m0)\b")


def _has_llvm():
    try:
        return bool(find_tool("llvm-mc") and find_tool("ld.lld"))
    except Error:
        return False


needs_llvm = pytest.mark.skipif(
    not _has_llvm(), reason="needs llvm-mc and ld.lld (llvm-22, lld-22)"
)


def _typed(body, placed):
    def register(match):
        first = int(match[2] or match[3])
        units = int(match[4] or first) - first + 1
        return f"reg<amdgpu.{match[1]}gpr x{units}{f' at {first}' * placed}>"

    return _SINGLE.sub(rf"reg<amdgpu.\1{' at 0' * placed}>", _REGISTER.sub(register, body))


def module(body, processor="gfx942", *, threads=64, placed=True, facts="", layout="", name="@k"):
    """With `placed=False` the same text gives virtual code."""
    text = (
        f"amdgpu.target<{processor}> @chip {facts}\n"
        f"low.kernel.def {'allocation(fixed) schedule(locked)' * placed} "
        f"target<{TABLES[processor].key}>(@chip) {f'abi_layout({{{layout}}})' * bool(layout)} "
        f"workgroup_size({threads}, 1, 1) {name}() asm {{\n{_typed(body, placed)}\nreturn\n}}"
    )
    parsed = parse(text)
    verify(parsed)
    return parsed


def kernel_of(parsed):
    return next(op for op in parsed.ops if isinstance(op, KernelDefOp))


def run(parsed, *parameters, grid=(1, 1, 1)):
    simulate_raw(kernel_of(parsed), grid, parameters)


def run_row(key, *operands, processor="gfx942", active=None, **immediates):
    """The results of one row's meaning. An int operand is an SGPR, and a list is a VGPR's lanes."""
    found = []

    def observe(wave, *_):
        if active is not None:
            wave.set_exec(np.isin(wave.lane, active))
        values = [
            np.array([o], np.uint32) if isinstance(o, int) else np.asarray(o).astype(np.uint32)
            for o in operands
        ]
        row = TABLES[processor].rows[f"amdgpu.{key}"]
        found.append((row.meaning(wave, *values, **immediates), wave.scc))

    threads = TABLES[processor].processors[0].wave_sizes[0]
    kernel = kernel_of(module("s_nop 0", processor, threads=threads))
    simulate_raw(kernel, (1, 1, 1), [], Settings(on_instruction=observe))
    return found[0]
