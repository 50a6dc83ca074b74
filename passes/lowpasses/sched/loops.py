"""The loops that are scheduled, and the dependences among their ops."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from itertools import count, product
from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.traits import is_side_effect_free

from lowdialect.algorithms.op_desc import Engine, OpDesc, ResourceKind
from lowdialect.algorithms.scheduling.model import Buffer, Edge, EdgeKind
from lowdialect.diagnostics import OpError
from lowdialect.errors import suggest
from lowdialect.limits import SCHEDULE_OPS
from lowdialect.sched import AdvanceOp, CommitOp
from lowdialect.sched.annotations import NAME, cursors_of, edges_of, note
from lowdialect.sched.program import Program, Role, schedulable
from lowdialect.sched.sync import RingStepOp, SyncOp
from lowdialect.sched.tracing import is_innermost


class _Use(NamedTuple):
    """In iteration i, an op touches position `base + step * i + offset` of a buffer."""

    op: int
    buffer: str
    writes: bool
    part: int | None
    base: SSAValue | None
    step: int
    offset: int


def constant_of(value: SSAValue) -> int | None:
    op = value.owner
    if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
        return op.value.value.data
    return None


def scheduled_loops(program: Program) -> Iterator[Loop]:
    for role in program.roles:
        for op in list(role.body.walk()):
            if (
                isinstance(op, scf.ForOp)
                and is_innermost(op)
                and (loop := Loop(program, role, op)).ops
            ):
                yield loop


class Loop:
    """An innermost `scf.for`. Its ops with descriptors are scheduled; the others must be pure, and
    are computed again wherever they are needed."""

    def __init__(self, program: Program, role: Role, op: scf.ForOp) -> None:
        self.program, self.role, self.op = program, role, op
        self.body = op.body.block
        found = {inner: desc for inner in self.body.ops if (desc := schedulable(inner))}
        self.ops = list(found)
        self.descs = [_as_scheduled(inner, desc) for inner, desc in found.items()]
        self.index = {inner: place for place, inner in enumerate(self.ops)}

    def check_schedulable(self) -> None:
        if len(self.ops) > SCHEDULE_OPS.value:
            subject = f"a loop of {len(self.ops)} ops, from {self.names[0]} to {self.names[-1]},"
            raise OpError(self.op, SCHEDULE_OPS.refusal(subject))
        for op in self.body.ops:
            if op not in self.index and op.next_op and (op.regions or not is_side_effect_free(op)):
                message = f"{op.name} may have effects, so it needs a place in the loop's schedule"
                raise OpError(op, f"{message}; give it a sched.desc")

    @cached_property
    def names(self) -> list[str]:
        """Each op's `sched.name`, or else one made from its kind."""
        given = [note(op, NAME, str) for op in self.ops]
        for name, uses in Counter(filter(None, given)).items():
            if uses > 1:
                raise OpError(self.op, f'{uses} ops of this loop are named "{name}"; rename them')
        taken, names = set(given), list[str]()
        for op, name in zip(self.ops, given, strict=True):
            stem = op.name.rpartition(".")[2]
            made = (f"{stem}{number or ''}" for number in count())
            names.append(name or next(each for each in made if each not in taken))
            taken.add(names[-1])
        return names

    def next_value(self, carried: SSAValue) -> SSAValue:
        assert isinstance(carried, BlockArgument) and self.body.last_op is not None
        return self.body.last_op.operands[carried.index - 1]

    def is_carried(self, value: SSAValue) -> bool:
        return value.owner is self.body and value is not self.body.args[0]

    def step_of(self, cursor: SSAValue) -> int | None:
        """How far a carried cursor moves in each iteration, if that is a constant."""
        base, distance = _advanced_from(self.next_value(cursor))
        return distance if base is cursor else None

    def derived_edges(self) -> list[Edge]:
        """From SSA uses, buffer accesses and ordering ops; of parallel edges, only the tightest."""
        tightest: dict[tuple[int, int, str, int | None], Edge] = {}
        for edge in (*self._value_edges(), *self._buffer_edges(), *self._ordering_edges()):
            key = edge.producer, edge.consumer, edge.kind, edge.latency
            if key not in tightest or edge.distance < tightest[key].distance:
                tightest[key] = edge
        return list(tightest.values())

    def written_edges(self, attribute: str) -> list[Edge]:
        def place(name: str) -> int:
            if name not in self.names:
                message = f'no op of this loop is named "{name}"{suggest(name, self.names)}'
                raise OpError(self.op, message)
            return self.names.index(name)

        return [
            Edge(
                place(e.producer),
                place(e.consumer),
                e.kind.upper(),
                e.distance,
                e.latency,
                e.registers,
            )
            for e in edges_of(self.op, attribute)
        ]

    def buffers(self) -> dict[tuple[str, ...], Buffer]:
        """The buffers that the loop itself both fills and drains, a slot an iteration.

        Those that feed the same ops count as one, so that one barrier can hand them all over.
        """
        groups: dict[Hashable, list[str]] = {}
        users = [(edge.producer, edge.consumer) for edge in self._value_edges()]
        for name, op in self.program.buffers.items():
            uses = [use for use in self._uses if use.buffer == name]
            in_step = {(use.base, use.step) for use in uses}
            if len({use.writes for use in uses}) < 2 or len(in_step) > 1 or uses[0].step != 1:
                continue
            readers = {use.op for use in uses if not use.writes}
            fed = frozenset(consumer for producer, consumer in users if producer in readers)
            if self.program.ring_of(name) is None:
                groups.setdefault((op.storage.slots, fed or name), []).append(name)
        return {tuple(names): self._as_one_buffer(names) for names in groups.values()}

    def _as_one_buffer(self, names: Sequence[str]) -> Buffer:
        program, uses = self.program, [use for use in self._uses if use.buffer in names]
        return Buffer(
            " and ".join(names),
            sum(program.buffers[name].slot_bytes * program.copies(name) for name in names),
            program.storage(names[0]).slots,
            writers=sorted({use.op for use in uses if use.writes}),
            readers=sorted({use.op for use in uses if not use.writes}),
        )

    def _value_edges(self) -> Iterator[Edge]:
        for consumer, op in enumerate(self.ops):
            pending = [(value, 0) for inner in op.walk() for value in inner.operands]
            seen: set[SSAValue] = set()
            for value, distance in pending:
                if value in seen:
                    continue
                seen.add(value)
                owner = value.owner
                if self.is_carried(value):
                    pending.append((self.next_value(value), distance + 1))
                elif isinstance(owner, Operation) and owner in self.index:
                    producer = self.index[owner]
                    latency, registers = (
                        self._latency(producer, consumer),
                        self.descs[producer].vgpr_def,
                    )
                    yield Edge(producer, consumer, EdgeKind.FLOW, distance, latency, registers)
                elif isinstance(owner, Operation) and owner.parent is self.body:
                    pending += [(operand, distance) for operand in owner.operands]

    def _latency(self, producer: int, consumer: int) -> int | None:
        first, second = self.descs[producer], self.descs[consumer]
        if first.resource is second.resource is ResourceKind.MMA_UNIT and first.occupancy:
            return first.occupancy  # One multiply follows another down the same pipe.
        if first.engine is Engine.BULK_LOAD and isinstance(self.ops[consumer], CommitOp):
            return first.issue  # The ring, not the commit, waits for the copy.
        return None

    @cached_property
    def _uses(self) -> list[_Use]:
        uses = []
        for place, op in enumerate(self.ops):
            if isinstance(op, RingStepOp):
                # A hand-over orders everything that touches its position, as a write would.
                ring = self.program.ring(op)
                position = self._position(op, op.cursor, op.offset.value.data)
                names = ring.hand_over.buffers or (f"ring {ring.symbol}",)
                uses += [_Use(place, name, True, None, *position) for name in names]
            for access in self.program.accesses(op):
                cursor = None if access.cursor is None else cursors_of(op)[access.cursor]
                position = self._position(op, cursor, access.offset)
                uses.append(_Use(place, access.buffer, access.writes, access.part, *position))
        return uses

    def _position(
        self, op: Operation, cursor: SSAValue | None, offset: int
    ) -> tuple[SSAValue | None, int, int]:
        if cursor is None:
            return None, 0, offset
        base, distance = _advanced_from(cursor)
        step = self.step_of(base) if self.is_carried(base) else None
        if step is None and self.op.is_ancestor(base.owner):
            raise OpError(op, "a scheduled loop must advance its cursors by constants")
        return base, step or 0, offset + distance

    def _buffer_edges(self) -> Iterator[Edge]:
        by_buffer: dict[str, list[_Use]] = {}
        for use in self._uses:
            by_buffer.setdefault(use.buffer, []).append(use)
        for uses in by_buffer.values():
            for first, then in product(uses, uses):
                apart = None not in (first.part, then.part) and first.part != then.part
                if first.op == then.op or apart or not (first.writes or then.writes):
                    continue
                if (distance := self._distance(first, then)) is not None:
                    kind = EdgeKind.OUTPUT if first.writes else EdgeKind.ANTI
                    kind = kind if then.writes else EdgeKind.FLOW
                    yield Edge(first.op, then.op, kind, distance, self._latency(first.op, then.op))

    def _distance(self, first: _Use, then: _Use) -> int | None:
        """After how few iterations `then` comes to the slot that `first` touched."""
        least = int(then.op < first.op)
        if first.base is not then.base:
            return least
        ring = self.program.rings.get(first.buffer.removeprefix("ring "))
        is_signal = ring is not None and first.buffer.startswith("ring ")
        slots = (
            ring.hand_over.slots if ring and is_signal else self.program.storage(first.buffer).slots
        )
        gap, step = first.offset - then.offset, first.step
        if not step:
            return least if not (gap % slots if slots else gap) else None
        if slots is None:
            return gap // step if gap % step == 0 and gap // step >= least else None
        return next((d for d in range(least, least + slots) if (d * step - gap) % slots == 0), None)

    def _ordering_edges(self) -> Iterator[Edge]:
        """Nothing crosses a wait, barrier or hint that the text already has."""
        for fixed, op in enumerate(self.ops):
            if isinstance(op, SyncOp) and not isinstance(op, RingStepOp):
                for other in range(len(self.ops)):
                    if other != fixed:
                        yield Edge(other, fixed, EdgeKind.ANTI, int(other > fixed), 0)
                        yield Edge(fixed, other, EdgeKind.ANTI, int(other < fixed), 0)


def _as_scheduled(op: Operation, desc: OpDesc) -> OpDesc:
    """A ring's op is no barrier: it holds back only what touches its position."""
    return OpDesc(tag=0) if isinstance(op, RingStepOp) else desc


def _advanced_from(cursor: SSAValue) -> tuple[SSAValue, int]:
    distance = 0
    while (
        isinstance(op := cursor.owner, AdvanceOp) and (step := constant_of(op.amount)) is not None
    ):
        cursor, distance = op.cursor, distance + step
    return cursor, distance
