"""Matmul sources, and a check that a compiled kernel computes one exactly."""

import numpy as np

import lowtools
from lowdialect.dtypes import numpy_dtype

_DIMS = {"m": "d0", "n": "d1", "k": "d2"}


def source(shape, axes=("mk", "nk", "mn"), dtype="bf16", out="bf16", fill=0.0, dynamic="", pad=0):
    """`dynamic` has the letters of the `?` sizes; `pad` lengthens each row's pitch."""
    sizes = dict(zip("mnk", shape, strict=True))

    def memref(letters, element):
        dims = "x".join("?" if x in dynamic else str(sizes[x]) for x in letters)
        pitch = "?" if letters[1] in dynamic else sizes[letters[1]] + pad
        return f"memref<{dims}x{element}{f', strided<[{pitch}, 1]>' if pad else ''}>"

    a, b, c = memref(axes[0], dtype), memref(axes[1], dtype), memref(axes[2], out)
    maps = ", ".join(f"affine_map<(d0, d1, d2) -> ({_DIMS[x]}, {_DIMS[y]})>" for x, y in axes)
    filled = f"""
      %first = arith.constant {fill} : {out}
      linalg.fill ins(%first : {out}) outs(%c : {c})"""
    return f"""
    func.func @matmul(%a: {a}, %b: {b}, %c: {c}) {{{filled if fill is not None else ""}
      linalg.matmul indexing_maps = [{maps}] ins(%a, %b : {a}, {b}) outs(%c : {c})
      return
    }}"""


def operands(shape, axes=("mk", "nk", "mn"), dtype="bf16", out="bf16", fill=0.0, pad=0, seed=0):
    """Arrays of small integers, so that sums are exact, with NaN wherever nothing may be read.

    Returns the three arguments and the expected output.
    """
    sizes, random = dict(zip("mnk", shape, strict=True)), np.random.default_rng(seed)

    def array(letters, element):
        rows, cols = (sizes[x] for x in letters)
        padded = aligned((rows, cols + pad), numpy_dtype(element))
        padded[...] = np.nan
        padded[:, :cols] = random.integers(-3, 4, (rows, cols))
        return padded[:, :cols]

    a, b, c = array(axes[0], dtype), array(axes[1], dtype), array(axes[2], out)
    product = np.einsum("{},{}->{}".format(*axes), a.astype("f4"), b.astype("f4"), optimize=True)
    expected = (product + (c.astype("f4") if fill is None else fill)).astype(c.dtype)
    if fill is not None:
        c[...] = np.nan
    return a, b, c, expected


def aligned(shape, dtype, offset=0):
    """An array whose address is `offset` past a multiple of 256."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 512, np.uint8)
    start = -raw.ctypes.data % 256 + offset
    return raw[start : start + size].view(dtype).reshape(shape)


def compiled(shape, options, *, dynamic="", **problem):
    """`options` is a dict, or text as it is typed inside `low-compile{...}`."""
    if isinstance(options, str):
        pairs = (word.split("=") for word in options.split())
        options = {key: value.split(",") for key, value in pairs}
    return lowtools.compile(source(shape, dynamic=dynamic, **problem), **options)


def check(kernel, shape, run=None, **problem):
    """The simulator also faults on any race, hang or access outside an operand."""
    a, b, c, expected = operands(shape, **problem)
    (run or kernel)(a, b, c)
    np.testing.assert_array_equal(c.astype("f4"), expected.astype("f4"))


def compile_and_check(shape, options, *, dynamic="", **problem):
    kernel = compiled(shape, options, dynamic=dynamic, **problem)
    check(kernel, shape, **problem)
    return kernel
