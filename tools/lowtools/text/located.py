"""Parsing IR text into a module, with every failure turned into a located `Error`."""

import re
import sys

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.exceptions import MultipleSpansParseError, ParseError

from lowdialect import limits
from lowdialect.compat.locations import Lines
from lowdialect.compat.parser import MlirParser
from lowdialect.errors import Error
from lowdialect.locking import serialized
from lowtools.text.source import tidy
from lowtools.text.verifier import one_line

# An unknown op in one of these is a typo. MLIR has an `amdgpu` dialect too, with other ops.
_COMPLETE_DIALECTS = {"tile", "sched", "low"}
_PYTHON_FRAMES_PER_LEVEL = 15
_PTX_START = re.compile(r"(?:\s|//[^\n]*|/\*.*?\*/)*+\.version\b", re.DOTALL)


@serialized
def parse_module(text: str, filename: str, ctx: Context, *, implicit_module: bool) -> ModuleOp:
    """Parse `text` with the dialects of `ctx`, or import it if it is PTX. An `Error` says where."""
    if (depth := limits.NESTING.value) > limits.NESTING.default:
        frames = min(depth * _PYTHON_FRAMES_PER_LEVEL, 2**31 - 1)
        sys.setrecursionlimit(max(sys.getrecursionlimit(), frames))
    text = tidy(text)
    if filename.endswith(".ptx") or _PTX_START.match(text):
        from lowpasses.nvptx.importer.kernel import import_ptx

        return import_ptx(text, filename)
    lines = Lines(text, filename)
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
