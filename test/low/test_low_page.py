"""The examples in docs/low.md work as they stand."""

import re
from pathlib import Path

from low.toy import anatomy, parse

PAGE = (Path(__file__).parents[2] / "docs" / "low.md").read_text()


def example(language):
    return re.search(f"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def test_both_forms_are_the_same_kernel():
    (module := parse(example("mlir"))).verify()
    _, long, short = module.ops
    assert anatomy(long)[1:] == anatomy(short)[1:]


def test_the_builder_example_prints_a_kernel(capsys):
    exec(example("python"), {})
    assert "v_lshlrev_b32_src0_inline %tid, 2" in capsys.readouterr().out
