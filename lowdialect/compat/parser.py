"""xDSL's parser, extended to read what MLIR 22 prints and to give every op a location."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from importlib import import_module
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import (
    AnyFloat,
    FileLineColLoc,
    ModuleOp,
    UnregisteredAttr,
    UnregisteredOp,
)
from xdsl.ir import Attribute, AttributeInvT, Block, Operation, SSAValue
from xdsl.parser import AttrParser, ParserState, UnresolvedOperand
from xdsl.utils.exceptions import DiagnosticException, MultipleSpansParseError, ParseError
from xdsl.utils.lexer import Input, Span
from xdsl.utils.mlir_lexer import MLIRTokenKind

from lowdialect import limits
from lowdialect.compat.lexer import StringLexer
from lowdialect.compat.locations import Lines, LocationParser
from lowdialect.compat.printer import plain_hint
from lowdialect.compat.resources import ResourceParser
from lowdialect.compat.sparse import parse_sparse
from lowdialect.errors import Error, suggest

# Attributes that xDSL lacks. Each holds one keyword, which is kept as written.
_KEYWORD_ATTRIBUTES = (
    *(f"gpu.{name}" for name in ("address_space", "block", "warpgroup", "warp", "thread", "lane")),
    "linalg.type_fn",
    "linalg.elementwise_kind",
)
_WITH_UNCOMPILED_OPS = ("bufferization", "index", "linalg", "memref", "ml_program", "tensor")
_READER_MODULES = {
    "affine": "lowdialect.compat.affine",
    "arith": "lowdialect.compat.arith",
    "index": "lowdialect.compat.index",
    "math": "lowdialect.compat.arith",
    "memref": "lowdialect.compat.memref",
    "scf": "lowdialect.compat.scf",
    "tensor": "lowdialect.compat.tensor",
}


class MlirParser(LocationParser, ResourceParser):
    """A parser for one file.

    In `complete_dialects`, an unknown op is an error even if `ctx` allows unregistered ops.
    """

    def __init__(
        self,
        ctx: Context,
        text: str,
        filename: str,
        lines: Lines,
        complete_dialects: Collection[str],
    ) -> None:
        super().__init__(ctx, "", filename)  # Given the text, xDSL would lex its first token.
        self._parser_state = ParserState(StringLexer(Input(text, filename)))
        self._lines = lines
        self._complete_dialects = complete_dialects
        self._op_start: int | None = None
        self._first_uses: dict[str, Span] = {}

    def parse_file(self, implicit_module: bool) -> ModuleOp:
        """Parse the whole text. Every failure becomes a `ParseError` or an `Error`."""
        try:
            return self._parse_top_level(implicit_module)
        except ParseError:
            raise
        except RecursionError:
            self.raise_error(limits.NESTING.refusal("this"))
        except Error as error:
            error.position = error.position or self._lines.position(self._fault_offset())
            raise
        except DiagnosticException as error:
            self.raise_error(str(error), self._fault_offset())
        except Exception as error:
            # Many of xDSL's op parsers meet malformed text with an assertion or a bad index.
            detail = f": {error}" if str(error) else "; check its syntax and types"
            self.raise_error(f"cannot parse this{detail}", self._fault_offset())

    def _fault_offset(self) -> int:
        """Where to report an error: the start of the op, which is checked only once it is read."""
        return self.pos if self._op_start is None else self._op_start

    def _parse_top_level(self, implicit_module: bool) -> ModuleOp:
        ops: list[Operation] = []
        while (kind := self._current_token.kind) is not MLIRTokenKind.EOF:
            if kind in (MLIRTokenKind.HASH_IDENT, MLIRTokenKind.EXCLAMATION_IDENT):
                self._parse_alias_def()  # type: ignore[no-untyped-call]
            elif kind is MLIRTokenKind.FILE_METADATA_BEGIN:
                self._parse_file_metadata_dictionary()
            else:
                found = self._current_token.text
                ops.append(self.expect(self.parse_optional_operation, f"expected an op: {found!r}"))
        for name in self.forward_ssa_references:
            self.raise_error(f"value %{name} is used but never defined", self._first_uses.get(name))
        if len(ops) == 1 and isinstance(ops[0], ModuleOp):
            return ops[0]
        if not implicit_module:
            self.raise_error("expected one builtin.module around the whole file", 0)
        module = ModuleOp(ops)
        module.location = self._lines.location(0)
        return module

    def parse_operation(self) -> Operation:
        outer = self._op_start
        start = self.pos
        self._op_start = start
        with self._nested():
            op = super().parse_operation()
        self._op_start = outer
        if not isinstance(op.location, FileLineColLoc):
            op.location = self._lines.location(start)
        _locate_implicit_ops(op)
        return op

    def parse_optional_attribute(self) -> Attribute | None:
        if self.parse_optional_keyword("sparse"):
            return parse_sparse(self)
        if self._current_token.kind not in (MLIRTokenKind.L_SQUARE, MLIRTokenKind.L_BRACE):
            return super().parse_optional_attribute()
        with self._nested():
            return super().parse_optional_attribute()

    def _get_op_by_name(self, name: str) -> type[Operation]:
        dialect_name = name.partition(".")[0]
        if reader := _own_reader(name):
            return reader
        op_type = self.ctx.get_optional_op(name, dialect_stack=self._parser_state.dialect_stack)
        if op_type and not (
            dialect_name in self._complete_dialects and issubclass(op_type, UnregisteredOp)
        ):
            return op_type
        hint = self._hint_for_op(name)
        if op_type:
            hint += f" (`{dialect_name}` is lowdialect's, and takes no unregistered op)"
        self.raise_error(f"unknown op {name}{hint}", self._op_start)

    def _hint_for_op(self, name: str) -> str:
        dialect_name, dot, _ = name.partition(".")
        if dialect := self.ctx.get_optional_dialect(dialect_name):
            known = {op.name for op in dialect.operations}
            if dialect_name == "linalg":
                from lowdialect.compat.linalg import NAMED_OPS

                known |= NAMED_OPS
            return suggest(name, known)
        if not dot:
            return suggest(name, ("module", "return"))
        nearest = suggest(dialect_name, self.ctx.registered_dialect_names)
        return f": there is no dialect {dialect_name}" + (
            nearest or "; write the op in generic form and pass --allow-unregistered-dialect"
        )

    def _parse_dialect_type_or_attribute_body(
        self, attr_name: str, is_type: bool, is_opaque: bool, starting_opaque_pos: int | None
    ) -> Any:
        if attr_name in _KEYWORD_ATTRIBUTES and not is_type and not is_opaque:
            with self.in_angle_brackets():
                return _keyword_attribute(attr_name)(
                    attr_name, False, False, self.parse_identifier()
                )
        if attr_name == "index.cmp_predicate" and is_opaque:
            spaced = f" {self.parse_identifier()}"
            return _keyword_attribute(attr_name)(attr_name, False, True, spaced)
        return super()._parse_dialect_type_or_attribute_body(
            attr_name, is_type, is_opaque, starting_opaque_pos
        )

    def _parse_tensor_literal_element(self) -> AttrParser._TensorLiteralElement:
        element = super()._parse_tensor_literal_element()
        if element.span.text.startswith("0x"):
            return _HexElement(element.is_negative, element.value, element.span)
        return element

    def resolve_operand(
        self, operand: UnresolvedOperand, type: AttributeInvT
    ) -> SSAValue[AttributeInvT]:
        if (name := operand.operand_name) not in self.ssa_values:
            self._first_uses.setdefault(name, operand.span)
        return super().resolve_operand(operand, type)

    def _register_ssa_definition(self, name: str, values: Sequence[SSAValue], span: Span) -> None:
        super()._register_ssa_definition(name, values, span)
        self._first_uses.pop(name, None)
        if name[-1].isdigit():
            for value in values:
                value.name_hint = plain_hint(value.name_hint)

    def parse_optional_successor(self) -> Block | None:
        label = self._parse_optional_token(MLIRTokenKind.CARET_IDENT)
        if label is None:
            return None
        if (name := label.text[1:]) not in self.blocks:
            self.forward_block_references[name].append(label.span)
            self.blocks[name] = (_block_named(name), None)
        return self.blocks[name][0]

    def _parse_block(self) -> Block:
        label = self._parse_token(MLIRTokenKind.CARET_IDENT, "expected an op, a block or '}'")
        name = label.text[1:]
        block, earlier = self.blocks.get(name) or (_block_named(name), None)
        if earlier is not None:
            message = f"block ^{name} is defined twice"
            raise MultipleSpansParseError(label.span, message, None, [(earlier, "first here")])
        self.blocks[name] = (block, label.span)
        self.forward_block_references.pop(name, None)
        self._parse_optional_block_arg_list(block)
        self.parse_punctuation(":")
        self._parse_block_body(block)
        return block


class _HexElement(AttrParser._TensorLiteralElement):
    """In `dense<0xFF800000> : tensor<f32>` the digits are a float's bits, not its value."""

    def to_type(self, parser: AttrParser, type: Any) -> Any:
        if not isinstance(type, AnyFloat):
            return super().to_type(parser, type)
        return type.unpack(self.to_int(parser).to_bytes(type.compile_time_size, "little"), 1)[0]


def _own_reader(name: str) -> type[Operation] | None:
    """Our class for an op that xDSL lacks or misreads. A dialect loads only once it is used."""
    dialect_name = name.partition(".")[0]
    if dialect_name in _WITH_UNCOMPILED_OPS:
        from lowdialect.compat.uncompiled import UNCOMPILED_OPS, uncompiled_op

        if name in UNCOMPILED_OPS:
            return uncompiled_op(name)
    if dialect_name == "linalg":
        from lowdialect.compat.linalg import reader_of

        return reader_of(name)
    if module := _READER_MODULES.get(dialect_name):
        readers: dict[str, type[Operation]] = import_module(module).READERS
        return readers.get(name)
    return None


@cache
def _keyword_attribute(name: str) -> type[UnregisteredAttr]:
    return UnregisteredAttr.with_name_and_type(name, False)


def _block_named(label: str) -> Block:
    """A block whose label prints back, unless it is only a number, as in `^0` and `^bb0`."""
    block = Block()
    hint = plain_hint(label)
    if hint and not re.fullmatch(r"bb\d+", hint) and Block.is_valid_name(hint):
        block.name_hint = hint
    return block


def _locate_implicit_ops(op: Operation) -> None:
    """Ops that the syntax leaves out, such as a named linalg op's body, were written at `op`."""
    for region in op.regions:
        for block in region.blocks:
            for inner in block.ops:
                if not isinstance(inner.location, FileLineColLoc):
                    inner.location = op.location
                    _locate_implicit_ops(inner)
