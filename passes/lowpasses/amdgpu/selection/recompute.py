"""Computing index arithmetic again where it is used, when keeping it would take too many registers.

Selection shares and hoists all that it can. That is best until a tile is copied in dozens of narrow
accesses, each with an offset and a mask of its own. Nothing is ever spilled, so this takes back as
much of the sharing as it must, starting with values that no inner loop uses.
"""

from __future__ import annotations

from collections.abc import Collection
from itertools import accumulate

from xdsl.ir import Block, Operation, SSAValue

from lowdialect import low
from lowdialect.targets.amdgpu.chips import SCC, SGPR, VGPR, Chip
from lowdialect.targets.rows import Effect

_SPARE = {SGPR: 24, VGPR: 12}
"""For kernel arguments, loop counters, and the gaps that alignment makes."""
_NEARBY = 12
"""A value that lives for fewer ops than this is not worth making again."""


def recompute_to_fit(entry: Block, shared: Collection[Operation], chip: Chip, threads: int) -> None:
    """`shared` are the ops that have no effects."""
    waves = -(-threads // (chip.wave_sizes[0] * chip.simds))
    vectors = min(chip.vector_file // waves, chip.vgprs + chip.agprs)
    cheap = _index_arithmetic(entry, set(shared))
    for kind, most in ((VGPR, vectors), (SGPR, chip.sgprs)):
        while victims := _Lifetimes(entry).victims(kind, most - _SPARE[kind], cheap):
            for op in victims:
                _sink(op, cheap)


def _index_arithmetic(entry: Block, shared: set[Operation]) -> set[Operation]:
    """The shared ops that depend on no loaded data, and that may run under any mask."""
    cheap: set[Operation] = set()
    for op in entry.walk():
        if op in shared and isinstance(op, low.RowOp) and len(op.results) == 1:
            kinds = [(low.register_type(v).kind, v.owner) for v in op.operands]
            indices = all(
                kind == SGPR or owner in cheap or isinstance(owner, low.LiveInOp)
                for kind, owner in kinds
            )
            if indices and op.row.effects is Effect.NONE:
                cheap.add(op)
    return cheap


def _sink(op: Operation, cheap: set[Operation]) -> None:
    """Put a copy before each user. Operands that only `op` needs go with it."""
    if op not in cheap:
        return
    cheap.remove(op)
    (value,) = op.results
    private = [v.owner for v in op.operands if v.has_one_use() or _kind(v) == SCC]
    for user in dict.fromkeys(use.operation for use in value.uses):
        assert user.parent is not None
        user.parent.insert_op_before(copy := op.clone(), user)
        value.replace_uses_with_if(copy.results[0], lambda use: use.operation is user)  # noqa: B023
    assert op.parent is not None
    op.parent.erase_op(op)
    for owner in private:
        if isinstance(owner, Operation):
            _sink(owner, cheap)


def _kind(value: SSAValue) -> str | None:
    return value.type.kind if isinstance(value.type, low.RegType) else None


class _Lifetimes:
    """From definition to last use in the text; to the end of a loop that uses it on every trip."""

    def __init__(self, entry: Block) -> None:
        self.spans: dict[SSAValue, list[int]] = {}
        self.depths: dict[SSAValue, int] = {}
        """How many loops lie around a value's innermost use."""
        self.now = 0
        self._walk(entry, [])

    def _walk(self, block: Block, loops: list[tuple[int, list[SSAValue]]]) -> None:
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

    def victims(self, kind: str, most: int, cheap: set[Operation]) -> list[Operation]:
        """Ops to sink, so that no more than `most` registers are live where too many are."""
        spans = {v: span for v, span in self.spans.items() if _kind(v) == kind}
        changes = [0] * (self.now + 1)
        for value, (start, end) in spans.items():
            changes[start] += low.register_type(value).count
            changes[end] -= low.register_type(value).count
        live = list(accumulate(changes))
        crowded = [at for at, count in enumerate(live) if count > most]
        chosen: list[Operation] = []
        for value in sorted(spans, key=lambda v: (self.depths.get(v, 0), -spans[v][1])):
            (start, end), op = spans[value], value.owner
            if not crowded:
                break
            if not isinstance(op, Operation) or op not in cheap or end - start < _NEARBY:
                continue
            if relieved := [at for at in crowded if start <= at < end]:
                chosen.append(op)
                for at in relieved:
                    live[at] -= low.register_type(value).count
                crowded = [at for at in crowded if live[at] > most]
        return chosen
