"""What the checker's replay of one block takes for granted, and so must be checked apart."""

from math import prod

from xdsl.dialects import scf

from lowdialect.diagnostics import OpError
from lowdialect.sched import BarrierOp, KernelOp, PollSignalsOp, RingOp, SignalOp
from lowdialect.sched.control import computations, controls_of, reached
from lowdialect.sched.program import Program, Role
from lowdialect.sched.sync import RingStepOp


def check_premises(program: Program) -> None:
    for name in program.buffers:
        _check_owners(program, name)
    for role in program.roles:
        _check_waves_agree(role)
    if isinstance(program.op, KernelOp) and prod(program.op.launch.cluster) > 1:
        for ring in program.rings.values():
            _check_other_blocks(program, ring)


def _check_owners(program: Program, buffer: str) -> None:
    """Teams are numbered within their role, so two roles' private copies would be one."""
    scope, roles = program.storage(buffer).scope, program.users(buffer)
    if scope != "block" and len(roles) > 1:
        raise OpError(
            program.buffers[buffer],
            f'@{buffer} has scope "{scope}", but both {roles[0].title} and {roles[1].title} '
            "access it; give each its own buffer, or drop the scope",
        )


def _check_waves_agree(role: Role) -> None:
    """The waves of a team take one path, unless they branch on what a signal gave each."""
    ops = list(role.body.walk())
    signals = (op for op in ops if isinstance(op, SignalOp | PollSignalsOp))
    results = (result for op in signals for result in op.results)
    varying = reached(results, (link[::-1] for op in ops for link in computations(op)))
    for op in (op for op in ops if varying and not varying.isdisjoint(controls_of(op))):
        branch = (op.parent_op() or op) if isinstance(op, scf.ConditionOp) else op
        for inner in branch.walk():
            if isinstance(inner, BarrierOp | RingStepOp):
                raise OpError(
                    inner,
                    f"mismatched barriers: only some waves may reach this {inner.name}, since "
                    "each gets its own result from sched.signal; move it out of the branch",
                    [(branch, "the waves part here")],
                )


def _check_other_blocks(program: Program, ring: RingOp) -> None:
    """The replay is of a cluster's first block. The others lack its `first_block` roles."""
    reach = ring.hand_over.reach
    for producing in (True, False):
        roles = program.parties(ring, producing=producing)
        alone = [role for role in roles if role.crew.first_block]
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
    for buffer in ring.hand_over.buffers:
        for role in (role for role in program.users(buffer) if not role.crew.first_block):
            raise OpError(
                ring,
                f"only a cluster's first block runs the ops of @{ring.symbol}, but every block's "
                f"{role.title} accesses @{buffer}; drop the ring's reach",
            )
