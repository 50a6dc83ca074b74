"""The operators' backward passes. Their products run in our kernels, and the rest in PyTorch's.

An operator saves only its inputs, so an activation's input is computed again. Each function takes
which inputs need a gradient, the gradient of each result, and then the operator's own arguments. It
gives the gradients of the leading arguments.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import torch
from torch.utils._pytree import tree_flatten, tree_map, tree_unflatten

from lowtools.torch.attention_gradient import attention_gradients
from lowtools.torch.no_gradient import missing_gradient
from lowtools.torch.operators import OPERATORS
from lowtools.torch.settings import options_text, settings_of

_OPS = torch.ops.lowdialect
_ATEN = torch.ops.aten
_ACTIVATION_GRADIENTS: dict[str, Callable[[Any, Any], Any]] = {
    "relu": lambda grad, x: _ATEN.threshold_backward(grad, x, 0),
    "gelu": _ATEN.gelu_backward,
    "gelu_tanh": partial(_ATEN.gelu_backward, approximate="tanh"),
    "silu": lambda grad, x: grad * x.sigmoid() * (1 + x * (1 - x.sigmoid())),
}
_SHARED_OPTIONS = ("target", "precision", "compute_units", "shared_bytes")
"""Any other option is about the forward product's shape."""


def _shared(options: str) -> str:
    return options_text(**{key: settings_of(options).get(key) for key in _SHARED_OPTIONS})


def _product(a: Any, b: Any, options: str, dtype: Any = None) -> Any:
    return _OPS.matmul(a, b, None, [], None, dtype, _shared(options))


def _rows(x: Any) -> Any:
    return x.reshape(prod(x.shape[:-1]), x.shape[-1])


def _operand_gradients(needs: Sequence[bool], grad: Any, a: Any, b: Any, options: str) -> list[Any]:
    """Of `a @ b`. A batch that an operand lacks is added up in f32."""
    if a.element_size() == 1:  # fp8 is too narrow for a gradient.
        a, b = a.bfloat16(), b.bfloat16()
    grad = grad.to(a.dtype).contiguous()
    shapes = a.shape, b.shape
    if b.ndim == 1:
        b, grad = b[:, None], grad[..., None]
    if a.ndim == 1:
        a, grad = a[None], grad[..., None, :]
    if b.ndim == 2:
        a, grad = _rows(a), _rows(grad)

    def gradient(lhs: Any, rhs: Any, like: Any, shape: Sequence[int]) -> Any:
        dtype = None if like.shape[:-2] == grad.shape[:-2] else torch.float32
        return _product(lhs, rhs, options, dtype).sum_to_size(like.shape).reshape(shape)

    def weight_gradient() -> Any:
        """It lies as the weights do, which saves autograd a copy."""
        if b.ndim == 2 and b.stride(0) == 1:
            return _product(grad.mT, a, options).mT.reshape(shapes[1])
        return gradient(a.mT, grad, b, shapes[1])

    return [
        gradient(grad, b.mT, a, shapes[0]) if needs[0] else None,
        weight_gradient() if needs[1] else None,
    ]


def _matmul(needs: Any, grad: Any, a: Any, b: Any, *others: Any) -> Sequence[Any]:
    bias, scales, activation, _, options = others
    factors = [each.float() for each in scales]
    if activation or any(needs[3]):
        plain = _product(a, b, options, torch.float32)
    if activation:
        scaled = prod(factors, start=plain)
        shifted = scaled if bias is None else scaled + bias
        grad = _ACTIVATION_GRADIENTS[activation](grad.float(), shifted)
    of_scales = [
        prod(factors[:n] + factors[n + 1 :], start=grad * plain).sum_to_size(each.shape)
        if needs[3][n]
        else None
        for n, each in enumerate(scales)
    ]
    of_bias = grad.float().sum_to_size(bias.shape) if needs[2] else None
    if factors:
        grad = prod(factors, start=grad.float())
    return *_operand_gradients(needs, grad, a, b, options), of_bias, of_scales


def _gated_matmul(needs: Any, grad: Any, x: Any, *others: Any) -> Sequence[Any]:
    w_gate, w_up, activation, _, options = others
    gate, up = (_product(x, w, options, torch.float32) for w in (w_gate, w_up))
    opened = {"gelu_tanh": partial(_ATEN.gelu, approximate="tanh")}.get(activation)
    of_up = grad * (opened or getattr(_ATEN, activation))(gate)
    of_gate = _ACTIVATION_GRADIENTS[activation](grad * up, gate)
    by_gate, of_w_gate = _operand_gradients(needs[:2], of_gate, x, w_gate, options)
    by_up, of_w_up = _operand_gradients(needs[::2], of_up, x, w_up, options)
    return by_gate + by_up if needs[0] else None, of_w_gate, of_w_up


def _grouped_matmul(needs: Any, grad: Any, x: Any, w: Any, ends: Any, *last: Any) -> Sequence[Any]:
    grad = grad.to(x.dtype).contiguous()
    plan = _shared(last[-1])
    return (
        _OPS.grouped_matmul(grad, w.mT, ends, None, plan) if needs[0] else None,
        _OPS.grouped_weight_gradient(x, grad, ends, None, plan) if needs[1] else None,
    )


def _quantized_matmul(needs: Any, grad: Any, x: Any, words: Any, *others: Any) -> Sequence[Any]:
    """Only that of `x`, as for adapters on frozen weights."""
    scales, zeros, zero, _, bits, k, group, _, options = others
    planes = [words >> shift & (1 << bits) - 1 for shift in range(0, 16, bits)]
    levels = torch.stack(planes, 1).transpose(2, 3).flatten(0, 2)[:k].unflatten(0, (-1, group))
    centred = levels - (zero if zeros is None else zeros[:, None].float())
    weights = (centred.to(scales.dtype) * scales[:, None]).to(x.dtype).flatten(0, 1)
    return _operand_gradients((needs[0], False), grad, x, weights, options)[:1]


def _mean(x: Any) -> Any:
    return x.mean(-1, keepdim=True)


def _norm_gradients(grad: Any, x: Any, weight: Any, eps: float) -> tuple[Any, Any]:
    """Of `x / sqrt(mean(x * x) + eps) * weight`, for `x` in f32."""
    scale = (_mean(x * x) + eps).rsqrt()
    normed = x * scale
    weighted = grad.float() if weight is None else grad.float() * weight
    return (weighted - normed * _mean(weighted * normed)) * scale, _rows(grad * normed).sum(0)


def _rms_norm(needs: Any, grad: Any, of_sum: Any, x: Any, *others: Any) -> Sequence[Any]:
    weight, eps, residual, sum_dtype, *_ = others
    total = x.float() if residual is None else x.float() + residual
    of_x, of_weight = _norm_gradients(grad, total, weight, eps)
    if sum_dtype is not None:
        of_x = of_x + of_sum
    return of_x, of_weight, None, of_x


def _layer_norm(needs: Any, grad: Any, x: Any, weight: Any, *others: Any) -> Sequence[Any]:
    _, eps, *_ = others
    of_centred, of_weight = _norm_gradients(grad, x.float() - _mean(x.float()), weight, eps)
    return of_centred - _mean(of_centred), of_weight, _rows(grad.float()).sum(0)


def _softmax(needs: Any, grad: Any, x: Any, *_: Any) -> Sequence[Any]:
    weights = x.float().softmax(-1)
    return [weights * (grad - (grad * weights).sum(-1, keepdim=True))]


_GRADIENTS: dict[str, Callable[..., Sequence[Any]]] = {
    "matmul": _matmul,
    "attention": attention_gradients,
    "gated_matmul": _gated_matmul,
    "grouped_matmul": _grouped_matmul,
    "quantized_matmul": _quantized_matmul,
    "rms_norm": _rms_norm,
    "layer_norm": _layer_norm,
    "softmax": _softmax,
}


def _save(name: str, ctx: Any, inputs: Sequence[Any], output: Any) -> None:
    if name == "attention":  # It also takes its results, and None for a gradient that is zero.
        ctx.set_materialize_grads(False)
    leaves, ctx.layout = tree_flatten((*inputs, *(output if name == "attention" else ())))
    ctx.others = [None if torch.is_tensor(each) else each for each in leaves]
    ctx.save_for_backward(*(each if torch.is_tensor(each) else None for each in leaves))
    ctx.needs = tree_map(lambda each: torch.is_tensor(each) and each.requires_grad, tuple(inputs))


def _backward(name: str, ctx: Any, *grads: Any) -> tuple[Any, ...]:
    pairs = zip(ctx.saved_tensors, ctx.others, strict=True)
    saved = tree_unflatten(
        [other if tensor is None else tensor for tensor, other in pairs], ctx.layout
    )
    found = _GRADIENTS[name](ctx.needs, *grads, *saved) if name in _GRADIENTS else ()

    def finished(number: int, need: Any, given: Any, gradient: Any) -> Any:
        if isinstance(need, list):
            return list(map(partial(finished, number), need, given, gradient))
        if need and gradient is None:
            parameter = getattr(_OPS, name).default._schema.arguments[number].name
            grad = next(each for each in grads if each is not None)
            return missing_gradient(grad, given.shape, given.dtype, f"{parameter} of {name}")
        return gradient.to(given.dtype) if need else None

    padded = (*found, *[None] * len(ctx.needs))
    return tuple(map(finished, range(len(ctx.needs)), ctx.needs, saved, padded))


def register() -> None:
    for name, operator in OPERATORS.items():
        operator.register_autograd(partial(_backward, name), setup_context=partial(_save, name))
