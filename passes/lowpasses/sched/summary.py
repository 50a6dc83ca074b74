"""Condenses a schedule into the `Summary` that reports are made from."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from xdsl.dialects import scf
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Block, Operation

from lowdialect import sched
from lowdialect.algorithms.machine_desc import SHARED
from lowdialect.algorithms.op_desc import OpDesc, OpRole, ResourceKind, spell_unit
from lowdialect.algorithms.scheduling.body import occupancy
from lowdialect.algorithms.scheduling.model import Edge
from lowdialect.errors import Error
from lowdialect.records import to_value
from lowdialect.sched import annotations as marks
from lowdialect.sched.annotations import PLAN, WHY, name_of, note
from lowdialect.sched.control import LOOPS, STRUCTURED
from lowdialect.sched.program import RoleView, SchedProgram, schedulable
from lowdialect.sched.summary import (
    UNKNOWN,
    BufferSummary,
    Dependence,
    LoopSummary,
    NestedStep,
    RingSummary,
    RoleSummary,
    StepSummary,
    Summary,
    Sync,
    Why,
    from_plain,
)
from lowdialect.sched.sync import INSTRUCTION_CLASSES, RingStepOp, SyncOp
from lowpasses.sched.built_plan import outcome_as_built, plan_as_built
from lowpasses.sched.derive_edges import awaits_order
from lowpasses.sched.loops import Loop

_NAMES_SHOWN = 4


def summarise(program: SchedProgram) -> Summary:
    """`program` may be at any step from `tile-to-sched` to its finished schedule."""
    return _Summariser(program).summary()


class PlacedStep(NamedTuple):
    """An op, and where it stands in its role."""

    step: StepSummary
    place: str
    """Relative to the main loop, as in `Sync`."""
    loop: int | None
    """Which of the role's `loops` it is in."""


def placed_steps(program: SchedProgram) -> dict[Operation, PlacedStep]:
    """The scheduled ops of each role, with its lookups."""
    summariser = _Summariser(program)
    return {op: step for role in program.roles for op, step in summariser.placed(role)}


class _Summariser:
    """Builds the summary of one schedule."""

    def __init__(self, program: SchedProgram) -> None:
        self.program = program
        self._ops = {
            role.op: [op for op in role.body.walk() if _is_reported(op)] for role in program.roles
        }
        self._users: dict[tuple[str | None, bool], dict[str, None]] = {}
        """For each ring, the names of the ops that read its buffers, and of those that write."""
        for op in (op for ops in self._ops.values() for op in ops if program.rings):
            for access in program.accesses(op):
                key = program.ring_of(access.buffer), access.writes
                self._users.setdefault(key, {})[name_of(op)] = None

    def summary(self) -> Summary:
        program = self.program
        roles = tuple(map(self._role, program.roles))
        loops = [loop for role in roles for loop in role.loops]
        return Summary(
            target=program.target.name if program.target else "",
            sizes=tuple(self._sizes().items()),
            plan=plan_as_built(program, _record(program.op, PLAN, dict, {}), loops),
            why=_record(program.op, WHY, Why, Why()),
            shared_budget=_or_unknown(program.shared_budget),
            buffers=tuple(map(self._buffer, program.buffers.values())),
            rings=tuple(
                RingSummary(name, program.ring_slots(ring), ring.config.buffers)
                for name, ring in program.rings.items()
            ),
            roles=roles,
            partly_checked=marks.PARTLY_CHECKED in program.op.attributes,
            source_ops=marks.note(program.op, marks.SOURCE_OPS, tuple) or (),
            reasons=marks.note(program.op, marks.REASONS, tuple) or (),
            units=tuple((spell_unit(u), n) for u, n in program.machine.capacities.items()),
            memories=tuple(each for each in program.machine.memories.items() if each[0] != SHARED),
        )

    def _sizes(self) -> dict[str, int]:
        sizes: dict[str, int] = {}
        if isinstance(kernel := self.program.op, sched.KernelOp):
            for argument, axes in zip(self.program.body.args, kernel.launch.axes, strict=True):
                shape = argument.type.get_shape() if isinstance(argument.type, MemRefType) else ()
                for axis, size in zip(axes, shape, strict=True):
                    sizes[axis] = max(sizes.get(axis, UNKNOWN), size)
        # Other letters mark axes that the kernel does not walk.
        return {axis: size for axis, size in sizes.items() if axis.islower()}

    def _buffer(self, op: sched.BufferOp) -> BufferSummary:
        slots = op.storage.slots
        size = op.slot_bytes * (slots or 0) * self.program.copies(op.symbol)
        tile = str(op.tile) if op.slot else ""
        memory = self.program.memory_of(op.symbol)
        return BufferSummary(op.symbol, tile, _or_unknown(slots), size, memory)

    def _loops(self, role: RoleView) -> list[Operation]:
        """The innermost loops, the main one first."""
        ops = self._ops[role.op]
        around = dict.fromkeys(loop for op in ops if (loop := _loop_around(op, role)))
        innermost = [a for a in around if not any(a is not b and a.is_ancestor(b) for b in around)]
        loops = [loop for loop in innermost if not _is_fallback(loop)]
        return sorted(loops, key=lambda loop: marks.OUTCOME not in loop.attributes)

    def _role(self, role: RoleView) -> RoleSummary:
        ops = self._ops[role.op]
        loops = self._loops(role)
        outline = list(self._outline(role.body, loops[0], 0)) if loops else [None]
        middle = outline.index(None)
        summaries = [self._loop(role, loop) for loop in loops]
        if ops and not loops:
            summaries = [LoopSummary(tuple(map(self._step, ops)), repeats=False)]
        return RoleSummary(
            role.op.symbol if isinstance(role.op, sched.RoleOp) else "waves",
            role.config.warpgroup_warps,
            role.config.teams,
            role.config.staggered,
            _or_unknown(self.program.register_budget(role)),
            tuple(summaries),
            tuple(self._syncs(role)),
            tuple(filter(None, outline[:middle])),
            tuple(filter(None, outline[middle:])),
        )

    def _outline(self, block: Block, main: Operation, depth: int) -> Iterator[NestedStep | None]:
        """None stands for the main loop."""
        for op in block.ops:
            if op is main:
                yield None
            elif _is_reported(op):
                yield NestedStep(StepSummary(*self._step(op)[:4]), depth)
            elif isinstance(op, STRUCTURED):
                words = ("if", "else") if isinstance(op, scf.IfOp) else ("loop", "")
                for word, region in zip(words, op.regions, strict=False):
                    if not region.blocks or any(map(_is_fallback, region.ops)):
                        continue
                    if region.is_ancestor(main) or _has_fallback(op):
                        yield from self._outline(region.block, main, depth)
                    elif inner := list(self._outline(region.block, main, depth + 1)):
                        yield from [NestedStep(StepSummary(word, "control"), depth)] * bool(word)
                        yield from inner

    def _loop(self, role: RoleView, loop: Operation) -> LoopSummary:
        ops = [op for op in self._ops[role.op] if loop.is_ancestor(op)]
        ops.sort(key=lambda op: note(op, marks.ORDER, int) or 0)  # Not yet pipelined.
        steps = tuple(map(self._step, ops))
        edges = tuple(dict.fromkeys(self._edges(role, loop, ops, steps)))
        is_unordered = isinstance(loop, scf.ForOp) and awaits_order(Loop(self.program, role, loop))
        default = {"status": "unordered"} if is_unordered else {}
        outcome = _record(loop, marks.OUTCOME, dict, default)
        recorded = LoopSummary(steps, edges, outcome)
        return LoopSummary(steps, edges, outcome_as_built(recorded, self.program.machine))

    def _edges(
        self,
        role: RoleView,
        loop: Operation,
        ops: Sequence[Operation],
        steps: Sequence[StepSummary],
    ) -> Iterator[Dependence]:
        def dependence(ends: Sequence[int], edge: Any) -> Dependence:
            latency = steps[ends[0]].latency if edge.latency is None else edge.latency
            return Dependence(ends[0], ends[1], edge.kind.lower(), edge.distance, latency)

        # The order of the steps says all that an edge to a wait or a barrier does.
        indices = {
            op: index
            for index, op in enumerate(ops)
            if isinstance(op, RingStepOp) or not isinstance(op, SyncOp)
        }
        named = {note(op, marks.NAME, str): index for op, index in indices.items()}
        written = [
            dependence([named[edge.producer], named[edge.consumer]], edge)
            for attribute in (marks.DERIVED_EDGES, marks.EDGES)
            for edge in marks.edges_of(loop, attribute)
            if edge.producer in named and edge.consumer in named
        ]
        yield from written
        is_listed = marks.DERIVED_EDGES in loop.attributes
        joined = {(edge.producer, edge.consumer) for edge in written}
        for ends, found in self._present_edges(role, loop):
            if all(end in indices for end in ends):
                edge = dependence([indices[end] for end in ends], found)
                # The list is older than the slot counts that ordering derived, and so their reuse.
                is_reuse = edge.kind == "anti" and (edge.producer, edge.consumer) not in joined
                if is_reuse or not is_listed:
                    yield edge

    def _present_edges(
        self, role: RoleView, loop: Operation
    ) -> Iterator[tuple[list[Operation], Edge]]:
        """Those of the loop as it stands, each with its two ops."""
        if not isinstance(loop, scf.ForOp):
            return
        with suppress(Error):  # A loop that runs as written need not be fit for scheduling.
            view = Loop(self.program, role, loop)
            for edge in view.derived_edges():
                ends = [view.ops[edge.producer], view.ops[edge.consumer]]
                # The distance counts trips of the loop, in which each op has its own lag.
                yield ends, edge._replace(distance=edge.distance + _lag(ends[0]) - _lag(ends[1]))

    def _step(self, op: Operation) -> StepSummary:
        stage, start = (_or_unknown(note(op, mark, int)) for mark in (marks.STAGE, marks.START))
        if isinstance(op, SyncOp):
            on = op.ring.data if isinstance(op, RingStepOp) else ""
            step = StepSummary(_spelling(op), _mnemonic(op), on, self._reason(op), 0, stage, start)
            if isinstance(op, sched.WaitOp):
                return step._replace(on=str(op.queue), pending=op.pending.value.data)
            return step
        desc = marks.desc_of(op) or OpDesc.none()
        accesses = (
            f"{'writes' if access.writes else 'reads'} @{access.buffer}"
            for access in self.program.accesses(op)
        )
        return StepSummary(
            name_of(op),
            "work",
            "" if desc.resource is ResourceKind.NONE else spell_unit(desc.unit),
            ", ".join(dict.fromkeys(accesses)),
            stage=stage,
            start=start,
            latency=desc.latency,
            occupancy=occupancy(desc),
            issue=desc.issue,
            ticks=tuple((str(queue), count) for queue, count in desc.increments.items()),
        )

    def placed(self, role: RoleView) -> Iterator[tuple[Operation, PlacedStep]]:
        loops = self._loops(role)
        outside = "before the loop" if loops else "body"
        for op in role.body.walk():
            if not (_is_reported(op) or isinstance(op, sched.LookupOp)):
                continue
            loop = _loop_around(op, role)
            if loops and loops[0].is_ancestor(op):
                outside = "after the loop"
                here = "loop"
            else:
                here = "short loop" if loop and _is_fallback(loop) else outside
            yield op, PlacedStep(self._step(op), here, loops.index(loop) if loop in loops else None)

    def _syncs(self, role: RoleView) -> Iterator[Sync]:
        found = Counter(
            (step.name, place, step.detail)
            for op, (step, place, _) in self.placed(role)
            if isinstance(op, SyncOp) and op.desc.role is not OpRole.FENCE  # Not a mere hint.
        )
        return (Sync(*key, copies) for key, copies in found.items())

    def _reason(self, op: SyncOp) -> str:
        if reason := note(op, marks.FOR, str):
            return reason
        if isinstance(op, RingStepOp):
            return self._ring_reason(op)
        if isinstance(op, sched.BarrierOp) and ("stagger" in op.attributes or op.group is not None):
            return "keeps one half of the waves a barrier behind the other"
        return ""

    def _ring_reason(self, op: RingStepOp) -> str:
        """In the form of `sched.for`: the earlier ops, the later ones, and what those do."""
        ring = self.program.ring(op)
        if isinstance(op, sched.DrainOp):
            releasers = "other blocks'" if ring.config.spans_blocks else "the multiplies'"
            return f"{releasers} releases -> the end of the role (frees the ring)"
        writers, readers = (
            _listing(
                self._users.get((ring.symbol, writes))
                or (role.title for role in self.program.parties(ring, producing=writes))
            )
            for writes in (True, False)
        )
        buffers = _listing(f"@{name}" for name in ring.config.buffers) or "the signal"
        if isinstance(op, sched.CommitOp | sched.AwaitOp):
            return f"{writers} -> {readers} (reads {buffers})"
        return f"{readers} -> {writers} (overwrites {buffers})"


def _is_reported(op: Operation) -> bool:
    return isinstance(op, SyncOp) or (marks.DESC in op.attributes and schedulable(op) is not None)


def _lag(op: Operation) -> int:
    """How many iterations late the op runs. One that has its order is not yet pipelined."""
    return 0 if marks.ORDER in op.attributes else note(op, marks.STAGE, int) or 0


def _loop_around(op: Operation, role: RoleView) -> Operation | None:
    outer = op.parent_op()
    while outer is not None and outer is not role.op:
        if isinstance(outer, LOOPS):
            return outer
        outer = outer.parent_op()
    return None


def _is_fallback(loop: Operation) -> bool:
    """Whether this is the copy of a pipelined loop that serves trip counts too short for it."""
    branch = loop.parent_op()
    if not isinstance(branch, scf.IfOp) or loop.parent_region() is not branch.false_region:
        return False
    if not isinstance(loop, LOOPS):
        return False
    pipeline: Block = branch.true_region.block
    has_outcome = any(marks.OUTCOME in op.attributes for op in pipeline.ops)
    return has_outcome and marks.OUTCOME not in loop.attributes


def _has_fallback(op: Operation) -> bool:
    blocks = op.false_region.blocks if isinstance(op, scf.IfOp) else ()
    return any(_is_fallback(inner) for block in blocks for inner in block.ops)


def _mnemonic(op: SyncOp) -> str:
    return op.name.removeprefix("sched.")


def _spelling(op: SyncOp) -> str:
    match op:
        case RingStepOp():
            return f"{_mnemonic(op)} @{op.ring.data}"
        case sched.WaitOp():
            return f"wait {op.queue} {op.pending.value.data}"
        case sched.SetPrioOp():
            return f"set_prio {op.priority.value.data}"
        case sched.GroupBarrierOp():
            return f"group_barrier {INSTRUCTION_CLASSES[op.mask.value.data]} {op.count.value.data}"
    return _mnemonic(op)


def _listing(names: Iterable[str]) -> str:
    listed = list(names)
    rest = len(listed) - _NAMES_SHOWN
    return ", ".join(listed[:_NAMES_SHOWN]) + (f" and {rest} more" if rest > 0 else "")


def _or_unknown(number: int | None) -> int:
    return UNKNOWN if number is None else number


def _record(op: Operation, name: str, kind: Any, default: Any) -> Any:
    """A note that only reports read, so that a damaged one must not stop a compile."""
    try:
        return from_plain(kind, to_value(op.attributes[name]))
    except (KeyError, TypeError):
        return default
