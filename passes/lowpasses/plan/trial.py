"""Steps down from a plan that runs out of registers, where nothing can spill."""

from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from lowdialect.errors import Error
from lowdialect.records import attributes_of
from lowdialect.tile.control import grid_of
from lowpasses.pipeline import after_planning
from lowpasses.plan.planner import Candidate, Subject

_MOST_TRIALS = 4


def from_first_that_compiles(subject: Subject, ranking: Sequence[Candidate]) -> list[Candidate]:
    """Only a risky plan is tried. After one fails, only those with fewer registers are left."""
    left = list(ranking)
    for _ in range(_MOST_TRIALS):
        best = left[0]
        leaner = [each for each in left if 8 * each.registers <= 7 * best.registers]
        if not best.is_risky or not leaner or _compiles(subject, best):
            break
        left = leaner
    return left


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
