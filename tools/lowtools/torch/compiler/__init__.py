"""The back end of `torch.compile`: Inductor, with regions of its graphs given to our compiler."""

from collections.abc import Mapping, Sequence
from typing import Any


def backend(
    graph: Any,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Any:
    """What `backend="lowdialect"` names. `mode` and `options` are Inductor's."""
    from torch._inductor import config, list_mode_options
    from torch._inductor.compile_fx import compile_fx

    from lowtools.torch.compiler.graph_pass import ReplaceRegions

    patches = dict(list_mode_options(mode or "default"))
    patches |= {key.replace("-", "_"): value for key, value in (options or {}).items()}
    hook = "post_grad_custom_pre_pass"
    patches[hook] = ReplaceRegions(patches.get(hook, getattr(config, hook)))
    return compile_fx(graph, example_inputs, config_patches=patches)
