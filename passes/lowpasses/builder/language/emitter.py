"""The function that is being traced: where its next op goes, and which line of Python made it."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from itertools import count, islice
from types import CodeType, FrameType
from typing import Any, TypeVar

from xdsl.dialects.builtin import UNKNOWN_LOC, FileLineColLoc, IntAttr, StringAttr
from xdsl.ir import Block, Operation, SSAValue

from lowdialect import limits
from lowdialect.algorithms.integers import fits_i32
from lowdialect.errors import Error, Position
from lowpasses.builder.arith import named_constant
from lowpasses.builder.language.sizes import Sizes
from lowpasses.builder.scopes import Scopes

_Op = TypeVar("_Op", bound=Operation)

_LIBRARIES = frozenset({*sys.stdlib_module_names, "lowdialect", "numpy", "torch", "xdsl"})
_current: ContextVar[Emitter] = ContextVar("emitter")


def emitter() -> Emitter:
    if (found := _current.get(None)) is None:
        raise Error("tiles exist only while a kernel is traced; use this under @ll.kernel")
    return found


def is_library(module: str) -> bool:
    """Whether it is the tracer's own module, or another that is not the kernel's author's."""
    return module.partition(".")[0] in _LIBRARIES or module.startswith(str(__package__))


def is_users(frame: FrameType) -> bool:
    code = frame.f_code
    return code.co_name == "<module>" or not is_library(str(frame.f_globals.get("__name__")))


def position_in(code: CodeType, offset: int) -> Position:
    """That of the expression whose bytecode is at `offset`."""
    line, _, column, _ = next(islice(code.co_positions(), offset // 2, None))
    return Position(code.co_filename, line or code.co_firstlineno, (column or 0) + 1)


@lru_cache(maxsize=4096)
def location_of(position: Position) -> FileLineColLoc:
    file, line, column = position
    return FileLineColLoc(StringAttr(file), IntAttr(line), IntAttr(column))


def identifier(name: str) -> str:
    """A Python name as the IR can spell it."""
    return re.sub(r"^(?=\d)|\W", "_", name, flags=re.ASCII)


class Emitter:
    def __init__(self, body: Block, sizes: Sizes, start: Position) -> None:
        self.sizes = sizes
        self.scopes = Scopes(body, UNKNOWN_LOC)
        self.statement = start
        """The statement that the interpreter is at."""
        self.frame: FrameType | None = None
        """The interpreter's own frame. Frames inside it that are not ours run that statement."""
        self.spans: dict[str, Any] = {}
        """The `Span` of each loop so far, by the name of its axis."""
        self.control: list[str] = []
        """The open grid, loops and branches, outermost first."""
        self.grid: Position | None = None
        """Where the grid is, once it has ended."""
        self._steps_left = limits.UNROLLED_OPS.value

    @contextmanager
    def active(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def position(self) -> Position:
        """The user's innermost expression that is running."""
        frame: FrameType | None = sys._getframe()
        while frame is not None and frame is not self.frame:
            if is_users(frame):
                return position_in(frame.f_code, frame.f_lasti)
            frame = frame.f_back
        return self.statement

    def count_step(self) -> None:
        self._steps_left -= 1
        if self._steps_left < 0:
            raise Error(limits.UNROLLED_OPS.refusal("this kernel"))

    def check_in_scope(self, value: SSAValue) -> None:
        if not self.scopes.sees(value):
            name = value.name_hint or "this value"
            raise Error(f"{name} belongs to a loop, a branch or a kernel that has ended")

    def _prepare(self, operands: Sequence[SSAValue]) -> None:
        self.count_step()
        for operand in operands:
            self.check_in_scope(operand)
        self.scopes.location = location_of(self.position())

    def add(self, op: _Op) -> _Op:
        self._prepare(op.operands)
        return self.scopes.add(op)

    def value(self, op: Operation) -> SSAValue:
        return self.add(op).results[0]

    def shared(
        self, key: Hashable, operands: Sequence[SSAValue], make: Callable[[], Operation]
    ) -> SSAValue:
        """The result of a cheap, pure op. Equal ones are made once, outside all loops they can."""
        self._prepare(operands)
        return self.scopes.pure((key, *operands), operands, make)

    def index(self, number: int) -> SSAValue:
        return self.shared(("index", checked_i32(number)), (), lambda: named_constant(number))

    @contextmanager
    def inside(self, block: Block, control: str) -> Iterator[None]:
        self.control.append(control)
        try:
            with self.scopes.inside(block, hoisting=True):
                yield
        finally:
            self.control.pop()

    def fresh_axis(self, name: str) -> str:
        stem = identifier(name)
        names = (stem + str(number) * (number > 1) for number in count(1))
        return next(each for each in names if each not in self.spans)


def checked_i32(number: int) -> int:
    if not fits_i32(number):
        shown = number if number.bit_length() <= 128 else "this number"
        raise Error(f"{shown} does not fit in i32, in which a kernel's integers are computed")
    return number
