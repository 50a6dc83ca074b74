"""Rematerialisation of values in `scc` and `m0`, of which a wave has one each.

Nearly every scalar instruction overwrites `scc`, so a comparison that was hoisted or shared is lost
by the time it is used. It is made again just before the use. What cannot be made again, such as a
block argument, waits in an SGPR.
"""

from collections.abc import Sequence
from functools import cache

from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from lowdialect import low
from lowdialect.algorithms.flow import plan_forward
from lowdialect.diagnostics import OpError
from lowdialect.low.ownership import is_consumed
from lowdialect.targets.amdgpu.chips import M0, SCC
from lowdialect.targets.rows import Effect, Instruction
from lowpasses.amdgpu.backend.description import COPIES
from lowpasses.amdgpu.backend.functions import BlockGraph, Function

SPECIAL_REGISTERS = (SCC, M0)

_Use = tuple[Operation, int]


@cache
def specials_read(row: Instruction) -> tuple[str, ...]:
    named = (kind for operand in row.operands.values() for kind in operand.classes)
    return tuple(kind for kind in (*named, *row.reads_state) if kind in SPECIAL_REGISTERS)


@cache
def specials_written(row: Instruction) -> tuple[str, ...]:
    named = (kind for result in row.results.values() for kind in result.classes)
    return tuple(kind for kind in (*named, *row.writes_state) if kind in SPECIAL_REGISTERS)


def keep_special_registers(function: Function) -> None:
    """Make every use of `scc` or `m0` find its value there."""
    flow = BlockGraph(function)
    for op in (op for block in flow.blocks for op in block.ops):
        if isinstance(op, COPIES) and any(map(_special, op.results)):
            for result, source in zip(op.results, op.operands, strict=False):
                if _special(result):
                    result.replace_all_uses_with(source)
            _erase_if_unused(op)
    # Making m0 again may overwrite scc, so m0 goes first.
    for kind in (M0, SCC):
        _Keeper(function, flow, kind).repair()


def _special(value: SSAValue) -> str | None:
    type = value.type
    return type.kind if isinstance(type, low.RegType) and type.kind in SPECIAL_REGISTERS else None


def _erase_if_unused(op: Operation) -> None:
    if all(result.first_use is None for result in op.results):
        Rewriter.erase_op(op)


class _Keeper:
    """Rematerialises the values of one special register that are overwritten before a use."""

    def __init__(self, function: Function, flow: BlockGraph, kind: str) -> None:
        self.function = function
        self.flow = flow
        self.kind = kind
        self.rows = function.table.rows
        self.saved: dict[SSAValue, SSAValue] = {}

    def repair(self) -> None:
        def agreed(arriving: list[SSAValue | None]) -> SSAValue | None:
            return arriving[0] if len(set(arriving)) == 1 else None

        plans = plan_forward(self.flow.successors, agreed, self._lost_uses)
        makers = {run[0][0].operands[run[0][1]].owner: None for plan in plans for run in plan}
        for run in (run for plan in plans for run in plan):
            user, index = run[0]
            again = self._make_again(user.operands[index], user)
            for user, index in run:
                user.operands[index] = again
        for maker in makers:
            if isinstance(maker, low.RowOp) and self._is_pure(maker) and not self._feeds(maker):
                _erase_if_unused(maker)

    def _lost_uses(
        self, number: int, held: SSAValue | None
    ) -> tuple[list[list[_Use]], SSAValue | None]:
        """The uses that miss their value, in runs that one repair serves; and what is left held."""
        block = self.flow.blocks[number]
        runs = list[list[_Use]]()
        repaired = False
        held = next((arg for arg in block.args if _special(arg) == self.kind), held)
        for op in block.ops:
            row = self.rows[op.key] if isinstance(op, low.RowOp) else None
            if row is None or self.kind in specials_read(row):
                for index in (k for k, v in enumerate(op.operands) if _special(v) == self.kind):
                    if op.operands[index] is not held:
                        held = op.operands[index]
                        repaired = True
                        runs.append([])
                    if repaired:
                        runs[-1].append((op, index))
            if row is None or self.kind in specials_written(row):
                made = next((v for v in op.results if _special(v) == self.kind), None)
                if made is not None or row is not None:
                    held = made
                    repaired = False
        return runs, None if repaired else held

    def _is_pure(self, op: low.RowOp) -> bool:
        row = self.rows[op.key]
        return row.effects is Effect.NONE and not row.reads_state and not specials_read(row)

    def _feeds(self, op: Operation) -> Operation | None:
        """The instruction, if any, that reads without an operand the `scc` that `op` leaves."""
        while (following := op.next_op) is not None:
            if isinstance(op := following, low.RowOp):
                if SCC in self.rows[op.key].reads_state:
                    return op
                if SCC in specials_written(self.rows[op.key]):
                    break
        return None

    def _make_again(self, value: SSAValue, user: Operation) -> SSAValue:
        b = low.FunctionBuilder(self.function, InsertPoint.before(user), user.location)
        maker = value.owner
        if isinstance(maker, low.RowOp) and self._is_pure(maker) and _intact(maker.operands):
            op: Operation = b.insert(maker.clone())
        elif self.kind == SCC:
            test = b.row("amdgpu.s_cmp_lg_u32.rhs_inline")
            op = b.insert(low.instruction(test, [self._save(value)], {"imm32": 0}))
        else:
            hint = "keep it in an SGPR, and write m0 just before this"
            raise OpError(user, f"this m0 is overwritten before it is used here; {hint}")
        assert isinstance(op, low.RowOp)
        if SCC in specials_written(op.row) and (reader := self._feeds(op)):
            cause = "this needs scc while it holds the carry of another instruction"
            raise OpError(user, f"{cause}; move one of them", [(reader, "the carry is read here")])
        return next(result for result in op.results if _special(result) == self.kind)

    def _save(self, value: SSAValue) -> SSAValue:
        if value not in self.saved:
            maker = value.owner
            point = (
                InsertPoint.at_start(maker)
                if isinstance(maker, Block)
                else InsertPoint.after(maker)
            )
            b = low.FunctionBuilder(self.function, point)
            choices = [b.const("amdgpu.s_mov_b32", bit) for bit in (1, 0)]
            self.saved[value] = b.value("amdgpu.s_cselect_b32", *choices, value)
        return self.saved[value]


def _intact(operands: Sequence[SSAValue]) -> bool:
    return not any(map(is_consumed, operands))
