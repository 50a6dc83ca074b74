"""The rules for a kernel as a whole: its arguments, and the ops of other dialects that it holds."""

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    StringAttr,
    f32,
    i1,
)
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Block, Operation
from xdsl.utils.hints import isa

from lowdialect.abi import UNIT_AXIS
from lowdialect.diagnostics import OpError
from lowdialect.tile.base import ValueOp, check_axes_are_in_scope
from lowdialect.tile.types import ARRAY_ELEMENTS, TileValueType

_LOOPS = ("tile.grid", "tile.for", "scf.for", "scf.if")
_TERMINATORS = {
    "func.return": ("func.func",),
    "tile.yield": ("tile.for",),
    "scf.yield": ("scf.for", "scf.if"),
}


def check_kernel(function: FuncOp, grid: Operation) -> None:
    if len(function.body.blocks) != 1:
        raise OpError(function, "a kernel's body is one block; branch with scf.if")
    if function.function_type.outputs:
        raise OpError(function, "a kernel returns nothing; store its results in an array")
    if not isinstance(grid.next_op, ReturnOp):
        raise OpError(grid.next_op or grid, "only a return may follow tile.grid")
    for argument in function.args:
        _check_argument(function, argument.index, argument.type)
    _check_block(function.body.block)


def _check_argument(function: FuncOp, index: int, given: Attribute) -> None:
    if isinstance(given, IndexType) or given == f32:
        return
    if not isa(given, MemRefType):
        rule = "a kernel takes memrefs, index and f32"
    elif str(given.element_type) not in ARRAY_ELEMENTS:
        rule = f"a kernel's arrays hold {', '.join(ARRAY_ELEMENTS)}"
    else:
        return
    raise OpError(function, f"argument {index} is {given}, but {rule}")


def check_axis_letters(function: FuncOp, axes: Attribute) -> None:
    """`axes` is its `tile.axes`."""
    if not isa(axes, ArrayAttr[StringAttr]) or len(axes) != len(function.args):
        rule = f'a string for each of the {len(function.args)} arguments, and "" for a number'
        raise OpError(function, f"tile.axes needs {rule}, not {axes}")
    static: dict[str, int] = {}
    for argument, letters in zip(function.args, axes, strict=True):
        shape = argument.type.get_shape() if isa(argument.type, MemRefType) else ()
        if len(letters.data) != len(shape) or not all(map(_names_axis, letters.data, shape)):
            rule = f"a letter for each axis of {argument.type}"
            raise OpError(function, f"tile.axes needs {rule}, not {letters}")
        for letter, size in zip(letters.data, shape, strict=True):
            if size != DYNAMIC_INDEX and static.setdefault(letter, size) != size:
                found = f"{size} in argument {argument.index}, but {static[letter]} before it"
                raise OpError(function, f"the size of axis {letter} is {found}")


def _names_axis(letter: str, size: int) -> bool:
    return letter.isalpha() or (letter, size) == (UNIT_AXIS, 1)


def _check_block(block: Block) -> None:
    for op in block.ops:
        if op.name in _LOOPS:
            _check_control(op)
        elif op.name in _TERMINATORS:
            if (outer := op.parent_op()) and outer.name not in _TERMINATORS[op.name]:
                raise OpError(op, f"{op.name} cannot end the body of {outer.name}")
        elif op.dialect_name() in ("arith", "math"):
            _check_scalar_op(op)
        elif not isinstance(op, ValueOp):
            rule = "a kernel holds ops on tiles, arith, scf.for and scf.if"
            raise OpError(op, f"{rule}, but not {op.name}")


def _check_control(op: Operation) -> None:
    check_axes_are_in_scope(op)
    for given in op.result_types:
        if not _is_scalar(given) and not isinstance(given, TileValueType):
            raise OpError(op, f"{op.name} may give tiles, index and i1, but not {given}")
    if isinstance(op, scf.ForOp):
        if not isinstance(op.lb.type, IndexType):
            raise OpError(op, f"scf.for counts in index, not in {op.lb.type}")
        step = op.step.owner.value if isinstance(op.step.owner, arith.ConstantOp) else None
        if isinstance(step, IntegerAttr) and step.value.data <= 0:
            raise OpError(op, f"the step of scf.for must be positive, not {step.value.data}")
    if isinstance(op, scf.IfOp):
        _check_branches(op)
    for region in op.regions:
        for block in region.blocks:
            _check_block(block)


def _check_branches(op: scf.IfOp) -> None:
    for region in op.regions:
        last = region.block.last_op if region.blocks else None
        if region.blocks and region.block.args:
            raise OpError(op, "a branch of scf.if takes no arguments")
        yielded = tuple(last.operand_types) if last else ()
        if yielded != tuple(op.result_types):
            wanted, found = (", ".join(map(str, each)) for each in (op.result_types, yielded))
            raise OpError(last or op, f"each branch must yield ({wanted}), not ({found})")


def _check_scalar_op(op: Operation) -> None:
    operands = (given for given in op.operand_types if given != f32)
    for given in (*op.result_types, *operands):
        if not _is_scalar(given):
            raise OpError(op, f"outside tile.map, {op.name} works on index and i1, not on {given}")


def _is_scalar(given: Attribute) -> bool:
    return isinstance(given, IndexType) or given == i1
