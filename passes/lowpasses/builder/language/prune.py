"""Removes what a trace made and did not need: unused ops, and values carried to no purpose."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects import scf
from xdsl.ir import Block, BlockArgument, Operation, OpResult, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from lowdialect.tile.compute import TileMapOp
from lowdialect.tile.control import GridOp, SpanLoopOp
from lowdialect.tile.memory import WritingOp

_LOOPS = (SpanLoopOp, scf.ForOp)
_CARRIERS = (*_LOOPS, scf.IfOp)


def prune(body: Block) -> None:
    ops = list(_walk(body))
    for op in reversed(ops):
        if isinstance(op, _LOOPS):
            _bypass_unchanged(op)
    # A loop over spans stays, since the option `tile` counts them.
    needed = _needed([op for op in ops if isinstance(op, WritingOp | GridOp | SpanLoopOp)])
    for op in ops:
        if isinstance(op, _CARRIERS):
            _drop_operands(op, [result in needed for result in op.results])
    for op in reversed(ops):
        if op not in needed and not op.name.endswith(".yield"):
            Rewriter.erase_op(op)
        elif isinstance(op, _CARRIERS):
            _drop_results(op, [result in needed for result in op.results])


def _walk(block: Block) -> Sequence[Operation]:
    """In program order, but not into maps."""
    ops = []
    for op in block.ops:
        ops.append(op)
        for region in () if isinstance(op, TileMapOp) else op.regions:
            ops += _walk(region.block)
    return ops


def _yields(op: Operation) -> list[Operation]:
    return [last for region in op.regions if (last := region.block.last_op) is not None]


def _controls(op: Operation) -> int:
    """How many of its operands it has besides those that start carried values."""
    return len(op.operands) - len(op.results) * isinstance(op, _LOOPS)


def _bypass_unchanged(loop: Operation) -> None:
    (last,) = _yields(loop)
    for place, argument in enumerate(loop.regions[0].block.args[1:]):
        if last.operands[place] is argument:
            first = loop.operands[_controls(loop) + place]
            argument.replace_all_uses_with(first)
            loop.results[place].replace_all_uses_with(first)


def _needed(roots: Sequence[Operation]) -> set[Operation | SSAValue]:
    found: set[Operation | SSAValue] = set()
    pending: list[Operation | SSAValue] = list(roots)
    while pending:
        if (item := pending.pop()) not in found:
            found.add(item)
            pending += _needs(item)
    return found


def _needs(item: Operation | SSAValue) -> list[Operation | SSAValue]:
    if isinstance(item, Operation):
        return [*item.operands[: _controls(item)], *filter(None, [item.parent_op()])]
    if isinstance(item, BlockArgument):
        loop = item.block.parent_op()
        return [loop.results[item.index - 1]] if isinstance(loop, _LOOPS) and item.index else []
    assert isinstance(item, OpResult)
    op = item.op
    if not isinstance(op, _CARRIERS):
        return [op]
    first = op.operands[_controls(op) :][item.index : item.index + 1]
    return [op, *first, *(last.operands[item.index] for last in _yields(op))]


def _kept(values: Sequence[SSAValue], keep: Sequence[bool]) -> list[SSAValue]:
    return [value for value, is_kept in zip(values, keep, strict=True) if is_kept]


def _drop_operands(op: Operation, keep: Sequence[bool]) -> None:
    for last in _yields(op):
        last.operands = _kept(last.operands, keep)
    if isinstance(op, _LOOPS):
        op.operands = _kept(op.operands, [*[True] * _controls(op), *keep])


def _drop_results(op: Operation, keep: Sequence[bool]) -> None:
    if all(keep):
        return
    body = op.regions[0].block
    for argument, is_kept in zip(body.args[1:], keep, strict=False):
        if not is_kept:
            body.erase_arg(argument)
    results = _kept(op.results, keep)
    regions = [op.detach_region(region) for region in op.regions]
    types = [result.type for result in results]
    smaller = type(op).create(operands=op.operands, result_types=types, regions=regions)
    smaller.location = op.location
    Rewriter.insert_op(smaller, InsertPoint.before(op))
    for old, new in zip(results, smaller.results, strict=True):
        old.replace_all_uses_with(new)
    Rewriter.erase_op(op)
