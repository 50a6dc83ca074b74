"""What the checker's model of one block takes for granted, and so must be checked apart."""

from collections.abc import Iterator, Mapping, Sequence
from math import prod

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation, SSAValue

from lowdialect import sched
from lowdialect.diagnostics import OpError
from lowdialect.sched.annotations import cursors_of, name_of
from lowdialect.sched.program import SchedProgram
from lowdialect.sched.sync import RingStepOp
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
    if isinstance(program.op, sched.KernelOp) and prod(cluster := program.op.launch.cluster) > 1:
        for ring in program.rings.values():
            _check_other_blocks(program, ring)
        _check_blocks_agree(program, dataflow, cluster)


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


def _steered_by(values: set[SSAValue], dataflow: Dataflow) -> Iterator[tuple[Operation, Operation]]:
    """(op, where it is decided) for each op whose position, or whose running, depends on them."""
    for op in dataflow.ops if values else ():
        if not values.isdisjoint(controls(op)):
            yield from ((inner, op) for inner in op.walk())
        elif not op.regions and not values.isdisjoint(cursors_of(op)):
            yield op, op


def _check_waves_agree(program: SchedProgram, dataflow: Dataflow) -> None:
    """The waves of a warpgroup take one path, unless they branch on what a signal gave each."""
    signals = (op for op in dataflow.ops if isinstance(op, sched.SignalOp | sched.PollSignalsOp))
    varying = dataflow.ahead(result for op in signals for result in op.results)
    cause = "each gets its own result from sched.signal"
    for op, branch in _steered_by(varying, dataflow):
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
        return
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
    """A drain waits on a parity, which another producer could move on by two laps."""
    ring = program.ring(op)
    producers = program.parties(ring, producing=True)
    if ring.config.exclusive and any(role.config.teams > 1 for role in producers):
        message = f"a warpgroup cannot drain @{ring.symbol} while another may go on filling it"
        raise OpError(op, f"{message}; give the ring one producer, or drop exclusive")


def _check_blocks_agree(program: SchedProgram, dataflow: Dataflow, cluster: Sequence[int]) -> None:
    """Blocks that share a ring must take the same positions."""
    ids = [op for op in dataflow.ops if isinstance(op, sched.BlockIdOp)]
    sides: dict[SSAValue, int] = {op.result: cluster[op.axis.value.data] for op in ids}
    same = [result for op in dataflow.ops if _is_of_cluster(op, sides) for result in op.results]
    varying = dataflow.ahead((value for value, side in sides.items() if side > 1), but=same)
    for op, branch in _steered_by(varying, dataflow):
        if isinstance(op, RingStepOp) and program.ring(op).config.reach != "block":
            raise OpError(
                op,
                f"deadlock: the blocks of a cluster may differ on this {op.name}, which depends on "
                "sched.block_id; divide that by the cluster's side first",
                [(branch, "the blocks part here")],
            )


def _is_of_cluster(op: Operation, sides: Mapping[SSAValue, int]) -> bool:
    """Whether it divides a block's id by a multiple of the cluster's side."""
    if not isinstance(op, arith.DivUIOp | arith.DivSIOp | arith.FloorDivSIOp):
        return False
    match op.rhs.owner:
        case arith.ConstantOp(value=IntegerAttr() as divisor) if op.lhs in sides:
            return divisor.value.data % sides[op.lhs] == 0
    return False


def _check_other_blocks(program: SchedProgram, ring: sched.RingOp) -> None:
    """The model is of a cluster's first block. The others lack its `first_block` roles."""
    reach = ring.config.reach
    for producing in (True, False):
        roles = program.parties(ring, producing=producing)
        alone = [role for role in roles if role.config.first_block]
        if reach == "broadcast" and producing and alone != roles:
            message = f"the first block fills @{ring.symbol} for all, so its producer must have"
            raise OpError(ring, f"{message} first_block = true")
        if alone and reach in ("block", "cluster"):
            raise OpError(
                ring,
                f"deadlock: only a cluster's first block has {alone[0].title}, so the others "
                f'would wait for ever on @{ring.symbol}; give it reach = "first_block"',
            )
    if reach != "first_block":
        return
    for buffer in ring.config.buffers:
        for role in (role for role in program.users(buffer) if not role.config.first_block):
            raise OpError(
                ring,
                f"only a cluster's first block runs the ops of @{ring.symbol}, but every block's "
                f"{role.title} accesses @{buffer}; drop the ring's reach",
            )
