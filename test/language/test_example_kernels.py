"""Unlike kernels are right on every target, in the simulator."""

import pytest

from example_kernels import CALLS
from lowdialect.targets.chips import all_targets

# For these kernels, each of the following has the instructions of another target.
ALIKE = ("sm_86", "sm_89", "gfx11-generic", "gfx1150", "gfx1151", "gfx1200")
TARGETS = [target.name for target in all_targets() if target.name not in ALIKE]


@pytest.mark.each_value_once
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("call", CALLS)
def test_an_example_kernel_is_right_at_ragged_sizes(call, target):
    call().check(target=target, compute_units=4)  # Idle blocks take time to simulate.
