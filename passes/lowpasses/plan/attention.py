"""Plans `tile.attention`, whose own kind of plan states fewer choices than a grid's."""

from dataclasses import fields, replace

from lowdialect.errors import Error
from lowdialect.targets.target import Target
from lowdialect.tile.attention import AXES, OPERANDS, AttentionOp, AttentionPlan
from lowpasses.arrays import WIDEST_ACCESS, ArrayFacts
from lowpasses.plan.options import Options
from lowpasses.plan.planner import Subject, rank_plans
from lowpasses.plan.trial import from_first_that_compiles
from lowpasses.tile.library import attention_function, grid_plan

_LIMITS = ("compute_units", "rates")


def plan_attention(op: AttentionOp, target: Target, options: Options) -> AttentionPlan:
    _check_options(options)
    align = options.align or (WIDEST_ACCESS,)
    align *= len(OPERANDS) // len(align)
    head_dim = op.sizes["d"]
    function = attention_function(op)
    tile = options.tile or (1, 1, head_dim)
    stated = AttentionPlan(
        "",
        "multistage",
        (tile[0], tile[1], tile[2]),
        options.warps or (1, 1),
        1,
        "modulo",
        options.grid or (1, 1),
        align,
    )
    plan = grid_plan(op, stated)
    options = replace(options, schedule=plan.schedule, cluster=(1, 1, 1), alternate=False)
    if options.tile:
        options = replace(options, tile=plan.tile, strip=plan.strip)
    if options.structure is None and "warp_specialized" not in target.structures:
        options = replace(options, structure="multistage")
    subject = Subject(function, plan.align)
    ranking = rank_plans(subject, target, options)
    ranking = [each for each in ranking if each.plan.warps[1] == 1] or ranking
    best = from_first_that_compiles(subject, [ranking], options)[0].plan
    assert best.grid is not None
    return AttentionPlan(
        target.name,
        "warp_specialized" if best.structure == "warp_specialized" else "multistage",
        (best.tile[0], best.tile[1], best.strip or head_dim),
        best.warps,
        best.stages,
        best.strategy,
        best.grid,
        tuple(facts.align for facts in map(ArrayFacts.of, op.arrays, AXES, align)),
        best.tensor_memory,
        best.shared_bytes,
    )


def _check_options(options: Options) -> None:
    known = [field.name for field in fields(AttentionPlan)]
    for field in fields(Options):
        if getattr(options, field.name) is not None and field.name not in (*known, *_LIMITS):
            raise Error(f"attention has no option {field.name}; it takes {', '.join(known)}")
    if options.structure not in (None, "warp_specialized", "multistage"):
        raise Error(f"attention is warp_specialized or multistage, not {options.structure}")
    if len(options.align or (1,)) not in (1, len(OPERANDS)):
        raise Error("align takes one number, or one each for q, k, v and out")
    if options.tile is not None and len(options.tile) != 3:
        raise Error("attention's tile is its queries, its keys and its output columns")
