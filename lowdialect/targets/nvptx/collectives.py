"""What the lanes of a warp compute together in imported PTX: shuffles, `redux` and ballots."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lowdialect.targets.numbers import Array
from lowdialect.targets.nvptx.arithmetic import (
    SHUFFLE,
    Function,
)
from lowdialect.targets.nvptx.schema import B32, PRED, row
from lowdialect.targets.rows import Effect, Instruction

if TYPE_CHECKING:
    from lowdialect.sim.nvptx.warp import Warp


def _shuffle(mode: str, warp: Warp, a: Array, operand: Array, bounds: Array) -> Any:
    """`bounds` holds a clamp and a segment mask. A lane whose source is outside keeps its own."""
    warp.require_all_lanes()
    lane = np.arange(warp.size)
    step = operand.astype(np.int64) & 31
    segment = bounds.astype(np.int64) >> 8 & 31
    limit = lane & segment | bounds & 31 & ~segment
    source = {
        "up": lane - step,
        "down": lane + step,
        "bfly": lane ^ step,
        "idx": lane & segment | step & ~segment,
    }[mode]
    return a[np.where(source >= limit if mode == "up" else source <= limit, source, lane)]


def _members(warp: Warp, mask: Array) -> Array:
    """[lane, other]: whether a lane's member mask names the other, which must then be active."""
    members: Array = (mask[:, None] >> np.arange(warp.size, dtype=np.uint32) & 1).astype(np.bool_)
    if members[warp.active][:, ~warp.active].any():
        raise warp.fault("must be run by all the lanes of its member mask")
    return members


def _reduce_lanes(function: Any, dtype: type[np.generic], warp: Warp, a: Array, mask: Array) -> Any:
    members = _members(warp, mask) | np.eye(warp.size, dtype=np.bool_)
    values = a.view(dtype)
    return np.array([function.reduce(values[each], dtype=dtype) for each in members]).view(a.dtype)


def _ballot(warp: Warp, a: Array, mask: Array) -> Any:
    return ((_members(warp, mask) & a) << np.arange(warp.size)).sum(axis=1)


def _across_lanes(name: str, meaning: Function, **operands: Any) -> Instruction:
    asm = f"{name} {{d}}, {', '.join(f'{{{each}}}' for each in operands)};"
    facts = {"effects": Effect.CONVERGENT, "cost": SHUFFLE}
    return row(name, asm, meaning, results={"d": B32}, operands=operands, **facts)


def _redux(name: str, function: Any, dtype: type[np.generic]) -> Instruction:
    meaning = partial(_reduce_lanes, function, dtype)
    return _across_lanes(f"redux.sync.{name}", meaning, a=B32, mask=B32)


def rows() -> Iterator[Instruction]:
    for mode in ("up", "down", "bfly", "idx"):
        yield row(
            f"shfl.{mode}.b32.bounded",
            f"shfl.sync.{mode}.b32 {{d}}, {{a}}, {{lane}}, {{bounds}}, -1;",
            partial(_shuffle, mode),
            results={"d": B32},
            operands={"a": B32, "lane": B32, "bounds": B32},
            effects=Effect.CONVERGENT,
            cost=SHUFFLE,
        )
    for name, function in (("add", np.add), ("min", np.minimum), ("max", np.maximum)):
        yield _redux(f"{name}.s32", function, np.int32)
        yield _redux(f"{name}.u32", function, np.uint32)
    for name in ("and", "or", "xor"):
        yield _redux(f"{name}.b32", getattr(np, f"bitwise_{name}"), np.uint32)
    yield _across_lanes("vote.sync.ballot.b32", _ballot, a=PRED, mask=B32)


def float_reductions() -> Iterator[Instruction]:
    extremes = {"min": np.fmin, "max": np.fmax, "min.NaN": np.minimum, "max.NaN": np.maximum}
    for name, function in extremes.items():
        yield _redux(f"{name}.f32", function, np.float32)
