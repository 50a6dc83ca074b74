"""From a Python function to a `func.func` that holds a `tile.grid`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import Any, cast

from xdsl.dialects.builtin import IndexType, MemRefType, f32
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Block, BlockArgument, Region
from xdsl.rewriter import Rewriter
from xdsl.utils.hints import isa

from lowdialect.errors import Error
from lowdialect.locking import serialized
from lowdialect.records import to_attribute
from lowdialect.tile.control import AXES
from lowdialect.tile.types import ARRAY_ELEMENTS
from lowpasses.builder.language.arrays import Array
from lowpasses.builder.language.emitter import Emitter, identifier, location_of
from lowpasses.builder.language.interpreter import interpret
from lowpasses.builder.language.prune import prune
from lowpasses.builder.language.sizes import Shapes, Sizes
from lowpasses.builder.language.syntax import source_of
from lowpasses.builder.language.values import Value


def argument_names(function: Callable[..., Any], count: int) -> list[str]:
    """Those of `count` positional arguments. `*arrays` gives arrays0, arrays1 and so on."""
    code = function.__code__
    names = list(code.co_varnames[: min(count, code.co_argcount)])
    rest = code.co_varnames[code.co_argcount + code.co_kwonlyargcount :]
    stem = rest[0] if code.co_flags & inspect.CO_VARARGS else "argument"
    return names + [f"{stem}{number}" for number in range(count - len(names))]


@serialized
def trace(
    function: Callable[..., Any],
    arguments: Sequence[Attribute],
    constants: Mapping[str, Any] = {},
    shapes: Shapes | None = None,
) -> FuncOp:
    """The kernel that `function` states, for arguments of these types: memrefs, `index` and f32.

    A size that is needed as a constant must be static in its type, or else be in `shapes`, which
    are those of one call. The result's own argument types then have it as a static size. Its
    `tile.axes` ties the sizes that the kernel asserts to be equal, and those that one loop walks if
    they are known to be equal. So the result states all that a later call must have in common.
    """
    source = source_of(function)
    body = Block(arg_types=arguments)
    try:
        values = list(map(_value_of, body.args, argument_names(function, len(arguments))))
        bound = inspect.signature(function, follow_wrapped=False).bind(*values, **constants)
    except (Error, TypeError) as error:
        raise Error(f"{function.__name__}: {error}", source.start) from None
    bound.apply_defaults()
    code = Emitter(body, Sizes(body, shapes), source.start)
    with code.active():
        returned = interpret(cast(FunctionType, function), source, bound.arguments)
    start = source.position(source.tree)
    if returned is not None:
        raise Error("a kernel returns nothing; store its results in an array", start)
    if code.grid is None:
        raise Error(f"{function.__name__} has no loop over ll.grid, so it does nothing", start)
    kernel = _finished(identifier(function.__name__), body, code.sizes)
    for op in (kernel, body.last_op):
        assert op is not None
        op.location = location_of(start)
    return kernel


def _value_of(argument: BlockArgument, name: str) -> Array | Value:
    argument.name_hint = identifier(name)
    if isinstance(argument.type, IndexType) or argument.type == f32:
        return Value(argument)
    if not isa(argument.type, MemRefType):
        raise Error(f"{name} is {argument.type}, but a kernel takes memrefs, index and f32")
    if (dtype := str(argument.type.element_type)) not in ARRAY_ELEMENTS:
        raise Error(f"{name} holds {dtype}, but a kernel's arrays hold {', '.join(ARRAY_ELEMENTS)}")
    return Array(argument, name)


def _finished(name: str, body: Block, sizes: Sizes) -> FuncOp:
    prune(body)
    sizes.equate_along_loops()
    letters = sizes.letters()
    for argument in body.args:
        if (kind := sizes.specialised(argument)) != argument.type:
            Rewriter.replace_value_with_new_type(argument, kind)
    body.add_op(ReturnOp())
    kernel = FuncOp(name, (body.arg_types, ()), Region(body))
    kernel.attributes[AXES] = to_attribute(letters)
    return kernel
