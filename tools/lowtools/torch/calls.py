"""The library's calls, with their own signatures, in terms of the operators. Dynamo traces them."""

from numbers import Integral
from typing import Any

import torch

from lowdialect.errors import Error
from lowtools.arguments import check_type, wrong_type
from lowtools.ops import quantized
from lowtools.runtime.keywords import as_flag, as_number
from lowtools.torch.no_gradient import check_no_tangent, overwrite
from lowtools.torch.settings import options_text

_OPS = torch.ops.lowdialect


def _tensors(**named: Any) -> None:
    for name, value in named.items():
        if not isinstance(value, torch.Tensor):
            raise wrong_type(name, value, "a PyTorch tensor, as other arguments are")
        check_no_tangent(value, name)


def _optional_tensors(**named: Any) -> None:
    _tensors(**{name: value for name, value in named.items() if value is not None})


def _number(name: str, value: Any, wanted: str = "a number") -> Any:
    return value if type(value) is float else as_number(name, value, wanted)


def _as_tensor(like: Any, name: str, value: Any, out: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        number = _number(name, value, "a number or a PyTorch tensor")
        return like.new_full((), number, dtype=torch.float32)
    check_no_tangent(value, name)
    # The backward pass needs the values that `out` had.
    return value.clone() if value is out and torch.is_grad_enabled() else value


def _dtype(out: Any, name: str = "out") -> Any:
    _optional_tensors(**{name: out})
    return None if out is None else out.dtype


def _into(out: Any, result: Any, name: str = "out") -> Any:
    if out is None:
        return result
    if out.shape != result.shape:
        raise Error(f"{name} has shape {list(out.shape)}, but must be {list(result.shape)}")
    if out.device != result.device:
        raise Error(f"{name} is on {out.device}, but the inputs are on {result.device}")
    overwrite(out, result)
    return out


def matmul(
    a: Any,
    b: Any,
    out: Any = None,
    target: str | None = None,
    *,
    bias: Any = None,
    activation: str | None = None,
    scale: Any = None,
    **options: Any,
) -> Any:
    _tensors(a=a, b=b)
    if activation is not None:
        check_type("activation", activation, str, "a str or None")
    given = scale if isinstance(scale, tuple) else () if scale is None else (scale,)
    scales = [_as_tensor(a, "scale", each, out) for each in given]
    bias = None if bias is None else _as_tensor(a, "bias", bias, out)
    plan = options_text(target=target, **options)
    return _into(out, _OPS.matmul(a, b, bias, scales, activation, _dtype(out), plan))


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
    _tensors(q=q, k=k, v=v)
    _optional_tensors(bias=bias, key_lengths=key_lengths, page_table=page_table)
    if isinstance(window, bool) or not isinstance(window, (Integral, torch.SymInt, type(None))):
        raise wrong_type("window", window, "an int or None")
    return_lse = as_flag("return_lse", return_lse)
    is_tracked = torch.is_grad_enabled() and (q.requires_grad or k.requires_grad or v.requires_grad)
    result, lse = _OPS.attention(
        *(q, k, v, bias, key_lengths, page_table),
        as_flag("causal", causal),
        None if scale is None else _number("scale", scale, "a number or None"),
        window,
        None if softcap is None else _number("softcap", softcap, "a number or None"),
        return_lse or is_tracked,
        _dtype(out),
        options_text(target=target, **options),
    )
    return (_into(out, result), lse) if return_lse else _into(out, result)


def gated_matmul(
    x: Any, w_gate: Any, w_up: Any, activation: str = "silu", *, out: Any = None, **options: Any
) -> Any:
    _tensors(x=x, w_gate=w_gate, w_up=w_up)
    check_type("activation", activation, str, "a str")
    plan = options_text(**options)
    return _into(out, _OPS.gated_matmul(x, w_gate, w_up, activation, _dtype(out), plan))


def grouped_matmul(x: Any, w: Any, ends: Any, *, out: Any = None, **options: Any) -> Any:
    _tensors(x=x, w=w, ends=ends)
    return _into(out, _OPS.grouped_matmul(x, w, ends, _dtype(out), options_text(**options)))


def block_scaled_matmul(
    a: Any, b: Any, a_scale: Any, b_scale: Any, *, out: Any = None, **options: Any
) -> Any:
    _tensors(a=a, b=b, a_scale=a_scale, b_scale=b_scale)
    plan = options_text(**options)
    return _into(out, _OPS.block_scaled_matmul(a, b, a_scale, b_scale, _dtype(out), plan))


def pack_weights(q: Any, scales: Any, zeros: Any = None, bits: int = 4) -> quantized.PackedWeights:
    _tensors(q=q, scales=scales)
    group = quantized.checked_group(q.shape, scales.shape, bits)
    array = zeros if isinstance(zeros, torch.Tensor) else None
    _optional_tensors(zeros=array)
    words, own_scales, own_zeros = _OPS.pack_weights(q, scales, array, bits, None, options_text())
    if array is None:
        own_zeros = quantized.shared_zero(zeros, bits)
    shape = q.shape[0], q.shape[1]
    parts = words, own_scales, own_zeros
    return quantized.PackedWeights(quantized.VERSION, bits, shape, group, *parts)


def quantized_matmul(
    x: Any, packed: quantized.PackedWeights, *, out: Any = None, **options: Any
) -> Any:
    check_type("packed", packed, quantized.PackedWeights, "what pack_weights gives")
    _tensors(x=x, words=packed.words, scales=packed.scales)
    has_zeros = isinstance(packed.zeros, torch.Tensor)
    zeros = (packed.zeros, 0.0) if has_zeros else (None, float(packed.zeros))
    form = packed.version, packed.bits, packed.shape[0], packed.group
    last = _dtype(out), options_text(**options)
    return _into(out, _OPS.quantized_matmul(x, packed.words, packed.scales, *zeros, *form, *last))


def rms_norm(
    x: Any,
    weight: Any,
    eps: float = 1e-6,
    residual: Any = None,
    *,
    out: Any = None,
    residual_out: Any = None,
    **options: Any,
) -> Any:
    _tensors(x=x, weight=weight)
    _optional_tensors(residual=residual)
    dtypes = _dtype(residual_out, "residual_out"), _dtype(out)
    plan = options_text(**options)
    result, total = _OPS.rms_norm(x, weight, _number("eps", eps), residual, *dtypes, plan)
    _into(residual_out, total, "residual_out")
    return _into(out, result)


def layer_norm(
    x: Any,
    weight: Any = None,
    bias: Any = None,
    eps: float = 1e-5,
    *,
    out: Any = None,
    **options: Any,
) -> Any:
    _tensors(x=x)
    _optional_tensors(weight=weight, bias=bias)
    plan = options_text(**options)
    return _into(out, _OPS.layer_norm(x, weight, bias, _number("eps", eps), _dtype(out), plan))


def softmax(x: Any, *, out: Any = None, **options: Any) -> Any:
    _tensors(x=x)
    return _into(out, _OPS.softmax(x, _dtype(out), options_text(**options)))
