"""Steps down from a plan that runs out of registers, where nothing can spill."""

from collections.abc import Iterable
from dataclasses import replace
from math import inf

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from lowdialect.errors import Error
from lowdialect.records import attributes_of
from lowdialect.tile.control import grid_of
from lowpasses.pipeline import after_planning
from lowpasses.plan.options import Options
from lowpasses.plan.planner import Candidate, Subject

_LEANER = 7 / 8


def from_first_that_compiles(
    subject: Subject, rankings: Iterable[list[Candidate]], options: Options
) -> list[Candidate]:
    """Only a risky plan is tried. After one fails, only those with fewer registers are left.

    If all fail, the last gives up its pipelining, which keeps several steps' values alive.
    """
    most = inf
    left: list[Candidate] = []
    for ranking in rankings:
        while leaner := [each for each in ranking if each.registers <= most]:
            left = leaner
            is_safe = most == inf and not left[0].is_risky
            if is_safe or _compiles(subject, left[0]):
                return left
            most = left[0].registers * _LEANER
    strategy = options.strategy or "identity"
    return [each._replace(plan=replace(each.plan, strategy=strategy)) for each in left]


def _compiles(subject: Subject, candidate: Candidate) -> bool:
    function = (
        subject.exchanged() if subject.exchanged and candidate.swapped else subject.function.clone()
    )
    grid = grid_of(function)
    assert grid is not None
    grid.attributes |= attributes_of(candidate.plan)
    module = ModuleOp([function])
    try:
        for step in after_planning(module):
            step.apply(Context(), module)
    except Error:
        return False
    return True
