"""What one block did on a GPU, read from the log that `sched-stamp` has it write."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lowdialect import sched
from lowdialect.sched.stamp import STAMP_WORDS
from lowpasses.sched.stamp import ITEM_END, PLAIN_ITEM, StampedKernel
from lowpasses.sched.summary import PlacedStep

_CLOCK_PERIOD = 1 << 32


class MeasuredSpan(NamedTuple):
    """One run of one op: the cycles for which it held its warp, from the block's first stamp."""

    site: int
    """Sites are numbered in the order of the text."""
    op: PlacedStep
    start: int
    end: int
    visit: int
    """How many times the warp had run this op before."""

    @property
    def is_wait(self) -> bool:
        return self.op.step.act != "work" and not self.is_plain_item

    @property
    def is_plain_item(self) -> bool:
        """It is no op, but a whole work item that ran without stamps."""
        return self.op.step == PLAIN_ITEM


@dataclass(frozen=True)
class WarpGroupLog:
    """A warpgroup, or a staggered half of one, as its first warp saw it."""

    role: str
    warps: range
    spans: Sequence[MeasuredSpan]
    is_cut: bool
    """The log was full, so later spans are missing."""

    @property
    def title(self) -> str:
        first = self.warps.start
        return f"warp {first}" if len(self.warps) == 1 else f"warps {first}-{self.warps[-1]}"

    @property
    def cycles(self) -> int:
        return self.spans[-1].end - self.spans[0].start

    @cached_property
    def segments(self) -> list[list[MeasuredSpan]]:
        """The spans, parted wherever the warp enters or leaves an innermost loop."""
        return [list(spans) for _, spans in groupby(self.spans, lambda span: span.op.loop)]

    @property
    def main_loops(self) -> list[list[MeasuredSpan]]:
        """Each time that it went through its main loop."""
        return [spans for spans in self.segments if spans[0].op.loop == 0]

    @property
    def item_cycles(self) -> tuple[int, float] | None:
        """Those of the last work item with stamps, and the mean of those without, if both ran."""
        ends = [span.end for span in self.spans if span.op.step == ITEM_END]
        plain = [span.end - span.start for span in self.spans if span.is_plain_item]
        return (ends[-1] - ends[-2], fmean(plain)) if plain and len(ends) > 1 else None

    @property
    def interval(self) -> float | None:
        """The mean cycles of an iteration of the main loop."""
        loops = self.main_loops
        cycles = sum(spans[-1].end - spans[0].start for spans in loops)
        return cycles / sum(len(iteration_starts(spans)) for spans in loops) if loops else None


class OpTotal(NamedTuple):
    """All the runs of one op in a role's groups of warps."""

    op: PlacedStep
    runs: float
    """In each group."""
    mean: float
    most: int
    share: float
    """Of the cycles that the role's stamps cover."""


@dataclass(frozen=True)
class Measurement:
    """One block of one launch."""

    device: str
    block: tuple[int, ...]
    groups: Sequence[WarpGroupLog]
    plain_seconds: float
    traced_seconds: float
    """A call of the whole source, without the stamps and with them."""

    @property
    def slowdown(self) -> float:
        return self.traced_seconds / self.plain_seconds - 1 if self.plain_seconds else 0.0

    @property
    def roles(self) -> dict[str, list[WarpGroupLog]]:
        return {role: list(logs) for role, logs in groupby(self.groups, lambda log: log.role)}


def iteration_starts(spans: Sequence[MeasuredSpan]) -> list[int]:
    """The cycle at which each iteration begins, in one pass through a loop."""
    again = (later.start for earlier, later in pairwise(spans) if later.site <= earlier.site)
    return [spans[0].start, *again]


def op_totals(groups: Sequence[WarpGroupLog]) -> list[OpTotal]:
    """In the order of the text. Work items without stamps are left out."""
    spans = [span for group in groups for span in group.spans if not span.is_plain_item]
    spans.sort(key=lambda span: span.site)
    whole = sum(span.end - span.start for span in spans) or 1
    totals = []
    for _, same in groupby(spans, lambda span: span.site):
        runs = list(same)
        cycles = [span.end - span.start for span in runs]
        count = len(runs) / len(groups)
        totals.append(OpTotal(runs[0].op, count, fmean(cycles), max(cycles), sum(cycles) / whole))
    return totals


def read_log(kernel: StampedKernel, log: NDArray[np.int32], capacity: int) -> list[WarpGroupLog]:
    """The groups of warps that ran any op. `log` held zeros before the launch."""
    rows = log.view(np.uint32).reshape(len(log), -1, STAMP_WORDS)[:, :capacity].astype(np.int64)
    first_clocks = rows[rows[:, 0, 0] != 0, 0, 1]
    if not len(first_clocks):
        return []
    # The clock wraps, but a block's warps all start within far less than half of its period.
    leads = (first_clocks - first_clocks[0] + _CLOCK_PERIOD // 2) % _CLOCK_PERIOD
    origin = int(first_clocks[leads.argmin()])
    groups = []
    for role in kernel.program.roles:
        assert isinstance(role.op, sched.RoleOp)
        size = role.config.lockstep_warps
        for first in role.config.all_warps[::size]:
            sites, clocks = rows[first].T
            written = int(np.argmin(sites != 0)) if 0 in sites else capacity
            times = np.cumsum(np.diff(clocks[:written], prepend=origin) % _CLOCK_PERIOD)
            if spans := list(_spans(kernel.sites, sites[1:written].tolist(), times.tolist())):
                warps = range(first, first + size)
                groups.append(WarpGroupLog(role.op.symbol, warps, spans, written == capacity))
    return groups


def _spans(
    ops: dict[int, PlacedStep], sites: Sequence[int], times: Sequence[int]
) -> Iterator[MeasuredSpan]:
    visits = Counter[int]()
    for site, (start, end) in zip(sites, pairwise(times), strict=True):
        yield MeasuredSpan(site, ops[site], start, end, visits[site])
        visits[site] += 1
