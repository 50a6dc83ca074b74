"""`MachineDesc`: what the scheduler knows about the hardware that runs a schedule."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from lowdialect.algorithms.op_desc import (
    ISSUE_PORT,
    OpDesc,
    Queue,
    ResourceKind,
    check_name,
    queue_named,
    resource_named,
    unit_of,
)
from lowdialect.errors import Error, suggest

SHARED = "shared"
"""The one memory of a machine that names none."""
PROXY_FENCE = "proxy"
"""`sched.proxy_fence`, between plain accesses and those of an `Engine`."""

_FENCES = (PROXY_FENCE,)


@dataclass(frozen=True, kw_only=True)
class MachineDesc:
    """A machine's units, queues and memories. It also has each `ResourceKind` and `Queue`."""

    units: Mapping[str, int] = field(default_factory=dict)
    """For each unit, its capacity: how many ops can hold it at once."""
    queues: Sequence[str] = ()
    """Each completes in order, and a counted wait drains it."""
    memories: Mapping[str, int] = field(default_factory=dict)
    """For each memory that holds buffers, its bytes."""
    waves: int = 1
    """How many run the schedule together. One alone needs no barrier."""
    fences: Sequence[str] = ()
    """The kinds of fence that it needs."""

    def __post_init__(self) -> None:
        _check_sizes("units", "unit", self.units, least=1)
        _check_sizes("memories", "memory", self.memories, least=0)
        _check_names("queues", "queue", self.queues)
        _check_names("fences", "fence", self.fences)
        if type(self.waves) is not int or self.waves < 1:
            raise Error(f"waves is {self.waves!r}; use a whole number, 1 or more")
        for name in self.units:
            if name.upper() in (ISSUE_PORT, ResourceKind.NONE.name):
                raise Error(f"the name {name} is reserved; call the unit something else")
        if len(self.capacities) < len(self.units):
            raise Error("a built-in unit is named twice, in different letter cases; remove one")
        for name in self.fences:
            if name not in _FENCES:
                raise Error(f"unknown fence {name}{suggest(name, _FENCES)}")

    @cached_property
    def capacities(self) -> dict[str, int]:
        """`units`, by the names that `OpDesc.unit` gives."""
        return {unit_of(resource_named(name)): count for name, count in self.units.items()}

    def with_shared_bytes(self, size: int) -> "MachineDesc":
        """The same machine, whose shared memory has `size` bytes or the fewer that it states."""
        if self.memories and SHARED not in self.memories:
            raise Error(
                f"shared_bytes limits shared memory, but the machine has only "
                f"{', '.join(self.memories)}; drop it, and give the bytes in `memories`"
            )
        size = min(size, self.memories.get(SHARED, size))
        return replace(self, memories={**self.memories, SHARED: size})

    def check_op(self, op: OpDesc) -> None:
        """Refuse an op that needs a unit or a queue that is not there."""
        if isinstance(op.resource, str) and op.resource not in self.units:
            built_in = (kind.name.lower() for kind in ResourceKind)
            raise _unknown("resource", op.resource, {*self.units, *built_in}, "units")
        if op.queue:
            self.check_queue(op.queue)

    def check_queue(self, name: str) -> None:
        if queue_named(name) not in (known := {*self.queues, *Queue}):
            raise _unknown("queue", name, known, "queues")

    def memory_for(self, buffer: str, named: str | None) -> str:
        """Where a buffer lies. If it names no memory, that is the shared or the only one."""
        known = list(self.memories) or [SHARED]
        if named is not None and named not in known:
            raise _unknown("memory", named, known, "memories")
        if named is None and SHARED not in known and len(known) > 1:
            raise Error(f"{buffer} names no memory; choose from {', '.join(known)}")
        return named or (SHARED if SHARED in known else known[0])


def describe_memory(name: str) -> str:
    """What a message calls it."""
    return "shared memory" if name == SHARED else name


def _unknown(kind: str, name: str, known: Collection[str], key: str) -> Error:
    hint = suggest(name, known)
    return Error(
        f"unknown {kind} {name}{hint}" + f", or add it to a machine's {key}" * ("?" not in hint)
    )


def _check_sizes(key: str, kind: str, sizes: object, least: int) -> None:
    if not isinstance(sizes, Mapping):
        raise Error(f"{key} must map names to numbers")
    for name, size in sizes.items():
        check_name(kind, name)
        if type(size) is not int or size < least:
            raise Error(f"{kind} {name} is given {size!r}; use a whole number, {least} or more")


def _check_names(key: str, kind: str, names: object) -> None:
    if not isinstance(names, list | tuple):
        raise Error(f"{key} must be a list of names")
    for name in names:
        check_name(kind, name)
        if names.count(name) > 1:
            raise Error(f"{kind} {name} is named twice; remove one")


DEFAULT_MACHINE = MachineDesc(waves=4, fences=(PROXY_FENCE,))
"""What a schedule that states no machine runs on: a warpgroup of a GPU."""
