"""AMD's chips, with their counters and atoms. Code asks a `Chip`, and never its name.

    chip = CHIPS[kernel.processor.name]
    chip.capacity("amdgpu.sgpr"), chip.alignment("amdgpu.vgpr", 4), chip.weakest_wait("lgkm", 20)
    chip.occupancy(vgprs=128, agprs=128, sgprs=40, shared_bytes=32768, workgroup_size=256)

The numbers come from LLVM 22 and from AMD's documents. None was measured on a GPU.
"""

from __future__ import annotations

import collections
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, Flag, auto
from typing import TypeVar

from lowdialect.algorithms.integers import ceil_div, round_up
from lowdialect.algorithms.op_desc import Queue
from lowdialect.dtypes import FNUZ_FLOATS, OCP_FLOATS
from lowdialect.targets.amdgpu.layouts import MFMA, RDNA3_WMMA, RDNA4_WMMA
from lowdialect.targets.atoms import CopyAtom, MemorySpace, MmaAtom
from lowdialect.targets.completion import Counter
from lowdialect.targets.target import Target, by_name

SGPR, VGPR, AGPR = "amdgpu.sgpr", "amdgpu.vgpr", "amdgpu.agpr"
SCC, M0, VCC, EXEC = "amdgpu.scc", "amdgpu.m0", "amdgpu.vcc", "amdgpu.exec"

_T = TypeVar("_T")
_BANK_BYTES = 4
_SGPRS_AT_FULL_OCCUPANCY = 100

VM = Counter(
    name="vm", queue=Queue.VM, limit=62, wait_row="amdgpu.s_waitcnt", wait_immediate="vmcnt"
)
"""Global loads, and on CDNA global stores too."""
LGKM = replace(VM, name="lgkm", queue=Queue.LGKM, wait_immediate="lgkmcnt")
"""LDS accesses, and before RDNA4 scalar loads too."""
VS = Counter(
    name="vs", queue=None, limit=62, wait_row="amdgpu.s_waitcnt_vscnt", wait_immediate="vscnt"
)
"""RDNA's global stores."""
KM = Counter(
    name="km", queue=None, limit=30, wait_row="amdgpu.s_wait_kmcnt", wait_immediate="kmcnt"
)
"""RDNA4's scalar loads."""
COUNTERS = (VM, LGKM, VS, KM)


def _split(counter: Counter, field: str) -> Counter:
    """RDNA4 has other names for the counters, and an instruction to wait on each."""
    return replace(counter, wait_row=f"amdgpu.s_wait_{field}", wait_immediate=field)


def no_wait(counter: Counter) -> int:
    """The largest value of the counter's field in a wait, which means "do not wait"."""
    return counter.limit + 1


class Isa(Enum):
    """A generation of AMD's instruction set. It decides spellings, encodings and hazard rules."""

    GFX9 = "gfx9"
    """CDNA3 and CDNA4: MFMA, AGPRs, loads to LDS and counted wait states."""
    GFX11 = "gfx11"
    """RDNA3 and RDNA3.5: WMMA, and wave32."""
    GFX12 = "gfx12"
    """RDNA4: split counters and barriers, and WMMA operands that no lane repeats."""

    def pick(self, *, gfx9: _T, gfx11: _T, gfx12: _T) -> _T:
        """This generation's value. There is no default, so a new one must decide at each call."""
        return {"gfx9": gfx9, "gfx11": gfx11, "gfx12": gfx12}[self._value_]


class Feature(Flag):
    """What only some chips have."""

    WRITE_BACK_L2 = auto()
    """Each die has its own L2 cache, which holds stores back until a `buffer_wbl2`."""
    PAIRED_UNITS = auto()
    """A workgroup spreads over two compute units, each with its own first-level cache."""
    CDNA4 = auto()
    """MFMAs with twice the K, 16-byte loads to LDS, transposing reads, `v_cvt_pk_bf16_f32`."""
    SLOW_MFMA_RESULTS = auto()
    """An MFMA's result takes one more wait state."""
    TRANSCENDENTAL_HAZARD = auto()
    """VALU may read a transcendental's result before it is there."""
    SIXTEEN_SGPRS = auto()
    """A hardware bug: a wave must start with at least 16 SGPRs filled."""
    UNORDERED_RESULTS = auto()
    """Global loads count down in order, but may write their registers in any."""
    IDS_IN_TRAP_REGISTERS = auto()
    """Workgroup ids arrive in `ttmp9` and `ttmp7`, and in no SGPR."""
    SCALAR_FLOATS = auto()
    """The scalar unit computes on floats."""


LaneGroups = tuple[tuple[int, ...], ...]


@dataclass(frozen=True, kw_only=True, eq=False)
class Chip(Target):
    """A target with what only AMD's rows, back end and emitter ask about."""

    spills: bool = False
    orders_instructions: bool = True
    prefers_occupancy: bool = True
    claims: str = "counter"
    isa: Isa
    features: Feature
    sgprs: int
    reserved_sgprs: int
    """What the hardware keeps above the last SGPR in use: vcc, flat scratch, the XNACK mask."""
    vector_alignment: int
    constant_bus: int
    """How many different SGPR operands and literals one VALU instruction may read."""
    vector_granule: int
    max_waves: int
    shared_granule: int = 512
    shared_pool: int
    """The LDS that the SIMDs of one workgroup share."""
    banks: int = 32
    wide_read_groups: LaneGroups = ()
    """The lanes among 32 that a 16-byte LDS read serves together, where not consecutive ones."""
    bank_groups_documented: bool = False
    """Otherwise `bank_groups` is an estimate."""
    buffer_flags: int
    """Word 3 of a raw buffer descriptor."""
    offset_limit: int = 1 << 12
    """The immediate offset of a buffer or global access stays below this."""
    fp8_types: tuple[str, ...] = ()
    """What `fp8` and `bf8` mean in its opcodes: the FNUZ types or the OCP ones, if any."""
    successor: str = ""
    """For a processor that LLVM has dropped: the one to name instead."""

    def has(self, feature: Feature) -> bool:
        return feature in self.features

    @property
    def cdna(self) -> bool:
        return self.isa is Isa.GFX9

    @property
    def is_generic(self) -> bool:
        """Whether its code runs on every chip of its `isa`."""
        return self.name.endswith("-generic")

    @property
    def store_counter(self) -> str:
        return VS.name if VS.name in self.counters else VM.name

    @property
    def scalar_counter(self) -> str:
        return KM.name if KM.name in self.counters else LGKM.name

    @property
    def agprs(self) -> int:
        return self.accumulator_registers

    @property
    def vgprs(self) -> int:
        return self.max_registers - self.agprs

    @property
    def vector_file(self) -> int:
        """A SIMD's vector registers, for waves of the default size."""
        return self.register_file // (self.schedulers * self.wave_size)

    def reads_transposed(self, element_bytes: int) -> bool:
        """Whether LDS can give a multiply such elements with M or N contiguous."""
        atoms = (atom for atom in self.mma_atoms if atom.element_bits == 8 * element_bytes)
        return next(atoms, self.mma_atoms[0]).reads_transposed

    def capacity(self, kind: str) -> int:
        return {SGPR: self.sgprs, VGPR: self.vgprs, AGPR: self.agprs}.get(kind, 1)

    def alignment(self, kind: str, units: int) -> int:
        """What the first register of an instruction's operand must be a multiple of."""
        if units == 1:
            return 1
        return (2 if units == 2 else 4) if kind == SGPR else self.vector_alignment

    def weakest_wait(self, counter: str, later: int) -> int:
        """The count that covers an operation with `later` others behind it in its queue."""
        return min(later, self.counters[counter].limit)

    def accumulator_offset(self, vgprs: int) -> int:
        """Where AGPRs start in the one file that they share with `vgprs` VGPRs."""
        return round_up(max(vgprs, 1), 4)

    def vector_registers(self, vgprs: int, agprs: int = 0) -> int:
        return self.accumulator_offset(vgprs) + agprs if agprs else max(vgprs, 1)

    def occupancy(
        self,
        *,
        vgprs: int,
        agprs: int = 0,
        sgprs: int = 0,
        shared_bytes: int = 0,
        workgroup_size: int = 1,
        wave_size: int | None = None,
    ) -> int:
        """Waves on each SIMD; 0 where not even one workgroup fits."""
        wave_size = wave_size or self.wave_sizes[0]
        widening = wave_size // self.wave_sizes[0]
        taken = round_up(self.vector_registers(vgprs, agprs) * widening, self.vector_granule)
        waves = min(self.max_waves, self.vector_file // taken)
        if self.cdna and sgprs + self.reserved_sgprs > _SGPRS_AT_FULL_OCCUPANCY:
            waves = min(waves, self.max_waves - 1)
        group_waves = ceil_div(workgroup_size, wave_size)
        if group_waves > waves * self.schedulers or shared_bytes > self.shared_bytes:
            return 0
        if shared_bytes:
            groups = self.shared_pool // round_up(shared_bytes, self.shared_granule)
            waves = min(waves, max(groups * group_waves // self.schedulers, 1))
        return waves

    def bank_groups(self, size: int, *, write: bool, wave_size: int | None = None) -> LaneGroups:
        """The lanes that LDS serves together, when each accesses `size` bytes."""
        lanes = wave_size or self.wave_sizes[0]
        if size == 16 and not write and self.wide_read_groups:
            halves = range(0, lanes, 32)
            return tuple(tuple(h + n for n in g) for h in halves for g in self.wide_read_groups)
        width = min(self.banks * _BANK_BYTES // max(size, _BANK_BYTES), lanes)
        return tuple(tuple(range(first, first + width)) for first in range(0, lanes, width))

    def bank_conflicts(self, addresses: Sequence[int | None], size: int, *, write: bool) -> int:
        """The extra passes that one LDS access takes. An inactive lane's address is None."""
        extra = 0
        for group in self.bank_groups(size, write=write, wave_size=len(addresses)):
            starts = (at for lane in group if (at := addresses[lane]) is not None)
            words = {(at + byte) // _BANK_BYTES for at in starts for byte in range(0, size, 4)}
            extra += (
                max(collections.Counter(word % self.banks for word in words).values(), default=1)
                - 1
            )
        return extra


def _quads(*firsts: int) -> tuple[int, ...]:
    return tuple(first + lane for first in firsts for lane in range(4))


# One 16-byte read of LDS holds 32 of K for a wave, whether it feeds one MFMA or two.
_MFMA = MmaAtom(
    name="mfma",
    shape=(16, 16, 32),
    layouts=MFMA,
    instruction="v_mfma_f32_16x16x16",
    reads_transposed=False,
    accumulator_memory=MemorySpace.ACCUMULATOR_REGISTERS,
    flops_per_cycle=2048,
)
_MFMA_CDNA4 = replace(
    _MFMA, instruction="v_mfma_f32_16x16x32", flops_per_cycle=4096, reads_transposed=True
)
_WMMA = MmaAtom(
    name="wmma",
    shape=(16, 16, 16),
    operand_copies=2,
    layouts=RDNA3_WMMA,
    instruction="v_wmma_f32_16x16x16",
    reads_transposed=False,
    flops_per_cycle=1024,
)
_WMMA_RDNA4 = replace(_WMMA, operand_copies=1, layouts=RDNA4_WMMA, flops_per_cycle=2048)
_I8 = ("i8",)


def _for_bytes(atom: MmaAtom, dtypes: tuple[str, ...], instruction: str, k: int = 0) -> MmaAtom:
    """`atom` for 8-bit operands, of which a read of LDS holds twice as many."""
    return replace(
        atom,
        shape=(*atom.shape[:2], k or 2 * atom.shape[2]),
        dtypes=dtypes,
        mixes_dtypes=len(dtypes) > 1,
        accumulator_dtype="i32" if dtypes == _I8 else "f32",
        instruction=instruction,
        reads_transposed=False,
        flops_per_cycle=2 * atom.flops_per_cycle,
    )


_MFMA_I8 = _for_bytes(_MFMA, _I8, "v_mfma_i32_16x16x32")
_WMMA_RDNA4_I8 = _for_bytes(_WMMA_RDNA4, _I8, "v_wmma_i32_16x16x16")
# RDNA3 multiplies i8 no faster than f16.
_WMMA_I8 = replace(
    _for_bytes(_WMMA, _I8, _WMMA_RDNA4_I8.instruction), flops_per_cycle=_WMMA.flops_per_cycle
)
_TO_LDS = CopyAtom(
    name="to_lds", completion=VM, alignment=4, partial_vectors=False, needs_all_threads=True
)

GFX942 = Chip(
    name="gfx942",
    aliases=("mi300", "mi300x", "mi325x"),
    descriptor_set="amdgpu.cdna3.core",
    isa=Isa.GFX9,
    features=Feature.WRITE_BACK_L2,
    fp8_types=FNUZ_FLOATS,
    wave_sizes=(64,),
    num_sms=304,
    register_file=4 * 512 * 64,
    max_registers=512,
    accumulator_registers=256,
    sgprs=102,
    reserved_sgprs=6,
    vector_alignment=2,
    vector_granule=8,
    constant_bus=1,
    max_waves=8,
    shared_bytes=64 << 10,
    shared_pool=64 << 10,
    wide_read_groups=(_quads(0, 20), _quads(4, 16), _quads(8, 28), _quads(12, 24)),
    bank_groups_documented=True,
    buffer_flags=0x00027000,
    counters=by_name(VM, replace(LGKM, limit=14)),
    mma_atoms=(_MFMA, _for_bytes(_MFMA, FNUZ_FLOATS, "v_mfma_f32_16x16x32"), _MFMA_I8),
    copy_atoms=(_TO_LDS,),
    # Its loads to LDS move only 4 bytes a lane, so a copy through registers is the default.
    structures=("single_buffer", "multistage", "four_wave", "ping_pong"),
)
GFX950 = replace(
    GFX942,
    name="gfx950",
    aliases=("mi350x", "mi355x"),
    descriptor_set="amdgpu.cdna4.core",
    features=GFX942.features | Feature.CDNA4 | Feature.SLOW_MFMA_RESULTS,
    fp8_types=OCP_FLOATS,
    num_sms=256,
    shared_bytes=160 << 10,
    shared_granule=1280,
    shared_pool=160 << 10,
    banks=64,
    wide_read_groups=(_quads(0, 12, 20, 24), _quads(4, 8, 16, 28)),
    bank_groups_documented=False,
    mma_atoms=(
        _MFMA_CDNA4,
        _for_bytes(_MFMA_CDNA4, OCP_FLOATS, "v_mfma_f32_16x16x128", k=128),
        _for_bytes(_MFMA_CDNA4, _I8, "v_mfma_i32_16x16x64"),
    ),
    structures=("multistage", "single_buffer", "four_wave", "ping_pong"),
)
# On RDNA a workgroup spreads over the four SIMDs of a pair of compute units, which count as one.
GFX11_GENERIC = Chip(
    name="gfx11-generic",
    descriptor_set="amdgpu.gfx11.generic.core",
    isa=Isa.GFX11,
    features=Feature.PAIRED_UNITS | Feature.TRANSCENDENTAL_HAZARD | Feature.SIXTEEN_SGPRS,
    wave_sizes=(32, 64),
    num_sms=48,
    register_file=4 * 1024 * 32,
    max_registers=256,
    sgprs=106,
    reserved_sgprs=2,
    vector_alignment=1,
    vector_granule=16,
    constant_bus=2,
    max_waves=16,
    shared_bytes=64 << 10,
    shared_pool=128 << 10,
    buffer_flags=0x31027000,
    counters=by_name(VM, VS, LGKM),
    mma_atoms=(_WMMA, _WMMA_I8),
    copy_atoms=(),
    # The next step's tiles wait in registers, so a second slot would only cost occupancy.
    structures=("single_buffer", "multistage"),
)


def _with_large_file(chip: Chip) -> Chip:
    """Some RDNA chips have half as many vector registers again."""
    return replace(chip, register_file=4 * 1536 * 32, vector_granule=24)


_WITHOUT_SGPR_BUG = GFX11_GENERIC.features & ~Feature.SIXTEEN_SGPRS
_CDNA3 = replace(GFX942, aliases=())
_RDNA3 = replace(GFX11_GENERIC, descriptor_set="amdgpu.rdna3.core")
_RDNA3_5 = replace(
    GFX11_GENERIC,
    descriptor_set="amdgpu.rdna3_5.core",
    features=Feature.PAIRED_UNITS | Feature.SCALAR_FLOATS,
)
GFX1100 = _with_large_file(replace(_RDNA3, name="gfx1100"))
GFX1150 = replace(_RDNA3_5, name="gfx1150", num_sms=8)
GFX1151 = _with_large_file(replace(_RDNA3_5, name="gfx1151", num_sms=20))
GFX1201 = replace(
    GFX1151,
    name="gfx1201",
    descriptor_set="amdgpu.rdna4.core",
    isa=Isa.GFX12,
    features=GFX1151.features | Feature.UNORDERED_RESULTS | Feature.IDS_IN_TRAP_REGISTERS,
    fp8_types=OCP_FLOATS,
    num_sms=32,
    offset_limit=1 << 23,
    counters=by_name(_split(VM, "loadcnt"), _split(VS, "storecnt"), _split(LGKM, "dscnt"), KM),
    mma_atoms=(
        _WMMA_RDNA4,
        _for_bytes(_WMMA_RDNA4, OCP_FLOATS, "v_wmma_f32_16x16x16"),
        _WMMA_RDNA4_I8,
    ),
)
GFX1200 = replace(GFX1201, name="gfx1200", num_sms=16)

CHIPS: Mapping[str, Chip] = {
    chip.name: chip
    for chip in (
        GFX942,
        replace(_CDNA3, name="gfx940", successor="gfx942"),
        replace(_CDNA3, name="gfx941", successor="gfx942"),
        GFX950,
        # Generic code runs on every member, so it has their common instructions and all hazards.
        replace(
            _CDNA3,
            name="gfx9-4-generic",
            descriptor_set="amdgpu.gfx9_4.generic.core",
            features=Feature.WRITE_BACK_L2 | Feature.SLOW_MFMA_RESULTS,
            fp8_types=(),
            mma_atoms=(_MFMA, _MFMA_I8),
        ),
        GFX11_GENERIC,
        GFX1100,
        replace(GFX1100, name="gfx1101", features=_WITHOUT_SGPR_BUG),
        replace(_RDNA3, name="gfx1102"),
        replace(_RDNA3, name="gfx1103", features=_WITHOUT_SGPR_BUG),
        GFX1150,
        GFX1151,
        replace(_RDNA3_5, name="gfx1152"),
        replace(_RDNA3_5, name="gfx1153"),
        GFX1200,
        GFX1201,
        replace(GFX1200, name="gfx12-generic", descriptor_set="amdgpu.gfx12.generic.core"),
    )
}
"""All that `low` code can name. The first of each descriptor set is its default."""

TARGETS = (GFX942, GFX950, GFX1100, GFX11_GENERIC, GFX1150, GFX1151, GFX1200, GFX1201)
"""Those that the option `target` offers."""
