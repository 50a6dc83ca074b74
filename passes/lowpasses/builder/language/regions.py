"""From an elementwise function of the language to one region of `arith` and `math` ops."""

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.ir import Block, Region, SSAValue

from lowdialect.locking import serialized
from lowdialect.tile.compute import TileMapOp
from lowdialect.tile.control import TileYieldOp
from lowdialect.tile.elements import element_type
from lowdialect.tile.types import TileValue, TileValueType
from lowpasses.builder.language.emitter import Emitter
from lowpasses.builder.language.sizes import Sizes
from lowpasses.builder.language.syntax import source_of
from lowpasses.builder.language.values import Value


@serialized
def trace_region(function: Callable[..., Any], dtypes: Sequence[str], **constants: Any) -> Region:
    """What `function` makes of one element of each type. `map_region` applies it to tiles."""
    maps = Block(arg_types=[TileValueType(TileValue(1, 1, dtype)) for dtype in dtypes])
    with Emitter(maps, Sizes(Block(), None), source_of(function).start).active():
        result = function(*(Value(tile, (1, 1)) for tile in maps.args), **constants)
    block = Block(arg_types=map(element_type, dtypes))
    elements = dict[SSAValue, SSAValue](zip(maps.args, block.args, strict=True))
    for op in maps.ops:
        assert isinstance(op, TileMapOp), f"{function.__name__} is not elementwise"
        elements |= zip(op.body.block.args, [elements[each] for each in op.inputs], strict=True)
        block.add_ops(each.clone(elements) for each in list(op.body.block.ops)[:-1])
        elements[op.result] = elements[op.yielded]
    block.add_op(TileYieldOp(elements[result.ssa]))
    return Region(block)
