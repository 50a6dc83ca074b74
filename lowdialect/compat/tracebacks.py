"""Finding the op that one of xDSL's exceptions is about, from the locals of its traceback."""

from traceback import walk_tb

from xdsl.ir import Operation


def op_at_fault(error: BaseException) -> Operation | None:
    """The op that was being verified or reported on. xDSL's exceptions do not carry it."""
    found = None
    for frame, _ in walk_tb(error.__traceback__):
        subject = frame.f_locals.get("self")
        if frame.f_code.co_name in ("verify", "emit_error") and isinstance(subject, Operation):
            found = subject
    return found
