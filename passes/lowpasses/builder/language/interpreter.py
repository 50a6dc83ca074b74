"""Runs a function's statements. Python runs the simple ones; loops and branches are ours.

All its variables, and copies of its globals, are in one dict. So a lambda, a comprehension or a
nested function sees them as it would in Python.
"""

from __future__ import annotations

import ast
import builtins
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial, wraps
from itertools import pairwise
from types import FunctionType, TracebackType
from typing import Any, NamedTuple, TypeVar, cast

from lowdialect.errors import Error, Position
from lowpasses.builder.language.control import LoopTracer, branch, name_after
from lowpasses.builder.language.emitter import emitter, is_users, position_in
from lowpasses.builder.language.hints import explained
from lowpasses.builder.language.hooks import TraceHooks
from lowpasses.builder.language.sizes import ArrayAxis
from lowpasses.builder.language.spans import GridIterator, LoopIterator
from lowpasses.builder.language.state import Variables
from lowpasses.builder.language.syntax import (
    HOOKS,
    ITEM,
    FunctionSource,
    assigned_names,
    is_conjunction,
    is_equation,
    source_of,
)
from lowpasses.builder.language.values import Value, constant_of, truth_of

_Function = TypeVar("_Function", bound=Callable[..., Any])

_UNSUPPORTED = {ast.With: "with", ast.Try: "try", ast.TryStar: "try", ast.Match: "match"}


def function(helper: _Function) -> _Function:
    """Marks a helper whose `if` or `for` is decided at run time. Each call is traced anew."""
    source = source_of(helper)
    signature = inspect.signature(helper, follow_wrapped=False)

    @wraps(helper)
    def traced(*arguments: Any, **keywords: Any) -> Any:
        bound = signature.bind(*arguments, **keywords)
        bound.apply_defaults()
        caller = emitter().position()
        try:
            return interpret(cast(FunctionType, helper), source, bound.arguments)
        except Error as error:
            if len(error.notes) < 8:
                error.notes += ((caller, f"{helper.__name__} is called here"),)
            raise

    return cast(_Function, traced)


def interpret(function: FunctionType, source: FunctionSource, arguments: Mapping[str, Any]) -> Any:
    """What the function returns."""
    code = emitter()
    outer = code.frame
    code.frame = sys._getframe()
    try:
        leaving = _Interpreter(function, source, arguments).block(source.tree.body)
    finally:
        code.frame = outer
    return leaving and leaving.value


class _Exit(NamedTuple):
    """A `break`, `continue` or `return` on its way out."""

    keyword: str
    position: Position
    value: Any = None


def _namespace(function: FunctionType, source: FunctionSource) -> dict[str, Any]:
    namespace = dict(function.__globals__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        namespace.pop(name, None)
        with suppress(ValueError):  # It is not assigned yet.
            namespace[name] = cell.cell_contents
    # A local variable that has no value must not be taken for the global or the builtin.
    namespace["__builtins__"] = dict(vars(builtins))
    for name in source.locals:
        namespace.pop(name, None)
        namespace["__builtins__"].pop(name, None)
    return namespace


class _Interpreter:
    def __init__(
        self, function: FunctionType, source: FunctionSource, arguments: Mapping[str, Any]
    ):
        self._source = source
        self._namespace = _namespace(function, source) | dict(arguments)
        self._namespace[HOOKS] = TraceHooks(self._namespace, source.names)
        self._variables = Variables(self._namespace, source.names)

    def _evaluate(self, node: ast.stmt | ast.expr) -> Any:
        return eval(self._source.compiled(node), self._namespace)

    def _assign(self, target: ast.expr, value: Any) -> None:
        self._namespace[ITEM] = value
        self._evaluate(target)

    def block(self, statements: Sequence[ast.stmt]) -> _Exit | None:
        code = emitter()
        outer = code.statement
        try:
            for statement in statements:
                code.statement = self._source.position(statement)
                if leaving := self._statement(statement):
                    return leaving
        except Error as error:
            if error.position is None:
                _locate(error, error.__traceback__, code.statement)
            raise
        except Exception as cause:
            raise self._translated(cause, code.statement) from cause
        finally:
            code.statement = outer
        return None

    def _translated(self, cause: Exception, statement: Position) -> Error:
        """A Python exception as an error at the line that raised it."""
        why = (
            self._variables.why_unset.get(cause.name or "")
            if isinstance(cause, NameError)
            else None
        )
        if why is None:
            error = Error(explained(cause))
        else:
            error = Error(why[0], notes=[(why[1], "that is decided at run time here")])
        _locate(error, cause.__traceback__, statement)
        return error

    def _statement(self, node: ast.stmt) -> _Exit | None:
        here = emitter().statement
        match node:
            case ast.If():
                return self._if(node)
            case ast.For():
                return self._for(node)
            case ast.While():
                return self._unrolled(node, self._while_true(node))
            case ast.Return(value):
                return _Exit("return", here, value and self._evaluate(value))
            case ast.Break() | ast.Continue():
                return _Exit(type(node).__name__.lower(), here)
            case ast.Assert():
                self._assert(node)
            case ast.Raise() if "branch" in emitter().control:
                raise Error("`raise` cannot depend on a run-time value; to check sizes, use assert")
            case _ if keyword := _UNSUPPORTED.get(type(node)):
                raise Error(
                    f"`{keyword}` is not supported in a kernel; move it to a plain function"
                )
            case _:
                self._evaluate(node)
                self._name_results(node)
        return None

    def _name_results(self, node: ast.stmt) -> None:
        if isinstance(node, ast.Assign | ast.AugAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            for name in assigned_names(*targets):
                name_after(name, self._namespace.get(name))

    def _whole(self, statements: Sequence[ast.stmt], control: str) -> None:
        """The body of a run-time loop or branch, which the IR can leave only at its end."""
        leaving = self.block(statements)
        if leaving and (leaving.keyword != "continue" or control == "branch"):
            raise Error(
                f"`{leaving.keyword}` cannot leave a {control} that is decided at run time; "
                "put the rest under an `if`, or compute the loop's bound first",
                leaving.position,
            )

    def _if(self, node: ast.If) -> _Exit | None:
        test = self._evaluate(node.test)
        if not isinstance(test, Value):
            return self.block(node.body if test else node.orelse)
        bodies = [partial(self._whole, body, "branch") for body in (node.body, node.orelse)]
        branch(self._variables, truth_of(test), bodies)
        return None

    def _for(self, node: ast.For) -> _Exit | None:
        loop = self._evaluate(node.iter)
        if not isinstance(loop, LoopIterator):
            return self._unrolled(node, map(partial(self._assign, node.target), loop))
        code = emitter()
        if isinstance(loop, GridIterator) and (code.control or code.grid):
            raise Error("a kernel has one grid, outside every run-time loop and branch")

        def body(counters: Any) -> None:
            self._assign(node.target, counters)
            self._whole(node.body, loop.control)

        tracer = LoopTracer(loop, self._variables, assigned_names(node.target))
        tracer.expect(assigned_names(*node.body))
        tracer.run(_counter_names(node.target), body)
        if isinstance(loop, GridIterator):
            code.grid = code.statement
        return self.block(node.orelse)

    def _while_true(self, node: ast.While) -> Iterator[None]:
        while not isinstance(test := self._evaluate(node.test), Value):
            if not test:
                return
            yield
        raise Error("`while` needs a constant condition; use `for` with a run-time bound")

    def _unrolled(self, node: ast.For | ast.While, turns: Iterator[None]) -> _Exit | None:
        for _ in turns:
            emitter().count_step()
            leaving = self.block(node.body)
            if leaving and leaving.keyword != "continue":
                return leaving if leaving.keyword == "return" else None
        return self.block(node.orelse)

    def _assert(self, node: ast.Assert) -> None:
        if "branch" in emitter().control:
            raise Error("`assert` cannot be under a run-time `if`")
        if not self._holds(node.test):
            assert node.msg is not None
            raise Error(str(self._evaluate(node.msg)))

    def _holds(self, claim: ast.expr) -> bool:
        if is_conjunction(claim):
            return all(map(self._holds, claim.values))
        if is_equation(claim):
            sides = map(self._evaluate, (claim.left, *claim.comparators))
            return all(_are_equal(left, right) for left, right in pairwise(sides))
        return _is_true(self._evaluate(claim))


def _is_true(test: Any) -> bool:
    return bool(constant_of(test, "what is asserted") if isinstance(test, Value) else test)


def _are_equal(left: Any, right: Any) -> bool:
    """Sizes that are asserted to be equal are checked at each launch, and need not be constants."""
    if isinstance(left, tuple) and isinstance(right, tuple):
        return len(left) == len(right) and all(map(_are_equal, left, right))
    first, second = (ArrayAxis.of(x.ssa) if isinstance(x, Value) else None for x in (left, right))
    if first is None or second is None:
        return _is_true(left == right)
    return emitter().sizes.equate(first, second)


def _counter_names(target: ast.expr) -> Sequence[str] | str:
    """A name, or one for each part of the target. That of a starred part keeps its star."""
    if isinstance(target, ast.Starred):
        return f"*{_counter_names(target.value)}"
    if not isinstance(target, ast.Tuple | ast.List):
        return target.id if isinstance(target, ast.Name) else "i"
    return [name if isinstance(name := _counter_names(part), str) else "i" for part in target.elts]


def _locate(error: Error, traceback: TracebackType | None, statement: Position) -> None:
    """Put `error` at the user's innermost frame, with a note if that is in a plain helper."""
    last = None
    while traceback is not None:
        last = traceback if is_users(traceback.tb_frame) else last
        traceback = traceback.tb_next
    if last is None:
        error.position = statement
        return
    code = last.tb_frame.f_code
    error.position = position_in(code, last.tb_lasti)
    if not code.co_name.startswith("<"):
        error.notes += ((statement, f"{code.co_name} is called here"),)
