"""A kernel as a `tile.matmul`, if it is one product of two arrays and an epilogue on floats."""

from __future__ import annotations

from typing import NamedTuple

from xdsl.dialects.builtin import f32
from xdsl.ir import Block, Region, SSAValue

from lowdialect.abi import BATCH_LETTERS, UNIT_AXIS
from lowdialect.tile import TileYieldOp
from lowdialect.tile.elements import TYPES
from lowdialect.tile.types import FLOATS
from lowpasses.builder.language.elements import Element, Elements
from lowpasses.frontend.buffers import SourceBuffer
from lowpasses.frontend.elements import lower
from lowpasses.frontend.expressions import Apply, Constant, Expr, Fold, Load, postorder
from lowpasses.frontend.indices import fixed
from lowpasses.frontend.layer import LayerKernel
from lowpasses.frontend.operands import Subscript

_RESULT_TYPES = ("f32", "f16", "bf16")


class Contraction(NamedTuple):
    """What a `tile.matmul` is made from."""

    buffers: list[SourceBuffer]
    """lhs, rhs, out, and then what the epilogue reads."""
    axes: list[str]
    epilogue: Region


def as_matmul(kernel: LayerKernel) -> Contraction | None:
    nest, form, operands, *_ = kernel
    if form.kind != "product" or len(nest.folds) != 1 or len(nest.stores) != 1:
        return None
    (fold,) = nest.folds
    (store,) = nest.stores
    factors = [each for each in fold.terms if isinstance(each, Load) and each.dtype in FLOATS]
    parts = postorder([store.value], lambda part: part.operands * (part is not fold))
    extras = [each for each in parts if isinstance(each, Load)]
    batches = [loop for loop in nest.loops if loop not in (form.row, form.column)]
    if (
        len(factors) != 2
        or len(batches) > len(BATCH_LETTERS)
        or not {store.buffer.dtype, *(each.dtype for each in extras)} <= {*_RESULT_TYPES}
        or not all(isinstance(each, Apply | Constant | Fold | Load) for each in parts)
    ):
        return None
    assert form.row and form.column
    letters: dict[Subscript, str] = dict(zip(batches, BATCH_LETTERS, strict=False))
    letters |= {form.row: "m", form.column: "n", form.inner[fold.over]: "k", fixed(0): UNIT_AXIS}
    arrays = [
        *operands.factors.values(),
        operands.stores[store],
        *map(operands.loads.__getitem__, extras),
    ]
    if any(each not in letters for array in arrays for each in array.subscripts):
        return None
    axes = ["".join(letters[each] for each in array.subscripts) for array in arrays]
    if not ({*"mk"} <= {*axes[0]} and {*"kn"} <= {*axes[1]}):
        return None
    # The output may have no axis that follows no other, so each of size 1 becomes a batch.
    units = axes[2].count(UNIT_AXIS)
    if len(spare := BATCH_LETTERS[len(batches) :][:units]) < units:
        return None
    for place, array in enumerate(arrays):
        follows = place < len(factors) or array.buffer is arrays[2].buffer
        if follows and axes[place].count(UNIT_AXIS) == units:
            axes[place] = axes[place].replace(UNIT_AXIS, "{}").format(*spare)
    epilogue = _epilogue(parts)
    for op in epilogue.walk():
        op.location = kernel.main.location
    return Contraction([array.buffer for array in arrays], axes, epilogue)


def _epilogue(parts: list[Expr]) -> Region:
    """It is empty if the result is the accumulator itself."""
    block = Block(arg_types=[f32])
    block.args[0].name_hint = "sum"
    code = Elements(block)
    known: dict[Expr, Element] = {}
    for part in parts:
        if isinstance(part, Load):
            element = block.insert_arg(TYPES[part.dtype], len(block.args))
            element.name_hint = f"{part.buffer.name}_element"
            known[part] = code.cast(element, "f32")
        elif isinstance(part, Apply):
            known[part] = lower(code, part, [known[each] for each in part.operands])
        else:
            known[part] = part.value if isinstance(part, Constant) else block.args[0]
    result: SSAValue = code.cast(known[parts[-1]], "f32")
    if result is block.args[0] and len(block.args) == 1:
        return Region()
    block.add_op(TileYieldOp(result))
    return Region(block)
