"""Reads each role of a schedule as the checker's flat code.

Left out are the ops that cannot wait, loop for ever or access a buffer, nor steer one that can.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from itertools import accumulate, takewhile

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Block, Operation, SSAValue

from lowdialect import sched
from lowdialect.algorithms.checker import model
from lowdialect.algorithms.checker.linear import Linear
from lowdialect.algorithms.checker.model import Assign, Command, Jump, Pause, Site
from lowdialect.algorithms.op_desc import Engine
from lowdialect.sched.annotations import cursors_of, desc_of, name_of
from lowdialect.sched.attributes import Access, FragmentType
from lowdialect.sched.program import RoleView, SchedProgram
from lowdialect.sched.steps import BareOp, StepOp
from lowdialect.sched.sync import RingStepOp
from lowpasses.sched.checking.dataflow import (
    STRUCTURED,
    Dataflow,
    condition_of,
    controls,
    is_pure,
    used,
    yielded,
)
from lowpasses.sched.checking.expressions import Expressions
from lowpasses.sched.checking.memories import Memories
from lowpasses.sched.checking.windows import slot_indices

_SYNC = (RingStepOp, sched.WaitOp, sched.BarrierOp, sched.ProxyFenceOp)
_LAST_STORE = "the newest bulk store"
_WITHOUT_RINGS = 1 << 8
"""Added to the depth of a loop that no other role follows, so that they wait for it to end. If they
ran ahead meanwhile, their distance in a nest of loops would not be linear."""
_BEFORE_A_BRANCH = 1 << 16
"""A depth of pause that goes on before any loop does."""


class Reader:
    def __init__(self, program: SchedProgram, dataflow: Dataflow) -> None:
        self.program = program
        self.memories = Memories(program)
        queued = [op for op in dataflow.ops if (desc := desc_of(op)) and desc.increments]
        self.in_flight = dataflow.copies_of(result for op in queued for result in op.results)
        """The values that may not have arrived when they are used."""
        steps = {*queued, *filter(self._is_step, dataflow.ops)}
        steps.update(op for op in dataflow.ops if _may_prove_endless(op, dataflow))
        around = {outer for op in steps for outer in _structure_around(op)}
        wanted = [cursor for op in steps - around for cursor in cursors_of(op)]
        self.indices = {op: list(slot_indices(program, op)) for op in dataflow.ops if op in steps}
        wanted += (index.value for each in self.indices.values() for index in each)
        self.steering = dataflow.behind([*wanted, *(v for op in around for v in controls(op))])
        """The values that decide which steps run, and on which positions, rows and columns."""
        self.kept = steps | around | {value.owner for value in self.steering}

    def _is_step(self, op: Operation) -> bool:
        if isinstance(op, _SYNC) or self.program.accesses(op):
            return True
        if isinstance(op, scf.YieldOp | scf.ConditionOp | sched.RoleOp):
            return False
        if isinstance(op, STRUCTURED):
            return not self.in_flight.isdisjoint([*controls(op), *op.results])
        makes_lhs = bool(desc_of(op) and _lhs_types(op.results))
        return makes_lhs or not self.in_flight.isdisjoint(used(op))

    def roles(self) -> list[model.Role]:
        return [
            model.Role(
                role.title, _RoleReader(self).read(role), warpgroups, self.program.is_one_wave
            )
            for role, warpgroups in self.memories.warpgroups.items()
        ]


def _may_prove_endless(op: Operation, dataflow: Dataflow) -> bool:
    """A step that is known only at run time is taken to be positive, which spares many paths."""
    if not isinstance(op, scf.ForOp):
        return isinstance(op, scf.WhileOp)
    owners = (value.owner for value in dataflow.behind([op.step]))
    return not _has_positive_step(op) and all(map(_folds, owners))


def _has_positive_step(loop: scf.ForOp) -> bool:
    match loop.step.owner:
        case arith.ConstantOp(value=IntegerAttr() as step):
            return step.value.data > 0
    return False


def _folds(owner: Operation | Block) -> bool:
    """Whether constant operands give each warpgroup a constant."""
    is_arith = isinstance(owner, Operation) and owner.dialect_name() == "arith"
    return is_arith or isinstance(owner, sched.TeamIdOp)


def _structure_around(op: Operation | None) -> Iterable[Operation]:
    """The loops and branches that `op` is, or is in."""
    while op is not None:
        if isinstance(op, STRUCTURED):
            yield op
        op = op.parent_op()


def _lhs_types(values: Iterable[SSAValue]) -> list[Hashable]:
    """wgmma reads its `lhs` registers as it runs, and the next value of that type may get them."""
    types = (value.type for value in values)
    return [each for each in types if isinstance(each, FragmentType) and each.data.use == "lhs"]


def _site(op: Operation) -> Site:
    return Site(name_of(op), op)


class _RoleReader:
    """The code is built in pieces, so that `Expressions` can add to the earlier ones."""

    def __init__(self, whole: Reader) -> None:
        self._whole = whole
        self._pieces: list[list[Command]] = [[], []]
        self._values = Expressions(self._pieces[0])
        self._jumps: list[Jump] = []
        """Their targets count pieces until the code is whole."""
        self._depth = 0
        self._last_stores: set[str] = set()
        """The queues that its bulk stores enter."""

    def read(self, role: RoleView) -> list[Command]:
        program = self._whole.program
        if role.body is not program.body:
            for op in takewhile(lambda op: op is not role.op, program.body.ops):
                self._compute(op)
        self._block(role.body)
        stores = [self._result((_LAST_STORE, queue)) for queue in sorted(self._last_stores)]
        self._add(model.Exit(Site("the end of the role", role.op), stores))
        starts = list(accumulate(map(len, self._pieces), initial=0))
        for jump in self._jumps:
            jump.target = starts[jump.target]
        return [command for piece in self._pieces for command in piece]

    def _add(self, command: Command) -> None:
        self._pieces[-1].append(command)

    def _label(self) -> int:
        self._pieces.append([])
        return len(self._pieces) - 1

    def _jump(self, op: Operation, unless: model.Condition = model.FALSE, target: int = 0) -> Jump:
        self._jumps.append(Jump(_site(op), unless, target))
        self._add(self._jumps[-1])
        return self._jumps[-1]

    def _define(self, values: Sequence[SSAValue]) -> None:
        """These were just set. What follows from them is computed here."""
        home = self._pieces[self._label()]
        self._label()
        for value in values:
            if value in self._whole.steering:
                self._values.define(value, home)

    def _result(self, key: Hashable) -> int:
        return self._values.variable(("in flight", key))

    def _needs(self, values: Iterable[SSAValue]) -> list[int]:
        return [self._result(value) for value in values if value in self._whole.in_flight]

    def _copy(
        self, op: Operation, targets: Sequence[SSAValue], sources: Sequence[SSAValue]
    ) -> None:
        whole = self._whole
        pairs = list(zip(targets, sources, strict=False))
        values = {
            self._values.variable(target): self._values.number(source)
            for target, source in pairs
            if target in whole.steering
        }
        results = {self._result(t): self._result(s) for t, s in pairs if t in whole.in_flight}
        if values or results:
            self._add(Assign(_site(op), values, results))

    def _block(self, block: Block) -> None:
        has_branched = False
        for op in block.ops:
            if op not in self._whole.kept or (isinstance(op, scf.YieldOp | scf.ConditionOp)):
                continue
            if isinstance(op, scf.ForOp):
                self._for(op)
            elif isinstance(op, scf.WhileOp):
                self._while(op)
            elif isinstance(op, scf.IfOp):
                if has_branched:  # Else n branches in a row would make 2^n paths.
                    self._add(Pause(_site(op), _BEFORE_A_BRANCH, is_loop=False))
                has_branched = True
                self._if(op)
            elif isinstance(op, _SYNC):
                self._add(self._sync(op))
            else:
                self._work(op)

    def _await_controls(self, op: Operation) -> None:
        if needs := self._needs(controls(op)):
            self._add(model.WorkCommand(_site(op), needs=needs))

    def _if(self, op: scf.IfOp) -> None:
        self._await_controls(op)
        to_else = self._jump(op, unless=self._values.condition(op.cond))
        self._side(op, op.true_region.blocks)
        to_end = self._jump(op)
        to_else.target = self._label()
        self._side(op, op.false_region.blocks)
        to_end.target = self._label()
        self._define(op.results)

    def _side(self, op: scf.IfOp, blocks: Iterable[Block]) -> None:
        for block in blocks:
            self._block(block)
            self._copy(op, op.results, yielded(block))

    def _for(self, op: scf.ForOp) -> None:
        values = self._values
        body = op.body.block
        counter, *carried = body.args
        remaining = values.variable((op, "remaining"))
        span, stride = values.countdown(op.lb, op.ub, op.step)
        first = {remaining: span}
        following = {remaining: Linear.symbol(remaining).shifted(-stride)}
        if counter in self._whole.steering:
            own = values.variable(counter)
            first[own] = values.count_from(counter, op.lb)
            following[own] = Linear.symbol(own).plus(values.number(op.step))
        self._await_controls(op)
        if not _has_positive_step(op):
            self._add(model.CheckStep(_site(op), values.number(op.step)))
        self._add(Assign(_site(op), first))
        self._copy(op, carried, op.iter_args)
        top = self._label()
        leave = self._jump(op, unless=Linear.symbol(remaining).shifted(-1))
        self._trip(op, body, carried)
        self._add(Assign(_site(op), following))
        self._jump(op, target=top)
        leave.target = self._label()
        self._add(model.LoopExit(_site(op)))
        self._copy(op, op.results, carried)
        self._define(op.results)

    def _while(self, op: scf.WhileOp) -> None:
        before = op.before_region.block
        after = op.after_region.block
        end = condition_of(op)
        self._copy(op, before.args, op.operands)
        top = self._label()
        self._define(before.args)
        self._depth += 1
        self._block(before)
        self._depth -= 1
        self._await_controls(op)
        leave = self._jump(op, unless=self._values.condition(end.condition))
        self._copy(op, after.args, end.args)
        self._trip(op, after, before.args)
        self._jump(op, target=top)
        leave.target = self._label()
        self._add(model.LoopExit(_site(op)))
        self._copy(op, op.results, end.args)
        self._define(op.results)

    def _trip(self, op: Operation, body: Block, carried: Sequence[SSAValue]) -> None:
        self._depth += 1
        has_rings = any(isinstance(inner, RingStepOp) for inner in body.walk())
        depth = self._depth if has_rings else _WITHOUT_RINGS + self._depth
        self._add(Pause(_site(op), depth, is_loop=True))
        self._define(body.args)
        self._block(body)
        if replaced := [self._result(each) for each in _lhs_types(yielded(body))]:
            self._add(model.WorkCommand(_site(body.last_op or op), needs=replaced))
        self._copy(op, carried, yielded(body))
        self._depth -= 1

    def _sync(self, op: Operation) -> Command:
        site = _site(op)
        if isinstance(op, RingStepOp):
            ring = self._whole.memories.rings[self._whole.program.ring(op).symbol]
            position = self._values.number(op.cursor).shifted(op.offset.value.data)
            if isinstance(op, sched.DrainOp):
                return model.Drain(site, ring, position, producing=True)
            if isinstance(op, sched.CommitOp):
                names = self._whole.program.bulk_copied(op)
                promised = [self._whole.memories.buffers[name] for name in names]
                return model.Give(site, ring, position, producing=True, promised=promised)
            kind = model.Give if isinstance(op, sched.ReleaseOp) else model.Take
            return kind(site, ring, position, op.PRODUCES)
        if isinstance(op, sched.WaitOp):
            return model.Wait(site, op.queue, op.pending.value.data)
        if isinstance(op, sched.BarrierOp):
            return model.Barrier(site, op.group)
        return model.Fence(site)

    def _compute(self, op: Operation) -> bool:
        """Read `op` if its results follow from its operands alone. Returns whether they do."""
        if not is_pure(op):
            return False
        for result in op.results:
            if result in self._whole.steering:
                self._values.read(result)
        return True

    def _check_indices(self, op: Operation) -> None:
        for value, most, refusal in self._whole.indices.get(op, ()):
            index = self._values.number(value)
            if index.terms or not 0 <= index.constant <= most:
                self._add(model.CheckIndex(_site(op), index, most, refusal, value))

    def _work(self, op: Operation) -> None:
        self._check_indices(op)
        accesses = self._whole.program.accesses(op)
        work = model.WorkCommand(_site(op), [self._access(op, access) for access in accesses])
        needs = self._needs(used(op))
        results: list[int] = []
        # A bare op's registers are a buffer, but a scoreboard guards them as it does a result.
        registers = {
            a: self._result((a.buffer, a.offset, a.part)) for a in self._registers(accesses)
        }
        needs += registers.values()
        if desc := desc_of(op):
            work.counts = desc.increments
            work.engine = desc.engine
            work.scoreboard = desc.scoreboard
            work.self_fencing = self._whole.program.is_self_fencing(op)
            needs += map(self._result, _lhs_types(op.results))
        if work.counts:
            results += map(self._result, op.results)
            results += (each for a, each in registers.items() if a.writes and work.scoreboard)
        if work.engine is Engine.MMA:
            results += map(self._result, _lhs_types(op.operands))
        if work.engine is Engine.BULK_STORE:
            self._last_stores.update(work.counts)
            results += (self._result((_LAST_STORE, queue)) for queue in work.counts)
        work.needs = needs
        work.results = results
        if accesses or needs or results or work.counts:
            self._add(work)
        if accesses or not self._compute(op):
            self._give_unknowns(op, work)

    def _give_unknowns(self, op: Operation, work: model.WorkCommand) -> None:
        steering = [result for result in op.results if result in self._whole.steering]
        if not steering:
            return
        if work not in self._pieces[-1]:
            self._add(work)
        work.unknowns = {self._values.variable(result): result.index for result in steering}
        if isinstance(op, sched.ClaimedOp):
            work.reads_message = work.accesses[0].buffer.scope == "block"
        self._define(steering)

    def _registers(self, accesses: Sequence[Access]) -> list[Access]:
        program = self._whole.program
        implied = (access for access in accesses if access.buffer not in program.buffers)
        return [access for access in implied if program.storage(access.buffer).scope == "wave"]

    def _access(self, op: Operation, access: Access) -> model.CheckedAccess:
        position = Linear(access.offset)
        if access.cursor is not None:
            position = position.plus(self._values.number(cursors_of(op)[access.cursor]))
        # An op that becomes instructions moves whole tiles, whatever part it names.
        is_whole = isinstance(op, StepOp) and not isinstance(op, BareOp)
        buffer = self._whole.memories.buffers[access.buffer]
        return model.CheckedAccess(
            buffer, position, None if is_whole else access.part, access.writes
        )
