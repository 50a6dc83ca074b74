"""Running a kernel on NumPy arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lowdialect.abi import Abi, ArrayView, TensorMap, Value, Workspace
from lowdialect.diagnostics import OpError
from lowdialect.dtypes import dtype_name
from lowdialect.errors import Error
from lowdialect.low import KernelDefOp
from lowdialect.sim.grid import Grid, Settings
from lowdialect.sim.memory import Buffer, GlobalMemory
from lowdialect.sim.wave import Triple

_WIDEST_ALIGNMENT = 256


def view_of(array: NDArray[Any]) -> ArrayView:
    if any(stride % array.itemsize for stride in array.strides):
        raise Error(f"strides {array.strides} split elements; copy the array")
    strides = tuple(stride // array.itemsize for stride in array.strides)
    return ArrayView(array.ctypes.data, dtype_name(array.dtype), array.shape, strides)


def simulate(
    kernel: KernelDefOp, abi: Abi, arrays: Sequence[NDArray[Any]], settings: Settings | None = None
) -> None:
    """Run a finished kernel. Outputs change in place, and only if it ends without a fault."""
    views = [view_of(array) for array in arrays]
    abi.bind(views)
    memory = GlobalMemory()
    for index, (argument, array) in enumerate(zip(abi.arguments, arrays, strict=True)):
        address = _map(memory, argument.name, array, writable=argument.written)
        views[index] = views[index]._replace(address=address)
    launch = abi.bind(views)
    parameters = [_provide(memory, value) for value in launch.parameters]
    _run(kernel, launch.grid, parameters, memory, settings)


def simulate_raw(
    kernel: KernelDefOp,
    grid: Triple,
    parameters: Sequence[NDArray[Any] | int],
    settings: Settings | None = None,
) -> None:
    """Run a kernel with no launch contract: an array for each resource, then its scalars."""
    memory = GlobalMemory()
    addresses: dict[int, int] = {}
    for index, array in enumerate(parameters):
        if not isinstance(array, int) and id(array) not in addresses:
            name = f"buffer {index}"
            addresses[id(array)] = _map(memory, name, array, writable=array.flags.writeable)
    values = [value if isinstance(value, int) else addresses[id(value)] for value in parameters]
    _run(kernel, grid, values, memory, settings)


def _map(memory: GlobalMemory, name: str, array: NDArray[Any], *, writable: bool) -> int:
    if writable and not array.flags.writeable:
        raise Error(f"{name} is read-only, but the kernel writes it")
    if array.size and min(array.strides, default=0) < 0:
        raise Error(f"{name} has negative strides; copy it")
    buffer = Buffer(name, array, writable=writable, given=True)
    return memory.add(buffer, array.ctypes.data % _WIDEST_ALIGNMENT)


def _provide(memory: GlobalMemory, value: Value) -> int | TensorMap:
    if not isinstance(value, Workspace):
        return value
    data = np.zeros(value.size, np.uint8)
    return memory.add(Buffer("the workspace", data, writable=True, given=value.zeroed))


def _run(
    kernel: KernelDefOp,
    grid: Triple,
    parameters: Sequence[int | TensorMap],
    memory: GlobalMemory,
    settings: Settings | None,
) -> None:
    if kernel.workgroup_size is None:
        raise OpError(kernel, "a kernel needs a workgroup_size to run; add one to its header")
    Grid(kernel, grid, kernel.workgroup_size, parameters, memory, settings or Settings()).run()
    memory.copy_back()
