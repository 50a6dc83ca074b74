"""An op's costs on its target, summed from the instructions that it expands to."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from xdsl.ir import Operation, SSAValue

from lowdialect import sched
from lowdialect.algorithms.integers import ceil_div
from lowdialect.algorithms.op_desc import IDENTITY_FIELDS, Engine, OpDesc, Queue, ResourceKind
from lowdialect.diagnostics import OpError
from lowdialect.sched.annotations import ACCESS, DESC, NAME, desc_of
from lowdialect.sched.control import constant_of
from lowdialect.sched.fragment_steps import BroadcastOp
from lowdialect.sched.program import SchedProgram
from lowdialect.sched.steps import StepOp
from lowdialect.targets.rows import Instruction
from lowpasses.select.machine import Lowering
from lowpasses.select.selector import Selector
from lowpasses.select.values import RegisterTile, Value, Warpgroup, units_of

_UNTAGGED = 127


def measure(program: SchedProgram, ops: Sequence[StepOp]) -> dict[Operation, OpDesc]:
    """Expand each op in a scratch kernel, on stand-ins for its operands."""
    selector = Selector(program)
    selector.reserve_buffers()
    selector.machine.begin()
    known: dict[Hashable, OpDesc] = {}
    descs: dict[Operation, OpDesc] = {}
    for role in program.roles:
        warpgroup = selector.warpgroup_of(role)
        for op in (op for op in ops if role.op.is_ancestor(op)):
            if (key := (role.op, _signature(op))) not in known:
                known[key] = _expand(selector, op, warpgroup)
            own = desc_of(op) or OpDesc(tag=_UNTAGGED)
            identity = {name: getattr(own, name) for name in IDENTITY_FIELDS}
            descs[op] = replace(known[key], **identity)
    for op in ops:
        if op not in descs:
            raise OpError(op, f"{op.name} must stand inside a sched.role")
    return descs


def _signature(op: StepOp) -> Hashable:
    """Ops that agree in this expand alike."""
    options = tuple((k, v) for k, v in op.attributes.items() if k not in (NAME, DESC, ACCESS))
    operands = tuple(
        v if isinstance(v.type, sched.FragmentType) and v.type.data.use == "copy" else v.type
        for v in op.operands
    )
    arrays = tuple(value for value in op.operands if not isinstance(value.owner, Operation))
    body = tuple(inner.name for inner in op.walk())
    spread = tuple(v.owner.operand_types for v in op.operands if isinstance(v.owner, BroadcastOp))
    return (
        body,
        spread,
        options,
        operands,
        arrays,
        op.result_types,
        tuple(a.buffer for a in op.accesses),
    )


def _stand_in(selector: Selector, user: StepOp, value: SSAValue, warpgroup: Warpgroup) -> Value:
    m = selector.machine
    if isinstance(value.type, sched.CursorType):
        return selector.start(value)
    if not isinstance(value.type, sched.FragmentType):
        constant = constant_of(value)
        return m.block_id(0) if constant is None else constant
    if isinstance(value.owner, BroadcastOp):  # Its elements repeat, and so does work on them.
        _run(selector, value.owner, warpgroup)
        return selector.values[value]
    if (fragment := value.type.data).use != "copy":
        tile = RegisterTile(fragment, m.layout_of(user, fragment, warpgroup), ())
        return replace(tile, units=units_of(m.zeros(tile.count)))
    source = _first_source(value)
    if not isinstance(source, sched.ReadOp):
        raise OpError(user, "a `copy` fragment must come from sched.read")
    _run(selector, source, warpgroup)
    return selector.values[source.results[0]]


def _first_source(value: SSAValue) -> object:
    """The op that makes a value, or that makes its first value if a loop carries it."""
    owner = value.owner
    op = owner if isinstance(owner, Operation) else owner.parent_op()
    if op is not None and op.name == "scf.for":
        return _first_source(op.operands[value.index + 2 + (op is owner)])  # type: ignore[attr-defined]
    return owner


def _run(
    selector: Selector, op: StepOp, warpgroup: Warpgroup
) -> tuple[Lowering, Sequence[Instruction]]:
    for value in op.operands:
        if value.owner is not selector.program.body:
            selector.values[value] = _stand_in(selector, op, value, warpgroup)
    first = len(selector.machine.issued)
    lowering = selector.step(op, warpgroup)
    return lowering, selector.machine.issued[first:]


def _expand(selector: Selector, op: StepOp, warpgroup: Warpgroup) -> OpDesc:
    m = selector.machine
    atom, rows = _run(selector, op, warpgroup)
    # The waves on one issue port take turns, and so do all waves at a memory pipe.
    waves = len(warpgroup.config.all_warps)
    on_port = ceil_div(waves, m.target.schedulers)
    is_memory = atom.resource in (ResourceKind.LDS, ResourceKind.GLOBAL_MEM)
    own = [row.cost for row in rows if row.cost.unit is atom.resource]
    busy = sum(cost.occupancy for cost in own)
    occupancy = busy * (waves if is_memory and atom.engine is Engine.NONE else on_port)
    is_queued = is_memory or atom.engine is not Engine.NONE
    increments = m.target.increments(rows)
    made = [selector.values[result] for result in op.results]
    defined = sum(len(set(value.units)) for value in made if isinstance(value, RegisterTile))
    is_elementwise = atom.resource is ResourceKind.VALU and op.result_types[0] in op.operand_types
    return OpDesc(
        tag=_UNTAGGED,
        resource=atom.resource,
        role=atom.role,
        engine=atom.engine,
        latency=occupancy + max((cost.latency - cost.occupancy for cost in own), default=0),
        occupancy=occupancy,
        issue=len(rows) * on_port if is_queued else occupancy,
        vm_cost=increments.get(Queue.VM, 0),
        lgkm_cost=increments.get(Queue.LGKM, 0),
        vgpr_def=defined,
        vgpr_kill=defined * is_elementwise,
        scoreboard=m.SCOREBOARD and bool(increments and made),
    )
