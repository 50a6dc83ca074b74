"""Saying that a gradient is missing, and only once it is asked for.

`torch.compile` traces a backward pass that may never run, so the error must come from an operator.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from lowdialect.errors import Error

_HINT = "detach those tensors, or give the call a torch.autograd.Function"


def _refuse(grad: Any, shape: Sequence[int], dtype: Any, what: str) -> Any:
    raise Error(f"{what} has no gradient, but the backward pass needs one; {_HINT}")


_missing = torch.library.custom_op(
    "lowdialect::missing_gradient",
    _refuse,
    mutates_args=(),
    schema="(Tensor grad, SymInt[] shape, ScalarType dtype, str what) -> Tensor",
)
_missing.register_fake(lambda grad, shape, dtype, what: grad.new_empty(shape, dtype=dtype))


def missing_gradient(grad: Any, shape: Sequence[int], dtype: Any, what: str) -> Any:
    """Stands for a gradient of this shape and type. Computing it raises an `Error`."""
    return _missing(grad.detach(), shape, dtype, what)


def _remember_sources(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
    _, sources, ctx.what = inputs
    ctx.kinds = [(each.shape, each.dtype) for each in sources]


def _backward(ctx: Any, grad: Any) -> tuple[Any, ...]:
    return None, [missing_gradient(grad, shape, x, ctx.what) for shape, x in ctx.kinds], None


_derived = torch.library.custom_op(
    "lowdialect::derived_from",
    lambda value, sources, what: value.clone(),
    mutates_args=(),
    schema="(Tensor value, Tensor[] sources, str what) -> Tensor",
)
_derived.register_fake(lambda value, sources, what: torch.empty_like(value))
_derived.register_autograd(_backward, setup_context=_remember_sources)


def mark_derived(written: Sequence[Any], read: Sequence[Any], what: str) -> None:
    """Tell autograd that a kernel made `written` from all these tensors, in a way it cannot see.

    A leaf that is updated in place stays a leaf, as under an optimizer.
    """
    if not torch.is_grad_enabled():
        return
    marked = [x for x in written if x.is_floating_point() and not _is_tracked_leaf(x)]
    if sources := [each for each in (*read, *marked) if each.requires_grad]:
        for tensor, value in [(x, _derived(x.detach(), sources, what)) for x in marked]:
            tensor.copy_(value)


def _is_tracked_leaf(tensor: Any) -> bool:
    return bool(tensor.requires_grad and tensor.is_leaf)


def overwrite(out: Any, result: Any) -> None:
    """As PyTorch's in-place ops do, but a leaf takes a result that needs no gradient."""
    (out.detach() if _is_tracked_leaf(out) and not result.requires_grad else out).copy_(result)


def check_no_tangent(tensor: Any, name: str) -> None:
    """An operator would drop the tangent of forward-mode differentiation in silence."""
    if forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None:
        raise Error(f"{name} has a tangent, but there are no forward-mode gradients")
