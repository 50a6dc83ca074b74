"""Which functions of a module are `linalg` sources, and how reports name their ops."""

from xdsl.dialects.builtin import StringAttr
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation
from xdsl.traits import SymbolTable

from lowdialect.diagnostics import position_of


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
    return op.name + (f" on line {at.line}" if (at := position_of(op)) else "")
