"""What the language does not support is an error, at the line that is marked `# here`."""

import inspect
import math

import numpy as np
import pytest

import lowpasses.builder.language as ll
from lowdialect.errors import Error
from tracing import random, traced, type_of

CASES = []


def refused(message):
    def register(function):
        CASES.append(pytest.param(function, message, id=function.__name__))
        return function

    return register


def in_a_grid(x, count, *, body):
    for m, n in ll.grid(*x.shape):
        body(x, m, n, count)


def check(error, function, message):
    lines, first = inspect.getsourcelines(function)
    (marked,) = (first + n for n, line in enumerate(lines) if line.endswith("# here\n"))
    assert message in error.message
    assert error.position[:2] == (__file__, marked)


@refused("`break` cannot leave a branch that is decided at run time")
def leaves_a_constant_loop(x, m, n, count):
    for i in range(3):
        if count > i:
            break  # here


@refused("the tile language has no `dot`; write x @ y")
def calls_a_function_of_triton(x, m, n, count):
    ll.dot(x[m, n], x[n, m])  # here


@refused("has no .sum; use ll.sum")
def reduces_by_a_method(x, m, n, count):
    x[m, n].sum(axis=1)  # here


@refused("NumPy cannot compute with a run-time value")
def calls_a_ufunc(x, m, n, count):
    np.exp(x[m, n])  # here


@refused("[:, None] makes it a column")
def forgets_keepdims(x, m, n, count):
    x[m, n] -= ll.max(x[m, n], axis=1)  # here


@refused("transpose the second with .T")
def forgets_a_transpose(x, m, n, count):
    x[m, n] @ x[m, n]  # here


@refused("`break` cannot leave a loop")
def breaks(x, m, n, count):
    for _ in ll.tiles(count):
        break  # here


@refused("`continue` cannot leave a branch")
def continues(x, m, n, count):
    for i in range(count):
        if i:
            continue  # here


@refused("`return` cannot leave a branch")
def returns(x, m, n, count):
    if count:
        return  # here


@refused("`raise` cannot depend on a run-time value")
def raises(x, m, n, count):
    if x.shape[0] != 3:
        raise ValueError  # here


@refused("`while` needs a constant condition")
def loops_while(x, m, n, count):
    while count > 0:  # here
        count -= 1


@refused("`try` is not supported")
def tries(x, m, n, count):
    try:  # here
        x[m, n] = 1
    finally:
        pass


@refused("`global` and `nonlocal` are not supported")
def assigns_a_global(x, m, n, count):
    global CASES  # here


@refused("`:=` is not supported where it may be skipped")
def assigns_in_a_condition(x, m, n, count):
    x[m, n] = count and (twice := count * 2) and twice  # here


@refused("acc changes from a (m, 1) tile of f32 to a (m, n) tile of f32 in a loop")
def changes_shape(x, m, n, count):
    acc = ll.zeros((m, 1))
    for _ in range(count):
        acc += x[m, n]  # here


@refused("acc changes from a (m, n) tile of f16 to a (m, n) tile of f32")
def changes_type(x, m, n, count):
    acc = x[m, n].astype("f16")
    for _ in range(count):
        acc = x[m, n]
    x[m, n] = acc  # here


@refused("from 0 to a (m, n) tile of f32 in a loop; give both one shape, as ll.zeros((m, n))")
def starts_from_a_number(x, m, n, count):
    acc = 0
    for _ in range(count):
        acc = acc + x[m, n]  # here


@refused("last changes from None to")
def starts_from_none(x, m, n, count):
    last = None
    for _ in range(count):
        if last is not None:  # here
            x[m, n] = last
        last = x[m, n]


@refused("max is assigned in only one branch")
def assigns_in_one_branch(x, m, n, count):
    if count:
        max = 1
    x[m, n] = max  # here


@refused("mode is 'a' in one branch and 'b' in the other")
def chooses_a_string(x, m, n, count):
    mode = "b"
    if count:
        mode = "a"
    x[m, n] = len(mode)  # here


@refused("this expression is a (m, n) tile of f32 in one branch and None in the other")
def chooses_unlike_values(x, m, n, count):
    return x[m, n] if count else None  # here


@refused("k belongs to a loop that has ended")
def uses_a_span_after_its_loop(x, m, n, count):
    for k in ll.tiles(count):
        x[m, k] = 0
    x[m, k] = 1  # here


@refused("tile is assigned only inside a loop that has ended")
def uses_a_tile_after_its_loop(x, m, n, count):
    for _ in range(count):
        tile = x[m, n]
    x[m, n] = tile  # here


@refused("parts gains or loses items in this loop")
def grows_a_list(x, m, n, count):
    parts = []
    for i in range(count):  # here
        parts.append(i)


@refused("this list was assigned in a run-time loop or branch")
def changes_a_chosen_list(x, m, n, count):
    first, second = [1], [2]
    chosen = first if count else second
    chosen[0] = 3  # here


@refused("an iterator that was made before this loop cannot advance in it")
def advances_an_iterator(x, m, n, count):
    numbers = iter([1, 2, 3])
    for i in range(count):  # here
        x[i, 0] = next(numbers)


@refused("in a helper that is marked @ll.function")
def branches_in_a_plain_helper(x, m, n, count):
    return sorted([count, 1])  # here


@refused("only a `for` statement can run this loop")
def enumerates_spans(x, m, n, count):
    for i, k in enumerate(ll.tiles(count)):  # here
        x[i, k] = 0


@refused("a kernel has one grid")
def nests_grids(x, m, n, count):
    for k in ll.grid(count):  # here
        x[m, k] = 0


@refused("a (m, n) tile of i1 is neither true nor false")
def branches_on_a_tile(x, m, n, count):
    if x[m, n] > 0:  # here
        pass


@refused("the span m is not a number")
def compares_a_span(x, m, n, count):
    if m == 0:  # here
        pass


@refused("cannot be looked up in a dict or set")
def looks_up_a_scalar(x, m, n, count):
    return count in {1, 2}  # here


@refused("a tile's size must be a constant")
def sizes_a_tile_at_run_time(x, m, n, count):
    ll.zeros((m, count))  # here


@refused("the compiler has yet to choose m.size")
def sizes_a_tile_by_the_plan(x, m, n, count):
    ll.zeros((m.size, 8))  # here


@refused("the argument of a Python function must be a constant")
def calls_math(x, m, n, count):
    math.exp(count)  # here


@refused("the shapes (m, n) and (n, m) do not broadcast")
def adds_unlike_tiles(x, m, n, count):
    x[m, n] + x[n, m]  # here


@refused("cannot multiply (m, n) by (m, n): n is not m")
def multiplies_unlike_tiles(x, m, n, count):
    x[m, n] @ x[m, n]  # here


@refused("@ takes floats or i8, not i32 and i32")
def multiplies_integers(x, m, n, count):
    m.ids @ m.ids  # here


@refused("a (m,) tile of f32 does not broadcast to (m, n)")
def stores_another_shape(x, m, n, count):
    x[m, n] = x[m, 0]  # here


@refused("a tile has one or two axes")
def loads_three_axes(x, m, n, count):
    x[m, n, None]  # here


@refused("too many subscripts: x has 2 axes")
def has_too_many_subscripts(x, m, n, count):
    x[m, n, 0]  # here


@refused("a slice has a step of 1")
def strides(x, m, n, count):
    x[m, ::2]  # here


@refused("only an axis of constant size can be cut")
def cuts_a_span(x, m, n, count):
    x[m, n][:, :4]  # here


@refused("a subscript cannot be a truth or a mask")
def masks(x, m, n, count):
    x[m.ids > 0, n]  # here


@refused("a tile cannot be changed in place")
def assigns_into_a_tile(x, m, n, count):
    x[0][1] = 2  # here


@refused("x is a whole array")
def adds_an_array(x, m, n, count):
    x[m, n] + x  # here


@refused("expected a tile or a number, not this ndarray")
def adds_a_numpy_array(x, m, n, count):
    x[m, n] + np.ones(3)  # here


@refused("does not fit in i32")
def overflows(x, m, n, count):
    count * 2**40  # here


@refused("& takes integers")
def masks_a_float(x, m, n, count):
    x[m, n] & 1  # here


@refused("a kernel has no dtype f64")
def asks_for_doubles(x, m, n, count):
    x[m, n].astype(np.float64)  # here


@refused("`assert x.shape[0] == x.shape[1]` fails")
def asserts(x, m, n, count):
    assert x.shape[0] == x.shape[1]  # here


@refused("ZeroDivisionError")
def fails_in_python(x, m, n, count):
    return 1 // 0  # here


@pytest.mark.parametrize(("body", "message"), CASES)
def test_a_helper_is_refused(body, message):
    with pytest.raises(Error) as caught:
        traced(in_a_grid, random(4, 6), 3, body=ll.function(body))
    check(caught.value, body, message)
    position, note = caught.value.notes[-1]
    assert note == f"{body.__name__} is called here"
    assert position.line == in_a_grid.__code__.co_firstlineno + 2


def stores_outside_the_grid(x):
    x[0] = 1  # here


def carries_through_the_grid(x):
    count = 0
    for i in ll.grid(len(x), size=1):
        x[i] = count  # here
        count = count + 1


def has_no_grid(x):  # here
    pass


def returns_a_value(x):  # here
    for m in ll.grid(len(x)):
        x[m] = 0
    return x


def names_too_many_spans(x):
    for m, n in ll.grid(len(x)):  # here
        x[m] = n


def needs_a_size(x):
    for i in ll.grid(1, size=1):
        x[i] = ll.sum(x[:], 0)  # here


def never_ends(x):
    while True:  # here
        pass


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (stores_outside_the_grid, "only a work item writes"),
        (carries_through_the_grid, "count is changed inside the grid"),
        (has_no_grid, "has no loop over ll.grid"),
        (returns_a_value, "a kernel returns nothing"),
        (names_too_many_spans, "this grid has 1 extents, but the loop names 2"),
        (needs_a_size, "x.shape[0] must be a constant here"),
        (never_ends, "LOWDIALECT_MAX_UNROLLED_OPS"),
    ],
)
def test_a_kernel_is_refused(kernel, message, monkeypatch):
    monkeypatch.setenv("LOWDIALECT_MAX_UNROLLED_OPS", "100")
    with pytest.raises(Error) as caught:
        ll.trace(kernel, [type_of(random(4))])
    check(caught.value, kernel, message)


def test_an_error_in_a_plain_helper_has_a_note_at_the_call():
    def helper(x, m, n, count):
        if count:  # here
            x[m, n] = 0

    with pytest.raises(Error) as caught:
        traced(in_a_grid, random(4, 6), 3, body=helper)
    check(caught.value, helper, "marked @ll.function")
    assert caught.value.notes[0][0].line == in_a_grid.__code__.co_firstlineno + 2


def test_a_function_with_no_source_is_refused():
    exec("def kernel(x):\n    pass", names := {})
    with pytest.raises(Error, match="cannot read the source of kernel"):
        traced(names["kernel"], random(4))


def test_tiles_exist_only_in_a_kernel():
    with pytest.raises(Error, match="only while a kernel is traced"):
        ll.zeros((4, 4))
