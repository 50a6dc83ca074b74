"""PyTorch's fused attentions as product, softmax and product, which fusion makes one kernel."""

from math import inf
from typing import Any

from xdsl.dialects.builtin import AnyFloat, bf16, f16, f32, i32

from lowtools.torch.compiler.function import FunctionWriter, TensorValue, position
from lowtools.torch.compiler.scalars import Scalar
from lowtools.torch.compiler.sizes import NoLowering, Shape

ATTENTIONS = tuple(
    f"_scaled_dot_product_{name}"
    for name in (
        "flash_attention",
        "efficient_attention",
        "cudnn_attention",
        "flash_attention_for_cpu",
    )
)
_HEAD_DIMS = (16, 32, 64, 128, 256)


def lower_attention(
    code: FunctionWriter,
    query: TensorValue,
    key: TensorValue,
    value: TensorValue,
    dropout_p: float,
    is_causal: bool,
    scale: float | None,
    attn_bias: TensorValue | None = None,
    attn_mask: TensorValue | None = None,
    **_: Any,
) -> TensorValue:
    """The op's first result."""
    _check(query, key, value, dropout_p, is_causal)
    batch, heads, queries, head_dim = query.shape
    _, groups, keys, value_dim = value.shape
    rows = batch, groups, heads // groups, queries
    factor = head_dim**-0.5 if scale is None else scale
    # The loops are the batch, key head, head among those that share it, query, column and sum.
    q = code.reshaped(query, (*rows, head_dim)), [0, 1, 2, 3, 5]
    scores = code.reduced([q, (key, [0, 1, 4, 5])], (*rows, keys), f32, 0, _multiply_add)
    scores = code.mapped(lambda x: x * factor, scores)
    if (bias := attn_bias or attn_mask) is not None:
        bias = _by_groups(code, bias, rows)
        scores = code.mapped(lambda x, addend: x + addend.to(f32), scores, bias)
    if is_causal:
        scores = code.mapped(_hide_later_keys, scores)
    peaks = _along_keys(code, scores, -inf, Scalar.maximum)
    powers = code.mapped(_power, scores, peaks)
    weights = code.mapped(Scalar.__truediv__, powers, _along_keys(code, powers, 0, Scalar.__add__))
    p = code.converted(weights, value.element), [0, 1, 2, 3, 5]
    out = code.reduced([p, (value, [0, 1, 5, 4])], (*rows, value_dim), f32, 0, _multiply_add)
    if bias is not None:  # A query whose keys are all hidden gives zeros.
        most = _along_keys(code, bias, -inf, Scalar.maximum)
        out = code.mapped(lambda x, peak: peak.compare("ne", -inf).select(x, 0), out, most)
    return code.reshaped(code.converted(out, query.element), (batch, heads, queries, value_dim))


def _check(q: TensorValue, k: TensorValue, v: TensorValue, dropout: float, causal: bool) -> None:
    if dropout:
        raise NoLowering("it has dropout")
    if q.element not in (f16, bf16):
        raise NoLowering("its operands are not f16 or bf16")
    if q.shape[3] not in _HEAD_DIMS or v.shape[3] not in _HEAD_DIMS:
        raise NoLowering(f"a head's dimension is not among {_HEAD_DIMS}")
    if not all(isinstance(each.shape[1], int) for each in (q, k)) or k.shape[:3] != v.shape[:3]:
        raise NoLowering("its number of heads is not static, or not that of its keys")
    if q.shape[0] != k.shape[0]:
        raise NoLowering("its batches broadcast")
    if causal and q.shape[2] != k.shape[2]:  # PyTorch's kernels differ in how they align it.
        raise NoLowering("its causal mask is not square")


def _multiply_add(a: Scalar, b: Scalar, total: Scalar) -> Scalar:
    return total + a * b


def _power(score: Scalar, peak: Scalar) -> Scalar:
    return (score - peak).apply("exp")


def _hide_later_keys(score: Scalar) -> Scalar:
    query, key = (position(score.block, loop).to(i32) for loop in (3, 4))
    return key.compare("le", query).select(score, -inf)


def _along_keys(code: FunctionWriter, source: TensorValue, first: float, step: Any) -> TensorValue:
    total = code.reduced([(source, range(5))], source.shape[:4], f32, first, step)
    return code.reshaped(total, (*total.shape, 1))


def _by_groups(code: FunctionWriter, bias: TensorValue, rows: Shape) -> TensorValue:
    if not isinstance(bias.element, AnyFloat):
        raise NoLowering("its mask is not added")
    batch, heads, *matrix = (1, 1, 1, 1, *bias.shape)[-4:]
    return code.reshaped(bias, (batch, *((1, 1) if heads == 1 else rows[1:3]), *matrix))
