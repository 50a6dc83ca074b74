from dataclasses import dataclass
from typing import Literal

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from lowdialect.low import InstructionOp
from lowdialect.low.attributes import tie_list
from lowdialect.low.base import BodyOp
from lowpasses.low.rewriting import definitions


@dataclass(frozen=True)
class ConvertSyntaxPass(ModulePass):
    """Print every low function in the short `asm` form, or in the long form.

    Only the spelling changes, so this applies to locked functions too.
    """

    name = "low-convert-syntax"

    form: Literal["asm", "long"] = "asm"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in definitions(op):
            for inner in function.walk():
                if isinstance(inner, BodyOp):
                    inner.set_asm()
                elif isinstance(inner, InstructionOp) and (ties := inner.ties):
                    # The short form always has the row's ties, which the long form may omit.
                    inner.tied_operands = tie_list(ties)
            if self.form == "asm":
                function.set_asm(0)
