"""Each Triton kernel with its types, its inputs and its right answer. Needs Triton, but no GPU."""

import math
import warnings
from functools import cache
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn, float8_e5m2

from products import aligned

triton = pytest.importorskip("triton")

from triton.backends.compiler import GPUTarget  # noqa: E402
from triton.experimental.gluon._runtime import GluonASTSource  # noqa: E402
from triton.experimental.gluon.language import NVMMASharedLayout  # noqa: E402

import triton_kernels as kernels  # noqa: E402

TYPES = {
    bfloat16: "bf16",
    np.float16: "fp16",
    np.float32: "fp32",
    float8_e4m3fn: "fp8e4nv",
    float8_e5m2: "fp8e5",
    np.int8: "i8",
    np.int32: "i32",
    np.int64: "i64",
}


class Case(NamedTuple):
    function: Any
    arguments: tuple
    grid: tuple
    expected: dict
    """By the index of each array that the kernel writes."""
    constants: dict = {}  # noqa: RUF012
    blocks: tuple = ()
    """For each of the first arguments that is a descriptor: its block, and in Gluon its layout."""
    options: dict = {}  # noqa: RUF012
    tolerance: float = 0.0


def array(values, dtype):
    result = aligned(np.shape(values), dtype)
    result[...] = values
    return result


def draw(shape, dtype, seed, bound=2):
    """Small integers, so that a product is exact in any order."""
    return array(np.random.default_rng(seed).integers(-bound, bound + 1, shape), dtype)


def product(a, b):
    return a.astype(np.float32) @ b.astype(np.float32)


def plain(lhs=bfloat16, rhs=bfloat16, out=np.float32, tile=(64, 64, 32)):
    m, n, k = 80, 48, 144
    a, b = draw((m, k), lhs, 0), draw((k, n), rhs, 1)
    arguments = a, b, array(np.zeros((m, n)), out), m, n, k
    grid = -(-m // tile[0]), -(-n // tile[1])
    constants = dict(zip(("BM", "BN", "BK"), tile, strict=True))
    return Case(kernels.plain_matmul, arguments, grid, {2: product(a, b)}, constants)


def tma(specialize=False, tile=(128, 32, 64), **options):
    m, n, k = tile[0] + 8, 24, 272
    a, b = draw((m, k), bfloat16, 0, 1), draw((n, k), bfloat16, 1, 1)
    arguments = a, b, array(np.zeros((m, n)), bfloat16), k
    blocks = [[tile[0], tile[2]], ""], [tile[1:], ""], [tile[:2], ""]
    constants = {"SPECIALIZE": specialize}
    expected = {2: product(a, b.T)}
    return Case(kernels.tma_matmul, arguments, (2,), expected, constants, blocks, options)


def own_maps():
    m, n, k = 120, 40, 104
    a, b = draw((k, m), np.float16, 0), draw((k, n), np.float16, 1)
    arguments = a, b, array(np.zeros((m, n)), np.float32), m, n, k
    return Case(kernels.own_maps_matmul, arguments, (2,), {2: product(a.T, b)})


def pair(m):
    a, b = draw((m, 128), bfloat16, 0, 1), draw((128, 128), bfloat16, 1, 1)
    rows, columns = (f",{NVMMASharedLayout(128, 16, cga_layout=[x])!r}" for x in ([1, 0], [0, 1]))
    blocks = [(m, 64), rows], [(64, 128), columns], [(m, 128), rows]
    arguments = a, b, array(np.zeros((m, 128)), bfloat16), 128
    expected = {2: product(a, b)}
    return Case(kernels.pair_matmul, arguments, (1,), expected, {}, blocks, {"num_ctas": 2})


def attention(rows=64, specialize=None):
    generator = np.random.default_rng(0)
    q, k, v = (array(generator.normal(size=(n, 32)), np.float16) for n in (rows, 128, 128))
    weights = np.exp2(product(q, k.T) * 0.25)
    expected = {3: product(weights / weights.sum(1, keepdims=True), v)}
    arguments = q, k, v, array(np.zeros((rows, 32)), np.float16), 128, 0.25
    constants = {"BM": rows, "BN": 32, "D": 32}
    case = Case(kernels.attention, arguments, (1,), expected, constants, tolerance=0.005)
    if specialize is None:
        return case
    blocks = tuple([(n, 32), ""] for n in (rows, 32, 32, rows))
    constants = {"SPECIALIZE": specialize}
    return case._replace(function=kernels.tma_attention, constants=constants, blocks=blocks)


def row_function(dtype):
    x = array(np.random.default_rng(0).normal(size=(2, 200)), dtype)
    wide = np.where(x > 0, 2, -1) * x.astype(np.float64)
    scaled = wide / np.sqrt((wide * wide).mean(1, keepdims=True) + 0.125)
    curved = np.vectorize(math.erf)(scaled) + np.log1p(scaled) + np.tanh(scaled) + np.exp(-scaled)
    expected = {1: curved + wide.max(1, keepdims=True) / (1 + np.exp(-scaled))}
    arguments = x, array(np.zeros(x.shape), np.float32), 200, 0.125
    return Case(kernels.row_function, arguments, (2,), expected, {"BLOCK": 256}, tolerance=1e-5)


def integer_scan(dtype):
    x = draw(256, dtype, 0, 40)
    wide = x.astype(np.int64)
    terms = np.trunc(wide / 3) + np.fmod(wide, 7) + abs(wide) + (wide >> 2) + np.minimum(wide, 3)
    expected = {1: np.cumsum(terms + wide.argmax())}
    arguments = x, array(np.zeros(256), np.int64), 7
    return Case(kernels.integer_scan, arguments, (1,), expected, {"BLOCK": 256})


def locked_sum(locked=True):
    x = draw((3, 128), np.float32, 0)
    zeros = (array(np.zeros(128), dtype) for dtype in (np.float32, np.int32, np.int32))
    expected = {1: x.sum(0), 2: (x > 0).sum(0)}
    return Case(kernels.locked_sum, (x, *zeros), (3,), expected, {"LOCKED": locked})


CASES = {
    "plain": plain,
    "plain 128": lambda: plain(np.float16, np.float16, tile=(128, 32, 16)),
    "plain fp8": lambda: plain(float8_e4m3fn, float8_e5m2, np.float16, (64, 32, 32)),
    "plain tf32": lambda: plain(np.float32, np.float32, tile=(64, 16, 16)),
    "plain i8": lambda: plain(np.int8, np.int8, np.int32, (64, 32, 32)),
    "tma": tma,
    "claimed tma": lambda: tma(clc=True),
    "small tma": lambda: tma(tile=(32, 32, 32)),
    "specialized": lambda: tma(specialize=True),
    "own maps": own_maps,
    "pair 128": lambda: pair(128),
    "pair 256": lambda: pair(256),
    "attention": attention,
    "attention 128": lambda: attention(128),
    "tma attention": lambda: attention(specialize=False),
    "specialized attention": lambda: attention(128, specialize=True),
    "f16 rows": lambda: row_function(np.float16),
    "bf16 rows": lambda: row_function(bfloat16),
    "i8 scan": lambda: integer_scan(np.int8),
    "i64 scan": lambda: integer_scan(np.int64),
    "lock": locked_sum,
    "no lock": lambda: locked_sum(False),
    "copy": lambda: Case(kernels.unmasked_copy, (draw(200, np.int32, 0),) * 2, (2,), {}),
}


def _type_of(value, block):
    if not isinstance(value, np.ndarray):
        return "i32" if isinstance(value, int) else "fp32"
    element = TYPES[value.dtype.type]
    return f"tensordesc<{element}{list(block[0])}{block[1]}>" if block else f"*{element}"


@cache
def compiled(name, capability):
    """Pointers and integers that are multiples of 16 are promised so, as Triton's launcher does."""
    case = CASES[name]()
    blocks = dict(enumerate(case.blocks))
    types = [_type_of(value, blocks.get(n)) for n, value in enumerate(case.arguments)]
    signature = dict(zip(case.function.arg_names, types, strict=False))
    signature |= dict.fromkeys(case.constants, "constexpr")
    promises = {
        (n,): [["tt.divisibility", 16]]
        for n, (type, value) in enumerate(zip(types, case.arguments, strict=True))
        if type.startswith("*") or (type == "i32" and value % 16 == 0)
    }
    kind = GluonASTSource if case.function.is_gluon() else triton.compiler.ASTSource
    source = kind(case.function, signature, case.constants, promises)
    with TemporaryDirectory() as folder, triton.knobs.cache.scope(), warnings.catch_warnings():
        triton.knobs.cache.dir = folder
        warnings.simplefilter("ignore")
        return triton.compile(source, GPUTarget("cuda", capability, 32), case.options)


def check(kernel, name, settings=None):
    case = CASES[name]()
    kernel.simulate(*case.arguments, grid=case.grid, settings=settings)
    for index, expected in case.expected.items():
        found = case.arguments[index].astype(np.float64)
        np.testing.assert_allclose(found, expected, rtol=case.tolerance, atol=case.tolerance)
