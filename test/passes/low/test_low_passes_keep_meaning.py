"""Random programs store the same values, and still verify, after any sequence of passes."""

import random

import pytest
from xdsl.context import Context
from xdsl.dialects.builtin import StringAttr
from xdsl.transforms.canonicalize import CanonicalizePass
from xdsl.transforms.common_subexpression_elimination import CommonSubexpressionElimination
from xdsl.transforms.dead_code_elimination import DeadCodeElimination

from low.toy import parse, random_module, show, stores_of
from lowdialect import low
from lowpasses.low.inline import InlinePass
from lowpasses.low.scf_to_cf import ScfToCfPass
from lowpasses.low.select_operand_forms import SelectOperandFormsPass
from lowpasses.low.symbol_dce import SymbolDcePass
from lowpasses.low.unroll import UnrollPass

PASSES = [
    CanonicalizePass(),
    CommonSubexpressionElimination(),
    DeadCodeElimination(),
    InlinePass(),
    ScfToCfPass(),
    SelectOperandFormsPass(),
    UnrollPass(),
]


@pytest.mark.parametrize("seed", range(40))
def test_meaning_is_kept(seed):
    module = random_module(seed)
    expected = stores_of(module)
    passes = [*random.Random(seed).sample(PASSES, len(PASSES)), SymbolDcePass()]
    for step in passes:
        step.apply(Context(), module)
        module.verify()
        assert stores_of(module) == expected, step.name
    assert [op.name for op in module.ops] == ["low.kernel.def"]
    assert not any(isinstance(op, low.IfOp | low.ForOp | low.WhileOp) for op in module.walk())
    assert show(parse(text := show(module))) == text


@pytest.mark.parametrize("seed", range(8))
def test_locked_functions_are_left_alone(seed):
    module = random_module(seed)
    for function in module.ops:
        function.schedule = StringAttr("locked")
    before = show(module)
    for step in PASSES:
        step.apply(Context(), module)
        assert show(module) == before, step.name
