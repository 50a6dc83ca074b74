"""Verification whose errors point at the op, plus the order of definitions that xDSL omits."""

from xdsl.ir import Operation
from xdsl.utils.exceptions import DiagnosticException

from lowdialect.compat.dominance import check_definitions_come_first
from lowdialect.compat.tracebacks import op_at_fault
from lowdialect.diagnostics import OpError
from lowdialect.errors import Error
from lowdialect.locking import serialized
from lowdialect.spelling import check_namespaced_names
from lowtools.arguments import check_type


@serialized
def verify(module: Operation) -> None:
    """Raise an `Error` at the first op in `module` that breaks a rule."""
    check_type("module", module, Operation, "an op, such as `parse` gives")
    for each in module.walk():
        check_namespaced_names(each)
        if "sched.desc" in each.attributes and each.dialect_name() != "sched":
            _check_descriptor(each)
    try:
        module.verify()
    except Error:
        raise
    except Exception as error:
        # Not only diagnostics: many of xDSL's verifiers meet odd IR with an assertion.
        op = op_at_fault(error) or module
        cause = one_line(str(error))
        if not isinstance(error, DiagnosticException):
            cause = f"malformed op ({cause or type(error).__name__})"
        raise OpError(op, cause if op.name in cause else f"{op.name}: {cause}") from error
    for region in module.regions:
        check_definitions_come_first(region, set())


def _check_descriptor(op: Operation) -> None:
    """The verifier of another dialect's op knows nothing of units and queues."""
    from lowdialect.sched import DescAttr
    from lowdialect.sched.machine import check_on_machine

    if isinstance(desc := op.attributes["sched.desc"], DescAttr):
        check_on_machine(op, desc.data)


def one_line(message: str) -> str:
    """`message` with its line breaks and indentation made single spaces."""
    return " ".join(line.strip() for line in message.strip().splitlines() if line.strip())
