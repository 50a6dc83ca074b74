"""`tile-expand`: replaces a planned `tile.matmul` or `tile.attention` by its tile program."""

from dataclasses import dataclass, replace

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from lowdialect.diagnostics import OpError
from lowdialect.errors import Error
from lowdialect.records import attributes_of
from lowdialect.sched.annotations import set_note
from lowdialect.tile import AttentionOp, MatmulOp
from lowdialect.tile.control import grid_of
from lowpasses.plan.why import PLAN, plan_note
from lowpasses.tile.library import attention_function, by_argument, grid_plan, matmul_function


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


def function_of(op: MatmulOp | AttentionOp) -> func.FuncOp:
    """The function of which it is the only op."""
    function = op.parent_op()
    is_alone = not op.prev_op and isinstance(op.next_op, func.ReturnOp)
    if isinstance(op, AttentionOp):
        if (
            not (isinstance(function, func.FuncOp) and is_alone)
            or len(function.body.blocks) > 1
            or function.function_type.outputs
        ):
            raise OpError(
                op, "tile.attention must be the only op of a func.func that returns nothing"
            )
        if not len(set(op.arrays)) == len(op.arrays) == len(function.args):
            raise OpError(op, "q, k, v and out must be the function's four arguments, once each")
    if not (isinstance(function, func.FuncOp) and is_alone):
        raise OpError(op, "tile.matmul must be the only op of a func.func; give it its own")
    for argument in function.args:
        if not isinstance(argument.type, MemRefType):
            raise OpError(op, f"a kernel takes only memrefs, not {argument.type}; remove it")
    return function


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
