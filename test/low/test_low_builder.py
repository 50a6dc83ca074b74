"""The builder, and the helpers that back ends read a function through."""

import pytest
from xdsl.dialects.builtin import FileLineColLoc, IntAttr, ModuleOp, StringAttr

from low.toy import TABLE, WORD, parse
from lowdialect import low
from lowdialect.errors import Error
from lowdialect.low.predicates import violated


@pytest.fixture
def b():
    return low.FunctionBuilder.kernel("k", TABLE.key, {"a": WORD, "b": WORD})


def test_the_row_gives_ties_and_types(b):
    x, y = b.arguments
    wide = b.concat([x, y])
    assert b.value("toy.mac", x, x, y).owner.written_ties == {0: 2}
    passed = b.op("toy.wait", x, wide)
    assert [value.type for value in passed] == [WORD, low.RegType("toy.r", 2)]
    assert passed[0].owner.written_ties == {0: 0, 1: 1}


def test_a_default_is_left_out_and_filled_in(b):
    load = b.value("toy.load", b.arguments[0], offset=0).owner
    assert (load.written_immediates, load.immediate_values) == ({}, {"offset": 0})


def test_inputs_go_to_the_top_once(b):
    with b.if_(b.const("toy.li", 1)):
        assert b.live_in("toy.id") is b.live_in("toy.id")
        b.resource(0, WORD)
    b.return_()
    b.function.verify()
    names = [op.name for op in b.function.body.ops]
    assert names[:3] == ["low.live_in", "low.resource", "low.const"]


def test_ops_take_the_location(b):
    b.location = FileLineColLoc(StringAttr("mine.py"), IntAttr(7), IntAttr(1))
    b.const("toy.li", 100)
    b.return_()
    with pytest.raises(Error, match=r"mine\.py:7:1: error: immediate v of toy.li is 100"):
        b.function.verify()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b: b.op("toy.ad"), "no instruction toy.ad; did you mean toy.add"),
        (lambda b: b.op("toy.add", b.arguments[0]), r"takes 2 operands \(a, b\), not 1"),
        (lambda b: b.op("toy.li", w=1), "has no immediate w"),
        (lambda b: b.const("toy.li", 1, 2), "takes 1 immediates, not 2"),
        (lambda b: b.value("toy.store", *b.arguments), "has 0 results, not 1"),
        (lambda b: b.live_in("toy.ib"), "did you mean toy.id"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing_behind(b, mistake, message):
    with pytest.raises(Error, match=message):
        mistake(b)
    assert b.function.body.block.is_empty
    assert not any(argument.uses for argument in b.arguments)


@pytest.mark.parametrize(
    ("hint", "name"),
    [("acc_0_1", "acc0x1"), ("acc_s1_k0", "acc_s1_k0"), ("a b", "a_b"), ("_1", "v1"), ("", None)],
)
def test_safe_names(hint, name):
    assert low.safe_name(hint) == name


def test_storage_is_laid_out_by_space_and_alignment(b):
    b.storage(3, 1)
    private = b.storage(8, 4, "private")
    tile = b.storage(64, 16)
    origin = b.storage_view(b.storage_view(tile, 32, 8), 4, 4)
    layout = low.storage_layout(b.function)
    assert layout.ranges[private] == ("private", 0, 8)
    assert layout.ranges[origin] == ("workgroup", 28, 4)
    assert layout.totals == {"workgroup": 80, "private": 8}


@pytest.mark.parametrize(
    ("predicate", "good", "bad"),
    [
        ("mul(%a, 16)", -32, 8),
        ("mul(%a, 0)", 0, 1),
        ("min(%a, 4)", 4, 3),
        ("max(%a, 4)", 4, 5),
        ("range(%a, 1, 4)", 4, 0),
        ("lt(4, %a)", 5, 4),
        ("pow2(%a)", 1, 0),
        ("pow2(%a)", 2**62, 2**62 + 1),
        ("finite(%a)", 1.5, float("inf")),
        ("not_nan(%a)", float("inf"), float("nan")),
    ],
)
def test_predicates(predicate, good, bad):
    (function,) = parse(
        f"low.func.decl target<toy.core> @f(%a: reg<toy.r>) where [{predicate}]"
    ).ops
    assert violated(function.preconditions, [good]) == []
    assert violated(function.preconditions, [bad]) == list(function.preconditions)


def test_the_processor_follows_changes_to_the_module():
    b = low.FunctionBuilder.kernel("k", "amdgpu.gfx11.generic.core", target="t")
    block = ModuleOp([b.function]).body.block
    assert (b.function.processor.name, b.function.wave_size) == ("gfx11-generic", 32)
    block.add_op(record := low.TargetOp("t", "gfx1101", {"subgroup_size": 64}))
    assert (b.function.processor.name, b.function.wave_size) == ("gfx1101", 64)
    block.erase_op(record)
    assert b.function.wave_size == 32
