"""The lowerings that every target has, written over the machine's primitives."""

from lowdialect import sched
from lowdialect.algorithms.op_desc import OpRole, ResourceKind
from lowdialect.sched import fragment_steps
from lowdialect.targets.atoms import FMA
from lowpasses.select import compute, memory, parts, scalars, workspace
from lowpasses.select.convert import convert
from lowpasses.select.machine import Emitter, Lowering, Lowerings
from lowpasses.select.mma import emit_fma

_GLOBAL = ResourceKind.GLOBAL_MEM


def _free(emit: Emitter) -> dict[str, Lowering]:
    return {"": Lowering(emit, ResourceKind.NONE, OpRole.NONE)}


def _arithmetic(emit: Emitter) -> dict[str, Lowering]:
    return {"": Lowering(emit, ResourceKind.VALU, OpRole.VALU_COMPUTE)}


_THROUGH_REGISTERS = Lowering(
    parts.copy_through_registers, _GLOBAL, OpRole.GLOBAL_LOAD, obstacle=parts.type_obstacle
)
_COMMON: Lowerings = {
    sched.ReadOp: {"direct": Lowering(memory.read, _GLOBAL, OpRole.GLOBAL_LOAD)},
    sched.ReadOperandOp: {"": Lowering(memory.read_operand, _GLOBAL, OpRole.GLOBAL_LOAD)},
    sched.WriteOp: {"direct": Lowering(memory.write, _GLOBAL, OpRole.NONE)},
    sched.ReadPartOp: {"direct": Lowering(parts.read_part, _GLOBAL, OpRole.GLOBAL_LOAD)},
    sched.WritePartOp: {"direct": Lowering(parts.write_part, _GLOBAL, OpRole.NONE)},
    sched.CopyPartOp: {"direct": _THROUGH_REGISTERS},
    fragment_steps.WriteRegistersOp: {"": Lowering(memory.write_registers, _GLOBAL, OpRole.NONE)},
    sched.LoadOp: {FMA.load_atom: Lowering(memory.load, ResourceKind.LDS, OpRole.FRAGMENT_LOAD)},
    sched.StoreOp: {"direct": Lowering(memory.store, ResourceKind.LDS, OpRole.SHARED_STORE)},
    sched.MmaOp: {FMA.name: Lowering.of_mma(FMA, emit_fma)},
    sched.ZeroOp: _free(compute.zero),
    sched.ZeroColumnsOp: _free(compute.zero),
    sched.SliceFragmentOp: _free(compute.slice_),
    fragment_steps.TransposeFragmentOp: _free(compute.transpose),
    fragment_steps.BroadcastOp: _free(compute.broadcast),
    sched.MapOp: _arithmetic(compute.map_),
    sched.MapIfOp: _arithmetic(compute.map_if),
    fragment_steps.ReduceOp: _arithmetic(compute.reduce_),
    fragment_steps.MaskOp: _arithmetic(compute.mask),
    fragment_steps.ConvertOp: _arithmetic(convert),
    sched.ExtractOp: _arithmetic(scalars.extract),
    sched.ShareOp: {"": Lowering(workspace.share, _GLOBAL, OpRole.NONE)},
    sched.GatherOp: {"": Lowering(workspace.gather, _GLOBAL, OpRole.GLOBAL_LOAD)},
    sched.SignalOp: {"": Lowering(workspace.signal, _GLOBAL, OpRole.SYNC)},
}


def with_common_atoms(own: Lowerings) -> Lowerings:
    """A vendor's lowerings come first, and hide the common ones of the same name."""
    return {
        kind: {**own.get(kind, {}), **_COMMON.get(kind, {}), **own.get(kind, {})}
        for kind in {**own, **_COMMON}
    }
