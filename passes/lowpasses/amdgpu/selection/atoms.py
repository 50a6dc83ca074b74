"""Which atoms each AMD target has."""

from lowdialect import sched
from lowdialect.algorithms.op_desc import OpRole, ResourceKind
from lowdialect.targets.chips import Target
from lowpasses.amdgpu.selection import copies
from lowpasses.amdgpu.selection import mma as multiplies
from lowpasses.select.atoms import COMMON_ATOMS
from lowpasses.select.machine import Atom, Atoms

_GLOBAL, _LDS = ResourceKind.GLOBAL_MEM, ResourceKind.LDS
_MULTIPLY = Atom(multiplies.multiply, ResourceKind.MMA_UNIT, OpRole.COMPUTE)

_OWN: Atoms = {
    sched.ReadOp: {"direct": Atom(copies.read, _GLOBAL, OpRole.GLOBAL_LOAD)},
    sched.StoreOp: {"direct": Atom(copies.store, _LDS, OpRole.SHARED_STORE)},
    sched.LoadOp: {"ds_read": Atom(multiplies.load_operand, _LDS, OpRole.FRAGMENT_LOAD)},
}
_BY_NAME = {
    "to_lds": Atom(copies.copy_to_lds, _GLOBAL, OpRole.GLOBAL_LOAD),
    "mfma": _MULTIPLY,
    "wmma": _MULTIPLY,
}


def atoms_of(target: Target) -> Atoms:
    return {
        **COMMON_ATOMS,
        **_OWN,
        sched.CopyOp: {copy_atom.atom: _BY_NAME[copy_atom.atom] for copy_atom in target.copy_atoms},
        sched.MmaOp: {each.atom: _BY_NAME[each.atom] for each in target.mma_atoms},
    }
