"""Small `sched` kernels from text, which run in the simulator and pass the vendor's assembler."""

import string

import numpy as np

import lowtools
from lowdialect.dtypes import dtype_name
from lowpasses.amdgpu.emit.llvm_tools import find_tool
from lowpasses.nvptx.emit.cubin import find_ptxas

TARGETS = ["sm_90a", "gfx942", "gfx1100"]


def type_of(argument, dynamic):
    if not isinstance(argument, np.ndarray):
        return "f32" if isinstance(argument, float) else "index"
    sizes = ["?" if dynamic else size for size in argument.shape]
    return f"memref<{'x'.join(map(str, (*sizes, dtype_name(argument.dtype))))}>"


def alignment_of(argument):
    if not isinstance(argument, np.ndarray):
        return 1
    pitch = argument.strides[-2] if argument.ndim > 1 else 16
    return min(16, pitch & -pitch)


def compiled(target, body, arguments, warps=(2, 1), buffers="", dynamic=False):
    """`arguments` maps names to arrays and numbers. `body` may use the index `%c0`."""
    letters = iter(string.ascii_letters)
    axes = ", ".join(
        '"' + "".join(next(letters) for _ in range(np.ndim(each))) + '"'
        for each in arguments.values()
    )
    align = list(map(alignment_of, arguments.values()))
    declared = ", ".join(f"%{name}: {type_of(each, dynamic)}" for name, each in arguments.items())
    kernel = lowtools.compile(f"""
        sched.kernel @k({declared})
            attributes {{target = "{target}", grid = [1, 1], axes = [{axes}], align = {align}}} {{
          {buffers}
          sched.role @all attributes {{warps = {list(warps)}}} {{
            %c0 = arith.constant 0 : index
            {body}
          }}
        }}""")
    if find_ptxas() if target.startswith("sm") else find_tool("llvm-mc"):
        assert kernel.binary
    return kernel


def run(target, body, arguments, **options):
    kernel = compiled(target, body, arguments, **options)
    kernel(*arguments.values())
    return kernel


def fragment(shape, dtype, use="coalesced"):
    return f"!sched.fragment<{shape[0]}x{shape[1]}x{dtype}, {use}>"
