"""Cost models, which say what a kernel's logical ops cost on a target."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from lowdialect.algorithms.op_desc import KERNEL_TAGS, OpDesc, OpRole, ResourceKind
from lowdialect.entry_points import find_with_plugins
from lowdialect.errors import Error, suggest


@dataclass(frozen=True)
class OpCost:
    """The fields of `OpDesc` that a target decides. None leaves the op's own value."""

    resource: ResourceKind | str
    latency: int
    role: OpRole = OpRole.NONE
    vgpr_def: int = 0
    vgpr_kill: int = 0
    occupancy: int | None = None
    issue: int | None = None
    vm_cost: int | None = None
    lgkm_cost: int | None = None
    queue: str | None = None


class TargetCostModel:
    """A cost for each tag of a kernel."""

    def __init__(self, costs: Mapping[int, OpCost] | None = None) -> None:
        self.costs: dict[int, OpCost] = {}
        for tag, cost in (costs or {}).items():
            self.set_cost(tag, cost)

    def set_cost(self, tag: int, cost: OpCost) -> None:
        if tag not in KERNEL_TAGS:
            raise Error(f"tag {tag} takes no cost; a kernel's own tags are 0 to 127")
        self.costs[tag] = cost

    def get_cost(self, tag: int) -> OpCost:
        if tag not in self.costs:
            known = ", ".join(map(str, sorted(self.costs))) or "none"
            raise Error(f"tag {tag} has no cost; add it to the cost model, whose tags are: {known}")
        return self.costs[tag]

    def annotate(self, op: OpDesc) -> OpDesc:
        """`op` with this target's costs. A reserved op stays as it is."""
        if op.tag not in KERNEL_TAGS:
            return op
        given = vars(self.get_cost(op.tag)).items()
        return replace(op, **{name: value for name, value in given if value is not None})


def annotate_ops(ops: Iterable[OpDesc], model: TargetCostModel) -> list[OpDesc]:
    """Give each op its costs. A tag that `model` lacks is an error."""
    return [model.annotate(op) for op in ops]


_registered: dict[str, TargetCostModel] = {}


def register_cost_model(name: str, model: TargetCostModel) -> None:
    """Make `sched-annotate{model=NAME}` use `model`."""
    if _registered.setdefault(name, model) is not model:
        raise Error(f"a cost model named {name} is already registered; choose another name")


def cost_model_named(name: str) -> TargetCostModel:
    if (model := find_with_plugins(lambda: _registered.get(name))) is None:
        raise Error(f"no cost model named {name} is registered{suggest(name, _registered)}")
    return model
