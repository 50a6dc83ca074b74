"""`linalg.pack` and `linalg.unpack`, which xDSL lacks. They print in generic form."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    I64,
    DenseArrayBase,
    IndexType,
    TensorType,
    i64,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    var_operand_def,
)
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.utils.hints import isa
from xdsl.utils.mlir_lexer import PunctuationSpelling

from lowdialect.compat.index import parse_mixed_indices
from lowdialect.diagnostics import OpError

_SQUARE = Parser.Delimiter.SQUARE


class PackingOp(IRDLOperation):
    """Converts between a plain tensor and one whose last axes lie within tiles.

    The tiled tensor's first axes count tiles, in the order `outer_dims_perm`. Its others follow the
    plain axes `inner_dims_pos`.
    """

    result = result_def(TensorType)
    inner_dims_pos = prop_def(DenseArrayBase[I64])
    outer_dims_perm = opt_prop_def(DenseArrayBase[I64])
    static_inner_tiles = prop_def(DenseArrayBase[I64])

    @property
    def tiled_axes(self) -> Sequence[int]:
        return self.inner_dims_pos.get_values()

    @property
    def outer_order(self) -> Sequence[int]:
        given = self.outer_dims_perm.get_values() if self.outer_dims_perm else ()
        return given or range(min(self._ranks))

    @property
    def _ranks(self) -> list[int]:
        """Of the plain tensor, and of the tiled one."""
        ranks = [len(x.shape) for x in self.operand_types[:2] if isa(x, TensorType)]
        return ranks if isinstance(self, PackOp) else ranks[::-1]

    def verify_(self) -> None:
        plain, tiled = self._ranks
        axes = self.tiled_axes
        tiles = self.static_inner_tiles.get_values()
        if self.result.type != (wanted := self.operand_types[1]):
            raise OpError(self, f"{self.name} must have the result type {wanted}")
        if len(set(axes).intersection(range(plain))) != len(axes):
            raise OpError(self, f"inner_dims_pos must name distinct axes below {plain}")
        if sorted(self.outer_order) != list(range(plain)):
            raise OpError(self, f"outer_dims_perm must name each of {plain} axes once")
        if len(tiles) != len(axes) or any(n < 1 and n != DYNAMIC_INDEX for n in tiles):
            raise OpError(self, f"inner_tiles must be {len(axes)} positive sizes")
        if tiled != plain + len(axes):
            raise OpError(self, f"the tiled tensor needs {plain + len(axes)} axes, not {tiled}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name = parser.parse_unresolved_operand()
        padding = []
        if cls is PackOp and parser.parse_optional_keyword("padding_value"):
            with parser.in_parens():
                padding.append(_typed(parser, parser.parse_unresolved_operand(), ":"))
        properties: dict[str, Attribute] = {}
        for key in ("outer_dims_perm", "inner_dims_pos"):
            if parser.parse_optional_keyword(key):
                parser.parse_punctuation("=")
                axes = parser.parse_comma_separated_list(_SQUARE, parser.parse_integer)
                properties[key] = DenseArrayBase.from_list(i64, axes)
        parser.parse_keyword("inner_tiles")
        parser.parse_punctuation("=")
        sizes, properties["static_inner_tiles"] = parse_mixed_indices(parser, _SQUARE)
        parser.parse_keyword("into")
        dest = parser.parse_unresolved_operand()
        attributes = parser.parse_optional_attr_dict()
        source = _typed(parser, name, ":")
        target = _typed(parser, dest, "->")
        return cls.build(
            operands=[source, target, padding, sizes] if cls is PackOp else [source, target, sizes],
            result_types=[target.type],
            properties=properties,
            attributes=attributes,
        )


def _typed(parser: Parser, name: UnresolvedOperand, separator: PunctuationSpelling) -> SSAValue:
    parser.parse_punctuation(separator)
    return parser.resolve_operand(name, parser.parse_type())


@irdl_op_definition
class PackOp(PackingOp):
    """`linalg.pack %x inner_dims_pos = [0] inner_tiles = [4] into %y : !x -> !y`"""

    name = "linalg.pack"

    source = operand_def(TensorType)
    dest = operand_def(TensorType)
    padding_value = opt_operand_def()
    inner_tiles = var_operand_def(IndexType)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)


@irdl_op_definition
class UnpackOp(PackingOp):
    """`linalg.unpack %y inner_dims_pos = [0] inner_tiles = [4] into %x : !y -> !x`"""

    name = "linalg.unpack"

    source = operand_def(TensorType)
    dest = operand_def(TensorType)
    inner_tiles = var_operand_def(IndexType)
