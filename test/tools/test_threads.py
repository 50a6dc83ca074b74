"""Public calls are safe from threads."""

import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread, Timer

import numpy as np
import pytest
from xdsl.passes import ModulePass

import lowtools
from lowtools import text
from lowtools.text.registry import everything
from products import check, compiled


def test_threads_in_a_new_process_all_get_right_results():
    script = Path(__file__).parent / "Inputs" / "threads.py"
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300)
    assert done.stdout == "ok\n", done.stderr


IMPORT_ALL_WITHOUT_THE_LOCK = """
import importlib.util, pkgutil
import lowdialect.locking, lowpasses, lowtools

lowdialect.locking._lock = None
for package in (lowdialect, lowpasses, lowtools):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        lacks_torch = module.name == "lowtools.torch" and not importlib.util.find_spec("torch")
        if not module.name.endswith("__main__") and not lacks_torch:
            print(importlib.import_module(module.name).__name__)
"""


@pytest.mark.slow
def test_no_import_takes_the_lock():
    """It would deadlock with a thread that holds the lock and imports the same module."""
    command = [sys.executable, "-c", IMPORT_ALL_WITHOUT_THE_LOCK]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "lowtools.runtime.kernel" in done.stdout, done.stderr


@pytest.fixture
def start_slow_pass(monkeypatch):
    """Gives a function that leaves another thread inside a pass, until its result is set."""
    started, finish = Event(), Event()

    @dataclass(frozen=True)
    class SlowPass(ModulePass):
        name = "slow"

        def apply(self, ctx, op):
            started.set()
            finish.wait()

    monkeypatch.setitem(everything().all_passes, "slow", lambda: SlowPass)
    thread = Thread(target=text.run_pipeline, args=(text.parse(""), "slow"))

    def start():
        thread.start()
        started.wait()
        return finish

    yield start
    finish.set()
    thread.join()


def test_a_compiled_kernel_runs_while_another_thread_compiles(start_slow_pass):
    shape = 16, 16, 32
    kernel = compiled(shape, "target=sm_80 tile=16,16,32 warps=1,1")
    a = np.ones((16, 16), "f2")
    lowtools.matmul(a, a, target="sm_80")
    start_slow_pass()

    def run():
        check(kernel, shape)
        results.append(lowtools.matmul(a, a, target="sm_80"))

    results = []
    runner = Thread(target=run)
    runner.start()
    runner.join(timeout=60)
    assert results and (results[0] == 16).all()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_process_forked_during_a_compile_can_compile(start_slow_pass):
    Timer(0.1, start_slow_pass().set).start()
    if (child := os.fork()) == 0:
        signal.alarm(60)
        try:
            os._exit(0 if "module" in text.print_ir(text.parse("")) else 1)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
