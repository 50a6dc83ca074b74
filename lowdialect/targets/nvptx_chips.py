"""NVIDIA's targets."""

from dataclasses import replace

from lowdialect.algorithms.op_desc import Queue
from lowdialect.algorithms.register_buffer import NVIDIA_OPERAND
from lowdialect.targets.chips import CopyAtom, MmaAtom, Target

_MMA_SYNC = MmaAtom("mma_sync", (16, 16, 16), 2048, operand=NVIDIA_OPERAND, is_interrupted=True)
_WGMMA = MmaAtom("wgmma", (16, 16, 16), 4096, team_warps=4, operand=NVIDIA_OPERAND)
_WGMMA_FP8 = MmaAtom(
    "wgmma", (16, 16, 32), 8192, ("f8E4M3FN", "f8E5M2"), team_warps=4, is_coarse=True
)
_CP_ASYNC = CopyAtom("cp_async", alignment=4)
_TMA = CopyAtom("tma", alignment=16, bulk=True)
_ONE_ROLE = ("multistage", "single_buffer", "four_wave", "ping_pong")

SM_80 = Target(
    name="sm_80",
    aliases=("sm80", "a100"),
    descriptor_set="nvptx.sm80.core",
    machine="lowpasses.nvptx.selection.machine:NvptxMachine",
    wave_size=32,
    shared_bytes=163 * 1024,
    num_sms=108,
    register_file=65536,
    max_registers=255,
    wait_limits={Queue.VM: 63},
    mma_atoms=(_MMA_SYNC,),
    copy_atoms=(_CP_ASYNC,),
    structures=_ONE_ROLE,
    waits_across_blocks=True,
    folds_y=True,
)

SM_90A = replace(
    SM_80,
    name="sm_90a",
    aliases=("sm_90", "sm90", "sm90a", "h100", "h200"),
    descriptor_set="nvptx.sm90a.core",
    shared_bytes=227 * 1024,
    num_sms=132,
    wait_limits={Queue.VM: 63, Queue.MMA: 7, Queue.STORE: 63},
    mma_atoms=(_WGMMA, _WGMMA_FP8, _MMA_SYNC),
    copy_atoms=(_TMA, _CP_ASYNC),
    structures=("warp_specialized", *_ONE_ROLE),
    max_cluster=8,
    register_group=4,
    claims="counter",
)

SM_100A = replace(
    SM_90A,
    name="sm_100a",
    aliases=("sm_100", "sm100", "sm100a", "b200"),
    descriptor_set="nvptx.sm100a.core",
    num_sms=148,
    wait_limits={Queue.VM: 63, Queue.STORE: 63},
    mma_atoms=(_MMA_SYNC,),
    claims="cancel",
)

TARGETS = (SM_80, SM_90A, SM_100A)
