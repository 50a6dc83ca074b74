"""Every public call, from threads that start together in a process that has loaded nothing yet."""

import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np

import lowdialect
import lowdialect.targets
import lowtools
from lowtools import text

SOURCE = """
func.func @matmul(%a: memref<16x64xf16>, %b: memref<64x16xf16>, %c: memref<16x16xf32>) {
  linalg.matmul ins(%a, %b : memref<16x64xf16>, memref<64x16xf16>) outs(%c : memref<16x16xf32>)
  return
}"""
SMALL = {"tile": (16, 16, 32), "warps": (1, 1), "split_k": 1, "compute_units": 2}


def operands(seed):
    random = np.random.default_rng(seed)
    return [random.integers(-3, 4, shape).astype("f2") for shape in ((16, 64), (64, 16))]


def check(kernel, seed):
    a, b = operands(seed)
    c = np.zeros((16, 16), "f4")
    kernel(a, b, c)
    np.testing.assert_array_equal(c, a @ b)


def compiling(target, instruction):
    kernel = lowtools.compile(SOURCE, target=target, **SMALL)
    assert instruction in kernel.assembly
    check(kernel, 0)


def multiplying():
    a, b = operands(1)
    product = lowtools.matmul(a, b, target="gfx1100", activation="relu", **SMALL)
    np.testing.assert_array_equal(product, np.maximum(a @ b, 0))


def attending():
    q, k, v = np.ones((3, 1, 1, 16, 64), "f2")
    assert (lowtools.attention(q, k, v, tile=(64, 16, 64), grid=(1, 1)) == 1).all()


def scheduling():
    tiles = lowdialect.TileScheduler((32, 48, 16), (16, 16, 16), (2, 1))
    assert [(work.m, work.n) for work in tiles.work(block=(1, 0))] == [(0, 16), (16, 16)]
    assert issubclass(lowdialect.OpError, lowtools.Error)


def describing():
    assert "nvptx.ld.global.b32" in lowdialect.targets.descriptor_set("nvptx.sm80.core").rows


def transforming():
    module = text.parse(SOURCE)
    text.run_pipeline(module, "linalg-generalize-named-ops, convert-linalg-to-loops, cse")
    assert text.print_ir(module).count("scf.for") == 3


def together(*calls):
    start = Barrier(len(calls))

    def run(call, *arguments):
        start.wait()
        return call(*arguments)

    with ThreadPoolExecutor(len(calls)) as pool:
        return [future.result() for future in [pool.submit(run, *call) for call in calls]]


sys.setswitchinterval(1e-5)
together(
    (compiling, "sm_80", "mma.sync"),
    (compiling, "gfx942", "v_mfma"),
    (multiplying,),
    (attending,),
    (scheduling,),
    (describing,),
    (transforming,),
)

# Threads may share a context, a source module and a kernel.
context, source = text.new_context(), text.parse(SOURCE)
printed = together(
    *[(lambda: [text.print_ir(text.parse(SOURCE, ctx=context)) for _ in range(20)],)] * 4
)
assert printed == [[text.print_ir(source)] * 20] * 4
kernels = together(*[(lambda: lowtools.compile(source, target="sm_80", **SMALL),)] * 3)
assert len({kernel.assembly for kernel in kernels}) == 1
together(*[(check, kernels[0], seed) for seed in range(4)])
print("ok")
