"""The op that measures a schedule as it runs."""

from xdsl.dialects.builtin import I64, IntegerAttr, MemRefType, i1, i32, i64
from xdsl.ir import SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, prop_def

from lowdialect.compat.nominal import NominalMeta
from lowdialect.diagnostics import OpError
from lowdialect.sched.indices import INDEX

STAMP_WORDS = 2
"""A stamp is its site, and then the low 32 bits of the clock."""


@irdl_op_definition
class StampOp(IRDLOperation, metaclass=NominalMeta):
    """Where the condition holds, store a site's number and the cycle counter in a log.

    `sched.stamp 3 to %log[%at] if %chosen : memref<12x2048xi32>`

    The log has a row for each warp of the block, and the stamp takes words 2 * `at` and the next.
    Only the first warp of a warpgroup, or of a staggered half, stores. Nothing checks the bounds.
    """

    name = "sched.stamp"

    site = prop_def(IntegerAttr[I64])
    log = operand_def(MemRefType)
    at = operand_def(INDEX)
    condition = operand_def(i1)

    assembly_format = "$site `to` $log `` `[` $at `]` `if` $condition attr-dict `:` type($log)"

    def __init__(self, site: int, log: SSAValue, at: SSAValue, condition: SSAValue) -> None:
        super().__init__(operands=[log, at, condition], properties={"site": IntegerAttr(site, i64)})

    def verify_(self) -> None:
        log = self.log.type
        assert isinstance(log, MemRefType)
        if len(log.shape) != 2 or log.element_type != i32:
            raise OpError(self, f"a log of stamps has two axes and holds i32, unlike {log}")
        if not 0 < (site := self.site.value.data) < 2**31:
            raise OpError(self, f"a site is a positive i32, not {site}")
