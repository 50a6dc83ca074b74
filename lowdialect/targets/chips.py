"""Targets: each chip's limits, and the names of the atoms by which it copies and multiplies.

Shared code asks a target what it can do, never what it is called.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module

from lowdialect.algorithms.op_desc import Queue
from lowdialect.algorithms.register_buffer import OperandLayout
from lowdialect.errors import Error, suggest


@dataclass(frozen=True)
class MmaAtom:
    """What a planner must know about an atom that multiplies."""

    atom: str
    shape: tuple[int, int, int]
    """The least M, N and K that one warp multiplies at a time."""
    flops_per_cycle: int
    """For a whole compute unit."""
    dtypes: tuple[str, ...] = ("bf16", "f16")
    team_warps: int = 0
    """If not 0, so many warps along M multiply together, straight from shared memory."""
    operand_copies: int = 1
    """How many lanes hold each element of an operand."""
    operand: OperandLayout | None = None
    """How an `lhs` lies in registers, for the steps that make one without shared memory."""
    reads_transposed: bool = True
    """It reads shared memory as fast with M or N contiguous as with K. If not, such an operand is
    copied through registers, and transposed on the way."""
    loader: str = ""
    """The atom that loads its operands, if not the target's first."""
    is_coarse: bool = False
    """It keeps fewer bits of a running sum than f32 has, and takes only K-contiguous operands."""
    is_interrupted: bool = False
    """Its unit idles while the warps that feed it issue copies, loads and stores."""


FMA = MmaAtom("fma", (16, 16, 4), 128, ("f32",), operand_copies=8, loader="fma")
"""Every target has this one."""


@dataclass(frozen=True)
class CopyAtom:
    """An atom that copies from global straight to shared memory."""

    atom: str
    alignment: int
    """The bytes that must divide an array's address and row pitch."""
    bulk: bool = False
    """One thread starts it, it completes on a ring, and it also copies out and multicasts."""
    partial_vectors: bool = True
    """A row may end inside one of its accesses."""
    whole_turns: bool = False
    """No thread can sit a turn out, so a slot must have as many accesses for each."""


@dataclass(frozen=True, kw_only=True)
class Target:
    name: str
    descriptor_set: str
    machine: str
    """The "module:class" that selects instructions for it."""
    wave_size: int
    shared_bytes: int
    num_sms: int
    register_file: int
    """The 32-bit registers of a compute unit."""
    max_registers: int
    """For one thread."""
    wait_limits: Mapping[Queue, int]
    """The largest count that a wait on each queue can encode."""
    mma_atoms: tuple[MmaAtom, ...]
    """The best comes first; likewise for copiers."""
    copy_atoms: tuple[CopyAtom, ...]
    structures: tuple[str, ...]
    aliases: tuple[str, ...] = ()
    schedulers: int = 4
    """A compute unit's issue ports, each with its own matrix unit."""
    accumulator_registers: int = 0
    """Of `max_registers`, so many can hold nothing but a matrix unit's sums."""
    max_cluster: int = 1
    """Blocks."""
    register_group: int = 0
    """If not 0, groups of so many warps can trade registers."""
    claims: str = ""
    """How running blocks claim work: "counter", "cancel" (unstarted clusters), or not at all."""
    waits_across_blocks: bool = False
    """A block may poll for the signal of another."""
    max_grid: tuple[int, int] = (2**31 - 1, 65535)
    folds_y: bool = False
    """A grid that follows the arrays' sizes may pass the limit along y; see `Abi.folds_y`."""

    # Released names.

    @property
    def multipliers(self) -> tuple[MmaAtom, ...]:
        return self.mma_atoms

    @property
    def copiers(self) -> tuple[CopyAtom, ...]:
        return self.copy_atoms

    @property
    def compute_units(self) -> int:
        return self.num_sms

    def registers_for(self, warps: int) -> int:
        """What each thread can have in a block of so many warps."""
        rounded = -(-warps // self.schedulers) * self.schedulers
        return min(self.register_file // (rounded * self.wave_size) // 8 * 8, self.max_registers)


def all_targets() -> list[Target]:
    homes = (f"lowdialect.targets.{vendor}_chips" for vendor in ("nvptx", "amdgpu"))
    return [target for home in homes for target in import_module(home).TARGETS]


def target_named(name: str) -> Target:
    """The target of that name or alias, in any letter case."""
    targets = all_targets()
    for target in targets:
        if name.lower() in (target.name, *target.aliases):
            return target
    raise Error(f"unknown target {name}{suggest(name.lower(), (t.name for t in targets))}")
