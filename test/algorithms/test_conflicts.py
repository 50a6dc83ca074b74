"""The dependences between accesses to a buffer, against a replay of the loop."""

import random
from itertools import combinations, product

from lowdialect.algorithms.scheduling.conflicts import BufferUse, conflicts

ITERATIONS = 9


def test_they_order_all_accesses_to_a_slot_of_which_one_writes_and_no_others():
    rng = random.Random(0)
    runs_checked = 0
    for _ in range(100):
        slots = rng.choice((None, 1, 2, 3, 4))
        step = rng.choice((1, 2))
        uses = [
            BufferUse(op, rng.random() < 0.5, None, "cursor", step, rng.randrange(3))
            for op in range(4)
        ]
        runs = list(product(range(ITERATIONS), range(len(uses))))
        positions = {(i, op): step * i + uses[op].offset for i, op in runs}
        slot = {run: at % slots if slots else at for run, at in positions.items()}
        found = list(conflicts(uses, slots))
        before = {run: set() for run in runs}
        for i, op in runs:
            for first, then, _, distance in found:
                if then == op and i >= distance:
                    earlier = i - distance, first
                    assert slot[earlier] == slot[i, op] and (uses[first].writes or uses[op].writes)
                    before[i, op] |= {earlier, *before[earlier]}
        for earlier, later in combinations(runs, 2):
            writes = uses[earlier[1]].writes or uses[later[1]].writes
            # An op's own runs are in order already.
            if writes and slot[earlier] == slot[later] and earlier[1] != later[1]:
                assert any(op == earlier[1] and i >= earlier[0] for i, op in before[later])
                runs_checked += 1
    assert runs_checked > 1000
