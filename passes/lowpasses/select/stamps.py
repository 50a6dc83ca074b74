"""`sched.stamp` as instructions: a read of the clock, and one lane's store."""

from lowdialect.algorithms.integers import Index, equal
from lowdialect.sched.stamp import STAMP_WORDS
from lowpasses.select.machine import Machine
from lowpasses.select.values import GlobalArray, Warpgroup, Window, units_of


def stamp(
    m: Machine, warpgroup: Warpgroup, site: int, log: GlobalArray, at: Index, condition: Index
) -> None:
    # A predicate and not a branch, which would cut the loop into many basic blocks.
    leads = equal(warpgroup.thread % (warpgroup.config.lockstep_warps * m.target.wave_size), 0)
    words = m.join(units_of(m.constant(site), m.clock()))
    window = Window(log, (m.wave, at * STAMP_WORDS), (0, 1), (True, True))
    m.store_global(window, (0, 0), words, 4 * STAMP_WORDS, leads & condition)
