"""The steps down from a plan that runs out of registers."""

import pytest

from lowdialect.tile.decisions import Plan
from lowpasses.plan import trial
from lowpasses.plan.options import Options
from lowpasses.plan.planner import Candidate

PLAN = Plan("gfx942", "multistage", (64,), (4, 1), 1, "modulo", "grouped", (16,))
USUAL = (200, 240, 190, 160)
WIDER = (180, 120, 60)


def chosen(monkeypatch, most, **options):
    """The plan that wins if only those of at most `most` registers compile, and those tried."""
    tried = []

    def compiles(_, candidate):
        tried.append(candidate.registers)
        return candidate.registers <= most

    monkeypatch.setattr(trial, "_compiles", compiles)
    rankings = (
        [Candidate(PLAN, None, False, 1, count, is_risky=count > 128) for count in counts]
        for counts in (USUAL, WIDER)
    )
    return trial.from_first_that_compiles(None, rankings, Options(**options))[0], tried


@pytest.mark.parametrize("tries", [[200], [200, 160], [200, 160, 120], [200, 160, 120, 60]])
def test_each_failure_leads_to_a_leaner_plan_and_then_to_a_wider_search(monkeypatch, tries):
    best, tried = chosen(monkeypatch, tries[-1])
    assert tried == tries
    assert (best.registers, best.plan) == (tries[-1], PLAN)


def test_the_last_step_drops_the_pipelining_unless_it_was_asked_for(monkeypatch):
    assert chosen(monkeypatch, 0)[0].plan.strategy == "identity"
    assert chosen(monkeypatch, 0, strategy="modulo")[0].plan.strategy == "modulo"
