"""Output formats that are bytes, which xDSL's text-only `Target` does not cover."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.target import Target

from lowdialect.errors import Error


@dataclass(frozen=True)
class BinaryTarget(Target):
    """A `-t` format whose output is bytes, such as a cubin."""

    @abstractmethod
    def emit_bytes(self, ctx: Context, module: ModuleOp) -> bytes: ...

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        buffer: IO[bytes] | None = getattr(output, "buffer", None)
        if buffer is None:
            raise Error(f"{self.name} is binary, but this output takes only text; use low-opt -o")
        data = self.emit_bytes(ctx, module)
        output.flush()
        buffer.write(data)
