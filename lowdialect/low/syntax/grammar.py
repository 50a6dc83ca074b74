"""The table of each op's reader and writer, and the phrases that several ops share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import Attribute
from xdsl.parser import UnresolvedOperand

from lowdialect.errors import Error
from lowdialect.low.attributes import PredicateAttr, predicate_list, tie_list
from lowdialect.low.base import LowOp
from lowdialect.low.predicates import Argument, Predicate
from lowdialect.low.syntax.reader import Draft, LowReader
from lowdialect.low.syntax.writer import LowWriter
from lowdialect.low.types import spell_type
from lowdialect.targets.rows import DescriptorSet
from lowdialect.targets.sets import descriptor_set

Read = Callable[[LowReader, Draft], None]
Write = Callable[[LowWriter, Any], None]
WriteT = TypeVar("WriteT", bound=Write)

READERS: dict[type[LowOp], Read] = {}
WRITERS: dict[type[LowOp], Write] = {}
OPS_BY_NAME: dict[str, type[LowOp]] = {}


def reads(*op_types: type[LowOp]) -> Callable[[Read], Read]:
    def register(read: Read) -> Read:
        READERS.update(dict.fromkeys(op_types, read))
        OPS_BY_NAME.update({op_type.name: op_type for op_type in op_types})
        return read

    return register


def writes(*op_types: type[LowOp]) -> Callable[[WriteT], WriteT]:
    def register(write: WriteT) -> WriteT:
        WRITERS.update(dict.fromkeys(op_types, write))
        return write

    return register


def read_predicates(r: LowReader, names: Sequence[str], owner: str) -> ArrayAttr[PredicateAttr]:
    """`[mul(%n, 16), ...]`, over the values with these `names`."""

    def term() -> int | Argument:
        if not r.token.startswith("%"):
            return r.integer().value.data
        position = r.position
        name = written_name(r.operand())
        if name not in names:
            r.fail(f"{name} is no {owner}; a predicate can name only those", position)
        return Argument(names.index(name))

    def predicate() -> Predicate:
        position = r.position
        result = Predicate(r.word(), tuple(r.listed("()", term)))
        if flaw := result.flaw(len(names)):
            r.fail(flaw, position)
        return result

    return predicate_list(r.listed("[]", predicate))


def spell_predicates(predicates: Sequence[Predicate], names: Sequence[str]) -> str:
    return f"[{', '.join(predicate.spell(names.__getitem__) for predicate in predicates)}]"


def read_result(r: LowReader) -> tuple[str | None, int, Attribute]:
    """`T` or `%a as T`: the tied name if any, where it stands, and the type."""
    position = r.position
    name = None
    if r.token.startswith("%"):
        name = written_name(r.operand())
        r.expect("as")
    return name, position, r.type()


def settle_ties(
    r: LowReader,
    draft: Draft,
    results: Sequence[tuple[str | None, int, Attribute]],
    operands: Sequence[str],
    declared: Mapping[int, int],
) -> list[Attribute]:
    """Record which operand each tied result names, and give the result types.

    Where one value is several operands, the tie that the row `declared` is the one meant.
    """
    ties: dict[int, int] = {}
    for index, (name, position, _) in enumerate(results):
        if name is None:
            continue
        matches = [i for i, operand in enumerate(operands) if operand == name]
        if not matches:
            r.fail(f"{name} is no operand here, so no result can be tied to it", position)
        unused = [i for i in matches if i not in ties.values()] or matches
        ties[index] = declared[index] if declared.get(index) in matches else unused[0]
    if ties:
        draft.set("tied_operands", tie_list(ties))
    return [type for _, _, type in results]


def spell_results(
    types: Sequence[Attribute], ties: Mapping[int, int], operands: Sequence[str]
) -> str:
    return ", ".join(
        f"{operands[ties[index]]} as {spell_type(type)}" if index in ties else spell_type(type)
        for index, type in enumerate(types)
    )


def written_name(operand: UnresolvedOperand) -> str:
    return f"{operand.span.text}#{operand.index}" if operand.index else operand.span.text


def table_of(key: str | None) -> DescriptorSet | None:
    """The set `key`, if there is one. The long form needs none, and the verifier reports it."""
    try:
        return None if key is None else descriptor_set(key)
    except Error:
        return None
