"""The examples in docs/op-schedules.md do what they say."""

import re

import pytest

from lowdialect import sched
from lowtools import text
from manual import page, snippets
from schedules import after, fault

PAGE = "op-schedules.md"
EXAMPLES = snippets(PAGE, "mlir")


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_an_example(example):
    if refusal := re.search("// refused: (.*)", example):
        assert fault(text.parse(example)) == refusal[1]
        return
    printed = text.print_ir(after("low-compile{until=sched}", example))
    promised = re.findall("// gives: (.*)", example)
    assert promised and [line for line in promised if line not in printed] == []


def test_every_op_is_listed():
    names = {op.name.removeprefix("sched.") for op in sched.Sched.operations}
    assert {name for name in names if f"`{name}`" not in page(PAGE)} == {"summary"}
