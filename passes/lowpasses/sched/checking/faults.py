"""Turns the checker's fault into an error that names the values on which it depends."""

from collections.abc import Iterator, Sequence

from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from lowdialect import sched
from lowdialect.algorithms.checker.model import Site, Unsafe
from lowdialect.diagnostics import OpError
from lowdialect.sched.annotations import cursors_of, name_of
from lowpasses.sched.checking.dataflow import Dataflow, controls

_LINEAR = (arith.ConstantOp, arith.AddiOp, arith.SubiOp, arith.CmpiOp, arith.IndexCastOp)
_MOST_NAMED = 4


def op_of(site: Site) -> Operation:
    assert isinstance(site.op, Operation)
    return site.op


def explained(fault: Unsafe, dataflow: Dataflow) -> OpError:
    op = op_of(fault.site)
    notes = [(op_of(site), text) for site, text in fault.notes]
    forks = [op_of(site) for site in reversed(fault.forks) if site.op]
    amounts = _amounts([op, *(other for other, _ in notes)], dataflow)
    operands = (value for value in fault.values if isinstance(value, SSAValue))
    tests = (value for fork in forks for value in controls(fork))
    deciding = dict.fromkeys([*operands, *amounts, *tests])
    unclear = [value for value in deciding if _is_nonlinear(value, dataflow)][:_MOST_NAMED]
    for value in unclear:
        where = value.owner if isinstance(value.owner, Operation) else value.owner.parent_op()
        notes.append((where or op, f"{_spelling(value)} is computed here"))
    names = ", ".join(dict.fromkeys(map(_spelling, unclear)))
    return OpError(op, fault.message + f" (for some value of {names})" * bool(names), notes)


def _amounts(ops: Sequence[Operation], dataflow: Dataflow) -> Iterator[SSAValue]:
    """By which the cursors of `ops` advance, or between which they choose."""
    behind = dataflow.behind(cursor for op in ops for cursor in cursors_of(op))
    for op in dataflow.ops:
        if isinstance(op, sched.AdvanceOp) and op.result in behind:
            yield op.amount
        elif isinstance(op, arith.SelectOp) and op.result in behind and cursors_of(op):
            yield op.result


def _is_nonlinear(value: SSAValue, dataflow: Dataflow) -> bool:
    ops = (each.owner for each in dataflow.behind([value]) if isinstance(each.owner, Operation))
    return any(op.name.startswith("arith.") and not isinstance(op, _LINEAR) for op in ops)


def _spelling(value: SSAValue) -> str:
    if value.name_hint:
        return f"%{value.name_hint}"
    owner = value.owner
    return f"the result of {name_of(owner)}" if isinstance(owner, Operation) else "a loop's value"
