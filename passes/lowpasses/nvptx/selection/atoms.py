"""Which atoms each NVIDIA target has."""

from lowdialect import sched
from lowdialect.algorithms.op_desc import Engine, OpRole, ResourceKind
from lowdialect.targets.chips import Target
from lowpasses.nvptx.selection import claims, copies, stores
from lowpasses.nvptx.selection import mma as multiplies
from lowpasses.select.atoms import COMMON_ATOMS
from lowpasses.select.machine import Atom, Atoms

_GLOBAL, _LDS, _MMA = ResourceKind.GLOBAL_MEM, ResourceKind.LDS, ResourceKind.MMA_UNIT

_BY_NAME = {
    "tma": Atom(copies.emit_tma_load, _GLOBAL, OpRole.GLOBAL_LOAD, Engine.BULK_LOAD),
    "cp_async": Atom(copies.emit_cp_async, _GLOBAL, OpRole.GLOBAL_LOAD),
    "wgmma": Atom(multiplies.emit_wgmma, _MMA, OpRole.COMPUTE, Engine.MMA),
    "mma_sync": Atom(multiplies.emit_mma_sync, _MMA, OpRole.COMPUTE),
    "counter": Atom(claims.claim_by_counter, _GLOBAL, OpRole.GLOBAL_LOAD),
    "cancel": Atom(claims.claim_by_cancelling, _GLOBAL, OpRole.GLOBAL_LOAD, Engine.BULK_LOAD),
}
_WITH_BULK_COPIES: Atoms = {
    sched.CopyOutOp: {"tma": Atom(copies.emit_tma_store, _GLOBAL, OpRole.NONE, Engine.BULK_STORE)},
    sched.StoreOp: {"stmatrix": Atom(multiplies.emit_stmatrix, _LDS, OpRole.SHARED_STORE)},
    sched.ClaimedOp: {"": Atom(claims.read_claim, _LDS, OpRole.FRAGMENT_LOAD)},
}


def atoms_of(target: Target) -> Atoms:
    return {
        **COMMON_ATOMS,
        sched.CopyOp: {copy_atom.atom: _BY_NAME[copy_atom.atom] for copy_atom in target.copy_atoms},
        sched.MmaOp: {each.atom: _BY_NAME[each.atom] for each in target.mma_atoms},
        sched.LoadOp: {"ldmatrix": Atom(multiplies.load_operand, _LDS, OpRole.FRAGMENT_LOAD)},
        sched.WriteOp: {"direct": Atom(stores.write_accumulator, _GLOBAL, OpRole.NONE)},
        sched.AwaitSignalsOp: {"": Atom(claims.await_signals, _GLOBAL, OpRole.SYNC)},
        sched.PollSignalsOp: {"": Atom(claims.poll_signals, _GLOBAL, OpRole.SYNC)},
        sched.PollTeamSignalsOp: {"": Atom(claims.poll_team_signals, _GLOBAL, OpRole.SYNC)},
        sched.ClaimOp: {target.claims: _BY_NAME[target.claims]} if target.claims else {},
        **(_WITH_BULK_COPIES if any(copy_atom.bulk for copy_atom in target.copy_atoms) else {}),
    }
