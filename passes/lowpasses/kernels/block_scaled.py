"""A product of fp8 arrays that have a scale for each block of 128."""

from typing import Any

from lowpasses.builder import language as ll

BLOCK = 128
STEP = 2 * BLOCK
"""The scales of a step load during the step before, which must last as long as a load does."""


def block_scaled_matmul(
    a: Any, b: Any, a_scale: Any, b_scale: Any, out: Any, *, length: int = STEP
) -> None:
    """`a` has a scale for each row's blocks along K, and `b` for each block of K and N."""
    for m, n in ll.grid(a.shape[0], b.shape[1], size=(None, BLOCK)):
        acc = ll.zeros((m, n))
        for step in ll.tiles(b.shape[0], size=length):
            for offset in range(0, length, BLOCK):
                k = ll.span_at(step.start + offset, BLOCK)
                block = k.start // BLOCK
                scale = a_scale[m, block, None] * b_scale[block, n.index]
                acc += a[m, k] @ b[k, n] * scale
        out[m, n] = acc
