"""A product with weights of 4 or 8 bits, which have a scale and a zero for each group along K.

The weights are packed into 16-bit words, [step, N, width]. A step's words hold several *planes*, of
`width` consecutive rows each, in their fields from the lowest up. So a plane is one shift and one
mask of the whole tile, and no element has to move.
"""

from math import gcd
from operator import index
from typing import Any

from lowpasses.builder import language as ll

WORD_BITS = 16


def quantized_matmul(
    x: Any, words: Any, scales: Any, out: Any, *zeros: Any, bits: int, group: int, zero: float
) -> None:
    """`zeros` is one array like `scales`, or else every group has `zero`."""
    width = index(words.shape[2])
    step = width * WORD_BITS // bits
    shared = gcd(group, step)
    for m, n in ll.grid(*out.shape):
        acc = ll.zeros((n, m))
        for k in ll.tiles(x.shape[1], size=step):
            packed = words[k.index, n, :]
            for plane, first in enumerate(range(0, step, width)):
                if first % shared == 0:
                    row = (k.start + first) // group
                    scale = scales[row, n, None]
                    middle = zeros[0][row, n, None] if zeros else zero
                levels = packed >> bits * plane & (1 << bits) - 1
                weights = (levels - middle).astype(scales.dtype) * scale
                acc += weights.astype(x.dtype) @ x[m, ll.span_at(k.start + first, width)].T
        out[m, n] = acc.T
