"""An edit of the op schedule reaches the finished instructions."""

import re

import pytest

import lowtools
from lowdialect.errors import SourceWarning
from lowtools.text import parse, print_ir, run_pipeline
from products import check, source

SHAPE = (32, 32, 128)
PLAN = "target=gfx942 tile=32,32,32 warps=1,1 split_k=1 schedule=none stages=1 strategy=identity"
ORDERING = "sched-annotate,sched-derive-edges,sched-order"


def after(text, pipeline):
    module = parse(text)
    run_pipeline(module, pipeline)
    return print_ir(module)


@pytest.fixture(scope="module")
def logical():
    return after(source(SHAPE), f"low-compile{{{PLAN} until=logical}}")


@pytest.fixture(scope="module")
def finished(logical):
    return after(logical, "low-compile{until=sched}")


def moved(text, name, before):
    """The line of one op, put before that of another."""
    lines = text.splitlines()
    line = lines.pop(next(n for n, each in enumerate(lines) if f' "{name}"(' in each))
    lines.insert(next(n for n, each in enumerate(lines) if f' "{before}"(' in each), line)
    return "\n".join(lines)


def loads_before_a_write(text):
    """How many global loads are issued before the first write to LDS. Each operand has two."""
    kernel = lowtools.compile(text)
    check(kernel, SHAPE)
    return kernel.assembly.partition("ds_write")[0].count("buffer_load")


def reordered(text):
    """An edit late in the loop, after which the read of B may no longer pass the store of A."""
    return moved(text, "load_a", before="store_b")


def test_the_compilers_own_order_is_refined(finished):
    copies = re.findall(r'"((?:read|store)_.)"\(', finished)
    assert copies == ["read_a", "store_a", "read_b", "store_b"]
    assert loads_before_a_write(finished) == 4


def test_an_edited_order_is_kept(finished):
    assert loads_before_a_write(reordered(finished)) == 2


def test_deriving_the_waits_again_does_not_hide_an_edit(finished):
    assert ", sched.waits_derived" in finished
    assert loads_before_a_write(reordered(finished).replace(", sched.waits_derived", "")) == 2


def test_edited_marks_are_kept(logical):
    ordered = after(logical, ORDERING)
    assert loads_before_a_write(ordered) == 4
    swapped = re.sub(r"order = ([0-3])\b", lambda found: f"order = {int(found[1]) ^ 2}", ordered)
    assert loads_before_a_write(swapped) == 2


def test_any_order_is_kept_on_request(logical):
    marked = logical.replace("sched.strategy =", "sched.keep_order, sched.strategy =")
    assert loads_before_a_write(marked) == 2


def test_hints_that_may_undo_an_edit_say_so(finished):
    hinted = re.sub(
        r'.* "read_b"\(', r"sched.group_barrier global_read 2\n\g<0>", reordered(finished)
    )
    with pytest.warns(SourceWarning, match="was edited, but its hints may undo that"):
        lowtools.compile(hinted)
