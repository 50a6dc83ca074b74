"""The collector runs rarely during a compile, and the caller's setting comes back."""

import gc

import pytest

from lowdialect.locking import serialized


@pytest.fixture(autouse=True)
def restored():
    before = gc.get_threshold()
    yield
    gc.set_threshold(*before)


def test_the_threshold_comes_back_after_a_nested_call_and_an_error():
    @serialized
    def failing():
        serialized(gc.get_threshold)()
        raise ValueError(gc.get_threshold()[0] > 700)

    gc.set_threshold(700, 9)
    with pytest.raises(ValueError, match="True"):
        failing()
    assert gc.get_threshold()[:2] == (700, 9)


@pytest.mark.parametrize("threshold", [0, 10**6])
def test_a_collector_that_is_off_or_rarer_is_left_alone(threshold):
    gc.set_threshold(threshold)
    assert serialized(gc.get_threshold)()[0] == threshold
