from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region
from xdsl.passes import ModulePass
from xdsl.rewriter import BlockInsertPoint, InsertPoint, Rewriter

from lowdialect.low import (
    BranchOp,
    CondBranchOp,
    ConditionOp,
    CopyOp,
    ForOp,
    FuncDefOp,
    IfOp,
    KernelDefOp,
    WhileOp,
)
from lowdialect.low.ownership import is_consumed
from lowpasses.low.counting import LoopArithmetic
from lowpasses.low.rewriting import (
    can_restructure,
    copies_needed,
    definitions,
    insert,
    substitute,
)


@dataclass(frozen=True)
class ScfToCfPass(ModulePass):
    """Turn `low.scf.if`, `for` and `while` into blocks and branches."""

    name = "low-scf-to-cf"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        functions = list(filter(can_restructure, definitions(op)))
        for function in functions:
            _check_loops(function)
        for function in functions:
            lower_structured_control(function)


def lower_structured_control(function: KernelDefOp | FuncDefOp) -> None:
    """Replace the `low.scf` ops of `function` by branches, if its modes allow that.

    Blocks come in the order of the text that they replace. A condition becomes that of a
    `low.cond_br` as it is, so a target on which lanes cannot branch apart must mask them first.
    """
    if not can_restructure(function):
        return
    _check_loops(function)
    pending = [op for block in function.body.blocks for op in _structured_ops(block)]
    while pending:
        # From the last one up, so that splitting a block moves each op only once.
        op = pending.pop()
        pending += [o for r in op.regions for block in r.blocks for o in _structured_ops(block)]
        if isinstance(op, IfOp):
            _lower_if(op)
        elif isinstance(op, ForOp):
            _lower_for(op)
        else:
            _lower_while(op)


def _check_loops(function: Operation) -> None:
    for op in function.walk():
        if isinstance(op, ForOp):
            LoopArithmetic(op).rows()


def _structured_ops(block: Block) -> list[IfOp | ForOp | WhileOp]:
    return [op for op in block.ops if isinstance(op, IfOp | ForOp | WhileOp)]


def _split_after(op: Operation, name: str) -> Block:
    assert op.parent is not None and op.next_op is not None
    rest = op.parent.split_before(op.next_op)
    rest.name_hint = name
    return rest


def _lift(region: Region, before: Block, name: str) -> Block:
    """Move the block of `region` into the function's body."""
    block = region.block
    block.name_hint = name
    Rewriter.inline_region(region, BlockInsertPoint.before(before))
    return block


def _end_with(op: Operation, branch: Operation) -> None:
    insert(branch, InsertPoint.before(op), op)
    branch.attributes.update(op.attributes)
    Rewriter.erase_op(op)


def _terminator(block: Block) -> Operation:
    assert block.last_op is not None
    return block.last_op


def _lower_if(op: IfOp) -> None:
    join = _split_after(op, "endif")
    for result in op.results:
        result.replace_all_uses_with(join.insert_arg(result.type, len(join.args)))
    targets = []
    for region, name in zip(op.regions, ("then", "else"), strict=True):
        targets.append(_lift(region, join, name) if region.blocks else join)
        if targets[-1] is not join:
            end = _terminator(targets[-1])
            _end_with(end, BranchOp(join, *end.operands))
    _end_with(op, CondBranchOp(op.condition, *targets))


def _lower_for(op: ForOp) -> None:
    """The test takes the counter and the carried values, which the body and the exit both see."""
    arithmetic = LoopArithmetic(op)
    after = _split_after(op, "endfor")
    test = Block(arg_types=op.body.block.arg_types)
    test.name_hint = "for"
    Rewriter.insert_block(test, BlockInsertPoint.before(after))
    body = _lift(op.body, after, "body")
    counter, *carried = test.args
    if is_consumed(body.args[0]):
        copy = insert(CopyOp(counter), InsertPoint.at_start(body), op)
        body.args[0].replace_all_uses_with(copy.results[0])
    for old, new in reversed(list(zip(body.args, test.args, strict=True))):
        old.replace_all_uses_with(new)
        body.erase_arg(old)
    for result, value in zip(op.results, carried, strict=True):
        result.replace_all_uses_with(value)
    more = arithmetic.less(counter, op.upper, InsertPoint.at_end(test))
    more.name_hint = "more"
    insert(CondBranchOp(more, body, after), InsertPoint.at_end(test), op)
    end = _terminator(body)
    following = arithmetic.add(counter, op.step, InsertPoint.before(end))
    following.name_hint = "next"
    _end_with(end, BranchOp(test, following, *end.operands))
    _end_with(op, BranchOp(test, op.lower, *op.inits))


def _lower_while(op: WhileOp) -> None:
    after = _split_after(op, "endwhile")
    test = _lift(op.before, after, "while")
    body = _lift(op.after, after, "body")
    decision = _terminator(test)
    end = _terminator(body)
    assert isinstance(decision, ConditionOp)
    # The two ways on exclude each other, so neither's uses may count against the other.
    ways = [(body.args, body), (op.results, after)]
    copies = [copies_needed(decision, decision.values, receivers) for receivers, _ in ways]
    for (receivers, block), needed in zip(ways, copies, strict=True):
        substitute(decision, decision.values, receivers, InsertPoint.at_start(block), needed)
    for argument in reversed(body.args):
        body.erase_arg(argument)
    _end_with(decision, CondBranchOp(decision.condition, body, after))
    _end_with(end, BranchOp(test, *end.operands))
    _end_with(op, BranchOp(test, *op.inits))
