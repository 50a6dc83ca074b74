"""The examples in docs/low.md work as they stand."""

from low.toy import anatomy, parse
from manual import snippets


def test_both_forms_are_the_same_kernel():
    (module := parse(snippets("low.md", "mlir")[0])).verify()
    _, long, short = module.ops
    assert anatomy(long)[1:] == anatomy(short)[1:]


def test_the_builder_example_prints_a_kernel(capsys):
    exec(snippets("low.md", "python")[0], {})
    assert "v_lshlrev_b32_src0_inline %tid, 2" in capsys.readouterr().out
