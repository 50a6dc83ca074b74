"""The library's matmul, which `tile.matmul` expands to."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from xdsl.ir import Block

from lowdialect.abi import UNIT_AXIS
from lowpasses.builder import language as ll


def matmul(
    lhs: Any, rhs: Any, out: Any, *extras: Any, axes: Sequence[str], epilogue: Block | None
) -> None:
    """out = epilogue(lhs x rhs, *extras). `axes` has a letter for each axis of each array."""
    lhs_axes, rhs_axes, out_axes, *extra_axes = axes
    letters = out_axes.replace("m", "").replace("n", "") + "mn"
    extents = [out.shape[out_axes.index(letter)] for letter in letters]
    for *batch, m, n in ll.grid(*extents, size=[1] * (len(letters) - 2) + [None, None]):
        at = dict(zip(letters, (*batch, m, n), strict=True)) | {UNIT_AXIS: 0}
        acc = ll.zeros((m, n), accumulator_type(lhs.dtype))
        for k in ll.tiles(lhs.shape[lhs_axes.index("k")]):
            a = load(lhs, lhs_axes, at | {"k": k}, "mk")
            b = load(rhs, rhs_axes, at | {"k": k}, "kn")
            acc += a @ b
        if epilogue is not None:
            inputs = [load(*each, at, "mn") for each in zip(extras, extra_axes, strict=True)]
            acc = ll.map_region(epilogue, [acc, *inputs])
        is_turned = out_axes.index("n") < out_axes.index("m")
        out[tuple(at[letter] for letter in out_axes)] = acc.T if is_turned else acc


def load(array: Any, axes: str, at: Mapping[str, Any], wanted: str) -> Any:
    """A tile whose rows and columns are `wanted`. It broadcasts along one that the array lacks."""
    tile = array[tuple(at[letter] for letter in axes)]
    found = "".join(letter for letter in axes if letter in wanted)
    if found == wanted[0]:
        return tile[:, None]
    return tile.T if found == wanted[::-1] else tile


def accumulator_type(dtype: Any) -> str:
    return "i32" if dtype == "i8" else "f32"


def scaled_and_biased(
    acc: Any, *extras: Any, has_bias: bool, activation: Callable[[Any], Any] | None
) -> Any:
    """A layer's epilogue. `extras` are the scales, and then any bias."""
    for scale in extras[: len(extras) - has_bias]:
        acc = acc * scale
    if has_bias:
        acc = acc + extras[-1]
    return activation(acc) if activation else acc
