"""The examples in docs/op-schedules.md do what they say."""

import re
from pathlib import Path

import pytest

from lowdialect import sched
from lowtools import text
from schedules import after, fault

PAGE = (Path(__file__).parents[2] / "docs" / "op-schedules.md").read_text()
EXAMPLES = re.findall("```mlir\n(.*?)```", PAGE, re.DOTALL)


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_an_example(example):
    if refusal := re.search("// refused: (.*)", example):
        assert fault(text.parse(example)) == refusal[1]
        return
    printed = text.print_ir(after("low-compile{until=sched}", example))
    promised = re.findall("// gives: (.*)", example)
    assert promised and [line for line in promised if line not in printed] == []


def test_the_python_example():
    exec(re.search("```python\n(.*?)```", PAGE, re.DOTALL)[1], {})


def test_every_op_is_listed():
    names = {op.name.removeprefix("sched.") for op in sched.Sched.operations}
    assert {name for name in names if f"`{name}`" not in PAGE} == {"yield", "summary"}
