"""`tile-split-roles`: moves bulk copies to a loader, and joins it to the other warps by rings."""

from collections import defaultdict
from dataclasses import dataclass

from lowdialect.diagnostics import OpError
from lowdialect.tile.memory import TileLoadOp
from lowpasses.plan.checks import config_of
from lowpasses.tile.program import KernelPass, TileProgram, fresh_name, readers
from lowpasses.tile.rewriting import decide


@dataclass(frozen=True)
class SplitRolesPass(KernelPass):
    """Give each bulk copy to the loader. Those with the same first and last user share a ring."""

    name = "tile-split-roles"

    def rewrite(self, program: TileProgram) -> None:
        config = config_of(program)
        bulk = config.transfers.bulk
        groups = defaultdict[object, list[TileLoadOp]](list)
        for op in (op for op in bulk if not op.placement.ring):
            order = sorted(map(program.ops.index, readers(op.result)))
            groups[op.parent, order[0], order[-1]].append(op)
        taken = {op.placement.ring for op in bulk} | {"claims", "throttle", "turn"}
        for loads in groups.values():
            name = "operands" if len(loads) > 1 else f"{loads[0].placement.buffer}_ring"
            name = fresh_name(name, taken)
            for op in loads:
                decide(op, role="loader", ring=name)
        _check(bulk, program)


def _check(bulk: list[TileLoadOp], program: TileProgram) -> None:
    """The roles and rings may have been edited."""
    for op in bulk:
        if op.placement.role != "loader":
            raise OpError(op, 'only the loader fills a ring; add role = "loader", or drop `ring`')
        last = [each for each in bulk if each.placement.ring == op.placement.ring][-1]
        first_use = min(map(program.ops.index, readers(op.result)))
        if op.parent is not last.parent or first_use < program.ops.index(last):
            rule = "the loads of a ring stand in one block, before the first use of any"
            raise OpError(op, f"{rule}; give this one a ring of its own")
