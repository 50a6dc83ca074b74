"""Our reader as an xDSL front end, for `xdsl-opt -f low`."""

from dataclasses import dataclass
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.exceptions import ParseError
from xdsl.utils.frontend import Frontend

from lowdialect.errors import Error
from lowtools.text.located import parse_module
from lowtools.text.source import decode, read_within_limit


@dataclass(frozen=True)
class LowFrontend(Frontend):
    """MLIR text, with linalg as MLIR 22 prints it and a source location on every op."""

    name = "low"

    no_implicit_module: bool = False

    def parse(self, ctx: Context, input: IO[bytes], input_name: str) -> ModuleOp:
        text = decode(read_within_limit(input, input_name), input_name)
        try:
            return parse_module(text, input_name, ctx, implicit_module=not self.no_implicit_module)
        except Error as error:
            if isinstance(error.__cause__, ParseError):  # What xDSL's drivers expect.
                raise error.__cause__ from None
            raise
