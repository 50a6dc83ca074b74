"""Checks the arrays and numbers that a source function is evaluated on."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    IndexType,
    MemRefType,
    StringAttr,
    TensorType,
)
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, SSAValue
from xdsl.utils.hints import isa

from lowdialect.diagnostics import OpError
from lowdialect.sim.evaluator.scalars import Array, dtype_of
from lowdialect.tile.control import AXES


def checked_arguments(func: FuncOp, given: Sequence[ArrayLike]) -> dict[SSAValue, Array]:
    """The value of each argument. Arrays are not copied."""
    if len(func.body.blocks) != 1:
        raise OpError(func, "the reference evaluates only a function whose body is one block")
    if len(given) != len(func.args):
        counts = f"{len(func.args)} arguments, but got {len(given)}"
        raise OpError(func, f"@{func.sym_name.data} takes {counts}")
    values: dict[SSAValue, Array] = {
        arg: _checked(func, arg, each) for arg, each in zip(func.args, given, strict=True)
    }
    _check_axes(func, values)
    return values


def _checked(func: FuncOp, arg: BlockArgument, given: ArrayLike) -> Array:
    wanted = arg.type
    if not isa(wanted, MemRefType | TensorType):
        is_fraction = isinstance(wanted, IndexType) and np.asarray(given).dtype.kind not in "iub"
        if np.ndim(given) or is_fraction:
            found = "an array" if np.ndim(given) else repr(given)
            raise OpError(func, f"argument {arg.index} is {wanted}, but got {found}")
        return np.asarray(given, dtype_of(wanted, func))
    if not isinstance(given, np.ndarray):
        raise OpError(func, f"argument {arg.index} needs a NumPy array, not {type(given).__name__}")
    shape = wanted.get_shape()
    if (
        given.dtype != dtype_of(wanted.get_element_type(), func)
        or given.ndim != len(shape)
        or any(
            size not in (DYNAMIC_INDEX, got) for size, got in zip(shape, given.shape, strict=True)
        )
    ):
        found = f"{given.dtype} with shape {given.shape}"
        raise OpError(func, f"argument {arg.index} is {wanted}, but its array is {found}")
    return given


def _check_axes(func: FuncOp, values: Mapping[SSAValue, Array]) -> None:
    if not isa(axes := func.attributes.get(AXES), ArrayAttr[StringAttr]):
        return
    firsts: dict[str, tuple[int, int]] = {}
    for arg, letters in zip(func.args, axes, strict=False):
        for letter, size in zip(letters.data, values[arg].shape, strict=False):
            index, wanted = firsts.setdefault(letter, (arg.index, size))
            if size != wanted:
                found = f"{size} in argument {arg.index}, but {wanted} in argument {index}"
                raise OpError(func, f"the size of axis {letter} is {found}")
