"""The rules of single ops that need no descriptor set. All of them ignore placement."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from xdsl.ir import Attribute, Operation, Region
from xdsl.traits import is_side_effect_free

from lowdialect.diagnostics import OpError
from lowdialect.low import control, registers, storage
from lowdialect.low.base import LowOp
from lowdialect.low.functions import Definition, FuncDefOp, KernelDefOp, enclosing_function
from lowdialect.low.instructions import RowOp, signed_constant
from lowdialect.low.names import spell_value
from lowdialect.low.types import same_type, spell_type
from lowdialect.low.verifier.shape import check_choice, check_shape, shaped_ops
from lowdialect.targets.rows import Effect

_LARGEST_SWIZZLE_STRIDE = 16383


def check_op(op: Operation) -> None:
    if (rule := _RULES.get(type(op))) is not None:
        rule(op)


def _check_match(
    op: Operation, what: str, found: Sequence[Attribute], other: str, wanted: Sequence[Attribute]
) -> None:
    if len(found) != len(wanted):
        raise OpError(op, f"there are {len(found)} {what}, but {len(wanted)} {other}")
    for index, (a, b) in enumerate(zip(found, wanted, strict=True)):
        if not same_type(a, b):
            types = f"{spell_type(a)} against {spell_type(b)}"
            raise OpError(op, f"the {what} do not match the {other}: number {index} is {types}")


# Registers


def _check_transfer(op: registers.TransferOp) -> None:
    if not same_type(op.source.type, op.result.type):
        change = f"{spell_type(op.source.type)} to {op.result.type.spelling}"
        raise OpError(op, f"{op.name} cannot change {change}; use an instruction that does")


def _check_slice(op: registers.SliceOp) -> None:
    source = registers.register_type(op.source)
    result = op.result.type
    if source.kind != result.kind:
        raise OpError(op, f"a slice of {source.kind} cannot be {result.kind}; keep the class")
    if not 0 <= op.start <= source.count - result.count:
        units = f"units {op.start} .. {op.start + result.count - 1}"
        raise OpError(op, f"the slice takes {units}, but its source has 0 .. {source.count - 1}")


def _check_concat(op: registers.ConcatOp) -> None:
    parts = [registers.register_type(part) for part in op.sources]
    result = op.result.type
    for index, part in enumerate(parts):
        if part.kind != result.kind:
            cause = f"operand {index} is {part.kind}, but the result is {result.kind}"
            raise OpError(op, f"{cause}; a concat has one class")
    if (units := sum(part.count for part in parts)) != result.count:
        raise OpError(
            op, f"the operands add up to {units} units, but the result has {result.count}"
        )


def _check_assume(op: registers.AssumeOp) -> None:
    if not op.operands:
        raise OpError(op, "low.assume has no operand; remove it")
    _check_match(op, "results", op.result_types, "operands", op.operand_types)
    for predicate in op.facts:
        if flaw := predicate.flaw(len(op.operands)):
            raise OpError(op, flaw)


def _check_resource(op: registers.ResourceOp) -> None:
    check_choice(op, "import_kind", tuple(registers.RESOURCE_KINDS))
    for name, attr in (("index", op.index), ("extent", op.extent)):
        if attr is not None and attr.value.data < 0:
            raise OpError(op, f"the resource's {name} is {attr.value.data}; it must be at least 0")
    if op.extent is not None and op.operands:
        raise OpError(op, "the extent is both an operand and an attribute; keep one")
    stride = 0 if op.cache_swizzle_stride is None else op.cache_swizzle_stride.value.data
    if not 0 <= stride <= _LARGEST_SWIZZLE_STRIDE:
        cause = f"cache_swizzle_stride is {stride}"
        raise OpError(op, f"{cause}, but must be in 0 .. {_LARGEST_SWIZZLE_STRIDE}")


# Storage


def _check_length(op: storage.StorageReserveOp | storage.StorageViewOp) -> None:
    if op.length <= 0:
        raise OpError(op, f"byte_length is {op.length}; it must be at least 1")


def _check_reserve(op: storage.StorageReserveOp) -> None:
    _check_length(op)
    if op.alignment <= 0 or op.alignment & (op.alignment - 1):
        raise OpError(op, f"byte_alignment is {op.alignment}; it must be a power of two")


def _check_access(op: storage.StorageAccess) -> None:
    value = op.operands[-1]
    source = value.owner
    if not isinstance(source, storage.StorageReserveOp | storage.StorageViewOp):
        name = spell_value(value, "the storage")
        raise OpError(op, f"{name} does not lead through views to a reserve; use that directly")
    if not 0 <= op.start < source.length:
        raise OpError(op, f"offset {op.start} is outside storage of {source.length} bytes")
    if isinstance(op, storage.StorageViewOp):
        _check_length(op)
        _check_match(op, "results", op.result_types, "operands", op.operand_types)
        if (end := op.start + op.length) > source.length:
            raise OpError(op, f"the view ends at byte {end}, but its source has {source.length}")


# Control


def _check_return(op: control.ReturnOp) -> None:
    function = op.parent_op()
    if not isinstance(function, Definition):
        raise OpError(op, "low.return can end only a block of a low function's own body")
    if isinstance(function, KernelDefOp) and op.operands:
        raise OpError(op, "a kernel returns nothing; store the values through a buffer")
    results = f"results of {function.callee}"
    _check_match(op, "returned values", op.operand_types, results, function.return_types)


def _check_branch(op: control.BranchOp) -> None:
    _check_match(op, "passed values", op.operand_types, "block arguments", op.destination.arg_types)


def _check_cond_branch(op: control.CondBranchOp) -> None:
    for block in op.successors:
        if block.args:
            cause = f"low.cond_br passes no values, but a target has {len(block.args)} arguments"
            raise OpError(op, f"{cause}; go through a block that ends in low.br")


def _check_region_exit(op: control.YieldOp | control.ConditionOp) -> None:
    if not isinstance(op.parent_op(), control.IfOp | control.ForOp | control.WhileOp):
        raise OpError(op, f"{op.name} can end only a region of a low.scf op")


def _check_exit(region: Region, other: str, wanted: Sequence[Attribute]) -> None:
    end = region.block.last_op
    assert isinstance(end, control.YieldOp | control.ConditionOp)
    what = "yielded values" if isinstance(end, control.YieldOp) else "passed values"
    _check_match(end, what, [value.type for value in end.values], other, wanted)


def _check_if(op: control.IfOp) -> None:
    if op.results and not op.else_region.blocks:
        raise OpError(op, "a low.scf.if with results needs an else region; add one")
    for region in op.regions:
        if region.blocks:
            if region.block.args:
                raise OpError(op, "the regions of low.scf.if take no arguments; remove them")
            _check_exit(region, "results", op.result_types)


def _check_for(op: control.ForOp) -> None:
    check_choice(op, "unroll_policy", ("unroll",))
    if not op.body.block.args:
        raise OpError(op, "the body of low.scf.for lacks its counter, as in do(%i: reg<...>)")
    if op.has_unroll_factor is not None and not op.inits_and_factor:
        raise OpError(op, "has_unroll_factor is set, but there is no such operand")
    if op.has_unroll_factor is not None and op.unroll_policy is not None:
        raise OpError(op, "the loop has both unroll(%n) and unroll; keep one")
    for role, value in (("upper bound", op.upper), ("step", op.step), ("counter", op.induction)):
        if not same_type(value.type, op.lower.type):
            types = f"{spell_type(value.type)}, but the lower bound is {spell_type(op.lower.type)}"
            raise OpError(op, f"the {role} is {types}; give them one type")
    inits = [value.type for value in op.inits]
    _check_match(op, "initial values", inits, "results", op.result_types)
    _check_match(op, "initial values", inits, "carried arguments", op.body.block.arg_types[1:])
    _check_exit(op.body, "results", op.result_types)


def _check_while(op: control.WhileOp) -> None:
    carried = op.before.block.arg_types
    _check_match(op, "initial values", op.operand_types, "carried arguments", carried)
    _check_match(op, "body arguments", op.after.block.arg_types, "results", op.result_types)
    _check_exit(op.before, "results", op.result_types)
    _check_exit(op.after, "carried arguments", carried)


def check_step(op: control.ForOp) -> None:
    if (step := signed_constant(op.step)) is not None and step <= 0:
        raise OpError(op, f"the step is {step}; it must be positive")


# Calls


def has_effects(op: Operation) -> bool:
    """Whether `op` itself accesses memory or orders anything, which pure code may not."""
    if isinstance(op, RowOp):
        acts = op.row.effects & ~(Effect.ALLOCATES | Effect.CONVERGENT)
        return bool(acts or (op.row.writes_state and not op.results))
    if isinstance(op, control.CallLikeOp):
        return op.purity is None and not op.function.is_pure
    return not isinstance(op, LowOp) and not is_side_effect_free(op)


def _check_callee(op: control.CallLikeOp) -> None:
    check_choice(op, "purity", ("pure",))
    callee = op.function
    check_shape(callee)
    if op.purity is None or callee.is_pure:
        return
    cause = f"the call is marked pure, but {op.callee}"
    if not isinstance(callee, FuncDefOp):
        raise OpError(op, f"{cause} has unknown effects; declare it pure, or remove the mark")
    for culprit in filter(has_effects, shaped_ops(callee)):
        raise OpError(op, f"{cause} has effects; remove the mark", [(culprit, "one is here")])


def _check_call(op: control.CallOp) -> None:
    _check_callee(op)
    caller = enclosing_function(op)
    callee = op.function
    assert caller is not None
    if (caller.descriptor_set, caller.target) != (callee.descriptor_set, callee.target):
        ours, theirs = (f"<{f.descriptor_set.data}>({f.target or ''})" for f in (caller, callee))
        cause = f"{op.callee} has target{theirs}, but its caller has target{ours}"
        raise OpError(op, f"{cause.replace('>()', '>')}; give both the same")
    _check_match(
        op, "operands", op.operand_types, f"arguments of {op.callee}", callee.argument_types
    )
    _check_match(op, "results", op.result_types, f"results of {op.callee}", callee.return_types)
    if not all(0 <= index < len(op.operands) for index in callee.ties.values()):
        callee.verify(verify_nested_ops=False)


def _check_invoke(op: control.InvokeOp) -> None:
    if enclosing_function(op) is not None:
        raise OpError(op, "low.invoke stands in low code; use low.func.call there")
    _check_callee(op)
    callee = op.function
    for what, found, wanted in (
        ("arguments", op.operands, callee.argument_types),
        ("results", op.results, callee.return_types),
    ):
        if len(found) != len(wanted):
            raise OpError(op, f"{op.callee} has {len(wanted)} {what}, not {len(found)}")


_RULES: Mapping[type[Operation], Callable[[Any], None]] = {
    registers.CopyOp: _check_transfer,
    registers.MoveOp: _check_transfer,
    registers.SliceOp: _check_slice,
    registers.ConcatOp: _check_concat,
    registers.AssumeOp: _check_assume,
    registers.ResourceOp: _check_resource,
    storage.StorageReserveOp: _check_reserve,
    storage.StorageViewOp: _check_access,
    storage.StorageAddressOp: _check_access,
    storage.SpillOp: _check_access,
    storage.ReloadOp: _check_access,
    control.ReturnOp: _check_return,
    control.BranchOp: _check_branch,
    control.CondBranchOp: _check_cond_branch,
    control.YieldOp: _check_region_exit,
    control.ConditionOp: _check_region_exit,
    control.IfOp: _check_if,
    control.ForOp: _check_for,
    control.WhileOp: _check_while,
    control.CallOp: _check_call,
    control.InvokeOp: _check_invoke,
}
