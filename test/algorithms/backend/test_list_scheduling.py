import random
from collections import defaultdict

from algorithms.backend.random_programs import Writer, label, random_program, run
from lowdialect.algorithms.backend.dependences import SchedulingBarrier, StepFacts
from lowdialect.algorithms.backend.lifetime import Lifetime, most_at_once
from lowdialect.algorithms.backend.liveness import contents, lifetimes
from lowdialect.algorithms.backend.program import StepKind
from lowdialect.algorithms.backend.scheduling import Bank, schedule

QUEUE = {"reads": ("queue",), "writes": ("queue",), "asynchronous": True}
FACTS = {
    "R": StepFacts(unit="lds", occupancy=8, latency=64, group=0, **QUEUE),
    "M": StepFacts(unit="mma", occupancy=16, latency=32, group=3, reads=("m",), writes=("m",)),
    "a": StepFacts(unit="alu", occupancy=4, latency=4, writes=("flag",)),
    "t": StepFacts(unit="alu", occupancy=4, latency=4, reads=("flag",)),
    "b": StepFacts(barrier=SchedulingBarrier.SOFT, reads=("queue",), writes=("queue",)),
    "|": StepFacts(barrier=SchedulingBarrier.HARD),
    "0": StepFacts(hint=(0, 1)),
    "3": StepFacts(hint=(3, 2)),
}


def bank(limit):
    return Bank(("v",), limit, lambda peak: limit, headroom=32)


def scheduled(letters, limit=64):
    """Schedule steps named by letters. Each M takes the oldest R that is still unused, if any."""
    out = Writer()
    unused = []
    for letter in letters:
        if letter == "R":
            unused.append(out.make(4))
        else:
            out.use(*([unused.pop(0)] if letter == "M" and unused else []))
    names = dict(zip(out.program.steps(), letters, strict=True))
    facts = {step: FACTS[letter] for step, letter in names.items()}
    [order] = schedule(out.program, facts, [bank(limit)], issue=4)
    return "".join(names[step] for step in order)


def test_loads_and_scalar_work_fill_the_gaps_between_multiplies():
    assert scheduled("MMMRRaaa|") == "RMRaaMaM|"


def test_loads_run_ahead_as_far_as_registers_allow():
    assert scheduled("RMRMRMRM|") == "RRRRMMMM|"
    assert scheduled("RMRMRMRM|", limit=8) == "RRMRMRMM|"


def test_loads_sink_when_the_given_order_does_not_fit():
    assert scheduled("RRRRMMMM|", limit=4) == "RMRMRMRM|"


def test_nothing_crosses_a_wall():
    assert scheduled("MM|RRbMM|") == "MM|RRbMM|"


def test_hints_are_carried_out_across_soft_barriers():
    assert scheduled("MMMMbRR0303|") == "bRMMRMM|"


def test_random_programs_keep_their_meaning_and_their_budget():
    for seed in range(100):
        program = random_program(seed)
        rng = random.Random(seed)
        facts = {step: StepFacts() for step in program.steps()}
        real = [step for step in facts if step.kind is StepKind.INSTRUCTION]
        facts |= {step: FACTS[rng.choice("RRMMaaattb")] for step in real}
        facts |= {block[-1]: FACTS["|"] for block in program.blocks}
        labels = label(program)
        meaning = sorted(run(program, labels))
        sources = state_sources(program, facts)

        for step in real:
            step.early_clobber = False
        needs = []
        budget = Bank(("v",), 256, lambda peak, needs=needs: needs.append(peak) or peak, 32)
        program.blocks = schedule(program, facts, [budget], issue=4)
        assert sorted(run(program, labels)) == meaning, seed
        assert state_sources(program, facts) == sources, seed
        assert vector_peak(program) <= needs[0], seed


def state_sources(program, facts):
    latest = {}
    found = {}
    for step in program.steps():
        found[step] = [latest.get(name) for name in facts[step].reads]
        latest.update(dict.fromkeys(facts[step].writes, step))
    return found


def vector_peak(program):
    masks = lifetimes(program)
    origins = contents(program)
    merged = defaultdict(Lifetime)
    for unit in (unit for value in program.values if value.file == "v" for unit in value.units):
        merged[origins[unit]].absorb(masks[unit])
    return most_at_once(merged.values())[0]
