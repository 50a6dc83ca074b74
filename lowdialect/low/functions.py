"""Kernels, helper functions and declarations."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, StringAttr, SymbolRefAttr
from xdsl.ir import Attribute, Operation, Region
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def, region_def, traits_def
from xdsl.traits import IsolatedFromAbove, SymbolOpInterface

from lowdialect.algorithms.integers import Triple
from lowdialect.diagnostics import OpError
from lowdialect.errors import Error, suggest
from lowdialect.low.attributes import (
    Integer,
    PredicateAttr,
    dictionary,
    integer,
    predicate_list,
    tie_list,
    tie_map,
    to_plain,
)
from lowdialect.low.base import BodyOp, LowOp
from lowdialect.low.predicates import Predicate
from lowdialect.low.symbols import find_symbol
from lowdialect.low.target import TargetOp
from lowdialect.targets import sets
from lowdialect.targets.rows import DescriptorSet, Processor

TRIPLES = {
    "workgroup_size": "workgroup_size",
    "workgroup_count": "workgroup_count",
    "cluster_size": "workgroup_cluster_size",
}
"""A kernel's launch clauses, and the stem of the three properties that hold each."""

CHOICES = {
    "allocation": ("virtual", "assigned", "fixed"),
    "schedule": ("free", "constrained", "locked"),
    "export_linkage": ("default", "dso_local"),
    "retain": ("retain",),
    "visibility": ("public",),
    "cc": ("host", "device", "initializer", "deinitializer"),
    "purity": ("pure",),
    "import_kind": ("vm", "native", "rocasm", "object"),
}
"""The properties of functions that hold one of a few words."""


# A key never comes to mean another set, and every instruction asks for its own.
_table = cache(sets.descriptor_set)


def _text(value: str | None) -> StringAttr | None:
    return None if value is None else StringAttr(value)


def _processors_of(table: DescriptorSet) -> Iterator[Processor]:
    yield from table.processors
    # A generic set also serves each processor of the sets that it stands for.
    for member in sets.all_descriptor_sets():
        if member.generic == table.key:
            yield from member.processors


class _Isolated(IsolatedFromAbove):
    def verify(self, op: Operation) -> None:
        """The check of dominance covers this, faster and with the place of the use."""


class LowFunction(LowOp):
    """What kernels, helpers and declarations share. Loom's `callee` is xDSL's `sym_name`."""

    sym_name = prop_def(StringAttr)
    descriptor_set = prop_def(StringAttr)
    target = opt_prop_def(SymbolRefAttr)
    abi_layout = opt_prop_def(DictionaryAttr)
    export_symbol = opt_prop_def(StringAttr)
    allocation = opt_prop_def(StringAttr)
    schedule = opt_prop_def(StringAttr)
    predicates = opt_prop_def(ArrayAttr[PredicateAttr])
    retain = opt_prop_def(StringAttr)

    @property
    def symbol(self) -> str:
        return self.sym_name.data

    @property
    def callee(self) -> SymbolRefAttr:
        return SymbolRefAttr(self.sym_name)

    @property
    def exported_name(self) -> str:
        return (self.sym_name if self.export_symbol is None else self.export_symbol).data

    @property
    def table(self) -> DescriptorSet:
        try:
            return _table(self.descriptor_set.data)
        except Error as error:
            raise OpError(self, error.message) from None

    @property
    def target_record(self) -> TargetOp | None:
        """The record that `@target` names, if the module defines it."""
        if self.target is None:
            return None
        found = find_symbol(self, self.target)
        if found is None or isinstance(found, TargetOp):
            return found
        raise OpError(self, f"{self.target} is a {found.name}; name a target record instead")

    @property
    def processor(self) -> Processor:
        return self.processor_of(self.target_record)

    @property
    def architecture(self) -> str:
        """What assemblers and drivers call the processor."""
        from lowdialect.targets.chips import architecture_of  # It loads every vendor.

        return architecture_of(self.processor)

    def processor_of(self, record: TargetOp | None) -> Processor:
        """The processor that `record` names; with no record, the set's default."""
        table = self.table
        if record is None:
            return table.processors[0]
        name = record.processor.data
        for processor in _processors_of(table):
            if processor.name == name:
                return processor
        hint = suggest(name, (processor.name for processor in table.processors))
        raise OpError(self, f"{table.key} does not run on {name}, which {self.target} names{hint}")

    @property
    def wave_size(self) -> int:
        return self.wave_size_of(self.target_record)

    def wave_size_of(self, record: TargetOp | None) -> int:
        facts = {} if record is None else record.facts
        return int(facts.get("subgroup_size", self.processor_of(record).wave_sizes[0]))

    @property
    def allocation_mode(self) -> str:
        return "virtual" if (mode := self.allocation) is None else mode.data

    @property
    def schedule_mode(self) -> str:
        return "free" if (mode := self.schedule) is None else mode.data

    @property
    def is_locked(self) -> bool:
        return self.schedule_mode == "locked"

    @property
    def is_fixed(self) -> bool:
        return self.allocation_mode == "fixed"

    @property
    def is_allocated(self) -> bool:
        """Whether registers are chosen: `allocation(assigned)` or `allocation(fixed)`."""
        return self.allocation_mode != "virtual"

    @property
    def layout(self) -> dict[str, Any]:
        """`abi_layout` as plain Python; empty if there is none."""
        return {} if self.abi_layout is None else dict(to_plain(self.abi_layout))

    @property
    def preconditions(self) -> tuple[Predicate, ...]:
        """The `where` clause."""
        return tuple(predicate.data for predicate in self.predicates or ())

    @property
    def argument_types(self) -> Sequence[Attribute]:
        raise NotImplementedError

    @property
    def return_types(self) -> Sequence[Attribute]:
        return ()


def _header(
    name: str,
    descriptor_set: str,
    *,
    target: str | None = None,
    export: str | None = None,
    abi_layout: Mapping[str, Any] | None = None,
    allocation: str | None = None,
    schedule: str | None = None,
    where: Sequence[Predicate] = (),
    retain: bool = False,
) -> dict[str, Attribute | None]:
    return {
        "sym_name": StringAttr(name),
        "descriptor_set": StringAttr(descriptor_set),
        "target": None if target is None else SymbolRefAttr(target),
        "export_symbol": _text(export),
        "abi_layout": None if abi_layout is None else dictionary(abi_layout),
        "allocation": _text(allocation),
        "schedule": _text(schedule),
        "predicates": predicate_list(where) if where else None,
        "retain": _text("retain" if retain else None),
    }


class Definition(LowFunction, BodyOp):
    """A kernel or a helper with a body."""

    body = region_def()

    traits = traits_def(SymbolOpInterface(), _Isolated())

    @property
    def argument_types(self) -> Sequence[Attribute]:
        return () if (entry := self.body.first_block) is None else entry.arg_types


@irdl_op_definition
class KernelDefOp(Definition):
    """A launch entry. It has no results, and states its launch and export contract.

    `low.kernel.def target<nvptx.sm90a.core> workgroup_size(128, 1, 1) @k() { low.return }`
    """

    name = "low.kernel.def"

    export_linkage = opt_prop_def(StringAttr)
    workgroup_size_x = opt_prop_def(Integer)
    workgroup_size_y = opt_prop_def(Integer)
    workgroup_size_z = opt_prop_def(Integer)
    workgroup_count_x = opt_prop_def(Integer)
    workgroup_count_y = opt_prop_def(Integer)
    workgroup_count_z = opt_prop_def(Integer)
    workgroup_cluster_size_x = opt_prop_def(Integer)
    workgroup_cluster_size_y = opt_prop_def(Integer)
    workgroup_cluster_size_z = opt_prop_def(Integer)

    def __init__(
        self,
        name: str,
        descriptor_set: str,
        body: Region,
        *,
        target: str | None = None,
        workgroup_size: Sequence[int] | None = None,
        workgroup_count: Sequence[int] | None = None,
        cluster_size: Sequence[int] | None = None,
        export: str | None = None,
        linkage: str | None = None,
        abi_layout: Mapping[str, Any] | None = None,
        allocation: str | None = None,
        schedule: str | None = None,
        where: Sequence[Predicate] = (),
        retain: bool = False,
        asm: bool = False,
    ) -> None:
        properties = _header(
            name,
            descriptor_set,
            target=target,
            export=export,
            abi_layout=abi_layout,
            allocation=allocation,
            schedule=schedule,
            where=where,
            retain=retain,
        )
        properties["export_linkage"] = _text(linkage)
        triples = (workgroup_size, workgroup_count, cluster_size)
        for stem, triple in zip(TRIPLES.values(), triples, strict=True):
            if triple is not None:
                for axis, size in zip("xyz", triple, strict=True):
                    properties[f"{stem}_{axis}"] = integer(size)
        super().__init__(properties=properties, regions=[body])
        if asm:
            self.set_asm(0)

    def triple(self, clause: str) -> Triple | None:
        """The numbers of one of the `TRIPLES`, if all three are there."""
        x, y, z = (self.properties.get(f"{TRIPLES[clause]}_{axis}") for axis in "xyz")
        if x is None or y is None or z is None:
            return None
        return to_plain(x), to_plain(y), to_plain(z)

    @property
    def workgroup_size(self) -> Triple | None:
        return self.triple("workgroup_size")

    @property
    def workgroup_count(self) -> Triple | None:
        return self.triple("workgroup_count")

    @property
    def cluster_size(self) -> Triple | None:
        return self.triple("cluster_size")


class Helper(LowFunction):
    """A function that can be called: a `low.func.def` or a `low.func.decl`."""

    outputs = opt_prop_def(ArrayAttr[Attribute])
    tied_operands = opt_prop_def(ArrayAttr[Integer])
    visibility = opt_prop_def(StringAttr)
    cc = opt_prop_def(StringAttr)
    purity = opt_prop_def(StringAttr)
    abi = opt_prop_def(StringAttr)
    abi_attrs = opt_prop_def(DictionaryAttr)
    export_attrs = opt_prop_def(DictionaryAttr)

    @property
    def return_types(self) -> Sequence[Attribute]:
        return () if self.outputs is None else self.outputs.data

    @property
    def ties(self) -> dict[int, int]:
        """Result index -> the argument that it takes over, which a call consumes."""
        return tie_map(self.tied_operands)

    @property
    def is_pure(self) -> bool:
        return self.purity is not None


def _signature(
    result_types: Sequence[Attribute], ties: Mapping[int, int] | None, public: bool, pure: bool
) -> dict[str, Attribute | None]:
    return {
        "outputs": ArrayAttr(result_types) if result_types else None,
        "tied_operands": tie_list(ties) if ties else None,
        "visibility": _text("public" if public else None),
        "purity": _text("pure" if pure else None),
    }


@irdl_op_definition
class FuncDefOp(Helper, Definition):
    """A helper, which `low.func.call` and `low.invoke` call.

    `low.func.def target<amdgpu.cdna3.core> @f(%a: reg<amdgpu.vgpr>) -> (reg<amdgpu.vgpr>) {...}`

    `clauses` are those that a kernel has too: `target`, `export`, `abi_layout`, `allocation`,
    `schedule`, `where` and `retain`.
    """

    name = "low.func.def"

    def __init__(
        self,
        name: str,
        descriptor_set: str,
        body: Region,
        result_types: Sequence[Attribute] = (),
        *,
        ties: Mapping[int, int] | None = None,
        public: bool = False,
        pure: bool = False,
        asm: bool = False,
        **clauses: Any,
    ) -> None:
        properties = _header(name, descriptor_set, **clauses)
        properties |= _signature(result_types, ties, public, pure)
        super().__init__(properties=properties, regions=[body])
        if asm:
            self.set_asm(0)


@irdl_op_definition
class FuncDeclOp(Helper):
    """A helper whose code lives elsewhere.

    `low.func.decl import(rocasm, "f") target<amdgpu.cdna3.core> @f(%a: reg<amdgpu.vgpr>)`
    """

    name = "low.func.decl"

    inputs = opt_prop_def(ArrayAttr[Attribute])
    input_names = opt_prop_def(ArrayAttr[StringAttr])
    import_kind = opt_prop_def(StringAttr)
    code_symbol = opt_prop_def(StringAttr)

    traits = traits_def(SymbolOpInterface())

    def __init__(
        self,
        name: str,
        descriptor_set: str,
        argument_types: Sequence[Attribute] = (),
        result_types: Sequence[Attribute] = (),
        *,
        import_kind: str | None = None,
        code_symbol: str | None = None,
        ties: Mapping[int, int] | None = None,
        public: bool = False,
        pure: bool = False,
        **clauses: Any,
    ) -> None:
        properties = _header(name, descriptor_set, **clauses)
        properties |= _signature(result_types, ties, public, pure)
        properties["inputs"] = ArrayAttr(argument_types) if argument_types else None
        properties |= {"import_kind": _text(import_kind), "code_symbol": _text(code_symbol)}
        super().__init__(properties=properties)

    @property
    def argument_types(self) -> Sequence[Attribute]:
        return () if self.inputs is None else self.inputs.data


def enclosing_function(op: Operation) -> KernelDefOp | FuncDefOp | None:
    """The kernel or helper whose body holds `op`, at any depth."""
    while (block := op.parent) is not None and (region := block.parent) is not None:
        if (parent := region.parent) is None:
            break
        if type(parent) is KernelDefOp or type(parent) is FuncDefOp:
            return parent
        op = parent
    return None
