"""The calls of `lowtools.attention` that a `tile.attention` can state."""

from collections.abc import Hashable, Mapping
from functools import lru_cache
from math import gcd
from typing import Any

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, ModuleOp, StridedLayoutAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region

from lowdialect.abi import ArrayView
from lowdialect.dtypes import size_of
from lowdialect.errors import Error
from lowdialect.locking import serialized
from lowdialect.tile.attention import OPERANDS, AttentionOp, AttentionOptions, check_shapes
from lowdialect.tile.elements import element_type
from lowtools.runtime.arrays import HOST, Placement, common_device, empty_like, fingerprint
from lowtools.runtime.gpus import device
from lowtools.runtime.kernel import Kernel, compile
from lowtools.runtime.keywords import Options, frozen

_DEFAULT_TARGET = "sm_90a"
_ALIGNMENT = 16


def run_plain(
    q: Any,
    k: Any,
    v: Any,
    out: Any,
    causal: bool,
    scale: float | None,
    target: str | None,
    options: Mapping[str, Any],
) -> Any:
    inputs = _kind(q, "q"), _kind(k, "k"), _kind(v, "v")
    if out is None:
        out = empty_like(q, tuple(inputs[0].shape))
    kernel = _kernel_for((*inputs, _kind(out, "out")), causal, scale, target, frozen(options))
    kernel.launch((q, k, v, out), None)
    return out


def _kind(array: Any, name: str) -> Placement:
    """What the kernel depends on: of the address, only its alignment."""
    ordinal, address, dtype, shape, strides = fingerprint(array, name)
    return Placement(ordinal, address % _ALIGNMENT, dtype, shape, strides)


@lru_cache(maxsize=4096)
def _kernel_for(
    arrays: tuple[Placement, ...],
    causal: bool,
    scale: float | None,
    target: str | None,
    options: Options,
) -> Kernel:
    views = [array.view() for array in arrays]
    check_shapes([view.shape for view in views])
    known: dict[str, Hashable] = {"target": target or _DEFAULT_TARGET}
    known["align"] = tuple(gcd(view.address, _ALIGNMENT) for view in views)
    if (ordinal := common_device(arrays)) != HOST:
        gpu = device(ordinal)
        known["target"] = target or gpu.target
        known |= gpu.options
    # Arrays with aligned rows share one kernel for all batches, lengths and strides.
    is_general = all(map(_is_plain, views))
    types = tuple(
        _memref(*each, is_general=is_general) for each in zip(OPERANDS, views, strict=True)
    )
    return _compiled(types, AttentionOptions(causal, scale), tuple((known | dict(options)).items()))


@lru_cache(maxsize=256)
@serialized
def _compiled(
    types: tuple[MemRefType, ...], attending: AttentionOptions, options: Options
) -> Kernel:
    body = Block(arg_types=types)
    for argument, name in zip(body.args, OPERANDS, strict=True):
        argument.name_hint = name
    body.add_ops([AttentionOp(body.args, attending), ReturnOp()])
    given: dict[str, Any] = dict(options)
    try:
        return compile(ModuleOp([FuncOp("attention", (types, ()), Region(body))]), **given)
    except Error as error:
        raise Error(error.message) from None  # The user never saw the source that it points into.


def _is_plain(view: ArrayView) -> bool:
    """Whether it has elements, in contiguous and aligned rows."""
    steps = zip(view.shape[:-1], view.strides, strict=False)
    pitches = (stride * size_of(view.dtype) for size, stride in steps if size > 1)
    is_aligned = gcd(view.address, *pitches) % _ALIGNMENT == 0
    return view.strides[-1] == 1 and is_aligned and 0 not in view.shape


def _memref(name: str, view: ArrayView, *, is_general: bool) -> MemRefType:
    size_of(view.dtype)
    if min(view.strides) < 0:
        raise Error(f"{name} has negative strides; copy it")
    steps = zip(view.shape, view.strides, strict=True)
    if name == "out" and all(view.shape) and any(size > 1 and not step for size, step in steps):
        raise Error("out has a stride of 0, so its elements overlap; give it its own memory")
    element = element_type(view.dtype)
    if not is_general:
        return MemRefType(element, view.shape, StridedLayoutAttr(view.strides))
    shape = DYNAMIC_INDEX, view.shape[1], DYNAMIC_INDEX, view.shape[3]
    return MemRefType(element, shape, StridedLayoutAttr([None, None, None, 1]))
