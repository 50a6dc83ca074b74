"""`tile.attention`: scaled dot-product attention, with its plan."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from math import isfinite
from typing import Literal, Self

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from lowdialect.diagnostics import OpError, errors_at
from lowdialect.errors import Error, suggest
from lowdialect.operands import parse_values
from lowdialect.records import attributes_of, print_attributes, read_record
from lowdialect.spelling import field_names
from lowdialect.tile.decisions import Strategy

OPERANDS = ("q", "k", "v", "out")
AXES = ("bhmd", "bgnd", "bgnd", "bhmd")
_AXIS_NAMES = {
    "b": "the batch",
    "h": "the number of query heads",
    "g": "the number of key heads",
    "m": "the query length",
    "n": "the key length",
    "d": "the head dimension",
}
_LARGEST_SCALE = 2.0**24
_LARGEST_HEAD = 256


def check_shapes(shapes: Sequence[Sequence[int]]) -> dict[str, int]:
    """The sizes of q, k, v and out, by their letters in `AXES`. A negative one is dynamic."""
    sizes: dict[str, int] = {}
    for name, shape, letters in zip(OPERANDS, shapes, AXES, strict=True):
        if len(shape) != len(letters):
            raise Error(f"{name} has {len(shape)} axes; give it [batch, heads, length, head_dim]")
        for letter, size in zip(letters, shape, strict=True):
            if size >= 0 and sizes.setdefault(letter, size) != size:
                found = f"{size} in {name}, but {sizes[letter]} in an earlier operand"
                raise Error(f"{_AXIS_NAMES[letter]} is {found}")
    for letter in "hgd":
        if not sizes.get(letter):
            raise Error(f"{_AXIS_NAMES[letter]} must be static, and at least 1")
    if sizes["h"] % sizes["g"]:
        heads = f"{sizes['h']} query heads cannot share {sizes['g']} key heads evenly"
        raise Error(f"{heads}; use a multiple of {sizes['g']}")
    return sizes


def check_operand_types(dtypes: set[str]) -> None:
    if dtypes not in ({"f16"}, {"bf16"}):
        raise Error(f"q, k and v must all be f16 or all bf16, not {' and '.join(sorted(dtypes))}")


def check_head_dim(size: int) -> None:
    if size % 8 or not 0 < size <= _LARGEST_HEAD:
        takes = f"a multiple of 8 up to {_LARGEST_HEAD}"
        hint = "; pad it with zeros" * (size < _LARGEST_HEAD)
        raise Error(f"head_dim is {size}, but attention takes {takes}{hint}")


@dataclass(frozen=True)
class AttentionOptions:
    """What attention computes, beside its arrays."""

    causal: bool = False
    """Query i of M sees key j of N if j <= i + N - M, so the last query sees every key."""
    scale: float | None = None
    """Left out, one over the root of the head dimension."""


@dataclass(frozen=True)
class AttentionPlan:
    """Attention's kernel config: every choice of how it runs. `docs/options.md` explains each."""

    target: str
    structure: Literal["warp_specialized", "multistage"]
    tile: tuple[int, int, int]
    """A block's queries, the keys of one step, and the output columns of one multiply."""
    warps: tuple[int, int]
    stages: int
    strategy: Strategy
    grid: tuple[int, int]
    align: tuple[int, ...]
    tensor_memory: bool = False
    shared_bytes: int | None = None


@irdl_op_definition
class AttentionOp(IRDLOperation):
    """out = softmax(scale * q x k^T) x v, on arrays of [batch, heads, length, head_dim].

    `tile.attention %q, %k, %v, %out {causal = true, scale = 0.125}`

    Consecutive query heads share a key head. A query that sees no key gives zeros. With no plan,
    the op only says what to compute; `tile-plan` gives a copy of it one.
    """

    name = "tile.attention"

    arrays = var_operand_def(MemRefType)

    def __init__(
        self,
        arrays: Sequence[SSAValue],
        options: AttentionOptions,
        plan: AttentionPlan | None = None,
    ) -> None:
        attributes = attributes_of(options) | (attributes_of(plan) if plan else {})
        super().__init__(operands=[arrays], attributes=attributes)

    @property
    def options(self) -> AttentionOptions:
        return read_record(AttentionOptions, self)

    @property
    def plan(self) -> AttentionPlan | None:
        is_planned = any(field.name in self.attributes for field in fields(AttentionPlan))
        return read_record(AttentionPlan, self) if is_planned else None

    @property
    def sizes(self) -> dict[str, int]:
        """Those that are static, by their letters in `AXES`."""
        types = (array.type for array in self.arrays)
        with errors_at(self):
            return check_shapes([t.get_shape() for t in types if isinstance(t, MemRefType)])

    def verify_(self) -> None:
        if len(self.arrays) != len(OPERANDS):
            raise OpError(
                self, f"tile.attention takes q, k, v and out, not {len(self.arrays)} arrays"
            )
        # Even an unrelated name is refused: `dropout` or `mask` must not pass for an extra.
        known = field_names(AttentionOptions, AttentionPlan)
        for name in self.attributes:
            if name not in known and "." not in name:
                raise OpError(self, f"tile.attention has no attribute {name}{suggest(name, known)}")
        _ = self.sizes
        scale = self.options.scale
        plan = self.plan
        if scale is not None and not (isfinite(scale) and abs(scale) <= _LARGEST_SCALE):
            raise OpError(self, f"scale is {scale}; it must be from -2^24 to 2^24")
        if plan is not None and len(plan.align) != len(OPERANDS):
            raise OpError(self, "align needs a number for each of q, k, v and out")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.arrays, printer.print_operand)
        print_attributes(printer, self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        arrays = parse_values(parser)
        return cls.create(operands=arrays, attributes=parser.parse_optional_attr_dict())
