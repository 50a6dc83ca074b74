"""The record that names a processor."""

from collections.abc import Mapping
from typing import Any

from xdsl.dialects.builtin import DictionaryAttr, StringAttr
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def, traits_def
from xdsl.traits import SymbolOpInterface

from lowdialect.low.attributes import dictionary, to_plain
from lowdialect.low.base import LowOp

OVERRIDES = (
    *("features", "subgroup_size", "max_flat_workgroup_size", "max_flat_grid_size"),
    *(
        f"max_{of}_{axis}"
        for of in ("workgroup_size", "workgroup_count", "grid_size")
        for axis in "xyz"
    ),
    *(f"{of}_bitwidth" for of in ("default_pointer", "index", "offset")),
    *(f"memory_space_{space}" for space in ("generic", "global", "workgroup", "constant")),
    *(f"memory_space_{space}" for space in ("private", "host", "descriptor")),
    *("codegen_format", "artifact_format", "abi", "export_symbol", "linkage", "processor"),
    *("hal_buffer_resource_flags", "contract_set_key", "contract_feature_bits"),
)
"""The keys that Loom allows in a record. All are kept, and two are acted on: `subgroup_size`, and
on CDNA the `sramecc` and `xnack` of `features`, which become part of the code object's target."""


@irdl_op_definition
class TargetOp(LowOp):
    """A processor, for functions to name. The dict overrides facts about it.

    `amdgpu.target<gfx1100> @navi {subgroup_size = 64}`
    """

    name = "amdgpu.target"

    sym_name = prop_def(StringAttr)
    processor = prop_def(StringAttr)
    overrides = opt_prop_def(DictionaryAttr)

    traits = traits_def(SymbolOpInterface())

    def __init__(
        self, name: str, processor: str, overrides: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(
            properties={
                "sym_name": StringAttr(name),
                "processor": StringAttr(processor),
                "overrides": dictionary(overrides) if overrides else None,
            }
        )

    @property
    def symbol(self) -> str:
        return self.sym_name.data

    @property
    def facts(self) -> dict[str, Any]:
        """The overrides as plain Python."""
        return {} if self.overrides is None else dict(to_plain(self.overrides))
