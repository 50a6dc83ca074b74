"""Turns a schedule into traces, by deciding its control flow in a range of ways.

Sizes, block ids and whatever is computed from them are unknown, and equal expressions in different
roles get the same value. Every branch goes both ways. A loop runs from no trips until the buffer
with most slots has wrapped. Waits are derived from these samples; the checker covers all sizes.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from xdsl.dialects import scf
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from lowdialect.algorithms.integers import ceil_div
from lowdialect.algorithms.op_desc import Engine
from lowdialect.algorithms.sync.paths import Paths, Unknown, Wanted, World
from lowdialect.algorithms.sync.trace import (
    OpKind,
    SlotAccess,
    Trace,
    TracedBuffer,
    TraceEvent,
    TraceSite,
)
from lowdialect.diagnostics import OpError
from lowdialect.limits import CHECKED_STEPS
from lowdialect.sched import indices, sync
from lowdialect.sched.annotations import cursors_of, desc_of, name_of
from lowdialect.sched.attributes import Access, FragmentType
from lowdialect.sched.control import (
    LOOPS,
    STRUCTURED,
    computations,
    constant_of,
    controls_of,
    count_loops_around,
    flows,
    is_innermost,
    reached,
)
from lowdialect.sched.program import RoleView, SchedProgram
from lowpasses.sched.tracing.accumulators import read_in_next_trip, written_in_an_arm
from lowpasses.sched.tracing.focus import Focus, focuses
from lowpasses.sched.tracing.symbolic import IndexFormula, Value

_KINDS: dict[type, OpKind] = {
    sync.AcquireOp: OpKind.ACQUIRE,
    sync.CommitOp: OpKind.COMMIT,
    sync.AwaitOp: OpKind.AWAIT,
    sync.ReleaseOp: OpKind.RELEASE,
    sync.DrainOp: OpKind.DRAIN,
    sync.BarrierOp: OpKind.BARRIER,
    sync.ProxyFenceOp: OpKind.FENCE,
}
_EITHER_WAY = Wanted((1, 0))
_SHORT_TRIPS = 4
_STEPS_A_TRIP = 16
"""A guess, by which a hopeless number of slots is refused at once."""

Run = list[tuple[RoleView, int, Trace]]


class _Line(NamedTuple):
    """An op that matters to a trace, with all that does not change from run to run."""

    op: Operation
    site: TraceSite
    accesses: Sequence[tuple[Access, TracedBuffer]]
    cursors: Sequence[SSAValue]
    awaited: Sequence[Hashable]
    """The values that it uses and that may still be on their way."""
    formulas: Sequence[IndexFormula]
    is_step: bool
    """Whether it is in a trace even when it awaits nothing."""
    is_control: bool


class Tracer:
    """Runs a schedule along a sample of its paths, and records what each warpgroup does."""

    def __init__(self, program: SchedProgram) -> None:
        self.program = program
        self._exits = {
            role.op: TraceSite("the end of the role", OpKind.EXIT) for role in program.roles
        }
        self.ops: dict[TraceSite, Operation] = {site: op for op, site in self._exits.items()}
        """The op of each site; for an exit, its role."""
        self.steps_left = CHECKED_STEPS.value
        self.sides_taken: dict[Operation, set[bool]] = {}
        self.freed: set[Operation] = set()
        """Branches that go either way whatever their condition says."""
        ops = list(program.body.walk())
        self._links = [link for op in ops for link in computations(op)]
        wanted = (value for op in ops for value in (*controls_of(op), *cursors_of(op)))
        self._steering = reached(wanted, self._links)
        results = (r for op in ops if (desc := desc_of(op)) and desc.increments for r in op.results)
        self._asynchronous = reached(results, (link[::-1] for op in ops for link in flows(op)))
        self.read_in_next_trip = read_in_next_trip(ops) & self._asynchronous
        engines = (op for op in ops if (desc := desc_of(op)) and desc.engine is not Engine.NONE)
        self._by_engines = {(a.buffer, a.writes) for op in engines for a in program.accesses(op)}
        self._buffers: dict[str, TracedBuffer] = {}
        self._kinds: dict[Hashable, int] = {}
        self.lines: dict[Block, list[_Line]] = {}
        for block in {program.body: None, **{role.body: None for role in program.roles}}:
            self._read(block)
        own = [f.result.op for f in self._formulas() if not f.is_uniform]
        self._varying = {role.op for role in program.roles if any(map(role.op.is_ancestor, own))}
        """The roles whose warpgroups may go different ways."""
        counts = self._counts(self._steady_trips(ops))
        self.every_count = Wanted((1, 0), counts, ends_are_usual=True)
        self.focus: Focus | None = None
        """What the current sample is cut down to."""
        self.trips = {op: self._trips(op, counts) for op in ops if isinstance(op, LOOPS)}

    def runs(self) -> Iterator[Run]:
        """For each distinct path, the trace of each warpgroup of each role."""
        seen: set[tuple[Trace, ...]] = set()
        for run in map(self._run, self._worlds()):
            if (traces := tuple(trace for _, _, trace in run)) not in seen:
                seen.add(traces)
                yield run

    def _worlds(self) -> Iterator[World]:
        while True:
            yield from (paths := Paths())
            if not (unreached := self._beyond_reach() - self.freed):
                break
            self.freed |= unreached
        if paths.is_partial:
            controls = [line.op for each in self.lines.values() for line in each if line.is_control]
            for focus in focuses(self.program, controls, self._links):
                self.focus = focus
                yield from Paths()

    def _run(self, world: World) -> Run:
        program = self.program
        shared = _Walk(self, world, 0, {})
        if program.roles[0].body is not program.body:
            shared.walk(program.body)
        run: Run = []
        for role in program.roles:
            for warpgroup in range(role.config.teams):
                is_alike = warpgroup and role.op not in self._varying
                trace = (
                    run[-1][2]
                    if is_alike
                    else _Walk(self, world, warpgroup, shared.values).trace(role)
                )
                run.append((role, warpgroup, trace))
        return run

    def _beyond_reach(self) -> set[Operation]:
        """The branches that went one way only, but might go the other late in a long loop."""
        return {
            op
            for op, sides in self.sides_taken.items()
            if len(sides) == 1
            if any(_is_of_loop(value) for value in reached(controls_of(op), self._links))
        }

    def exit(self, role: RoleView) -> TraceSite:
        return self._exits[role.op]

    def _read(self, block: Block) -> list[_Line]:
        self.lines[block] = [line for op in block.ops if (line := self._line(op))]
        return self.lines[block]

    def _line(self, op: Operation) -> _Line | None:
        is_control = isinstance(op, (*STRUCTURED, scf.YieldOp, scf.ConditionOp))
        if any(op is role.op for role in self.program.roles):
            return None
        used = controls_of(op) if is_control else [v for o in op.walk() for v in o.operands]
        awaited: list[Hashable] = [value for value in used if value in self._asynchronous]
        awaited += _operand_types(op.results) if desc_of(op) else ()
        if isinstance(op, scf.YieldOp) and isinstance(op.parent_op(), LOOPS):
            # The end of a trip moves these into the registers of the values that they replace.
            awaited += _operand_types(op.operands)
        elif isinstance(op, scf.YieldOp) and isinstance(branch := op.parent_op(), scf.IfOp):
            awaited += self._asynchronous.intersection(written_in_an_arm(op, branch))
        accesses = [(access, self._buffer(access.buffer)) for access in self.program.accesses(op)]
        site = self._describe(op)
        is_step = site.kind is not OpKind.WORK or bool(site.increments or accesses)
        steering = [result for result in op.results if result in self._steering]
        formulas = [] if is_control else [IndexFormula(result, self._kinds) for result in steering]
        if not (is_step or awaited or steering or (is_control and self._has_content(op))):
            return None
        for block in (b for region in op.regions for b in region.blocks if is_control):
            if block not in self.lines:
                self._read(block)
        site = replace(site, loop_depth=count_loops_around(op))
        self.ops[site] = op
        return _Line(op, site, accesses, cursors_of(op), awaited, formulas, is_step, is_control)

    def _has_content(self, op: Operation) -> bool:
        inside = [self._read(block) for region in op.regions for block in region.blocks]
        return any(inside) or any(result in self._asynchronous for result in op.results)

    def _buffer(self, name: str) -> TracedBuffer:
        if name not in self._buffers:
            slots = self.program.slots(name)
            ring = self.program.ring_of(name)
            scope = self.program.storage(name).scope
            by_engines = ((name, writes) in self._by_engines for writes in (False, True))
            self._buffers[name] = TracedBuffer(name, slots, scope, ring, *by_engines)
        return self._buffers[name]

    def _describe(self, op: Operation) -> TraceSite:
        name = name_of(op)
        if isinstance(op, sync.WaitOp):
            return TraceSite(name, OpKind.WAIT, queue=op.queue, pending=op.pending.value.data)
        if isinstance(op, sync.RingStepOp):
            return TraceSite(name, _KINDS[type(op)], ring=self.program.ring(op).symbol)
        if type(op) in _KINDS:
            return TraceSite(name, _KINDS[type(op)], group=getattr(op, "group", None))
        if (desc := desc_of(op)) is None:
            return TraceSite(name)
        return TraceSite(
            name,
            increments=desc.increments,
            engine=desc.engine,
            scoreboard=desc.scoreboard,
            self_fencing=self.program.is_self_fencing(op),
        )

    def _formulas(self) -> Iterator[IndexFormula]:
        return (each for lines in self.lines.values() for line in lines for each in line.formulas)

    def _moving(self) -> Iterator[tuple[Access, TracedBuffer]]:
        """The accesses whose position a cursor gives."""
        for lines in self.lines.values():
            yield from (p for line in lines for p in line.accesses if p[0].cursor is not None)

    def _steady_trips(self, ops: Sequence[Operation]) -> int:
        """After this many trips, a loop has nothing left of what came before it."""
        program = self.program
        slots: dict[Operation, int] = {op: program.slots(n) for n, op in program.buffers.items()}
        slots |= {ring: program.ring_slots(ring) for ring in program.rings.values()}
        slots |= {op: _longest_relay(op) for op in ops if isinstance(op, LOOPS)}
        # An implied buffer has no slot count, but a loop starts only as far ahead as it was filled.
        fills = Counter(
            (buffer.name, access.part)
            for access, buffer in self._moving()
            if access.writes and buffer.name not in program.buffers
        )
        slots[program.op] = max(fills.values(), default=1)
        deepest = max(slots, key=slots.__getitem__)
        if slots[deepest] ** 2 * _STEPS_A_TRIP > self.steps_left:
            raise OpError(
                deepest, CHECKED_STEPS.refusal(f"checking {slots[deepest]} pipeline stages")
            )
        return slots[deepest] + 2

    def _counts(self, steady: int) -> Sequence[int]:
        """Rings behave alike at every position, but other buffers tell where a loop ended."""
        is_ringed = all(buffer.ring for _, buffer in self._moving())
        return (*range(min(steady, _SHORT_TRIPS)), steady) if is_ringed else range(steady + 1)

    def _trips(self, loop: Operation, counts: Sequence[int]) -> Wanted:
        """Two trips of an outer loop show what one work item leaves to the next."""
        amounts = (op.amount for op in loop.walk() if isinstance(op, indices.AdvanceOp))
        if not cursors_of(loop) and None not in map(constant_of, amounts):
            counts = range(_longest_relay(loop) + 3)  # Every trip accesses the same slots.
        return Wanted((1, 0), counts, True) if is_innermost(loop) else Wanted((2, 0, 1), counts)


def _operand_types(values: Sequence[SSAValue]) -> list[Hashable]:
    """wgmma reads an `lhs` as it runs, so the next of that type, which may get the same
    registers, waits for it."""
    types = (value.type for value in values)
    return [each for each in types if isinstance(each, FragmentType) and each.data.use == "lhs"]


def _is_of_loop(value: SSAValue) -> bool:
    return isinstance(value, BlockArgument) and isinstance(value.block.parent_op(), LOOPS)


def _longest_relay(loop: Operation) -> int:
    """For how many trips a value can pass from one carried argument to the next."""
    body = loop.regions[-1].block
    yielded = body.last_op.operands if body.last_op else ()
    source_of = dict(zip(reversed(body.args), reversed(yielded), strict=False))
    return max((len(reached([arg], source_of.items())) - 1 for arg in source_of), default=1)


class _Walk:
    """One warpgroup's way through its role."""

    def __init__(
        self, tracer: Tracer, world: World, warpgroup: int, values: dict[SSAValue, Value]
    ) -> None:
        self._tracer = tracer
        self._world = world
        self._warpgroup = warpgroup
        self.values = dict(values)
        self._makers: dict[Hashable, int | None] = {}
        """For an asynchronous result, the step that delivers it."""
        self._arrived: set[int] = set()
        """The steps whose results were used, so that later uses need nothing."""
        self._carried: list[int] = []
        """The multiplies that came over a back edge, and that no wait may count past."""
        self._steps: list[TraceEvent] = []

    def trace(self, role: RoleView) -> Trace:
        self.walk(role.body)
        return (*self._steps, TraceEvent(self._tracer.exit(role)))

    def _value(self, value: SSAValue) -> Value:
        return self.values[value] if value in self.values else self._unknown(value)

    def _unknown(self, key: Hashable, *, is_truth: bool = False) -> Unknown:
        if key not in self._world.unknowns:
            self._world.unknowns[key] = Unknown(is_truth=is_truth)
        return self._world.unknowns[key]

    def _decide(self, value: Value, op: Operation, wanted: Wanted) -> int:
        if isinstance(value, int):
            return value
        return self._world.decide(value, (op, self._warpgroup), wanted)

    def _pass_on(self, targets: Sequence[SSAValue], sources: Sequence[SSAValue]) -> None:
        known = [(self._value(source), self._makers.get(source)) for source in sources]
        for target, (value, maker) in zip(targets, known, strict=False):
            self.values[target] = value
            self._makers[target] = maker

    def _spend(self, steps: int, loop: Operation) -> None:
        self._tracer.steps_left -= steps
        if self._tracer.steps_left < 0:
            raise OpError(loop, CHECKED_STEPS.refusal("checking every trip of this loop"))

    def walk(self, block: Block) -> Sequence[SSAValue]:
        """Returns what the block's terminator passes on."""
        for line in self._tracer.lines[block]:
            message = self._record(line) if line.is_step or line.awaited else None
            if line.is_control:
                self._enter(line.op)
            for formula in line.formulas:
                self.values[formula.result] = self._evaluate(line.op, formula, message)
        return block.last_op.operands if block.last_op else ()

    def _enter(self, op: Operation) -> None:
        match op:
            case _ if self._skips(op):
                for result in op.results:
                    self.values.pop(result, None)
                    self._makers.pop(result, None)
            case scf.ForOp():
                self._for(op)
            case scf.IfOp():
                self._if(op)
            case scf.WhileOp():
                self._while(op)

    def _skips(self, op: Operation) -> bool:
        """Whether it is out of focus, and no choice so far says that it runs."""
        if (focus := self._tracer.focus) is None or op not in focus.unrelated:
            return False
        values = map(self._value, controls_of(op))
        return any(isinstance(value, Unknown) and not value.is_decided for value in values)

    def _if(self, op: scf.IfOp) -> None:
        truth = Unknown(is_truth=True) if op in self._tracer.freed else self._value(op.cond)
        side = bool(self._decide(truth, op, _EITHER_WAY))
        self._tracer.sides_taken.setdefault(op, set()).add(side)
        region = op.regions[not side]
        self._pass_on(op.results, self.walk(region.block) if region.blocks else ())

    def _for(self, op: scf.ForOp) -> None:
        lower, upper, step = bounds = tuple(map(self._value, op.operands[:3]))
        wanted = self._tracer.trips[op]
        body = op.body.block
        counters: Sequence[Value]
        if isinstance(lower, int) and isinstance(step, int) and step > 0:
            # The least bound for each count, which is where two ways to round would disagree.
            ends = ([lower + max(n * step - step + 1, 0) for n in counts] for counts in wanted[:2])
            end = self._decide(upper, op, Wanted(next(ends), next(ends), wanted.ends_are_usual))
            trips = max(ceil_div(end - lower, step), 0)
            counters = range(lower, end, step)
        else:
            trips = self._decide(self._unknown(bounds), op, wanted)
            counters = [self._unknown((bounds, trip)) for trip in range(trips)]
        self._spend(trips * (len(self._tracer.lines[body]) + 1), op)
        counter, *carried = body.args
        self._pass_on(carried, op.iter_args)
        for self.values[counter] in counters:
            self._pass_on(carried, self._trip(body))
        self._pass_on(op.results, carried)

    def _trip(self, body: Block) -> Sequence[SSAValue]:
        read = (each for each in body.args if each in self._tracer.read_in_next_trip)
        self._carried += (
            maker
            for maker in map(self._makers.get, read)
            if maker is not None and maker not in self._arrived
            if self._steps[maker].site.engine is Engine.MMA
        )
        return self.walk(body)

    def _while(self, op: scf.WhileOp) -> None:
        before = op.before_region.block
        after = op.after_region.block
        wanted = self._tracer.trips[op]
        trips = Unknown()
        trip = 0
        passed: set[Unknown] = set()
        self._pass_on(before.args, op.operands)
        while True:
            self._spend(len(self._tracer.lines[before]) + len(self._tracer.lines[after]) + 1, op)
            condition, *values = self.walk(before)
            goes_on = self._value(condition)
            if isinstance(goes_on, Unknown) and not goes_on.is_decided:
                if (bound := _invariant_bound(op, condition)) is not None:
                    self._decide(self._value(bound), op, wanted)
                if not goes_on.is_decided:
                    goes_on.value = int(trip < self._decide(trips, op, wanted))
            if not self._decide(goes_on, before.last_op or op, _EITHER_WAY):
                return self._pass_on(op.results, values)
            if goes_on in passed:
                message = "this loop may never end: a trip can leave its condition as it was"
                raise OpError(op, f"{message}; compute it from something that each trip changes")
            if isinstance(goes_on, Unknown):
                passed.add(goes_on)
            self._pass_on(after.args, values)
            self._pass_on(before.args, self._trip(after))
            trip += 1

    def _record(self, line: _Line) -> Hashable:
        """Add the op's event, if it has one. Returns what it reads from rings."""
        site = line.site
        op = line.op
        now = len(self._steps)
        counts = self._tracer.every_count
        focus = self._tracer.focus
        cursors = [self._decide(self._value(cursor), op, counts) for cursor in line.cursors]
        accesses = tuple(
            SlotAccess(
                buffer, a.offset + (a.cursor is not None and cursors[a.cursor]), a.part, a.writes
            )
            for a, buffer in line.accesses
            if focus is None or buffer.ring or buffer.name in focus.buffers
        )
        # A bare op's registers are a buffer, but a scoreboard guards them as it does a result.
        registers = [
            (t.buffer, t.position, t.part) for t in accesses if self._is_registers(t.buffer)
        ]
        needs = self._needs(site, [*line.awaited, *registers])
        if not (line.is_step or needs):
            return None
        if site.increments:
            self._makers.update(dict.fromkeys(op.results, now))
        if site.engine is Engine.MMA:
            self._makers.update(dict.fromkeys(_operand_types(op.operands), now))
        if site.increments and site.scoreboard:
            self._makers.update({(t.buffer, t.position, t.part): now for t in accesses if t.writes})
        position = cursors[0] + op.offset.value.data if isinstance(op, sync.RingStepOp) else 0
        carried: tuple[int, ...] = ()
        if site.engine is Engine.MMA or site.kind is OpKind.RELEASE or self._has_multiply(needs):
            carried = tuple(self._carried)
            self._carried.clear()
        self._steps.append(TraceEvent(site, accesses, needs, position, carried))
        is_message = line.formulas and all(access.buffer.ring for access in accesses)
        return tuple(access for access in accesses if not access.writes) if is_message else None

    def _has_multiply(self, steps: Sequence[int]) -> bool:
        return any(self._steps[each].site.engine is Engine.MMA for each in steps)

    def _is_registers(self, buffer: TracedBuffer) -> bool:
        return buffer.scope == "wave" and buffer.name not in self._tracer.program.buffers

    def _needs(self, site: TraceSite, values: Sequence[Hashable]) -> tuple[int, ...]:
        needs: list[int] = []
        for maker in map(self._makers.get, values):
            if maker is None or maker in self._arrived:
                continue
            # wgmma runs its multiplies in order, so one may take another's accumulator.
            if not site.engine is self._steps[maker].site.engine is Engine.MMA:
                self._arrived.add(maker)
                needs.append(maker)
        return tuple(needs)

    def _evaluate(self, op: Operation, formula: IndexFormula, message: Hashable) -> Value:
        if type(op) is indices.TeamIdOp:
            return self._warpgroup
        values = tuple(map(self._value, formula.operands))
        if type(op) is indices.AdvanceOp:
            values = tuple(self._decide(value, op, self._tracer.every_count) for value in values)
        return formula.evaluate(values, self._world, message)


def _invariant_bound(loop: scf.WhileOp, condition: SSAValue) -> SSAValue | None:
    """The `n` of a loop that runs while `i < n`."""
    test = condition.owner
    operands = test.operands if isinstance(test, Operation) else ()
    return next((value for value in operands if not loop.is_ancestor(value.owner)), None)
