"""Block barriers, cluster barriers, `mbarrier` objects and fences."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from lowdialect.sim.nvptx.warp import Warp
from lowdialect.sim.ordering import Clock, Event
from lowdialect.sim.wave import Blocking, Until, Workgroup
from lowdialect.targets.numbers import Array
from lowdialect.targets.nvptx.schema import B32, OFFSET, PRED, changes_nothing, ordering, row
from lowdialect.targets.rows import Effect, Immediate, Instruction

_COUNT = Immediate(0, 2**20 - 1)
_INIT_FENCE = "mbarrier_init"


@dataclass(eq=False)
class MBarrier:
    """A phase ends when all its arrivals have come and all its expected bytes have landed."""

    workgroup: Workgroup
    address: int
    arrivals: int
    agent: int
    arrived: int = 0
    owed_bytes: int = 0
    phases: list[Clock] = field(default_factory=list)
    """What each ended phase makes known."""
    _gathering: Clock = field(default_factory=Clock)

    @staticmethod
    def at(warp: Warp, address: int, workgroup: Workgroup | None = None) -> MBarrier:
        home, offset = warp.resolve(address)
        workgroup = workgroup or home
        if not isinstance(barrier := workgroup.state.get(offset), MBarrier):
            workgroup.shared.read(warp.event, np.array([offset]), 8)  # This finds a late init.
            raise warp.fault(f"uses shared address {offset:#x}, where no mbarrier is initialised")
        return barrier

    def touch(self, event: Event) -> None:
        """Count as a read, which must follow the initialisation and precede the block's exit."""
        self.workgroup.shared.read(event, np.array([self.address]), 8)

    def arrive(self, warp: Warp, expected_bytes: int = 0) -> None:
        self.touch(Event(warp.op, warp, warp.agent, warp.clock[warp.agent]))
        if self.arrived == self.arrivals:
            raise warp.fault(f"is one arrival too many at {self}")
        self.arrived += 1
        self._gathering.join(warp.release())
        self.landed(-expected_bytes)

    def transfer(self, warp: Warp) -> Event:
        """The event of a bulk copy that completes in the current phase."""
        event = Event(warp.op, warp, self.agent, len(self.phases) + 1, bulk=True)
        self.touch(event)
        return event

    def landed(self, size: int) -> None:
        self.owed_bytes -= size
        if self.arrived == self.arrivals and not self.owed_bytes:
            self._gathering[self.agent] = len(self.phases) + 1
            self.phases.append(self._gathering)
            self.arrived, self._gathering = 0, Clock()

    def wait(self, warp: Warp, parity: int) -> Blocking[None]:
        self.touch(warp.event)
        yield Until(lambda: len(self.phases) % 2 != parity, self.__str__)
        # A parity names no one phase. Credit the warp only with the earliest that could have
        # let it through, so that running a lap ahead shows up as a race.
        known = int(warp.clock.get(self.agent, 0))
        if known % 2 == parity:
            warp.clock.join(self.phases[known])

    def __str__(self) -> str:
        return (
            f"the mbarrier at {self.address:#x} (phase {len(self.phases)}, {self.arrived} of "
            f"{self.arrivals} arrivals, {self.owed_bytes} bytes owed)"
        )


def _initialise(warp: Warp, address: Array, count: int, offset: int) -> None:
    warp.event.fence = _INIT_FENCE
    for lane in warp.lanes():
        at = int(address[lane]) + offset
        warp.workgroup.shared.write(warp.event, np.array([at]), np.zeros((1, 8), np.uint8))
        warp.workgroup.state[at] = MBarrier(warp.workgroup, at, count, warp.grid.new_agent())


def _arrive(warp: Warp, address: Array, offset: int, bytes: int = 0) -> None:
    for lane in warp.lanes():
        MBarrier.at(warp, int(address[lane]) + offset).arrive(warp, bytes)


def _wait(warp: Warp, address: Array, parity: Array, offset: int) -> Blocking[None]:
    barrier = MBarrier.at(warp, warp.uniform(address) + offset)
    yield from barrier.wait(warp, warp.uniform(parity) & 1)


def _mbarriers() -> Iterator[Instruction]:
    yield ordering(
        "mbarrier.init",
        "mbarrier.init.shared::cta.b64 [{address}+{offset}], {count};",
        _initialise,
        operands={"address": B32},
        immediates={"count": Immediate(1, _COUNT.high), "offset": OFFSET},
    )
    # The `.cluster` forms reach other blocks. `.publish` and `.acquire` also order ordinary
    # accesses across the cluster, which a hand-over of data needs and a mere release does not.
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


def _sync_named(warp: Warp, number: Array, threads: int) -> Blocking[None]:
    warp.require_all_lanes()
    if (which := warp.uniform(number)) > 15:
        raise warp.fault(f"names barrier {which}, but a block has only 16")
    barrier = warp.workgroup.barrier(which)
    yield from barrier.wait(warp, barrier.arrive(warp, threads // warp.size))


def _fence_initialisation(warp: Warp) -> None:
    warp.fence(_INIT_FENCE)
    warp.initialised = warp.release()


def _arrive_cluster(warp: Warp, *, relaxed: bool = False) -> None:
    """A relaxed arrival hands over only what a `fence.mbarrier_init` has released."""
    warp.require_converged()
    if warp.cluster_round is not None:
        raise warp.fault("arrives again before it has waited at the cluster barrier")
    cluster = warp.workgroup.cluster
    warp.cluster_round = cluster.barrier.arrive(
        warp, cluster.running, warp.initialised if relaxed else None
    )


def _wait_cluster(warp: Warp) -> Blocking[None]:
    current, warp.cluster_round = warp.cluster_round, None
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
    yield ordering(
        "bar.sync.named",
        "bar.sync {number}, {threads};",
        _sync_named,
        operands={"number": B32},
        immediates={"threads": Immediate(32, 1024, choices=frozenset(range(32, 1025, 32)))},
    )
    yield ordering("bar.warp.sync", "bar.warp.sync -1;", Warp.require_all_lanes)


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
    yield ordering(
        "fence.proxy.async", "fence.proxy.async.shared::cta;", lambda warp: warp.fence("proxy")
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
