"""The loops that are scheduled, and the dependences among their ops."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, count, permutations

from xdsl.dialects import scf
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.traits import MemoryEffectKind, get_effects, is_side_effect_free

from lowdialect import sched
from lowdialect.algorithms.op_desc import Engine, OpDesc, ResourceKind
from lowdialect.algorithms.scheduling.conflicts import BufferUse, conflicts
from lowdialect.algorithms.scheduling.model import Buffer, Edge, EdgeKind
from lowdialect.diagnostics import OpError
from lowdialect.errors import suggest
from lowdialect.limits import SCHEDULE_OPS
from lowdialect.sched import AdvanceOp, AwaitOp, CommitOp, ReleaseOp, RingOp
from lowdialect.sched.annotations import ACCESS, AS_WRITTEN, EDGES, NAME, cursors_of, edges_of, note
from lowdialect.sched.control import constant_of, is_innermost
from lowdialect.sched.fragment_steps import ReadOperandOp, WriteRegistersOp
from lowdialect.sched.placement import is_scheduled
from lowdialect.sched.program import RoleView, SchedProgram, schedulable
from lowdialect.sched.sync import RingStepOp, SyncOp

_MEMORY_EFFECTS = {MemoryEffectKind.READ, MemoryEffectKind.WRITE}
_GLOBAL_READS = (
    sched.ReadOp,
    sched.ReadPartOp,
    sched.CopyInOp,
    sched.CopyLinesOp,
    sched.CopyPartOp,
    ReadOperandOp,
    sched.GatherOp,
)
_GLOBAL_WRITES = (
    sched.WriteOp,
    sched.WritePartOp,
    sched.CopyOutOp,
    sched.CopyOutLinesOp,
    WriteRegistersOp,
    sched.ShareOp,
    sched.SignalOp,
    sched.AwaitSignalsOp,
)
"""A signal publishes the workspace, so it is ordered as a write to it is."""


def _check_memory_is_declared(ops: Sequence[Operation]) -> None:
    """Edges come only from declared accesses, so nothing would keep a load behind a store."""
    foreign = (op for op in ops if op.dialect_name() != "sched")
    effects = {op: {effect.kind for effect in get_effects(op) or ()} for op in foreign}
    accessing = [op for op, kinds in effects.items() if kinds & _MEMORY_EFFECTS]
    for writer, other in permutations(accessing, 2):
        is_declared = ACCESS in writer.attributes and ACCESS in other.attributes
        if MemoryEffectKind.WRITE in effects[writer] and not is_declared:
            raise OpError(
                writer,
                f"{writer.name} writes memory that {other.name} may access, but nothing orders "
                "them; give both a sched.access (empty, if they never overlap), or give the loop "
                "sched.edges",
                [(other, f"{other.name} is here")],
            )


def scheduled_loops(program: SchedProgram) -> Iterator[Loop]:
    for role in program.roles:
        for op in list(role.body.walk()):
            if not (isinstance(op, scf.ForOp) and is_innermost(op)):
                continue
            if (loop := Loop(program, role, op)).ops:
                yield loop


class Loop:
    """An innermost `scf.for`. Its ops with descriptors are scheduled; the others must be pure, and
    are computed again wherever they are needed."""

    def __init__(self, program: SchedProgram, role: RoleView, op: scf.ForOp) -> None:
        self.program = program
        self.role = role
        self.op = op
        self.body = op.body.block
        found = {inner: desc for inner in self.body.ops if (desc := schedulable(inner))}
        self.ops = list(found)
        self.descs = [_as_scheduled(inner, desc) for inner, desc in found.items()]
        self.index = {inner: index for index, inner in enumerate(self.ops)}

    def check_schedulable(self) -> None:
        if len(self.ops) > SCHEDULE_OPS.value:
            subject = f"a loop of {len(self.ops)} ops, from {self.names[0]} to {self.names[-1]},"
            raise OpError(self.op, SCHEDULE_OPS.refusal(subject))
        for op in self.body.ops:
            is_pure = not (op.regions or is_scheduled(op)) and is_side_effect_free(op)
            if op not in self.index and op.next_op and not is_pure:
                message = f"{op.name} may have effects, so it must be scheduled with the loop's ops"
                raise OpError(op, f"{message}; give it a sched.desc")
        if EDGES not in self.op.attributes:
            _check_memory_is_declared(self.ops)

    @cached_property
    def names(self) -> list[str]:
        """Each op's `sched.name`, or else one made from its kind."""
        given = [note(op, NAME, str) for op in self.ops]
        for same, uses in Counter(filter(None, given)).items():
            if uses > 1:
                raise OpError(self.op, f'{uses} ops of this loop are named "{same}"; rename them')
        taken = set(given)
        names = list[str]()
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
        """From SSA uses, accesses and ordering ops; of parallel edges, only the tightest."""
        edges = (
            *self._value_edges(),
            *self._buffer_edges(),
            *self._ring_edges(),
            *self._array_edges(),
            *self._ordering_edges(),
        )
        kept: dict[tuple[int, int, int | None], list[Edge]] = {}
        for edge in sorted(edges, key=lambda edge: (edge.distance, edge.kind != EdgeKind.FLOW)):
            parallel = kept.setdefault((edge.producer, edge.consumer, edge.latency), [])
            # A flow also says how long a value lives, so only another flow stands in for it.
            if all(edge.kind == EdgeKind.FLOW != other.kind for other in parallel):
                parallel.append(edge)
        return sorted(chain(*kept.values()), key=lambda edge: edge[:4])

    def written_edges(self, attribute: str) -> list[Edge]:
        def index_of(name: str) -> int:
            if name not in self.names:
                message = f'no op of this loop is named "{name}"{suggest(name, self.names)}'
                raise OpError(self.op, message)
            return self.names.index(name)

        return [
            Edge(
                index_of(e.producer),
                index_of(e.consumer),
                e.kind.upper(),
                e.distance,
                e.latency,
                e.registers,
            )
            for e in edges_of(self.op, attribute)
        ]

    def buffers(self) -> dict[tuple[str, ...], Buffer]:
        """The buffers that the loop itself both fills and drains, a slot an iteration.

        Those that feed the same ops count as one, so that one barrier guards them all.
        """
        groups: dict[Hashable, list[str]] = {}
        users = [(edge.producer, edge.consumer) for edge in self._value_edges()]
        for name, op in self.program.buffers.items():
            uses = self._uses.get(name, [])
            in_step = {(use.base, use.step) for use in uses}
            if len({use.writes for use in uses}) < 2 or len(in_step) > 1 or uses[0].step != 1:
                continue
            readers = {use.op for use in uses if not use.writes}
            fed = frozenset(consumer for producer, consumer in users if producer in readers)
            if self.program.ring_of(name) is None:
                kind = op.storage.slots, self.program.memory_of(name), fed or name
                groups.setdefault(kind, []).append(name)
        return {tuple(names): self._as_one_buffer(names) for names in groups.values()}

    def _as_one_buffer(self, names: Sequence[str]) -> Buffer:
        program = self.program
        uses = [use for name in names for use in self._uses[name]]
        return Buffer(
            " and ".join(names),
            sum(program.buffers[name].slot_bytes * program.copies(name) for name in names),
            program.storage(names[0]).slots,
            writers=sorted({use.op for use in uses if use.writes}),
            readers=sorted({use.op for use in uses if not use.writes}),
            memory=program.memory_of(names[0]),
        )

    def producers_of(self, values: Iterable[SSAValue]) -> dict[Operation, int]:
        """The scheduled ops that `values` come from, each with the fewest iterations back."""
        found: dict[Operation, int] = {}
        pending = deque((value, 0) for value in values)
        seen = set[SSAValue]()
        while pending:
            value, distance = pending.popleft()
            if value in seen:
                continue
            seen.add(value)
            if self.is_carried(value):
                pending.append((self.next_value(value), distance + 1))
            elif isinstance(owner := value.owner, Operation) and owner in self.index:
                found.setdefault(owner, distance)
            elif isinstance(owner, Operation) and owner.parent is self.body:
                pending.extendleft((operand, distance) for operand in owner.operands)
        return found

    def _value_edges(self) -> Iterator[Edge]:
        for consumer, op in enumerate(self.ops):
            used = (value for inner in op.walk() for value in inner.operands)
            for maker, distance in self.producers_of(used).items():
                producer = self.index[maker]
                latency = self._latency(producer, consumer)
                registers = self.descs[producer].vgpr_def
                yield Edge(producer, consumer, EdgeKind.FLOW, distance, latency, registers)
                if self.descs[producer].scoreboard and not distance:
                    # To outlive the next load it would have to move, and a move waits for it.
                    yield Edge(consumer, producer, EdgeKind.ANTI, 1, 0)
                elif isinstance(maker, sched.LoadOp) and self.descs[consumer].engine is Engine.MMA:
                    # wgmma reads it as it runs, so a move of the next would wait for the product.
                    yield Edge(consumer, producer, EdgeKind.ANTI, distance + 1, 0)

    def _latency(self, producer: int, consumer: int) -> int | None:
        first = self.descs[producer]
        second = self.descs[consumer]
        if first.resource is second.resource is ResourceKind.MMA_UNIT and first.occupancy:
            return first.occupancy  # One multiply follows another down the same pipe.
        arrivals = CommitOp | ReleaseOp if first.engine is Engine.TENSOR_MMA else CommitOp
        if first.engine.completes_on_rings and isinstance(self.ops[consumer], arrivals):
            return first.issue  # The ring, not the arrival, waits for the engine.
        return None

    @cached_property
    def _uses(self) -> dict[str | RingOp, list[BufferUse]]:
        """By buffer. A ring with no buffer stands for the signals that it passes."""
        uses: dict[str | RingOp, list[BufferUse]] = {}
        nested = ((index, inner) for index, op in enumerate(self.ops) for inner in op.walk())
        for index, op in nested:
            if isinstance(op, RingStepOp):
                # A ring op orders everything that accesses its position, as a write would.
                ring = self.program.ring(op)
                position = self._position(op, op.cursor, op.offset.value.data)
                guarded: Sequence[str | RingOp] = ring.config.buffers or (ring,)
                for buffer in guarded:
                    uses.setdefault(buffer, []).append(BufferUse(index, True, None, *position))
            for access in self.program.accesses(op):
                cursor = None if access.cursor is None else cursors_of(op)[access.cursor]
                position = self._position(op, cursor, access.offset)
                use = BufferUse(index, access.writes, access.part, *position)
                uses.setdefault(access.buffer, []).append(use)
        return uses

    def _position(
        self, op: Operation, cursor: SSAValue | None, offset: int
    ) -> tuple[SSAValue | None, int, int]:
        if cursor is None:
            return None, 0, offset
        base, distance = _advanced_from(cursor)
        step = self.step_of(base) if self.is_carried(base) else None
        if step is None and self.op.is_ancestor(base.owner):
            message = "a scheduled loop must advance its cursors by constants"
            raise OpError(op, f"{message}; or mark the loop {{{AS_WRITTEN}}}")
        return base, step or 0, offset + distance

    def _buffer_edges(self) -> Iterator[Edge]:
        for buffer, uses in self._uses.items():
            for first, then, kind, distance in conflicts(uses, self._slots(buffer)):
                yield Edge(first, then, kind, distance, self._latency(first, then))

    def _ring_edges(self) -> Iterator[Edge]:
        """A producer fills its rings in turn. So awaiting one too far ahead of releasing another
        would leave it waiting for that release, and never reaching the awaited slot."""
        steps = [(n, op) for n, op in enumerate(self.ops) if isinstance(op, AwaitOp | ReleaseOp)]
        for (first, release), (then, wait) in permutations(steps, 2):
            if not (isinstance(release, ReleaseOp) and isinstance(wait, AwaitOp)):
                continue
            held = self.program.ring(release)
            wanted = self.program.ring(wait)
            position = self._position(release, release.cursor, release.offset.value.data)
            is_alike = position == self._position(wait, wait.cursor, wait.offset.value.data)
            order = self._filling_order(held)
            if held is not wanted and is_alike and position[1] == 1 and wanted in order:
                is_sooner = order.index(wanted) < order.index(held)
                yield Edge(first, then, EdgeKind.ANTI, self.program.ring_slots(held) + is_sooner, 0)

    def _filling_order(self, ring: RingOp) -> list[RingOp]:
        """The rings that this one's producer commits, in the order of its text."""
        for role in self.program.parties(ring, producing=True):
            return [self.program.ring(op) for op in role.body.walk() if isinstance(op, CommitOp)]
        return []

    def _array_edges(self) -> Iterator[Edge]:
        """Any two tiles of one array may overlap, so its writes keep their order with its other
        accesses. A thread's accesses take effect in the order of issue, so no latency is needed."""
        by_array: dict[SSAValue | None, list[BufferUse]] = {}  # None is the workspace.
        for index, outer in enumerate(self.ops):
            for op in outer.walk():
                if isinstance(op, _GLOBAL_READS + _GLOBAL_WRITES):
                    array = next((v for v in op.operands if isinstance(v.type, MemRefType)), None)
                    use = BufferUse(index, isinstance(op, _GLOBAL_WRITES), None, None, 0, 0)
                    by_array.setdefault(array, []).append(use)
        for uses in by_array.values():
            for first, then, kind, distance in conflicts(uses, slots=1):
                yield Edge(first, then, kind, distance, 0)

    def _slots(self, buffer: str | RingOp) -> int | None:
        """The slots of a buffer or a ring, or None if no slot is ever used again."""
        if isinstance(buffer, RingOp):
            return buffer.config.slots
        return self.program.storage(buffer).slots if buffer in self.program.buffers else None

    def _ordering_edges(self) -> Iterator[Edge]:
        """Nothing crosses a wait, barrier or hint that the text already has."""
        fixed = [index for index, op in enumerate(self.ops) if any(map(_is_fixed, op.walk()))]
        for index in range(len(self.ops)) if fixed else ():
            before = max((other for other in fixed if other < index), default=fixed[-1])
            after = min((other for other in fixed if other > index), default=fixed[0])
            for first, then in ((before, index), (index, after)):
                if first != then:
                    yield Edge(first, then, EdgeKind.ANTI, int(first > then), 0)


def _is_fixed(op: Operation) -> bool:
    return isinstance(op, SyncOp) and not isinstance(op, RingStepOp)


def _as_scheduled(op: Operation, desc: OpDesc) -> OpDesc:
    """A ring's op is no barrier: it holds back only what accesses its position."""
    return OpDesc(tag=0) if isinstance(op, RingStepOp) else desc


def _advanced_from(cursor: SSAValue) -> tuple[SSAValue, int]:
    distance = 0
    while (
        isinstance(op := cursor.owner, AdvanceOp) and (step := constant_of(op.amount)) is not None
    ):
        cursor = op.cursor
        distance += step
    return cursor, distance
