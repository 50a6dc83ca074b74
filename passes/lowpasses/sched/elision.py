"""A module without what the compiler derives again, which is the better text to read and edit."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from lowdialect import sched
from lowdialect.algorithms.op_desc import IDENTITY_FIELDS, OpDesc
from lowdialect.errors import Error
from lowdialect.sched.annotations import DERIVED_EDGES, DESC, OUTCOME, WHY, desc_of
from lowdialect.sched.attributes import DescAttr
from lowpasses.sched.annotate import AnnotatePass, is_logical
from lowpasses.sched.derive_edges import DeriveEdgesPass


def without_derived(module: ModuleOp) -> ModuleOp:
    """A copy that compiles to the same kernels. An edited descriptor or list of edges stays."""
    brief = module.clone()
    for op in list(brief.walk()):
        op.attributes.pop(WHY, None)
        if OUTCOME in op.attributes:  # Once a loop is ordered, only reports read its edges.
            op.attributes.pop(DERIVED_EDGES, None)
        if isinstance(op, sched.SummaryOp):
            Rewriter.erase_op(op)
    loops = (op for op in brief.walk() if DERIVED_EDGES in op.attributes)
    _reduce(brief, DERIVED_EDGES, dict.fromkeys(loops), DeriveEdgesPass())
    _reduce(brief, DESC, dict(_logical_descriptors(brief)), AnnotatePass())
    return brief


def with_costs(module: ModuleOp) -> ModuleOp:
    """The module, or a copy in which logical ops have the costs that a compile would give them."""
    descs = (desc_of(op) for op in module.walk())
    if not any(desc and is_logical(desc) for desc in descs):
        return module
    costed = module.clone()
    with suppress(Error):  # Costs that only a named model has stay unknown.
        AnnotatePass().apply(Context(), costed)
    return costed


def _logical_descriptors(module: ModuleOp) -> Iterator[tuple[Operation, DescAttr]]:
    """For each scheduled op, the part of its descriptor that says which op it is."""
    for op in module.walk():
        if isinstance(stated := op.attributes.get(DESC), DescAttr):
            identity = {name: getattr(stated.data, name) for name in IDENTITY_FIELDS}
            yield op, DescAttr(OpDesc(**identity))


def _reduce(
    module: ModuleOp, name: str, reduced: Mapping[Operation, Attribute | None], derive: ModulePass
) -> None:
    """Shorten or remove an attribute, on those ops where `derive` then restores it as it was."""
    if not reduced:
        return
    trial = module.clone()
    twins = dict(zip(module.walk(), trial.walk(), strict=True))
    for op, attribute in reduced.items():
        _set(twins[op], name, attribute)
    with suppress(Error):  # What cannot be derived is printed as it is.
        derive.apply(Context(), trial)
    for op, attribute in reduced.items():
        if twins[op].attributes.get(name) == op.attributes[name]:
            _set(op, name, attribute)


def _set(op: Operation, name: str, attribute: Attribute | None) -> None:
    if attribute is None:
        del op.attributes[name]
    else:
        op.attributes[name] = attribute
