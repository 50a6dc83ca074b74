"""Trading a little of a loop's overlap for one more resident block."""

from collections.abc import Callable
from contextlib import suppress

from lowdialect.algorithms.integers import round_up
from lowdialect.algorithms.machine_desc import SHARED
from lowdialect.algorithms.scheduling.model import Schedule
from lowdialect.diagnostics import OpError
from lowdialect.sched.program import SchedProgram

_LEAST_SHARE = 0.8
"""A loop is tried again only if it can keep this share of its registers."""
_MOST_SLOWDOWN = 1.2
_ENOUGH_BLOCKS = 4
_MARGINS = (0, 8)
"""The back end sinks loads to their uses, so a schedule a little over the estimate fits too."""


def leaner_if_it_pays(
    program: SchedProgram, best: Schedule, kept: int, within: Callable[[int], Schedule]
) -> Schedule:
    """`within` schedules the loop in so many registers. It cannot use the `kept` ones."""
    target = program.target
    if target is None or not target.prefers_occupancy or not best.initiation_interval:
        return best
    threads = round_up(program.warps, target.schedulers) * target.wave_size
    needed = best.peak_vgpr + kept
    blocks = target.register_file // (needed * threads) + 1
    allowed = target.register_file // (blocks * threads) // 8 * 8
    fits = blocks * program.bytes_in(SHARED) <= target.shared_bytes
    if not fits or blocks > _ENOUGH_BLOCKS or allowed < _LEAST_SHARE * needed:
        return best
    for margin in _MARGINS:
        with suppress(OpError):
            leaner = within(min(allowed + margin - kept, best.peak_vgpr))
            if (leaner.initiation_interval or 0) <= _MOST_SLOWDOWN * best.initiation_interval:
                return leaner
    return best
