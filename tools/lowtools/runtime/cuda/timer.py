"""Timing a kernel on the GPU itself, so that the host's cost of a launch does not count."""

from collections.abc import Callable
from contextlib import ExitStack
from statistics import median
from typing import Any

from lowtools.runtime.cuda.driver import checked, device, driver

_GRAPH_SECONDS = 0.005
_MOST_LAUNCHES = 200
_ROUNDS = 15


def time_launches(launch: Callable[[int], None], ordinal: int = 0) -> float:
    """The seconds that `launch(stream)` keeps a GPU busy. `stream` is a raw handle.

    This is the median over replays of a graph of launches. They all use the same arrays, so those
    that fit in the cache stay there.
    """
    cu = driver()
    with device(ordinal).current(), ExitStack() as cleanup:
        checked(cu.cuCtxSynchronize(), "waiting for the GPU")
        stream = checked(cu.cuStreamCreate(int(cu.CUstream_flags.CU_STREAM_NON_BLOCKING)), "timing")
        cleanup.callback(cu.cuStreamDestroy, stream)
        launch(int(stream))  # Loads the kernel, which is better not done during a capture.
        once = _replay(launch, stream, launches=1, rounds=3)
        launches = min(max(round(_GRAPH_SECONDS / max(once, 1e-7)), 1), _MOST_LAUNCHES)
        return _replay(launch, stream, launches, _ROUNDS)


def _replay(launch: Callable[[int], None], stream: Any, launches: int, rounds: int) -> float:
    cu = driver()
    with ExitStack() as cleanup:
        graph = _capture(launch, stream, launches)
        cleanup.callback(cu.cuGraphDestroy, graph)
        runnable = checked(cu.cuGraphInstantiate(graph, 0), "building a graph of launches")
        cleanup.callback(cu.cuGraphExecDestroy, runnable)
        events = [checked(cu.cuEventCreate(0), "timing") for _ in range(rounds + 1)]
        for event in events:
            cleanup.callback(cu.cuEventDestroy, event)
        # The first replay only warms up. Later ones are queued while the GPU is still busy.
        for event in events:
            checked(cu.cuGraphLaunch(runnable, stream), "launching a graph")
            checked(cu.cuEventRecord(event, stream), "timing")
        checked(cu.cuStreamSynchronize(stream), "running the kernel")
        spans = map(cu.cuEventElapsedTime, events, events[1:])
        return median(float(checked(span, "timing")) for span in spans) / 1000 / launches


def _capture(launch: Callable[[int], None], stream: Any, launches: int) -> Any:
    cu = driver()
    mode = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
    checked(cu.cuStreamBeginCapture(stream, mode), "capturing a graph")
    try:
        for _ in range(launches):
            launch(int(stream))
    finally:
        outcome = cu.cuStreamEndCapture(stream)
    return checked(outcome, "capturing a graph")
