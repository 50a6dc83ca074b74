"""`lowtools.matmul`: describes its arrays as a source function, and runs the kernel for that.

M is left to the launch. The planner is told roughly what it is, so a new M compiles nothing
unless it calls for a plan that has not been compiled yet.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Executor
from functools import lru_cache
from math import gcd
from typing import Any, NamedTuple

import numpy as np

from lowdialect.algorithms.integers import round_up
from lowdialect.dtypes import dtype_name, size_of
from lowdialect.errors import Error
from lowtools.cuda.arrays import (
    HOST,
    Placement,
    common_device,
    current_stream,
    empty_like,
    fingerprint,
    placement_of,
)
from lowtools.cuda.driver import device
from lowtools.cuda.launch import PreparedLaunch
from lowtools.kernel import compile
from lowtools.layers import Term, layer_source
from lowtools.planned import Options, loaded_kernels, plan

_DEFAULT_TARGET = "sm_90a"
_ALIGNMENT = 16
_BATCH_AXES = "bcdefgh"
_RESULT_TYPES = ("f32", "f16", "bf16")
_REMEMBERED_LAUNCHES = 4096

_launches: dict[Hashable, PreparedLaunch] = {}
_simulated = lru_cache(maxsize=64)(compile)


def matmul(
    a: Any,
    b: Any,
    out: Any = None,
    target: str | None = None,
    *,
    bias: Any = None,
    activation: str | None = None,
    scale: Any = None,
    tune: bool | Executor = False,
    **options: Any,
) -> Any:
    """`activation(a @ b * scale + bias)`, summed in f32 and rounded once.

    Leading axes are batches. They, `bias` and `scale` (an array, or a tuple of arrays) broadcast as
    in NumPy. The strides give the layout, so pass `w.T` for weights stored N x K. Without `out`,
    the result has `a`'s type, or bf16 for 8-bit operands.

    NumPy arrays run in the simulator; PyTorch and CuPy arrays run on their GPU. `options` are those
    of `low-compile`, and `tune` is as for `lowtools.compile`.
    """
    lhs, rhs = fingerprint(a), fingerprint(b)
    if out is None:
        out = empty_like(a, *_result(lhs[3], rhs[3], lhs[2]))
    scales = () if scale is None else scale if isinstance(scale, tuple) else (scale,)
    extras = (*scales, bias) if bias is not None else scales
    frozen = _frozen(options) if options else ()
    stream = current_stream(a, lhs[0])
    core = lhs, rhs, fingerprint(out), stream, target, len(scales), activation, frozen, not tune
    if (launch := _launches.get(key := (*core, *map(fingerprint, extras)))) is None:
        placements = [placement_of(array) for array in (a, b, out, *extras)]
        names = ("a", "b", "out", *(f"scale{n}" for n in range(len(scales))), "bias")
        call = _Call([*map(_Operand, names, placements)], target, activation, frozen)
        if 0 in placements[2].shape:
            return out
        try:
            if call.ordinal == HOST:
                call.simulate([a, b, out, *extras], tune)
                return out
            launch = call.prepare(stream, tune)
        except Error as error:
            raise Error(error.message) from None  # The user never saw the source it points into.
        if len(_launches) >= _REMEMBERED_LAUNCHES:
            _launches.clear()
        _launches[key] = launch
    launch(a)
    return out


def _frozen(options: dict[str, Any]) -> Options:
    return tuple((key, _hashable(value)) for key, value in options.items())


def _hashable(value: Any) -> Hashable:
    if isinstance(value, list | np.ndarray):
        return tuple(map(str, np.ravel(np.array(value, object))))
    return value if isinstance(value, Hashable) else str(value)


@lru_cache(maxsize=1024)
def _result(
    lhs: Sequence[int], rhs: Sequence[int], dtype: object
) -> tuple[tuple[int, ...], str | None]:
    return _product_shape(lhs, rhs), "bf16" if dtype_name(dtype).startswith("f8") else None


def _product_shape(lhs: Sequence[int], rhs: Sequence[int]) -> tuple[int, ...]:
    try:
        if min(len(lhs), len(rhs)) >= 2 and lhs[-1] == rhs[-2]:
            has_batches = len(lhs) + len(rhs) > 4
            batches = np.broadcast_shapes(lhs[:-2], rhs[:-2]) if has_batches else ()
            return (*batches, lhs[-2], rhs[-1])
    except ValueError:
        pass
    raise Error(f"cannot multiply shapes {list(lhs)} and {list(rhs)}")


class _Operand(NamedTuple):
    name: str
    placement: Placement


class _Call:
    def __init__(
        self,
        operands: Sequence[_Operand],
        target: str | None,
        activation: str | None,
        options: Options,
    ) -> None:
        self.operands, self.activation, self.options = operands, activation, options
        lhs, rhs, out = (operand.placement for operand in operands[:3])
        self.ordinal = common_device(tuple(operand.placement for operand in operands))
        self.target = target or (
            _DEFAULT_TARGET if self.ordinal == HOST else device(self.ordinal).target
        )
        if tuple(out.shape) != (shape := _product_shape(lhs.shape, rhs.shape)):
            raise Error(f"out has shape {list(out.shape)}, but the product has {list(shape)}")
        if len(shape) - 2 > len(_BATCH_AXES):
            raise Error(f"a product has at most {len(_BATCH_AXES)} batch axes; reshape the arrays")
        self._check_types([dtype_name(operand.placement.dtype) for operand in operands])
        self.batches = _BATCH_AXES[: len(shape) - 2]
        self.sizes = dict(zip(self.batches + "mnk", (*shape, lhs.shape[-1]), strict=True))

    def _check_types(self, dtypes: Sequence[str]) -> None:
        if dtypes[0] != dtypes[1] and not all(dtype.startswith("f8") for dtype in dtypes[:2]):
            raise Error(f"a holds {dtypes[0]} but b holds {dtypes[1]}; give both one type")
        for operand, dtype in zip(self.operands, dtypes, strict=True):
            if dtype not in _RESULT_TYPES and not (operand.name in "ab" and dtype.startswith("f8")):
                raise Error(f"{operand.name} holds {dtype}; use f32, f16 or bf16")

    def _kept_axes(self, operand: _Operand) -> dict[int, str]:
        """The letter of each axis along which the array varies."""
        name, shape, strides = operand.name, operand.placement.shape, operand.placement.strides
        own = {"a": "mk", "b": "kn", "out": "mn"}.get(name, "")
        letters, kept = self.batches + (own or "mn"), {}
        if min(strides, default=0) < 0:
            raise Error(f"{name} has negative strides; copy it")
        for axis, size in enumerate(shape):
            letter = letters[axis - len(shape)] if len(shape) <= len(letters) else ""
            if not letter or size not in (1, self.sizes[letter]):
                wanted = [self.sizes[letter] for letter in letters]
                raise Error(f"{name} has shape {list(shape)}, which does not broadcast to {wanted}")
            if name == "out" and size > 1 and not strides[axis]:
                raise Error(
                    "out has a stride of 0, so its elements overlap; give it its own memory"
                )
            if letter in own or (size != 1 and (strides[axis] or not size)):
                kept[axis] = letter
        return kept

    def _describe(self, operand: _Operand) -> tuple[Term, Placement, int]:
        """The argument, where it lies, and its alignment."""
        kept, whole = self._kept_axes(operand), operand.placement
        axes, dtype = "".join(kept.values()), dtype_name(whole.dtype)
        shape, strides = (
            [numbers[axis] for axis in kept] for numbers in (whole.shape, whole.strides)
        )
        placement = whole._replace(shape=tuple(shape), strides=tuple(strides))
        if "m" not in axes:
            return (
                Term(operand.name, dtype, axes, tuple(shape), tuple(strides)),
                placement,
                whole.address,
            )
        m = axes.index("m")
        if shape[m] <= 1 and m < len(axes) - 1:
            strides[m] = shape[-1] * strides[-1]  # It means nothing, so make it the usual one.
        # A stride that steps over all of M changes with M.
        moves = [n != m and (strides[n], -n) > (strides[m], -m) for n in range(len(axes))]
        steps = [stride for stride, does in zip(strides, moves, strict=True) if does]
        term = Term(
            operand.name,
            dtype,
            axes,
            tuple(
                None if letter == "m" else size for letter, size in zip(axes, shape, strict=True)
            ),
            tuple(None if does else stride for stride, does in zip(strides, moves, strict=True)),
        )
        row_length = shape[m] * (strides[m] == 1 and 1 not in strides[m + 1 :])
        return term, placement, gcd(whole.address, size_of(dtype) * gcd(row_length, *steps))

    def _planned(self, tune: bool | Executor) -> tuple[str, Sequence[Placement]]:
        terms, placements, alignments = zip(*map(self._describe, self.operands), strict=True)
        m, n, k = (self.sizes[letter] for letter in "mnk")
        known: dict[str, Hashable] = {
            "target": self.target,
            "align": tuple(gcd(each, _ALIGNMENT) for each in alignments),
            "expect": (round_up(m, 16 if m <= 256 else 64), n, k),
        }
        if self.ordinal != HOST:
            gpu = device(self.ordinal)
            known |= {"compute_units": gpu.compute_units, "shared_bytes": gpu.shared_bytes}
        elif tune:
            raise Error("tuning times kernels on a GPU, so it takes no NumPy arrays")
        source, options = (
            layer_source(terms, self.activation),
            tuple((known | dict(self.options)).items()),
        )
        if not tune:
            return plan(source, options), placements
        from lowtools.tuning import tuned_plan

        return tuned_plan(source, options, tune, self.ordinal), placements

    def simulate(self, arrays: Sequence[Any], tune: bool | Executor) -> None:
        run: Callable[..., object] = _simulated(self._planned(tune)[0])
        views = []
        for array, kept in zip(arrays, map(self._kept_axes, self.operands), strict=True):
            views.append(
                array[*(slice(None) if axis in kept else 0 for axis in range(array.ndim)), ...]
            )
        run(*views)

    def prepare(self, stream: int, tune: bool | Executor) -> PreparedLaunch:
        planned, placements = self._planned(tune)
        (kernel,) = loaded_kernels(planned, self.ordinal)
        assert kernel.abi is not None
        return PreparedLaunch(kernel, kernel.abi.bind([p.view() for p in placements]), stream)
