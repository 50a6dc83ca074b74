"""The `tile` ops lose nothing between their text and their IR."""

from pathlib import Path

import pytest
from xdsl.dialects.builtin import IntegerAttr, i64

from lowtools import text

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.each_value_once
@pytest.mark.parametrize("generic", [False, True])
@pytest.mark.parametrize("example", ["matmul", "attention", "q_buffer"])
def test_an_extra_attribute_is_kept(example, generic):
    module = text.parse((EXAMPLES / f"{example}.mlir").read_text())
    text.run_pipeline(module, "tile-plan{target=gfx1100}")
    ops = [op for op in module.walk() if op.name.startswith("tile.")]
    assert ops
    for op in ops:
        # With no dot, `tile.attention` would refuse it as a mistyped option.
        op.attributes["my.note"] = IntegerAttr(1, i64)
    again = text.parse(printed := text.print_ir(module, generic=generic))
    text.verify(again)
    assert printed.count("my.note") == len(ops)
    assert again.is_structurally_equivalent(module)
    assert text.print_ir(again, generic=generic) == printed
