"""`parse`: IR text to a module, by default with every installed dialect."""

import os

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from lowdialect.locking import serialized
from lowtools.arguments import check_type
from lowtools.text.located import parse_module
from lowtools.text.registry import new_context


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
    ctx = ctx or new_context()
    return parse_module(text, os.fspath(filename), ctx, implicit_module=implicit_module)
