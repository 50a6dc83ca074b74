"""Puts PyTorch's operators in front of the library's calls."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from lowtools.runtime.dispatch import needs_operator


def with_operator(call: Callable[..., Any]) -> Callable[..., Any]:
    """A call of `lowtools.ops` as the package exports it. Anything else is given back as it is."""
    is_library = call.__module__.startswith("lowtools.ops.") and not isinstance(call, type)
    if not is_library or call.__name__ == "precompile_matmul":  # That runs nothing.
        return call
    name = call.__name__

    @wraps(call)
    def routed(*arguments: Any, **keywords: Any) -> Any:
        if needs_operator((*arguments, *keywords.values()) if keywords else arguments):
            from lowtools.torch import calls

            return getattr(calls, name)(*arguments, **keywords)
        return call(*arguments, **keywords)

    routed.__module__ = "lowtools"  # Where pickle looks for it.
    return routed
