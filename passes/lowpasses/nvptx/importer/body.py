"""A PTX kernel's statements as blocks of `low` ops in SSA form."""

import re
from collections.abc import Sequence
from functools import lru_cache
from inspect import signature

from xdsl.ir import Block, Region, SSAValue

from lowdialect import low
from lowdialect.algorithms.ssa import SsaBlock, plan_ssa
from lowpasses.nvptx.importer import arithmetic, atomics, memory, mma, sync
from lowpasses.nvptx.importer.flow import StatementBlock, blocks_of, read_by, written_by
from lowpasses.nvptx.importer.syntax import (
    PtxEntry,
    PtxStatement,
)
from lowpasses.nvptx.importer.translation import Rule, Translation, type_for

_RULES = [rule for each in (sync, mma, atomics, memory, arithmetic) for rule in each.RULES.patterns]


@lru_cache(maxsize=4096)
def _rule_for(opcode: str, operands: int) -> tuple[Rule | None, re.Match[str]]:
    """No rule, if the one for this opcode takes another number of operands."""
    rule, match = next((r, m) for pattern, r in _RULES if (m := pattern.fullmatch(opcode)))
    try:
        signature(rule).bind(None, match, *range(operands))
    except TypeError:
        return None, match
    return rule, match


class BodyBuilder:
    """Builds the blocks in an order in which lanes that branch apart meet again."""

    def __init__(self, t: Translation, entry: PtxEntry) -> None:
        self._t = t
        self._entry = entry
        self._sources = blocks_of(t.file, entry)
        self._plans = {each.number: each for each in plan_ssa([x.node() for x in self._sources])}
        self._region = t.builder.function.body
        statements = [x for each in self._sources for x in (*each.statements, each.branch) if x]
        self._registers = {x.name: x for each in statements for x in read_by(each)}
        t.read_anywhere = set(self._registers)
        t.merged = {name for plan in self._plans.values() for name in plan.arguments}
        self._blocks = {
            index: Block(arg_types=[type_for(self._registers[x].bits) for x in plan.arguments])
            for index, plan in self._plans.items()
        }
        self._ends: dict[int, dict[str, SSAValue]] = {0: {}}

    def build(self) -> None:
        start, *rest = self._plans.values()
        # An entry block of its own takes the constants, and dominates all their uses.
        first = self._region.blocks[0]
        for plan in rest:
            self._block(plan, self._sources[plan.number])
        self._t.values = {}
        with self._t.inside(first):
            self._t.start(PtxStatement(self._entry.offset, ".entry"))
            self._jump(self._sources[start.number].successors[0])

    def _block(self, plan: SsaBlock, source: StatementBlock) -> None:
        t = self._t
        self._region.add_block(block := self._blocks[plan.number])
        above = self._ends[plan.dominator]
        t.values = self._ends[plan.number] = {x: above[x] for x in plan.inherited if x in above}
        for name, argument in zip(plan.arguments, block.args, strict=True):
            t.write(self._registers[name], argument)
        with t.inside(block):
            for statement in source.statements:
                t.start(statement)
                self._statement(statement)
            if source.branch:
                t.start(source.branch)
            self._leave(source.successors)

    def _leave(self, successors: Sequence[int]) -> None:
        t = self._t
        if len(successors) == 2 and (guard := t.statement.guard):
            t.builder.insert(low.CondBranchOp(t.read(guard), *map(self._edge, successors)))
        elif successors:
            self._jump(successors[0])
        else:
            t.builder.return_()

    def _jump(self, target: int) -> None:
        names = self._plans[target].arguments
        values = [self._t.read(self._registers[name]._replace(negated=False)) for name in names]
        self._t.builder.insert(low.BranchOp(self._blocks[target], *values))

    def _edge(self, target: int) -> Block:
        """`low.cond_br` passes no values, so an edge with some gets a block of its own."""
        if not self._plans[target].arguments:
            return self._blocks[target]
        self._region.add_block(block := Block())
        with self._t.inside(block):
            self._jump(target)
        return block

    def _statement(self, statement: PtxStatement) -> None:
        t = self._t
        rule, match = _rule_for(statement.opcode, len(statement.operands))
        if rule is None:
            raise t.refuse(f"lowdialect has no form of it with {len(statement.operands)} operands")
        guard = statement.guard
        if guard is None or (not guard.negated and t.known(guard)):
            return rule(t, match, *statement.operands)
        condition = t.read(guard)
        results = written_by(statement)
        old = [t.read(each) for each in results]
        with t.inside(taken := Block()):
            rule(t, match, *statement.operands)
            t.builder.yield_(*map(t.read, results))
        skipped = Region(Block([low.YieldOp(*old)])) if results else None
        types = [type_for(each.bits) for each in results]
        branch = t.builder.insert(low.IfOp(condition, types, Region(taken), skipped))
        for register, value in zip(results, branch.results, strict=True):
            t.write(register, value)
