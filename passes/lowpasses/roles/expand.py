"""`tile-expand`: replaces a planned `tile.matmul` or `tile.attention` by its tile program."""

from dataclasses import dataclass, replace

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from lowdialect.diagnostics import OpError
from lowdialect.errors import Error
from lowdialect.records import attributes_of
from lowdialect.sched.annotations import PLAN, set_note
from lowdialect.tile import AttentionOp, MatmulOp
from lowdialect.tile.control import grid_of
from lowpasses.plan.why import plan_note
from lowpasses.tile.library import (
    attention_function,
    by_argument,
    function_of,
    grid_plan,
    matmul_function,
)


@dataclass(frozen=True)
class ExpandPass(ModulePass):
    """Expand each planned `tile.matmul` and `tile.attention` to loads, products and stores.

    The plan moves to the `tile.grid`.
    """

    name = "tile-expand"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        planned = [
            each for each in op.walk() if isinstance(each, MatmulOp | AttentionOp) and each.plan
        ]
        for old, new in [(function_of(each), _expanded(each)) for each in planned]:
            new.properties = old.properties
            new.attributes = old.attributes | new.attributes
            Rewriter.replace_op(old, new)


def _expanded(op: MatmulOp | AttentionOp) -> func.FuncOp:
    assert op.plan is not None
    try:
        if isinstance(op, MatmulOp):
            function = matmul_function(op, op.arrays, op.axes, op.epilogue)
            plan = replace(op.plan, align=by_argument(op.arrays, op.plan.align))
        else:
            function = attention_function(op)
            plan = grid_plan(op, op.plan)
    except OpError:
        raise
    except Error as error:
        raise OpError(op, error.message) from None
    grid = grid_of(function)
    assert grid is not None
    grid.attributes |= attributes_of(plan)
    set_note(function, PLAN, plan_note(op.plan))
    return function
