"""The ops of `tensor` that xDSL lacks, and that have a body or belong in one."""

from typing import Self

from xdsl.dialects.builtin import I64, DenseArrayBase, IndexType, TensorType
from xdsl.dialects.tensor import InsertSliceOp
from xdsl.dialects.utils.dynamic_index_list import DynamicIndexList
from xdsl.ir import Operation
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    region_def,
    result_def,
    var_operand_def,
)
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


@irdl_op_definition
class ParallelInsertSliceOp(IRDLOperation):
    """Writes one iteration's part of a result of `scf.forall`."""

    name = "tensor.parallel_insert_slice"

    source = operand_def()
    dest = operand_def()
    offsets = var_operand_def(IndexType)
    sizes = var_operand_def(IndexType)
    strides = var_operand_def(IndexType)
    static_offsets = prop_def(DenseArrayBase[I64])
    static_sizes = prop_def(DenseArrayBase[I64])
    static_strides = prop_def(DenseArrayBase[I64])

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    assembly_format = InsertSliceOp.assembly_format
    custom_directives = (DynamicIndexList,)


READERS: dict[str, type[Operation]] = {
    kind.name: kind for kind in (GenerateOp, ParallelInsertSliceOp)
}
