"""The arrays of `lowtools.matmul` as arguments of a source function, by NumPy's rules."""

from collections.abc import Mapping, Sequence
from math import gcd
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from lowdialect.algorithms.integers import round_up
from lowdialect.dtypes import dtype_name, size_of
from lowdialect.errors import Error
from lowtools.ops.matmul_source import BATCH_AXES, Term
from lowtools.runtime.arrays import Placement

ALIGNMENT = 16
_RESULT_TYPES = ("f32", "f16", "bf16")
_MATRIX_AXES = {"a": "mk", "b": "kn", "out": "mn"}


class Operand(NamedTuple):
    """One array of a call: its argument in the source, and where it lies."""

    term: Term
    placement: Placement
    """With the term's axes."""
    alignment: int
    """Bytes that divide the address, and each size or stride that is left to the launch."""

    def view_of(self, array: NDArray[Any]) -> NDArray[Any]:
        strides = [stride * array.itemsize for stride in self.placement.strides]
        # `as_strided` cannot describe bf16 or fp8.
        words = array.view(f"u{array.itemsize}")
        return as_strided(words, self.placement.shape, strides).view(array.dtype)


def product_shape(lhs: Sequence[int], rhs: Sequence[int]) -> tuple[int, ...]:
    """As for `np.matmul`: a vector gives the result no axis."""
    try:
        if lhs and rhs and lhs[-1] == rhs[-2 if len(rhs) > 1 else 0]:
            batches = np.broadcast_shapes(lhs[:-2], rhs[:-2])
            return (*batches, *lhs[-2:-1], *(rhs[-1:] if len(rhs) > 1 else ()))
    except ValueError:
        pass
    raise Error(f"cannot multiply shapes {list(lhs)} and {list(rhs)}")


def describe(placements: Mapping[str, Placement]) -> tuple[list[Operand], dict[str, int]]:
    """The operands for a, b, out and any scales and bias, and each axis' size by its letter."""
    a, b, out = (placements[name] for name in _MATRIX_AXES)
    if tuple(out.shape) != (shape := product_shape(a.shape, b.shape)):
        raise Error(f"out has shape {list(out.shape)}, but the product has {list(shape)}")
    rows = "m" * (len(a.shape) > 1)
    columns = "n" * (len(b.shape) > 1)
    if (batch_rank := len(shape) - len(rows + columns)) > len(BATCH_AXES):
        raise Error(f"a product has at most {len(BATCH_AXES)} batch axes; reshape the arrays")
    _check_types({name: dtype_name(each.dtype) for name, each in placements.items()})
    batches = BATCH_AXES[:batch_rank]
    result = batches + rows + columns
    sizes = {"m": 1, "n": 1, "k": a.shape[-1]} | dict(zip(result, shape, strict=True))
    letters = {"a": f"{batches}{rows}k", "b": f"{batches}k{columns}"}
    strides = {
        name: _strides_by_letter(name, each, letters.get(name, result), sizes)
        for name, each in placements.items()
    }
    if 0 not in sizes.values():
        _merge_batches(batches, strides, sizes)
    operands = []
    for name, each in placements.items():
        operand = _operand(name, each, strides[name], sizes)
        is_out = (each.address, each.dtype) == (out.address, out.dtype)
        if name not in _MATRIX_AXES and is_out and strides[name] == strides["out"]:
            operand = operand._replace(term=operand.term._replace(in_place=True))
        operands.append(operand)
    if not sizes["k"]:
        operands[:2] = [_without_elements(each) for each in operands[:2]]
    return operands, sizes


def with_one_row(operands: Sequence[Operand], sizes: Mapping[str, int]) -> list[Operand]:
    """What `describe` gives at M = 1, where a row's pitch and any broadcast along M do not show."""
    sizes = {**sizes, "m": 1}
    found = []
    for term, placement, _ in operands:
        steps = zip(term.axes, placement.strides, strict=True)
        strides = {letter: step for letter, step in steps if sizes[letter] != 1}
        operand = _operand(term.name, placement, strides, sizes)
        found.append(operand._replace(term=operand.term._replace(in_place=term.in_place)))
    if not sizes["k"]:
        found[:2] = map(_without_elements, found[:2])
    return found


def _check_types(dtypes: Mapping[str, str]) -> None:
    a = dtypes["a"]
    b = dtypes["b"]
    if a != b and not (a.startswith("f8") and b.startswith("f8")):
        raise Error(f"a holds {a} but b holds {b}; give both one type")
    for name, dtype in dtypes.items():
        whole = "i8" if name in ("a", "b") else "i32" if a == "i8" else None
        is_fp8 = name in _MATRIX_AXES and dtype.startswith("f8")
        if dtype not in (*_RESULT_TYPES, whole) and not is_fp8:
            raise Error(f"{name} holds {dtype}; use f32, f16 or bf16")


def _merge_batches(batches: str, strides: dict[str, dict[str, int]], sizes: dict[str, int]) -> None:
    """Make part of M each batch axis that `b` lacks, so that one tile of `b` serves many rows."""
    for letter in batches[::-1] * len(batches):  # Merging one axis may let another follow.
        if letter in strides["b"] or letter not in strides["a"]:
            continue
        for inner, outer in (("m", letter), (letter, "m")):
            is_even = all(
                each.get(outer, 0) == each.get(inner, 0) * sizes[inner] for each in strides.values()
            )
            if sizes[outer] == 1 or (is_even and sizes[inner] > 1):
                for name, each in strides.items():
                    strides[name] = {
                        "m" if x == inner else x: step for x, step in each.items() if x != outer
                    }
                sizes["m"] *= sizes.pop(letter)
                break


def _strides_by_letter(
    name: str, array: Placement, letters: str, sizes: Mapping[str, int]
) -> dict[str, int]:
    """The stride of each axis that is not broadcast. An axis of size 1 has none that matters."""
    shape = list(array.shape)
    wanted = [sizes[letter] for letter in letters]
    own = letters[max(len(letters) - len(shape), 0) :]
    if len(own) < len(shape) or any(
        n not in (1, sizes[x]) for x, n in zip(own, shape, strict=True)
    ):
        raise Error(f"{name} has shape {shape}, which does not broadcast to {wanted}")
    axes = zip(own, shape, array.strides, strict=True)
    strides = {letter: stride for letter, size, stride in axes if size != 1}
    if 0 in shape:
        return {x: stride for x, stride in strides.items() if x in _MATRIX_AXES.get(name, "")}
    if min(strides.values(), default=0) < 0:
        raise Error(f"{name} has negative strides; copy it")
    if name == "out" and 0 in strides.values():
        raise Error("out has a stride of 0, so its elements overlap; give it its own memory")
    return {x: step for x, step in strides.items() if step or x in _MATRIX_AXES.get(name, "")}


def _operand(
    name: str, array: Placement, strides: Mapping[str, int], sizes: Mapping[str, int]
) -> Operand:
    dtype = dtype_name(array.dtype)
    matrix = _MATRIX_AXES.get(name, "")
    axes = "".join(letter for letter in strides if letter not in matrix) + matrix
    strides = {**strides, **_unit_strides(name, dtype, strides, sizes)}
    shape = tuple(sizes[x] for x in axes)
    steps = tuple(strides[x] for x in axes)
    placement = array._replace(shape=shape, strides=steps)
    if "m" not in axes:
        return Operand(Term(name, dtype, axes, shape, steps), placement, array.address)
    m = axes.index("m")
    # A stride that steps over all of M changes with M.
    moves = [n != m and (steps[n], -n) > (steps[m], -m) for n in range(len(axes))]
    term = Term(
        name,
        dtype,
        axes,
        tuple(None if letter == "m" else sizes[letter] for letter in axes),
        tuple(None if does else step for step, does in zip(steps, moves, strict=True)),
    )
    moving = [step for step, does in zip(steps, moves, strict=True) if does]
    row_length = shape[m] * (steps[m] == 1 and 1 not in steps[m + 1 :])
    if not matrix and "n" not in axes:
        # One value for each row gains nothing from wide loads, and so every M shares its kernels.
        row_length = 1
    return Operand(term, placement, gcd(array.address, size_of(dtype) * gcd(row_length, *moving)))


def _unit_strides(
    name: str, dtype: str, strides: Mapping[str, int], sizes: Mapping[str, int]
) -> dict[str, int]:
    """Strides for a matrix's axes of size 1. Any would do, so these suit the kernel."""
    if name not in _MATRIX_AXES:
        return {}
    row, column = tuple(_MATRIX_AXES[name])
    if name == "b" and column not in strides and strides.get(row, 1) == 1:
        return {row: 1, column: round_up(sizes[row], ALIGNMENT)}  # One row, contiguous along K.
    found = {column: strides.get(column, 1)}
    if row not in strides:
        # The usual pitch lets M = 1 share a kernel with other Ms, but bytes need one for TMA.
        is_padded = name == "b" or size_of(dtype) == 1
        found[row] = round_up(sizes[column] * found[column], ALIGNMENT if is_padded else 1)
    return found


def _without_elements(operand: Operand) -> Operand:
    """With K = 0 nothing is read, so the operand may claim the layout that every kernel takes."""
    strides = tuple(1 if letter == "k" else ALIGNMENT for letter in operand.term.axes)
    return operand._replace(term=operand.term._replace(strides=strides), alignment=ALIGNMENT)
