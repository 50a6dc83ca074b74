"""`Target`: the one record of a chip, with its limits, atoms, counters and rates.

Shared code asks a target what it can do, never what it is called.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from lowdialect.algorithms.integers import round_up
from lowdialect.algorithms.op_desc import Queue
from lowdialect.targets.atoms import CopyAtom, MemorySpace, MmaAtom
from lowdialect.targets.completion import Counter
from lowdialect.targets.rates import GENERAL_RATES, Rates
from lowdialect.targets.rows import Instruction, Processor
from lowdialect.targets.sets import descriptor_set


@dataclass(frozen=True, kw_only=True, eq=False)
class Target(Processor):
    """A processor that tile programs compile for. An SM is what AMD calls a compute unit."""

    aliases: tuple[str, ...] = ()
    architecture: str = ""
    """The chip of ours that assemblers and drivers are told. A copy of that chip's record keeps it.
    Left out, it is the first that runs the descriptor set."""
    descriptor_set: str
    """The key of its instruction table."""
    num_sms: int
    """The default for the option `compute_units`."""
    schedulers: int = 4
    """An SM's warp schedulers (AMD's SIMDs), each with its own matrix unit."""
    threads_per_sm: int = 2048
    """The most that an SM holds at once."""
    register_file: int
    """The 32-bit registers of an SM."""
    max_registers: int
    """For one thread."""
    accumulator_registers: int = 0
    """Of `max_registers`, so many are AGPRs."""
    spills: bool = True
    """A kernel that needs more registers still compiles, and keeps the rest in memory."""
    orders_instructions: bool = False
    """Our own back end orders its instructions, and no vendor's compiler does."""
    register_group: int = 0
    """If not 0, groups of so many warps can trade registers, by `setmaxnreg`."""
    counters: Mapping[str, Counter]
    """By name."""
    mma_atoms: tuple[MmaAtom, ...]
    """The best comes first, here and in `copy_atoms`. Those that use tensor memory come last,
    since a kernel takes either only those or none of them."""
    copy_atoms: tuple[CopyAtom, ...]
    paired_dtypes: tuple[str, ...] = ()
    """The 16-bit floats of which one instruction adds or multiplies two."""
    buffer_memories: tuple[MemorySpace, ...] = (MemorySpace.SHARED,)
    """Where a `sched.buffer` may lie."""
    tensor_columns: int = 0
    """Those of an SM's tensor memory, each of 128 words."""
    structures: tuple[str, ...]
    """The values that the option `structure` may take."""
    max_cluster: int = 1
    """In blocks."""
    claims: str = ""
    """How running blocks claim work: "counter", "cancel" (unstarted clusters), or not at all."""
    waits_across_blocks: bool = False
    """A block may poll for the signal of another."""
    max_grid: tuple[int, int] = (2**31 - 1, 65535)
    folds_y: bool = False
    """A grid that follows the arrays' sizes may pass the limit along y; see `Abi.folds_y`."""
    prefers_occupancy: bool = False
    """Resident blocks come before a third stage, and before the last of a loop's overlap."""
    rates: Rates = GENERAL_RATES
    """What the planner ranks plans by. A chip that has not been timed borrows the H100's."""

    @property
    def vendor(self) -> str | None:
        """`nvptx` or `amdgpu`; None if no back end of ours serves its descriptor set."""
        return descriptor_set(self.descriptor_set).back_end

    @property
    def wave_size(self) -> int:
        return self.wave_sizes[0]

    @property
    def tensor_atoms(self) -> list[MmaAtom]:
        """The MMA atoms that accumulate in tensor memory."""
        return [atom for atom in self.mma_atoms if atom.uses_tensor_memory]

    @property
    def queues(self) -> dict[Queue, Counter]:
        """The counters that a schedule can wait on."""
        return {each.queue: each for each in self.counters.values() if each.queue}

    @property
    def wait_limits(self) -> dict[str, int]:
        return {queue: counter.limit for queue, counter in self.queues.items()}

    def increments(self, rows: Iterable[Instruction]) -> dict[Queue, int]:
        """What issuing `rows` adds to each queue that they add to."""
        rows = tuple(rows)
        counts = {queue: sum(map(each.counts, rows)) for queue, each in self.queues.items()}
        return {queue: count for queue, count in counts.items() if count}

    def copy_atoms_between(self, source: MemorySpace, destination: MemorySpace) -> list[CopyAtom]:
        route = (source, destination)
        return [atom for atom in self.copy_atoms if (atom.source, atom.destination) == route]

    @property
    def load_atoms(self) -> list[CopyAtom]:
        """The copy atoms that fill shared memory."""
        return self.copy_atoms_between(MemorySpace.GLOBAL, MemorySpace.SHARED)

    @property
    def store_atoms(self) -> list[CopyAtom]:
        """The copy atoms that write shared memory out."""
        return self.copy_atoms_between(MemorySpace.SHARED, MemorySpace.GLOBAL)

    def registers_for(self, warps: int) -> int:
        """The registers that each thread can have in a block of so many warps."""
        rounded = round_up(warps, self.schedulers)
        return min(self.register_file // (rounded * self.wave_size) // 8 * 8, self.max_registers)

    # Released names.

    @property
    def multipliers(self) -> tuple[MmaAtom, ...]:
        return self.mma_atoms

    @property
    def copiers(self) -> tuple[CopyAtom, ...]:
        return tuple(self.load_atoms)

    @property
    def compute_units(self) -> int:
        return self.num_sms


def by_name(*counters: Counter) -> dict[str, Counter]:
    return {counter.name: counter for counter in counters}
