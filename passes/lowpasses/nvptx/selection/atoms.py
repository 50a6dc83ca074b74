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
    "tma": Atom(copies.bulk_load, _GLOBAL, OpRole.GLOBAL_LOAD, Engine.BULK_LOAD),
    "cp_async": Atom(copies.async_copy, _GLOBAL, OpRole.GLOBAL_LOAD),
    "wgmma": Atom(multiplies.multiply_in_group, _MMA, OpRole.COMPUTE, Engine.MMA),
    "mma_sync": Atom(multiplies.multiply_in_warp, _MMA, OpRole.COMPUTE),
    "counter": Atom(claims.claim_by_counter, _GLOBAL, OpRole.GLOBAL_LOAD),
    "cancel": Atom(claims.claim_by_cancelling, _GLOBAL, OpRole.GLOBAL_LOAD, Engine.BULK_LOAD),
}
_WITH_BULK_COPIES: Atoms = {
    sched.CopyOutOp: {"tma": Atom(copies.bulk_store, _GLOBAL, OpRole.NONE, Engine.BULK_STORE)},
    sched.StoreOp: {"stmatrix": Atom(multiplies.store_sums, _LDS, OpRole.SHARED_STORE)},
    sched.ClaimedOp: {"": Atom(claims.read_claim, _LDS, OpRole.FRAGMENT_LOAD)},
}


def atoms_of(target: Target) -> Atoms:
    return {
        **COMMON_ATOMS,
        sched.CopyOp: {copier.atom: _BY_NAME[copier.atom] for copier in target.copiers},
        sched.MmaOp: {each.atom: _BY_NAME[each.atom] for each in target.multipliers},
        sched.LoadOp: {"ldmatrix": Atom(multiplies.load_operand, _LDS, OpRole.FRAGMENT_LOAD)},
        sched.WriteOp: {"direct": Atom(stores.write_sums, _GLOBAL, OpRole.NONE)},
        sched.AwaitSignalsOp: {"": Atom(claims.await_signals, _GLOBAL, OpRole.SYNC)},
        sched.PollSignalsOp: {"": Atom(claims.poll_signals, _GLOBAL, OpRole.SYNC)},
        sched.PollTeamSignalsOp: {"": Atom(claims.poll_team_signals, _GLOBAL, OpRole.SYNC)},
        sched.ClaimOp: {target.claims: _BY_NAME[target.claims]} if target.claims else {},
        **(_WITH_BULK_COPIES if any(copier.bulk for copier in target.copiers) else {}),
    }
