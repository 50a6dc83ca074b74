"""The library's attention, which `tile.attention` expands to: an online softmax over tiles of keys.

For each query it keeps the largest scaled score so far, its `peak`, and two sums that are both
weighted by exp(score - peak): the `total` of the weights, and the weighted values. When the peak
rises, both decay by the same factor, so their quotient at the end is the softmax.

`names` says what the further arguments are:

    bias       added to the scaled scores
    lengths    the keys that each sequence has
    pages      for each sequence, where its pages of keys and values lie
    window     a query sees only so many keys, its own included
    period     the rows are those of several heads, each of so many queries
    splits     so many work items share a head's keys; each stores its sums, `peaks` and `totals`
    lse        for the logarithm of each query's total
"""

from collections.abc import Callable
from math import e, inf, log2
from typing import Any

from lowpasses.builder import language as ll

LOWEST = -3.4028234e38
"""Stands for minus infinity, so that a query that sees no key never computes inf - inf."""
LEAST_TOTAL = 2.0**-100
RUN = 128
"""A window or a split starts on a multiple of so many keys, so that tiles start where pages do."""


def score_units(*, has_bias: bool) -> tuple[float, Callable[[Any], Any]]:
    """What scores are multiplied by, and the exponential that then gives their weights.

    Base two saves a multiply. But masks are often the lowest f32, which log2(e) would overflow.
    """
    return (1.0, ll.exp) if has_bias else (log2(e), ll.exp2)


def log_sum_exp(peak: Any, total: Any, unit: float) -> Any:
    return peak * (1 / unit) + ll.log(total)


def attention(
    queries: Any,
    keys: Any,
    values: Any,
    out: Any,
    *extras: Any,
    scale: float,
    causal: bool,
    group: int,
    softcap: float | None = None,
    names: tuple[str, ...] = (),
) -> None:
    """The arrays are [batch, heads, length, head_dim]. `group` query heads share a key head."""
    given = dict(zip(names, extras, strict=True))
    splits = given.get("splits", 1)
    unit, power = score_units(has_bias="bias" in given)
    is_paged = "pages" in given
    assert keys.shape[:3] == values.shape[:3]
    assert queries.shape[:3:2] == out.shape[:3:2]
    if "splits" not in given:
        assert queries.shape[1] == out.shape[1]
    if not is_paged:
        assert queries.shape[0] == keys.shape[0]
    for b, part, m in ll.grid(*out.shape[:3], size=(1, 1, None)):
        h = part // splits
        length = given["pages"].shape[1] * keys.shape[2] if is_paged else keys.shape[2]
        if "lengths" in given:
            length = ll.minimum(ll.maximum(given["lengths"][b], 0), length)
        ahead = length - given.get("period", queries.shape[2])
        first, stop = _keys_seen(m, length, ahead, part % splits, causal, given)
        own = (m.ids % given["period"] if "period" in given else m.ids)[:, None] + ahead
        q = queries[b, h, m, :]
        acc = ll.zeros((m, values.shape[3]))
        peak = ll.full((m, 1), LOWEST)
        total = ll.zeros((m, 1))
        sequence = ll.pages(given["pages"], b) if is_paged else b
        for j in ll.tiles(first, stop):
            k = keys[sequence, h // group, j, :]
            v = values[sequence, h // group, j, :]
            qk = q @ k.T
            if softcap is None:
                scores = qk * (scale * unit)
            else:
                scores = ll.tanh(qk * (scale / softcap)) * (softcap * unit)
            if "bias" in given:
                scores += given["bias"][b, h, m, j]
            if causal:
                is_seen = j.ids[None, :] <= own
                if "window" in given:
                    is_seen &= j.ids[None, :] > own - given["window"]
                scores = ll.where(is_seen, scores, -inf)
            new_peak = ll.maximum(peak, ll.max(scores, axis=1, keepdims=True))
            decay = power(peak - new_peak)
            exp = power(scores - new_peak)
            total = total * decay + ll.sum(exp, axis=1, keepdims=True)
            rescale = acc * decay
            pv = rescale + exp.astype(v.dtype) @ v
            acc = pv
            peak = new_peak
        if "splits" in given:
            out[b, part, m, :] = acc
            given["peaks"][b, part, m, None] = peak
            given["totals"][b, part, m, None] = total
        else:
            out[b, h, m, :] = acc / ll.maximum(total, LEAST_TOTAL)
        if "lse" in given:
            given["lse"][b, h, m, None] = log_sum_exp(peak, total, unit)


def _keys_seen(
    m: Any, length: Any, ahead: Any, split: Any, causal: bool, given: dict[str, Any]
) -> tuple[Any, Any]:
    """The range of keys that a work item walks."""
    is_packed = "period" in given
    first = 0
    stop = m.stop + ahead if causal and not is_packed else length
    if "window" in given:
        earliest = ahead if is_packed else m.start + ahead
        first = ll.maximum(earliest + 1 - given["window"], 0) // RUN * RUN
    if "splits" not in given:
        return first, stop
    share = ((stop - first - 1) // (RUN * given["splits"]) + 1) * RUN
    first += split * share
    return first, ll.minimum(first + share, stop)
