"""`linalg.generic` with several results, whose types xDSL prints in brackets but cannot read so."""

from typing import Any

from xdsl.dialects.linalg.ops import GenericOp
from xdsl.ir import Attribute, Operation
from xdsl.parser import Parser

from lowdialect.compat.linalg_bodies import parse_results


class GenericReader(Operation):
    """A stand-in for the op's class, with the two entry points that xDSL's parser calls."""

    name = GenericOp.name

    @classmethod
    def parse(cls, parser: Parser) -> Any:
        short = GenericOp.parse(_UpToResults(parser))  # type: ignore[arg-type]
        result_types: list[Attribute] = parse_results(parser)
        op = GenericOp.create(
            operands=short.operands,
            result_types=result_types,
            properties=short.properties,
            attributes=short.attributes,
            regions=[short.detach_region(0)],
        )
        short.drop_all_references()
        return op

    @classmethod
    def create(cls, **parts: Any) -> Any:
        return GenericOp.create(**parts)


class _UpToResults:
    """A parser that sees no arrow."""

    def __init__(self, parser: Parser) -> None:
        self._parser = parser

    def __getattr__(self, name: str) -> Any:
        return getattr(self._parser, name)

    def parse_optional_punctuation(self, punctuation: Any) -> Any:
        return None if punctuation == "->" else self._parser.parse_optional_punctuation(punctuation)
