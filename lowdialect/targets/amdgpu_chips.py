"""AMD's targets. Their kernels are assembled and simulated; none has run on a GPU."""

from dataclasses import replace

from lowdialect.algorithms.op_desc import Queue
from lowdialect.algorithms.register_buffer import RDNA3_OPERAND
from lowdialect.targets.chips import CopyAtom, MmaAtom, Target

_MACHINE = "lowpasses.amdgpu.selection.machine:AmdMachine"
# One 16-byte read of LDS holds 32 of K for a wave, whether it feeds one MFMA or two.
_MFMA = MmaAtom("mfma", (16, 16, 32), flops_per_cycle=2048, reads_transposed=False)
_WMMA = MmaAtom(
    "wmma",
    (16, 16, 16),
    flops_per_cycle=1024,
    operand_copies=2,
    operand=RDNA3_OPERAND,
    reads_transposed=False,
)
_TO_LDS = CopyAtom("to_lds", alignment=4, partial_vectors=False, whole_turns=True)

GFX942 = Target(
    name="gfx942",
    aliases=("mi300", "mi300x", "mi325x"),
    descriptor_set="amdgpu.cdna3.core",
    machine=_MACHINE,
    wave_size=64,
    shared_bytes=64 * 1024,
    num_sms=304,
    register_file=4 * 512 * 64,
    max_registers=512,
    accumulator_registers=256,
    wait_limits={Queue.VM: 62, Queue.LGKM: 14},
    mma_atoms=(_MFMA,),
    copy_atoms=(_TO_LDS,),
    # Its loads to LDS move only 4 bytes a lane, so a copy through registers is the default.
    structures=("single_buffer", "multistage", "four_wave", "ping_pong"),
)

GFX950 = replace(
    GFX942,
    name="gfx950",
    aliases=("mi350x", "mi355x"),
    descriptor_set="amdgpu.cdna4.core",
    shared_bytes=160 * 1024,
    num_sms=256,
    mma_atoms=(replace(_MFMA, flops_per_cycle=4096, reads_transposed=True),),
    structures=("multistage", "single_buffer", "four_wave", "ping_pong"),
)

# On RDNA a workgroup spreads over the four SIMDs of a pair of compute units, which count as one.
GFX1100 = Target(
    name="gfx1100",
    descriptor_set="amdgpu.rdna3.core",
    machine=_MACHINE,
    wave_size=32,
    shared_bytes=64 * 1024,
    num_sms=48,
    register_file=4 * 1536 * 32,
    max_registers=256,
    wait_limits={Queue.VM: 62, Queue.LGKM: 62},
    mma_atoms=(_WMMA,),
    copy_atoms=(),
    structures=("multistage", "single_buffer"),
)

GFX11_GENERIC = replace(
    GFX1100,
    name="gfx11-generic",
    descriptor_set="amdgpu.gfx11.generic.core",
    register_file=4 * 1024 * 32,
)

TARGETS = (GFX942, GFX950, GFX1100, GFX11_GENERIC)
