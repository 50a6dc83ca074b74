"""What the checker's model of one block takes for granted, and so must be checked apart."""

from math import prod

from xdsl.dialects import arith, scf
from xdsl.ir import Operation, SSAValue

from lowdialect import sched
from lowdialect.diagnostics import OpError
from lowdialect.sched.annotations import name_of
from lowdialect.sched.program import SchedProgram
from lowdialect.sched.steps import BareOp, StepOp
from lowdialect.sched.sync import RingStepOp
from lowpasses.sched.checking.clusters import check_cluster, check_pairs, cluster_of
from lowpasses.sched.checking.dataflow import Dataflow, condition_of, controls, is_pure, yielded


def check_preconditions(program: SchedProgram, dataflow: Dataflow) -> None:
    for name in program.buffers:
        _check_owners(program, name)
    _check_waves_agree(program, dataflow)
    for op in dataflow.ops:
        if isinstance(op, scf.WhileOp):
            _check_progress(op, dataflow)
        if isinstance(op, sched.DrainOp):
            _check_drain(program, op)
        if isinstance(op, sched.StoreBackOp):
            _check_store_back(program, op)
        if isinstance(op, StepOp) and not isinstance(op, BareOp):
            _check_scopes(program, op)
    check_pairs(program)
    if prod(cluster_of(program)) > 1:
        check_cluster(program, dataflow)


def _check_owners(program: SchedProgram, buffer: str) -> None:
    """Warpgroups are numbered within their role, so two roles' private copies would be one."""
    scope = program.storage(buffer).scope
    roles = program.users(buffer)
    if scope != "block" and len(roles) > 1:
        raise OpError(
            program.buffers[buffer],
            f'@{buffer} has scope "{scope}", but both {roles[0].title} and {roles[1].title} '
            "access it; give each its own buffer, or drop the scope",
        )


def _check_scopes(program: SchedProgram, op: StepOp) -> None:
    """Each warp of a tile op moves a share of the tile, so all must see the same copy."""
    for access in program.accesses(op):
        if program.storage(access.buffer).scope == "wave":
            raise OpError(
                op,
                f"the warps of {name_of(op)} share one slot, but @{access.buffer} has scope "
                '"wave"; give it scope "team", or drop the scope',
            )


def _check_store_back(program: SchedProgram, op: sched.StoreBackOp) -> None:
    """It counts as a read, which is safe if nobody else can be reading the slot."""
    buffer = op.accesses[0].buffer
    ring = program.rings.get(program.ring_of(buffer) or "")
    consumers = program.parties(ring, producing=False) if ring else []
    if sum(role.config.teams for role in consumers) != 1 or program.slots(buffer) != 1:
        message = f"{name_of(op)} changes @{buffer} in place"
        raise OpError(op, f"{message}, so that needs one slot, in a ring with one consumer")


def _check_waves_agree(program: SchedProgram, dataflow: Dataflow) -> None:
    """The waves of a warpgroup take one path, unless they branch on what a signal gave each."""
    signals = (op for op in dataflow.ops if isinstance(op, sched.SignalOp | sched.PollSignalsOp))
    varying = dataflow.ahead(result for op in signals for result in op.results)
    cause = "each gets its own result from sched.signal"
    for op, branch in dataflow.steered_by(varying):
        scopes = {program.storage(access.buffer).scope for access in program.accesses(op)}
        if not (isinstance(op, sched.BarrierOp | RingStepOp) or scopes - {"wave"}):
            continue
        if op is branch:
            raise OpError(op, f"the waves may differ on the position of {name_of(op)}: {cause}")
        raise OpError(
            op,
            f"mismatched barriers: only some waves may reach this {name_of(op)}, since {cause}; "
            "move it out of the branch",
            [(branch, "the waves part here")],
        )


def _check_progress(loop: scf.WhileOp, dataflow: Dataflow) -> None:
    """Something that the condition depends on must be able to change from trip to trip."""
    end = condition_of(loop)
    if isinstance(end.condition.owner, arith.ConstantOp):
        return  # The search tells `true` from `false`.
    inputs = dataflow.behind([end.condition])
    owners = (value.owner for value in inputs if isinstance(value.owner, Operation))
    if any(loop.is_ancestor(op) and not (is_pure(op) or controls(op)) for op in owners):
        return
    after = loop.after_region.block
    handed: dict[SSAValue, SSAValue] = dict(zip(after.args, end.args, strict=True))
    for argument, following in zip(loop.before_region.block.args, yielded(after), strict=True):
        if argument in inputs and handed.get(following, following) is not argument:
            return
    message = "this loop may never end: a trip can leave its condition as it was"
    raise OpError(loop, f"{message}; compute it from something that each trip changes")


def _check_drain(program: SchedProgram, op: sched.DrainOp) -> None:
    """A drain waits on a parity, which another producer could move on by two phases."""
    ring = program.ring(op)
    producers = program.parties(ring, producing=True)
    if ring.config.exclusive and any(role.config.teams > 1 for role in producers):
        message = f"a warpgroup cannot drain @{ring.symbol} while another may go on filling it"
        raise OpError(op, f"{message}; give the ring one producer, or drop exclusive")
