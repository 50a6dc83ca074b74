"""The parallel loops that MLIR's tiling leaves. Neither compiles, and both print in generic form.

They are read so that the other functions of a file compile, and so that an error can name them.
"""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects import scf
from xdsl.dialects.builtin import I64, ArrayAttr, DenseArrayBase, IndexType, i64
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.traits import IsTerminator, NoTerminator

from lowdialect.compat.index import parse_mixed_indices
from lowdialect.compat.linalg_syntax import parse_results
from lowdialect.compat.stand_ins import stand_in

_Bounds = tuple[Sequence[SSAValue], DenseArrayBase[I64]]


@irdl_op_definition
class InParallelOp(IRDLOperation):
    """Ends the body of `scf.forall`, and holds its writes."""

    name = "scf.forall.in_parallel"

    writes = region_def("single_block")

    traits = traits_def(IsTerminator(), NoTerminator())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        writes = _parse_body(parser, ())
        return cls.create(regions=[writes], attributes=parser.parse_optional_attr_dict())


@irdl_op_definition
class ForallOp(IRDLOperation):
    """`scf.forall (%i) in (8) shared_outs(%o = %t) -> (!t) {...}`, or `= (0) to (8) step (2)`."""

    name = "scf.forall"

    lower = var_operand_def(IndexType)
    upper = var_operand_def(IndexType)
    steps = var_operand_def(IndexType)
    shared = var_operand_def()
    static_lower = prop_def(DenseArrayBase[I64], prop_name="staticLowerBound")
    static_upper = prop_def(DenseArrayBase[I64], prop_name="staticUpperBound")
    static_steps = prop_def(DenseArrayBase[I64], prop_name="staticStep")
    mapping = opt_prop_def(ArrayAttr)
    outputs = var_result_def()
    body = region_def("single_block")

    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        counters = _parse_counters(parser)
        if parser.parse_optional_keyword("in"):
            zeros, ones = (DenseArrayBase.from_list(i64, [n] * len(counters)) for n in (0, 1))
            bounds: list[_Bounds] = [((), zeros), parse_mixed_indices(parser), ((), ones)]
        else:
            bounds = _parse_bounds(parser)
        shared = []
        if parser.parse_optional_keyword("shared_outs"):
            shared = parser.parse_comma_separated_list(
                parser.Delimiter.PAREN, lambda: _parse_shared(parser)
            )
        types = parse_results(parser)
        initial = parser.resolve_operands([name for _, name in shared], types, parser.pos)
        outputs = [argument.resolve(x) for (argument, _), x in zip(shared, types, strict=True)]
        body = _parse_body(parser, [*counters, *outputs])
        if not isinstance(body.block.last_op, InParallelOp):
            body.block.add_op(InParallelOp.create(regions=[Region(Block())]))
        attributes = parser.parse_optional_attr_dict()
        dynamic, static = zip(*bounds, strict=True)
        names = "staticLowerBound", "staticUpperBound", "staticStep"
        properties = dict(zip(names, static, strict=True))
        return cls.build(
            operands=[*dynamic, initial],
            result_types=[types],
            properties=properties | {"mapping": attributes.pop("mapping", None)},
            attributes=attributes,
            regions=[body],
        )


def _parse_parallel(parser: Parser) -> Operation:
    """`scf.parallel (%i) = (%a) to (%b) step (%c) init (%x) -> f32 {...}`"""
    counters = _parse_counters(parser)
    lower, upper, steps = (operands for operands, _ in _parse_bounds(parser))
    names = parser.parse_op_args_list() if parser.parse_optional_keyword("init") else []
    initial = parser.resolve_operands(names, parse_results(parser), parser.pos)
    op = scf.ParallelOp(lower, upper, steps, _parse_body(parser, counters), initial)
    if not isinstance(op.body.block.last_op, scf.ReduceOp):
        op.body.block.add_op(scf.ReduceOp())
    op.attributes |= parser.parse_optional_attr_dict()
    return op


def _parse_counters(parser: Parser) -> list[Parser.Argument]:
    return parser.parse_comma_separated_list(
        parser.Delimiter.PAREN,
        lambda: parser.parse_argument(expect_type=False).resolve(IndexType()),
    )


def _parse_bounds(parser: Parser) -> list[_Bounds]:
    bounds = []
    for word in ("=", "to", "step"):
        parser.parse_characters(word)
        bounds.append(parse_mixed_indices(parser))
    return bounds


def _parse_shared(parser: Parser) -> tuple[Parser.UnresolvedArgument, UnresolvedOperand]:
    argument = parser.parse_argument(expect_type=False)
    parser.parse_punctuation("=")
    return argument, parser.parse_unresolved_operand()


def _parse_body(parser: Parser, arguments: Sequence[Parser.Argument]) -> Region:
    body = parser.parse_region(arguments)
    return body if body.blocks else Region(Block())


READERS: dict[str, type[Operation]] = {
    ForallOp.name: ForallOp,
    InParallelOp.name: InParallelOp,
    scf.ParallelOp.name: stand_in(scf.ParallelOp.name, _parse_parallel, scf.ParallelOp.create),
}
