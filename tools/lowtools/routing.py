"""Puts PyTorch's operators in front of the library's calls, and explains misspelt keywords."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from lowdialect.errors import Error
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
        try:
            return call(*arguments, **keywords)
        except Error:  # Only a refusal pays for the check.
            from lowtools.runtime.keywords import check_keywords

            check_keywords(call, keywords)
            raise

    routed.__module__ = "lowtools"  # Where pickle looks for it.
    return routed
