"""Turns a schedule into traces, by deciding its control flow in a range of ways.

Sizes, block ids and whatever is computed from them are unknown. An unknown gets a value only when a
loop or a branch needs one, and equal expressions in different roles get the same value. Inner
loops take every trip count up to a lap past the deepest buffer and the last pipeline stage. After
that a loop only repeats itself, so these traces stand for all sizes.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr, i1
from xdsl.ir import Block, Operation, SSAValue

from lowdialect.algorithms.op_desc import Engine
from lowdialect.algorithms.sync.trace import Act, Site, Step, Store, Touch, Trace
from lowdialect.diagnostics import OpError
from lowdialect.limits import CHECKED_STEPS
from lowdialect.sched import indices, sync
from lowdialect.sched.annotations import STAGE, cursors_of, desc_of, name_of, note
from lowdialect.sched.attributes import Access
from lowdialect.sched.program import Program, Role

_RELATIONS = (operator.eq, operator.ne, *(operator.lt, operator.le, operator.gt, operator.ge) * 2)
_FOLLOWED: dict[type[Operation], Callable[..., int]] = {
    arith.AddiOp: operator.add,
    arith.SubiOp: operator.sub,
    arith.MuliOp: operator.mul,
    arith.MinSIOp: min,
    arith.MaxSIOp: max,
    indices.AdvanceOp: operator.add,
}
"""An unknown is followed through these, so that `n - 1` and `n < 3` agree with `n`."""
_COMPUTED: dict[type[Operation], Callable[..., int]] = {
    **_FOLLOWED,
    arith.DivUIOp: lambda a, b: a // (b or 1),
    arith.RemUIOp: lambda a, b: a % (b or 1),
    arith.AndIOp: operator.and_,
    arith.OrIOp: operator.or_,
    arith.XOrIOp: operator.xor,
    arith.SelectOp: lambda test, a, b: a if test else b,
    indices.CursorOp: lambda: 0,
}
_ACTS = {
    sync.AcquireOp: Act.ACQUIRE,
    sync.CommitOp: Act.COMMIT,
    sync.AwaitOp: Act.AWAIT,
    sync.ReleaseOp: Act.RELEASE,
    sync.DrainOp: Act.DRAIN,
    sync.BarrierOp: Act.BARRIER,
    sync.ProxyFenceOp: Act.FENCE,
}


@dataclass(eq=False)
class _Unknown:
    is_truth: bool = False
    follows: tuple[Callable[[int], int], _Unknown] | None = None
    value: int | None = None


_Value = int | _Unknown


class _Scenario(NamedTuple):
    inner: int
    """The first unknown trip count of an innermost loop; each later one is one more."""
    outer: int
    truths: tuple[bool, ...] = (True,)
    """What unknown conditions come out as, in turn."""


class Tracer:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.ops: dict[Site, Operation] = {}
        """The op of each site; for an exit, its role."""
        self._sites: dict[Operation, tuple[Site, Sequence[tuple[Access, Store]]]] = {}
        self._exits = {role.op: Site("the end of the role", Act.EXIT) for role in program.roles}
        self.ops.update({site: op for op, site in self._exits.items()})
        ops = list(program.body.walk())
        depths = [program.slots(name) for name in program.buffers]
        depths += [program.ring_slots(ring) for ring in program.rings.values()]
        stages = max(note(op, STAGE, int) or 0 for op in ops)
        self.longest = max(depths, default=1) + stages + 2
        self.steering = _steering_values(ops)

    def runs(self) -> Iterator[list[tuple[Role, int, Trace]]]:
        """For each scenario, the trace of each team of each role."""
        lap = self.longest
        scenarios = [_Scenario(inner, 2) for inner in range(lap, -1, -1)]
        scenarios += [_Scenario(1, outer) for outer in (0, 1, 6)]
        mixes = ((False,), (True, False), (False, True), (True, True, False), (False, False, True))
        scenarios += [_Scenario(inner, 3, truths) for truths in mixes for inner in (0, lap - 2)]
        asked = {"inner", "outer", "truths"}
        seen: set[tuple[object, ...]] = set()
        for scenario in scenarios:
            key = tuple(getattr(scenario, name) for name in sorted(asked))
            if key in seen or (scenario.truths != (True,) and "truths" not in asked):
                continue
            world = _World(scenario, self.longest)
            teams = [(role, team) for role in self.program.roles for team in range(role.crew.teams)]
            yield [(role, team, _Walk(self, world, team).trace(role)) for role, team in teams]
            # Scenarios that differ only in what no op asks about would repeat this one.
            asked = world.asked if not seen else asked | world.asked
            seen.add(tuple(getattr(scenario, name) for name in sorted(asked)))

    def exit(self, role: Role) -> Site:
        return self._exits[role.op]

    def site(self, op: Operation) -> tuple[Site, Sequence[tuple[Access, Store]]]:
        if op not in self._sites:
            accesses = [
                (access, self._store(access.buffer)) for access in self.program.accesses(op)
            ]
            self._sites[op] = replace(self._describe(op), depth=_loops_around(op)), accesses
            self.ops[self._sites[op][0]] = op
        return self._sites[op]

    def _store(self, name: str) -> Store:
        program = self.program
        return Store(name, program.slots(name), program.storage(name).scope, program.ring_of(name))

    def _describe(self, op: Operation) -> Site:
        name = name_of(op)
        if isinstance(op, sync.WaitOp):
            return Site(name, Act.WAIT, queue=op.queue, pending=op.pending.value.data)
        if isinstance(op, sync.RingStepOp):
            return Site(name, _ACTS[type(op)], ring=self.program.ring(op).symbol)
        if type(op) in _ACTS:
            return Site(name, _ACTS[type(op)], group=getattr(op, "group", None))
        if (desc := desc_of(op)) is None:
            return Site(name)
        return Site(name, ticks=desc.ticks, engine=desc.engine, scoreboard=desc.scoreboard)


def _steering_values(ops: Sequence[Operation]) -> set[SSAValue]:
    """The values that a bound, a condition or a cursor depends on. Only they are computed."""
    sources: dict[SSAValue, list[SSAValue]] = {}
    wanted: list[SSAValue] = []
    for op in ops:
        wanted += cursors_of(op)
        for target, source in flows(op):
            sources.setdefault(target, []).append(source)
        if isinstance(op, scf.ForOp | scf.IfOp | scf.ConditionOp):
            wanted += op.operands[: 3 if isinstance(op, scf.ForOp) else 1]
        elif not op.regions:
            sources.update({result: list(op.operands) for result in op.results})
    steering: set[SSAValue] = set()
    while wanted:
        if (value := wanted.pop()) not in steering:
            steering.add(value)
            wanted += sources.get(value, ())
    return steering


def flows(op: Operation) -> Iterator[tuple[SSAValue, SSAValue]]:
    """(target, source) for each value that an `scf` op passes on."""
    parent = op.parent_op()
    targets: list[Sequence[SSAValue]] = []
    sources = op.operands[:]
    if isinstance(op, scf.ForOp):
        targets, sources = [op.body.block.args[1:], op.results], op.operands[3:]
    elif isinstance(op, scf.WhileOp):
        targets = [op.before_region.block.args]
    elif isinstance(op, scf.ConditionOp) and isinstance(parent, scf.WhileOp):
        targets, sources = [parent.after_region.block.args, parent.results], op.operands[1:]
    elif isinstance(op, scf.YieldOp) and isinstance(parent, scf.WhileOp):
        targets = [parent.before_region.block.args]
    elif isinstance(op, scf.YieldOp) and isinstance(parent, scf.ForOp):
        targets = [parent.body.block.args[1:], parent.results]
    elif isinstance(op, scf.YieldOp) and parent is not None:
        targets = [parent.results]
    for values in targets:
        yield from zip(values, sources, strict=False)


def _loops_around(op: Operation) -> int:
    outer = op.parent_op()
    return 0 if outer is None else _loops_around(outer) + isinstance(outer, scf.ForOp | scf.WhileOp)


def is_innermost(loop: Operation) -> bool:
    nested = (inner for op in loop.regions[-1].ops for inner in op.walk())
    return not any(isinstance(op, scf.ForOp | scf.WhileOp) for op in nested)


class _World:
    """The unknowns of one scenario, which all roles share."""

    def __init__(self, scenario: _Scenario, longest: int) -> None:
        self._scenario, self._longest = scenario, longest
        self._unknowns: dict[Hashable, _Unknown] = {}
        self._decided = dict.fromkeys(("inner", "outer", "truths", "more"), 0)
        self.asked: set[str] = set()
        self.steps_left = CHECKED_STEPS.value

    def unknown(self, key: Hashable, *, is_truth: bool = False) -> _Unknown:
        if key not in self._unknowns:
            self._unknowns[key] = _Unknown(is_truth)
        return self._unknowns[key]

    def decide(self, value: _Value, question: str = "inner") -> int:
        if isinstance(value, int):
            return value
        if value.value is None:
            if value.follows and question != "more":
                function, source = value.follows
                value.value = function(self.decide(source, question))
            else:
                is_branch = value.is_truth and question != "more"
                value.value = self._choose("truths" if is_branch else question)
        return value.value

    def _choose(self, question: str) -> int:
        turn, scenario = self._decided[question], self._scenario
        self._decided[question] += 1
        self.asked.add("outer" if question == "more" else question)
        return {
            "inner": (scenario.inner + turn) % (self._longest + 1),
            "outer": scenario.outer,
            "truths": scenario.truths[turn % len(scenario.truths)],
            "more": turn < scenario.outer,
        }[question]


class _Walk:
    """One team's way through its role."""

    def __init__(self, tracer: Tracer, world: _World, team: int) -> None:
        self._tracer, self._world, self._team = tracer, world, team
        self._values: dict[SSAValue, _Value] = {}
        self._makers: dict[SSAValue, int] = {}
        """For an asynchronous result, the step that delivers it."""
        self._steps: list[Step] = []

    def trace(self, role: Role) -> Trace:
        if role.body is not self._tracer.program.body:
            for op in self._tracer.program.body.ops:
                self._compute(op, ())
        self._block(role.body)
        return [*self._steps, Step(self._tracer.exit(role))]

    def _value(self, value: SSAValue) -> _Value:
        return self._values[value] if value in self._values else self._world.unknown(value)

    def _pass_on(self, targets: Sequence[SSAValue], sources: Sequence[SSAValue]) -> None:
        known = [(self._value(source), self._makers.get(source)) for source in sources]
        for target, (value, maker) in zip(targets, known, strict=True):
            self._values[target] = value
            self._makers.pop(target, None)
            if maker is not None:
                self._makers[target] = maker

    def _block(self, block: Block) -> Sequence[SSAValue]:
        """Returns what the block's `scf` terminator hands on."""
        self._world.steps_left -= 1
        if self._world.steps_left < len(self._steps):
            message = CHECKED_STEPS.refusal("this loop's constant trip count")
            raise OpError(block.parent_op() or self._tracer.program.op, message)
        for op in block.ops:
            match op:
                case scf.YieldOp() | scf.ConditionOp():
                    return op.operands
                case scf.ForOp():
                    self._for(op)
                case scf.IfOp():
                    region = op.regions[not self._world.decide(self._value(op.cond))]
                    self._pass_on(op.results, self._block(region.block) if region.blocks else ())
                case scf.WhileOp():
                    self._while(op)
                case _:
                    self._compute(op, self._record(op))
        return ()

    def _for(self, op: scf.ForOp) -> None:
        lower, upper, step = bounds = tuple(map(self._value, op.operands[:3]))
        question = "inner" if is_innermost(op) else "outer"
        counters: Sequence[_Value]
        if isinstance(lower, int) and isinstance(step, int) and step > 0:
            counters = range(lower, self._world.decide(upper, question), step)
        else:
            trips = self._world.decide(self._world.unknown(bounds), question)
            counters = [self._world.unknown((bounds, trip)) for trip in range(trips)]
        counter, *carried = op.body.block.args
        self._pass_on(carried, op.iter_args)
        for self._values[counter] in counters:
            self._pass_on(carried, self._block(op.body.block))
        self._pass_on(op.results, carried)

    def _while(self, op: scf.WhileOp) -> None:
        before, after = op.before_region.block, op.after_region.block
        self._pass_on(before.args, op.operands)
        while True:
            condition, *values = self._block(before)
            if not self._world.decide(self._value(condition), "more"):
                return self._pass_on(op.results, values)
            self._pass_on(after.args, values)
            self._pass_on(before.args, self._block(after))

    def _record(self, op: Operation) -> Sequence[Touch]:
        site, accesses = self._tracer.site(op)
        makers = [self._makers[value] for value in op.operands if value in self._makers]
        if site.engine is Engine.MMA:
            # The engine runs its multiplies in order, so one may take another's accumulator.
            makers = [at for at in makers if self._steps[at].site.engine is not Engine.MMA]
        if site.act is Act.WORK and not (site.ticks or accesses or makers):
            return ()
        cursors = [self._world.decide(self._value(cursor)) for cursor in cursors_of(op)]
        touches = [
            Touch(
                store, a.offset + (0 if a.cursor is None else cursors[a.cursor]), a.part, a.writes
            )
            for a, store in accesses
        ]
        position = cursors[0] + op.offset.value.data if isinstance(op, sync.RingStepOp) else 0
        if site.ticks:
            self._makers.update(dict.fromkeys(op.results, len(self._steps)))
        self._steps.append(Step(site, touches, makers, position))
        return touches

    def _compute(self, op: Operation, touches: Sequence[Touch]) -> None:
        for result in op.results:
            if result in self._tracer.steering:
                self._values[result] = self._evaluate(op, result.index, touches)

    def _evaluate(self, op: Operation, index: int, touches: Sequence[Touch]) -> _Value:
        if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
            return op.value.value.data
        if isinstance(op, indices.TeamIdOp):
            return self._team
        values = tuple(map(self._value, op.operands))
        if isinstance(op, indices.AdvanceOp):
            values = tuple(map(self._world.decide, values))
        function, followed = _COMPUTED.get(type(op)), type(op) in _FOLLOWED
        if isinstance(op, arith.CmpiOp):
            function, followed = _RELATIONS[op.predicate.value.data], True
        unknowns = [value for value in values if isinstance(value, _Unknown)]
        if function and not unknowns:
            return int(function(*values))
        read = tuple((touch.store.name, touch.position) for touch in touches)
        key = (op.name, tuple(op.properties.values()), read or values, index)
        result = self._world.unknown(key, is_truth=op.results[index].type == i1)
        if function and followed and len(unknowns) == 1:
            result.follows = _given(function, values), unknowns[0]
        return result


def _given(function: Callable[..., int], values: Sequence[_Value]) -> Callable[[int], int]:
    """`function` of its one unknown operand."""
    return lambda found: int(function(*(v if isinstance(v, int) else found for v in values)))
