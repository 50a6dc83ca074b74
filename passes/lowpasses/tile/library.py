"""`tile.matmul` and `tile.attention` as tile programs, traced from the library's kernels."""

from collections.abc import Callable, Sequence
from itertools import count
from math import sqrt
from typing import Any

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from lowdialect.diagnostics import OpError
from lowdialect.dtypes import EIGHT_BIT_FLOATS, multiply_together
from lowdialect.errors import Error
from lowdialect.records import to_attribute
from lowdialect.tile.attention import AXES as ATTENTION_AXES
from lowdialect.tile.attention import (
    AttentionOp,
    AttentionPlan,
    check_head_dim,
    check_operand_types,
)
from lowdialect.tile.control import AXES
from lowdialect.tile.decisions import Plan
from lowdialect.tile.elements import element_type
from lowdialect.tile.matmul import MatmulOp
from lowdialect.tile.types import FLOATS
from lowpasses.arrays import ArrayFacts
from lowpasses.builder.language import trace
from lowpasses.kernels.attention import attention
from lowpasses.kernels.matmul import accumulator_type, matmul
from lowpasses.select.elementwise import check_region

SWAP_M_AND_N = str.maketrans("mn", "nm")
_RESULT_TYPES = ("f32", "f16", "bf16")
_NARROWEST_STRIP = 16
"""A head is padded to a multiple of this, as the K of the first product."""


def matmul_function(
    at: Operation, arrays: Sequence[SSAValue], axes: Sequence[str], epilogue: Region
) -> FuncOp:
    """A function with the arguments of the block that `arrays` belong to, located at `at`."""
    lhs, rhs, *results = map(ArrayFacts.of, arrays, axes)
    if not multiply_together(lhs.dtype, rhs.dtype):
        raise Error(f"%{lhs.name} holds {lhs.dtype} but %{rhs.name} {rhs.dtype}; use one type")
    if lhs.dtype not in (known := (*_RESULT_TYPES, *EIGHT_BIT_FLOATS, "i8")):
        raise Error(f"a matmul multiplies operands of {', '.join(known)}, not {lhs.dtype}")
    for array in results:
        if array.dtype not in (*FLOATS, accumulator_type(lhs.dtype)):
            raise Error(f"%{array.name} holds {array.dtype}; use f32, f16 or bf16")
    for block in epilogue.blocks:
        check_region(block)
    constants = {"axes": axes, "epilogue": epilogue.first_block}
    return traced(matmul, at, arrays, [array.type for array in arrays], axes, constants)


def attention_function(op: AttentionOp) -> FuncOp:
    *inputs, out = map(ArrayFacts.of, op.arrays, ATTENTION_AXES)
    sizes = op.sizes
    check_operand_types({each.dtype for each in inputs})
    if out.dtype not in _RESULT_TYPES:
        raise Error(f"out holds {out.dtype}; use f16, bf16 or f32")
    check_head_dim(head_dim := sizes["d"])
    options = op.options
    scale = 1 / sqrt(head_dim) if options.scale is None else options.scale
    constants = {"scale": scale, "causal": options.causal, "group": sizes["h"] // sizes["g"]}
    types = [
        MemRefType(element_type(each.dtype), [sizes.get(x, DYNAMIC_INDEX) for x in each.axes])
        for each in (*inputs, out)
    ]
    return traced(attention, op, op.arrays, types, ATTENTION_AXES, constants)


def grid_plan(op: AttentionOp, plan: AttentionPlan) -> Plan:
    """Attention's plan as that of its tile program."""
    for name, (first, last), why in (
        ("warps", plan.warps, "a row of scores lies in one warp"),
        ("grid", plan.grid, "it is a list"),
    ):
        if last != 1:
            raise Error(f"attention's {name}={first},{last} must end in 1, since {why}")
    *tile, strip = plan.tile
    if strip < 1 or (op.sizes["d"] % strip and strip != _NARROWEST_STRIP):
        raise Error(
            "tile={},{},{} must end in a divisor of head_dim, {}".format(*plan.tile, op.sizes["d"])
        )
    return Plan(
        plan.target,
        plan.structure,
        tuple(tile),
        plan.warps,
        plan.stages,
        plan.strategy,
        "paired" if op.options.causal else "grouped",
        by_argument(op.arrays, plan.align),
        plan.grid,
        strip=strip * (strip < op.sizes["d"]),
        tensor_memory=plan.tensor_memory,
        shared_bytes=plan.shared_bytes,
    )


def by_argument(arrays: Sequence[SSAValue], align: Sequence[int]) -> tuple[int, ...]:
    """From an alignment for each of an op's arrays, one for each argument of its function."""
    block = arrays[0].owner
    assert isinstance(block, Block)
    given = dict(zip(arrays, align, strict=True))
    return tuple(given.get(argument, 1) for argument in block.args)


def traced(
    kernel: Callable[..., None],
    at: Operation,
    arrays: Sequence[SSAValue],
    types: Sequence[Attribute],
    axes: Sequence[str],
    constants: dict[str, Any],
) -> FuncOp:
    """`kernel` on `arrays`, as a function with the arguments of the block that they belong to."""
    original = arrays[0].owner
    assert isinstance(original, Block)
    body = Block(arg_types=original.arg_types)
    for old, new in zip(original.args, body.args, strict=True):
        new.name_hint = old.name_hint
    made = trace(kernel, types, constants).body.block
    for parameter, array in zip(made.args, arrays, strict=True):
        parameter.replace_all_uses_with(body.args[original.args.index(array)])
    body.add_ops([made.detach_op(op) for op in list(made.ops)])
    function = FuncOp(kernel.__name__, (body.arg_types, ()), Region(body))
    function.attributes[AXES] = to_attribute(_letters(original, arrays, axes))
    for op in function.walk():
        op.location = at.location
    return function


def _letters(block: Block, arrays: Sequence[SSAValue], axes: Sequence[str]) -> list[str]:
    """For each argument. An array that is used twice, as in A x A^T, makes two letters one."""
    first: dict[SSAValue, str] = {}
    same = {letter: letter for letters in axes for letter in letters}
    for array, letters in zip(arrays, axes, strict=True):
        for old, new in zip(first.setdefault(array, letters), letters, strict=True):
            same = {key: same[old] if value == same[new] else value for key, value in same.items()}
    spare = (letter for letter in map(chr, count(ord("A"))) if letter.isupper())
    return [
        first[each].translate(str.maketrans(same))
        if each in first
        else "".join(next(spare) for _ in each.type.shape)  # type: ignore[attr-defined]
        for each in block.args
    ]


def function_of(op: MatmulOp | AttentionOp) -> FuncOp:
    """The function of which it is the only op."""
    function = op.parent_op()
    is_alone = not op.prev_op and isinstance(op.next_op, ReturnOp)
    if isinstance(op, AttentionOp):
        if (
            not (isinstance(function, FuncOp) and is_alone)
            or len(function.body.blocks) > 1
            or function.function_type.outputs
        ):
            raise OpError(
                op, "tile.attention must be the only op of a func.func that returns nothing"
            )
        if not len(set(op.arrays)) == len(op.arrays) == len(function.args):
            raise OpError(op, "q, k, v and out must be the function's four arguments, once each")
    if not (isinstance(function, FuncOp) and is_alone):
        raise OpError(op, "tile.matmul must be the only op of a func.func; give it its own")
    for argument in function.args:
        if not isinstance(argument.type, MemRefType):
            raise OpError(op, f"a kernel takes only memrefs, not {argument.type}; remove it")
    return function
