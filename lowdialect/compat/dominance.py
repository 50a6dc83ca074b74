"""The check that values are defined before their uses, which xDSL's verifier leaves out."""

from xdsl.dialects.builtin import ModuleOp, UnregisteredOp
from xdsl.ir import Block, Operation, Region, SSAValue

from lowdialect.diagnostics import OpError


def check_definitions_come_first(region: Region, visible: set[SSAValue]) -> None:
    """Within a block, values are defined before use; `visible` holds those of enclosing regions.

    A module's body has no order, as in MLIR. Which blocks of one region may see each other is
    left to the op that owns them.
    """
    ordered = not isinstance(region.parent, ModuleOp | UnregisteredOp)
    defined = [value for block in region.blocks for value in values_of(block)]
    visible.update(defined)
    for block in region.blocks:
        if ordered:
            visible.difference_update(result for op in block.ops for result in op.results)
        for op in block.ops:
            if not visible.issuperset(op.operands):
                raise _undefined_here(op, visible)
            for inner in op.regions:
                check_definitions_come_first(inner, visible)
            visible.update(op.results)
    visible.difference_update(defined)


def values_of(block: Block) -> list[SSAValue]:
    """The arguments of `block` and the results of its ops, without those of nested regions."""
    return [*block.args, *(result for op in block.ops for result in op.results)]


def _undefined_here(op: Operation, visible: set[SSAValue]) -> OpError:
    index, value = next((i, value) for i, value in enumerate(op.operands) if value not in visible)
    name = f"%{value.name_hint}" if value.name_hint else f"operand {index}"
    definition = value.owner if isinstance(value.owner, Operation) else value.owner.parent_op()
    message = f"{op.name} uses {name} where it is not defined; move the definition before this op"
    return OpError(op, message, [(definition, "it is defined here")] if definition else [])
