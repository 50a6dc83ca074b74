"""Running passes, with every diagnostic turned into an `Error`."""

from collections.abc import Iterator
from contextlib import contextmanager

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import DiagnosticException

from lowdialect.compat.tracebacks import op_at_fault
from lowdialect.diagnostics import position_of
from lowdialect.errors import Error
from lowdialect.locking import serialized
from lowtools.arguments import check_type
from lowtools.text.nesting import NestedPass
from lowtools.text.options import configure, look_up
from lowtools.text.registry import everything, new_context
from lowtools.text.specs import parse_specs
from lowtools.text.verifier import one_line, verify


@serialized
def run_pipeline(module: ModuleOp, pipeline: str, ctx: Context | None = None) -> None:
    """Apply `pipeline`, written as for `low-opt -p`, verifying before and after each pass."""
    check_type("pipeline", pipeline, str, "a str")
    check_type("ctx", ctx, Context | None, "an xDSL Context or None")
    passes = parse_pipeline(pipeline)
    ctx = ctx or new_context()
    verify(module)
    for each in passes:
        with located_diagnostics(each.name):
            each.apply(ctx, module)
        verify_after(each, module)


def parse_pipeline(pipeline: str) -> list[ModulePass]:
    known = everything().all_passes
    passes: list[ModulePass] = []
    for anchors, (name, options) in parse_specs(pipeline):
        each = configure(look_up("pass", name, known), options)
        passes.append(NestedPass(each, anchors) if anchors else each)
    return passes


def verify_after(last: ModulePass, module: ModuleOp) -> None:
    """Verify, and say which pass left the IR broken."""
    try:
        verify(module)
    except Error as error:
        error.notes += ((None, f"the IR was valid before {last.name}"),)
        raise


@contextmanager
def located_diagnostics(author: str) -> Iterator[None]:
    """Turn the diagnostics of a pass or target that knows only xDSL into located errors."""
    try:
        yield
    except Error:
        raise
    except (DiagnosticException, NotImplementedError) as error:
        cause = one_line(str(error)) or "this input is not supported"
        raise Error(f"{author}: {cause}", position_of(op_at_fault(error))) from error
