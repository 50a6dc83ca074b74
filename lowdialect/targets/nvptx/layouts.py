"""Which lane holds what in `mma.sync` and `wgmma`, for a block of 16 x 16."""

from lowdialect.layout.linear import Layout
from lowdialect.layout.mma import MmaLayouts, columns, rows

_LANES = [*columns(2, 4), *rows(1, 2, 4)]
"""Four lanes share a row, and each has two neighbours in every 8 x 8 quarter."""

_DOWN_FIRST = Layout.from_bits(register=[*columns(1), *rows(8), *columns(8)], lane=_LANES)
_ACROSS_FIRST = Layout.from_bits(register=[*columns(1, 8), *rows(8)], lane=_LANES)

M16N16K16 = MmaLayouts(acc=_DOWN_FIRST, lhs=_DOWN_FIRST, rhs=_ACROSS_FIRST)
"""Two `mma.m16n8k16` side by side. A warp's part of a `wgmma` has the same `acc` and `lhs`."""

_WORD_LANES = [*columns(1, 2), *rows(1, 2, 4)]

M16N16K8 = MmaLayouts(
    acc=_DOWN_FIRST,
    lhs=Layout.from_bits(register=[*rows(8), *columns(4)], lane=_WORD_LANES),
    rhs=Layout.from_bits(register=[*columns(4), *rows(8)], lane=_WORD_LANES),
)
"""The same for tf32, where a register holds one element in place of two."""


def _twice_as_tall(block: Layout) -> Layout:
    return Layout.from_bits(register=[*block.digits("register").bits, *rows(16)], lane=_LANES)


TENSOR_BLOCKS = M16N16K16._replace(acc=_twice_as_tall(_DOWN_FIRST), lhs=_twice_as_tall(_DOWN_FIRST))
"""Under tcgen05 a warp has 32 rows, its lanes of tensor memory, and moves them 16 at a time."""
