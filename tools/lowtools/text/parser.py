"""Parsing IR text into a module, with every failure turned into a located `Error`."""

import os
import sys

from xdsl.context import Context
from xdsl.dialects.builtin import (
    ModuleOp,
)
from xdsl.utils.exceptions import MultipleSpansParseError, ParseError

from lowdialect import limits
from lowdialect.compat.locations import Lines
from lowdialect.compat.parser import MlirParser
from lowdialect.errors import Error
from lowdialect.locking import serialized
from lowtools.runtime.arguments import check_type
from lowtools.text.registry import new_context
from lowtools.text.source import tidy
from lowtools.text.verifier import one_line
from lowtools.universe import DIALECTS

# An unknown op in one of these is a typo. MLIR has an `amdgpu` dialect too, with other ops.
_COMPLETE_DIALECTS = DIALECTS.keys() - {"amdgpu"}
_PYTHON_FRAMES_PER_LEVEL = 15


@serialized
def parse(
    text: str, filename: str = "<text>", ctx: Context | None = None, *, implicit_module: bool = True
) -> ModuleOp:
    """Parse `text`, giving each op its location, or raise an `Error` at the fault.

    The result is not verified yet. Ops outside a module are put in one, unless `implicit_module`
    is false.
    """
    check_type("text", text, str, "a str")
    check_type("filename", filename, str | os.PathLike, "a str or a Path")
    check_type("ctx", ctx, Context | None, "an xDSL Context or None")
    filename = os.fspath(filename)
    if (depth := limits.NESTING.value) > limits.NESTING.default:
        frames = min(depth * _PYTHON_FRAMES_PER_LEVEL, 2**31 - 1)
        sys.setrecursionlimit(max(sys.getrecursionlimit(), frames))
    text = tidy(text)
    lines = Lines(text, filename)
    ctx = ctx or new_context()
    try:
        parser = MlirParser(ctx, text, filename, lines, _COMPLETE_DIALECTS)
        module = parser.parse_file(implicit_module)
        if keys := parser.store_resources():
            # The keys depend on data at the end of the file, and attributes are immutable.
            parser = MlirParser(ctx, text, filename, lines, _COMPLETE_DIALECTS)
            parser.keys = keys
            module = parser.parse_file(implicit_module)
        return module
    except ParseError as error:
        related = error.refs if isinstance(error, MultipleSpansParseError) else []
        notes = [(lines.position(span.start), note or "see here") for span, note in related]
        # A fault at the end of the file belongs to the last line that has text.
        offset = min(error.span.start, len(text.rstrip()))
        raise Error(one_line(error.msg), lines.position(offset), notes) from error
