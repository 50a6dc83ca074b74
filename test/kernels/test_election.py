"""No kernel counts on `elect.sync` picking lane 0, which PTX does not promise."""

import pytest

from kernels.watching import running, small
from lowdialect.sim import Settings
from products import check
from sim.small_kernels import run


@pytest.mark.parametrize(("seed", "lane"), [(None, 0), (0, 1), (30, 31), (31, 1)])
def test_a_seed_elects_another_lane(seed, lane):
    body = """
      %elected = elect
      st_global_b32_if %data, %tid, %elected"""
    assert run(body, settings=Settings(seed=seed))[0] == lane


@pytest.mark.parametrize("seed", [0, 30])
@pytest.mark.parametrize(
    "options",
    [{"schedule": "dynamic", "grid": (1, 1)}, {"schedule": "none", "split_k": 2}],
    ids=["claims", "last to arrive"],
)
def test_a_counter_is_read_whichever_lane_is_elected(options, seed):
    shape = (192, 32, 32)
    kernel = small(shape, **options)
    check(kernel, shape, running(kernel, seed=seed))
