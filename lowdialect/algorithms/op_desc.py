"""`OpDesc`: what the scheduler knows about one tile-sized op."""

from dataclasses import dataclass
from enum import Enum, IntEnum


class ResourceKind(IntEnum):
    """The hardware unit that an op occupies."""

    GLOBAL_MEM = 0
    LDS = 1
    MMA_UNIT = 2
    SCALAR = 3
    VALU = 4
    NONE = 255


class OpRole(IntEnum):
    """An op's place in the data flow."""

    GLOBAL_LOAD = 0
    SHARED_STORE = 1
    FRAGMENT_LOAD = 2
    COMPUTE = 3
    SYNC = 4
    FENCE = 5
    VALU_COMPUTE = 6
    NONE = 255


class KOffsetKind(IntEnum):
    """Which K tile a global load fetches, relative to the loop variable."""

    K0 = 0
    K1 = 1
    K_NEXT = 2
    K_PREV = 3
    NONE = 255


class Queue(Enum):
    """A wave's in-order queue of unfinished work, which a counted wait drains."""

    VM = "vm"
    """Global accesses: AMD's `vmcnt`, and NVIDIA's groups of `cp.async`."""
    LGKM = "lgkm"
    """Shared-memory accesses: AMD's `lgkmcnt`."""
    MMA = "mma"
    """Groups of asynchronous multiplies."""
    STORE = "store"
    """Groups of bulk stores, until they have read their source."""


class Engine(Enum):
    """An asynchronous unit that sees a wave's own shared stores only after a proxy fence."""

    NONE = "none"
    BULK_LOAD = "bulk_load"
    """Completes on the full barrier of the ring that it writes."""
    BULK_STORE = "bulk_store"
    """Completes as one tick of `Queue.STORE`."""
    MMA = "mma"
    """Completes as one tick of `Queue.MMA`."""


@dataclass(frozen=True, kw_only=True)
class OpDesc:
    """One op of a schedule: which it is, what it costs and how it completes."""

    tag: int
    stage: int = 0
    subtile: int = 0
    k_offset: KOffsetKind = KOffsetKind.NONE
    vm_cost: int = 0
    lgkm_cost: int = 0
    wait_value: int = 0
    resource: ResourceKind = ResourceKind.NONE
    latency: int = 0
    role: OpRole = OpRole.NONE
    channel: int = -1
    vgpr_def: int = 0
    vgpr_kill: int = 0
    occupancy: int = 0
    """Cycles for which the op holds `resource`; 0 leaves that to the scheduler's default."""
    issue: int = 0
    """Cycles for which the op keeps its wave from issuing anything else."""
    engine: Engine = Engine.NONE
    scoreboard: bool = False
    """The back end guards the op's register results, so using them takes no wait here."""

    @property
    def ticks(self) -> dict[Queue, int]:
        """What the op adds to each queue; empty for an op that no counted wait covers."""
        ticks = {
            Queue.VM: self.vm_cost,
            Queue.LGKM: self.lgkm_cost,
            Queue.MMA: int(self.engine is Engine.MMA),
            Queue.STORE: int(self.engine is Engine.BULK_STORE),
        }
        return {queue: count for queue, count in ticks.items() if count}
