import random
from dataclasses import replace

import pytest

from algorithms.backend.random_programs import FILES, Writer, label, random_program, run
from lowdialect.algorithms.backend import lifetime
from lowdialect.algorithms.backend.accumulators import move_accumulators
from lowdialect.algorithms.backend.allocation import OutOfRegisters, allocate, registers_used
from lowdialect.algorithms.backend.allocation_check import Misplaced, check_allocation
from lowdialect.algorithms.backend.moves import sequence_moves
from lowdialect.algorithms.backend.program import RegisterFileSpec
from sampling import seeds


def ties_reach(step):
    return step.ties.keys(), step.ties.values()


def checked(program, files=FILES):
    assignment = allocate(program, files)
    check_allocation(program, files, assignment)
    return assignment


def move_count(assignment):
    return sum(map(len, assignment.moves.values()))


@pytest.mark.parametrize("second_file", [False, True])
@pytest.mark.parametrize("batch", seeds(3, quick=1))
def test_allocated_programs_compute_what_virtual_ones_do(second_file, short_pages, batch):
    for seed in range(batch, 150, 3):
        program = random_program(seed)
        labels = label(program)
        expected = run(program, labels)
        if second_file:
            move_accumulators(program, "v", FILES["a"], ties_reach)
        assert run(program, labels, checked(program)) == expected, seed


def test_the_checker_rejects_every_damage_that_changes_a_result():
    harmful = 0
    for seed in range(150):
        program = random_program(seed)
        rng = random.Random(seed)
        labels = label(program)
        good = checked(program)
        value = rng.choice(program.values)
        damaged = [replace(good, locations={**good.locations, value: good.locations[value] ^ 4})]
        if good.moves:
            step = rng.choice(list(good.moves))
            damaged.append(replace(good, moves={**good.moves, step: good.moves[step][1:]}))
        for bad in damaged:
            try:
                same = run(program, labels, bad) == run(program, labels)
            except KeyError:
                same = False
            if not same:
                harmful += 1
                with pytest.raises(Misplaced):
                    check_allocation(program, FILES, bad)
    assert harmful > 100


def test_the_checker_sees_a_value_lost_only_on_the_second_trip():
    out = Writer()
    invariant = out.make(1)
    made = []
    out.loop([], lambda _: made.append(out.make(1, invariant)) or [])
    out.use()
    good = checked(out.program)
    bad = replace(good, locations={**good.locations, made[0]: good.locations[invariant]})
    with pytest.raises(Misplaced):
        check_allocation(out.program, FILES, bad)


def matmul_shape(accumulators):
    """for tile { zero; if { prologue; for k; epilogue } else { for k }; store }"""
    out = Writer()

    def multiply(accs):
        fragment = out.make(4)
        halves = out.slice(fragment, 0, 2), out.slice(fragment, 2, 2)
        return [out.make(4, acc, *halves, ties={0: 0}) for acc in accs]

    def tile(_):
        zeros = [out.concat(*(out.make(1) for _ in range(4))) for _ in range(accumulators)]
        accs = out.branch(
            zeros,
            lambda: multiply(out.loop(multiply(zeros), multiply)),
            lambda: out.loop(zeros, multiply),
        )
        for acc in accs:
            out.use(out.make(1, out.slice(acc, 0, 1), out.slice(acc, 3, 1)))
        return []

    out.loop([], tile)
    out.use()
    return out.program


def test_accumulators_stay_put_through_loops_and_branches():
    assignment = checked(matmul_shape(32))
    assert move_count(assignment) == 0
    assert registers_used(assignment) == {"v": 32 * 4 + 4}


def test_accumulators_in_the_second_file_are_only_written_in_and_read_out():
    program = matmul_shape(64)
    assert move_accumulators(program, "v", FILES["a"], ties_reach)
    assignment = checked(program)
    assert registers_used(assignment) == {"a": 256, "v": 4}
    assert move_count(assignment) == 64 * (4 + 2)


def test_accumulators_that_do_not_fit_the_second_file_stay_at_home():
    program = matmul_shape(70)
    move_accumulators(program, "v", FILES["a"], ties_reach)
    assert registers_used(checked(program)) == {"a": 256, "v": 6 * 4 + 4}


def test_a_slice_is_moved_out_only_if_its_source_is_overwritten():
    for overwritten in (False, True):
        out = Writer()
        whole = out.make(4)
        part = out.slice(whole, 1, 1)
        out.use(out.make(4, whole, ties={0: 0} if overwritten else {}), part)
        assert move_count(checked(out.program)) == overwritten


def test_running_out_names_the_peak_and_its_step():
    out = Writer()
    values = [out.make(4) for _ in range(3)]
    out.use(*values)
    with pytest.raises(OutOfRegisters) as caught:
        allocate(out.program, {"v": RegisterFileSpec("v", 8)})
    assert (caught.value.peak, caught.value.step.defs, caught.value.live) == (
        12,
        values[2:],
        values,
    )


def test_moves_in_order_do_what_they_would_do_at_once():
    rng = random.Random(1)
    for _ in range(300):
        sources = rng.sample(range(6), 6) if rng.random() < 0.5 else rng.choices(range(6), k=6)
        wanted = {("v", to): ("v", source) for to, source in enumerate(sources) if to != source}
        held = {("v", number): number for number in range(6)}
        for target, source in sequence_moves(wanted, lambda file: (file, 9)):
            held[target] = held[source]
        assert [held["v", number] for number in range(6)] == sources


@pytest.fixture
def short_pages(monkeypatch):
    monkeypatch.setattr(lifetime, "PAGE", 6)
    monkeypatch.setattr(lifetime, "_FULL", 63)


def test_lifetimes_behave_as_sets_of_slots(short_pages):
    rng = random.Random(2)
    for _ in range(100):
        sets = [set() for _ in range(rng.randint(2, 30))]
        paged = [lifetime.Lifetime() for _ in sets]
        for slots, each in [*zip(sets, paged, strict=True)] * 2:
            start = rng.randrange(30)
            stop = start + rng.choice([1, 3, 15])
            slots.update(range(start, stop))
            each.add(start, stop)
        counts = [sum(slot in slots for slots in sets) for slot in range(50)]
        assert lifetime.most_at_once(paged) == (max(counts), counts.index(max(counts)))
        assert bool(paged[0].shared_with(paged[1])) == bool(sets[0] & sets[1])
        paged[0].absorb(paged[1])
        assert {slot for slot in range(50) if paged[0].has(slot)} == sets[0] | sets[1]
        assert paged[0].first == min(sets[0] | sets[1])
