"""The `low` dialect: SSA over registers, in the text of Loom's dialect of that name.

It has no op per instruction. `low.op` and `low.const` name a row of the descriptor set that the
function's header selects, and the other ops carry structure only.
"""

from xdsl.ir import Dialect

from lowdialect.low.attributes import PredicateAttr, WordAttr, from_plain, to_plain
from lowdialect.low.base import Hooks
from lowdialect.low.builder import FunctionBuilder, instruction
from lowdialect.low.canonical import Simplify
from lowdialect.low.control import (
    BranchOp,
    CallOp,
    CondBranchOp,
    ConditionOp,
    ForOp,
    IfOp,
    InvokeOp,
    ReturnOp,
    WhileOp,
    YieldOp,
)
from lowdialect.low.effects import effects_of
from lowdialect.low.functions import FuncDeclOp, FuncDefOp, KernelDefOp, enclosing_function
from lowdialect.low.instructions import ConstOp, InstructionOp, RowOp, constant_value
from lowdialect.low.names import safe_name
from lowdialect.low.predicates import Argument, Predicate
from lowdialect.low.registers import (
    AssumeOp,
    ConcatOp,
    CopyOp,
    FenceOp,
    LiveInOp,
    MoveOp,
    ResourceOp,
    SliceOp,
    register_type,
)
from lowdialect.low.storage import (
    ReloadOp,
    SpillOp,
    StorageAddressOp,
    StorageReserveOp,
    StorageViewOp,
    storage_layout,
)
from lowdialect.low.syntax import parse_op, print_op
from lowdialect.low.target import TargetOp
from lowdialect.low.types import RegType, StorageType, reg
from lowdialect.low.verifier import verify_op

__all__ = [
    "AMDGPU",
    "Argument",
    "AssumeOp",
    "BranchOp",
    "CallOp",
    "ConcatOp",
    "CondBranchOp",
    "ConditionOp",
    "ConstOp",
    "CopyOp",
    "FenceOp",
    "ForOp",
    "FuncDeclOp",
    "FuncDefOp",
    "FunctionBuilder",
    "IfOp",
    "InstructionOp",
    "InvokeOp",
    "KernelDefOp",
    "LiveInOp",
    "Low",
    "MoveOp",
    "Predicate",
    "PredicateAttr",
    "RegType",
    "ReloadOp",
    "ResourceOp",
    "ReturnOp",
    "RowOp",
    "SliceOp",
    "SpillOp",
    "StorageAddressOp",
    "StorageReserveOp",
    "StorageType",
    "StorageViewOp",
    "TargetOp",
    "WhileOp",
    "WordAttr",
    "YieldOp",
    "constant_value",
    "enclosing_function",
    "from_plain",
    "instruction",
    "reg",
    "register_type",
    "safe_name",
    "storage_layout",
    "to_plain",
]

Hooks.installed = Hooks(parse_op, print_op, verify_op, effects_of, Simplify())

Low = Dialect(
    "low",
    [
        KernelDefOp,
        FuncDefOp,
        FuncDeclOp,
        InstructionOp,
        ConstOp,
        CopyOp,
        MoveOp,
        SliceOp,
        ConcatOp,
        AssumeOp,
        FenceOp,
        LiveInOp,
        ResourceOp,
        StorageReserveOp,
        StorageViewOp,
        StorageAddressOp,
        SpillOp,
        ReloadOp,
        ReturnOp,
        BranchOp,
        CondBranchOp,
        IfOp,
        ForOp,
        WhileOp,
        ConditionOp,
        YieldOp,
        CallOp,
        InvokeOp,
    ],
    [RegType, StorageType, WordAttr, PredicateAttr],
)

AMDGPU = Dialect("amdgpu", [TargetOp])
