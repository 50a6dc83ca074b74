"""`tile-split-roles`: moves bulk copies to a loader, and joins it to the other warps by rings."""

from collections import defaultdict
from dataclasses import dataclass

from xdsl.dialects import scf
from xdsl.ir import Operation

from lowdialect.diagnostics import OpError
from lowdialect.tile.memory import TileLoadOp
from lowpasses.plan.checks import config_of
from lowpasses.tile.program import LOOPS, KernelPass, TileProgram, fresh_name, readers
from lowpasses.tile.rewriting import decide


@dataclass(frozen=True)
class SplitRolesPass(KernelPass):
    """Give each bulk copy to the loader. Those with the same first and last user share a ring.

    So do all those of one step, where no product waits for the result of another.
    """

    name = "tile-split-roles"

    def rewrite(self, program: TileProgram) -> None:
        config = config_of(program)
        bulk = config.transfers.bulk
        groups = defaultdict[object, list[TileLoadOp]](list)
        for op in (op for op in bulk if not op.placement.ring):
            order = sorted(map(program.ops.index, readers(op.result)))
            is_flat = not config.profile.is_chain and _is_flat(op)
            groups[op.parent if is_flat else (op.parent, order[0], order[-1])].append(op)
        taken = {op.placement.ring for op in bulk} | {"claims", "throttle", "turn"}
        for loads in groups.values():
            name = "operands" if len(loads) > 1 else f"{loads[0].placement.buffer}_ring"
            name = fresh_name(name, taken)
            for op in loads:
                decide(op, role="loader", ring=name)
            uses = (reader for op in loads for reader in readers(op.result))
            if (first := min(uses, key=program.ops.index)).parent is loads[0].parent:
                for op in loads:
                    _hoist(op, above=first)
        _check(bulk, TileProgram(program.grid))


def _is_flat(op: TileLoadOp) -> bool:
    """Whether it stands in a loop that has no loops or branches within."""
    assert op.parent is not None
    nested = (each for each in op.parent.ops if isinstance(each, (*LOOPS, scf.IfOp)))
    return isinstance(op.parent_op(), LOOPS) and not any(nested)


def _hoist(op: Operation, *, above: Operation) -> None:
    """With the indices that it is made from."""
    assert above.parent is not None
    if op.parent is above.parent and above.is_before_in_block(op):
        for operand in op.operands:
            if isinstance(operand.owner, Operation):
                _hoist(operand.owner, above=above)
        above.parent.insert_op_before(above.parent.detach_op(op), above)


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
