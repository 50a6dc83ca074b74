"""Which atoms each AMD target has."""

from lowdialect import sched
from lowdialect.algorithms.op_desc import OpRole, ResourceKind
from lowdialect.targets.target import Target
from lowpasses.amdgpu.selection import claims, copies
from lowpasses.amdgpu.selection import mma as multiplies
from lowpasses.select.atoms import with_common_atoms
from lowpasses.select.machine import Lowering, Lowerings

_GLOBAL = ResourceKind.GLOBAL_MEM
_LDS = ResourceKind.LDS

_OWN: Lowerings = {
    sched.ReadOp: {"direct": Lowering(copies.read, _GLOBAL, OpRole.GLOBAL_LOAD)},
    sched.ReadPartOp: {"direct": Lowering(copies.read_part, _GLOBAL, OpRole.GLOBAL_LOAD)},
    sched.StoreOp: {"direct": Lowering(copies.store, _LDS, OpRole.SHARED_STORE)},
    sched.LoadOp: {"ds_read": Lowering(multiplies.emit_ds_read, _LDS, OpRole.FRAGMENT_LOAD)},
    sched.ClaimOp: {"counter": Lowering(claims.emit_claim, _GLOBAL, OpRole.GLOBAL_LOAD)},
    sched.ClaimedOp: {"": Lowering(claims.emit_claimed, _LDS, OpRole.FRAGMENT_LOAD)},
}
_LOADS = {"to_lds": (copies.copy_to_lds, copies.obstacle_to_copy)}
_PART_LOADS = {"to_lds": (copies.copy_part_to_lds, copies.obstacle_to_copy_part)}
_MMAS = {"mfma": multiplies.emit_mma, "wmma": multiplies.emit_mma}


def atoms_of(target: Target) -> Lowerings:
    own: Lowerings = {
        **_OWN,
        sched.CopyInOp: {
            a.name: Lowering.of_copy(a, *_LOADS[a.emitter]) for a in target.load_atoms
        },
        sched.CopyPartOp: {
            a.name: Lowering.of_copy(a, *_PART_LOADS[a.emitter]) for a in target.load_atoms
        },
        sched.MmaOp: {a.name: Lowering.of_mma(a, _MMAS[a.emitter]) for a in target.mma_atoms},
    }
    return with_common_atoms(own)
