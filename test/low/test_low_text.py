"""Printing and reading back loses nothing, in either form, under xDSL's own parser and printer."""

import re
from pathlib import Path

import pytest
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, StringAttr, UnitAttr, f32, i32
from xdsl.utils.exceptions import ParseError

from low.toy import WORD, anatomy, parse, random_module, show
from lowdialect import low
from lowdialect.diagnostics import OpError
from lowpasses.low.convert_syntax import ConvertSyntaxPass
from sampling import seeds

EVERY_OP = (Path(__file__).parent / "Inputs" / "every-op.loom").read_text()


def lines(text):
    return [line.strip() for line in text.splitlines() if line.strip() and line[:2] != "//"]


def assert_round_trips(module):
    module.verify()
    for generic in (False, True):
        again = parse(text := show(module, generic))
        assert anatomy(again) == anatomy(module)
        assert show(again, generic) == text


def test_the_sample_has_every_op():
    names = {op.name for op in parse(EVERY_OP).walk()}
    ours = {op.name for op in low.Low.operations}
    assert len(ours) == 28
    assert ours | {"amdgpu.target"} <= names


def test_every_op_prints_as_it_was_written():
    assert lines(show(parse(EVERY_OP)))[1:-1] == lines(EVERY_OP)


def test_every_op_round_trips():
    assert_round_trips(parse(EVERY_OP))


@pytest.mark.parametrize("form", ["long", "asm"])
def test_extra_attributes_are_kept(form):
    module = parse(EVERY_OP)
    ConvertSyntaxPass(form).apply(None, module)
    extras = {"note": IntegerAttr(1, i32), "a b": UnitAttr(), "type": f32, "text": StringAttr("}")}
    for op in module.walk():
        op.attributes.update(extras)
    assert_round_trips(module)


@pytest.mark.parametrize("seed", seeds(20, quick=8))
def test_random_functions_round_trip(seed):
    assert_round_trips(random_module(seed))


def test_hints_that_collide_in_xdsl_give_distinct_names():
    b = low.FunctionBuilder.kernel("k", "toy.core")
    for hint in ("acc", "acc", "acc_1_0"):
        b.const("toy.li", 0).name_hint = hint
    b.return_()
    assert len(set(re.findall(r"%\w+", show(b.function)))) == 3


def test_a_layout_keeps_its_python_values():
    layout = {
        "floats": [0.127517432, -0.0, float("-inf"), 1e22, 5e-324],
        "ints": [-(2**63), 2**64 - 1, 0],
        "a key": {"true": True, "text": 'é\n"', "word": "true", "none": []},
    }
    b = low.FunctionBuilder.kernel("k", "toy.core", {"a": WORD}, abi_layout=layout)
    b.return_()
    (kernel,) = parse(show(ModuleOp([b.function]))).ops
    assert kernel.layout == layout
    assert [x.hex() for x in kernel.layout["floats"]] == [x.hex() for x in layout["floats"]]
    assert kernel.layout["a key"]["true"] is True


def test_ops_know_their_line_without_our_driver():
    module = parse("low.kernel.def target<toy.core> @k() asm {\n\n  %x = li 100\n  return\n}")
    with pytest.raises(OpError, match=r"^input:3:3: error: immediate v"):
        module.verify()


def test_an_op_prints_apart_from_its_function():
    b = low.FunctionBuilder.kernel("k", "toy.core", {"a": WORD}, asm=True)
    (total,) = b.op("toy.addi", *b.arguments, v=2, name="b")
    assert str(total.owner) == "%b = low.op<toy.addi>(%a) {v = 2} : (reg<toy.r>) -> reg<toy.r>"


def test_deep_nesting_is_refused():
    text = "low.kernel.def target<toy.core> @k(%c: reg<toy.r>) {" + "low.scf.if %c {" * 1000
    with pytest.raises(ParseError, match="LOWDIALECT_MAX_NESTING"):
        parse(text)
