"""How people use lowdialect: the command-line tools and the Python API."""

from typing import TYPE_CHECKING

from lowdialect.errors import Error
from lowdialect.lazy import lazy_exports
from lowtools.routing import with_operator

if TYPE_CHECKING:
    from lowtools.ops.attention import attention
    from lowtools.ops.block_scaled import block_scaled_matmul
    from lowtools.ops.gated import gated_matmul
    from lowtools.ops.grouped import grouped_matmul
    from lowtools.ops.matmul import matmul, precompile_matmul
    from lowtools.ops.norms import layer_norm, rms_norm, softmax
    from lowtools.ops.quantized import PackedWeights, pack_weights, quantized_matmul
    from lowtools.runtime.kernel import Kernel, compile
    from lowtools.runtime.triton import from_triton

__all__ = [
    "Error",
    "Kernel",
    "PackedWeights",
    "attention",
    "block_scaled_matmul",
    "compile",
    "from_triton",
    "gated_matmul",
    "grouped_matmul",
    "layer_norm",
    "matmul",
    "pack_weights",
    "precompile_matmul",
    "quantized_matmul",
    "rms_norm",
    "softmax",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "Kernel": "lowtools.runtime.kernel",
        "attention": "lowtools.ops.attention",
        "compile": "lowtools.runtime.kernel",
        "from_triton": "lowtools.runtime.triton",
        "gated_matmul": "lowtools.ops.gated",
        "grouped_matmul": "lowtools.ops.grouped",
        "block_scaled_matmul": "lowtools.ops.block_scaled",
        "PackedWeights": "lowtools.ops.quantized",
        "pack_weights": "lowtools.ops.quantized",
        "quantized_matmul": "lowtools.ops.quantized",
        "rms_norm": "lowtools.ops.norms",
        "layer_norm": "lowtools.ops.norms",
        "softmax": "lowtools.ops.norms",
        "matmul": "lowtools.ops.matmul",
        "precompile_matmul": "lowtools.ops.matmul",
    },
    with_operator,
)
