"""Coalescing, against running random programs before and after the renaming."""

import random

from lowdialect.algorithms.move_coalescing import Point, coalesce

REGISTERS = range(16)


def random_block(rng):
    """Most uses are of a recent def, so that live ranges are short enough to merge."""
    points, recent = [], [rng.choice(REGISTERS)]
    for _ in range(rng.randint(0, 5)):
        count, is_move = rng.randint(1, 2), rng.random() < 0.6
        uses, defs = rng.choices(recent[-3:], k=count), rng.sample(REGISTERS, count)
        early = not is_move and rng.random() < 0.5 and not {*uses} & {*defs}
        points.append(Point(uses, defs, is_move, early))
        recent += defs
    return points


def observed(blocks, path, names):
    """What each instruction reads along `path`. Each write makes a value like no other."""
    held, seen = {}, []
    for step, point in enumerate(point for block in path for point in blocks[block]):
        uses, defs = ([names.get(each, each) for each in side] for side in point[:2])
        if point.writes_early:
            held.update(dict.fromkeys(defs, "clobbered"))
        values = [held.get(name, ("initial", name)) for name in uses]
        if not point.is_move:
            seen.append(values)
            values = [(step, place) for place in range(len(defs))]
        held.update(zip(defs, values, strict=True))
    return seen


def test_renaming_changes_no_value_on_any_path():
    merged = 0
    for seed in range(400):
        rng = random.Random(seed)
        blocks = [random_block(rng) for _ in range(4)]
        blocks.insert(0, [Point(defs=[register]) for register in REGISTERS])
        successors = [rng.sample(range(1, 5), rng.randint(1, 2)) for _ in blocks]
        names = coalesce(blocks, successors)
        merged += sum(register != name for register, name in names.items())
        for _ in range(4):
            path = [0]
            while len(path) < 10:
                path.append(rng.choice(successors[path[-1]]))
            assert observed(blocks, path, names) == observed(blocks, path, {}), f"seed {seed}"
    assert merged > 400


def test_a_loop_carried_value_gets_one_name():
    entry = [Point(defs=[0]), Point([0], [1], is_move=True)]
    body = [Point([1], [2]), Point([2], [1], is_move=True)]
    assert set(coalesce([entry, body, [Point([1])]], [[1], [1, 2], []]).values()) == {0}


def test_an_early_write_keeps_its_result_apart_from_its_operand():
    body = [Point([1], [2], writes_early=True), Point([2], [1], is_move=True)]
    assert coalesce([[Point(defs=[1])], body], [[1], [1]]) == {1: 1, 2: 2}


def test_a_range_is_reused_only_if_all_of_it_is_dead():
    reuse = [[(0, 2), (1, 3)]]
    dead = [Point(defs=[0, 1]), Point(uses=[0, 1]), Point(defs=[2, 3]), Point(uses=[2, 3])]
    assert coalesce([dead], [[]], reuse) == {0: 0, 1: 1, 2: 0, 3: 1}
    assert coalesce([[*dead, Point(uses=[1])]], [[]], reuse) == {0: 0, 1: 1, 2: 2, 3: 3}
