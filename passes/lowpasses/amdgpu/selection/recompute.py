"""Computing index arithmetic again where it is used, when keeping it would take too many registers.

Selection shares and hoists all that it can. That is best until a tile is copied in dozens of narrow
accesses, each with an offset and a mask of its own. Nothing is ever spilled, so this takes back as
much of the sharing as it must, starting with values that no inner loop uses.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import accumulate

from xdsl.ir import Block, Operation, SSAValue

from lowdialect import low
from lowdialect.algorithms.integers import ceil_div
from lowdialect.targets.amdgpu.chips import SGPR, VGPR, Chip

_SPARE = {SGPR: 24, VGPR: 12}
"""For kernel arguments, loop counters, and the gaps that alignment makes."""
_NEARBY = 12
"""A value that lives for fewer ops than this is not worth making again."""
_MOST_COPIES = 64
"""The ops that sinking one value may add. Without a bound, shared terms would multiply."""


def recompute_to_fit(entry: Block, shared: Collection[Operation], chip: Chip, threads: int) -> None:
    """`shared` are the ops of index arithmetic."""
    waves = ceil_div(threads, chip.wave_sizes[0] * chip.schedulers)
    limits = {VGPR: min(chip.vector_file // waves, chip.vgprs + chip.agprs), SGPR: chip.sgprs}
    sinker = _Sinker(entry, set(shared))
    while any(sinker.relieve(kind, most - _SPARE[kind]) for kind, most in limits.items()):
        pass


def _kind(value: SSAValue) -> str | None:
    return value.type.kind if isinstance(value.type, low.RegType) else None


def _users(value: SSAValue) -> list[Operation]:
    return list(dict.fromkeys(use.operation for use in value.uses))


class _Sinker:
    def __init__(self, entry: Block, shared: set[Operation]) -> None:
        self.entry = entry
        self.movable: set[Operation] = set()
        """The shared ops that may run under any mask."""
        self.copies: set[Operation] = set()
        """Each follows its user, but is never chosen itself. So the search comes to an end."""
        for op in (op for op in entry.walk() if op in shared and isinstance(op, low.RowOp)):
            if len(op.results) == 1 and not op.row.effects and "carry" not in op.row.operands:
                self.movable.add(op)

    def relieve(self, kind: str, most: int) -> bool:
        """Sink values that are live where more than `most` registers are. Says if any went."""
        lifetimes = _Lifetimes(self.entry)
        sunk = False
        live = lifetimes.pressure(kind)
        for value in lifetimes.coldest_first(kind) if max(live) > most else ():
            start, end = lifetimes.spans[value]
            op = value.owner
            if not isinstance(op, Operation) or op not in self.movable or op in self.copies:
                continue
            if end - start >= _NEARBY and max(live[start:end]) > most:
                tree = list(self._tree(op))
                users = _users(value)
                if len(tree) * (len(users) - 1) <= _MOST_COPIES:
                    self._sink(tree, users)
                    size = low.register_type(value).count
                    sunk = True
                    live[start:end] = [count - size for count in live[start:end]]
        return sunk

    def _tree(self, op: Operation) -> Iterator[Operation]:
        """The ops that only `op` needs, and then `op`."""
        for value in dict.fromkeys(op.operands):
            is_private = all(use.operation is op for use in value.uses)
            if is_private and isinstance(owner := value.owner, Operation) and owner in self.movable:
                yield from self._tree(owner)
        yield op

    def _sink(self, tree: list[Operation], users: list[Operation]) -> None:
        for user in users:
            assert user.parent is not None
            made: dict[SSAValue, SSAValue] = {}
            copies = [op.clone(made) for op in tree]
            user.parent.insert_ops_before(copies, user)
            user.operands = [made.get(value, value) for value in user.operands]
            self.copies.update(copies)
            self.movable.update(copies)
        for op in reversed(tree):
            assert op.parent is not None
            op.parent.erase_op(op)
            self.movable.remove(op)


class _Lifetimes:
    """From definition to last use in the text; to the end of a loop that uses it on every trip."""

    def __init__(self, entry: Block) -> None:
        self.spans: dict[SSAValue, list[int]] = {}
        self.depths: dict[SSAValue, int] = {}
        """How many loops lie around a value's innermost use."""
        self.now = 0
        self._walk(entry, [])

    def _walk(self, block: Block, loops: list[tuple[int, list[SSAValue]]]) -> None:
        """For each loop around `block`: where it starts, and what it must keep from before."""
        self.spans.update((argument, [self.now, self.now]) for argument in block.args)
        for op in block.ops:
            self.now += 1
            for value in op.operands:
                self.spans[value][1] = self.now
                self.depths[value] = max(self.depths.get(value, 0), len(loops))
                outermost = (kept for start, kept in loops if self.spans[value][0] < start)
                next(outermost, []).append(value)
            own = [(self.now, list[SSAValue]())] * isinstance(op, low.ForOp | low.WhileOp)
            for inner in (inner for region in op.regions for inner in region.blocks):
                self._walk(inner, loops + own)
            for value in (value for _, kept in own for value in kept):
                self.spans[value][1] = self.now
            self.spans.update((result, [self.now, self.now]) for result in op.results)

    def pressure(self, kind: str) -> list[int]:
        """The registers of a kind that are live after each op."""
        changes = [0] * (self.now + 1)
        for value, (start, end) in self.spans.items():
            if _kind(value) == kind:
                changes[start] += low.register_type(value).count
                changes[end] -= low.register_type(value).count
        return list(accumulate(changes))

    def coldest_first(self, kind: str) -> list[SSAValue]:
        """Of equally cold values, the later go first: they are made from the earlier."""
        values = (value for value in self.spans if _kind(value) == kind)
        return sorted(values, key=lambda value: (self.depths.get(value, 0), -self.spans[value][0]))
