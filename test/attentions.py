"""Attention sources, and a check of a compiled kernel against float64."""

import numpy as np

import lowtools
from lowdialect.dtypes import numpy_dtype
from lowdialect.sim.evaluator.attention import attend
from products import aligned

GUARD_ROWS = 3


def operands(queries, keys, depth=64, dtype="bf16", heads=(1, 1), batch=1, out=None, seed=0):
    """q, k, v and out. Each head is followed by rows of NaN, which nothing may read or write."""
    random = np.random.default_rng(seed)

    def array(count, length, element):
        whole = aligned((batch, count, length + GUARD_ROWS, depth), numpy_dtype(element))
        whole[...] = np.nan
        return whole[:, :, :length]

    q, k, v = array(heads[0], queries, dtype), *(array(heads[1], keys, dtype) for _ in "kv")
    for each in (q, k, v):
        each[...] = random.normal(0, 1.5, each.shape)
    return q, k, v, array(heads[0], queries, out or dtype)


def source(arrays, causal=False, scale=None):
    def memref(array):
        dtype = {"bfloat16": "bf16", "float16": "f16", "float32": "f32"}[array.dtype.name]
        strides = [stride // array.itemsize for stride in array.strides]
        return f"memref<{'x'.join(map(str, array.shape))}x{dtype}, strided<{strides}>>"

    arguments = ", ".join(f"%{n}: {memref(a)}" for n, a in zip("qkvo", arrays, strict=True))
    scaled = "" if scale is None else f", scale = {scale:.17e}"
    return f"""
    func.func @attention({arguments}) {{
      tile.attention %q, %k, %v, %o {{causal = {str(causal).lower()}{scaled}}}
      return
    }}"""


def compiled(arrays, options, **attending):
    """`options` is text as it is typed inside `low-compile{...}`."""
    pairs = (word.split("=") for word in options.split())
    return lowtools.compile(source(arrays, **attending), **{k: v.split(",") for k, v in pairs})


def assert_close(out, q, k, v, **attending):
    """Weights are rounded to the inputs' type, so an element may be off by that share of |v|."""
    half_ulp = 2.0**-8 if q.dtype.name == "bfloat16" else 2.0**-11
    error = np.abs(out.astype(np.float64) - attend(q, k, v, **attending))
    allowed = 2.1 * half_ulp * attend(q, k, np.abs(v), **attending)
    assert (error <= allowed).all(), f"off by {error.max()}"


def check(arrays, options, run=None, **attending):
    """The simulator also faults on any race, hang or access outside an operand."""
    kernel = compiled(arrays, options, **attending)
    (run(kernel) if run else kernel)(*arrays)
    assert_close(arrays[3], *arrays[:3], **attending)
    return kernel
