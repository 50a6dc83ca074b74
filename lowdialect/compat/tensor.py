"""`tensor.generate`, which xDSL lacks."""

from typing import Self

from xdsl.dialects.builtin import IndexType, TensorType
from xdsl.irdl import IRDLOperation, irdl_op_definition, region_def, result_def, var_operand_def
from xdsl.parser import Parser

from lowdialect.diagnostics import OpError


@irdl_op_definition
class GenerateOp(IRDLOperation):
    """A tensor whose elements a body computes from their indices. It prints in generic form."""

    name = "tensor.generate"

    sizes = var_operand_def(IndexType)
    result = result_def(TensorType)
    body = region_def("single_block")

    def verify_(self) -> None:
        rank = self.result.type.get_num_dims()
        if self.body.block.arg_types != (IndexType(),) * rank:
            raise OpError(self, f"the body of tensor.generate takes {rank} indices")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        sizes = []
        while (size := parser.parse_optional_unresolved_operand()) is not None:
            sizes.append(parser.resolve_operand(size, IndexType()))
            parser.parse_optional_punctuation(",")
        body = parser.parse_region()
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        result_types = [parser.parse_type()]
        return cls.create(
            operands=sizes, result_types=result_types, attributes=attributes, regions=[body]
        )
