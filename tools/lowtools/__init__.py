"""How people use lowdialect: the command-line tools and the Python API."""

from typing import TYPE_CHECKING

from lowdialect.errors import Error
from lowdialect.lazy import lazy_exports

if TYPE_CHECKING:
    from lowtools.ops.attention import attention
    from lowtools.ops.matmul import matmul
    from lowtools.runtime.kernel import Kernel, compile

__all__ = ["Error", "Kernel", "attention", "compile", "matmul"]

__getattr__ = lazy_exports(
    __name__,
    {
        "Kernel": "lowtools.runtime.kernel",
        "attention": "lowtools.ops.attention",
        "compile": "lowtools.runtime.kernel",
        "matmul": "lowtools.ops.matmul",
    },
)
