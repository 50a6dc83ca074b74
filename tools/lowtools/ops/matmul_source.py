"""The source function of `lowtools.matmul`: one `tile.matmul`, with the library's epilogue."""

from collections.abc import Sequence
from functools import lru_cache
from math import inf
from typing import NamedTuple

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, ModuleOp, NoneAttr, StridedLayoutAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region

from lowdialect.errors import Error, suggest
from lowdialect.tile import MatmulOp
from lowdialect.tile.elements import element_type
from lowpasses.builder.language.regions import trace_region
from lowpasses.kernels.activations import ACTIVATIONS
from lowpasses.kernels.matmul import accumulator_type, scaled_and_biased
from lowpasses.plan.plan_pass import alignments, matmul_subject
from lowpasses.plan.planner import Subject
from lowpasses.tile.library import function_of

BATCH_AXES = "bcdefgh"


class Term(NamedTuple):
    """An argument of the source function. None is a size or a stride that is left to the launch."""

    name: str
    dtype: str
    axes: str
    shape: tuple[int | None, ...]
    strides: tuple[int | None, ...] | None
    """None for the dense layout."""
    in_place: bool = False

    @property
    def type(self) -> MemRefType:
        sizes = [DYNAMIC_INDEX if size is None else size for size in self.shape]
        layout = StridedLayoutAttr(self.strides) if self.strides else NoneAttr()
        return MemRefType(element_type(self.dtype), sizes, layout)


def layer_source(terms: Sequence[Term], activation: str | None) -> ModuleOp:
    """`terms` are a, b and out, then any scales, then any bias. Equal terms give one module.

    A scale or bias that is `in_place` is no argument, but what `out` holds before the call.
    """
    if activation is not None and activation not in ACTIVATIONS:
        raise Error(f"unknown activation {activation!r}{suggest(activation, ACTIVATIONS)}")
    return _module(tuple(terms), activation)


def subject_of(source: ModuleOp, align: tuple[int, ...] | None) -> Subject:
    """A layer's source as the planner takes it. `align` is the option."""
    op = next(op for op in source.walk() if isinstance(op, MatmulOp))
    arguments = function_of(op).args
    promised = [alignments(arguments, align)[arguments.index(each)] for each in op.arrays]
    return matmul_subject(op, op.arrays, op.axes, promised, op.epilogue)


@lru_cache(maxsize=1024)
def _module(terms: tuple[Term, ...], activation: str | None) -> ModuleOp:
    a, b, out, *extras = terms
    arguments = [term for term in terms if not term.in_place]
    body = Block(arg_types=[term.type for term in arguments])
    for term, argument in zip(arguments, body.args, strict=True):
        argument.name_hint = term.name
    lhs, rhs, letters = _roles(a, b, out)
    used = [lhs, rhs, out, *(out if term.in_place else term for term in extras)]
    arrays = [body.args[arguments.index(term)] for term in used]
    axes = [term.axes.translate(letters) for term in used]
    body.add_ops([MatmulOp(arrays, axes, None, _epilogue(terms, activation)), ReturnOp()])
    return ModuleOp([FuncOp("matmul", (body.arg_types, ()), Region(body))])


def _roles(a: Term, b: Term, out: Term) -> tuple[Term, Term, dict[int, int]]:
    """The lhs, the rhs and new letters, by the rules for a `linalg` contraction.

    The lhs is the operand with the first axis that they do not share. Of the axes that only one
    operand has, the longest is its M or N, and the others are batches.
    """
    own = {
        one: [x for x in out.axes if x in one.axes and x not in other.axes]
        for one, other in ((a, b), (b, a))
    }
    lhs, rhs = sorted(own, key=lambda term: out.axes.index(own[term][0]))
    sizes = {x: inf if size is None else size for x, size in zip(out.axes, out.shape, strict=True)}
    m, n = (max(reversed(own[term]), key=sizes.__getitem__) for term in (lhs, rhs))
    batches = "".join(x for x in out.axes if x not in (m, n))
    return lhs, rhs, str.maketrans(m + n + batches, "mn" + BATCH_AXES[: len(batches)])


def _epilogue(terms: Sequence[Term], activation: str | None) -> Region:
    a, _, out, *extras = terms
    if not extras and activation is None:
        return Region()
    region = trace_region(
        scaled_and_biased,
        [accumulator_type(a.dtype), *(term.dtype for term in extras)],
        has_bias=any(term.name == "bias" for term in extras),
        activation=ACTIVATIONS[activation] if activation else None,
    )
    assert region.block.last_op is not None
    if out.dtype == "i32" and str(region.block.last_op.operands[0].type) != "i32":
        raise Error(
            "out holds i32, but the scale, bias or activation gives floats; pass an out of floats"
        )
    return region
