"""Every use comes after its definition on every path, and within its region."""

from collections.abc import Mapping, Sequence

from xdsl.ir import Block, ErasedSSAValue, Operation, Region, SSAValue

from lowdialect.algorithms.flow import reverse_post_order
from lowdialect.compat.dominance import values_of
from lowdialect.diagnostics import OpError
from lowdialect.low.names import spell_value


def check_dominance(function: Operation) -> None:
    _check_region(function, function.regions[0], set())


def _check_region(function: Operation, region: Region, visible: set[SSAValue]) -> None:
    if (entry := region.first_block) is None:
        return
    children = _dominator_tree(entry) if entry.next_block is not None else {entry: []}
    # Going down the tree, a block's values are visible until its subtree is done.
    stack = [(entry, False)]
    while stack:
        block, is_done = stack.pop()
        if is_done:
            visible.difference_update(values_of(block))
        else:
            _check_block(function, block, visible)
            stack += [(block, True), *((child, False) for child in reversed(children[block]))]
    # No path leads to the other blocks, so they may see whatever is reachable or above them.
    if unreachable := [block for block in region.blocks if block not in children]:
        visible.update(value for block in children for value in values_of(block))
        for block in unreachable:
            _check_block(function, block, visible)
        visible.difference_update(value for block in region.blocks for value in values_of(block))


def _check_block(function: Operation, block: Block, visible: set[SSAValue]) -> None:
    visible.update(block.args)
    for op in block.ops:
        if not visible.issuperset(op.operands):
            raise _not_visible(function, op, visible)
        for region in op.regions:
            _check_region(function, region, visible)
        visible.update(op.results)


def _not_visible(function: Operation, op: Operation, visible: set[SSAValue]) -> OpError:
    index, value = next((i, value) for i, value in enumerate(op.operands) if value not in visible)
    name = spell_value(value, f"operand {index}")
    if isinstance(value, ErasedSSAValue):
        return OpError(op, f"{op.name} uses {name}, whose definition was erased")
    owner = value.owner
    definition = owner if isinstance(owner, Operation) else owner.parent_op()
    notes = [] if definition is None else [(definition, "it is defined here")]
    if not function.is_ancestor(owner):
        return OpError(op, f"{name} is defined outside the function; pass it as an argument", notes)
    hint = "move its definition up, or pass it as a block argument"
    return OpError(op, f"{name} is not defined on every path to this use; {hint}", notes)


def _successors(block: Block) -> Sequence[Block]:
    return () if block.last_op is None else tuple(block.last_op.successors)


def _dominator_tree(entry: Block) -> Mapping[Block, list[Block]]:
    """The blocks that each reachable block immediately dominates (Cooper, Harvey and Kennedy)."""
    order = reverse_post_order(entry, lambda block: reversed(_successors(block)))
    number = {block: index for index, block in enumerate(order)}
    parent = {entry: entry}

    def common(a: Block, b: Block) -> Block:
        while a is not b:
            if number[a] > number[b]:
                a = parent[a]
            else:
                b = parent[b]
        return a

    changed = True
    while changed:
        changed = False
        for block in order[1:]:
            # From the deepest up, so that a block with many predecessors climbs the tree once.
            known = (other for other in block.predecessors() if other in parent)
            best, *others = sorted(known, key=number.__getitem__, reverse=True)
            for other in others:
                best = common(best, other)
            if parent.get(block) is not best:
                parent[block] = best
                changed = True
    children: dict[Block, list[Block]] = {block: [] for block in order}
    for block in order[1:]:
        children[parent[block]].append(block)
    return children
