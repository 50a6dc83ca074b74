"""Block barriers, cluster barriers, `mbarrier` objects and fences."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lowdialect.targets.numbers import Array
from lowdialect.targets.nvptx.schema import B32, OFFSET, PRED, changes_nothing, ordering, row
from lowdialect.targets.rows import Effect, Immediate, Instruction

if TYPE_CHECKING:
    from lowdialect.sim.nvptx.warp import Warp
    from lowdialect.sim.wave import Blocking, HardwareBarrier

_COUNT = Immediate(0, 2**20 - 1)


def _initialise(warp: Warp, address: Array, count: int, offset: int) -> None:
    for lane in warp.lanes():
        warp.initialise_mbarrier(int(address[lane]) + offset, count)


def _invalidate(warp: Warp, address: Array, offset: int) -> None:
    for lane in warp.lanes():
        warp.mbarrier(int(address[lane]) + offset).invalidate(warp)


def _arrive(warp: Warp, address: Array, offset: int, bytes: int = 0, count: int = 1) -> None:
    for lane in warp.lanes():
        warp.mbarrier(int(address[lane]) + offset).arrive(warp, bytes, count)


def _complete(warp: Warp, address: Array, bytes: Array) -> None:
    for lane in warp.lanes():
        warp.mbarrier(int(address[lane])).complete(warp, int(bytes[lane]))


def _wait(warp: Warp, address: Array, parity: Array, offset: int) -> Blocking[None]:
    barrier = warp.mbarrier(warp.uniform(address) + offset)
    yield from barrier.wait(warp, warp.uniform(parity) & 1)


def _mbarriers() -> Iterator[Instruction]:
    yield ordering(
        "mbarrier.init",
        "mbarrier.init.shared::cta.b64 [{address}+{offset}], {count};",
        _initialise,
        operands={"address": B32},
        immediates={"count": Immediate(1, _COUNT.high), "offset": OFFSET},
    )
    yield ordering(
        "mbarrier.inval",
        "mbarrier.inval.shared::cta.b64 [{address}+{offset}];",
        _invalidate,
        operands={"address": B32},
        immediates={"offset": OFFSET},
    )
    yield ordering(
        "mbarrier.complete_tx",
        "mbarrier.complete_tx.relaxed.cta.shared::cta.b64 [{address}], {bytes};",
        _complete,
        operands={"address": B32, "bytes": B32},
    )
    # The `.cluster` forms reach other blocks. `.publish` and `.acquire` also order ordinary
    # accesses across the cluster, which passing data needs and releasing a slot does not.
    scopes = {
        "": ".shared::cta",
        ".cluster": ".shared::cluster",
        ".publish": ".release.cluster.shared::cluster",
    }
    for suffix, scope in scopes.items():
        yield ordering(
            f"mbarrier.arrive{suffix}",
            f"mbarrier.arrive{scope}.b64 _, [{{address}}+{{offset}}];",
            _arrive,
            operands={"address": B32},
            immediates={"offset": OFFSET},
        )
        yield ordering(
            f"mbarrier.arrive.count{suffix}",
            f"mbarrier.arrive{scope}.b64 _, [{{address}}+{{offset}}], {{count}};",
            _arrive,
            operands={"address": B32},
            immediates={"count": Immediate(1, _COUNT.high), "offset": OFFSET},
        )
        yield ordering(
            f"mbarrier.arrive.expect_tx{suffix}",
            f"mbarrier.arrive.expect_tx{scope}.b64 _, [{{address}}+{{offset}}], {{bytes}};",
            _arrive,
            operands={"address": B32},
            immediates={"bytes": _COUNT, "offset": OFFSET},
        )
    for suffix, scope in (("", ""), (".acquire", ".acquire.cluster")):
        yield ordering(
            f"mbarrier.wait{suffix}",
            f"{{{{ .reg .pred done; again: mbarrier.try_wait.parity{scope}.shared::cta.b64 done, "
            "[{address}+{offset}], {parity}; @!done bra again; }}",
            _wait,
            operands={"address": B32, "parity": B32},
            immediates={"offset": OFFSET},
        )


def _sync_block(warp: Warp) -> Blocking[None]:
    warp.require_converged()
    barrier = warp.workgroup.barrier(0)
    yield from barrier.wait(warp, barrier.arrive(warp, warp.workgroup.running))


def _named_barrier(warp: Warp, number: Array) -> HardwareBarrier:
    warp.require_all_lanes()
    if (which := warp.uniform(number)) > 15:
        raise warp.fault(f"names barrier {which}, but a block has only 16")
    return warp.workgroup.barrier(which)


def _sync_named(warp: Warp, number: Array, threads: int) -> Blocking[None]:
    barrier = _named_barrier(warp, number)
    yield from barrier.wait(warp, barrier.arrive(warp, threads // warp.size))


def _arrive_named(warp: Warp, number: Array, threads: int) -> None:
    _named_barrier(warp, number).arrive(warp, threads // warp.size)


def _fence_initialisation(warp: Warp) -> None:
    warp.initialised = warp.release()


def _arrive_cluster(warp: Warp, *, relaxed: bool = False) -> None:
    """A relaxed arrival publishes only what a `fence.mbarrier_init` has released."""
    warp.require_converged()
    if warp.cluster_phase is not None:
        raise warp.fault("arrives again before it has waited at the cluster barrier")
    cluster = warp.workgroup.cluster
    warp.cluster_phase = cluster.barrier.arrive(
        warp, cluster.running, warp.initialised if relaxed else None
    )


def _wait_cluster(warp: Warp) -> Blocking[None]:
    current = warp.cluster_phase
    warp.cluster_phase = None
    if current is None:
        raise warp.fault("has not arrived at the cluster barrier")
    yield from warp.workgroup.cluster.barrier.wait(warp, current)


def _elect(warp: Warp) -> Array:
    """PTX promises only the same lane each time. A seed picks one other than lane 0."""
    warp.require_converged()
    seed = warp.grid.settings.seed
    others = warp.lanes()[1:]
    elected = 0 if seed is None or not len(others) else others[seed % len(others)]
    return np.asarray(np.arange(warp.size) == elected)


def _map_address(warp: Warp, address: Array, rank: Array) -> Array:
    return np.array([warp.address_in(int(r), int(a)) for r, a in zip(rank, address, strict=True)])


def block_rows() -> Iterator[Instruction]:
    yield ordering("bar.sync", "bar.sync 0;", _sync_block)
    threads = Immediate(32, 1024, choices=frozenset(range(32, 1025, 32)))
    for action, meaning in (("sync", _sync_named), ("arrive", _arrive_named)):
        yield ordering(
            f"bar.{action}.named",
            f"bar.{action} {{number}}, {{threads}};",
            meaning,
            operands={"number": B32},
            immediates={"threads": threads},
        )
    yield ordering("bar.warp.sync", "bar.warp.sync -1;", lambda warp: warp.require_all_lanes())
    # The simulator has no time, so there a warp's clock counts its instructions.
    yield ordering(
        "clock",
        "mov.u32 {d}, %clock;",
        lambda warp: np.full(warp.size, warp.steps, np.uint32),
        results={"d": B32},
    )


def cluster_rows() -> Iterator[Instruction]:
    yield from _mbarriers()
    yield row(
        "elect",
        "elect.sync _|{d}, -1;",
        _elect,
        results={"d": PRED},
        effects=Effect.CONVERGENT,
    )
    yield ordering("barrier.cluster.arrive", "barrier.cluster.arrive;", _arrive_cluster)
    yield ordering(
        "barrier.cluster.arrive.relaxed",
        "barrier.cluster.arrive.relaxed;",
        partial(_arrive_cluster, relaxed=True),
    )
    yield ordering("barrier.cluster.wait", "barrier.cluster.wait;", _wait_cluster)
    for suffix, space in (("", ".shared::cta"), (".all", "")):
        yield ordering(
            f"fence.proxy.async{suffix}", f"fence.proxy.async{space};", lambda warp: warp.fence()
        )
    yield ordering(
        "fence.mbarrier_init",
        "fence.mbarrier_init.release.cluster;",
        _fence_initialisation,
    )
    yield row(
        "mapa",
        "mapa.shared::cluster.u32 {d}, {address}, {rank};",
        _map_address,
        results={"d": B32},
        operands={"address": B32, "rank": B32},
    )
    for change in ("inc", "dec"):
        yield ordering(
            f"setmaxnreg.{change}",
            f"setmaxnreg.{change}.sync.aligned.u32 {{count}};",
            changes_nothing,
            immediates={"count": Immediate(24, 256, choices=frozenset(range(24, 257, 8)))},
        )
    for action in ("wait", "launch_dependents"):
        yield ordering(f"griddepcontrol.{action}", f"griddepcontrol.{action};", changes_nothing)
