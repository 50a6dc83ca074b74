"""Verification whose errors point at the op, plus the order of definitions that xDSL omits."""

from traceback import walk_tb

from xdsl.dialects.builtin import ModuleOp, UnregisteredOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.utils.exceptions import DiagnosticException

from lowdialect.diagnostics import OpError
from lowdialect.errors import Error
from lowdialect.locking import serialized
from lowdialect.spelling import check_namespaced_names
from lowtools.runtime.arguments import check_type


@serialized
def verify(module: Operation) -> None:
    """Raise an `Error` at the first op in `module` that breaks a rule."""
    check_type("module", module, Operation, "an op, such as `parse` gives")
    for each in module.walk():
        check_namespaced_names(each)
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
        _check_definitions_come_first(region, set())


def op_at_fault(error: BaseException) -> Operation | None:
    """The op that was being verified or reported on. xDSL's exceptions do not carry it."""
    found = None
    for frame, _ in walk_tb(error.__traceback__):
        subject = frame.f_locals.get("self")
        if frame.f_code.co_name in ("verify", "emit_error") and isinstance(subject, Operation):
            found = subject
    return found


def one_line(message: str) -> str:
    """`message` with its line breaks and indentation made single spaces."""
    return " ".join(line.strip() for line in message.strip().splitlines() if line.strip())


def _check_definitions_come_first(region: Region, visible: set[SSAValue]) -> None:
    """Within a block, values are defined before use; `visible` holds those of enclosing regions.

    A module's body has no order, as in MLIR. Which blocks of one region may see each other is
    left to the op that owns them.
    """
    ordered = not isinstance(region.parent, ModuleOp | UnregisteredOp)
    defined = [value for block in region.blocks for value in _values_of(block)]
    visible.update(defined)
    for block in region.blocks:
        if ordered:
            visible.difference_update(result for op in block.ops for result in op.results)
        for op in block.ops:
            if not visible.issuperset(op.operands):
                raise _undefined_here(op, visible)
            for inner in op.regions:
                _check_definitions_come_first(inner, visible)
            visible.update(op.results)
    visible.difference_update(defined)


def _values_of(block: Block) -> list[SSAValue]:
    return [*block.args, *(result for op in block.ops for result in op.results)]


def _undefined_here(op: Operation, visible: set[SSAValue]) -> OpError:
    index, value = next((i, value) for i, value in enumerate(op.operands) if value not in visible)
    name = f"%{value.name_hint}" if value.name_hint else f"operand {index}"
    definition = value.owner if isinstance(value.owner, Operation) else value.owner.parent_op()
    message = f"{op.name} uses {name} where it is not defined; move the definition before this op"
    return OpError(op, message, [(definition, "it is defined here")] if definition else [])
