"""Named linalg ops as MLIR 22 prints them.

xDSL lacks many of these ops, and prints others without their indexing maps or casts, so that
A x B^T reads back as A x B. Here each is read in full. One that xDSL can print faithfully stays
the named op; any other becomes the `linalg.generic` that it stands for, which every tool reads.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

from xdsl.dialects.builtin import (
    UNKNOWN_LOC,
    AffineMapAttr,
    ArrayAttr,
    DenseArrayBase,
    LocationAttr,
    MemRefType,
    TensorType,
    UnregisteredAttr,
    i1,
)
from xdsl.dialects.linalg import Linalg
from xdsl.dialects.linalg.abstract_ops import NamedOperation
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.dialects.linalg.ops import GenericOp
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap
from xdsl.parser import Parser
from xdsl.utils.hints import isa

from lowdialect.compat.linalg_bodies import (
    FUNCTIONS,
    Function,
    body,
    convert,
    multiply_add,
    pool,
    shifted_multiply_add,
)
from lowdialect.compat.linalg_map import MAP_READER, REDUCE_READER
from lowdialect.compat.linalg_packing import PackOp, UnpackOp
from lowdialect.compat.linalg_softmax import SoftmaxOp
from lowdialect.compat.linalg_syntax import COMPLETED_READERS, parse_operands, parse_results
from lowdialect.compat.linalg_windows import windowed
from lowdialect.compat.stand_ins import stand_in
from lowdialect.errors import Error, suggest

# The loops in order, then the subscripts of the inputs and the output.
_CONTRACTIONS = {
    "linalg.dot": "k: k,k,",
    "linalg.matvec": "mk: mk,k,m",
    "linalg.vecmat": "nk: k,kn,n",
    "linalg.matmul": "mnk: mk,kn,mn",
    "linalg.batch_matvec": "bmk: bmk,bk,bm",
    "linalg.batch_vecmat": "bnk: bk,bkn,bn",
    "linalg.batch_matmul": "bmnk: bmk,bkn,bmn",
    "linalg.batch_reduce_matmul": "bmnk: bmk,bkn,mn",
    "linalg.mmt4d": "MNKmnk: MKmk,NKnk,MNmn",
    "linalg.batch_mmt4d": "bMNKmnk: bMKmk,bNKnk,bMNmn",
    "linalg.quantized_matmul": "mnk: mk,kn,,,mn",
    "linalg.quantized_batch_matmul": "bmnk: bmk,bkn,,,bmn",
    "linalg.contract": None,
    # Before MLIR 22 gave `linalg.matmul` its `indexing_maps`.
    "linalg.matmul_transpose_a": "mnk: km,kn,mn",
    "linalg.matmul_transpose_b": "mnk: mk,nk,mn",
    "linalg.batch_matmul_transpose_a": "bmnk: bkm,bkn,bmn",
    "linalg.batch_matmul_transpose_b": "bmnk: bmk,bnk,bmn",
}
_ELEMENTWISE = {
    f"linalg.{kind.removesuffix('_signed')}": kind
    for kind in FUNCTIONS
    if kind not in ("max_unsigned", "min_unsigned")
}
NAMED_OPS = {*_CONTRACTIONS, *_ELEMENTWISE, "linalg.elementwise", "linalg.fill", "linalg.copy"}
_XDSL_OPS = {op.name: op for op in Linalg.operations if issubclass(op, NamedOperation)}
_SPELLED_BY_MAPS_AND_BODY = ("indexing_maps", "linalg.memoized_indexing_maps", "cast", "kind")


@cache
def reader_of(op_name: str) -> type[Operation] | None:
    """The class that reads a linalg op, unless xDSL's own will do."""
    for reader in (*COMPLETED_READERS, MAP_READER, REDUCE_READER, SoftmaxOp, PackOp, UnpackOp):
        if op_name == reader.name:
            return reader
    if op_name not in NAMED_OPS and not windowed(op_name):
        return None
    return stand_in(
        op_name, partial(_parse_custom_form, op_name), partial(_from_generic_form, op_name)
    )


def _on_inputs(function: Function, *elements: SSAValue) -> SSAValue:
    """`function` of a body's arguments, less the last, which is the output's element."""
    return function(*elements[:-1])


@dataclass(frozen=True)
class _Written:
    """A named op as the text gives it."""

    name: str
    inputs: Sequence[SSAValue]
    output: SSAValue
    result_types: Sequence[Attribute]
    attributes: Mapping[str, Attribute]

    @property
    def elements(self) -> list[Attribute]:
        types = (operand.type for operand in (*self.inputs, self.output))
        return [t.get_element_type() if isa(t, MemRefType | TensorType) else t for t in types]

    def to_op(self, written_body: Region | None = None) -> Operation:
        self._check_results()
        standard_body = self._standard_body()
        maps = self._given_maps()
        default_maps = self._default_maps()
        extra = {k: v for k, v in self.attributes.items() if k not in _SPELLED_BY_MAPS_AND_BODY}
        named = _XDSL_OPS.get(self.name)
        if windowed(self.name) or len(self.inputs) == 4:
            named = None
            extra = {k: v for k, v in extra.items() if k not in ("strides", "dilations")}
        if (
            named is not None
            and maps in (None, default_maps)
            and (not extra or named.PRINT_ATTRS_IN_FRONT)
            and len(set(self.elements[self.name == "linalg.select" :])) == 1
            and self.elements[-1] != i1
            and (written_body is None or _outline(written_body) == _outline(standard_body))
        ):
            return named.build(
                operands=(self.inputs, (self.output,)),
                result_types=(self.result_types,),
                attributes=extra,
                regions=(standard_body,),
            )
        maps = maps or default_maps
        if maps is None:
            raise Error(f"{self.name} needs `indexing_maps = [...]` before its operands")
        generic = GenericOp(
            self.inputs,
            (self.output,),
            written_body or standard_body,
            [AffineMapAttr(indexing) for indexing in maps],
            _iterators(maps[-1]),
            self.result_types,
        )
        generic.attributes.update(extra)
        return generic

    def _check_results(self) -> None:
        on_tensors = isinstance(self.output.type, TensorType)
        if list(self.result_types) != ([self.output.type] if on_tensors else []):
            wanted = f"the result type {self.output.type}" if on_tensors else "no result"
            raise Error(f"{self.name} with this output must have {wanted}")

    def _standard_body(self) -> Region:
        signed = self._keyword("cast", ("cast_signed", "cast_unsigned")) != "cast_unsigned"
        compute: Callable[..., SSAValue]
        window = windowed(self.name)
        if "quantized" in self.name or (window and window.has_zero_points):
            arity = 4
            compute = shifted_multiply_add
        elif window and window.pools_by:
            arity = 2
            compute = partial(pool, window.pools_by)
        elif window or self.name in _CONTRACTIONS:
            arity = 2
            compute = partial(multiply_add, signed=signed)
        elif self.name in ("linalg.fill", "linalg.copy"):
            arity = 1
            compute = partial(convert, signed=signed)
        else:
            function = self._function()
            arity = function.arity
            compute = partial(_on_inputs, function)
        if len(self.inputs) != arity:
            raise Error(f"{self.name} takes {arity} inputs, but has {len(self.inputs)}")
        return body(self.elements, compute)

    def _function(self) -> Function:
        kind = _ELEMENTWISE.get(self.name) or self._keyword("kind", tuple(FUNCTIONS))
        if kind is None:
            raise Error(f"{self.name} needs `kind=#linalg.elementwise_kind<...>`")
        if len(set(values := self.elements[kind == "select" :])) > 1:
            found = ", ".join(map(str, values))
            raise Error(f"{self.name} needs one element type, not {found}; cast with linalg.copy")
        return FUNCTIONS[kind]

    def _keyword(self, key: str, choices: Sequence[str]) -> str | None:
        if (attribute := self.attributes.get(key)) is None:
            return None
        word = attribute.value.data if isinstance(attribute, UnregisteredAttr) else str(attribute)
        if word not in choices:
            raise Error(f"unknown {key} {word}{suggest(word, choices)}")
        return word

    def _given_maps(self) -> list[AffineMap] | None:
        if (maps := self.attributes.get("indexing_maps")) is None:
            return None
        if not isa(maps, ArrayAttr[AffineMapAttr]) or len(maps) != len(self.inputs) + 1:
            raise Error(f"indexing_maps must list {len(self.inputs) + 1} maps, one per operand")
        return [indexing.data for indexing in maps]

    def _default_maps(self) -> list[AffineMap] | None:
        if window := windowed(self.name):
            return window.maps(self.attributes)
        if self.name in _CONTRACTIONS:
            subscripts = _CONTRACTIONS[self.name]
            return _maps_of(subscripts) if subscripts else None
        if not isa(shaped := self.output.type, MemRefType | TensorType):
            raise Error(f"{self.name} writes to a ranked memref or tensor, not to {shaped}")
        identity = AffineMap.identity(shaped.get_num_dims())
        scalar = AffineMap(identity.num_dims, 0, ())
        return [
            identity if isinstance(operand.type, MemRefType | TensorType) else scalar
            for operand in (*self.inputs, self.output)
        ]


def _maps_of(subscripts: str) -> list[AffineMap]:
    loops, _, operands = subscripts.partition(": ")
    return [
        AffineMap(len(loops), 0, tuple(AffineDimExpr(loops.index(loop)) for loop in operand))
        for operand in operands.split(",")
    ]


def _iterators(output_map: AffineMap) -> list[IteratorTypeAttr]:
    """A loop that does not move through the output is summed over."""
    kept = output_map.used_dims()
    return [
        IteratorTypeAttr.parallel() if loop in kept else IteratorTypeAttr.reduction()
        for loop in range(output_map.num_dims)
    ]


def _outline(region: Region) -> list[object]:
    """What a body computes, in a form that compares equal across two copies of it."""
    numbers: dict[SSAValue, int] = {}
    outline: list[object] = []
    for block in region.blocks:
        numbers.update({arg: len(numbers) + arg.index for arg in block.args})
        outline.append(tuple(block.arg_types))
        for op in block.ops:
            operands = [numbers.get(operand) for operand in op.operands]
            outline.append((op.name, operands, op.properties, op.attributes, op.result_types))
            numbers.update({result: len(numbers) + result.index for result in op.results})
    return outline


def _parse_custom_form(name: str, parser: Parser) -> Operation:
    attributes: dict[str, Attribute] = {}
    for key in ("kind", "indexing_maps"):
        if parser.parse_optional_keyword(key):
            parser.parse_punctuation("=")
            attributes[key] = parser.parse_attribute()
    attributes |= parser.parse_optional_attr_dict()
    inputs = parse_operands("ins", parser)
    outputs = parse_operands("outs", parser)
    if parser.parse_optional_keyword("attrs"):  # Where xDSL prints them.
        parser.parse_punctuation("=")
    attributes |= parser.parse_optional_attr_dict()
    result_types = parse_results(parser)
    if len(outputs) != 1:
        raise Error(f"{name} takes one output, but has {len(outputs)}")
    return _Written(name, inputs, outputs[0], result_types, attributes).to_op()


def _from_generic_form(
    name: str,
    operands: Sequence[SSAValue],
    result_types: Sequence[Attribute],
    properties: Mapping[str, Attribute],
    attributes: Mapping[str, Attribute],
    location: LocationAttr | None,
    successors: Sequence[object],
    regions: Sequence[Region],
) -> Operation:
    given = {**properties, **attributes}
    segments = given.pop("operandSegmentSizes", None)
    if not isinstance(segments, DenseArrayBase) or segments.get_values() != (len(operands) - 1, 1):
        expected = f"array<i32: {max(len(operands) - 1, 1)}, 1>"
        raise Error(f"{name} needs its inputs, one output and operandSegmentSizes = {expected}")
    if len(regions) != 1 or successors:
        raise Error(f"{name} takes one region and no successors")
    op = _Written(name, operands[:-1], operands[-1], result_types, given).to_op(regions[0])
    op.location = location or UNKNOWN_LOC
    return op
