"""Kernels that normalise each row. They walk it twice, the second time from the cache."""

from typing import Any

from lowpasses.builder import language as ll

_LOWEST = -3.4028234e38
"""Stands for minus infinity, so that a masked stretch of a row never computes inf - inf."""


def rms_norm(x: Any, weight: Any, out: Any, eps: Any, *more: Any) -> None:
    """`more` is a residual that is added to `x` first, and then maybe an array for that sum."""

    def rows(m: Any, n: Any) -> Any:
        return x[m, n] + more[0][m, n] if more else x[m, n]

    for m in ll.grid(x.shape[0]):
        squares = ll.zeros((m, 1))
        for i in ll.tiles(x.shape[1]):
            squares += ll.sum(rows(m, i) ** 2, axis=1, keepdims=True)
        scale = ll.rsqrt(squares / x.shape[1] + eps)
        for n in ll.tiles(x.shape[1]):
            values = rows(m, n)
            out[m, n] = values * scale * weight[None, n]
            for total in more[1:]:
                total[m, n] = values


def layer_norm(x: Any, out: Any, eps: Any, *extras: Any, names: tuple[str, ...]) -> None:
    """`names` says which of a weight and a bias follow.

    Each tile's mean and squared deviations join those so far by Chan's rule, so nothing cancels.
    """
    given = dict(zip(names, extras, strict=True))
    for m in ll.grid(x.shape[0]):
        mean = ll.zeros((m, 1))
        squares = ll.zeros((m, 1))
        for i in ll.tiles(x.shape[1]):
            values = x[m, i]
            count = i.stop - i.start
            own_mean = ll.sum(values, axis=1, keepdims=True) / count
            shift = own_mean - mean
            weighted = shift * (count / i.stop)
            squares += ll.sum((values - own_mean) ** 2, axis=1, keepdims=True)
            squares += weighted * i.start * shift
            mean += weighted
        scale = ll.rsqrt(squares / x.shape[1] + eps)
        for n in ll.tiles(x.shape[1]):
            result = (x[m, n] - mean) * scale
            if "weight" in given:
                result *= given["weight"][None, n]
            out[m, n] = result + given["bias"][None, n] if "bias" in given else result


def softmax(x: Any, out: Any) -> None:
    for m in ll.grid(x.shape[0]):
        peak = ll.full((m, 1), _LOWEST)
        total = ll.zeros((m, 1))
        for i in ll.tiles(x.shape[1]):
            values = x[m, i]
            new_peak = ll.maximum(peak, ll.max(values, axis=1, keepdims=True))
            total *= ll.exp(peak - new_peak)
            total += ll.sum(ll.exp(values - new_peak), axis=1, keepdims=True)
            peak = new_peak
        for n in ll.tiles(x.shape[1]):
            out[m, n] = ll.exp(x[m, n] - peak) / total
