"""Atomics, and the waits for a counter in global memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from lowdialect.abi import TIMED_OUT
from lowdialect.dtypes import numpy_dtype
from lowdialect.targets.numbers import Array, signed
from lowdialect.targets.nvptx.memory import access_cost, byte_addresses
from lowdialect.targets.nvptx.schema import B32, B64, OFFSET, PRED, ordering, row, synchronising
from lowdialect.targets.rows import Effect, Instruction

if TYPE_CHECKING:
    from lowdialect.sim.nvptx.warp import Warp
    from lowdialect.sim.wave import Blocking

_POLLS = 64
"""Each is a round trip to L2, so a wait times out after some tens of microseconds."""

_Update = Callable[..., Any]
MEMORY_ORDERS = ("relaxed", "acquire", "release", "acq_rel")
_ON_INTEGERS: dict[str, _Update] = {
    "add.u": np.add,
    "min.u": np.minimum,
    "max.u": np.maximum,
    "min.s": lambda old, value: np.minimum(signed(old), signed(value)),
    "max.s": lambda old, value: np.maximum(signed(old), signed(value)),
    "and.b": np.bitwise_and,
    "or.b": np.bitwise_or,
    "xor.b": np.bitwise_xor,
    "exch.b": lambda _, value: value,
    "cas.b": lambda old, expected, value: np.where(old == expected, value, old),
}


def _float_sum(dtype: str, old: Array, value: Array) -> Any:
    """Of each float in a word."""
    kind = numpy_dtype(dtype)
    return (old.view(kind) + value.view(kind)).view(old.dtype)


def _update(
    order: str,
    update: _Update | None,
    size: int,
    warp: Warp,
    address: Array,
    *values: Array,
    offset: int,
) -> Blocking[Array]:
    """An atomic on each lane's word, which gives the old value. With no `update` it only reads."""
    yield from warp.take_turn()
    memory = warp.grid.memory
    places = {lane: int(address[lane]) + offset for lane in warp.lanes()}
    old = np.zeros(warp.size, f"u{size}")
    for lane, at in places.items():
        word = memory.atomic(warp.event, at, size, updates=update is not None)
        old[lane] = word[0]
        if update:
            word[:] = update(word, *(value[lane : lane + 1].astype(old.dtype) for value in values))
    if order in ("acquire", "acq_rel"):
        for at in places.values():
            warp.acquire(at)
    if order in ("release", "acq_rel"):
        warp.publish(places.values())
    return old


def _in_each_order(name: str, update: _Update, size: int) -> Iterator[Instruction]:
    register = B64 if size == 8 else B32
    values = ("expected", "value") if name.startswith("cas") else ("value",)
    for order in MEMORY_ORDERS:
        opcode = f"atom.{order}.gpu.global.{name}"
        sources = ", ".join(f"{{{value}}}" for value in values)
        asm = f"{opcode} {{d}}, [{{address}}+{{offset}}], {sources};"
        if size == 2:  # We have no 16-bit registers.
            asm = (
                "{{ .reg .b16 half; cvt.u16.u32 half, {value}; "
                f"{opcode} half, [{{address}}+{{offset}}], half; "
                "cvt.u32.u16 {d}, half; }}"
            )
        yield synchronising(
            f"atom.{order}.{name}",
            asm,
            partial(_update, order, update, size),
            results={"d": register},
            operands={"address": B64, **dict.fromkeys(values, register)},
            immediates={"offset": OFFSET},
            cost=access_cost("global", size),
        )


def half_sums(dtype: str) -> Iterator[Instruction]:
    yield from _in_each_order(f"add.noftz.{dtype}", partial(_float_sum, dtype), 2)
    yield from _in_each_order(f"add.noftz.{dtype}x2", partial(_float_sum, dtype), 4)


def _add_in_shared(warp: Warp, address: Array, value: Array, offset: int) -> Blocking[Array]:
    yield from warp.take_turn()
    old = np.zeros(warp.size, np.uint32)
    for lane in warp.lanes():
        at = warp.own_offset(int(address[lane]) + offset)
        word = warp.workgroup.shared.atomic(warp.event, at)
        old[lane] = word[0]
        word += value[lane]
    return old


def _ordered_atomics() -> Iterator[Instruction]:
    for (name, update), size in product(_ON_INTEGERS.items(), (4, 8)):
        yield from _in_each_order(f"{name}{8 * size}", update, size)
    yield from _in_each_order("add.f32", partial(_float_sum, "f32"), 4)
    yield from half_sums("f16")
    for order in ("relaxed", "acquire"):
        yield synchronising(
            f"ld.{order}.b32",
            f"ld.{order}.gpu.global.b32 {{d}}, [{{address}}+{{offset}}];",
            partial(_update, order, None, 4),
            results={"d": B32},
            operands={"address": B64},
            immediates={"offset": OFFSET},
            cost=access_cost("global", 4),
        )
    yield ordering(
        "atom.shared.add.u32",
        "atom.relaxed.cta.shared.add.u32 {d}, [{address}+{offset}], {value};",
        _add_in_shared,
        results={"d": B32},
        operands={"address": B32, "value": B32},
        immediates={"offset": OFFSET},
        cost=access_cost("shared", 4),
    )


def _reduce(
    dtype: type[np.generic], warp: Warp, address: Array, value: Array, *only: Array, offset: int
) -> None:
    lanes = warp.active & only[0] if only else warp.active
    warp.grid.memory.accumulate(
        warp.event, byte_addresses(address, offset)[lanes], value[lanes].view(dtype)
    )


def _reductions() -> Iterator[Instruction]:
    """Atomic adds that order nothing else."""
    for kind, dtype in (("f32", np.float32), ("s32", np.int32)):
        for suffix, guard, only in (("", "", {}), (".if", "@{only} ", {"only": PRED})):
            yield row(
                f"red.relaxed.add.{kind}{suffix}",
                f"{guard}red.relaxed.gpu.global.add.{kind} [{{address}}+{{offset}}], {{value}};",
                partial(_reduce, dtype),
                operands={"address": B64, "value": B32, **only},
                immediates={"offset": OFFSET},
                effects=Effect.READS_GLOBAL | Effect.WRITES_GLOBAL,
                cost=access_cost("global", 4),
            )


def _wait_for_count(warp: Warp, address: Array, least: Array, offset: int) -> Blocking[None]:
    at = warp.uniform(address) + offset
    wanted = warp.uniform(least)
    word = warp.grid.memory.atomic(warp.event, at, updates=False)
    yield from warp.until(
        lambda: word[0] >= wanted, lambda: f"a counter that is {word[0]}, not {wanted}"
    )
    warp.acquire(at)


def _poll_for_count(warp: Warp, address: Array, least: Array, offset: int) -> Blocking[Array]:
    """Lanes may poll different words. A word that has timed out exceeds any count."""
    memory = warp.grid.memory
    wanted = warp.uniform(least)
    addresses = {lane: int(address[lane]) + offset for lane in warp.lanes()}
    words = {at: memory.atomic(warp.event, at) for at in set(addresses.values())}
    yield from warp.until(
        lambda: all(word[0] >= wanted for word in words.values()),
        lambda: f"a counter to reach {wanted}",
        times_out=True,
    )
    for at, word in words.items():
        if word[0] < wanted:
            word |= TIMED_OUT
        warp.acquire(at)
    seen = np.zeros(warp.size, np.uint32)
    for lane, at in addresses.items():
        seen[lane] = words[at][0]
    return seen


def _counters() -> Iterator[Instruction]:
    """What our own kernels signal and wait with, across blocks."""
    facts = {"immediates": {"offset": OFFSET}, "cost": access_cost("global", 4)}
    yield synchronising(
        "atom.add.u32",
        "atom.acq_rel.gpu.global.add.u32 {d}, [{address}+{offset}], {value};",
        partial(_update, "acq_rel", np.add, 4),
        results={"d": B32},
        operands={"address": B64, "value": B32},
        **facts,
    )
    yield synchronising(
        "red.add.u32",
        "red.release.gpu.global.add.u32 [{address}+{offset}], {value};",
        partial(_update, "release", np.add, 4),
        operands={"address": B64, "value": B32},
        **facts,
    )
    yield synchronising(
        "spin.ge.u32",
        "{{ .reg .b32 seen; .reg .pred short; "
        "again: ld.acquire.gpu.global.u32 seen, [{address}+{offset}]; "
        "setp.lt.u32 short, seen, {least}; @short bra again; }}",
        _wait_for_count,
        operands={"address": B64, "least": B32},
        **facts,
    )
    # The compare-and-swap fails if a signal came first, so a word that is complete never times out.
    yield synchronising(
        "poll.ge.u32",
        f"{{{{ .reg .b32 seen, left, marked; .reg .pred more; mov.b32 left, {_POLLS}; "
        "again: ld.acquire.gpu.global.u32 seen, [{address}+{offset}]; "
        "setp.lt.u32 more, seen, {least}; @!more bra settled; "
        "sub.s32 left, left, 1; setp.gt.s32 more, left, 0; @more bra again; "
        f"or.b32 marked, seen, {TIMED_OUT}; "
        "atom.relaxed.gpu.global.cas.b32 marked, [{address}+{offset}], seen, marked; bra again; "
        "settled: mov.b32 {d}, seen; }}",
        _poll_for_count,
        results={"d": B32},
        operands={"address": B64, "least": B32},
        **facts,
    )


def rows() -> Iterator[Instruction]:
    for family in (_counters, _ordered_atomics, _reductions):
        yield from family()
