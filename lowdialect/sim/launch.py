"""Running a kernel on NumPy arrays."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from lowdialect.abi import (
    Abi,
    ArrayArgument,
    ArrayView,
    BoundLaunch,
    Given,
    TensorMap,
    Value,
    Workspace,
    sizes_of,
)
from lowdialect.algorithms.integers import Triple
from lowdialect.diagnostics import OpError
from lowdialect.dtypes import dtype_name
from lowdialect.errors import Error
from lowdialect.limits import SIMULATED_PRODUCTS
from lowdialect.low import KernelDefOp
from lowdialect.signature import Signature
from lowdialect.sim.grid import Grid, Settings
from lowdialect.sim.memory import GlobalBuffer, GlobalMemory

_WIDEST_ALIGNMENT = 256


def view_of(array: NDArray[Any]) -> ArrayView:
    if any(stride % array.itemsize for stride in array.strides):
        raise Error(f"strides {array.strides} split elements; copy the array")
    strides = tuple(stride // array.itemsize for stride in array.strides)
    return ArrayView(array.ctypes.data, dtype_name(array.dtype), array.shape, strides)


def _views(arguments: Sequence[ArrayArgument], given: Sequence[Any]) -> list[Given]:
    """Numbers stay as they are, for the launch contract to check."""
    numbers = {index for index, argument in enumerate(arguments) if argument.is_number}
    return [x if index in numbers else view_of(_checked(x)) for index, x in enumerate(given)]


def check_products(kernel: KernelDefOp, products: int) -> None:
    """Refuse a matmul that would take too long to simulate.

    A persistent kernel's blocks are too long for their first few to warn of that.
    """
    if products > SIMULATED_PRODUCTS.value:
        refusal = SIMULATED_PRODUCTS.refusal(f"a product of {products} multiply-adds")
        raise OpError(kernel, f"{refusal}, or use smaller sizes or a GPU")


def simulate(
    kernel: KernelDefOp, abi: Abi, arrays: Sequence[Any], settings: Settings | None = None
) -> None:
    """Run a finished kernel on arrays and numbers.

    Outputs change in place, and only if it ends without a fault.
    """
    views = _views(abi.arguments, arrays)
    abi.bind(views)
    check_products(kernel, abi.products(sizes_of(abi.arguments, views)))
    memory = GlobalMemory()
    for index, (argument, array) in enumerate(zip(abi.arguments, arrays, strict=True)):
        if isinstance(view := views[index], ArrayView):
            address = _map(memory, argument.name, array, writable=argument.written)
            views[index] = view._replace(address=address)
    launch = abi.bind(views)
    parameters = [_provide(memory, value) for value in launch.parameters]
    _run(kernel, launch.grid, parameters, memory, settings, abi.resident)


def simulate_steps(
    kernels: Sequence[KernelDefOp],
    signature: Signature,
    arrays: Sequence[Any],
    settings: Settings | None = None,
) -> None:
    """Run the kernels of one source in order, on its arguments, results and temporaries."""
    signature.bind(_views(signature.arguments, arrays))
    every = with_views(signature, arrays)
    for kernel, abi in zip(kernels, signature.steps, strict=True):
        simulate(kernel, abi, every, settings)


def with_views(signature: Signature, arrays: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    """The arrays that each step takes: these, and then the signature's views of them."""
    every = list(arrays)
    placed = signature.views(_views(signature.arguments, arrays))
    for base, view in zip(signature.call.view_bases, placed, strict=True):
        whole = arrays[base]
        element_bytes = whole.itemsize
        offset = (view.address - whole.ctypes.data) // element_bytes
        # NumPy's own `as_strided` cannot describe bf16 or fp8.
        words = whole.view(f"u{element_bytes}")
        start = as_strided(words, (offset + 1,), (element_bytes,))[offset:]
        part = as_strided(start, view.shape, [stride * element_bytes for stride in view.strides])
        every.append(part.view(whole.dtype))
    return every


def simulate_raw(
    kernel: KernelDefOp,
    grid: Triple,
    parameters: Sequence[NDArray[Any] | int],
    settings: Settings | None = None,
) -> None:
    """Run a kernel with no launch contract: an array for each resource, then its scalars."""
    arrays = {f"buffer {n}": x for n, x in enumerate(parameters) if not isinstance(x, int)}

    def bind(addresses: Mapping[str, int]) -> BoundLaunch:
        pairs = enumerate(parameters)
        values = (x if isinstance(x, int) else addresses[f"buffer {n}"] for n, x in pairs)
        return BoundLaunch(grid, tuple(values))

    simulate_bound(kernel, arrays, bind, settings)


def simulate_bound(
    kernel: KernelDefOp,
    arrays: Mapping[str, NDArray[Any]],
    bind: Callable[[Mapping[str, int]], BoundLaunch],
    settings: Settings | None = None,
) -> None:
    """Run the launch that `bind` makes of the arrays' simulated addresses."""
    memory = GlobalMemory()
    addresses: dict[str, int] = {}
    for name, array in arrays.items():
        if twin := _twin(name, _checked(array), {each: arrays[each] for each in addresses}):
            addresses[name] = addresses[twin]
        else:
            addresses[name] = _map(memory, name, array, writable=array.flags.writeable)
    grid, parameters = bind(addresses)
    _run(kernel, grid, [_provide(memory, value) for value in parameters], memory, settings)


def _checked(array: NDArray[Any]) -> NDArray[Any]:
    if not isinstance(array, np.ndarray) or array.dtype.hasobject:
        raise Error(f"the simulator takes NumPy arrays of numbers, not this {type(array).__name__}")
    return array


def _twin(name: str, array: NDArray[Any], earlier: Mapping[str, NDArray[Any]]) -> str | None:
    """The earlier parameter that is the same array. Each other one gets a copy of its own, so
    arrays that overlap only in part would not see each other's writes."""
    for key, other in earlier.items():
        if not np.shares_memory(array, other):
            continue
        if array.__array_interface__ == other.__array_interface__:
            return key
        if array.flags.writeable or other.flags.writeable:
            raise Error(f"{name} overlaps {key} in part; pass one array for both, or a copy")
    return None


def _map(memory: GlobalMemory, name: str, array: NDArray[Any], *, writable: bool) -> int:
    if writable and not array.flags.writeable:
        raise Error(f"{name} is read-only, but the kernel writes it")
    if array.size and min(array.strides, default=0) < 0:
        raise Error(f"{name} has negative strides; copy it")
    buffer = GlobalBuffer(name, array, writable=writable, given=True)
    return memory.add(buffer, array.ctypes.data % _WIDEST_ALIGNMENT)


def _provide(memory: GlobalMemory, value: Value) -> int | TensorMap:
    if not isinstance(value, Workspace):
        return value
    data = np.zeros(value.size, np.uint8)
    return memory.add(GlobalBuffer("the workspace", data, writable=True, given=value.zeroed))


def _run(
    kernel: KernelDefOp,
    grid: Triple,
    parameters: Sequence[int | TensorMap],
    memory: GlobalMemory,
    settings: Settings | None,
    resident: int = 0,
) -> None:
    if kernel.workgroup_size is None:
        raise OpError(kernel, "a kernel needs a workgroup_size to run; add one to its header")
    block = kernel.workgroup_size
    Grid(kernel, grid, block, parameters, memory, settings or Settings(), resident).run()
    memory.copy_back()
