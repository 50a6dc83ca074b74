"""`OpDesc`: what the scheduler knows about one tile-sized op."""

from dataclasses import dataclass
from enum import Enum, IntEnum, StrEnum
from typing import Self

from lowdialect.errors import Error

KERNEL_TAGS = range(128)
"""The tags that a kernel may give its own ops."""
IDENTITY_FIELDS = ("tag", "stage", "subtile", "k_offset", "channel")
"""Those of an `OpDesc` that say which op it is. The others say what it costs."""
ISSUE_PORT = "ISSUE"
"""The name of a wave's one issue port, beside those of the units."""


class ReservedTag(IntEnum):
    """The ops that every schedule may hold. They cost nothing."""

    BARRIER = 128
    WAIT_VM = 129
    WAIT_LGKM = 130
    SET_PRIO = 131
    SCHEDULE_BARRIER = 132
    SCHED_GROUP_BARRIER = 133
    NONE = 255


class ResourceKind(IntEnum):
    """The hardware unit that an op occupies. A `MachineDesc` may name more."""

    GLOBAL_MEM = 0
    LDS = 1
    MMA_UNIT = 2
    SCALAR = 3
    VALU = 4
    NONE = 255


class OpRole(IntEnum):
    """What an op does in the data flow from global memory to the multiply."""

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


class Queue(StrEnum):
    """A wave's in-order queue of unfinished work, which a counted wait drains.

    A `MachineDesc` may name more, which are plain strings.
    """

    VM = "vm"
    """Global accesses: AMD's `vmcnt`, and NVIDIA's groups of `cp.async`."""
    LGKM = "lgkm"
    """Shared-memory accesses: AMD's `lgkmcnt`."""
    MMA = "mma"
    """Groups of `wgmma`."""
    STORE = "store"
    """Groups of TMA stores, until they have read their source."""


class Engine(Enum):
    """A unit in the async proxy (TMA, wgmma), which sees shared stores only after a fence."""

    NONE = "none"
    BULK_LOAD = "bulk_load"
    """Completes on the full barrier of the ring that it writes."""
    BULK_STORE = "bulk_store"
    """Completes as one increment of `Queue.STORE`."""
    MMA = "mma"
    """Completes as one increment of `Queue.MMA`."""
    TENSOR_MMA = "tensor_mma"
    """tcgen05. Its role's commit or release of a ring that it accesses arrives once it is over."""

    @property
    def completes_on_rings(self) -> bool:
        return self in (Engine.BULK_LOAD, Engine.TENSOR_MMA)


def check_name(kind: str, name: object) -> None:
    """A machine's names are printed as bare words."""
    if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
        raise Error(f"{name!r} cannot name a {kind}; use a word of letters, digits and _")


def resource_named(name: str) -> ResourceKind | str:
    """The built-in unit of that name, in any letter case; or else the name itself."""
    return ResourceKind.__members__.get(name.upper(), name)


def queue_named(name: str) -> str:
    """The built-in queue of that name, in any letter case; or else the name itself."""
    return _QUEUES.get(name.lower(), name)


def unit_of(resource: ResourceKind | str) -> str:
    """What `Schedule.unit_load` calls it."""
    return resource if isinstance(resource, str) else ResourceKind(resource).name


def spell_unit(unit: str) -> str:
    """What the IR and reports call it."""
    return unit.lower() if unit in (*ResourceKind.__members__, ISSUE_PORT) else unit


_QUEUES: dict[str, str] = {queue.value: queue for queue in Queue}
_COUNTS = (
    "vm_cost",
    "lgkm_cost",
    "wait_value",
    "latency",
    "vgpr_def",
    "vgpr_kill",
    "occupancy",
    "issue",
)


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
    resource: ResourceKind | str = ResourceKind.NONE
    """A string is the name of one of a machine's own units."""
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
    queue: str = ""
    """The op is unfinished until a wait on this queue, which stands in for its engine's."""

    def __post_init__(self) -> None:
        if not 0 <= self.tag <= ReservedTag.NONE:
            raise Error(f"tag {self.tag} is out of range; a kernel's own tags are 0 to 127")
        for name in _COUNTS:
            if (count := getattr(self, name)) < 0:
                raise Error(f"the op with tag {self.tag} has {name}={count}; use 0 or more")
        if isinstance(self.resource, str):
            check_name("unit", self.resource)
            object.__setattr__(self, "resource", resource_named(self.resource))
        if self.queue != "":
            check_name("queue", self.queue)
            if self.engine.completes_on_rings:
                cause = f"a {self.engine.value} completes on a ring, not on a queue"
                raise Error(f"{cause}; drop one of the two")

    @classmethod
    def op(
        cls,
        tag: int,
        resource: ResourceKind | str,
        latency: int,
        role: OpRole,
        *,
        channel: int = -1,
        stage: int = 0,
        subtile: int = 0,
        k_offset: KOffsetKind = KOffsetKind.NONE,
        vm_cost: int = 0,
        lgkm_cost: int = 0,
        wait_value: int = 0,
        vgpr_def: int = 0,
        vgpr_kill: int = 0,
        occupancy: int = 0,
        issue: int = 0,
        queue: str = "",
    ) -> Self:
        """A kernel's op with its costs given explicitly."""
        if tag not in KERNEL_TAGS:
            raise Error(f"tag {tag} is not a kernel's to give; use 0 to 127")
        return cls(
            tag=tag,
            resource=resource,
            latency=latency,
            role=role,
            channel=channel,
            stage=stage,
            subtile=subtile,
            k_offset=k_offset,
            vm_cost=vm_cost,
            lgkm_cost=lgkm_cost,
            wait_value=wait_value,
            vgpr_def=vgpr_def,
            vgpr_kill=vgpr_kill,
            occupancy=occupancy,
            issue=issue,
            queue=queue,
        )

    @classmethod
    def logical(
        cls,
        tag: int,
        *,
        channel: int = -1,
        stage: int = 0,
        subtile: int = 0,
        k_offset: KOffsetKind = KOffsetKind.NONE,
    ) -> Self:
        """A kernel's op without costs, which `annotate_ops` takes from a target."""
        return cls.op(
            tag,
            ResourceKind.NONE,
            0,
            OpRole.NONE,
            channel=channel,
            stage=stage,
            subtile=subtile,
            k_offset=k_offset,
        )

    @classmethod
    def barrier(cls) -> Self:
        """A barrier among all waves of the block."""
        return cls._scalar(ReservedTag.BARRIER, OpRole.SYNC)

    @classmethod
    def wait_vm(cls, count: int) -> Self:
        """Wait until at most `count` increments of `Queue.VM` are pending."""
        return cls._scalar(ReservedTag.WAIT_VM, OpRole.SYNC, count)

    @classmethod
    def wait_lgkm(cls, count: int) -> Self:
        """Wait until at most `count` increments of `Queue.LGKM` are pending."""
        return cls._scalar(ReservedTag.WAIT_LGKM, OpRole.SYNC, count)

    # Mojo tells a compile-time count from a run-time one; Python has no need to.
    wait_vm_n = wait_vm
    wait_lgkm_n = wait_lgkm

    @classmethod
    def set_prio(cls, priority: int) -> Self:
        """Set the wave's priority over the others on its SIMD."""
        return cls._scalar(ReservedTag.SET_PRIO, OpRole.FENCE, priority)

    @classmethod
    def schedule_barrier(cls) -> Self:
        """A scheduling barrier: no instruction may be moved across it."""
        return cls._scalar(ReservedTag.SCHEDULE_BARRIER, OpRole.FENCE)

    @classmethod
    def sched_group_barrier(cls, mask: int, count: int) -> Self:
        """Ask for `count` instructions of class `mask` next."""
        return cls._scalar(ReservedTag.SCHED_GROUP_BARRIER, OpRole.FENCE, count, mask)

    @classmethod
    def none(cls) -> Self:
        """The absence of an op."""
        return cls(tag=ReservedTag.NONE.value)

    @classmethod
    def _scalar(cls, tag: ReservedTag, role: OpRole, value: int = 0, subtile: int = 0) -> Self:
        unit = ResourceKind.SCALAR
        return cls(tag=tag.value, resource=unit, role=role, wait_value=value, subtile=subtile)

    def is_present(self) -> bool:
        return self.tag != ReservedTag.NONE

    @property
    def unit(self) -> str:
        """The name of `resource`."""
        return unit_of(self.resource)

    @property
    def increments(self) -> dict[str, int]:
        """What the op adds to each queue; empty for an op that no counted wait covers."""
        increments: dict[str, int] = {
            Queue.VM: self.vm_cost,
            Queue.LGKM: self.lgkm_cost,
            Queue.MMA: int(self.engine is Engine.MMA and not self.queue),
            Queue.STORE: int(self.engine is Engine.BULK_STORE and not self.queue),
        }
        if self.queue:
            queue = queue_named(self.queue)
            increments[queue] = increments.get(queue) or 1
        return {queue: count for queue, count in increments.items() if count}

    ticks = increments
    """Its released name."""
