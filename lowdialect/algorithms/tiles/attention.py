"""The order in which a persistent grid takes attention's tiles of queries.

Items go head by head, so the blocks that run together want the same keys, and find them in the
cache. Under a causal mask a tile's work grows with its number. There a head's tiles are *folded*,

    last, first, last but one, second, ...

and a block takes two neighbours at a time. Every such pair is the same work, so the blocks finish
together with no claiming at run time. A last round with no more items than blocks is not paired.
"""

from dataclasses import dataclass

from lowdialect.algorithms.integers import Index, equal, maximum, minimum, select


@dataclass(frozen=True)
class QueryWalk:
    """A persistent tile scheduler over (head, tile of queries)."""

    heads: Index
    """Of all batches together."""
    tiles: Index
    """Of one head."""
    blocks: int
    folded: bool

    def steps(self, block: Index) -> Index:
        """How many items a block takes."""
        items = self.heads * self.tiles
        if not self.folded:
            return (items + (self.blocks - 1) - block) // self.blocks
        rounds = items // (2 * self.blocks)
        rest = items % (2 * self.blocks)
        run = select(rest > self.blocks, 2, 1)
        return 2 * rounds + minimum(maximum(rest - block * run, 0), run)

    def item(self, block: Index, step: Index) -> tuple[Index, Index]:
        """The head and the tile."""
        tiles = maximum(self.tiles, 1)
        if not self.folded:
            number = step * self.blocks + block
            return number // tiles, number % tiles
        first = step // 2 * (2 * self.blocks)
        is_paired = self.heads * self.tiles - first > self.blocks
        number = first + select(is_paired, 2 * block + step % 2, block)
        position = number % tiles
        return number // tiles, select(
            equal(position % 2, 0), tiles - 1 - position // 2, position // 2
        )
