"""The first stage: each op has the parts that its class declares, and each block its terminator."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IntegerAttr, StringAttr, i64
from xdsl.ir import Block, Operation, Region
from xdsl.traits import IsTerminator
from xdsl.utils.exceptions import VerifyException

from lowdialect.diagnostics import OpError
from lowdialect.errors import suggest
from lowdialect.low.base import BodyOp, LowOp
from lowdialect.low.control import (
    BranchOp,
    CondBranchOp,
    ConditionOp,
    IfOp,
    ReturnOp,
    WhileOp,
    YieldOp,
)
from lowdialect.low.functions import Definition, LowFunction
from lowdialect.low.instructions import InstructionOp

_INSTRUCTION_PROPERTIES = {
    "descriptor": StringAttr,
    "immediates": DictionaryAttr,
    "tied_operands": ArrayAttr,
}


def _is_plain_instruction(op: Operation) -> bool:
    """A quick yes for the usual `low.op`, on which IRDL's check costs as much as all our rules."""
    if type(op) is not InstructionOp or op.regions or op.successors:
        return False
    for name, attr in op.properties.items():
        if type(attr) is not _INSTRUCTION_PROPERTIES.get(name):
            return False
    ties = op.tied_operands
    are_integers = ties is None or all(type(t) is IntegerAttr and t.type is i64 for t in ties.data)
    return are_integers and "descriptor" in op.properties


def check_shape(op: Operation) -> None:
    if _is_plain_instruction(op):
        return
    try:
        op.verify_()
    except VerifyException as error:
        cause = " ".join(str(error).split())
        raise OpError(op, cause if op.name in cause else f"{op.name}: {cause}") from None


def check_choice(op: Operation, name: str, choices: Sequence[str]) -> None:
    """The property `name`, if present, is one of a few words."""
    word = op.properties.get(name)
    if isinstance(word, StringAttr) and word.data not in choices:
        raise OpError(op, f"{name} cannot be {word.data}{suggest(word.data, choices)}")


def shaped_ops(function: Definition) -> list[Operation]:
    """All ops in `function`, in the order of the text, each checked for its shape."""
    ops: list[Operation] = []

    def visit(owner: Operation) -> None:
        for region in owner.regions:
            for block in region.blocks:
                for op in block.ops:
                    ops.append(op)
                    if isinstance(op, LowFunction):
                        raise OpError(op, f"{op.name} stands in a function; move it to the module")
                    check_shape(op)
                    if op.regions:
                        visit(op)
            if isinstance(owner, LowOp):
                check_blocks(owner, region)

    visit(function)
    for op in ops:
        if not isinstance(op, LowOp):
            op.verify(verify_nested_ops=False)
    return ops


def check_blocks(owner: Operation, region: Region) -> None:
    """`region` of a low op has the blocks and terminators that the op calls for."""
    if region.first_block is None and not (isinstance(owner, IfOp) and region is owner.else_region):
        raise OpError(owner, f"a region of {owner.name} has no block; give it a body")
    terminators: tuple[type[Operation], ...] = (ReturnOp, BranchOp, CondBranchOp)
    if not isinstance(owner, Definition):
        if region.first_block is not region.last_block:
            count = len(region.blocks)
            raise OpError(owner, f"a region of {owner.name} has {count} blocks; it can have only 1")
        decides = isinstance(owner, WhileOp) and region is owner.before
        terminators = (ConditionOp,) if decides else (YieldOp,)
    for block in region.blocks:
        _check_end(owner, block, terminators)
    if isinstance(owner, BodyOp):
        marked = [index.value.data for index in owner.asm_regions or ()]
        if not all(0 <= index < len(owner.regions) for index in marked):
            raise OpError(owner, f"asm_regions is {marked}, but there are {len(owner.regions)}")


def _check_end(owner: Operation, block: Block, terminators: Sequence[type[Operation]]) -> None:
    last = block.last_op
    if last is not None and type(last) in terminators:
        for successor in last.successors:
            if successor.parent is not block.parent:
                raise OpError(last, f"{last.name} jumps out of its region; stay within it")
            if successor.prev_block is None:
                raise OpError(last, f"{last.name} jumps to the entry block; add a block to loop to")
        return
    hint = f"end it with {' or '.join(kind.name for kind in terminators)}"
    if last is None:
        raise OpError(owner, f"{owner.name} has an empty block; {hint}")
    if last.has_trait(IsTerminator, value_if_unregistered=False):
        raise OpError(last, f"{last.name} cannot end this block of {owner.name}; {hint}")
    raise OpError(last, f"the block has no terminator after this op; {hint}")
