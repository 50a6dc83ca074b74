"""Which atoms each NVIDIA target has."""

from lowdialect import sched
from lowdialect.algorithms.op_desc import OpRole, ResourceKind
from lowdialect.targets.completion import MBARRIER
from lowdialect.targets.sets import descriptor_set
from lowdialect.targets.target import Target
from lowpasses.nvptx.selection import claims, copies, stores, tensor_memory
from lowpasses.nvptx.selection import mma as multiplies
from lowpasses.nvptx.selection.tcgen05_mma import emit_tcgen05_mma
from lowpasses.select import parts
from lowpasses.select.atoms import with_common_atoms
from lowpasses.select.machine import Lowering, Lowerings

_GLOBAL = ResourceKind.GLOBAL_MEM
_LDS = ResourceKind.LDS

_LOADS = {"tma": copies.emit_tma_load, "cp_async": copies.emit_cp_async}
_PART_LOADS = {"cp_async": copies.emit_cp_async}
_STORES = {"tma": copies.emit_tma_store}
_MMAS = {"wgmma": multiplies.emit_wgmma, "mma_sync": multiplies.emit_mma_sync}
_CLAIMS = {
    "counter": Lowering(claims.claim_by_counter, _GLOBAL, OpRole.GLOBAL_LOAD),
    "cancel": Lowering(claims.claim_by_cancelling, _GLOBAL, OpRole.GLOBAL_LOAD, MBARRIER),
}
_READ_CLAIM = Lowering(claims.read_claim, _LDS, OpRole.FRAGMENT_LOAD)
_STMATRIX_ROW = "nvptx.stmatrix.x4"
_STMATRIX: Lowerings = {
    sched.StoreOp: {"stmatrix": Lowering(multiplies.emit_stmatrix, _LDS, OpRole.SHARED_STORE)},
}


def atoms_of(target: Target) -> Lowerings:
    in_registers = [atom for atom in target.mma_atoms if not atom.uses_tensor_memory]
    stores_by_atom = {a.name: Lowering.of_copy(a, _STORES[a.emitter]) for a in target.store_atoms}
    own: Lowerings = {
        sched.CopyInOp: {a.name: Lowering.of_copy(a, _LOADS[a.emitter]) for a in target.load_atoms},
        sched.CopyPartOp: {
            a.name: Lowering.of_copy(a, _PART_LOADS[a.emitter], parts.async_obstacle)
            for a in target.load_atoms
            if a.emitter in _PART_LOADS
        },
        sched.MmaOp: {a.name: Lowering.of_mma(a, _MMAS[a.emitter]) for a in in_registers},
        sched.CopyOutOp: stores_by_atom,
        sched.CopyLinesOp: {
            a.name: Lowering.of_copy(a, copies.emit_tma_load)
            for a in target.load_atoms
            if a.completion == MBARRIER
        },
        sched.CopyOutLinesOp: stores_by_atom,
        sched.LoadOp: {"ldmatrix": Lowering(multiplies.emit_ldmatrix, _LDS, OpRole.FRAGMENT_LOAD)},
        sched.WriteOp: {"direct": Lowering(stores.write, _GLOBAL, OpRole.NONE)},
        sched.WritePartOp: {"direct": Lowering(stores.write_part, _GLOBAL, OpRole.NONE)},
        sched.AwaitSignalsOp: {"": Lowering(claims.await_signals, _GLOBAL, OpRole.SYNC)},
        sched.PollSignalsOp: {"": Lowering(claims.poll_signals, _GLOBAL, OpRole.SYNC)},
        sched.PollTeamSignalsOp: {"": Lowering(claims.poll_team_signals, _GLOBAL, OpRole.SYNC)},
        sched.ClaimOp: {target.claims: _CLAIMS[target.claims]} if target.claims else {},
        sched.ClaimedOp: {"": _READ_CLAIM} if target.claims else {},
        **(_STMATRIX if _STMATRIX_ROW in descriptor_set(target.descriptor_set).rows else {}),
    }
    return with_common_atoms(_with_tensor_memory(own, target) if target.tensor_atoms else own)


def _with_tensor_memory(own: Lowerings, target: Target) -> Lowerings:
    load = Lowering(tensor_memory.emit_load, _LDS, OpRole.FRAGMENT_LOAD, uses_tensor_memory=True)
    store = Lowering(tensor_memory.emit_store, _LDS, OpRole.SHARED_STORE, uses_tensor_memory=True)
    return {
        **own,
        sched.LoadOp: {**own[sched.LoadOp], "tcgen05": load},
        sched.StoreOp: {**own[sched.StoreOp], "tcgen05": store},
        sched.StoreBackOp: {"tcgen05": store},
        sched.MmaIntoOp: {
            a.name: Lowering.of_mma(a, emit_tcgen05_mma) for a in target.tensor_atoms
        },
    }
