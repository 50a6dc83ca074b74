"""The errors and warnings that users see."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import ClassVar, NamedTuple


class Position(NamedTuple):
    """A place in a source file; lines and columns count from 1."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Diagnostic(Exception):
    """An error or a warning: a message, its position, and notes at other positions."""

    severity: ClassVar[str]

    def __init__(
        self,
        message: str,
        position: Position | None = None,
        notes: Iterable[tuple[Position | None, str]] = (),
    ) -> None:
        super().__init__(message)
        self.message = message
        self.position = position
        self.notes = tuple(notes)

    def __str__(self) -> str:
        head = (
            f"{self.position}: {self.severity}: {self.message}" if self.position else self.message
        )
        notes = (f"{at}: note: {text}" if at else f"note: {text}" for at, text in self.notes)
        return "\n".join((head, *notes))


class Error(Diagnostic):
    """A user's mistake or a kernel's fault. The message gives the cause and a hint."""

    severity = "error"

    def __reduce__(self) -> tuple[object, ...]:
        """Only the text crosses to another process; the ops that a subclass holds cannot."""
        return Error, (self.message, self.position, self.notes)


class SourceWarning(Diagnostic, UserWarning):
    """A Python warning about the IR, which does not stop the compile."""

    severity = "warning"


class SourceNote(SourceWarning):
    """A remark on the input that is no fault of it. `--verify-diagnostics` need not expect it."""

    severity = "note"


def suggest(name: str, known: Iterable[str]) -> str:
    """The tail of an "unknown name" message: the nearest names, or all of a short list."""
    names = sorted(known)
    if nearest := get_close_matches(name, names, n=3):
        return f"; did you mean {' or '.join(nearest)}?"
    return f"; choose from {', '.join(names)}" if 0 < len(names) <= 12 else ""
