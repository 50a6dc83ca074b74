"""Reading allocated code: which registers a value has, and which instruction an op issues."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import cache

from xdsl.ir import Operation, SSAValue

from lowdialect import low
from lowdialect.diagnostics import OpError
from lowdialect.low.functions import Definition, LowFunction
from lowdialect.low.names import spell_value
from lowdialect.low.storage import StorageLayout
from lowdialect.targets.amdgpu.chips import AGPR, CHIPS, SGPR, VGPR, Chip
from lowdialect.targets.amdgpu.issued import Issued, RegisterSpan

_ADDRESS_MOVES = {SGPR: "amdgpu.s_mov_b32", VGPR: "amdgpu.v_mov_b32"}
_span = cache(RegisterSpan)


def is_amd(function: LowFunction) -> bool:
    return function.table.back_end == "amdgpu"


def chip_of(function: LowFunction) -> Chip:
    processor = function.processor
    return processor if isinstance(processor, Chip) else CHIPS[processor.name]


def is_placed(function: Definition) -> bool:
    """Whether its types name registers. Loom's own text names none, whatever its mode."""
    types = (low.register_type(value) for _, value in register_values(function))
    return function.is_allocated and any(type.first is not None for type in types)


def span_of(value: SSAValue) -> RegisterSpan:
    """A value's registers. A class of one register, such as `scc`, needs no `at`."""
    type = low.register_type(value)
    if type.first is None and type.kind in (SGPR, VGPR, AGPR):
        op = value.owner if isinstance(value.owner, Operation) else value.owner.parent_op()
        assert op is not None
        name = spell_value(value)
        raise OpError(op, f"{name} is a {type.spelling} with no register; place it with `at N`")
    return _span(type.kind, type.first or 0, type.count)


def instructions(function: Definition) -> dict[Operation, Issued]:
    """Each op that issues an instruction, in the order of the text."""
    storage = low.storage_layout(function)
    return {op: found for op in function.walk() if (found := issued(op, storage)) is not None}


def issued(op: Operation, storage: StorageLayout | None = None) -> Issued | None:
    """What an op of allocated code issues; None for a branch, and for an op that emits nothing."""
    if isinstance(op, low.RowOp):
        row = op.row
        values = zip((*row.results, *row.operands), (*op.results, *op.operands), strict=True)
        registers = {name: span_of(value) for name, value in values}
        return Issued(row, registers, op.written_immediates, op)
    if isinstance(op, low.StorageAddressOp):
        return _address_move(op, storage)
    return None


def _address_move(op: low.StorageAddressOp, storage: StorageLayout | None) -> Issued:
    function = low.enclosing_function(op)
    span = span_of(op.result)
    assert function is not None
    if span.kind not in _ADDRESS_MOVES or span.units != 1:
        raise OpError(op, f"an LDS address fills one SGPR or VGPR, not {span}")
    address = (storage or low.storage_layout(function)).ranges[op.storage].offset + op.start
    return Issued(
        function.table.rows[_ADDRESS_MOVES[span.kind]], {"d": span}, {"imm32": address}, op
    )


def register_values(function: Definition) -> Iterator[tuple[Operation, SSAValue]]:
    """Every register that the function defines, with the op to blame for it."""
    for op in function.walk():
        arguments = (arg for region in op.regions for block in region.blocks for arg in block.args)
        for value in (*op.results, *arguments):
            if isinstance(value.type, low.RegType):
                yield op, value


def registers_used(function: Definition) -> Counter[str]:
    """For each class, one more than the highest register in use."""
    used: Counter[str] = Counter()
    for _, value in register_values(function):
        span = span_of(value)
        used[span.kind] = max(used[span.kind], span.end)
    return used
