from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr, UnrealizedConversionCastOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import BlockInsertPoint, InsertPoint, Rewriter
from xdsl.traits import IsolatedFromAbove

from lowdialect import limits
from lowdialect.diagnostics import OpError
from lowdialect.low import (
    BranchOp,
    CopyOp,
    FenceOp,
    FuncDefOp,
    KernelDefOp,
    LiveInOp,
    ResourceOp,
    ReturnOp,
    StorageReserveOp,
    enclosing_function,
    to_plain,
)
from lowdialect.low.control import CallLikeOp, CallOp
from lowdialect.low.instructions import HOST_SET
from lowdialect.low.ownership import is_consumed
from lowdialect.targets.sets import descriptor_set
from lowpasses.low.rewriting import can_restructure, insert, move, size_of, substitute


@dataclass(frozen=True)
class InlinePass(ModulePass):
    """Replace each `low.func.call` and `low.invoke` by the body of its callee.

    A call stays if the callee is only declared or has its registers, or if the caller has its
    registers or is locked. Each op of a locked callee gets a fence on both sides. In another
    dialect's function, casts join source types to registers, and the function gains an attribute
    `low.descriptor_set`.
    """

    name = "low-inline"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        inline_calls(op)


def inline_calls(module: Operation) -> None:
    """Inline callees before their callers, after checking that all of it can be done."""
    calls: dict[Operation, list[CallLikeOp]] = {}
    for op in module.walk():
        if isinstance(op, CallLikeOp) and _is_inlined(op):
            calls.setdefault(_caller(op), []).append(op)
    order = _callees_first(calls)
    contents: dict[Operation, _Contents] = {}
    for caller in order:
        contents[caller] = _check_caller(caller, calls.get(caller, ()), contents)
    hosts = [caller for caller in calls if not isinstance(caller, KernelDefOp | FuncDefOp)]
    for host, key in [(host, _host_set(host, calls[host])) for host in hosts]:
        host.attributes[HOST_SET] = StringAttr(key)
    for caller in order:
        for call in reversed(calls.get(caller, ())):
            _inline(call)


def _callee(call: CallLikeOp) -> FuncDefOp:
    callee = call.function
    assert isinstance(callee, FuncDefOp)
    return callee


def _is_inlined(call: CallLikeOp) -> bool:
    caller = enclosing_function(call)
    callee = call.function
    is_open = caller is None or can_restructure(caller)
    return is_open and isinstance(callee, FuncDefOp) and not callee.is_allocated


def _caller(op: Operation) -> Operation:
    while (parent := op.parent_op()) is not None:
        op = parent
        if op.has_trait(IsolatedFromAbove, value_if_unregistered=False):
            break
    return op


def _callees_first(calls: dict[Operation, list[CallLikeOp]]) -> list[Operation]:
    done: dict[Operation, None] = {}
    for root in calls:
        active: dict[Operation, Iterator[CallLikeOp]] = {root: iter(calls[root])}
        while active:
            caller = next(reversed(active))
            if (call := next(active[caller], None)) is None:
                done[active.popitem()[0]] = None
            elif (callee := _callee(call)) in active:
                raise OpError(
                    call, f"{call.callee} calls itself, and cannot be inlined; use a loop"
                )
            elif callee not in done:
                active[callee] = iter(calls.get(callee, ()))
    return list(done)


@dataclass
class _Contents:
    """What a function holds once its own calls are inlined."""

    size: int
    depth: int
    has_blocks: bool
    needs_function: Operation | None
    """An op that can stand only in a low function."""


def _depth(op: Operation) -> int:
    inner = (_depth(o) for region in op.regions for block in region.blocks for o in block.ops)
    return 1 + max(inner, default=0) if op.regions else 0


def _depth_within(caller: Operation, op: Operation) -> int:
    parent = op.parent_op()
    return 0 if parent is caller or parent is None else 1 + _depth_within(caller, parent)


def _check_caller(
    caller: Operation, calls: Sequence[CallLikeOp], known: dict[Operation, _Contents]
) -> _Contents:
    inlined = set(calls)
    kinds = (LiveInOp, StorageReserveOp, CallOp)
    bound = next((op for op in caller.walk() if isinstance(op, kinds) and op not in inlined), None)
    has_blocks = any(len(region.blocks) > 1 for region in caller.regions)
    contents = _Contents(size_of(caller), _depth(caller), has_blocks, bound)
    for call in calls:
        callee = known[_callee(call)]
        _check_call(call, caller, callee)
        contents.size += callee.size
        contents.depth = max(contents.depth, _depth_within(caller, call) + callee.depth)
        contents.has_blocks |= callee.has_blocks
        contents.needs_function = contents.needs_function or callee.needs_function
        for limit, amount in (
            (limits.UNROLLED_OPS, contents.size),
            (limits.NESTING, contents.depth),
        ):
            if amount > limit.value:
                raise OpError(call, limit.refusal(f"inlining {call.callee}"))
    return contents


def _check_call(call: CallLikeOp, caller: Operation, contents: _Contents) -> None:
    callee = _callee(call)
    refusal = f"{call.callee} cannot be inlined here"
    for op in (op for block in callee.body.blocks for op in block.ops):
        if isinstance(op, ResourceOp):
            cause = "it takes a resource of its own ABI; pass that as an argument"
            raise OpError(call, f"{refusal}: {cause}", [(op, "the resource is here")])
        if callee.is_locked and op.regions:
            cause = "fences cannot keep the order of a nested region; write it as branches"
            raise OpError(call, f"{refusal}: it is locked, and {cause}", [(op, "it is here")])
    if isinstance(caller, KernelDefOp | FuncDefOp):
        if contents.has_blocks and call.parent_op() is not caller:
            cause = "it has several blocks, and this region can have one; run low-scf-to-cf first"
            raise OpError(call, f"{refusal}: {cause}")
    elif contents.has_blocks:
        raise OpError(call, f"{refusal}: it has several blocks; write it with low.scf ops")
    elif (op := contents.needs_function) is not None:
        cause = f"its {op.name} needs a low function; lower the caller to one first"
        raise OpError(call, f"{refusal}: {cause}", [(op, "it is here")])


def _host_set(host: Operation, calls: Sequence[CallLikeOp]) -> str:
    """The set that `host` names or else the most specific of its callees', which must serve all."""
    tables = [_callee(call).table for call in calls]
    table = next((table for table in tables if table.generic is not None), tables[0])
    if HOST_SET in host.attributes:
        table = descriptor_set(str(to_plain(host.attributes[HOST_SET])))
    for call, other in zip(calls, tables, strict=True):
        if other.key not in (table.key, table.generic):
            cause = f"{call.callee} is written for {other.key}, but its caller is for {table.key}"
            raise OpError(call, f"{cause}; invoke a helper of that set or of its generic one")
    return table.key


def _inline(call: CallLikeOp) -> None:
    callee = _callee(call)
    if not isinstance(call, CallOp):
        call = _in_registers(call, callee)
    body = callee.body.clone()
    entry = body.blocks[0]
    point = InsertPoint.before(call)
    if callee.is_locked:
        _fence(body)
    arguments = entry.args
    ops = list(entry.ops)
    returns = [op for block in body.blocks if isinstance(op := block.last_op, ReturnOp)]
    rest = None if len(body.blocks) == 1 else _split_at(call)
    move(ops, point)
    if rest is not None:
        body.detach_block(entry)
        Rewriter.inline_region(body, BlockInsertPoint.before(rest))
    substitute(call, call.operands, arguments, InsertPoint.before(ops[0]))
    call.operands = ()
    for op in ops:
        if isinstance(op, LiveInOp):
            _hoist(op)
    if rest is None:
        substitute(returns[0], returns[0].operands, call.results, InsertPoint.before(returns[0]))
    for end in returns:
        if rest is not None:
            insert(BranchOp(rest, *end.operands), InsertPoint.before(end), end)
        Rewriter.erase_op(end)
    Rewriter.erase_op(call)


def _in_registers(invoke: CallLikeOp, callee: FuncDefOp) -> CallOp:
    """Replace `invoke` by a call in register types, between casts."""
    point = InsertPoint.before(invoke)

    def cast(value: SSAValue, type: Attribute) -> SSAValue:
        if value.type == type:
            return value
        return insert(UnrealizedConversionCastOp.get([value], [type]), point, invoke).results[0]

    operands = [cast(*pair) for pair in zip(invoke.operands, callee.argument_types, strict=True)]
    for index, operand in enumerate(operands):
        # The source program still has its value, and `cse` may merge two casts of it.
        if is_consumed(callee.body.blocks[0].args[index]) or index in callee.ties.values():
            operands[index] = insert(CopyOp(operand), point, invoke).results[0]
    call = CallOp(callee.symbol, operands, callee.return_types)
    insert(call, point, invoke)
    results = [cast(*pair) for pair in zip(call.results, invoke.result_types, strict=True)]
    Rewriter.replace_op(invoke, [], results)
    return call


def _fence(body: Region) -> None:
    for op in [op for block in body.blocks for op in block.ops]:
        is_fenced = isinstance(op, FenceOp) or isinstance(op.prev_op, FenceOp)
        if not is_fenced and not isinstance(op, LiveInOp):
            insert(FenceOp(), InsertPoint.before(op), op)


def _split_at(call: CallLikeOp) -> Block:
    """The block of the ops after `call`, whose arguments take the place of its results."""
    assert call.parent is not None and call.next_op is not None
    rest = call.parent.split_before(call.next_op, arg_types=call.result_types)
    rest.name_hint = "returned"
    for result, argument in zip(call.results, rest.args, strict=True):
        result.replace_all_uses_with(argument)
    return rest


def _hoist(live_in: LiveInOp) -> None:
    """Move a live-in that came with a callee to the top of the caller, or share the caller's."""
    function = enclosing_function(live_in)
    assert function is not None
    entry = function.body.blocks[0]
    shared = None
    op = entry.first_op
    while isinstance(op, LiveInOp | ResourceOp) and op is not live_in:
        if isinstance(op, LiveInOp) and op.key == live_in.key:
            shared = op
        op = op.next_op
    assert op is not None
    if shared is None:
        shared = live_in.clone()
        Rewriter.insert_op(shared, InsertPoint.before(op))
    elif is_consumed(shared.result):
        spare = insert(CopyOp(shared.result), InsertPoint.before(op), shared)
        shared.result.replace_uses_with_if(
            spare.results[0],
            lambda use: use.operation is not spare and not isinstance(use.operation, ResourceOp),
        )
    value: SSAValue = shared.result
    if is_consumed(live_in.result):
        value = insert(CopyOp(value), InsertPoint.after(live_in), live_in).results[0]
    Rewriter.replace_op(live_in, [], [value])
