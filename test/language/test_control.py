"""Control is plain Python: each function here also runs as Python, on the same numbers."""

import re
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lowpasses.builder.language as ll
from tracing import random, run

NUMBERS = np.array([-7, -2, 0, 1, 3, 6], "i4")
OFFSET = 100
CASES = []


def case(function):
    CASES.append(function)
    return function


def on_each_pair(xs, out, *, f):
    for i, j in ll.grid(len(xs), len(xs), size=(1, 1)):
        out[i, j] = f(xs[i], xs[j])


@case
def branches(a, b):
    x = 1
    if a > b:
        x = a
        y = 2
    elif a == b:
        y = x + 5
    else:
        if b % 2:
            x *= b
        y = x - a
    return x * 100 + y


@case
def logic(a, b):
    first = (a and b) or 5
    second = (a > 0 and b > 0) or not (a or b)
    return first * 8 + second + 2 * (-3 < a < b <= 3) + 4 * bool(a)


@case
def guarded_division(a, b):
    return (a // b if b else -1) + (b != 0 and a % b == 0)


@case
def builtins(a, b):
    return min(a, b, 2) * 100 + max([a, b]) * 10 + abs(a) + int(max(a / 2, 0.75)) + float(b)


@case
def ranges(a, b):
    total = 0
    for i in range(a):
        total += i
    for i in range(a, b, 2):
        total = total * 2 + i
    for i in range(a, b, -3):
        total -= i
    if b:
        for i in range(a, 4, b):
            total = total * 3 + i
    else:
        total += 1000
    return total


@case
def swaps(a, b):
    previous, current = 0, 1
    for _ in range(a + 3):
        previous, current = current, previous + current
    return current + b


@case
def a_constant_that_changes_only_later(a, b):
    first, second, third = 0, 0, 0
    for _ in range(a):
        third = second
        second = first
        first = b
    return third


@case
def nested_loops(a, b):
    count = 0
    found = False
    for i in range(a):
        for j in range(i, b):
            if (i + j) % 3 == 0:
                count += j
                found = True
    return count if found else -1


@case
def an_integer_constant_starts_a_float(a, b):
    total = 0
    for i in range(a):
        total += i / 4
    return total + (1 if b > 0 else 0.5)


class Pair(NamedTuple):
    low: int
    high: int


@case
def tuples_and_lists(a, b):
    pair = Pair(a, b)
    items = [1, (2, b)]
    for i in range(a):
        pair = Pair(pair.high, pair.low + i)
        items = [items[1][1], (2, items[0] + 1)]
    return pair.low * 1000 + pair.high * 100 + items[0] * 10 + items[1][1]


@case
def items_that_are_assigned_through_an_alias(a, b):
    sums = [0, 1, 2]
    table = {"sums": sums, "count": 0}
    for i in range(a):
        for place in range(2):
            table["sums"][place] += i + place
        if i > b:
            table["count"] += 1
    return sums[0] + sums[1] * 10 + sums[2] + table["count"] * 1000


@dataclass(slots=True)
class Tally:
    total: int = 0

    def add(self, amount):
        self.total = self.total * 2 + amount


def counter():
    count = 0

    def step():
        nonlocal count
        count += 1
        return count

    return step


@case
def state_that_plain_helpers_keep(a, b):
    tally = Tally()
    step = counter()
    for _ in range(a):
        tally.add(b + step())
    return tally.total + step()


@case
def constants_are_decided_by_python(a, b):
    total = 0
    for i in range(10):
        if i == 1:
            continue
        if i == 4:
            break
        total += a * i
    else:
        total = "never"
    shift = 4
    while shift:
        total += b >> shift
        shift //= 2
    for name in {"x": 1}:
        if name == "x":
            return total
    raise AssertionError


@case
def a_constant_continue_in_a_run_time_loop(a, b):
    total = b
    for i in range(a):
        total += i
        if OFFSET:
            continue
        total = 0
    return total


@case
def closures_and_globals(a, b):
    import math

    def shifted(x):
        return x + shift if x > 0 else OFFSET

    shift: int = 3
    for _ in range(a):
        shift = shifted(b)
    return sum([shift * k for k in range(3)]) + math.gcd(4, 6)


@case
def a_name_is_reused(a, b):
    scratch = "text"
    for i in range(a):
        scratch = i * 2
        b += scratch
    scratch = (a, b)
    return scratch[1]


@pytest.mark.parametrize("function", CASES)
def test_a_function_means_what_it_does_in_python(function):
    out = np.zeros((len(NUMBERS), len(NUMBERS)), "f4")
    run(on_each_pair, NUMBERS, out, f=ll.function(function))
    assert out.ravel().tolist() == [function(*pair) for pair in product(NUMBERS.tolist(), repeat=2)]


@ll.function
def halved_until_small(tile, limit, depth=3):
    if depth == 0:
        return tile
    if ll.max(tile, 0) > limit:
        tile = halved_until_small(tile / 2, limit, depth=depth - 1)
    return tile


def test_a_branch_on_a_reduced_tile_in_a_recursive_helper():
    def kernel(x, out, limit):
        for row in ll.grid(len(x), size=1):
            out[row] = halved_until_small(x[row], limit)

    x = np.array([[1, 0], [1, 3], [50, 2]], "f4")
    run(kernel, x, out := np.zeros_like(x), 1.0)
    assert_allclose(out, x / [[1], [4], [8]])


def test_a_helper_that_is_defined_in_the_kernel_sees_its_variables():
    def kernel(x, out):
        for i in ll.grid(len(x), size=1):
            sums = [0]

            @ll.function
            def add_up_to(stop):
                for j in range(stop):
                    sums[0] += j * step  # noqa: B023

            step = x[i]
            add_up_to(3 + i)
            out[i] = sums[0]

    run(kernel, NUMBERS, out := np.zeros_like(NUMBERS))
    assert out.tolist() == [step * sum(range(3 + i)) for i, step in enumerate(NUMBERS)]


def test_a_list_of_accumulators_is_carried():
    def kernel(x, out):
        for m in ll.grid(x.shape[0]):
            sums = [ll.zeros(m) for _ in range(3)]
            for k in ll.tiles(x.shape[1]):
                for power in range(3):
                    sums[power] += ll.sum(x[m, k] ** power, axis=1)
            for power, total in enumerate(sums):
                out[power, m] = total

    x = random(20, 37)
    run(kernel, x, out := np.zeros((3, 20), "f4"))
    assert_allclose(out, [(x**power).sum(1) for power in range(3)], atol=1e-5)


def test_only_what_is_needed_is_carried():
    def kernel(x, out, *, rescale):
        for m in ll.grid(len(x)):
            scale = scratch = total = x[m]
            for k in ll.tiles(40):
                if rescale:
                    scale = scale * 2
                scratch = scale * k.index
                total += scratch
            out[m] = total

    x = random(5)
    ir = run(kernel, x, out := np.zeros_like(x), rescale=False)
    assert_allclose(out, x * 4)
    assert re.search(r"carry\(%total\w* = %\w+\) {", ir)


def test_a_choice_of_scalars_needs_no_branch():
    ir = run(on_each_pair, NUMBERS, np.zeros((6, 6), "i4"), f=ll.function(logic))
    assert "arith.select" in ir and "scf.if" not in ir
