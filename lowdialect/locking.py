"""One lock for all work on IR, which makes the public calls safe from threads.

xDSL keeps process-wide state. Its `ImplicitBuilder`, which its parsers and passes use, swaps a
method of `Operation`. Its modules, which we load on first use, import each other in cycles, so two
threads that enter a cycle at different modules see it half loaded. The lock costs little, since
this work holds the GIL anyway. Launching and simulating a finished kernel do not take it.

No module of ours may take the lock while it is being imported, by a lazy export or otherwise: the
thread that holds the lock may be waiting for that import.
"""

import os
from collections.abc import Callable
from functools import wraps
from threading import RLock
from typing import ParamSpec, TypeVar

from lowdialect.garbage import rare_collections

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_lock = RLock()
# A child has only the thread that forked, so a lock that another held would never be released.
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


def serialized(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Run `function` under the lock. It must not wait for another thread that needs the lock."""

    @wraps(function)
    def locked(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        with _lock, rare_collections():
            return function(*arguments, **keywords)

    return locked
