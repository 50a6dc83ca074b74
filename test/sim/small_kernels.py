"""Small NVIDIA kernels for tests, from the text of their bodies."""

import re

import numpy as np
import pytest

import lowtools
from lowpasses.nvptx.emit.cubin import find_ptxas
from products import aligned

needs_ptxas = pytest.mark.skipif(find_ptxas() is None, reason="needs ptxas, from the cuda extra")

SPILLING = """
sched.kernel @k(%n: index, %x: memref<16x16xf32>, %scale: f32)
    attributes {target = "sm_80", grid = [1, 1], axes = ["", "mn", ""], align = [1, 16, 1]} {
  sched.role @all attributes {warps = [8, 4]} {
    %tile = sched.read(%x[%n, %n]) : !sched.fragment<256x256xf32, acc>
    sched.barrier {global}
    sched.write(%tile, %x[%n, %n])
  }
}
"""
"""Its tile takes all 64 registers of each thread, which leaves none for addresses."""

_FRAME = """\
low.kernel.def target<nvptx.{target}.core> workgroup_size({threads}, 1, 1) {header} @k() asm {{
  %tid = live_in<nvptx.tid.x> : B32
  %block = live_in<nvptx.ctaid.x> : B32
  %data = resource<hal_binding> {{index = 0, source_type = hal.buffer}} : B64
  %bytes = storage {{byte_alignment = 1024, byte_length = {shared}}} : low.storage<workgroup>
  %shared = storage_address %bytes : low.storage<workgroup> -> B32
  %zero = mov_b32 0
  %one = mov_b32 1
  %four = mov_b32 4
  %my_word = mad_wide_s32 %tid, %four, %data
  %my_shared = mad_lo_s32 %tid, %four, %shared
  %warp = shr_u32_imm %tid, 5
  %is_first = setp_eq_s32_imm %tid, 0
  %in_warp0 = setp_eq_s32_imm %warp, 0
  %in_block0 = setp_eq_s32_imm %block, 0
{body}
  return
}}"""


def source(body, threads=32, target="sm90a", header="", shared=1024):
    """`body` may use the values of the frame above, and B32, B32x4, B64 and PRED as types."""
    text = _FRAME.format(body=body, threads=threads, target=target, header=header, shared=shared)
    text = re.sub(r"\bB32x(\d+)", r"reg<nvptx.b32 x\1>", text)
    return re.sub(r"\b(B32|B64|PRED)\b", lambda name: f"reg<nvptx.{name[0].lower()}>", text)


def words(values=range(128)):
    values = np.asarray(values)
    data = aligned(values.shape, np.uint32)
    data[...] = values
    return data


def run(body, data=None, *, blocks=1, settings=None, **frame):
    """Gives the kernel's buffer, which starts as 0, 1, 2, ... unless it is given."""
    data = words() if data is None else data
    lowtools.compile(source(body, **frame)).simulate(data, grid=[blocks], settings=settings)
    return data


def fault(body, match, data=None, *, blocks=1, settings=None, **frame):
    """Gives the source lines of the error and of its notes."""
    with pytest.raises(lowtools.Error, match=match) as caught:
        run(body, data, blocks=blocks, settings=settings, **frame)
    lines = source(body, **frame).splitlines()
    places = [caught.value.position, *(place for place, _ in caught.value.notes)]
    return [lines[place.line - 1].strip() for place in places]
