"""`lowtools.matmul`: describes its arrays as a source function, and runs the kernel for that.

M is left to the launch, and at most eight kernels serve all its values.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import cached_property, lru_cache
from itertools import repeat
from math import gcd
from numbers import Integral
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from lowdialect.dtypes import dtype_name
from lowdialect.errors import Error
from lowtools import text
from lowtools.arguments import check_type
from lowtools.ops.matmul_plans import options_for, options_up_to
from lowtools.ops.matmul_source import layer_source
from lowtools.ops.operands import ALIGNMENT, Operand, describe, product_shape, with_one_row
from lowtools.runtime.arrays import (
    HOST,
    common_device,
    current_stream,
    empty_like,
    fingerprint,
    is_array,
    placement_of,
    scalar_like,
)
from lowtools.runtime.kernel import compile
from lowtools.runtime.keywords import Options, as_number, as_tuner, frozen
from lowtools.runtime.launch import PreparedLaunch
from lowtools.runtime.memo import remember
from lowtools.runtime.planned import device_options, loaded_kernels, plan, size_bucket
from lowtools.runtime.tensors import is_torch, mark_written, resolved
from lowtools.runtime.workers import build_all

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

    Leading axes are batches. They, `bias` and `scale` (numbers or arrays; `scale` may be a tuple
    of them) broadcast as in NumPy, and an operand with one axis is a vector. The strides give the
    layout, so pass `w.T` for weights stored N x K. Without `out`, the result has `a`'s type, or
    bf16 for 8-bit operands. `out` may also be the bias or a scale, or hold fp8. Products of i8 are
    summed in i32, which with no `scale` is also the result's type.

    NumPy arrays run in the simulator; PyTorch and CuPy arrays run on their GPU. `options` are those
    of `low-compile`, and `tune` is as for `lowtools.compile`.
    """
    if activation is not None or target is not None:
        _check_names(activation, target)
    if tune is not False:
        tune = as_tuner(tune)
    try:
        lhs = fingerprint(a, "a")
        rhs = fingerprint(b, "b")
    except Error:  # A lazily negated view is rare, so only a refusal pays for the search.
        lhs = fingerprint(a := resolved(a), "a")
        rhs = fingerprint(b := resolved(b), "b")
    if not (is_given := out is not None):
        out = empty_like(a, *_result(lhs[3], rhs[3], lhs[2], scale is None))
    extras = {} if scale is None and bias is None else _extras(a, scale, bias)
    given = frozen(options) if options else ()
    stream = current_stream(a, lhs[0])
    key: Hashable = lhs, rhs, fingerprint(out, "out"), stream, target, activation, given, not tune
    if extras:
        key = key, *extras, *map(fingerprint, extras.values(), extras)
    if (launch := _launches.get(key)) is None:
        call = _Call({"a": a, "b": b, "out": out, **extras}, target, activation, given)
        if 0 in call.operands[2].placement.shape:
            return out
        try:
            if call.ordinal == HOST:
                call.simulate(tune)
                return out
            launch = call.prepare(stream, tune)
        except Error as error:
            raise Error(error.message) from None  # The user never saw the source it points into.
        remember(_launches, key, launch, _REMEMBERED_LAUNCHES)
    launch(a)
    if is_given:
        mark_written(out)
    return out


def precompile_matmul(
    a: Any,
    b: Any,
    out: Any = None,
    target: str | None = None,
    *,
    bias: Any = None,
    activation: str | None = None,
    scale: Any = None,
    max_rows: int = 8192,
    executor: Executor | None = None,
    **options: Any,
) -> int:
    """Build every kernel that calls of `matmul` like this one need, for any M up to `max_rows`.

    Only the arrays' types and layouts matter, and nothing runs. Pass two rows or more, since one
    shows neither its pitch nor which scales and biases vary along M. The kernels compile at once,
    each in a process of its own or else on `executor`. Gives their number.
    """
    _check_names(activation, target)
    check_type("max_rows", max_rows, Integral, "a whole number")
    check_type("executor", executor, Executor | None, "an Executor or None")
    if max_rows < 1:
        raise Error(f"max_rows={max_rows} must be positive")
    if "tune" in options:
        raise Error("tuning is for one size, so precompile_matmul takes no tune; call matmul")
    a, b, out, bias, scale = map(_as_run, (a, b, out, bias, scale))
    if out is None:
        lhs = fingerprint(a, "a")
        out = empty_like(a, *_result(lhs[3], fingerprint(b, "b")[3], lhs[2], scale is None))
    arrays = {"a": a, "b": b, "out": out, **_extras(a, scale, bias)}
    call = _Call(arrays, target, activation, frozen(options))
    if 0 in call.operands[2].placement.shape:
        raise Error("the result is empty, so it shows no layout; pass arrays with some rows")
    try:
        return call.build_ahead(int(max_rows), executor)
    except Error as error:
        raise Error(error.message) from None


def _as_run(given: Any) -> Any:
    """A tensor on the CPU stands for the NumPy array that the simulator would get."""
    if isinstance(given, tuple):
        return tuple(map(_as_run, given))
    if not is_torch(given):
        return given
    from lowtools.torch.host import hosted

    return hosted(resolved(given))


def _check_names(activation: str | None, target: str | None) -> None:
    check_type("activation", activation, str | None, "a str or None")
    check_type("target", target, str | None, "a str or None")


def _extras(like: Any, scale: Any, bias: Any) -> dict[str, Any]:
    """The scales and then the bias, by name."""
    if isinstance(scale, tuple):
        named = {f"scale{n}": each for n, each in enumerate(scale)}
    else:
        named = {} if scale is None else {"scale": scale}
    if bias is not None:
        named["bias"] = bias
    for name, value in named.items():
        if is_array(value):
            named[name] = resolved(value)
        else:  # A number goes in an array, so that a new value compiles nothing.
            named[name] = scalar_like(like, as_number(name, value, "a number or an array"))
    return named


@lru_cache(maxsize=1024)
def _result(
    lhs: Sequence[int], rhs: Sequence[int], dtype: object, is_unscaled: bool
) -> tuple[tuple[int, ...], str | None]:
    name = dtype_name(dtype)
    if name == "i8" and is_unscaled:
        return product_shape(lhs, rhs), "i32"
    return product_shape(lhs, rhs), "bf16" if name == "i8" or name.startswith("f8") else None


class _Call:
    """One call of `matmul`: its arrays, target and options, from which a kernel follows."""

    def __init__(
        self, arrays: dict[str, Any], target: str | None, activation: str | None, options: Options
    ) -> None:
        self.arrays = arrays
        self.activation = activation
        self.options = options
        placements = {name: placement_of(array, name) for name, array in arrays.items()}
        self.ordinal = common_device(tuple(placements.values()))
        self.target = target
        self.operands, self.sizes = describe(placements)

    @property
    def _arguments(self) -> list[Operand]:
        return [operand for operand in self.operands if not operand.term.in_place]

    @cached_property
    def _source(self) -> ModuleOp:
        return layer_source([operand.term for operand in self.operands], self.activation)

    @cached_property
    def _options(self) -> Options:
        known = device_options(self.ordinal) | {
            "align": tuple(gcd(each.alignment, ALIGNMENT) for each in self._arguments)
        }
        if self.target:
            known["target"] = self.target
        return tuple((known | {k: v for k, v in self.options if v is not None}).items())

    @property
    def _is_for_one_size(self) -> bool:
        return bool({"expect", "rank"} & dict(self._options).keys())

    def _planned(self, tune: bool | Executor) -> str:
        m, n, k = (self.sizes[letter] for letter in "mnk")
        if not (tune or self._is_for_one_size):
            return plan(self._source, options_for(self._source, self._options, m))
        options = tuple(({"expect": (size_bucket(m), n, k)} | dict(self._options)).items())
        if not tune:
            return plan(self._source, options)
        if self.ordinal == HOST:
            raise Error("tuning times kernels on a GPU, so it takes no NumPy arrays")
        from lowtools.runtime.tuning import tuned_plan

        return tuned_plan(text.print_ir(self._source), options, tune, self.ordinal)

    def build_ahead(self, most_rows: int, executor: Executor | None) -> int:
        """Compile and load the kernels for every M up to `most_rows`. Gives their number."""
        if self._is_for_one_size:
            plans = [self._planned(tune=False)]
        else:
            one_row = _Call(self.arrays, self.target, self.activation, self.options)
            one_row.operands = with_one_row(self.operands, self.sizes)
            plans = list(dict.fromkeys([*one_row._plans_up_to(1), *self._plans_up_to(most_rows)]))
        if self.ordinal == HOST:
            return len(list(map(_simulated, plans)))
        for _ in build_all(plans, executor or True):
            pass  # Each is now in the disk cache.
        with ThreadPoolExecutor() as threads:  # The driver compiles PTX outside Python's lock.
            return len(list(threads.map(loaded_kernels, plans, repeat(self.ordinal))))

    def _plans_up_to(self, rows: int) -> list[str]:
        options = options_up_to(self._source, self._options, rows)
        return [plan(self._source, each) for each in options]

    def simulate(self, tune: bool | Executor) -> None:
        run: Callable[..., object] = _simulated(self._planned(tune))
        run(*(each.view_of(self.arrays[each.term.name]) for each in self._arguments))

    def prepare(self, stream: int, tune: bool | Executor) -> PreparedLaunch:
        (kernel,) = loaded_kernels(self._planned(tune), self.ordinal)
        assert kernel.abi is not None
        views = [operand.placement.view() for operand in self._arguments]
        return kernel.prepare(kernel.abi.bind(views), stream)
