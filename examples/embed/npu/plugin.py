"""The entry points. Every xDSL tool loads this module, so it imports the rest only on demand."""

from dataclasses import replace
from functools import partial
from pkgutil import resolve_name

from xdsl.universe import Universe

UNIVERSE = Universe(
    all_dialects={"npu": partial(resolve_name, "npu.dialect:Npu")},
    all_passes={
        "npu-describe": partial(resolve_name, "npu.describing:DescribePass"),
        "npu-to-low": partial(resolve_name, "npu.lowering:ToLowPass"),
    },
)


def register() -> None:
    """lowdialect calls this when it first meets a name that it does not know."""
    from lowdialect import register_cost_model
    from lowdialect.targets import register_descriptor_set, register_target, target_named
    from npu.describing import COSTS
    from npu.instructions import INSTRUCTIONS

    register_descriptor_set(INSTRUCTIONS)
    register_cost_model("npu", COSTS)
    # The GPU on the same board: an Ampere with less shared memory and fewer SMs.
    register_target(
        replace(target_named("sm_80"), name="npu_host", shared_bytes=48 * 1024, num_sms=8)
    )
