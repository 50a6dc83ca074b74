"""Wherever the wait for the previous launch ends up, no thread touches global memory before it."""

import re

import pytest
from xdsl.context import Context

from lowdialect import low
from lowdialect.low.instructions import RowOp
from lowdialect.targets.chips import target_named
from lowdialect.targets.rows import Effect
from lowtools.fitting.samples import source_for
from lowtools.runtime.keywords import compile_pass
from sampling import slow

GLOBAL = re.compile(r"\.global\b")


def compiled(options):
    module = source_for(512, 1024).clone()
    given = dict(word.split("=") for word in options.split())
    compile_pass({"target": "sm_90a", "tile": "128,64,64"} | given).apply(Context(), module)
    return next(op for op in module.ops if isinstance(op, low.KernelDefOp))


def is_wait(op):
    return isinstance(op, RowOp) and op.key == "nvptx.griddepcontrol.wait"


def early_accesses(block):
    """Those that some path reaches with no wait before them."""
    for op in block.ops:
        if is_wait(op):
            return
        if isinstance(op, RowOp) and GLOBAL.search(str(op.row.asm)):
            yield op
        for inner in (inner for region in op.regions for inner in region.blocks):
            yield from early_accesses(inner)


@pytest.mark.parametrize(
    "options",
    [
        "balance=true swap=true cluster=2,1,1",
        "split_k=2",
        "schedule=dynamic grid=4,1",
        "target=sm_100a",
        slow("schedule=stream_k"),
        slow("schedule=none"),
        slow("structure=multistage"),
    ],
)
def test_every_thread_waits_and_no_access_comes_first(options):
    body = compiled(options).body.block
    assert any(map(is_wait, body.ops))
    assert not list(early_accesses(body))
    for wait in list(filter(is_wait, body.walk())):
        wait.parent.erase_op(wait)
    assert list(early_accesses(body))


def test_the_loader_finds_its_tile_first_and_waits_once_for_each():
    first = next(filter(is_wait, compiled("balance=true swap=true cluster=2,1,1").walk()))
    assert isinstance(first.parent_op(), low.ForOp)
    steps = first.next_op.next_op
    assert isinstance(steps, low.ForOp)
    assert not any(map(is_wait, steps.walk()))


@pytest.mark.parametrize("target", ["sm_90a", "sm_100a", "sm_120a"])
def test_each_row_that_touches_global_memory_says_so(target):
    rows = low.FunctionBuilder.kernel("k", target_named(target).descriptor_set).table.rows
    accesses = [row for row in rows.values() if GLOBAL.search(str(row.asm))]
    effects = Effect.READS_GLOBAL | Effect.WRITES_GLOBAL
    assert accesses and [row.key for row in accesses if not row.effects & effects] == []
