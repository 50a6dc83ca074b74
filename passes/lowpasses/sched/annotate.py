"""`sched-annotate`: gives logical ops their costs."""

from dataclasses import dataclass, replace

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.traits import Pure

from lowdialect.algorithms.op_desc import OpDesc, OpRole, ResourceKind
from lowdialect.algorithms.scheduling.costs import OpCost, TargetCostModel, cost_model_named
from lowdialect.diagnostics import OpError, errors_at
from lowdialect.sched import BareOp, CostOp, DescAttr, KernelOp
from lowdialect.sched.annotations import DESC, desc_of
from lowdialect.sched.machine import check_on_machine
from lowdialect.sched.program import SchedProgram, programs
from lowdialect.sched.steps import StepOp


@dataclass(frozen=True)
class AnnotatePass(ModulePass):
    """Fill in each logical op's costs from `sched.cost` entries, a named model, or the target.

    A target's costs are summed from the instructions that the op expands to.
    """

    name = "sched-annotate"

    model: str | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        named = cost_model_named(self.model) if self.model else TargetCostModel()
        descs = {o: desc for p in programs(op) for o, desc in _annotated(p, named).items()}
        for inner, desc in descs.items():
            inner.attributes[DESC] = DescAttr(desc)


def _annotated(program: SchedProgram, named: TargetCostModel) -> dict[Operation, OpDesc]:
    descs: dict[Operation, OpDesc] = {}
    by_target: list[StepOp] = []
    for op in program.body.walk():
        desc = desc_of(op)
        is_tile_op = isinstance(op, StepOp) and not (isinstance(op, BareOp) or op.has_trait(Pure))
        if not (is_logical(desc) if desc else is_tile_op):
            continue
        if isinstance(op, StepOp) and is_tile_op and isinstance(program.op, KernelOp):
            by_target.append(op)
        elif desc is not None:
            descs[op] = _from_model(op, desc, named)
            check_on_machine(op, descs[op])
    if by_target:
        from lowpasses.select.costs import measure

        # What an op adds to a queue is a fact of its instructions, so no model overrides that.
        for op, desc in measure(program, by_target).items():
            stated = _stated(op, desc.tag) or desc
            descs[op] = replace(desc, latency=stated.latency, occupancy=stated.occupancy)
    return descs


def is_logical(desc: OpDesc) -> bool:
    return desc.resource is ResourceKind.NONE and desc.role is OpRole.NONE and not desc.latency


def _stated(op: Operation, tag: int) -> OpDesc | None:
    """The entry for `tag` in the nearest enclosing block that has one."""
    outer: Operation | None = op
    while outer is not None and outer.parent is not None:
        for entry in outer.parent.ops:
            if isinstance(entry, CostOp) and entry.entry.data.tag == tag:
                return entry.entry.data
        outer = outer.parent_op()
    return None


def _from_model(op: Operation, desc: OpDesc, named: TargetCostModel) -> OpDesc:
    if (entry := _stated(op, desc.tag)) is not None:
        cost = OpCost(
            entry.resource,
            entry.latency,
            entry.role,
            entry.vgpr_def,
            entry.vgpr_kill,
            entry.occupancy or None,
            entry.issue or None,
            entry.vm_cost or None,
            entry.lgkm_cost or None,
            entry.queue or None,
        )
        named = TargetCostModel({desc.tag: cost})
    if desc.tag not in named.costs:
        message = f"tag {desc.tag} has no cost; add `sched.cost <tag = {desc.tag}, resource = ...>`"
        raise OpError(op, f"{message} to the function or the module")
    with errors_at(op):
        if entry is not None:
            desc = replace(desc, engine=entry.engine, scoreboard=entry.scoreboard)
        return named.annotate(desc)
