"""Compiling several plans at once, each in a process of its own.

The processes run this module. Those of `multiprocessing` would either fork a process that has
threads and a CUDA context, or import the user's script again, which needs a `__main__` guard.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from functools import partial
from typing import Any

from lowdialect.errors import Error
from lowtools.runtime import cache
from lowtools.runtime.keywords import Options
from lowtools.runtime.planned import build

Images = list[dict[str, Any]]


def build_all(plans: Sequence[str], executor: bool | Executor) -> Iterator[Images]:
    """What `build` gives for each plan, in order; on `executor`, if that is one."""
    if not isinstance(executor, Executor):
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            yield from threads.map(_build_in_process, plans)
        return
    try:
        yield from executor.map(build, plans)
    except BrokenExecutor as error:
        raise Error(
            "a worker of the executor died; put the script's work under "
            '`if __name__ == "__main__":`, or pass no executor: tune=True needs none'
        ) from error


def build_elsewhere(source: str, options: Options) -> Images:
    """What `build` gives. Unless the cache has that, a new process makes it."""
    make = partial(_build_in_process, source, options)
    return list(cache.remembered("kernels", [source, *options], make))


def _build_in_process(planned: str, options: Options = ()) -> Images:
    command = [sys.executable, "-P", "-m", __name__]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    request = pickle.dumps((planned, options))
    done = subprocess.run(command, input=request, capture_output=True, env=environment)
    if done.returncode:
        output = done.stderr.decode(errors="replace")
        raise Error(f"compiling a plan ended with status {done.returncode}\n{output}".strip())
    outcome: Images | Error = pickle.loads(done.stdout)
    if isinstance(outcome, Error):
        raise outcome
    return outcome


def _main() -> None:
    try:
        outcome: Images | Error = build(*pickle.load(sys.stdin.buffer))
    except Error as error:
        outcome = error
    pickle.dump(outcome, sys.stdout.buffer)


if __name__ == "__main__":
    _main()
