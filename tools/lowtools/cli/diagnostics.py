"""How the command-line tools report errors and warnings."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from lowdialect import limits
from lowdialect.errors import Diagnostic, Error, Position, SourceWarning
from lowtools.text.source import STANDARD_STREAM, read_source

_TRACEBACK_VARIABLE = "LOWDIALECT_TRACEBACK"
_SHOWN_COLUMNS = 160
# What a shell reports for a process that a signal ended: 128 plus the signal's number.
_INTERRUPTED = 130
_PIPE_CLOSED = 141


@contextmanager
def report_errors() -> Iterator[dict[str, str]]:
    """End the process on any failure inside, with a message on stderr and no traceback.

    Warnings are printed in the same form. Put text that cannot be read twice, such as standard
    input, in the yielded dictionary under its file name, so that diagnostics can quote it.
    """
    sources: dict[str, str] = {}
    try:
        with handle_warnings(lambda warning: print_diagnostic(warning, sources)):
            yield sources
        sys.stdout.flush()
    except KeyboardInterrupt:
        raise SystemExit(_INTERRUPTED) from None
    except BrokenPipeError:
        # Python flushes stdout once more as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise SystemExit(_PIPE_CLOSED) from None
    except Exception as failure:
        if os.environ.get(_TRACEBACK_VARIABLE):
            raise
        print_diagnostic(_as_error(failure), sources)
        raise SystemExit(1) from None


@contextmanager
def handle_warnings(handler: Callable[[SourceWarning], None]) -> Iterator[None]:
    """Give `handler` each distinct `SourceWarning` issued inside. Other warnings show as before."""
    show_other = warnings.showwarning
    seen: set[str] = set()

    def show(message: Warning | str, *details: Any, **keywords: Any) -> None:
        if not isinstance(message, SourceWarning):
            show_other(message, *details, **keywords)
        elif str(message) not in seen:
            seen.add(str(message))
            handler(message)

    with warnings.catch_warnings():
        warnings.simplefilter("always", SourceWarning)
        warnings.showwarning = show
        yield


def print_diagnostic(diagnostic: Diagnostic, sources: Mapping[str, str]) -> None:
    print(format_diagnostic(diagnostic, sources), file=sys.stderr, flush=True)


def format_diagnostic(diagnostic: Diagnostic, sources: Mapping[str, str]) -> str:
    """The diagnostic and its notes, each with its source line and a caret."""
    entries = [(diagnostic.severity, diagnostic.position, diagnostic.message)]
    entries += [("note", at, note) for at, note in diagnostic.notes]
    lines = []
    for kind, at, message in entries:
        lines.append(f"{at}: {kind}: {message}" if at else f"{kind}: {message}")
        lines.extend(_quote(at, sources) if at else ())
    return "".join(c if c.isprintable() or c in "\t\n" else "\ufffd" for c in "\n".join(lines))


def _as_error(failure: Exception) -> Error:
    match failure:
        case Error():
            return failure
        case RecursionError():
            return Error(limits.NESTING.refusal("the input"))
        case MemoryError():
            return Error("out of memory; try a smaller input")
        case OSError(strerror=str(cause)):
            return Error(f"{failure.filename}: {cause}" if failure.filename else cause)
    hint = f"this is a bug; set {_TRACEBACK_VARIABLE}=1 to see where it is"
    return Error(f"internal {type(failure).__name__}: {failure}", notes=[(None, hint)])


def _quote(at: Position, sources: Mapping[str, str]) -> list[str]:
    """The line at `at`, cut to a window around the column, and a caret under that column."""
    text = sources.get(at.file)
    if text is None and at.file != STANDARD_STREAM and os.path.isfile(at.file):
        with suppress(Error):
            text = read_source(at.file)
    lines = (text or "").split("\n")
    if not 0 < at.line <= len(lines) or not (line := lines[at.line - 1]).strip():
        return []
    column = min(max(at.column - 1, 0), len(line))
    start = max(0, min(column - _SHOWN_COLUMNS // 2, len(line) - _SHOWN_COLUMNS))
    end = start + _SHOWN_COLUMNS
    before = "..." if start else ""
    after = "..." if end < len(line) else ""
    indent = "".join(c if c == "\t" else " " for c in before + line[start:column])
    return [before + line[start:end] + after, indent + "^"]
