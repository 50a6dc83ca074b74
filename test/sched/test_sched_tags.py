"""Stored IR and cost models name an op by its tag, so a tag never changes."""

from lowdialect.sched import Sched

RELEASED = (
    "copy read store load mma map write copy_out share gather signal await_signals claim claimed "
    "reduce mask convert read_operand write_registers poll_signals poll_team_signals"
)
TAGS = {op.name: op.TAG for op in Sched.operations if getattr(op, "TAG", None) is not None}


def test_released_ops_keep_their_tags():
    names = RELEASED.split()
    assert [TAGS[f"sched.{name}"] for name in names] == list(range(len(names)))


def test_no_two_ops_share_a_tag():
    assert len(set(TAGS.values())) == len(TAGS)
