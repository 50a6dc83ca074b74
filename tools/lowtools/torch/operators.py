"""The library's calls as functional operators, `torch.ops.lowdialect`.

Each has a function that allocates its results, which is also its fake implementation, and one that
fills them by the library's call. The first leaves most refusals to the second.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils._pytree import tree_leaves

from lowdialect.algorithms.integers import round_up
from lowdialect.errors import Error
from lowtools.ops import norms, quantized
from lowtools.ops.attention import attention
from lowtools.ops.block_scaled import block_scaled_matmul
from lowtools.ops.gated import gated_matmul
from lowtools.ops.grouped import grouped_matmul, grouped_weight_gradient
from lowtools.ops.matmul import matmul
from lowtools.runtime.tensors import resolved
from lowtools.torch.host import hosted
from lowtools.torch.settings import settings_of

OPERATORS: dict[str, Any] = {}
_LAST = "ScalarType? dtype, str options"
"""What every operator ends with: the result's type, if it is not the usual one; and the plan's."""


def _define(name: str, parameters: str, results: str, allocate: Any, fill: Any) -> None:
    names = [each.split()[-1] for each in parameters.split(",")]

    def fake(*arguments: Any) -> Any:
        # One meta tensor brings a call here, and the results of the others would stay unwritten.
        devices = {each.device.type for each in tree_leaves(arguments) if torch.is_tensor(each)}
        if "meta" in devices and len(devices) > 1:
            raise Error(f"the arrays are on {' and '.join(sorted(devices))}; move them all to one")
        return allocate(*arguments[:-1])

    def run(*arguments: Any) -> Any:
        made = allocate(*arguments[:-1])
        outs = hosted(list(made) if isinstance(made, tuple) else made)
        inputs = map(hosted, map(resolved, arguments), names)
        fill(outs, *inputs, **settings_of(arguments[-1]))
        return made

    schema = f"({parameters}, {_LAST}) -> {results}"
    operator = torch.library.custom_op(f"lowdialect::{name}", run, mutates_args=(), schema=schema)
    operator.register_fake(fake)
    OPERATORS[name] = operator


def _batches(a: Any, b: Any) -> Any:
    try:
        return torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    except RuntimeError:
        return None


def _new_product(a: Any, b: Any, bias: Any, scales: Any, activation: Any, dtype: Any) -> Any:
    batches = _batches(a, b)
    pairs = zip(a.shape[-1:], b.shape[-2:][:1], strict=False)
    # A backward pass is traced before anything runs, and would fail on K in words of its own.
    if batches is None or any(statically_known_true(own != other) for own, other in pairs):
        raise Error(f"cannot multiply shapes {list(a.shape)} and {list(b.shape)}")
    if dtype is None and a.element_size() == 1:
        dtype = torch.int32 if a.dtype == torch.int8 and not scales else torch.bfloat16
    return a.new_empty((*batches, *a.shape[-2:-1], *b.shape[1:][-1:]), dtype=dtype)


def _matmul(out: Any, a: Any, b: Any, bias: Any, scales: Any, activation: Any, **plan: Any) -> None:
    matmul(a, b, out, bias=bias, scale=tuple(scales) or None, activation=activation, **plan)


def _new_attention(q: Any, k: Any, v: Any, *others: Any) -> tuple[Any, Any]:
    *_, with_lse, dtype = others
    out = q.new_empty((*q.shape[:-1], *v.shape[-1:]), dtype=dtype)
    return out, q.new_empty(q.shape[:-1] if with_lse else (0,), dtype=torch.float32)


def _attention(outs: Any, q: Any, k: Any, v: Any, *others: Any, **plan: Any) -> None:
    names = "bias", "key_lengths", "page_table", "causal", "scale", "window", "softcap"
    *given, with_lse = others
    named = dict(zip(names, given, strict=True))
    made = attention(q, k, v, out=outs[0], return_lse=with_lse, **named, **plan)
    if with_lse:
        outs[1][...] = made[1]


def _new_rows(x: Any, w: Any, *others: Any) -> Any:
    """A row for each of `x`, with a column for each of `w`."""
    return x.new_empty((*x.shape[:-1], *w.shape[-1:]), dtype=others[-1])


def _new_like(x: Any, *others: Any) -> Any:
    return x.new_empty(x.shape, dtype=others[-1])


def _new_norm(x: Any, weight: Any, eps: float, residual: Any, sum_dtype: Any, dtype: Any) -> Any:
    total = x.new_empty((0,) if sum_dtype is None else x.shape, dtype=sum_dtype)
    return _new_like(x, dtype), total


def _rms_norm(outs: Any, *inputs: Any, **plan: Any) -> None:
    *given, sum_dtype = inputs
    norms.rms_norm(*given, out=outs[0], residual_out=sum_dtype and outs[1], **plan)


def _new_packed(q: Any, scales: Any, zeros: Any, bits: int, dtype: Any) -> tuple[Any, Any, Any]:
    def like_scales(dtype: Any) -> Any:
        pitch = round_up(q.shape[1], quantized.ROW_PITCH)
        return scales.new_empty_strided(scales.shape, (pitch, 1), dtype=dtype)

    group = quantized.checked_group(q.shape, scales.shape, bits)
    words = q.new_empty(quantized.words_shape(q.shape, bits, group), dtype=torch.int16)
    if zeros is None:
        return words, like_scales(scales.dtype), scales.new_empty(0)
    zeros_dtype = zeros.dtype if zeros.is_floating_point() else scales.dtype
    return words, like_scales(scales.dtype), like_scales(zeros_dtype)


def _pack_weights(outs: Any, q: Any, scales: Any, zeros: Any, bits: int) -> None:
    packed = quantized.pack_weights(q, scales, zeros, bits)
    for out, part in zip(outs[: 2 + (zeros is not None)], packed[-3:], strict=False):
        out[...] = part


def _quantized_matmul(out: Any, x: Any, words: Any, scales: Any, *others: Any, **plan: Any) -> None:
    zeros, zero, version, bits, k, group = others
    parts = words, scales, quantized.shared_zero(zero, bits) if zeros is None else zeros
    packed = quantized.PackedWeights(version, bits, (k, scales.shape[1]), group, *parts)
    quantized.quantized_matmul(x, packed, out=out, **plan)


def _into_out(call: Callable[..., Any]) -> Callable[..., Any]:
    return lambda out, *inputs, **plan: call(*inputs, out=out, **plan)


_define(
    "matmul",
    "Tensor a, Tensor b, Tensor? bias, Tensor[] scales, str? activation",
    "Tensor",
    _new_product,
    _matmul,
)
_define(
    "attention",
    "Tensor q, Tensor k, Tensor v, Tensor? bias, Tensor? key_lengths, Tensor? page_table, "
    "bool causal, float? scale, SymInt? window, float? softcap, bool with_lse",
    "(Tensor, Tensor)",
    _new_attention,
    _attention,
)
_define(
    "gated_matmul",
    "Tensor x, Tensor w_gate, Tensor w_up, str activation",
    "Tensor",
    _new_rows,
    _into_out(gated_matmul),
)
_define(
    "grouped_matmul",
    "Tensor x, Tensor w, Tensor ends",
    "Tensor",
    _new_rows,
    _into_out(grouped_matmul),
)
_define(
    "grouped_weight_gradient",
    "Tensor x, Tensor grad, Tensor ends",
    "Tensor",
    lambda x, grad, ends, dtype: x.new_empty((ends.shape[0], x.shape[1], grad.shape[1])),
    _into_out(grouped_weight_gradient),
)
_define(
    "block_scaled_matmul",
    "Tensor a, Tensor b, Tensor a_scale, Tensor b_scale",
    "Tensor",
    lambda a, b, a_scale, b_scale, dtype: _new_rows(a, b, dtype or torch.bfloat16),
    _into_out(block_scaled_matmul),
)
_define(
    "pack_weights",
    "Tensor q, Tensor scales, Tensor? zeros, int bits",
    "(Tensor, Tensor, Tensor)",
    _new_packed,
    _pack_weights,
)
_define(
    "quantized_matmul",
    "Tensor x, Tensor words, Tensor scales, Tensor? zeros, float zero, int version, int bits, "
    "SymInt k, SymInt group",
    "Tensor",
    lambda x, words, scales, *others: _new_rows(x, scales, *others),
    _quantized_matmul,
)
_define(
    "rms_norm",
    "Tensor x, Tensor weight, float eps, Tensor? residual, ScalarType? sum_dtype",
    "(Tensor, Tensor)",
    _new_norm,
    _rms_norm,
)
_define(
    "layer_norm",
    "Tensor x, Tensor? weight, Tensor? bias, float eps",
    "Tensor",
    _new_like,
    _into_out(norms.layer_norm),
)
_define("softmax", "Tensor x", "Tensor", _new_like, _into_out(norms.softmax))
