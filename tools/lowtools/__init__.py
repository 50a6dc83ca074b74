"""How people use lowdialect: the command-line tools and the Python API."""

from typing import TYPE_CHECKING

from lowdialect.errors import Error
from lowdialect.lazy import lazy_exports

if TYPE_CHECKING:
    from lowtools.attending import attention
    from lowtools.kernel import Kernel, compile
    from lowtools.products import matmul

__all__ = ["Error", "Kernel", "attention", "compile", "matmul"]

__getattr__ = lazy_exports(
    __name__,
    {
        "Kernel": "lowtools.kernel",
        "attention": "lowtools.attending",
        "compile": "lowtools.kernel",
        "matmul": "lowtools.products",
    },
)
