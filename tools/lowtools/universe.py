"""Everything that this package adds to xDSL, found through the `xdsl.universe` entry point.

Every xDSL tool loads this module at start-up, so it holds names only: an entry maps the name that
a user types to "module:attribute", and that module is imported when the name is first used.
"""

from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import Any

from xdsl.universe import Universe

from lowtools.clashes import YieldingUniverse

DIALECTS = {
    "tile": "lowdialect.tile:Tile",
    "sched": "lowdialect.sched:Sched",
    "low": "lowdialect.low:Low",
    "amdgpu": "lowdialect.low:AMDGPU",
}

# `low-opt --help` lists passes and targets in this order.
PASSES: dict[str, str] = {
    "low-compile": "lowpasses.compile:CompilePass",
    "tile-plan": "lowpasses.plan.plan_pass:PlanPass",
    "tile-infer": "lowpasses.roles.infer:InferPass",
    "tile-expand": "lowpasses.roles.expand:ExpandPass",
    "tile-simplify": "lowpasses.tile.simplify:SimplifyPass",
    "tile-fuse-maps": "lowpasses.tile.fuse_maps:FuseMapsPass",
    "tile-choose-atoms": "lowpasses.tile.choose_atoms:ChooseAtomsPass",
    "tile-mask-edges": "lowpasses.tile.mask_edges:MaskEdgesPass",
    "tile-sink-scales": "lowpasses.tile.sink_scales:SinkScalesPass",
    "tile-contract": "lowpasses.tile.contract:ContractPass",
    "tile-assign-layouts": "lowpasses.tile.assign_layouts:AssignLayoutsPass",
    "tile-delay-sums": "lowpasses.tile.delay_sums:DelaySumsPass",
    "tile-place-buffers": "lowpasses.roles.place_buffers:PlaceBuffersPass",
    "tile-split-roles": "lowpasses.roles.split_roles:SplitRolesPass",
    "tile-budget-registers": "lowpasses.roles.budget_registers:BudgetRegistersPass",
    "tile-size-rings": "lowpasses.roles.size_rings:SizeRingsPass",
    "tile-to-sched": "lowpasses.roles.to_sched:ToSchedPass",
    "sched-annotate": "lowpasses.sched.annotate:AnnotatePass",
    "sched-derive-rings": "lowpasses.sched.derive_rings:DeriveRingsPass",
    "sched-derive-edges": "lowpasses.sched.derive_edges:DeriveEdgesPass",
    "sched-order": "lowpasses.sched.order:OrderPass",
    "sched-pipeline": "lowpasses.sched.pipeline:PipelinePass",
    "sched-stage-conversions": "lowpasses.sched.stage_conversions:StageConversionsPass",
    "sched-stagger": "lowpasses.sched.stagger:StaggerPass",
    "sched-derive-waits": "lowpasses.sched.derive_waits:DeriveWaitsPass",
    "sched-verify": "lowpasses.sched.verify:VerifyPass",
    "sched-stamp": "lowpasses.sched.stamp:StampPass",
    "sched-to-low": "lowpasses.select.to_low:ToLowPass",
    "low-inline": "lowpasses.low.inline:InlinePass",
    "low-unroll": "lowpasses.low.unroll:UnrollPass",
    "low-select-operand-forms": "lowpasses.low.select_operand_forms:SelectOperandFormsPass",
    "low-scf-to-cf": "lowpasses.low.scf_to_cf:ScfToCfPass",
    "low-symbol-dce": "lowpasses.low.symbol_dce:SymbolDcePass",
    "low-convert-syntax": "lowpasses.low.convert_syntax:ConvertSyntaxPass",
    "amdgpu-finish": "lowpasses.amdgpu.backend.pipeline:FinishPass",
    "amdgpu-lower-abi": "lowpasses.amdgpu.backend.lower_abi:LowerAbiPass",
    "amdgpu-schedule": "lowpasses.amdgpu.backend.schedule:SchedulePass",
    "amdgpu-allocate": "lowpasses.amdgpu.backend.allocate:AllocatePass",
    "amdgpu-insert-waits": "lowpasses.amdgpu.backend.insert_waits:InsertWaitsPass",
    "amdgpu-pad-hazards": "lowpasses.amdgpu.backend.pad_hazards:PadHazardsPass",
    "amdgpu-lock": "lowpasses.amdgpu.backend.lock:LockPass",
}

TARGETS: dict[str, str] = {
    "ptx": "lowpasses.nvptx.emit.ptx:PtxTarget",
    "cubin": "lowpasses.nvptx.emit.cubin:CubinTarget",
    "amdgpu-asm": "lowpasses.amdgpu.emit.assembly:AssemblyTarget",
    "hsaco": "lowpasses.amdgpu.emit.assembly:CodeObjectTarget",
    "schedule": "lowtools.report.formats:ScheduleTarget",
    "report": "lowtools.report.formats:ReportTarget",
    "timeline": "lowtools.report.formats:TimelineTarget",
}

FRONTENDS = {
    "low": "lowtools.text.frontend:LowFrontend",
}


def _load(home: str) -> Any:
    module, _, attribute = home.partition(":")
    return getattr(import_module(module), attribute)


def _loaders(homes: Mapping[str, str]) -> dict[str, Callable[[], Any]]:
    return {name: partial(_load, home) for name, home in homes.items()}


OURS = Universe(
    all_dialects=_loaders(DIALECTS),
    all_passes=_loaders(PASSES),
    all_targets=_loaders(TARGETS),
    all_frontends=_loaders(FRONTENDS),
)
UNIVERSE = YieldingUniverse(OURS)
"""What the tools of other packages get."""
