"""Ops that bring registers into a function, and that copy, split and join them."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import ArrayAttr, BoolAttr, DictionaryAttr, StringAttr
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)

from lowdialect.errors import Error
from lowdialect.low.attributes import (
    Integer,
    PredicateAttr,
    WordAttr,
    from_plain,
    integer,
    predicate_list,
    string,
    to_plain,
)
from lowdialect.low.base import LowOp, Simplifiable
from lowdialect.low.predicates import Predicate
from lowdialect.low.types import RegType, reg, spell_type

RESOURCE_KINDS = {
    "native_pointer": "object_function",
    "vm_state": "vm_module_function",
    "vm_import": "vm_module_function",
    "hal_binding": "hal_kernel",
    "command_input": None,
}
"""Each kind of resource, and the ABI that it needs if the function names one."""


def register_type(value: SSAValue) -> RegType:
    """The type of a value that must be a register."""
    if not isinstance(type := value.type, RegType):
        raise Error(f"expected a register, but the value is a {spell_type(type)}")
    return type


class TransferOp(LowOp):
    """A `low.copy` or a `low.move`."""

    source = operand_def(RegType)
    result = result_def(RegType)
    detached = opt_prop_def(BoolAttr)

    def __init__(
        self, value: SSAValue, type: Attribute | None = None, *, detached: bool = False
    ) -> None:
        Operation.__init__(
            self,
            operands=(value,),
            result_types=(type or register_type(value).virtual,),
            properties={"detached": from_plain(True)} if detached else {},
        )

    @property
    def is_detached(self) -> bool:
        return self.detached is not None and bool(self.detached.value.data)


@irdl_op_definition
class CopyOp(TransferOp):
    """A new register with the same bits, which may be coalesced away.

    `%b = low.copy %a : reg<amdgpu.vgpr> -> reg<amdgpu.vgpr>`; `detached` prefers other storage.
    """

    name = "low.copy"


@irdl_op_definition
class MoveOp(TransferOp):
    """A copy that consumes its operand.

    `%b = low.move %a : reg<amdgpu.vgpr> -> reg<amdgpu.vgpr>`; `detached` demands other storage.
    """

    name = "low.move"


@irdl_op_definition
class SliceOp(LowOp):
    """Some consecutive units of a range.

    `%hi = low.slice %q[2] : reg<amdgpu.vgpr x4> -> reg<amdgpu.vgpr x2>`
    """

    name = "low.slice"

    source = operand_def(RegType)
    result = result_def(RegType)
    offset = prop_def(Integer)

    traits = traits_def(Simplifiable())

    def __init__(self, value: SSAValue, offset: int, units: int = 1) -> None:
        Operation.__init__(
            self,
            operands=(value,),
            result_types=(reg(register_type(value).kind, units),),
            properties={"offset": integer(offset)},
        )

    @property
    def start(self) -> int:
        return self.offset.value.data


@irdl_op_definition
class ConcatOp(LowOp):
    """A new range made of the operands, the first in the lowest units.

    `%p = low.concat(%a, %b) : (reg<amdgpu.sgpr>, reg<amdgpu.sgpr>) -> reg<amdgpu.sgpr x2>`
    """

    name = "low.concat"

    sources = var_operand_def(RegType)
    result = result_def(RegType)

    traits = traits_def(Simplifiable())

    def __init__(self, values: Sequence[SSAValue]) -> None:
        if not values:
            raise Error("low.concat needs at least one operand")
        units = sum(register_type(value).count for value in values)
        type = reg(register_type(values[0]).kind, units)
        Operation.__init__(self, operands=values, result_types=(type,))


@irdl_op_definition
class AssumeOp(LowOp):
    """One alias for each operand, which carries the predicates as facts. It emits nothing.

    `%m = low.assume %n [mul(%n, 16)] : reg<amdgpu.sgpr>`
    """

    name = "low.assume"

    sources = var_operand_def(RegType)
    aliases = var_result_def(RegType)
    predicates = prop_def(ArrayAttr[PredicateAttr])

    def __init__(self, values: Sequence[SSAValue], predicates: Sequence[Predicate] = ()) -> None:
        super().__init__(
            operands=[values],
            result_types=[[value.type for value in values]],
            properties={"predicates": predicate_list(predicates)},
        )

    @property
    def facts(self) -> tuple[Predicate, ...]:
        return tuple(predicate.data for predicate in self.predicates)


@irdl_op_definition
class FenceOp(LowOp):
    """No instruction is scheduled across it. It emits nothing, and waits for nothing.

    `low.schedule.fence`
    """

    name = "low.schedule.fence"

    def __init__(self) -> None:
        super().__init__()


@irdl_op_definition
class LiveInOp(LowOp):
    """A register that the hardware or the ABI fills before entry.

    `%tid = low.live_in<amdgpu.workitem_id.x> : reg<amdgpu.vgpr>`
    """

    name = "low.live_in"

    result = result_def(RegType)
    source = prop_def(StringAttr)
    details = opt_prop_def(DictionaryAttr)

    def __init__(self, key: str, type: Attribute) -> None:
        super().__init__(result_types=[type], properties={"source": string(key)})

    @property
    def key(self) -> str:
        return self.source.data


@irdl_op_definition
class ResourceOp(LowOp):
    """Resource number `index` of the ABI, such as a buffer. `extent` is its valid bytes.

    `%p = low.resource<hal_binding> {index = 0, source_type = hal.buffer} : reg<amdgpu.sgpr x2>`
    """

    name = "low.resource"

    extent_value = opt_operand_def(RegType)
    result = result_def(RegType)
    import_kind = prop_def(StringAttr)
    index = prop_def(Integer)
    source_type = prop_def()
    extent = opt_prop_def(Integer)
    cache_swizzle_stride = opt_prop_def(Integer)

    def __init__(
        self,
        index: int,
        type: Attribute,
        source_type: str = "hal.buffer",
        kind: str = "hal_binding",
        *,
        extent: int | SSAValue | None = None,
    ) -> None:
        super().__init__(
            operands=[extent if isinstance(extent, SSAValue) else None],
            result_types=[type],
            properties={
                "import_kind": string(kind),
                "index": integer(index),
                "source_type": WordAttr(source_type),
                "extent": integer(extent) if isinstance(extent, int) else None,
            },
        )

    @property
    def position(self) -> int:
        return self.index.value.data

    @property
    def kind(self) -> str:
        return self.import_kind.data

    @property
    def source(self) -> str:
        return str(to_plain(self.source_type))
