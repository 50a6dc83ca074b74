"""Kernels of the tile language, and those of `lowtools.compile`, as one operator that writes.

Which arguments a kernel writes shows only once it is traced. So Dynamo leaves a call whole, and the
call becomes the operator when it is run on fake tensors.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from lowdialect.abi import ArrayView, Given
from lowdialect.dtypes import dtype_name
from lowdialect.errors import Error
from lowtools.arguments import wrong_type
from lowtools.language.arguments import NUMBERS, check_dtype
from lowtools.runtime.arrays import using_stream
from lowtools.runtime.dispatch import NAMED_KERNELS
from lowtools.torch.host import hosted, torch_dtype
from lowtools.torch.no_gradient import check_no_tangent, mark_derived
from lowtools.torch.settings import constants_text, options_text, settings_of

_SCHEMA = (
    "(str name, str kinds, Tensor(a!)[] written, Tensor[] read, SymInt[] integers, float[] floats, "
    "str constants, str options) -> ()"
)
_KINDS = "wrif"
"""A letter for each of those four lists. `kinds` has one for each of the kernel's arguments."""
_UNKNOWN_SIZE = 64

_in_graphs: dict[str, Any] = {}
"""A graph may outlive the variable that held its kernel."""


class KernelOperator:
    """What Dynamo sees of a kernel in the tile language."""

    def __init__(self, name: str, options: dict[str, Any]) -> None:
        self._name = name
        self._options = options

    def options(self, *, tune: Any = None, **options: Any) -> KernelOperator:
        tuning = {} if tune is None else {"tune": tune}
        return KernelOperator(self._name, {**self._options, **options, **tuning})

    def __call__(self, /, *arguments: Any, **keywords: Any) -> None:
        arrays = {key: each for key, each in keywords.items() if isinstance(each, torch.Tensor)}
        constants = {key: each for key, each in keywords.items() if key not in arrays}
        plan = options_text(**self._options)
        _call_tile_kernel(self._name, constants_text(**constants), plan, list(arguments), arrays)


def _call_tile_kernel(
    name: str, constants: str, options: str, positional: list[Any], arrays: dict[str, Any]
) -> None:
    kernel = _named(name)
    arguments, bound = kernel.bound(positional, {**settings_of(constants), **arrays})
    given = _as_given(arguments)
    for number, each in enumerate(given):
        if isinstance(each, ArrayView):
            check_dtype(each, f"argument {number}")
    _launch(name, arguments, kernel.written(given, bound), constants_text(**bound), options)


def call_compiled(name: str, arguments: list[Any], grid: Any, stream: int | None) -> Any:
    """A call of a `Kernel`. If that allocates, the graph is made for these sizes."""
    tensors = [each for each in arguments if isinstance(each, torch.Tensor)]
    allocated, written, returned = _named(name).effects(_as_given(arguments))
    for tensor in tensors if allocated else ():
        list(map(int, tensor.shape))  # A guard on each.
    with using_stream(tensors[0], stream):
        new = (tensors[0].new_empty(shape, dtype=torch_dtype(dtype)) for shape, dtype in allocated)
        every = [*arguments, *new]
        _launch(name, every, written, options_text(grid=grid), "")
    results = tuple(every[place] for place in returned)
    return results[0] if len(results) == 1 else results or None


def _named(name: str) -> Any:
    if (kernel := NAMED_KERNELS.get(name)) is None:
        raise Error(f"there is no kernel {name}; define it before you run a graph that calls it")
    return kernel


def _as_given(arguments: Sequence[Any]) -> list[Given]:
    """With the sizes of the example that is traced, and no guard on them."""

    def example(size: Any) -> Any:
        if not isinstance(size, torch.SymInt | torch.SymFloat):
            return size
        return _UNKNOWN_SIZE if size.node.hint is None else size.node.pytype(size.node.hint)

    def given(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            if type(number := example(value)) not in NUMBERS:
                raise wrong_type("an argument", value, "a PyTorch tensor, an int or a float")
            return number
        shape, strides = (tuple(map(example, each)) for each in (value.shape, value.stride()))
        return ArrayView(0, dtype_name(value.dtype), shape, strides)

    return list(map(given, arguments))


def _launch(
    name: str, arguments: Sequence[Any], written: Sequence[int], constants: str, options: str
) -> None:
    lists: dict[str, list[Any]] = {kind: [] for kind in _KINDS}
    kinds = ""
    for number, each in enumerate(arguments):
        if isinstance(each, torch.Tensor):
            check_no_tangent(each, f"argument {number}")
            kinds += "w" if number in written else "r"
        else:
            is_float = isinstance(each, torch.SymFloat) or NUMBERS.get(type(each)) == "f32"
            kinds += "f" if is_float else "i"
        lists[kinds[-1]].append(float(each) if kinds[-1] == "f" else each)
    if torch.compiler.is_compiling():
        _in_graphs[name] = _named(name)
    detached = ([each.detach() for each in lists[kind]] for kind in "wr")
    torch.ops.lowdialect.kernel(name, kinds, *detached, lists["i"], lists["f"], constants, options)
    mark_derived(lists["w"], lists["r"], f"the kernel {name}")


def _run(name: str, kinds: str, *others: Any) -> None:
    *lists, constants, options = others
    waiting = {kind: iter(each) for kind, each in zip(_KINDS, lists, strict=True)}
    arguments = [hosted(next(waiting[kind]), f"argument {n}") for n, kind in enumerate(kinds)]
    if options:
        _named(name).options(**settings_of(options)).launch(arguments, settings_of(constants))
    else:  # A `Kernel` is finished, and has only a grid.
        _named(name).launch(tuple(arguments), settings_of(constants).get("grid"))


def register() -> None:
    operator = torch.library.custom_op(
        "lowdialect::kernel", _run, mutates_args=("written",), schema=_SCHEMA
    )
    operator.register_fake(lambda *arguments: None)
    torch.compiler.allow_in_graph([_call_tile_kernel, call_compiled])
