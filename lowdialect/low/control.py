"""Branches, structured control flow and calls."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import DictionaryAttr, StringAttr, SymbolRefAttr, UnitAttr
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    successor_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import IsTerminator

from lowdialect.diagnostics import OpError
from lowdialect.low.attributes import string
from lowdialect.low.base import BodyOp, LowOp
from lowdialect.low.functions import FuncDeclOp, FuncDefOp
from lowdialect.low.symbols import find_symbol
from lowdialect.low.types import RegType

_FOR_BOUNDS = 3
"""The operands of a `low.scf.for` before its initial values: lower, upper and step."""


@irdl_op_definition
class ReturnOp(LowOp):
    """Ends a function or a kernel.

    `low.return %a : reg<amdgpu.vgpr>`
    """

    name = "low.return"

    values = var_operand_def()

    traits = traits_def(IsTerminator())

    def __init__(self, *values: SSAValue) -> None:
        super().__init__(operands=[values])


@irdl_op_definition
class BranchOp(LowOp):
    """Jumps to a block, and passes its arguments.

    `low.br ^loop(%i: reg<amdgpu.sgpr>)`
    """

    name = "low.br"

    values = var_operand_def()
    destination = successor_def()

    traits = traits_def(IsTerminator())

    def __init__(self, destination: Block, *values: SSAValue) -> None:
        super().__init__(operands=[values], successors=[destination])


@irdl_op_definition
class CondBranchOp(LowOp):
    """Jumps to one of two blocks, which have no arguments.

    `low.cond_br %more, ^body, ^exit : reg<amdgpu.scc>`
    """

    name = "low.cond_br"

    condition = operand_def(RegType)
    then_block = successor_def()
    else_block = successor_def()

    traits = traits_def(IsTerminator())

    def __init__(self, condition: SSAValue, then_block: Block, else_block: Block) -> None:
        super().__init__(operands=[condition], successors=[then_block, else_block])


@irdl_op_definition
class YieldOp(LowOp):
    """Ends a region of `low.scf.if` or `low.scf.for`, or the body of `low.scf.while`.

    `low.scf.yield %a : reg<amdgpu.vgpr>`
    """

    name = "low.scf.yield"

    values = var_operand_def()

    traits = traits_def(IsTerminator())

    def __init__(self, *values: SSAValue) -> None:
        super().__init__(operands=[values])


@irdl_op_definition
class ConditionOp(LowOp):
    """Ends the first region of `low.scf.while`. The values go to the body, or to the results.

    `low.scf.condition %more, %i : reg<amdgpu.scc>, reg<amdgpu.sgpr>`
    """

    name = "low.scf.condition"

    condition = operand_def(RegType)
    values = var_operand_def()

    traits = traits_def(IsTerminator())

    def __init__(self, condition: SSAValue, *values: SSAValue) -> None:
        super().__init__(operands=[condition, values])


@irdl_op_definition
class IfOp(BodyOp):
    """Runs one of two regions. Without an `else`, the second region has no block.

    `%r = low.scf.if %c -> (reg<amdgpu.vgpr>) {...} else {...}`
    """

    name = "low.scf.if"

    condition = operand_def(RegType)
    outputs = var_result_def()
    then_region = region_def()
    else_region = region_def()

    def __init__(
        self,
        condition: SSAValue,
        result_types: Sequence[Attribute],
        then_region: Region,
        else_region: Region | None = None,
    ) -> None:
        regions = [then_region, Region() if else_region is None else else_region]
        super().__init__(operands=[condition], result_types=[result_types], regions=regions)


@irdl_op_definition
class ForOp(BodyOp):
    """Counts from `lower` while below `upper`, as signed numbers, by a positive `step`.

    `%r = low.scf.for [%lo to %hi step %s] iter_args(%a: T) -> (T) do(%i: U, %x: T) {...}`

    `unroll` asks for full unrolling, and `unroll(%n)` for a body repeated `%n` times.
    """

    name = "low.scf.for"

    lower = operand_def(RegType)
    upper = operand_def(RegType)
    step = operand_def(RegType)
    inits_and_factor = var_operand_def()
    outputs = var_result_def()
    body = region_def()
    unroll_policy = opt_prop_def(StringAttr)
    has_unroll_factor = opt_prop_def(UnitAttr)
    """Present when the last operand is the unroll factor."""

    def __init__(
        self,
        lower: SSAValue,
        upper: SSAValue,
        step: SSAValue,
        inits: Sequence[SSAValue],
        body: Region,
        *,
        unroll: bool | SSAValue = False,
    ) -> None:
        factor = [unroll] if isinstance(unroll, SSAValue) else []
        super().__init__(
            operands=[lower, upper, step, [*inits, *factor]],
            result_types=[[init.type for init in inits]],
            regions=[body],
            properties={
                "unroll_policy": string("unroll") if unroll is True else None,
                "has_unroll_factor": UnitAttr() if factor else None,
            },
        )

    @property
    def inits(self) -> Sequence[SSAValue]:
        return self.inits_and_factor[: None if self.has_unroll_factor is None else -1]

    def init_index(self, operand: int) -> int | None:
        """Which carried value the operand of that index starts; None for a bound or a factor."""
        index = operand - _FOR_BOUNDS
        return index if 0 <= index < len(self.results) else None

    @property
    def unroll_factor(self) -> SSAValue | None:
        return None if self.has_unroll_factor is None else self.operands[-1]

    @property
    def induction(self) -> SSAValue:
        return self.body.block.args[0]

    @property
    def carried(self) -> Sequence[SSAValue]:
        return self.body.block.args[1:]


@irdl_op_definition
class WhileOp(BodyOp):
    """A loop whose first region decides, and whose second is the body.

    `%r = low.scf.while(%x = %a : T) -> (T) {... low.scf.condition ...} do(%y: T) {...}`
    """

    name = "low.scf.while"

    inits = var_operand_def()
    outputs = var_result_def()
    before = region_def()
    after = region_def()

    def __init__(
        self,
        inits: Sequence[SSAValue],
        result_types: Sequence[Attribute],
        before: Region,
        after: Region,
    ) -> None:
        super().__init__(operands=[inits], result_types=[result_types], regions=[before, after])


class CallLikeOp(LowOp):
    """A `low.func.call` or a `low.invoke`."""

    inputs = var_operand_def()
    outputs = var_result_def()
    callee = prop_def(SymbolRefAttr)
    purity = opt_prop_def(StringAttr)

    def __init__(
        self,
        callee: str,
        operands: Sequence[SSAValue],
        result_types: Sequence[Attribute],
        *,
        pure: bool = False,
    ) -> None:
        properties = {"callee": SymbolRefAttr(callee), "purity": string("pure") if pure else None}
        super().__init__(operands=[operands], result_types=[result_types], properties=properties)

    @property
    def function(self) -> FuncDefOp | FuncDeclOp:
        """The helper that is called."""
        found = find_symbol(self, self.callee)
        if isinstance(found, FuncDefOp | FuncDeclOp):
            return found
        if found is None:
            raise OpError(self, f"{self.callee} is not defined; define or declare it")
        hint = "only a low.func.def or a low.func.decl can be called"
        raise OpError(self, f"{self.callee} is a {found.name}; {hint}", [(found, "defined here")])


@irdl_op_definition
class CallOp(CallLikeOp):
    """A call from low code to a low helper.

    `%r = low.func.call @f(%a) : (reg<amdgpu.vgpr>) -> (reg<amdgpu.vgpr>)`
    """

    name = "low.func.call"


@irdl_op_definition
class InvokeOp(CallLikeOp):
    """A call from higher-level code to a low helper, in source types.

    `%r = low.invoke @f(%a) : (f32) -> (f32)`
    """

    name = "low.invoke"

    details = opt_prop_def(DictionaryAttr)
