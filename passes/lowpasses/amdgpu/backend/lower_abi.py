"""`amdgpu-lower-abi`: a kernel fetches its own inputs from what the hardware hands it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from lowdialect import low
from lowdialect.diagnostics import OpError
from lowdialect.low.amdgpu.inputs import KERNARG_POINTER, WORKGROUP_IDS, KernargSlot, kernarg_layout
from lowdialect.low.amdgpu.placed import chip_of
from lowdialect.low.attributes import dictionary
from lowdialect.targets.amdgpu.buffers import BASE_BITS, stride_field
from lowdialect.targets.amdgpu.chips import SGPR, VGPR, Feature
from lowpasses.amdgpu.backend.functions import BackEndPass, Function, require_no_calls

_DESCRIPTOR = "amdgpu.hal.buffer_descriptor"
_DESCRIPTOR_WITH_EXTENT = f"{_DESCRIPTOR}.extent"
_DESCRIPTOR_UNITS = 4
_LOADS = {4: "amdgpu.s_load_dword_offset_only", 8: "amdgpu.s_load_dwordx2_offset_only"}
_CONSTANTS = {SGPR: "amdgpu.s_mov_b32", VGPR: "amdgpu.v_mov_b32"}
_WORKITEM_IDS = tuple(f"amdgpu.workitem_id.{axis}" for axis in "xyz")
_PACKED_IDS = {1: "amdgpu.workitem_id.packed.xy", 2: "amdgpu.workitem_id.packed.xyz"}
_ID_BITS = 10


@dataclass(frozen=True)
class LowerAbiPass(BackEndPass):
    """Load resources and arguments from the kernarg segment, and record where they lie.

    An `sgpr x4` argument is passed as a pointer, and becomes a buffer descriptor. Work-item ids are
    unpacked from v0, RDNA4's workgroup ids are read from its trap registers, and LDS addresses
    become constants.
    """

    name = "amdgpu-lower-abi"

    def run(self, function: Function) -> None:
        require_no_calls(function)
        ops = list(function.walk())
        descriptors = [op for op in ops if _is_descriptor(op)]
        addresses = [op for op in ops if isinstance(op, low.StorageAddressOp)]
        inputs = _Inputs(function) if isinstance(function, low.KernelDefOp) else None
        if function.is_allocated:
            _refuse_new_registers(function, [*(inputs.ops if inputs else ()), *descriptors])
        elif inputs is not None:  # A helper's storage gets its address only once it is inlined.
            _fold_addresses(function, addresses)
        if inputs is not None:
            descriptors += inputs.lower()
        for op in descriptors:
            assert isinstance(op, low.RowOp)
            _expand_descriptor(function, op)


def _is_descriptor(op: Operation) -> bool:
    return isinstance(op, low.RowOp) and op.key in (_DESCRIPTOR, _DESCRIPTOR_WITH_EXTENT)


def _refuse_new_registers(function: Function, ops: Sequence[Operation]) -> None:
    if ops:
        cause = f"allocation({function.allocation_mode}) leaves no registers to lower this with"
        raise OpError(ops[0], f"{cause}; write its instructions out, or drop that clause")


def _replace(old: Operation, value: SSAValue) -> None:
    old.results[0].replace_all_uses_with(value)
    Rewriter.erase_op(old)


def _builder_before(function: Function, op: Operation) -> low.FunctionBuilder:
    return low.FunctionBuilder(function, InsertPoint.before(op), op.location)


class _Inputs:
    """A kernel's parameters and work-item ids. Making this checks them, and changes nothing."""

    def __init__(self, kernel: low.KernelDefOp) -> None:
        self.kernel = kernel
        self.entry = kernel.body.blocks[0]
        self.resources = [op for op in self.entry.ops if isinstance(op, low.ResourceOp)]
        live_ins = [op for op in self.entry.ops if isinstance(op, low.LiveInOp)]
        self.ids = {_WORKITEM_IDS.index(op.key): op for op in live_ins if op.key in _WORKITEM_IDS}
        if not any(self.ids):
            self.ids = {}  # On its own, x is all that the hardware puts in v0.
        are_trapped = chip_of(kernel).has(Feature.IDS_IN_TRAP_REGISTERS)
        self.trapped_ids = [op for op in live_ins if are_trapped and op.key in WORKGROUP_IDS]
        self.layout = kernarg_layout(kernel)
        self.slots = self._match_slots()

    @property
    def ops(self) -> list[Operation]:
        """Those that stand for instructions."""
        return [*self.resources, *self.ids.values(), *[self.kernel] * len(self.entry.args)]

    def _match_slots(self) -> dict[SSAValue, KernargSlot]:
        pointers = [slot for slot in self.layout if slot.is_pointer]
        scalars = [slot for slot in self.layout if not slot.is_pointer]
        buffers = [arg for arg in self.entry.args if _units(arg) == _DESCRIPTOR_UNITS]
        numbers = [arg for arg in self.entry.args if arg not in buffers]
        needed = max((op.position + 1 for op in self.resources), default=0) + len(buffers)
        sizes = [4 * _units(arg) for arg in numbers]
        if needed > len(pointers) or (sizes and sizes != [slot.size for slot in scalars]):
            raise OpError(
                self.kernel,
                f"the kernel takes {needed} buffers and scalars of {sizes} bytes, but abi_layout "
                f"has {len(pointers)} and {[slot.size for slot in scalars]}; fix or drop it",
            )
        slots: dict[SSAValue, KernargSlot] = {
            op.result: pointers[op.position] for op in self.resources
        }
        slots.update(zip(buffers, pointers[len(pointers) - len(buffers) :], strict=True))
        slots.update(zip(numbers, scalars, strict=False))
        for value in slots:
            type = low.register_type(value)
            if type.kind != SGPR or (value not in numbers and type.count not in (2, 4)):
                op = value.owner if isinstance(value.owner, Operation) else self.kernel
                hint = "take a scalar as sgpr or sgpr x2, and a buffer as sgpr x2 or x4"
                raise OpError(op, f"a kernel cannot be passed a {type.spelling}; {hint}")
        return slots

    def lower(self) -> list[Operation]:
        """Returns the buffer descriptors that it made."""
        record = self._record()
        start = next(o for o in self.entry.ops if not isinstance(o, low.LiveInOp | low.ResourceOp))
        b = low.FunctionBuilder(self.kernel, InsertPoint.before(start), self.kernel.location)
        self._unpack_ids(b)
        for live_in in self.trapped_ids:
            _replace(live_in, b.value(live_in.key, result_type=live_in.result.type))
        descriptors = self._load_parameters(b)
        for op in reversed(self.resources):
            self.entry.erase_op(op)
        for argument in reversed(self.entry.args):
            self.entry.erase_arg(argument)
        self.kernel.predicates = None  # They speak of the arguments by position.
        live_ins = {op.key for op in self.entry.ops if isinstance(op, low.LiveInOp)}
        record["uses_kernarg_segment_ptr"] = KERNARG_POINTER in live_ins
        given = {} if self.kernel.abi_layout is None else self.kernel.abi_layout.data
        self.kernel.abi_layout = dictionary({**record, **given})
        return descriptors

    def _unpack_ids(self, b: low.FunctionBuilder) -> None:
        for axis, op in self.ids.items():
            packed = b.live_in(_PACKED_IDS[max(self.ids)], name="ids")
            bits = {"offset": axis * _ID_BITS, "width": _ID_BITS}
            row = b.row("amdgpu.v_bfe_u32.offset_width_inline")
            _replace(op, b.insert(low.instruction(row, [packed], bits)).results[0])

    def _load_parameters(self, b: low.FunctionBuilder) -> list[Operation]:
        """All loads come first, so that one wait serves them."""
        extents = {op.extent_value for op in self.resources}
        used = [value for value in self.slots if value.first_use is not None or value in extents]
        loaded = {}
        for value in used:
            base = b.live_in(KERNARG_POINTER, name="kernarg")
            slot = self.slots[value]
            loaded[value] = b.value(_LOADS[slot.size], base, offset=slot.offset)
        descriptors = []
        for value in sorted(used, key=_units):
            if _units(value) == _DESCRIPTOR_UNITS:
                descriptors.append(b.insert(_descriptor_of(b, value, loaded[value])))
                loaded[value] = descriptors[-1].results[0]
            value.replace_all_uses_with(loaded[value])
        return descriptors

    def _record(self) -> dict[str, Any]:
        """The layout, under Loom's keys."""
        pointers = {k: slot for k, slot in enumerate(self.layout) if slot.is_pointer}
        scalars = {k: slot for k, slot in enumerate(self.layout) if not slot.is_pointer}
        named = (arg for arg in self.entry.args if not self.slots[arg].is_pointer)
        record = {
            "constant_count": sum(slot.size for slot in scalars.values()) // 4,
            "direct_arg_count": len(scalars),
            "direct_arg_names": {f"arg{k}": a.name_hint or "" for k, a in enumerate(named)},
            "direct_arg_offsets": [slot.offset for slot in scalars.values()],
            "direct_arg_parameter_indices": list(scalars),
            "direct_arg_sizes": [slot.size for slot in scalars.values()],
            "parameter_count": len(self.layout),
            "resource_count": len(pointers),
            "resource_offsets": [slot.offset for slot in pointers.values()],
            "resource_parameter_indices": list(pointers),
        }
        return {key: entry for key, entry in record.items() if entry not in ([], {})}


def _units(value: SSAValue) -> int:
    return low.register_type(value).count


def _descriptor_of(b: low.FunctionBuilder, value: SSAValue, base: SSAValue) -> Operation:
    """The descriptor that a parameter of `sgpr x4` stands for. Only a resource has an extent."""
    if not isinstance(resource := value.owner, low.ResourceOp):
        return low.instruction(b.row(_DESCRIPTOR), [base])
    given = {"extent": resource.extent, "cache_swizzle_stride": resource.cache_swizzle_stride}
    immediates = {name: attr.value.data for name, attr in given.items() if attr is not None}
    if resource.extent_value is None:
        return low.instruction(b.row(_DESCRIPTOR), [base], immediates)
    return low.instruction(
        b.row(_DESCRIPTOR_WITH_EXTENT), [base, resource.extent_value], immediates
    )


def _expand_descriptor(function: Function, op: low.RowOp) -> None:
    b = _builder_before(function, op)
    chip = chip_of(function)
    facts = op.immediate_values
    base, *given = op.operands
    mask = (1 << BASE_BITS - 32) - 1
    high = b.value("amdgpu.s_and_b32.lit", b.slice(base, 1), imm32=mask)
    if stride := stride_field(chip, facts["cache_swizzle_stride"]):
        high = b.value("amdgpu.s_or_b32.lit", high, imm32=stride << BASE_BITS - 32)
    extent = given[0] if given else b.const(_CONSTANTS[SGPR], facts["extent"])
    flags = b.const(_CONSTANTS[SGPR], chip.buffer_flags)
    _replace(op, b.concat([b.slice(base, 0), high, extent, flags]))


def _fold_addresses(function: Function, ops: Sequence[low.StorageAddressOp]) -> None:
    ranges = low.storage_layout(function).ranges if ops else {}
    for op in ops:
        space = ranges[op.storage].space
        type = op.result.type
        if space != "workgroup":
            raise OpError(op, f"{space} storage has no address on AMD GPUs; use workgroup storage")
        if type.kind not in _CONSTANTS or type.count != 1:
            raise OpError(op, f"an LDS address is no {type.spelling}; take one SGPR or VGPR")
    for op in ops:
        address = ranges[op.storage].offset + op.start
        _replace(op, _builder_before(function, op).const(_CONSTANTS[op.result.type.kind], address))
