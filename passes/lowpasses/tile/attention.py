"""What `tile-plan` and `tile-to-sched` do with a function that holds `tile.attention`."""

from xdsl.dialects import func
from xdsl.ir import Block, Region

from lowdialect.diagnostics import OpError
from lowdialect.errors import Error
from lowdialect.sched import KernelOp
from lowdialect.sched.annotations import set_note
from lowdialect.targets.chips import all_targets, target_named
from lowdialect.tile.attention import AttentionOp
from lowpasses.kernels.attention import build_attention
from lowpasses.plan.attention_config import AttentionConfig
from lowpasses.plan.attention_planner import plan_attention
from lowpasses.plan.planner import Options
from lowpasses.plan.why import PLAN


def attention_in(function: func.FuncOp, *, planned: bool) -> AttentionOp | None:
    found = (op for op in function.walk() if isinstance(op, AttentionOp))
    if (op := next((op for op in found if (op.plan is not None) == planned), None)) is None:
        return None
    is_alone = op.parent_op() is function and not op.prev_op and len(function.body.blocks) == 1
    if not (is_alone and isinstance(op.next_op, func.ReturnOp)) or op.next_op.operands:
        raise OpError(op, "tile.attention must be the only op of a func.func that returns nothing")
    if not len(set(op.arrays)) == len(op.arrays) == len(function.args):
        raise OpError(op, "q, k, v and out must be the function's four arguments, once each")
    return op


def planned_copy(source: AttentionOp, name: str, options: Options) -> func.FuncOp:
    assert source.parent is not None
    if options.target is None:
        names = ", ".join(target.name for target in all_targets())
        raise OpError(source, f"planning attention needs a target; add target= with one of {names}")
    try:
        plan = plan_attention(source, target_named(options.target), options)
    except Error as error:
        raise OpError(source, error.message) from None
    body = Block(arg_types=source.parent.arg_types)
    for old, new in zip(source.parent.args, body.args, strict=True):
        new.name_hint = old.name_hint
    arrays = [body.args[source.parent.args.index(array)] for array in source.arrays]
    body.add_ops([AttentionOp(arrays, source.options, plan), func.ReturnOp()])
    function = func.FuncOp(name, (body.arg_types, ()), Region(body))
    for op in function.walk():
        op.location = source.location
    return function


def attention_kernel(op: AttentionOp, name: str, source: str) -> KernelOp:
    """The plan may have been edited, so it is checked again."""
    plan = op.plan
    assert plan is not None
    try:
        config = AttentionConfig(op, plan, target_named(plan.target))
    except Error as error:
        raise OpError(op, error.message) from None
    kernel = build_attention(op, config, name, source)
    set_note(kernel, PLAN, vars(plan))
    return kernel
