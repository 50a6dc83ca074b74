"""Small kernels in PTX, for the importer's tests."""

import re

import numpy as np

import lowtools
from products import aligned

_FRAME = """\
.version 8.6
.target {target}
.address_size 64
.extern .shared .align 16 .b8 scratch[];
.visible .entry k(.param .u64 .ptr .global data)
.reqntid {threads}
{{
  .reg .pred %p<9>;
  .reg .b16 %h<9>;
  .reg .b32 %r<9>, %t;
  .reg .b64 %d<9>, %at;
  ld.param.u64 %at, [data];
  mov.u32 %t, %tid.x;
  mad.wide.u32 %at, %t, 32, %at;
{body}
  ret;
}}
"""
_TYPES = {"h": "b16", "r": "b32", "d": "b64"}


def source(body, target="sm_90a", threads=32):
    """`%t` is the thread's number, and `%at` points at its four words of 64 bits."""
    return _FRAME.format(body=body, target=target, threads=threads)


def one_instruction(text, **frame):
    """Register 0 of any kind is stored to word 0, and registers 1 to 3 come from their words."""
    lines = []
    for kind, number in dict.fromkeys(re.findall(r"%([phrd])([123])", text)):
        place = f"[%at+{8 * int(number)}]"
        if kind == "p":
            lines += [f"ld.global.b32 %r8, {place}; and.b32 %r8, %r8, 1;"]
            lines += [f"setp.eq.b32 %p{number}, %r8, 1;"]
        else:
            lines += [f"ld.global.{_TYPES[kind]} %{kind}{number}, {place};"]
    lines += [f"{text};"]
    if (kind := re.search(r"%([phrd])0", text)[1]) == "p":
        lines += ["selp.b32 %r0, 1, 0, %p0;"]
        kind = "r"
    return source("\n".join([*lines, f"st.global.{_TYPES[kind]} [%at], %{kind}0;"]), **frame)


def words(operands=0, threads=32):
    """Each thread's result, which starts as 0, and its three operands."""
    data = aligned((threads, 4), np.uint64)
    data[:, 1:] = operands
    return data


def results(ptx, data):
    lowtools.compile(ptx).simulate(data, grid=[1])
    return data[:, 0].tolist()
