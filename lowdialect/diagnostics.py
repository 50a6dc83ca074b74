"""Errors and warnings that point at an op."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from xdsl.dialects.builtin import FileLineColLoc
from xdsl.ir import Operation
from xdsl.utils.exceptions import DiagnosticException

from lowdialect.errors import Error, Position, SourceWarning


def position_of(op: Operation | None) -> Position | None:
    """Where `op` was written, or else the nearest enclosing op that knows."""
    while op is not None:
        if isinstance(at := op.location, FileLineColLoc):
            return Position(at.filename.data, at.line.data, at.column.data)
        op = op.parent_op()
    return None


class OpError(Error, DiagnosticException):
    """An error at an op, with notes at the other ops involved.

    It is also xDSL's kind of diagnostic, so other drivers report it as they do their own.
    """

    def __init__(
        self, op: Operation, message: str, notes: Iterable[tuple[Operation, str]] = ()
    ) -> None:
        located = [(position_of(other), text) for other, text in notes]
        super().__init__(message, position_of(op), located)
        self.op = op


def warn(op: Operation, message: str) -> None:
    """Issue a `SourceWarning` at `op`."""
    warnings.warn(SourceWarning(message, position_of(op)), stacklevel=2)


@contextmanager
def errors_at(op: Operation) -> Iterator[None]:
    """Put any error that is raised inside at `op`."""
    try:
        yield
    except Error as error:
        raise OpError(op, error.message) from None
