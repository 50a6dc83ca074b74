"""A value that a tie or a move consumes is not used again on any path.

The function is cut into basic blocks, with loops and `if`s drawn as edges
between them. For each consumed value, walking back from its uses to its definition finds the
blocks at whose end it is still wanted. A consumer in one of those breaks the rule. A back edge
that passes the definition ends the walk, which is why a loop may consume what it carries.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.ir import Block, Operation, Region, SSAValue

from lowdialect.diagnostics import OpError
from lowdialect.low.control import ForOp, WhileOp
from lowdialect.low.names import spell_value
from lowdialect.low.ownership import consumed_operands, original, uses_of_aliases


@dataclass(eq=False)
class _BasicBlock:
    predecessors: list[_BasicBlock] = field(default_factory=list)


class _Point(NamedTuple):
    basic: _BasicBlock
    order: int


class _Paths:
    """Where each op runs, and where each block's arguments and each op's results appear."""

    def __init__(self, function: Operation) -> None:
        self.points: dict[Operation, _Point] = {}
        self.homes: dict[Operation | Block, _BasicBlock] = {}
        self.loop_tests: dict[Operation, _BasicBlock] = {}
        self._add_region(function.regions[0], [])

    def _add_region(self, region: Region, predecessors: list[_BasicBlock]) -> list[_BasicBlock]:
        """Add a region that is entered from `predecessors`, and return the blocks that end it."""
        if region.first_block is None:
            return predecessors
        self.homes.update({block: _BasicBlock() for block in region.blocks})
        self.homes[region.first_block].predecessors += predecessors
        ends = []
        for block in region.blocks:
            basic = self.homes[block]
            for op in block.ops:
                self.points[op] = _Point(basic, len(self.points))
                if op.regions:
                    basic = _BasicBlock(self._add_regions_of(op, basic))
                self.homes[op] = basic
            successors = () if block.last_op is None else block.last_op.successors
            for successor in successors:
                self.homes[successor].predecessors.append(basic)
            if not successors:
                ends.append(basic)
        return ends

    def _add_regions_of(self, op: Operation, before: _BasicBlock) -> list[_BasicBlock]:
        if isinstance(op, WhileOp):
            decided = self._add_region(op.before, [before])
            self.homes[op.before.block].predecessors += self._add_region(op.after, decided)
            return decided
        if isinstance(op, ForOp):
            test = self.loop_tests[op] = _BasicBlock([before])
            test.predecessors += self._add_region(op.body, [test])
            return [test]
        return [end for region in op.regions for end in self._add_region(region, [before])]

    def uses_of(self, value: SSAValue) -> list[tuple[_Point, Operation]]:
        uses = []
        for use in uses_of_aliases(value):
            user = use.operation
            if user in self.loop_tests and use.index in (1, 2):  # Every trip reads bound and step.
                uses.append((_Point(self.loop_tests[user], 0), user))
            elif user in self.points:
                uses.append((self.points[user], user))
        return uses


def check_consumption(function: Operation, ops: Sequence[Operation]) -> None:
    consumers: dict[SSAValue, list[Operation]] = defaultdict(list)
    for op in ops:
        for index in consumed_operands(op):
            earlier = consumers[value := original(op.operands[index])]
            if earlier and earlier[-1] is op:
                name = spell_value(value)
                raise OpError(op, f"two results are tied to {name}; tie one to a low.copy of it")
            earlier.append(op)
    if consumers:
        paths = _Paths(function)
        for value, ops_consuming in consumers.items():
            _check_value(paths, value, ops_consuming)


def _check_value(paths: _Paths, value: SSAValue, consumers: Sequence[Operation]) -> None:
    uses = sorted(paths.uses_of(value), key=lambda use: use[0].order)
    last_use = {point.basic: (point.order, user) for point, user in uses}
    home = paths.homes[value.owner]
    wanted_after: dict[_BasicBlock, Operation] = {}
    for point, user in uses:
        stack = [point.basic]
        while stack:
            if (basic := stack.pop()) is not home:
                new = [other for other in basic.predecessors if other not in wanted_after]
                wanted_after.update(dict.fromkeys(new, user))
                stack += new
    for consumer in consumers:
        basic, order = paths.points[consumer]
        if last_use[basic][0] > order:
            user = next(op for at, op in uses if at.basic is basic and at.order > order)
            raise _used_again(value, consumer, user)
        if basic in wanted_after:
            raise _used_again(value, consumer, wanted_after[basic])


def _used_again(value: SSAValue, consumer: Operation, user: Operation) -> OpError:
    name = spell_value(value)
    if user is consumer:
        hint = "carry it through the loop, or consume a low.copy of it"
        return OpError(user, f"{name} is consumed here, and used again on the next trip; {hint}")
    message = f"{name} is used after it is consumed; use the result, or consume a low.copy of it"
    return OpError(user, message, [(consumer, "it is consumed here")])
