"""Random programs that read and overwrite a few buffers, whole and through views."""

import random

import numpy as np

from lowpasses.frontend.layer import Layer
from random_linalg import assert_agrees, run_layer, source_function

HALVES = {
    "top": ("[0, 0] [2, 4] [1, 1]", "memref<2x4xf32, strided<[4, 1]>>"),
    "middle": ("[1, 0] [2, 4] [1, 1]", "memref<2x4xf32, strided<[4, 1], offset: 4>>"),
    "bottom": ("[2, 0] [2, 4] [1, 1]", "memref<2x4xf32, strided<[4, 1], offset: 8>>"),
    "odd": ("[1, 0] [2, 4] [2, 1]", "memref<2x4xf32, strided<[8, 1], offset: 4>>"),
}


def random_function(rng):
    written = ["%a", "%b", "%c", "%d"]
    lines = ["%s = memref.alloc() : !m %t = memref.alloc() : !m"]

    def half(whole):
        window, kind = rng.choice(list(HALVES.values()))
        lines.append(f"%h{len(lines)} = memref.subview {whole}{window} : !m to {kind}")
        return f"%h{len(lines) - 1}", kind

    for step in range(rng.randint(2, 6)):
        out = rng.choice(["%c", "%d", "%s", "%t", "%s"])
        x, y = (rng.choice([name for name in written if name != out]) for _ in range(2))
        outs = f"outs({out} : !m)"
        if out in written and rng.random() < 0.3:
            (source, source_type), (part, part_type) = half(x), half(out)
            op = rng.choice(
                [
                    f"matmul ins({source}, {y} : {source_type}, !m)",
                    f"exp ins({source} : {source_type})",
                ]
            )
            lines.append(f"linalg.{op} outs({part} : {part_type})")
        elif step == 0 or rng.random() < 0.35:
            if out not in written or rng.random() < 0.3:
                lines.append(f"linalg.broadcast ins(%v : !v) {outs} dimensions = [{step % 2}]")
            lines.append(f"linalg.matmul ins({x}, {y} : !m, !m) {outs}")
        else:
            own = out if out in written else y
            choices = [
                f"linalg.sub ins({own}, {x} : !m, !m) {outs}",
                f"linalg.mul ins({x}, {y} : !m, !m) {outs}",
                f"linalg.tanh ins({own} : !m) {outs}",
                f"linalg.softmax dimension({step % 2}) ins({own} : !m) {outs}",
                f"linalg.reduce {{ arith.addf }} ins({own} : !m) outs(%v : !v) dimensions = [1]"
                f" memref.copy {x}, {out} : !m to !m",
                f"linalg.transpose ins({x} : !m) {outs} permutation = [1, 0]",
                f"memref.copy {x}, {out} : !m to !m",
            ]
            lines.append(rng.choice(choices))
        written.append(out)
    lines.append("linalg.tanh ins(%b : !m) outs(%b : !m)")
    arguments = "%a: !m, %b: !m, %c: !m, %d: !m, %v: !v"
    head = f"!m = memref<4x4xf32> !v = memref<4xf32> func.func @f({arguments}) -> !m {{"
    return "\n".join([head, *lines, f"return {written[-1]} : !m }}"])


def check(seed):
    layer = Layer(function := source_function(random_function(random.Random(seed))))
    numbers = np.random.default_rng(seed)
    arrays = [numbers.uniform(-0.6, 0.6, x.type.get_shape()).astype("f4") for x in function.args]
    assert_agrees(function, arrays, lambda *given: run_layer(layer, given), 1e-4)
    return len(layer.kernels)


def test_random_programs_keep_their_meaning():
    assert max(map(check, range(8))) >= 4
