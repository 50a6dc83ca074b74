"""A product of fp8 arrays that have a scale for each block of 128."""

from operator import index
from typing import Any

from lowpasses.builder import language as ll

BLOCK = 128


def block_scaled_matmul(
    a: Any, b: Any, a_scale: Any, b_scale: Any, out: Any, *, parts: int
) -> None:
    """`a` has a scale for each row's blocks along K, and `b` for each block of K and N.

    N is cut into `parts`. A work item takes a block of columns from each, and loads `a` just once.
    """
    blocks = -(-index(b.shape[1]) // (parts * BLOCK))
    for m, n in ll.grid(a.shape[0], blocks * BLOCK, size=(None, BLOCK)):
        columns = [n, *(ll.span_at(n.start + part * blocks * BLOCK, n) for part in range(1, parts))]
        accs = [ll.zeros((m, n)) for _ in columns]
        for k in ll.tiles(b.shape[0], size=BLOCK):
            rows = a[m, k]
            row_scales = a_scale[m, k.index, None]
            scales = [b_scale[k.index, n.index + part * blocks] for part in range(parts)]
            for part, own in enumerate(columns):
                accs[part] += rows @ b[k, own] * (row_scales * scales[part])
        for own, acc in zip(columns, accs, strict=True):
            out[m, own] = acc
