"""What lets the checker's model of a cluster's first block stand for the other blocks too.

They lack its `first_block` roles, and skip the ops of its `first_block` rings.
"""

from collections.abc import Mapping, Sequence
from math import prod

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation, SSAValue

from lowdialect import sched
from lowdialect.algorithms.op_desc import Engine
from lowdialect.diagnostics import OpError
from lowdialect.sched.annotations import desc_of, name_of
from lowdialect.sched.attributes import Access
from lowdialect.sched.program import RoleView, SchedProgram
from lowdialect.sched.steps import BareOp, StepOp
from lowdialect.sched.sync import RingStepOp
from lowpasses.sched.checking.dataflow import STRUCTURED, Dataflow, deciding, is_pure


def cluster_of(program: SchedProgram) -> Sequence[int]:
    """Blocks along x and y."""
    return program.op.launch.cluster if isinstance(program.op, sched.KernelOp) else (1, 1)


def check_cluster(program: SchedProgram, dataflow: Dataflow) -> None:
    for ring in program.rings.values():
        _check_parties(program, ring)
    for role in program.roles:
        for op in role.body.walk():
            for access in program.accesses(op):
                if access.writes:
                    _check_write(program, role, op, access.buffer)
    _check_blocks_agree(program, dataflow)


def check_pairs(program: SchedProgram) -> None:
    """tcgen05 spans either one block or two, throughout a kernel."""
    pairs = [ring for ring in program.rings.values() if ring.config.reach == "pair"]
    if pairs and (blocks := prod(cluster_of(program))) != 2:
        raise OpError(pairs[0], f'reach = "pair" needs a cluster of 2 blocks, not {blocks}')
    for op in program.body.walk():
        for access in program.accesses(op):
            ring = program.rings.get(program.ring_of(access.buffer) or "")
            reach = ring.config.reach if ring else "block"
            if isinstance(op, sched.MmaIntoOp):
                _check_multiplied(op, access, reach, is_paired=bool(pairs))
            elif reach == "pair" and not _is_bulk_load(op):
                message = f"{name_of(op)} accesses @{access.buffer}, whose ring has"
                raise OpError(op, f'{message} reach = "pair"; only TMA and sched.mma_into may')


def _is_bulk_load(op: Operation) -> bool:
    return (desc := desc_of(op)) is not None and desc.engine is Engine.BULK_LOAD


def _check_multiplied(op: Operation, access: Access, reach: str, *, is_paired: bool) -> None:
    if is_paired:
        allowed = ["broadcast" if access.writes else "pair"]
    else:
        allowed = ["block"] if access.writes else ["block", "cluster"]
    if reach not in allowed:
        blocks = "both blocks of a pair" if is_paired else "its own block only"
        message = f"{name_of(op)} multiplies for {blocks}, so the ring of @{access.buffer} needs"
        raise OpError(op, f'{message} reach = "{allowed[0]}", not "{reach}"')


def _check_parties(program: SchedProgram, ring: sched.RingOp) -> None:
    reach = ring.config.reach
    for producing in (True, False):
        roles = program.parties(ring, producing=producing)
        alone = [role for role in roles if role.config.first_block]
        if reach == "broadcast" and producing and alone != roles:
            message = f"the first block fills @{ring.symbol} for all, so its producer must have"
            raise OpError(ring, f"{message} first_block = true")
        if reach == "broadcast" and not producing and alone == roles:
            raise OpError(
                ring,
                f"early exit: the other blocks may exit before @{ring.symbol} reaches them; "
                'await it in a role that every block has, or give it reach = "first_block"',
            )
        if reach == "pair" and alone != ([] if producing else roles):
            raise OpError(
                ring,
                f"both blocks of a pair fill @{ring.symbol}, and only the first reads it; "
                "give first_block = true to its consumer alone",
            )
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


def _is_broadcast(program: SchedProgram, buffer: str) -> bool:
    ring = program.ring_of(buffer)
    return ring is not None and program.rings[ring].config.reach == "broadcast"


def _check_write(program: SchedProgram, role: RoleView, op: Operation, buffer: str) -> None:
    """A write must land in just the blocks that its buffer's ring says it does."""
    name = name_of(op)
    if _is_broadcast(program, buffer):
        is_for_all = isinstance(op, sched.ClaimOp | sched.MmaIntoOp | BareOp)
        if isinstance(op, StepOp) and not is_for_all:
            raise OpError(
                op,
                f"{name} writes @{buffer} in its own block only, but its ring has "
                'reach = "broadcast"; drop the reach, and run this role in every block',
            )
    elif isinstance(op, sched.ClaimOp):
        raise OpError(
            op,
            f"{name} writes @{buffer} in every block of the cluster; "
            'put the buffer in a ring with reach = "broadcast"',
        )
    elif role.config.first_block:
        for other in program.users(buffer):
            if not other.config.first_block and _reads(program, other, buffer):
                raise OpError(
                    op,
                    f"only a cluster's first block runs {name}, but every block's {other.title} "
                    f"reads @{buffer}; write it in a role that every block has",
                )


def _reads(program: SchedProgram, role: RoleView, buffer: str) -> bool:
    accesses = (access for op in role.body.walk() for access in program.accesses(op))
    return any(access.buffer == buffer and not access.writes for access in accesses)


def _check_blocks_agree(program: SchedProgram, dataflow: Dataflow) -> None:
    """Blocks that share a ring must take the same positions."""
    cluster = cluster_of(program)
    ids = [op for op in dataflow.ops if isinstance(op, sched.BlockIdOp)]
    sides: dict[SSAValue, int] = {op.result: cluster[op.axis.value.data] for op in ids}
    same = [result for op in dataflow.ops if _is_of_cluster(op, sides) for result in op.results]
    own = [value for value, side in sides.items() if side > 1]
    own += (result for op in dataflow.ops if _may_differ(program, op) for result in op.results)
    for op, branch in dataflow.steered_by(dataflow.ahead(own, but=same)):
        if isinstance(op, RingStepOp) and program.ring(op).config.reach != "block":
            behind = dataflow.behind(deciding(branch))
            source = next(value.owner for value in reversed(own) if value in behind)
            assert isinstance(source, Operation)
            cause = f"the result of {name_of(source)}; each block gets its own"
            if isinstance(source, sched.BlockIdOp):
                cause = "sched.block_id; divide that by the cluster's side first"
            raise OpError(
                op,
                f"deadlock: the blocks of a cluster may differ on this {op.name}, "
                f"which depends on {cause}",
                [(branch, "the blocks part here")],
            )


def _may_differ(program: SchedProgram, op: Operation) -> bool:
    """Whether blocks may get different results from equal operands."""
    if isinstance(op, sched.ClaimedOp):
        return not _is_broadcast(program, op.accesses[0].buffer)
    return bool(op.results) and not (isinstance(op, STRUCTURED) or is_pure(op))


def _is_of_cluster(op: Operation, sides: Mapping[SSAValue, int]) -> bool:
    """Whether it divides a block's id by a multiple of the cluster's side."""
    if not isinstance(op, arith.DivUIOp | arith.DivSIOp | arith.FloorDivSIOp):
        return False
    match op.rhs.owner:
        case arith.ConstantOp(value=IntegerAttr() as divisor) if op.lhs in sides:
            return divisor.value.data % sides[op.lhs] == 0
    return False
