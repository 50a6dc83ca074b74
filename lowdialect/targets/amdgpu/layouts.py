"""Which lane holds what in MFMA and WMMA, for a block of 16 x 16 results.

An instruction computes D = A B, and gives each lane elements of one *column* of D. So for results
that are stored by rows, the rhs is passed as A and the lhs as B. A lane then holds neighbours in a
row of the product, which one wide store writes.
"""

from lowdialect.layout.fragments import transposed
from lowdialect.layout.linear import Layout
from lowdialect.layout.mma import MmaLayouts, columns, rows


def _both_ways(a: Layout, b: Layout, d: Layout) -> tuple[MmaLayouts, MmaLayouts]:
    by_row = MmaLayouts(acc=transposed(d), lhs=b, rhs=a, swapped=True)
    return by_row, MmaLayouts(acc=d, lhs=a, rhs=b)


# A lane's items fill one 16-byte read of LDS. Where that is two MFMAs' worth, each takes half:
# both operands then have K in the same wrong order, which a sum does not notice.
_MFMA_OPERAND = Layout.from_bits(
    register=columns(1, 2, 4), lane=[*rows(1, 2, 4, 8), *columns(8, 16)]
)
_MFMA_RESULT = Layout.from_bits(register=rows(1, 2), lane=[*columns(1, 2, 4, 8), *rows(4, 8)])
MFMA = _both_ways(_MFMA_OPERAND, _MFMA_OPERAND, _MFMA_RESULT)

RDNA3_OPERAND = Layout.from_bits(register=columns(1, 2, 4, 8), lane=rows(1, 2, 4, 8, 0))
"""A lane has a whole row of the block, and lanes 16 to 31 repeat lanes 0 to 15."""
# A WMMA gives a lane every other row of D. Reading A's rows in the order 0, 8, 1, 9, ... makes
# neighbours of them.
_RDNA3_A = Layout.from_bits(register=columns(1, 2, 4, 8), lane=rows(8, 1, 2, 4, 0))
_RDNA3_RESULT = Layout.from_bits(register=rows(1, 2, 4), lane=[*columns(1, 2, 4, 8), *rows(8)])
RDNA3_WMMA = _both_ways(_RDNA3_A, RDNA3_OPERAND, _RDNA3_RESULT)

# RDNA4 splits K between the halves of a wave, and gives a lane neighbouring rows of D as it is.
_RDNA4_OPERAND = Layout.from_bits(register=columns(1, 2, 4), lane=[*rows(1, 2, 4, 8), *columns(8)])
RDNA4_WMMA = _both_ways(_RDNA4_OPERAND, _RDNA4_OPERAND, _RDNA3_RESULT)
