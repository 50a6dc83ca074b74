"""A product of fp8 arrays that have a scale for each block of 128."""

from typing import Any

from lowpasses.builder import language as ll

BLOCK = 128


def block_scaled_matmul(a: Any, b: Any, a_scale: Any, b_scale: Any, out: Any) -> None:
    """`a` has a scale for each row's blocks along K, and `b` for each block of K and N."""
    for m, n in ll.grid(a.shape[0], b.shape[1], size=(None, BLOCK)):
        acc = ll.zeros((m, n))
        for k in ll.tiles(b.shape[0], size=BLOCK):
            scale = a_scale[m, k.index, None] * b_scale[k.index, n.index]
            acc += a[m, k] @ b[k, n] * scale
        out[m, n] = acc
