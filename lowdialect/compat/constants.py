"""The elements of a constant array, whether its attribute holds them or names a resource."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING, Any

from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects.builtin import (
    Builtin,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    MemRefType,
    StringAttr,
    TensorType,
    UnitAttr,
)
from xdsl.ir import Attribute, Operation
from xdsl.traits import SymbolTable
from xdsl.utils.hints import isa

from lowdialect.compat.memref import MemRefGlobalOp
from lowdialect.diagnostics import OpError, errors_at
from lowdialect.dtypes import numpy_dtype, size_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

_HEADER_DIGITS = 10
"""A blob starts with `0x` and four bytes that give its alignment."""


def elements_of(op: Operation, data: Attribute) -> NDArray[Any]:
    """The elements of a `dense` or a `dense_resource` attribute of `op`, as a new array."""
    import numpy as np

    kind = data.type if isinstance(data, DenseIntOrFPElementsAttr | DenseResourceAttr) else None
    if not isa(kind, TensorType | MemRefType):
        raise OpError(op, "a constant array must be dense<...> or dense_resource<...>")
    name = str(kind.element_type).replace("index", "i64")
    with errors_at(op):
        wanted = size_of(name, prod(kind.get_shape()))
    raw = data.data.data if isinstance(data, DenseIntOrFPElementsAttr) else _blob(op, data)
    if len(raw) != wanted:
        raise OpError(op, f"this constant has {len(raw)} bytes, but {kind} takes {wanted}")
    stored = np.frombuffer(raw, np.uint8 if name == "i1" else numpy_dtype(name))
    return stored.astype(numpy_dtype(name)).reshape(kind.get_shape())


def _blob(op: Operation, data: Attribute) -> bytes:
    assert isinstance(data, DenseResourceAttr)
    table = Builtin.get_interface(OpAsmDialectInterface)
    handle = data.resource_handle.data
    if not (text := table and table.lookup(handle)):
        hint = "print the module with its dialect_resources, or pass the array as an argument"
        raise OpError(op, f"the resource {handle.partition('$')[0]} has no data; {hint}")
    try:
        return bytes.fromhex(text[_HEADER_DIGITS:])
    except ValueError:
        raise OpError(op, f"the resource {handle.partition('$')[0]} is not in hex") from None


def constant_global(name: str, kind: MemRefType, data: Attribute) -> MemRefGlobalOp:
    properties = {"sym_name": StringAttr(name), "sym_visibility": StringAttr("private")}
    return MemRefGlobalOp.create(
        properties={**properties, "type": kind, "initial_value": data, "constant": UnitAttr()}
    )


def global_elements(op: Operation, name: str) -> NDArray[Any]:
    """The elements of a `memref.global` in the module that `op` is in."""
    found = SymbolTable.lookup_symbol(op.parent_op() or op, name)
    data = found.properties.get("initial_value") if found else None
    if found is None or data is None:
        raise OpError(op, f"the module has no memref.global @{name}; compile the source again")
    return elements_of(found, data)
