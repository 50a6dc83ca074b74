"""Unlike kernels are right on every target, in the simulator."""

import pytest

from example_kernels import CALLS
from lowdialect.targets.chips import all_targets


@pytest.mark.parametrize("target", [target.name for target in all_targets()])
@pytest.mark.parametrize("call", CALLS)
def test_an_example_kernel_is_right_at_ragged_sizes(call, target):
    call().check(target=target)
