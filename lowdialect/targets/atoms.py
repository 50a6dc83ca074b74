"""Atoms: the ways in which a chip multiplies and copies tiles, in CUTLASS's sense of the word.

An atom states facts, and shared code asks for the one that it needs: where an operand lies, who
issues the instruction, how it completes. The code that emits it is in the vendor's `selection`.
"""

from dataclasses import dataclass
from enum import Enum, StrEnum

from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.dtypes import bit_width
from lowdialect.layout.mma import MmaLayouts
from lowdialect.targets.completion import SCOREBOARD, Completion

_F32_PRECISION = 24
_WARPGROUP_WARPS = 4


class MemorySpace(StrEnum):
    """Where a tile lies."""

    GLOBAL = "global"
    SHARED = "shared"
    REGISTERS = "registers"
    ACCUMULATOR_REGISTERS = "accumulator_registers"
    """CDNA's AGPRs, which only matrix instructions compute in."""
    TENSOR = "tensor"
    """Blackwell's tensor memory, which holds accumulators and left operands."""


class Issuer(Enum):
    """Who issues one instruction of an atom."""

    THREAD = "thread"
    """One elected thread, for the whole tile."""
    WARP = "warp"
    WARPGROUP = "warpgroup"
    """Four neighbouring warps, which lie along M."""


@dataclass(frozen=True, kw_only=True)
class MmaAtom:
    """One way to compute `acc += lhs @ rhs`, such as `wgmma`, `mma.sync` or MFMA."""

    name: str
    """What a schedule calls it, as in `{atom = "wgmma"}`."""
    emitter: str = ""
    """Which of the vendor's ways to write it out serves it. Left out, that of its own name, which a
    renamed copy keeps."""
    shape: tuple[int, int, int]
    """The least M, N and K that each warp multiplies at a time."""
    layouts: tuple[MmaLayouts, ...] = ()
    """Each way in which it can have its blocks in registers. `acc` names the first as a rule.
    With none, it adds to the accumulators of the target's first atom."""
    instruction: str = ""
    """The stem of its rows' keys, where one emitter serves several atoms."""
    max_n: int | None = None
    """Where one instruction spans all of an accumulator's columns: how many it can."""
    step_n: int = 16
    """In steps of so many, it can leave out the last of them."""
    pair_n: int = 1
    """What those columns must be a multiple of, where two blocks multiply as a pair."""
    dtypes: tuple[str, ...] = ("bf16", "f16")
    """The operands' element types, all of one width."""
    mixes_dtypes: bool = False
    """The lhs and the rhs may differ in type."""
    precision: str = ""
    """If it drops bits of its operands: the `precision` by which a plan allows that."""

    lhs_memories: tuple[MemorySpace, ...] = (MemorySpace.REGISTERS,)
    rhs_memory: MemorySpace = MemorySpace.REGISTERS
    operand_copies: int = 1
    """How many lanes hold each element of an operand."""
    needs_k_major: bool = False
    """An operand that it reads from shared memory must have K contiguous."""
    reads_transposed: bool = True
    """It reads shared memory as fast with M or N contiguous as with K. If not, such an operand is
    copied through registers, and transposed on the way."""
    load_atom: str = ""
    """The atom that loads its operands into registers, if not the target's first."""

    accumulator_dtype: str = "f32"
    accumulator_memory: MemorySpace = MemorySpace.REGISTERS
    accumulator_precision: int = _F32_PRECISION
    """The significant bits that survive each addition."""

    issuer: Issuer = Issuer.WARP
    completion: Completion = SCOREBOARD
    resource: ResourceKind = ResourceKind.MMA_UNIT
    flops_per_cycle: int
    """For a whole SM."""
    stalls_on_issue: bool = False
    """Its unit idles while the warps that feed it issue copies, loads and stores."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "emitter", self.emitter or self.name)

    @property
    def element_bits(self) -> int:
        return bit_width(self.dtypes[0])

    @property
    def accumulator_bits(self) -> int:
        return bit_width(self.accumulator_dtype)

    @property
    def warps(self) -> int:
        """How many warps along M share the result of one instruction."""
        return 1 if self.issuer is Issuer.WARP else _WARPGROUP_WARPS

    @property
    def uses_tensor_memory(self) -> bool:
        return self.accumulator_memory is MemorySpace.TENSOR

    @property
    def reads_shared(self) -> bool:
        """Whether it takes operands straight from shared memory, with no load into registers."""
        return self.rhs_memory is MemorySpace.SHARED

    @property
    def needs_promotion(self) -> bool:
        """Whether a long sum loses accuracy unless each step's part is added up in true f32."""
        return self.accumulator_precision < _F32_PRECISION

    # Released names.

    @property
    def atom(self) -> str:
        return self.name

    @property
    def team_warps(self) -> int:
        return self.warps if self.issuer is Issuer.WARPGROUP else 0


FMA = MmaAtom(
    name="fma",
    shape=(16, 16, 4),
    dtypes=("f32",),
    operand_copies=8,
    load_atom="fma",
    resource=ResourceKind.VALU,
    flops_per_cycle=128,
)
"""Scalar fused multiply-adds. Every target has this atom."""


@dataclass(frozen=True, kw_only=True)
class CopyAtom:
    """One way to copy a tile between two memories, past the registers: TMA, or `cp.async`."""

    name: str
    """What a schedule calls it, as in `{atom = "tma"}`."""
    emitter: str = ""
    """As for an `MmaAtom`."""
    source: MemorySpace = MemorySpace.GLOBAL
    destination: MemorySpace = MemorySpace.SHARED
    issuer: Issuer = Issuer.WARP
    completion: Completion
    alignment: int
    """The bytes that must divide an array's address and row pitch."""
    max_rank: int | None = None
    """The most axes that the array may have."""
    partial_vectors: bool = True
    """A row may end inside one of its accesses."""
    needs_all_threads: bool = False
    """Every thread must take part in each copy, as in `buffer_load ... lds`."""
    takes_pieces: bool = False
    """It can fill each run of a slot's lines from an origin of its own, as from several pages."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "emitter", self.emitter or self.name)

    @property
    def atom(self) -> str:
        """The released spelling of `name`."""
        return self.name
