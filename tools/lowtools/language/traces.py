"""The traces of one function, each of which serves all calls that are like the one that made it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, ModuleOp, i32
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument

from lowdialect.abi import Given
from lowdialect.diagnostics import OpError
from lowdialect.locking import serialized
from lowdialect.tile.memory import WritingOp
from lowdialect.tile.types import is_tile
from lowpasses.builder.language import trace
from lowtools.language.arguments import ArgumentKind, alignment, constant_key, shape_of
from lowtools.language.captures import Captures
from lowtools.language.extents import Extents
from lowtools.runtime.kernel import Kernel

_REMEMBERED_TRACES = 256
_WORD = 4

StaticAxes = Mapping[int, Sequence[int]]
"""By the number of an argument."""


class Trace:
    """A kernel as `tile` IR."""

    def __init__(self, function: FuncOp, captures: Captures) -> None:
        self.module = ModuleOp([function])
        self.captures = captures
        arrays = {op.array for op in function.walk() if isinstance(op, WritingOp)}
        if not arrays:
            hint = "assign to an array's subscript, as in out[m, n] = value"
            raise OpError(function, f"this kernel stores nothing; {hint}")
        self.written = sorted(each.index for each in arrays if isinstance(each, BlockArgument))
        self.simulated: dict[str, Kernel] = {}
        """By planned IR. Another trace's equal kernel would point errors at other lines."""
        self._types = function.body.block.arg_types
        self._tables = {each.index for each in function.args if _is_table(each)}
        self._extents = Extents(function)
        self._static = [
            (argument, axis, size)
            for argument, kind in enumerate(self._types)
            if isinstance(kind, MemRefType)
            for axis, size in enumerate(kind.get_shape())
            if size != DYNAMIC_INDEX
        ]

    def has_sizes(self, shapes: Sequence[Sequence[int]]) -> bool:
        return all(shapes[argument][axis] == size for argument, axis, size in self._static)

    def options_for(
        self, given: Sequence[Given], stated: Mapping[str, Hashable]
    ) -> dict[str, Hashable]:
        """What the planner is told about a call, which has some options `stated`."""
        pairs = enumerate(map(alignment, given, self._types))
        # One integer is read at a time, so a table's length should not make another kernel.
        align = tuple(min(each, _WORD) if n in self._tables else each for n, each in pairs)
        return {"align": align, "expect": stated.get("expect") or self._extents.expected(given)}


def _is_table(argument: BlockArgument) -> bool:
    """Whether it is an array of i32 that gives only indices."""
    is_words = isinstance(argument.type, MemRefType) and argument.type.element_type == i32
    results = (use.operation.results for use in argument.uses)
    return is_words and all(each and not is_tile(each[0]) for each in results)


class Traces:
    def __init__(self, function: Callable[..., None], static: StaticAxes) -> None:
        self._function = function
        self._static = static
        self._found: dict[Hashable, list[Trace]] = {}
        self._count = 0

    def trace_for(self, given: Sequence[Given], constants: Mapping[str, Any]) -> Trace:
        kinds = tuple(map(ArgumentKind.of, given))
        shapes = list(map(shape_of, given))
        sizes = [size for shape in shapes for size in shape]
        # A trace may rely on two sizes being equal, so the key says which are.
        key = kinds, tuple(map(sizes.index, sizes)), constant_key(tuple(sorted(constants.items())))
        for each in self._found.get(key, ()):
            if each.has_sizes(shapes) and each.captures.are_current():
                return each
        return self._add(key, kinds, constants, shapes)

    @serialized
    def _add(
        self,
        key: Hashable,
        kinds: Sequence[ArgumentKind],
        constants: Mapping[str, Any],
        shapes: Sequence[Sequence[int]],
    ) -> Trace:
        types = [
            kind.type({axis: shapes[n][axis] for axis in self._static.get(n, ())})
            for n, kind in enumerate(kinds)
        ]
        function = trace(self._function, types, constants, shapes)
        new = Trace(function, Captures([self._function, *constants.values()]))
        self._count += 1
        if self._count % _REMEMBERED_TRACES == 0:
            self._found.clear()
        self._found[key] = [new, *self._found.get(key, ())]
        return new
