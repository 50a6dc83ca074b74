"""Which atoms each AMD target has."""

from lowdialect import sched
from lowdialect.algorithms.op_desc import OpRole, ResourceKind
from lowdialect.targets.target import Target
from lowpasses.amdgpu.selection import copies
from lowpasses.amdgpu.selection import mma as multiplies
from lowpasses.select.atoms import COMMON_ATOMS
from lowpasses.select.machine import Lowering, Lowerings

_GLOBAL, _LDS = ResourceKind.GLOBAL_MEM, ResourceKind.LDS

_OWN: Lowerings = {
    sched.ReadOp: {"direct": Lowering(copies.read, _GLOBAL, OpRole.GLOBAL_LOAD)},
    sched.StoreOp: {"direct": Lowering(copies.store, _LDS, OpRole.SHARED_STORE)},
    sched.LoadOp: {"ds_read": Lowering(multiplies.load_operand, _LDS, OpRole.FRAGMENT_LOAD)},
}
_LOADS = {"to_lds": copies.copy_to_lds}
_MMAS = {"mfma": multiplies.multiply, "wmma": multiplies.multiply}


def atoms_of(target: Target) -> Lowerings:
    return {
        **COMMON_ATOMS,
        **_OWN,
        sched.CopyInOp: {a.name: Lowering.of_copy(a, _LOADS[a.name]) for a in target.load_atoms},
        sched.MmaOp: {a.name: Lowering.of_mma(a, _MMAS[a.name]) for a in target.mma_atoms},
    }
