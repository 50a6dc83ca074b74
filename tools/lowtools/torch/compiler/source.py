"""A region as the text of a `linalg` function.

Its arguments and results are dense, and have their axes in the order in which the graph's tensors
lie in memory. So a transposed weight is passed as it lies, and transposed inside.
"""

from collections.abc import Mapping
from math import gcd
from typing import Any, NamedTuple

import torch
from torch.fx.experimental.symbolic_shapes import free_symbols

from lowdialect.locking import serialized
from lowpasses.arrays import WIDEST_ACCESS
from lowtools import text
from lowtools.torch.compiler.attention import ATTENTIONS
from lowtools.torch.compiler.function import FunctionWriter, TensorValue
from lowtools.torch.compiler.lowering import AtenKind, element_of_tensor, kind_of, lower, name_of_op
from lowtools.torch.compiler.regions import GraphRegion
from lowtools.torch.compiler.sizes import (
    Shape,
    Size,
    evaluated,
    inverse,
    memory_order,
    shape_of_tensor,
)


class RegionSource(NamedTuple):
    ir: str
    symbols: tuple[Any, ...]
    """The sizes of the first argument, if there are any."""
    results: tuple[tuple[Shape, Any], ...]
    """The shape and dtype of each."""
    open_rows: tuple[tuple[Size, ...], ...]
    """For each argument, the bytes in a row if that varies. The first has those of all the rest."""

    def alignments(self, sizes: tuple[int, ...]) -> tuple[int, ...]:
        """The option `align` for these values of the symbols; nothing, if all rows are aligned."""
        known = dict(zip(self.symbols, sizes, strict=True))
        found = (
            gcd(WIDEST_ACCESS, *(evaluated(x, known) for x in rows)) for rows in self.open_rows
        )
        return align if min(align := tuple(found), default=WIDEST_ACCESS) < WIDEST_ACCESS else ()


@serialized
def source_of_region(region: GraphRegion, known: Mapping[Any, Any]) -> RegionSource:
    """`known` has all of the graph's symbols."""
    nodes = [*region.inputs, *region.nodes]
    taken = (each for node in region.nodes for each in (*node.all_input_nodes, node))
    sizes = (size for node in taken for size in _sizes_of(node))
    symbols = [x for size in sizes for x in sorted(free_symbols(size), key=str) if x in known]
    symbols = list(dict.fromkeys(symbols))
    code = FunctionWriter(symbols)
    values: dict[Any, Any] = {}
    for node in region.inputs:
        tensor = node.meta["val"]
        argument = code.argument(_stored_shape(tensor), element_of_tensor(tensor))
        values[node] = code.permuted(argument, inverse(memory_order(tensor)))
    for node in region.nodes:
        code.label = _label(node)
        values[node] = lower(code, node, values)
    code.label = None
    outputs = [node.meta["val"] for node in region.outputs]
    results: list[TensorValue] = []
    for node, tensor in zip(region.outputs, outputs, strict=True):
        result = code.permuted(values[node], memory_order(tensor))
        # Two of the graph's tensors must not share their memory.
        results.append(code.mapped(lambda x: x, result) if result in results else result)
    made = [x for x in nodes[len(region.inputs) :] if kind_of(x) is not AtenKind.VIEW]
    own_rows = tuple(size for node in made for size in _open_row(node.meta["val"]))
    open_rows = own_rows, *(_open_row(node.meta["val"]) for node in region.inputs)
    return RegionSource(
        text.print_ir(code.module(results)),
        tuple(symbols),
        tuple((_stored_shape(each), each.dtype) for each in outputs),
        open_rows if symbols else (),
    )


def _label(node: Any) -> str | None:
    """Its word in the names of kernels. Views and casts would only make those long."""
    name = name_of_op(node)
    if kind_of(node) is AtenKind.VIEW or name == "convert_element_type":
        return None
    return "attention" if name in ATTENTIONS else name


def _sizes_of(node: Any) -> list[Any]:
    value = node.meta["val"]
    sizes = value.shape if torch.is_tensor(value) else [value]
    return [each for each in sizes if isinstance(each, torch.SymInt)]


def _stored_shape(tensor: Any) -> Shape:
    return tuple(shape_of_tensor(tensor)[axis] for axis in memory_order(tensor))


def _open_row(tensor: Any) -> tuple[Size, ...]:
    long = [size for size in _stored_shape(tensor) if size != 1] if torch.is_tensor(tensor) else []
    return tuple(size * tensor.element_size() for size in long[-1:] if not isinstance(size, int))
