"""The second kernel of an attention whose keys are split: it joins the splits' sums."""

from typing import Any

from lowpasses.builder import language as ll
from lowpasses.kernels.attention import LEAST_TOTAL, log_sum_exp, score_units


def merge_splits(
    sums: Any, peaks: Any, totals: Any, out: Any, *lse: Any, most: int, has_bias: bool
) -> None:
    """The first three arrays have an axis of at most `most` splits before their rows."""
    unit, power = score_units(has_bias=has_bias)
    for b, h, m in ll.grid(*out.shape[:3], size=(1, 1, 1)):
        for s in ll.tiles(sums.shape[2], size=most):
            parts = sums[b, h, s, m, :]
            own_peaks = peaks[b, h, s, m, None]
            own_totals = totals[b, h, s, m, None]
            peak = ll.max(own_peaks, axis=0)
            decay = power(own_peaks - peak)
            total = ll.sum(own_totals * decay, axis=0)
            out[b, h, m, :] = ll.sum(parts * decay, axis=0) / ll.maximum(total, LEAST_TOTAL)
            for each in lse:
                each[b, h, m, None] = log_sum_exp(peak, total, unit)
