"""The example in docs/low.md works as it stands."""

from low.toy import anatomy, parse
from manual import snippets


def test_both_forms_are_the_same_kernel():
    (module := parse(snippets("low.md", "mlir")[0])).verify()
    _, long, short = module.ops
    assert anatomy(long)[1:] == anatomy(short)[1:]
