"""The launch contract of a finished kernel, as its `abi_layout` stores it.

The launcher and the simulator read this and nothing else. Callers pass *arguments*, which are
arrays and numbers; the kernel takes *parameters*, which a launch derives from them: first its
`low.resource`s in index order, then its scalar arguments.
"""

from lowdialect.abi.arguments import (
    BATCH_LETTERS,
    DYNAMIC,
    UNIT_AXIS,
    ArrayArgument,
    ArrayView,
    Given,
    sizes_of,
)
from lowdialect.abi.contract import LARGEST_GRID, VERSION, Abi, BoundLaunch, Call, GridAxis
from lowdialect.abi.parameters import TIMED_OUT, Kind, Parameter, TensorMap, Value, Workspace

__all__ = [
    "BATCH_LETTERS",
    "DYNAMIC",
    "LARGEST_GRID",
    "TIMED_OUT",
    "UNIT_AXIS",
    "VERSION",
    "Abi",
    "ArrayArgument",
    "ArrayView",
    "BoundLaunch",
    "Call",
    "Given",
    "GridAxis",
    "Kind",
    "Parameter",
    "TensorMap",
    "Value",
    "Workspace",
    "sizes_of",
]
