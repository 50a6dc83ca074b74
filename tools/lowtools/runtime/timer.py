"""Timing a kernel on the GPU itself, so that the host's cost of a launch does not count."""

from collections.abc import Callable
from contextlib import ExitStack
from statistics import median
from typing import Any

from lowtools.runtime.device import Device
from lowtools.runtime.gpus import device

_GRAPH_SECONDS = 0.005
_MOST_LAUNCHES = 200
_ROUNDS = 15


def time_launches(launch: Callable[[int], None], ordinal: int = 0) -> float:
    """The seconds that `launch(stream)` keeps a GPU busy. `stream` is a raw handle.

    This is the median over replays of a graph of launches. They all use the same arrays, so those
    that fit in the cache stay there.
    """
    gpu = device(ordinal)
    with gpu.current(), ExitStack() as cleanup:
        gpu.checked(gpu.calls.synchronize(), "waiting for the GPU")
        stream = gpu.checked(gpu.calls.create_stream(), "timing")
        cleanup.callback(gpu.calls.destroy_stream, stream)
        launch(int(stream))  # Loads the kernel, which is better not done during a capture.
        once = _replay(gpu, launch, stream, launches=1, rounds=3)
        launches = min(max(round(_GRAPH_SECONDS / max(once, 1e-7)), 1), _MOST_LAUNCHES)
        return _replay(gpu, launch, stream, launches, _ROUNDS)


def _replay(
    gpu: Device, launch: Callable[[int], None], stream: Any, launches: int, rounds: int
) -> float:
    calls = gpu.calls
    checked = gpu.checked
    with ExitStack() as cleanup:
        graph = _capture(gpu, launch, stream, launches)
        cleanup.callback(calls.destroy_graph, graph)
        runnable = checked(calls.instantiate_graph(graph), "building a graph of launches")
        cleanup.callback(calls.destroy_instance, runnable)
        events = [checked(calls.create_event(), "timing") for _ in range(rounds + 1)]
        for event in events:
            cleanup.callback(calls.destroy_event, event)
        # The first replay only warms up. Later ones are queued while the GPU is still busy.
        for event in events:
            checked(calls.launch_graph(runnable, stream), "launching a graph")
            checked(calls.record_event(event, stream), "timing")
        checked(calls.synchronize_stream(stream), "running the kernel")
        spans = map(calls.elapsed_milliseconds, events, events[1:])
        return median(float(checked(span, "timing")) for span in spans) / 1000 / launches


def _capture(gpu: Device, launch: Callable[[int], None], stream: Any, launches: int) -> Any:
    gpu.checked(gpu.calls.begin_capture(stream), "capturing a graph")
    try:
        for _ in range(launches):
            launch(int(stream))
    finally:
        outcome = gpu.calls.end_capture(stream)
    return gpu.checked(outcome, "capturing a graph")
