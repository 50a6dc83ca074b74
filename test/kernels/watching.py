"""Small Hopper kernels, and a record of what their blocks load and store in the simulator."""

from collections import defaultdict

from lowdialect.sim import Settings
from products import check, compiled

TILE = (64, 32, 16)
"""The least that a cluster can share, since a test's time goes with the area of its tiles."""


def small(shape, *, dynamic="", problem=None, **options):
    """A kernel in which nothing that matters here is left to the planner."""
    pinned = {"target": "sm_90a", "tile": TILE, "warps": (4, 1), "stages": 2, "cluster": (1, 1, 1)}
    pinned |= {"schedule": "grouped", "split_k": 1}
    return compiled(shape, pinned | options, dynamic=dynamic, **problem or {})


def in_tiles(rows, cols, steps):
    return rows * TILE[0], cols * TILE[1], steps * TILE[2]


class Watch:
    """For each block (x, y), in order: its loads and its stores, as places counted in tiles.

    A block loads a share of A and a share of B for each step, and each share lies in its tile.
    """

    def __init__(self, tile=TILE):
        self.tile = tile
        self.loads = defaultdict(list)
        """(row, column, step of K)"""
        self.stores = defaultdict(list)
        """(row, column); only those by TMA"""
        self._rows = {}

    def __call__(self, wave, op, operands):
        name, block, (rows, cols, depth) = op.key, wave.workgroup.id[:2], self.tile
        if name.startswith("nvptx.tma.load"):
            k, first = map(wave.uniform, operands[3:5])
            if block in self._rows:
                self.loads[block].append((self._rows.pop(block), first // cols, k // depth))
            else:
                self._rows[block] = first // rows
        elif name == "nvptx.tma.store.2d":
            col, row = map(wave.uniform, operands[2:4])
            if not row % rows and not col % cols:
                self.stores[block].append((row // rows, col // cols))


def running(kernel, **settings):
    return lambda *arrays: kernel.simulate(*arrays, settings=Settings(**settings))


def watch(kernel, shape, tile=TILE, problem=None, **settings):
    """Also checks the product."""
    seen = Watch(tile)
    check(kernel, shape, running(kernel, on_instruction=seen, **settings), **problem or {})
    return seen


def flat(by_block):
    return sorted(place for places in by_block.values() for place in places)
