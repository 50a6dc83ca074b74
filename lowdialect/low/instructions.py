"""The two ops that name a row of the function's descriptor set."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IntegerAttr, StringAttr, SymbolRefAttr
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    result_def,
    var_operand_def,
    var_result_def,
)

from lowdialect.diagnostics import OpError
from lowdialect.errors import Error, suggest
from lowdialect.low.attributes import Integer, integer, string, tie_list, tie_map, to_plain
from lowdialect.low.base import LowOp
from lowdialect.low.functions import enclosing_function
from lowdialect.low.types import RegType
from lowdialect.targets.rows import DescriptorSet, Effect, Instruction
from lowdialect.targets.sets import descriptor_set

HOST_SET = "low.descriptor_set"
"""The attribute by which another dialect's function selects a set for the low ops in it."""

_made = 0


@lru_cache(maxsize=8192)
def _immediate_dict(entries: tuple[tuple[str, int | str], ...]) -> DictionaryAttr:
    def attribute(value: int | str) -> Attribute:
        return SymbolRefAttr(value) if isinstance(value, str) else integer(value)

    return DictionaryAttr({name: attribute(value) for name, value in sorted(entries)})


def _properties(key: str, immediates: Mapping[str, int]) -> dict[str, Attribute]:
    if not immediates:
        return {"descriptor": string(key)}
    return {"descriptor": string(key), "immediates": _immediate_dict(tuple(immediates.items()))}


@cache
def _named_ties(row: Instruction) -> Mapping[int, int]:
    return {
        index: list(row.operands).index(result.tied)
        for index, result in enumerate(row.results.values())
        if result.tied is not None
    }


def declared_ties(row: Instruction, operand_count: int) -> dict[int, int]:
    """Result index -> operand index, for the ties that `row` itself demands."""
    ties = dict(_named_ties(row))
    if row.passes_through:
        passed = range(len(row.operands), operand_count)
        ties.update(enumerate(passed, start=len(row.results)))
    return ties


@cache
def is_constant_row(row: Instruction) -> bool:
    """Whether `low.const` spells this row: one result, made from immediates alone."""
    acts = row.effects & ~Effect.ALLOCATES or row.writes_state or row.passes_through
    return not acts and not row.operands and len(row.results) == 1 and bool(row.immediates)


def no_such_row(table: DescriptorSet, key: str) -> str:
    return f"{table.key} has no instruction {key}{suggest(key, table.rows)}"


def table_around(op: Operation) -> DescriptorSet:
    """The set of the low function around `op`, or of the host that a helper was inlined into."""
    if (function := enclosing_function(op)) is not None:
        return function.table
    host = op.parent_op()
    while host is not None and HOST_SET not in host.attributes:
        host = host.parent_op()
    if host is None:
        raise OpError(op, f"{op.name} stands outside any low function; move it into one")
    try:
        return descriptor_set(str(to_plain(host.attributes[HOST_SET])))
    except Error as error:
        raise OpError(host, error.message) from None


def newest_stamp() -> int:
    """A number that changes whenever an instruction is made, by which caches know their age."""
    return _made


class RowOp(LowOp):
    """A `low.op` or a `low.const`."""

    descriptor = prop_def(StringAttr)
    immediates = opt_prop_def(DictionaryAttr)

    def __post_init__(self) -> None:
        global _made
        _made += 1

    @property
    def key(self) -> str:
        return self.descriptor.data

    @property
    def row(self) -> Instruction:
        table = table_around(self)
        if (row := table.rows.get(self.key)) is None:
            raise OpError(self, no_such_row(table, self.key))
        return row

    @property
    def written_immediates(self) -> dict[str, int]:
        if (immediates := self.immediates) is None:
            return {}
        entries = immediates.data.items()
        return {name: attr.value.data for name, attr in entries if isinstance(attr, IntegerAttr)}

    @property
    def symbols(self) -> dict[str, str]:
        """The immediates that are written `@name`."""
        entries = self.immediates.data.items() if self.immediates else ()
        return {name: a.root_reference.data for name, a in entries if isinstance(a, SymbolRefAttr)}

    @property
    def immediate_values(self) -> dict[str, int]:
        """Every immediate of the row, with the defaults filled in."""
        immediates = self.row.immediates.items()
        defaults = {name: spec.default for name, spec in immediates if spec.default is not None}
        return defaults | self.written_immediates


@irdl_op_definition
class InstructionOp(RowOp):
    """One instruction. A result written `%acc as T` takes over the registers of `%acc`.

    `%y = low.op<amdgpu.ds_read_b32>(%at) {offset = 16} : (reg<amdgpu.vgpr>) -> reg<amdgpu.vgpr>`
    """

    name = "low.op"

    inputs = var_operand_def()
    outputs = var_result_def()
    tied_operands = opt_prop_def(ArrayAttr[Integer])
    memory_access = opt_prop_def(ArrayAttr[Integer])

    def __init__(
        self,
        key: str,
        operands: Sequence[SSAValue],
        result_types: Sequence[Attribute],
        immediates: Mapping[str, int] = {},
        ties: Mapping[int, int] = {},
    ) -> None:
        properties = _properties(key, immediates)
        if ties:
            properties["tied_operands"] = tie_list(ties)
        # IRDL's constructor costs several times as much, and kernels hold thousands of these.
        Operation.__init__(
            self, operands=operands, result_types=result_types, properties=properties
        )

    @property
    def written_ties(self) -> dict[int, int]:
        return tie_map(self.tied_operands)

    @property
    def ties(self) -> dict[int, int]:
        """Result index -> operand index. A tie of the row holds even if the text omits it."""
        try:
            row = self.row
        except OpError:  # The op is not in a function yet.
            return self.written_ties
        return declared_ties(row, len(self.operands)) | self.written_ties


@irdl_op_definition
class ConstOp(RowOp):
    """A pure instruction that puts an immediate in a register.

    `%one = low.const<amdgpu.s_mov_b32> {imm32 = 1} : reg<amdgpu.sgpr>`
    """

    name = "low.const"

    result = result_def(RegType)

    def __init__(self, key: str, type: Attribute, immediates: Mapping[str, int] = {}) -> None:
        Operation.__init__(self, result_types=(type,), properties=_properties(key, immediates))

    @property
    def ties(self) -> dict[int, int]:
        return {}


def constant_value(value: SSAValue) -> int | None:
    """The immediate that `value` holds, if a constant row made it."""
    op = value.owner
    if isinstance(op, RowOp) and (name := op.row.constant) is not None:
        return op.immediate_values[name]
    return None


def signed_constant(value: SSAValue) -> int | None:
    """`constant_value`, read as a signed number of the register's width."""
    op = value.owner
    type = value.type
    if (bits := constant_value(value)) is None:
        return None
    assert isinstance(op, RowOp) and isinstance(type, RegType)
    half = 1 << table_around(op).classes[type.kind].bits * type.count - 1
    return (bits + half) % (2 * half) - half
