"""A function's syntax tree, in which each expression that Python would decide asks us instead."""

from __future__ import annotations
import __future__

import ast
import inspect
import linecache
from functools import cached_property, lru_cache
from types import CodeType, FunctionType
from typing import Any, TypeGuard, cast

from lowdialect.errors import Error, Position

HOOKS = "__hooks__"
"""The variable whose methods the rewritten expressions call."""
ITEM = "__item__"
"""The variable from which a `for` assigns its target."""
REPLACED_BUILTINS = ("bool", "float", "int", "len", "max", "min", "range")

_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def source_of(function: Any) -> FunctionSource:
    if not isinstance(function, FunctionType) or function.__name__ == "<lambda>":
        kind = "a lambda" if isinstance(function, FunctionType) else type(function).__name__
        raise Error(f"a kernel or a helper must be a function that is defined by def, not {kind}")
    linecache.lazycache(function.__code__.co_filename, function.__globals__)
    return _source_of(function.__code__, function.__code__.co_filename)


@lru_cache(maxsize=4096)
def _source_of(code: CodeType, file: str) -> FunctionSource:
    """Equal code objects may come from different files, so the file is part of the key."""
    linecache.checkcache(file)
    return FunctionSource(code, linecache.getlines(file))


class FunctionSource:
    """The text of a function, as it was when first asked for. It is parsed when first traced."""

    def __init__(self, code: CodeType, lines: list[str]) -> None:
        self._code = code
        self._lines = lines
        self._compiled: dict[ast.AST, CodeType] = {}
        self.start = Position(code.co_filename, code.co_firstlineno, 1)
        self.locals = (*code.co_varnames, *code.co_cellvars)

    def position(self, node: ast.stmt | ast.expr) -> Position:
        return Position(self.start.file, node.lineno, node.col_offset + 1)

    @cached_property
    def tree(self) -> ast.FunctionDef:
        name = self._code.co_name
        if self._code.co_flags & _SUSPENDS:
            raise Error(f"{name} cannot be a generator or a coroutine", self.start)
        tree = self._parsed()
        if not isinstance(tree, ast.FunctionDef) or tree.name != name:
            hint = "define it in a file or a notebook, not in a string or at the prompt"
            raise Error(f"cannot read the source of {name}; {hint}", self.start)
        tree.body = [_Rewriter(self).visit(statement) for statement in tree.body]
        return ast.fix_missing_locations(tree)

    def _parsed(self) -> ast.stmt | None:
        skipped = self.start.line - 1
        try:
            text = "".join(inspect.getblock(self._lines[skipped:]))
            if text[:1].isspace():  # An `if` around an indented function keeps its columns.
                (outer,) = ast.parse("\n" * (skipped - 1) + f"if 1:\n{text}").body
                return outer.body[0] if isinstance(outer, ast.If) else None
            return ast.parse("\n" * skipped + text).body[0]
        except Exception:  # These lines are not the function's, and may not be Python at all.
            return None

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Each variable that it assigns or reads."""
        used = (node.id for node in ast.walk(self.tree) if isinstance(node, ast.Name))
        return tuple(name for name in dict.fromkeys((*self.locals, *used)) if name != HOOKS)

    def compiled(self, node: ast.stmt | ast.expr) -> CodeType:
        """The code of a simple statement or an expression. That of a target assigns it."""
        if node not in self._compiled:
            self._compiled[node] = self._compile(node)
        return self._compiled[node]

    def _compile(self, node: ast.stmt | ast.expr) -> CodeType:
        if isinstance(node, ast.expr) and isinstance(getattr(node, "ctx", None), ast.Store):
            item = ast.copy_location(ast.Name(ITEM, ast.Load()), node)
            node = ast.copy_location(ast.Assign([node], item), node)
        flags = __future__.annotations.compiler_flag
        if isinstance(node, ast.expr):
            code: CodeType = compile(ast.Expression(node), self.start.file, "eval", flags)
        else:
            code = compile(ast.Module([node], []), self.start.file, "exec", flags)
        return code


def assigned_names(*nodes: ast.AST) -> list[str]:
    names = (each for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name))
    return list(dict.fromkeys(name.id for name in names if isinstance(name.ctx, ast.Store)))


def _hook(name: str, at: ast.expr, *arguments: ast.expr) -> ast.expr:
    method = ast.Attribute(ast.Name(HOOKS, ast.Load()), name, ast.Load())
    return ast.copy_location(ast.Call(method, list(arguments), []), at)


def _lambda(body: ast.expr, *names: str) -> ast.expr:
    parameters = ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])
    return ast.copy_location(ast.Lambda(parameters, body), body)


class _Rewriter(ast.NodeTransformer):
    """`a if c else b` becomes `choose(c, lambda: a, lambda: b)`, and so on."""

    def __init__(self, source: FunctionSource) -> None:
        self._source = source

    def _delayed(self, node: ast.expr) -> ast.expr:
        for inner in ast.walk(node):
            if isinstance(inner, ast.NamedExpr):
                message = "`:=` is not supported where it may be skipped; assign on an earlier line"
                raise Error(message, self._source.position(inner))
        return _lambda(node)

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        self.generic_visit(node)
        return _hook("choose", node, node.test, *map(self._delayed, (node.body, node.orelse)))

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        self.generic_visit(node)
        *earlier, result = node.values
        name = "both" if isinstance(node.op, ast.And) else "either"
        for operand in reversed(earlier):
            result = _hook(name, node, operand, self._delayed(result))
        return result

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        return _hook("opposite", node, node.operand) if isinstance(node.op, ast.Not) else node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        if len(node.ops) == 1:
            return node
        links = []
        for relation, operand in zip(node.ops, node.comparators, strict=True):
            test = ast.Compare(ast.Name("a", ast.Load()), [relation], [ast.Name("b", ast.Load())])
            links += [_lambda(ast.copy_location(test, node), "a", "b"), self._delayed(operand)]
        return _hook("chain", node, node.left, *links)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id in REPLACED_BUILTINS:
            node.func = _hook("replacement", node.func, node.func)
        return node

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        """The interpreter looks for `==` under `and`, so those stay as they are."""
        node.msg = self.visit(node.msg or ast.Constant(f"`{ast.unparse(node)}` fails"))
        node.test = self._claim(node.test)
        return node

    def _claim(self, node: ast.expr) -> ast.expr:
        if is_conjunction(node):
            node.values = list(map(self._claim, node.values))
            return node
        return cast(ast.expr, self.generic_visit(node) if is_equation(node) else self.visit(node))

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        self.generic_visit(node)
        plain = ast.Pass() if node.value is None else ast.Assign([node.target], node.value)
        return ast.copy_location(plain, node)

    def visit_Global(self, node: ast.stmt) -> ast.stmt:
        message = "`global` and `nonlocal` are not supported in a kernel; return the value"
        raise Error(message, self._source.position(node))

    visit_Nonlocal = visit_Global


def is_conjunction(node: ast.expr) -> TypeGuard[ast.BoolOp]:
    return isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And)


def is_equation(node: ast.expr) -> TypeGuard[ast.Compare]:
    return isinstance(node, ast.Compare) and all(isinstance(each, ast.Eq) for each in node.ops)
