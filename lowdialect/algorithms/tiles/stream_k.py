"""Stream-K: an even split of the K tiles among workers, each a block or a cluster.

Whole tiles leave most workers idle during a nearly empty last wave. So that wave and one full wave
are *streamed*: their K tiles are laid end to end and cut into one even share for each worker. With
3 tiles of 8 K tiles and 2 workers:

    tile     0 0 0 0 0 0 0 0 1 1 1 1 1 1 1 1 2 2 2 2 2 2 2 2
    worker   0 0 0 0 0 0 0 0 0 0 0 0 1 1 1 1 1 1 1 1 1 1 1 1

A share is cut at tile boundaries into *pieces*, which its worker takes last first. The head of a
shared tile is then done early and its tail late, so whoever finishes a tile seldom waits, and no
wait chains through all the workers. The tiles that are not streamed follow, whole.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

from lowdialect.algorithms.integers import Index, maximum, minimum, select
from lowdialect.algorithms.tiles.maps import divide

LEAST_SHARE = 8
"""Fewer K tiles than this do not repay a reduction."""


class StreamPiece(NamedTuple):
    """A run of K tiles of one tile, which is the `rank`-th of that tile's `ranks` pieces."""

    tile: Index
    k_first: Index
    k_count: Index
    rank: Index
    ranks: Index
    first_worker: Index


@dataclass(frozen=True)
class Stream:
    """The shares of a problem. The first `longer` of them have `share + 1` K tiles."""

    tiles_k: Index
    tile_length: Index
    """`tiles_k`, but at least 1: a tile with no K still has to be written."""
    workers: Index
    whole_waves: Index
    streamed_tiles: Index
    streamers: Index
    share: Index
    longer: Index

    @classmethod
    def of(cls, tiles: Index, tiles_k: Index, workers: Index) -> Self:
        tile_length = maximum(tiles_k, 1)
        whole_waves = maximum(tiles // workers - 1, 0)
        streamed = tiles - whole_waves * workers
        length = streamed * tile_length
        streamers = minimum(workers, maximum(length // LEAST_SHARE, streamed))
        # Quotient and remainder, since worker * length can overflow 32 bits.
        share, longer = divide(maximum(length, 1), maximum(streamers, 1))
        return cls(tiles_k, tile_length, workers, whole_waves, streamed, streamers, share, longer)

    def steps(self, worker: Index) -> Index:
        return self._pieces(worker, *self._bounds(worker)) + self.whole_waves

    def piece(self, worker: Index, step: Index) -> StreamPiece:
        begin, end = self._bounds(worker)
        pieces = self._pieces(worker, begin, end)
        is_streamed = step < pieces
        tile = select(is_streamed, (end - 1) // self.tile_length - step, 0)
        origin = tile * self.tile_length
        k_first = maximum(begin - origin, 0)
        k_end = minimum(end - origin, self.tiles_k)
        first = self._owner(origin)
        last = self._owner(origin + (self.tile_length - 1))
        whole_tile = self.streamed_tiles + (step - pieces) * self.workers + worker
        return StreamPiece(
            tile=select(is_streamed, tile, whole_tile),
            k_first=select(is_streamed, k_first, 0),
            k_count=select(is_streamed, k_end - k_first, self.tiles_k),
            rank=select(is_streamed, worker - first, 0),
            ranks=select(is_streamed, last - first + 1, 1),
            first_worker=first,
        )

    def _bounds(self, worker: Index) -> tuple[Index, Index]:
        begin = worker * self.share + minimum(worker, self.longer)
        return begin, begin + select(worker < self.longer, self.share + 1, self.share)

    def _pieces(self, worker: Index, begin: Index, end: Index) -> Index:
        spanned = (end - 1) // self.tile_length - begin // self.tile_length + 1
        return select(worker < self.streamers, spanned, 0)

    def _owner(self, position: Index) -> Index:
        """The inverse of `_bounds`. Each guess is exact in its own range and low in the other."""
        among_longer = position // (self.share + 1)
        return maximum(among_longer, maximum(position - self.longer, 0) // self.share)
