"""A PTX file as a module of `low` kernels, with their parameters and shared memory."""

import re
from functools import partial
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import SSAValue
from xdsl.rewriter import Rewriter

from lowdialect import low
from lowdialect.algorithms.integers import round_up
from lowdialect.low.nvptx.checks import TENSOR_MAP
from lowdialect.spelling import IMPORTED
from lowdialect.targets.nvptx.chips import TARGETS, PtxChip
from lowdialect.targets.nvptx.tensor_maps import MAP_ALIGNMENT, MAP_BYTES
from lowpasses.nvptx.importer.body import BodyBuilder
from lowpasses.nvptx.importer.syntax import (
    Address,
    PtxEntry,
    PtxFile,
    PtxVariable,
    parse_ptx,
)
from lowpasses.nvptx.importer.translation import Translation, type_for

_SWIZZLE_ALIGNMENT = 1024
"""Triton declares less, but relies on this, which dynamic shared memory has when it is alone."""


class ParameterSlot(NamedTuple):
    """Where a PTX parameter went: a `low` kernel takes its resources first, then its arguments."""

    is_resource: bool
    position: int


def import_ptx(text: str, filename: str) -> ModuleOp:
    """The kernels of PTX text. Dynamic shared memory is as large as the chip allows."""
    file = parse_ptx(text, filename)
    module = ModuleOp([import_entry(file, entry) for entry in file.entries])
    module.location = file.lines.location(0)
    return module


def import_entry(
    file: PtxFile, entry: PtxEntry, shared_bytes: int | None = None
) -> low.KernelDefOp:
    """`shared_bytes` is the size of dynamic shared memory, which PTX leaves to the launch."""
    chip = _chip_of(file)
    slots = parameter_slots(entry)
    pairs = list(zip(entry.parameters, slots, strict=True))
    builder = low.FunctionBuilder.kernel(
        entry.name,
        chip.descriptor_set,
        {
            f"arg{n}": _argument_type(file, x)
            for n, (x, at) in enumerate(pairs)
            if not at.is_resource
        },
        workgroup_size=_triple(file, entry, ".reqntid") or _triple(file, entry, ".maxntid"),
        cluster_size=_triple(file, entry, ".reqnctapercluster"),
        asm=True,
    )
    kernel = builder.function
    assert isinstance(kernel, low.KernelDefOp)
    kernel.location = file.lines.location(entry.offset)
    kernel.attributes[IMPORTED] = UnitAttr()
    t = Translation(file, builder)
    for number, (parameter, slot) in enumerate(pairs):
        t.parameters[parameter.name] = parameter
        t.symbols[parameter.name] = partial(_parameter, builder, parameter, slot, f"arg{number}")
    t.locals = {name for name, each in entry.variables.items() if ".local" in each.words}
    _reserve_shared(t, entry, chip.shared_bytes, shared_bytes)
    BodyBuilder(t, entry).build()
    for op in list(kernel.walk(reverse=True)):
        is_free = isinstance(op, low.SliceOp | low.ConcatOp | low.ConstOp)
        if is_free and op.results[0].first_use is None:
            Rewriter.erase_op(op)
    return kernel


def _chip_of(file: PtxFile) -> PtxChip:
    """PTX for a chip older than all of ours runs on the oldest."""
    for chip in TARGETS:
        if file.target in (chip.name, *chip.aliases):
            return chip
    if re.fullmatch(r"sm_[1-7]\d", file.target):
        return TARGETS[0]
    known = ", ".join(chip.name for chip in TARGETS)
    cause = f"cannot import PTX for {file.target}" if file.target else "this PTX has no .target"
    raise file.error(file.target_offset, f"{cause}; the targets are {known}")


def _triple(file: PtxFile, entry: PtxEntry, directive: str) -> list[int] | None:
    if (sizes := entry.directives.get(directive)) is None:
        return None
    if not 0 < len(sizes) <= 3 or not all(0 < size < 2**31 for size in sizes):
        raise file.error(entry.offset, f"{directive} takes one to three positive numbers")
    return [*sizes, 1, 1][:3]


def parameter_slots(entry: PtxEntry) -> list[ParameterSlot]:
    """Tensor maps and pointers are resources. A pointer says `.ptr`, or goes through `cvta`."""
    converted = {x.operands[-1:] for x in entry.statements if x.opcode == "cvta.to.global.u64"}
    pointers = {
        address.base
        for each in entry.statements
        if each.opcode.startswith("ld.param") and each.operands[:1] in converted
        for address in each.operands
        if isinstance(address, Address)
    }
    slots = []
    counts = [0, 0]
    for each in entry.parameters:
        is_resource = ".ptr" in each.words or each.name in pointers or _is_map(each)
        slots.append(ParameterSlot(is_resource, counts[is_resource]))
        counts[is_resource] += 1
    return slots


def _is_map(parameter: PtxVariable) -> bool:
    is_sized = parameter.bits == 8 and parameter.length == MAP_BYTES
    return is_sized and parameter.alignment >= MAP_ALIGNMENT


def _argument_type(file: PtxFile, parameter: PtxVariable) -> low.RegType:
    if parameter.length != 1 or parameter.bits not in (8, 16, 32, 64):
        cause = f"cannot import the parameter {parameter.name}"
        raise file.error(parameter.offset, f"{cause}: it is no number, pointer or tensor map")
    return type_for(parameter.bits)


def _parameter(
    builder: low.FunctionBuilder, parameter: PtxVariable, slot: ParameterSlot, name: str
) -> SSAValue:
    """A resource exists only once it is used, so a launch needs none of the last unused ones."""
    if not slot.is_resource:
        return builder.arguments[slot.position]
    source = TENSOR_MAP if _is_map(parameter) else "hal.buffer"
    return builder.resource(slot.position, type_for(64), source, name=name)


def _reserve_shared(t: Translation, entry: PtxEntry, most: int, dynamic: int | None) -> None:
    """All arrays of dynamic shared memory are one, which follows the static ones."""
    b = t.builder
    shared = [each for each in entry.variables.values() if ".shared" in each.words]
    used = 0
    for each in shared:
        if each.length is not None:
            b.location = t.file.lines.location(each.offset)
            size = each.length * each.bits // 8
            alignment = max(each.alignment, each.bits // 8)
            used = round_up(used, alignment) + size
            storage = b.storage(size, alignment, name=each.name)
            t.symbols[each.name] = partial(b.storage_address, storage, type_for(32))
    unsized = [each for each in shared if each.length is None]
    if unsized and dynamic != 0:
        b.location = t.file.lines.location(unsized[0].offset)
        size = dynamic or most - round_up(used, _SWIZZLE_ALIGNMENT)
        storage = b.storage(size, _SWIZZLE_ALIGNMENT, name=unsized[0].name)
        t.symbols |= {x.name: partial(b.storage_address, storage, type_for(32)) for x in unsized}
