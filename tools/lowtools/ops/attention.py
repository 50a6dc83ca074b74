"""`lowtools.attention`: checks its arguments, and chooses how the work is dealt out."""

from collections.abc import Sequence
from functools import lru_cache
from math import isfinite
from numbers import Integral
from typing import Any, NamedTuple

from lowdialect.algorithms.integers import ceil_div
from lowdialect.errors import Error
from lowdialect.tile.attention import check_head_dim, check_operand_types, check_shapes
from lowpasses.kernels import attention as kernels
from lowpasses.kernels.merge_splits import merge_splits
from lowtools.arguments import wrong_type
from lowtools.ops.library import (
    FLOATS,
    HALVES,
    LibraryKernel,
    broadcast,
    checked,
    dtype_of,
    for_helper,
    is_view,
    parsed_options,
    result,
    size_class,
    target_for,
)
from lowtools.ops.replay import allocate, replayed
from lowtools.runtime.arrays import fingerprint
from lowtools.runtime.keywords import as_flag, as_number
from lowtools.runtime.planned import device_options
from lowtools.runtime.tensors import resolved

_ATTENTION = LibraryKernel(kernels.attention, {0: (1,), 1: (1,)})
"""With the heads known, an index into them needs no check."""
_MERGE = LibraryKernel(merge_splits)
_KEYWORDS = {"pages": "page_table", "lengths": "key_lengths"}
_FEW_QUERIES = 16
_PACKED_ROWS = (16, 64)
_EXPECTED_LENGTH = 4096
_EXPECTED_HEADS = 64
_BLOCKS_WITHOUT_RINGS = 2
_SPLIT_CLASSES = (16, 64)
_ALONE = 0.5
"""The time of a block that has the memory to itself, beside that of one among all."""


@replayed
def attention(
    q: Any,
    k: Any,
    v: Any,
    causal: bool = False,
    scale: float | None = None,
    target: str | None = None,
    *,
    out: Any = None,
    window: int | None = None,
    softcap: float | None = None,
    bias: Any = None,
    key_lengths: Any = None,
    page_table: Any = None,
    return_lse: bool = False,
    **options: Any,
) -> Any:
    """softmax(scale * q @ k^T) @ v on [batch, heads, length, head_dim], into `out` if given.

    `k` and `v` may have fewer heads; consecutive query heads then share one. With `causal`, the
    last query sees every key, and each query before it one key fewer. NumPy arrays run in the
    simulator; PyTorch and CuPy arrays run on their GPU. `options` are those of `low-compile`.
    `docs/library.md` explains the other arguments.
    """
    if scale is not None and not isfinite(scale := as_number("scale", scale, "a number or None")):
        raise Error(f"scale is {scale!r}; give a finite number, or None")
    causal = as_flag("causal", causal)
    return_lse = as_flag("return_lse", return_lse)
    q = resolved(q)
    k = resolved(k)
    v = resolved(v)
    sizes = _checked_sizes(q, k, v, is_paged=page_table is not None)
    extras = _extras(sizes, k, window, bias, key_lengths, page_table)
    out = result(out, q, (*q.shape[:3], v.shape[3]))
    if return_lse:
        extras["lse"] = allocate(q, tuple(q.shape[:3]), "f32")
    scale = sizes["d"] ** -0.5 if scale is None else scale
    constants = {
        "scale": scale,
        "causal": (causal and sizes["m"] > 1) or window is not None,
        "group": sizes["h"] // sizes["g"],
        "softcap": _checked_softcap(softcap, scale),
    }
    call = _Attending(q, k, v, out, extras, constants, target, options)
    has_few = sizes["m"] <= _FEW_QUERIES and "align" not in options
    if 0 not in out.shape:
        call.run_packed() if has_few else call.run(_EXPECTED_LENGTH)
    return (out, extras["lse"]) if return_lse else out


def _given_tile(options: dict[str, Any]) -> Sequence[int]:
    return parsed_options(options).tile or ()


def _checked_sizes(q: Any, k: Any, v: Any, *, is_paged: bool) -> dict[str, int]:
    """By their letters in `tile.attention`."""
    queries, keys, values = (
        tuple(fingerprint(*each)[3]) for each in zip((q, k, v), "qkv", strict=True)
    )
    check_operand_types({dtype_of(each) for each in (q, k, v)})
    if is_paged:
        checked(k, "k", HALVES, ("pages", "heads", "page size", "head_dim"))
        checked(v, "v", HALVES, (*k.shape[:3], "head_dim"))
        keys = values = (*q.shape[:1], *keys[1:])
    sizes = check_shapes([queries, keys, (*values[:-1], *keys[-1:]), queries])
    check_head_dim(q.shape[3])
    check_head_dim(v.shape[3])
    return sizes


def _extras(
    sizes: dict[str, int], k: Any, window: Any, bias: Any, lengths: Any, pages: Any
) -> dict[str, Any]:
    """The kernel's further inputs, by its names for them."""
    extras = {}
    keys = sizes["n"]
    if pages is not None:
        extras["pages"] = checked(pages, "page_table", ["i32"], (sizes["b"], "pages"))
        if not keys:
            raise Error("a page holds at least one key, but those of k and v hold none")
        keys *= pages.shape[1]
    if lengths is not None:
        extras["lengths"] = checked(lengths, "key_lengths", ["i32"], (sizes["b"],))
    if bias is not None:
        shape = sizes["b"], sizes["h"], sizes["m"], keys
        extras["bias"] = broadcast(checked(bias, "bias", FLOATS), "bias", shape)
    if window is not None:
        if isinstance(window, bool) or not isinstance(window, Integral):
            raise wrong_type("window", window, "an int or None")
        if int(window) < 1:
            raise Error(f"window is {window}, but a query sees at least its own key")
        extras["window"] = min(int(window), max(keys, 1))
    return extras


def _checked_softcap(softcap: Any, scale: float) -> float | None:
    if softcap is None:
        return None
    if not (isfinite(cap := as_number("softcap", softcap, "a number or None")) and cap > 0):
        raise Error(f"softcap is {softcap!r}; give a positive, finite number, or None")
    if abs(scale) > cap * -kernels.LOWEST:
        raise Error(f"softcap is {softcap!r}, so scale / softcap is too large for f32")
    return cap


@lru_cache(maxsize=1024)
def _best_splits(items: int, runs: int, resident: int) -> int:
    """For `items` rows of tiles, each with so many runs of keys, and `resident` blocks."""

    def time(splits: int) -> float:
        """In runs. A work item's start takes about one, and the merge two."""
        length = ceil_div(runs, splits)
        waves, rest = divmod(items * splits, resident)
        last = max(length * _ALONE, rest * runs / splits / resident) + 1 if rest else 0
        return round(waves * (length + 1) + last + 2 * (splits > 1), 3)

    return min(range(min(max(runs, 1), _SPLIT_CLASSES[-1]), 0, -1), key=time)


class _Attending(NamedTuple):
    """One launch of the kernel."""

    q: Any
    k: Any
    v: Any
    out: Any
    extras: dict[str, Any]
    constants: dict[str, Any]
    target: str | None
    options: dict[str, Any]

    def run(self, rows: int, items: int = _EXPECTED_HEADS, keys: int = _EXPECTED_LENGTH) -> None:
        """The sizes are what the planner is told, so that all calls of a kind share a kernel."""
        expect = rows, keys, items
        options: dict[str, Any] = {"expect": expect, "cluster": (1, 1, 1), **self.options}
        if len(tile := _given_tile(self.options)) == 3:
            options["tile"] = tile[:2]
            options["strip"] = tile[2] * (tile[2] < self.v.shape[3])
        arguments = self.q, self.k, self.v, self.out, *self.extras.values()
        constants = self.constants | {"names": tuple(self.extras)}
        names = (_KEYWORDS.get(name, name) for name in ("q", "k", "v", "out", *self.extras))
        _ATTENTION(arguments, constants, self.target, options, names)

    def run_packed(self) -> None:
        """For few queries: heads that share keys share a tile, and work items split the keys."""
        packed = self._packed()
        batch, heads, rows, _ = packed.q.shape
        expected = size_class(rows, _PACKED_ROWS)
        if packed.constants["group"] == 1 and rows <= expected:  # Each key is read once.
            packed = packed._replace(options={"streaming": True, **self.options})
        wanted = self._resident()
        runs = ceil_div(self._keys_seen(), kernels.RUN)
        splits = _best_splits(batch * heads * ceil_div(rows, expected), runs, wanted)
        if splits < 2:
            return packed.run(expected, wanted)
        shapes = (batch, heads * splits, rows), (batch, heads, splits, rows)
        sums = allocate(self.q, (*shapes[0], self.v.shape[3]), "f32")
        peaks = allocate(self.q, shapes[0], "f32")
        totals = allocate(self.q, shapes[0], "f32")
        extras = dict(packed.extras, splits=splits, peaks=peaks, totals=totals)
        lse = [extras.pop("lse")] if "lse" in extras else []
        packed._replace(out=sums, extras=extras).run(expected, wanted, 8 * kernels.RUN)
        parts = sums.reshape(*shapes[1], -1), peaks.reshape(shapes[1]), totals.reshape(shapes[1])
        most = size_class(splits, _SPLIT_CLASSES)
        _MERGE(
            (*parts, packed.out, *lse),
            {"most": most, "has_bias": "bias" in extras},
            self.target,
            for_helper(self.options, _EXPECTED_HEADS),
        )

    def _packed(self) -> "_Attending":
        """Itself, where the strides of `out` or of a bias keep the heads apart."""
        batch, heads, length, _ = self.q.shape
        group = self.constants["group"]

        def packed(array: Any) -> Any:
            return array.reshape(batch, heads // group, group * length, *array.shape[3:])

        if ("bias" in self.extras and length > 1) or not is_view(out := packed(self.out), self.out):
            return self
        extras = {
            name: packed(each) if name in ("bias", "lse") else each
            for name, each in self.extras.items()
        }
        return self._replace(
            q=packed(self.q),
            out=out,
            extras=extras | {"period": length},
            constants=self.constants | {"group": 1},
        )

    def _keys_seen(self) -> int:
        """At most, by the queries of one sequence."""
        keys = self.k.shape[2] * (self.extras["pages"].shape[1] if "pages" in self.extras else 1)
        return int(min(keys, self.extras.get("window", keys) + self.q.shape[2]))

    def _resident(self) -> int:
        """The blocks that keep the memory busy. With bulk copies, one for each SM is enough."""
        known: dict[str, Any] = device_options(fingerprint(self.q, "q")[0])
        num_sms = parsed_options(self.options).compute_units or known.get("compute_units")
        target = target_for(self.q, self.target)
        per_sm = 1 if "warp_specialized" in target.structures else _BLOCKS_WITHOUT_RINGS
        return (num_sms or target.num_sms) * per_sm
