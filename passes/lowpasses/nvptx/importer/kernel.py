"""A PTX file as a module of `low` kernels, with each op located at its instruction."""

import re
from collections.abc import Sequence
from functools import lru_cache, partial
from inspect import signature
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Block, Region, SSAValue
from xdsl.rewriter import Rewriter

from lowdialect import low
from lowdialect.algorithms.integers import round_up
from lowdialect.algorithms.ssa import SsaBlock, plan_ssa
from lowdialect.low.nvptx.checks import TENSOR_MAP
from lowdialect.spelling import IMPORTED
from lowdialect.targets.nvptx.chips import TARGETS, PtxChip
from lowpasses.nvptx.importer import arithmetic, memory, mma, sync
from lowpasses.nvptx.importer.flow import StatementBlock, blocks_of, read_by, written_by
from lowpasses.nvptx.importer.syntax import (
    Address,
    PtxEntry,
    PtxFile,
    PtxStatement,
    PtxVariable,
    parse_ptx,
)
from lowpasses.nvptx.importer.translation import Rule, Translation, type_for

_RULES = [rule for each in (sync, mma, memory, arithmetic) for rule in each.RULES.patterns]
_TENSOR_MAP_BYTES = 128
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
    _reserve_shared(t, entry, chip.shared_bytes, shared_bytes)
    _BodyBuilder(t, entry).build()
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
    return (parameter.bits, parameter.length) == (
        8,
        _TENSOR_MAP_BYTES,
    ) and parameter.alignment >= 64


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


@lru_cache(maxsize=4096)
def _rule_for(opcode: str, operands: int) -> tuple[Rule | None, re.Match[str]]:
    """No rule, if the one for this opcode takes another number of operands."""
    rule, match = next((r, m) for pattern, r in _RULES if (m := pattern.fullmatch(opcode)))
    try:
        signature(rule).bind(None, match, *range(operands))
    except TypeError:
        return None, match
    return rule, match


class _BodyBuilder:
    """Builds the blocks in an order in which lanes that branch apart meet again."""

    def __init__(self, t: Translation, entry: PtxEntry) -> None:
        self._t = t
        self._entry = entry
        self._sources = blocks_of(t.file, entry)
        self._plans = {each.number: each for each in plan_ssa([x.node() for x in self._sources])}
        self._region = t.builder.function.body
        statements = [x for each in self._sources for x in (*each.statements, each.branch) if x]
        self._registers = {x.name: x for each in statements for x in read_by(each)}
        t.read_anywhere = set(self._registers)
        t.merged = {name for plan in self._plans.values() for name in plan.arguments}
        self._blocks = {
            index: Block(arg_types=[type_for(self._registers[x].bits) for x in plan.arguments])
            for index, plan in self._plans.items()
        }
        self._ends: dict[int, dict[str, SSAValue]] = {0: {}}

    def build(self) -> None:
        start, *rest = self._plans.values()
        # An entry block of its own takes the constants, and dominates all their uses.
        first = self._region.blocks[0]
        for plan in rest:
            self._block(plan, self._sources[plan.number])
        self._t.values = {}
        with self._t.inside(first):
            self._t.start(PtxStatement(self._entry.offset, ".entry"))
            self._jump(self._sources[start.number].successors[0])

    def _block(self, plan: SsaBlock, source: StatementBlock) -> None:
        t = self._t
        self._region.add_block(block := self._blocks[plan.number])
        above = self._ends[plan.dominator]
        t.values = self._ends[plan.number] = {x: above[x] for x in plan.inherited if x in above}
        for name, argument in zip(plan.arguments, block.args, strict=True):
            t.write(self._registers[name], argument)
        with t.inside(block):
            for statement in source.statements:
                t.start(statement)
                self._statement(statement)
            if source.branch:
                t.start(source.branch)
            self._leave(source.successors)

    def _leave(self, successors: Sequence[int]) -> None:
        t = self._t
        if len(successors) == 2 and (guard := t.statement.guard):
            t.builder.insert(low.CondBranchOp(t.read(guard), *map(self._edge, successors)))
        elif successors:
            self._jump(successors[0])
        else:
            t.builder.return_()

    def _jump(self, target: int) -> None:
        names = self._plans[target].arguments
        values = [self._t.read(self._registers[name]._replace(negated=False)) for name in names]
        self._t.builder.insert(low.BranchOp(self._blocks[target], *values))

    def _edge(self, target: int) -> Block:
        """`low.cond_br` passes no values, so an edge with some gets a block of its own."""
        if not self._plans[target].arguments:
            return self._blocks[target]
        self._region.add_block(block := Block())
        with self._t.inside(block):
            self._jump(target)
        return block

    def _statement(self, statement: PtxStatement) -> None:
        t = self._t
        rule, match = _rule_for(statement.opcode, len(statement.operands))
        if rule is None:
            raise t.refuse(f"lowdialect has no form of it with {len(statement.operands)} operands")
        guard = statement.guard
        if guard is None or (not guard.negated and t.known(guard)):
            return rule(t, match, *statement.operands)
        condition = t.read(guard)
        results = written_by(statement)
        old = [t.read(each) for each in results]
        with t.inside(taken := Block()):
            rule(t, match, *statement.operands)
            t.builder.yield_(*map(t.read, results))
        skipped = Region(Block([low.YieldOp(*old)])) if results else None
        types = [type_for(each.bits) for each in results]
        branch = t.builder.insert(low.IfOp(condition, types, Region(taken), skipped))
        for register, value in zip(results, branch.results, strict=True):
            t.write(register, value)
