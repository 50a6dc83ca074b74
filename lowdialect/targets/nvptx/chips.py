"""NVIDIA's chips, with their counters and atoms."""

from dataclasses import dataclass, replace

from lowdialect.algorithms.op_desc import Queue
from lowdialect.targets.atoms import CopyAtom, Issuer, MemorySpace, MmaAtom
from lowdialect.targets.completion import COMMITTED_MBARRIER, MBARRIER, Counter
from lowdialect.targets.nvptx.layouts import M16N16K8, M16N16K16, TENSOR_BLOCKS
from lowdialect.targets.nvptx.tensor_layouts import COLUMNS
from lowdialect.targets.rates import GENERAL_RATES, H100_RATES
from lowdialect.targets.target import Target, by_name


@dataclass(frozen=True, kw_only=True, eq=False)
class PtxChip(Target):
    """An NVIDIA target, with what only its emitter and the CUDA runtime ask about."""

    compute_capability: tuple[int, int]
    ptx_version: str
    """The oldest PTX ISA with all that we select. A driver refuses any newer than itself."""
    extended_ptx_version: str
    """For a kernel with a row that asks for it, or on a descriptor set that a user registers."""


def _groups(name: str, instruction: str, queue: Queue, limit: int) -> Counter:
    """The counter behind an instruction's `commit_group` and `wait_group`."""
    return Counter(
        name=name,
        queue=queue,
        limit=limit,
        wait_row=f"nvptx.{instruction}.wait_group",
        wait_immediate="pending",
        commit_row=f"nvptx.{instruction}.commit_group",
    )


CP_ASYNC_GROUPS = _groups("cp.async", "cp.async", Queue.VM, limit=63)
WGMMA_GROUPS = _groups("wgmma", "wgmma", Queue.MMA, limit=7)
TMA_STORE_GROUPS = _groups("bulk", "tma.store", Queue.STORE, limit=63)

_MMA_SYNC = MmaAtom(
    name="mma_sync",
    shape=(16, 16, 16),
    layouts=(M16N16K16,),
    flops_per_cycle=2048,
    stalls_on_issue=True,
)
_MMA_SYNC_FP8 = replace(
    _MMA_SYNC,
    shape=(16, 16, 32),
    dtypes=("f8E4M3FN", "f8E5M2"),
    mixes_dtypes=True,
    accumulator_precision=14,  # PTX promises none, so assume that of Hopper's fp8 `wgmma`.
    flops_per_cycle=4096,
)
_WGMMA = MmaAtom(
    name="wgmma",
    shape=(16, 16, 16),
    max_n=256,
    step_n=8,
    lhs_memories=(MemorySpace.SHARED, MemorySpace.REGISTERS),
    rhs_memory=MemorySpace.SHARED,
    layouts=(M16N16K16,),
    issuer=Issuer.WARPGROUP,
    completion=WGMMA_GROUPS,
    flops_per_cycle=4096,
)
_WGMMA_FP8 = replace(
    _WGMMA,
    shape=(16, 16, 32),
    step_n=16,
    dtypes=("f8E4M3FN", "f8E5M2"),
    mixes_dtypes=True,
    lhs_memories=(MemorySpace.SHARED,),
    needs_k_major=True,  # Only 16-bit wgmma can transpose what it reads.
    accumulator_precision=14,  # The tensor core drops the lower bits as it aligns the products.
    flops_per_cycle=8192,
)
_WGMMA_I8 = replace(
    _WGMMA,
    shape=(16, 16, 32),
    step_n=16,
    dtypes=("i8",),
    needs_k_major=True,
    accumulator_dtype="i32",
    flops_per_cycle=8192,
)
_WGMMA_TF32 = replace(
    _WGMMA,
    name="wgmma_tf32",
    shape=(16, 16, 8),
    step_n=16,
    layouts=(M16N16K8,),
    dtypes=("f32",),
    precision="tf32",
    needs_k_major=True,
    flops_per_cycle=2048,
)
_MMA_SYNC_TF32 = replace(
    _MMA_SYNC,
    name="mma_sync_tf32",
    shape=(16, 16, 8),
    layouts=(M16N16K8,),
    dtypes=("f32",),
    precision="tf32",
    flops_per_cycle=1024,
)
_TCGEN05 = MmaAtom(
    name="tcgen05",
    shape=(32, 16, 16),
    max_n=256,
    pair_n=16,
    lhs_memories=(MemorySpace.SHARED, MemorySpace.TENSOR),
    rhs_memory=MemorySpace.SHARED,
    accumulator_memory=MemorySpace.TENSOR,
    layouts=(TENSOR_BLOCKS,),
    issuer=Issuer.THREAD,
    completion=COMMITTED_MBARRIER,
    flops_per_cycle=8192,
)
_TCGEN05_FP8 = replace(
    _TCGEN05,
    shape=(32, 16, 32),
    dtypes=("f8E4M3FN", "f8E5M2"),
    mixes_dtypes=True,
    lhs_memories=(MemorySpace.SHARED,),
    flops_per_cycle=16384,
)
_TCGEN05_I8 = replace(
    _TCGEN05_FP8, pair_n=32, dtypes=("i8",), mixes_dtypes=False, accumulator_dtype="i32"
)
_TCGEN05_TF32 = replace(
    _TCGEN05,
    name="tcgen05_tf32",
    shape=(32, 16, 8),
    dtypes=("f32",),
    precision="tf32",
    lhs_memories=(MemorySpace.SHARED,),
    needs_k_major=True,  # To transpose 32 bits, it needs a swizzle that we do not lay out.
    flops_per_cycle=4096,
)

_CP_ASYNC = CopyAtom(name="cp_async", completion=CP_ASYNC_GROUPS, alignment=4, takes_pieces=True)
_TMA_LOAD = CopyAtom(
    name="tma",
    issuer=Issuer.THREAD,
    completion=MBARRIER,
    alignment=16,
    max_rank=5,
    takes_pieces=True,
)
_TMA_STORE = replace(
    _TMA_LOAD,
    source=MemorySpace.SHARED,
    destination=MemorySpace.GLOBAL,
    completion=TMA_STORE_GROUPS,
    takes_pieces=False,
)
_ONE_ROLE = ("multistage", "single_buffer", "four_wave", "ping_pong")


def _at_half_rate(*atoms: MmaAtom) -> tuple[MmaAtom, ...]:
    """The tensor cores of the graphics chips do at most half of what an A100's do."""
    return tuple(replace(atom, flops_per_cycle=atom.flops_per_cycle // 2) for atom in atoms)


SM_80 = PtxChip(
    name="sm_80",
    aliases=("sm80", "a100"),
    descriptor_set="nvptx.sm80.core",
    compute_capability=(8, 0),
    ptx_version="7.4",
    extended_ptx_version="7.8",
    wave_sizes=(32,),
    shared_bytes=163 * 1024,
    num_sms=108,
    register_file=65536,
    max_registers=255,
    counters=by_name(CP_ASYNC_GROUPS),
    mma_atoms=(_MMA_SYNC, _MMA_SYNC_TF32),
    copy_atoms=(_CP_ASYNC,),
    structures=_ONE_ROLE,
    waits_across_blocks=True,
    folds_y=True,
)

SM_86 = replace(
    SM_80,
    name="sm_86",
    aliases=("sm86", "rtx3090"),
    descriptor_set="nvptx.sm86.core",
    compute_capability=(8, 6),
    shared_bytes=99 * 1024,
    num_sms=82,
    threads_per_sm=1536,
    mma_atoms=_at_half_rate(_MMA_SYNC, _MMA_SYNC_TF32),
)

SM_89 = replace(
    SM_86,
    name="sm_89",
    aliases=("sm89", "rtx4090"),
    descriptor_set="nvptx.sm89.core",
    compute_capability=(8, 9),
    ptx_version="7.8",
    extended_ptx_version="8.4",
    num_sms=128,
    mma_atoms=_at_half_rate(_MMA_SYNC, _MMA_SYNC_FP8, _MMA_SYNC_TF32),
)

SM_90A = replace(
    SM_80,
    name="sm_90a",
    rates=H100_RATES,
    aliases=("sm_90", "sm90", "sm90a", "h100", "h200"),
    descriptor_set="nvptx.sm90a.core",
    compute_capability=(9, 0),
    ptx_version="8.0",
    extended_ptx_version="8.3",
    shared_bytes=227 * 1024,
    num_sms=132,
    counters=by_name(CP_ASYNC_GROUPS, WGMMA_GROUPS, TMA_STORE_GROUPS),
    mma_atoms=(_WGMMA, _WGMMA_FP8, _MMA_SYNC, _WGMMA_I8, _WGMMA_TF32, _MMA_SYNC_TF32),
    copy_atoms=(_TMA_LOAD, _TMA_STORE, _CP_ASYNC),
    structures=("warp_specialized", *_ONE_ROLE),
    paired_dtypes=("f16", "bf16"),
    max_cluster=8,
    register_group=4,
    claims="counter",
)

SM_100A = replace(
    SM_90A,
    name="sm_100a",
    rates=GENERAL_RATES,
    aliases=("sm_100", "sm100", "sm100a", "b200"),
    descriptor_set="nvptx.sm100a.core",
    compute_capability=(10, 0),
    ptx_version="8.6",
    extended_ptx_version="8.6",
    num_sms=148,
    counters=by_name(CP_ASYNC_GROUPS, TMA_STORE_GROUPS),
    mma_atoms=(_MMA_SYNC, _MMA_SYNC_TF32, _TCGEN05, _TCGEN05_FP8, _TCGEN05_I8, _TCGEN05_TF32),
    buffer_memories=(MemorySpace.SHARED, MemorySpace.TENSOR),
    tensor_columns=COLUMNS,
    claims="cancel",
)

SM_120A = replace(
    SM_100A,
    name="sm_120a",
    aliases=("sm_120", "sm120", "sm120a", "rtx5090"),
    descriptor_set="nvptx.sm120a.core",
    compute_capability=(12, 0),
    ptx_version="8.7",
    extended_ptx_version="8.7",
    shared_bytes=SM_89.shared_bytes,
    num_sms=170,
    threads_per_sm=SM_89.threads_per_sm,
    mma_atoms=SM_89.mma_atoms,
    buffer_memories=SM_89.buffer_memories,
    tensor_columns=0,
    max_cluster=1,  # A cluster pays only by multicast, which is slow here.
)

TARGETS = (SM_80, SM_86, SM_89, SM_90A, SM_100A, SM_120A)
"""The first also runs on every later GPU. A name that ends in `a` serves one capability alone."""
CHIPS = {chip.name: chip for chip in TARGETS}
