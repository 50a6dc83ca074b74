"""The driver runs a PTX instruction as it is written, and the simulator runs our import of it."""

import re
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from ml_dtypes import bfloat16

import lowtools
from lowdialect.abi import BoundLaunch
from lowtools.runtime.arrays import DeviceArray
from lowtools.runtime.callees import callees_of
from lowtools.runtime.gpus import load_kernel
from lowtools.runtime.image import Image
from ptx_snippets import one_instruction, words

pytestmark = pytest.mark.gpu

THREADS = 256
REGISTERS = {"8": "h", "16": "h", "32": "r", "64": "d"}
INTEGERS = [sign + bits for sign in "su" for bits in ("16", "32", "64")]


def of(type, numbers):
    kind = "r" if type.endswith("x2") else REGISTERS[re.search(r"\d+", type)[0]]
    return ", ".join(f"%{kind}{number}" for number in numbers)


def on_integers():
    binary = ("add", "sub", "mul.lo", "mul.hi", "min", "max", "div", "rem")
    for type in INTEGERS:
        yield from (f"{name}.{type} {of(type, '012')}" for name in binary)
        yield from (f"setp.{each}.{type} %p0, {of(type, '12')}" for each in ("eq", "lt", "ge"))
        yield f"mad.lo.{type} {of(type, '0123')}"
        yield f"and.b32 %r4, %r2, 127; shr.{type} {of(type, '01')}, %r4"
    for result, source in product(["s8", "u8", *INTEGERS], repeat=2):
        yield f"cvt.{result}.{source} {of(result, '0')}, {of(source, '1')}"
    for bits in ("16", "32", "64"):
        yield from (f"{name}{bits} {of(bits, '01')}" for name in ("abs.s", "neg.s", "not.b"))
        yield f"and.b32 %r4, %r2, 127; shl.b{bits} {of(bits, '01')}, %r4"
        yield f"selp.b{bits} {of(bits, '012')}, %p3"
    field = "and.b32 %r4, %r2, 63; and.b32 %r5, %r3, 63;"
    for sign in "su":
        yield f"{field} bfe.{sign}32 %r0, %r1, %r4, %r5"
        yield f"mad.wide.{sign}16 %r0, %h1, %h2, %r3"
        yield f"mad.wide.{sign}32 %d0, %r1, %r2, %d3"
        yield from (f"{name}.{sign}16x2 %r0, %r1, %r2" for name in ("add", "min", "max"))
        yield from (f"redux.sync.{name}.{sign}32 %r0, %r1, -1" for name in ("add", "min", "max"))
        yield from (f"cvt.rn.f32.{sign}{n} %r0, {of(n, '1')}" for n in REGISTERS)
    yield f"{field} bfi.b32 %r0, %r1, %t, %r4, %r5"
    yield from (f"{name}.b32 %r0, %r1" for name in ("popc", "clz", "brev"))
    for name in ("prmt", "shf.l.wrap", "shf.r.wrap", "shf.l.clamp", "shf.r.clamp"):
        yield f"{name}.b32 %r0, %r1, %r2, %r3"
    for update in ("add.u64", "min.s64", "max.u64", "xor.b64", "exch.b64"):
        yield f"atom.global.{update} %d0, [%at+8], %d2"
    yield "lop3.b32 %r0, %r1, %r2, %r3, 0x2D"
    yield "vote.sync.ballot.b32 %r0, %p1, -1"
    for mode, bounds in product(("up", "down", "bfly", "idx"), (0, 31, 0x181F, 0x1800)):
        yield f"and.b32 %r4, %r2, 31; shfl.sync.{mode}.b32 %r0, %r1, %r4, {bounds}, -1"


def on_floats(type):
    scalar = type.removesuffix("x2")
    for name in ("add", "sub.rn", "mul", "min", "max.NaN"):
        yield f"{name}.{type} {of(type, '012')}"
    yield from (f"{name}.{type} {of(type, '01')}" for name in ("neg", "abs"))
    yield f"fma.rn.{type} {of(type, '0123')}"
    atomic = "add" if type == "f32" else "add.noftz"
    yield f"atom.global.{atomic}.{type} {of(type, '0')}, [%at+8], {of(type, '2')}"
    results = "%p0" if scalar == type else "%p4|%p0"
    for relation in ("ne", "le", "neu", "gtu", "nan"):
        yield f"setp.{relation}.{type} {results}, {of(type, '12')}"
    if scalar == type:
        yield from (f"cvt.rzi.{x}.{type} {of(x, '0')}, {of(type, '1')}" for x in ("s16", "u32"))
    if type == "f32":
        yield from (f"fma.{mode}.f32 %r0, %r1, %r2, %r3" for mode in ("rz", "rm", "rp"))
        yield from (f"cvt.{x}.f32.f32 %r0, %r1" for x in ("rni", "rzi", "rmi", "rpi", "sat"))
        yield from (f"cvt.{x}.f32 %h0, %r1" for x in ("rn.f16", "rn.bf16", "rz.f16", "rz.bf16"))
        yield from ("cvt.rzi.s64.f32 %d0, %r1", "cvt.rni.s32.f32 %r0, %r1")
        yield from (f"{x}.xorsign.abs.f32 %r0, %r1, %r2" for x in ("min", "max.NaN"))
        yield "cvt.rna.tf32.f32 %r0, %r1"
    if type == "f16x2":
        yield "cvt.rn.satfinite.e4m3x2.f16x2 %h0, %r1"


def operands(type):
    generator = np.random.default_rng(0)
    if type == "integers":  # Of every size, and never a divisor of 0.
        values = generator.integers(-(2**63), 2**63, (THREADS, 3))
        return (values >> generator.integers(0, 64, values.shape) | 1).view(np.uint64)
    dtype = {"f32": np.float32, "f16": np.float16, "bf16": bfloat16}[type.removesuffix("x2")]
    shape = THREADS, 24 // np.dtype(dtype).itemsize
    values = generator.normal(size=shape) * 2.0 ** generator.integers(-3, 7, shape)
    return values.astype(dtype).view(np.uint64)


def by_the_driver(kernel, ptx, data):
    ((_, (op,)),) = callees_of(kernel.module)
    copy = DeviceArray(data)
    loaded = load_kernel(replace(Image.of(op), ptx=ptx), 0)
    loaded.prepare(BoundLaunch((1, 1, 1), (copy.placement.address,)), 0)(copy)
    return copy.copy_back()


@pytest.mark.parametrize("type", ["integers", "f32", "f16", "bf16", "f16x2", "bf16x2"])
def test_the_simulator_and_the_gpu_agree(type):
    wrong = []
    for instruction in on_integers() if type == "integers" else on_floats(type):
        ptx = one_instruction(instruction, target="sm_90", threads=THREADS)
        ptx = re.sub(r"\.extern .*", "", ptx).replace("8.6", "8.1")
        kernel = lowtools.compile(ptx)
        simulated = words(operands(type), THREADS)
        kernel.simulate(simulated, grid=[1])
        found = by_the_driver(kernel, ptx, words(operands(type), THREADS))
        for thread in np.flatnonzero((found != simulated).any(axis=1))[:1]:
            shown = " ".join(f"{word:#x}" for word in (simulated[thread, 0], *found[thread]))
            wrong.append(f"{instruction}: simulated, found and operands are {shown}")
    assert not wrong, "\n".join(wrong)
