"""Unlike kernels are right on every target, in the simulator."""

import pytest

from example_kernels import CALLS
from lowdialect.targets.chips import all_targets

# Without fp8, these two get the instructions of `sm_80`.
TARGETS = [target.name for target in all_targets() if target.name not in ("sm_86", "sm_89")]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("call", CALLS)
def test_an_example_kernel_is_right_at_ragged_sizes(call, target):
    call().check(target=target)
