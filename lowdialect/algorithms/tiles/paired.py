"""The tile order for work that grows with the row, as attention's does under a causal mask.

Items go batch by batch, so the blocks that run together want the same operands, and find them in
the cache. A batch's rows are *folded*,

    last, first, last but one, second, ...

and a block takes two neighbours at a time. Every such pair is the same work, so the blocks finish
together with no claiming at run time. A last round with no more items than blocks is not paired.
"""

from dataclasses import dataclass

from lowdialect.algorithms.integers import Index, equal, maximum, minimum, select


@dataclass(frozen=True)
class PairedWalk:
    """A persistent tile scheduler over batches that lie one below another."""

    batches: Index
    rows: Index
    """The tiles of one batch."""
    blocks: int

    def steps(self, block: Index) -> Index:
        """How many items a block takes."""
        items = self.batches * self.rows
        rounds = items // (2 * self.blocks)
        rest = items % (2 * self.blocks)
        run = select(rest > self.blocks, 2, 1)
        return 2 * rounds + minimum(maximum(rest - block * run, 0), run)

    def item(self, block: Index, step: Index) -> tuple[Index, Index]:
        """The batch and the row."""
        rows = maximum(self.rows, 1)
        first = step // 2 * (2 * self.blocks)
        is_paired = self.batches * self.rows - first > self.blocks
        number = first + select(is_paired, 2 * block + step % 2, block)
        position = number % rows
        folded = select(equal(position % 2, 0), rows - 1 - position // 2, position // 2)
        return number // rows, folded
