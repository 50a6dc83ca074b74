"""The attention kernel: a loop over tiles of queries around an online softmax over tiles of keys.

For each query it keeps a `shift`, minus the largest scaled score so far, and two sums that are both
weighted by 2^(score + shift): the `total` of the weights, and the weighted values. When the shift
falls, both decay by the same factor, so their quotient at the end is the softmax.

One role may both load and multiply, or a loader may feed the consumers through rings. What
overlaps with what is left to the scheduler.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from xdsl.ir import SSAValue

from lowdialect import sched
from lowdialect.algorithms.integers import Index, ceil_div, maximum, minimum
from lowdialect.algorithms.tiles.attention import QueryWalk
from lowdialect.sched.attributes import Fragment, NamedEdge, Tile
from lowdialect.sched.fragment_steps import ConvertOp, ReadOperandOp, fragment_of
from lowdialect.sched.structure import Launch, RingConfig, Storage
from lowdialect.tile.attention import AXES, AttentionOp
from lowpasses.builder.fragments import FragmentBuilder
from lowpasses.builder.kernel import Slot, Value, Variable
from lowpasses.plan.attention_config import AttentionConfig

_Q, _K, _V, _OUT = range(4)
_BUFFERS = ("q", "k", "v")
_HUGE = 2.0**100
"""Stands for infinity in a shift, so that a row with no visible key never computes inf - inf."""
_ONE_AT_A_TIME = [NamedEdge(op, "qk", "anti", distance=1) for op in ("sum", "convert", "rescale")]
"""A second tile of scores would take as many registers again, and a move for each. Rescaling first
lets the two products start back to back."""


class _Item(NamedTuple):
    batch: Index
    head: Index
    row: Index
    key_tiles: Index
    """Those that any of its queries sees."""


def build_attention(
    op: AttentionOp, config: AttentionConfig, name: str, source: str
) -> sched.KernelOp:
    return _Attention(op, config).build(name, source)


class _Attention:
    def __init__(self, op: AttentionOp, config: AttentionConfig) -> None:
        assert op.parent is not None
        self.config, self.plan = config, config.plan
        self.rows, self.keys, self.strip = config.plan.tile
        self.b = FragmentBuilder(op.parent.args, op.location, unsigned_division=True)
        self.positions = [op.parent.args.index(array) for array in op.arrays]
        self.arrays = [self.b.arguments[argument] for argument in self.positions]

    def build(self, name: str, source: str) -> sched.KernelOp:
        b, config = self.b, self.config
        self.declare_buffers()
        if config.is_specialised:
            with b.role("loader", config.loader):
                self.each_item(self.load_only)
        with b.role("multiplier" if config.is_specialised else "all", config.consumer):
            self.each_item(self.attend)
        order = [self.positions.index(argument) for argument in range(len(self.positions))]
        axes, align = tuple(AXES[at] for at in order), tuple(self.plan.align[at] for at in order)
        return b.finish(name, Launch(self.plan.target, self.plan.grid, axes, align, source=source))

    def declare_buffers(self) -> None:
        b, config = self.b, self.config
        for which in (_Q, _K, _V) if config.is_specialised else (_K, _V):
            name, by_length = _BUFFERS[which], config.arrays[which].inner_letter == "n"
            slots = config.query_slots if which == _Q else self.plan.stages
            column_major = by_length != (which == _V) and config.mma_atom.reads_transposed
            b.buffer(name, self.tile(which), Storage(slots, column_major=column_major))
            if config.is_specialised:
                b.ring(f"{name}_ring", RingConfig((name,)))
        if config.staging is not None:
            b.buffer("results", config.staging, Storage(config.staging_slots, "team"))

    def each_item(self, body: Callable[[_Item, Variable, Variable], None]) -> None:
        """`body` also gets a cursor for the queries, and one for the keys and values."""
        b, heads, block = self.b, self.config.sizes["h"], self.b.block_id(0)
        tiles = ceil_div(self.size("m"), self.rows)
        walk = QueryWalk(self.size("b") * heads, tiles, self.plan.grid[0], self.config.causal)
        item_at, at = b.cursor("item_at"), b.cursor()
        with b.loop("step", 0, b.named("steps", walk.steps(block))) as step:
            head, tile = walk.item(block, step)
            row = b.named("row", b.nonnegative(tile) * self.rows)
            seen = minimum(maximum(self.visible(row + (self.rows - 1)), 0), self.size("n"))
            key_tiles = b.named("key_tiles", ceil_div(seen, self.keys))
            body(_Item(head // heads, head % heads, row, key_tiles), item_at, at)
            b.advance(item_at)

    def visible(self, row: Index) -> Index:
        """How many keys a query sees."""
        return row + (self.size("n") - self.size("m")) + 1 if self.config.causal else self.size("n")

    def load_only(self, item: _Item, item_at: Variable, at: Variable) -> None:
        self.load(_Q, item, item.row, item_at)
        with self.b.loop("j", 0, item.key_tiles) as j:
            for which in (_K, _V):
                self.load(which, item, j * self.keys, at)
            self.b.advance(at)

    def attend(self, item: _Item, item_at: Variable, at: Variable) -> None:
        b, config, rows = self.b, self.config, self.config.warpgroup_rows
        top = b.team_id() * rows if config.consumer.teams > 1 else 0
        queries = self.queries(item, top, item_at)
        strips = range(0, config.head_dim, self.strip)
        accumulators = {first: b.variable(b.zero(rows, self.strip), "sums") for first in strips}
        shift = b.variable(b.column(rows, _HUGE), "shift")
        total = b.variable(b.column(rows, shares=True), "total")
        with b.loop("j", 0, item.key_tiles, strategy=self.plan.strategy, edges=_ONE_AT_A_TIME) as j:
            for which in () if config.is_specialised else (_K, _V):
                self.load(which, item, j * self.keys, at)
            scores = self.multiply("qk", b.zero(rows, self.keys), queries, _K, 0, at)
            count = self.visible(item.row + top) - j * self.keys
            weights, decay = self.softmax(scores, count, shift, total)
            for first, acc in accumulators.items():
                acc.value = b.apply(f"rescale{first or ''}", lambda x, d: x * d, acc.value, decay)
            lhs = Fragment(rows, self.keys, config.dtype, "lhs", config.chained.lhs)
            (operand,) = b.step(ConvertOp, "convert", weights, gives=[lhs])
            for first, acc in accumulators.items():
                acc.value = self.multiply(f"pv{first or ''}", acc.value, operand, _V, first, at)
            b.advance(at)
        # Where no key was visible the accumulator is zero, and must stay so.
        whole = b.reduce("whole", "add", total.value)
        factor = b.apply("invert", lambda x: x.maximum(1 / _HUGE).reciprocal(), whole)
        self.store(item, top, accumulators, factor)

    def softmax(
        self, scores: SSAValue, count: Index, shift: Variable, total: Variable
    ) -> tuple[SSAValue, SSAValue]:
        """Take in one tile of scores. Gives their weights, and the decay of all earlier ones."""
        b, scale, old = self.b, self.config.scale, shift.value
        if scale < 1 / _HUGE:  # Only a positive scale can wait until after the mask and maximum.
            scores, scale = b.apply("scale", lambda s: s * self.config.scale, scores), 1.0
        if self.config.causal or self.config.sizes.get("n", 1) % self.keys:
            scores = b.mask("mask", scores, count, causal=self.config.causal)
        peak = b.reduce("max", "max", scores)
        shift.value = b.apply("shift", lambda p, o: (p * -scale).minimum(o), peak, old)
        decay = b.apply("decay", lambda n, o: (n - o).exp2(), shift.value, old)
        weights = b.apply("exp", lambda s, n: s.fma(scale, n).exp2(), scores, shift.value)
        added = b.reduce("sum", "add", weights, shares=True)
        total.value = b.apply("total", lambda t, d, a: t.fma(d, a), total.value, decay, added)
        return weights, decay

    def queries(self, item: _Item, top: Index, item_at: Variable) -> SSAValue | tuple[Slot, Index]:
        """A register buffer, or else where the warpgroup's rows lie in shared memory."""
        b, config, slot = self.b, self.config, Slot("q", item_at.value)
        gives = [Fragment(config.warpgroup_rows, config.head_dim, config.dtype, "lhs")]
        if not config.is_specialised:
            valid_rows, where = self.size("m") - item.row, self.origin(_Q, item, item.row)
            return b.step(ReadOperandOp, "queries", valid_rows, *where, gives=gives)[0]
        if config.queries_stay_shared:
            return slot, top
        return b.step(sched.LoadOp, "queries", top, 0, reads=[slot], gives=gives)[0]

    def multiply(
        self,
        name: str,
        acc: SSAValue,
        lhs: SSAValue | tuple[Slot, Index],
        which: int,
        first: int,
        at: Variable,
    ) -> SSAValue:
        """Add `lhs` times the rows, from `first` on, of the keys or of the transposed values."""
        b, atom, slot = self.b, self.config.mma_atom, Slot(_BUFFERS[which], at.value)
        mma = partial(b.step, sched.MmaOp, atom=atom.name, gives=[acc.type])
        if isinstance(lhs, tuple):
            return mma(name, acc, lhs[1], first, reads=[lhs[0], slot])[0]
        if atom.reads_shared:
            return mma(name, acc, lhs, first, reads=[slot])[0]
        span = atom.shape[2]
        layout = self.config.chained.rhs if which == _V else None
        gives = [Fragment(fragment_of(acc).cols, span, self.config.dtype, "rhs", layout)]
        for k in range(0, fragment_of(lhs).cols, span):
            (rhs,) = b.step(sched.LoadOp, f"load_{name}_{k}", first, k, reads=[slot], gives=gives)
            (acc,) = mma(f"{name}_{k}" if k else name, acc, b.columns(lhs, k, span), rhs)
        return acc

    def load(self, which: int, item: _Item, position: Index, at: Variable) -> None:
        b, name, tile = self.b, _BUFFERS[which], self.tile(which)
        where, slot = self.origin(which, item, position), [Slot(name, at.value)]
        is_even = which != _Q and self.config.sizes.get("n", 1) % self.keys == 0
        turned = -1 if which == _V else 1
        step = partial(b.step, axes=(2, 3)[::turned], in_bounds=(is_even, True)[::turned])
        if copy_atom := self.config.copy_atom(which):
            step(sched.CopyInOp, f"copy_{name}", *where, writes=slot, atom=copy_atom.name)
        else:
            staged = Fragment(tile.rows, tile.cols, tile.dtype, "copy")
            (data,) = step(sched.ReadOp, f"read_{name}", *where, gives=[staged])
            b.step(sched.StoreOp, f"store_{name}", data, writes=slot)

    def store(
        self, item: _Item, top: Index, accumulators: dict[int, Variable], factor: SSAValue
    ) -> None:
        """Staged pieces leave together, as many as there are slots, so that one barrier serves."""
        b, config, staging = self.b, self.config, self.config.staging
        width, slots = (staging.cols, config.staging_slots) if staging else (self.strip, 1)
        origins = {
            c: self.origin(_OUT, item, item.row + top, c) for c in range(0, config.head_dim, width)
        }
        for first in range(0, len(origins), slots):
            together = list(origins)[first : first + slots]
            for slot, col in enumerate(together):
                piece = b.columns(
                    accumulators[col - col % self.strip].value, col % self.strip, width
                )
                values = b.apply(f"out{col}", lambda x, f: x * f, piece, factor)
                if staging:
                    b.step(sched.StoreOp, f"stage{col}", values, writes=[Slot("results", slot)])
                else:
                    where = origins[col]
                    b.step(sched.WriteOp, f"write{col}", values, *where, in_bounds=(False, True))
            for slot, col in enumerate(together if staging else ()):
                reads = [Slot("results", slot)]
                b.step(sched.CopyOutOp, f"copy_out{col}", *origins[col], reads=reads)

    def tile(self, which: int) -> Tile:
        """An `rhs` is N x K, so the values are a tile of head_dim by keys."""
        head_dim = self.config.head_dim
        shape = ((self.rows, head_dim), (self.keys, head_dim), (head_dim, self.keys))[which]
        return Tile(*shape, self.config.dtype)

    def origin(self, which: int, item: _Item, position: Index, col: int = 0) -> Sequence[Value]:
        sizes = self.config.sizes
        head = item.head // (sizes["h"] // sizes["g"]) if which in (_K, _V) else item.head
        return [self.arrays[which], item.batch, head, position, col]

    def size(self, letter: str) -> Index:
        which = _K if letter == "n" else _Q
        return self.b.size(self.arrays[which], AXES[which].index(letter), letter)
