"""The attributes that record, for reports, a kernel's plan and the plans that it beat."""

from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields
from typing import Any

from xdsl.ir import Attribute

from lowdialect.records import to_attribute
from lowdialect.sched.summary import Rival, Why, to_plain
from lowdialect.targets.target import Target
from lowdialect.tile.decisions import Plan
from lowpasses.plan.matmul_config import MatmulConfig
from lowpasses.plan.planner import Candidate, Options
from lowpasses.plan.problem import Problem

PLAN = "tile.plan"
"""On a kernel: the plan that it was built from."""
WHY = "tile.why"
"""On a planned function, and then on its kernel: a `Why`."""

_RIVALS_KEPT = 4
_NOT_CHOSEN = ("target", "structure", "strategy", "align", "grid")
"""These are the same for all candidates, or follow from the rest."""


def why_note(
    ranking: Sequence[Candidate], problem: Problem, target: Target, options: Options
) -> Attribute:
    """The `tile.why` attribute: the best few of `ranking`, which has the winner first."""
    num_sms = options.compute_units or target.num_sms
    resident = num_sms * MatmulConfig(problem, ranking[0].plan, target).blocks_per_sm
    rivals = (
        Rival(options_of(vars(each.plan), each.swapped), each.estimate.cycles, each.estimate.bound)
        for each in ranking[:_RIVALS_KEPT]
    )
    return to_attribute(to_plain(Why(tuple(rivals), len(ranking), resident, ranking[0].swapped)))


def options_of(plan: Mapping[str, Any], swapped: bool) -> str:
    """What sets a plan apart from its rivals, as it is typed in `low-compile{...}`."""
    defaults = {field.name: field.default for field in fields(Plan)} | {"swap": False}
    return " ".join(
        f"{key}={','.join(map(str, value)) if isinstance(value, tuple) else str(value).lower()}"
        for key, value in {**plan, "swap": swapped}.items()
        if key not in _NOT_CHOSEN and value != defaults.get(key, MISSING)
    )
