"""Which functions of a module are `linalg` sources, and how their ops and kernels are named."""

import re
from collections.abc import Iterable

from xdsl.dialects.builtin import StringAttr
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation
from xdsl.traits import SymbolTable

from lowdialect.diagnostics import OpError, position_of
from lowdialect.sched.annotations import LABEL

_MOST_LABELS = 6


def has_linalg(function: FuncOp) -> bool:
    """Itself, or in what it calls."""
    reached: list[Operation] = [function]
    for op in (op for each in reached for op in each.walk()):
        if op.dialect_name() == "linalg":
            return True
        callee = SymbolTable.lookup_symbol(op, op.callee) if isinstance(op, CallOp) else None
        reached += [callee] if callee and callee not in reached else []
    return False


def is_inlined(function: FuncOp) -> bool:
    """A private function that is called gets no kernels of its own."""
    module = function.parent_op()
    if module is None or function.sym_visibility != StringAttr("private"):
        return False
    calls = (op for op in module.walk() if isinstance(op, CallOp))
    return any(op.callee.root_reference == function.sym_name for op in calls)


def described(op: Operation) -> str:
    label = f" ({word})" if (word := _label(op)) else ""
    return op.name + label + (f" on line {at.line}" if (at := position_of(op)) else "")


def labelled_name(ops: Iterable[Operation]) -> str | None:
    """What to call a kernel of these ops, such as `fused_mm_add`, if any has a label."""
    words = list(dict.fromkeys(filter(None, map(_label, ops))))
    return "_".join(["fused", *words[:_MOST_LABELS]]) if words else None


def _label(op: Operation) -> str | None:
    if (label := op.attributes.get(LABEL)) is None:
        return None
    if not (isinstance(label, StringAttr) and re.fullmatch(r"\w+", label.data, re.ASCII)):
        raise OpError(op, f"{LABEL} must be a string of letters, digits and '_', not {label}")
    return label.data
