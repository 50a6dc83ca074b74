"""Regions, their blocks, and the choice of a form for each op in them."""

from collections.abc import Sequence
from typing import TypeVar

from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import Block, Operation, Region
from xdsl.traits import IsTerminator
from xdsl.utils.mlir_lexer import MLIRTokenKind as Kind

from lowdialect.errors import Error, suggest
from lowdialect.low.attributes import integer
from lowdialect.low.base import BodyOp, LowOp
from lowdialect.low.control import YieldOp
from lowdialect.low.instructions import RowOp
from lowdialect.low.names import keep_names
from lowdialect.low.syntax import asm
from lowdialect.low.syntax.grammar import OPS_BY_NAME, READERS, WRITERS
from lowdialect.low.syntax.reader import WORD, Draft, LowReader, TypedName
from lowdialect.low.syntax.writer import LowWriter, block_names
from lowdialect.targets.rows import Instruction
from lowdialect.targets.sets import descriptor_set

OpT = TypeVar("OpT", bound=LowOp)

_OP_STARTS = (Kind.PERCENT_IDENT, Kind.BARE_IDENT, Kind.STRING_LIT)


def read_long(r: LowReader, op_type: type[OpT], start: int) -> OpT:
    """Read what follows the name of an op that starts at `start`."""
    draft = Draft(start)
    READERS[op_type](r, draft)
    return _make(r, op_type, draft)


def _make(r: LowReader, op_type: type[OpT], draft: Draft) -> OpT:
    if not draft.regions:
        r.extras(draft)
    op = op_type.create(
        operands=draft.operands,
        result_types=draft.result_types,
        properties=draft.properties,
        attributes=draft.attributes,
        successors=draft.successors,
        regions=draft.regions,
        location=r.location(draft.start),
    )
    r.keep_names_in(op)
    return op


def write_long(w: LowWriter, op: LowOp) -> None:
    """Write what follows the op's name."""
    WRITERS[type(op)](w, op)
    if not op.regions:
        w.extras(op)


def read_body(
    r: LowReader,
    draft: Draft,
    parameters: Sequence[TypedName] = (),
    *,
    isolated: bool = False,
    implied_yield: bool = False,
) -> None:
    """Read `[asm] { ... }` as the next region of `draft`."""
    if not draft.regions:
        r.extras(draft)
    was_asm = r.in_asm
    if r.accept("asm"):
        if r.token == "<":
            r.fail("asm takes no descriptor set; the function's target<...> names it")
        marked = draft.properties.get("asm_regions")
        earlier = marked.data if isinstance(marked, ArrayAttr) else ()
        draft.set("asm_regions", ArrayAttr([*earlier, integer(len(draft.regions))]))
        r.in_asm = True
    r.expect("{")
    with r.scope(isolated=isolated):
        draft.regions.append(region := _read_blocks(r, parameters))
    r.in_asm = was_asm
    block = region.blocks[-1]
    if implied_yield and (block.last_op is None or not block.last_op.has_trait(IsTerminator)):
        block.add_op(YieldOp.create(location=r.location(draft.start)))


def _read_blocks(r: LowReader, parameters: Sequence[TypedName]) -> Region:
    region = Region()
    block = Block()
    labels: dict[Block, str] = {}
    while True:
        region.add_block(block)
        for name, type in parameters:
            r.define(name, [block.insert_arg(type, len(block.args))])
        while r.kind in _OP_STARTS:
            block.add_op(_read_op(r))
        if r.accept("}"):
            if labels:
                keep_names(labels, block_names(region))
            return region
        if r.kind is not Kind.CARET_IDENT:
            r.expected("an op, a block or '}'")
        position = r.position
        label = r.token
        block = r.successor()
        if block.parent is not None:
            r.fail(f"block {label} is defined twice", position)
        labels[block] = label[1:]
        parameters = r.listed("()", r.parameter) if r.token == "(" else ()
        r.expect(":")


def _read_op(r: LowReader) -> Operation:
    start = r.position
    names = r.result_names()
    match = WORD.match(r.text, r.position)
    word = match[0] if match else ""
    op_type = OPS_BY_NAME.get(word) or (asm.OPS_BY_SHORT_NAME.get(word) if r.in_asm else None)
    op: Operation
    if op_type is not None:
        r.word()
        op = read_long(r, op_type, start)
    elif r.in_asm and word and (row := _row_named(r, word)):
        draft = Draft(r.position)
        r.word()
        row_op = asm.read_instruction(r, draft, row)
        draft.start = start
        op = _make(r, row_op, draft)
    else:
        r.go_to(start)
        return r.parser.parse_operation()
    if r.token == "loc" and (location := r.parser.parse_optional_location()):
        op.location = location
    if names and (bound := sum(count for _, count in names)) != len(op.results):
        r.fail(f"this op has {len(op.results)} results, but {bound} are named", start)
    first = 0
    for name, count in names:
        r.define(name, op.results[first : first + count])
        first += count
    return op


def _row_named(r: LowReader, mnemonic: str) -> Instruction | None:
    """The row with this mnemonic, or None for the name of another dialect's op."""
    if r.set_key is None:
        r.fail("the short form can stand only in a low function that is in custom form")
    try:
        table = descriptor_set(r.set_key)
    except Error as error:
        r.fail(error.message)
    row = table.row_spoken_as(mnemonic)
    if row or r.parser.ctx.get_optional_dialect(mnemonic.partition(".")[0]):
        return row
    hint = suggest(mnemonic, [*table.rows_by_short_name, *asm.OPS_BY_SHORT_NAME])
    r.fail(f"{table.key} has no instruction {mnemonic}{hint}")


def write_body(w: LowWriter, op: BodyOp, index: int, *, implied_yield: bool = False) -> None:
    """Write ` [asm] { ... }` for a region of `op`."""
    if index == 0:
        w.extras(op)
    region = op.regions[index]
    was_asm = w.in_asm
    w.write(" asm {" if op.is_asm(index) else " {")
    w.in_asm = was_asm or op.is_asm(index)
    w.name_blocks_in(region)
    for block in region.blocks:
        w.defined.update(block.args)
        if block is not region.first_block:
            w.new_line()
            w.write(w.block(block) + (f"({w.parameters(block.args)}):" if block.args else ":"))
        with w.printer.indented():
            for inner in block.ops:
                if not (implied_yield and _is_bare_yield(inner)):
                    w.new_line()
                    _write_op(w, inner)
                    w.defined.update(inner.results)
    w.in_asm = was_asm
    w.new_line()
    w.write("}")


def _is_bare_yield(op: Operation) -> bool:
    return type(op) is YieldOp and not op.operands and not op.attributes and op.next_op is None


def _write_op(w: LowWriter, op: Operation) -> None:
    if not isinstance(op, LowOp) or type(op) not in WRITERS:
        w.printer.print_op(op)
        return
    results = f"{w.values(op.results)} = " if op.results else ""
    if w.in_asm and isinstance(op, RowOp) and (line := asm.spell_instruction(w, op)):
        w.write(results + line)
        w.extras(op)
    else:
        w.write(results + (asm.SHORT_NAMES.get(type(op), op.name) if w.in_asm else op.name))
        write_long(w, op)
    if w.printer.print_debuginfo:
        w.write(" ")
        w.printer.print_attribute(op.location)
