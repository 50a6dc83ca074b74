"""Timing a kernel on the GPU itself, so that the host's cost of a launch does not count."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from statistics import median
from typing import Any

from lowtools.runtime.device import Device
from lowtools.runtime.gpus import device

Launch = Callable[[int], None]
"""Takes a stream's raw handle."""

_GRAPH_SECONDS = 0.005
_MOST_LAUNCHES = 200
_ROUNDS = 15
_TURNS = 5
_WARMING_REPLAYS = 5


def time_launches(launch: Launch, ordinal: int = 0) -> float:
    """The seconds that `launch(stream)` keeps a GPU busy.

    This is the median over replays of a graph of launches. They all use the same arrays, so those
    that fit in the cache stay there.
    """
    with _graphs(device(ordinal)) as graphs:
        launch(int(graphs.stream))  # Loads the kernel, which is better not done during a capture.
        once = median(graphs.replay([graphs.capture(launch, 1)] * 3))
        launches = min(max(round(_GRAPH_SECONDS / max(once, 1e-7)), 1), _MOST_LAUNCHES)
        return median(graphs.replay([graphs.capture(launch, launches)] * _ROUNDS)) / launches


def time_in_turns(launches: Sequence[Launch], ordinal: int = 0) -> list[float]:
    """The median seconds of each. The chip is kept busy throughout, and so at its power limit.

    Turns are in random order, since its clock still drifts.
    """
    with _graphs(device(ordinal)) as graphs:
        captured = []
        for launch in launches:
            captured.append(graphs.capture(launch, 1))
            for _ in range(_WARMING_REPLAYS):  # They run while the next graph is captured.
                graphs.launch(captured[-1])
        numbers = range(len(launches))
        order = [each for _ in range(_TURNS) for each in random.sample(numbers, len(numbers))]
        seconds = graphs.replay([captured[each] for each in order])
    turns = list(zip(order, seconds, strict=True))
    return [median(time for each, time in turns if each == number) for number in numbers]


class _Graphs:
    """Captures and replays graphs on a stream of its own."""

    def __init__(self, gpu: Device, cleanup: ExitStack) -> None:
        self.calls = gpu.calls
        self.checked = gpu.checked
        self.cleanup = cleanup
        self.stream = self._made(self.calls.create_stream(), self.calls.destroy_stream, "timing")

    def _made(self, outcome: Any, destroy: Callable[[Any], object], doing: str) -> Any:
        self.cleanup.callback(destroy, value := self.checked(outcome, doing))
        return value

    def capture(self, launch: Launch, launches: int) -> Any:
        calls = self.calls
        self.checked(calls.begin_capture(self.stream), "capturing a graph")
        try:
            for _ in range(launches):
                launch(int(self.stream))
        finally:
            outcome = calls.end_capture(self.stream)
        graph = self._made(outcome, calls.destroy_graph, "capturing a graph")
        outcome = calls.instantiate_graph(graph)
        return self._made(outcome, calls.destroy_instance, "building a graph of launches")

    def launch(self, graph: Any) -> None:
        self.checked(self.calls.launch_graph(graph, self.stream), "launching a graph")

    def replay(self, graphs: Sequence[Any]) -> list[float]:
        """The seconds of each. One more replay comes first, so that the GPU is already busy."""
        calls = self.calls
        graphs = [graphs[-1], *graphs]
        events = [self._made(calls.create_event(), calls.destroy_event, "timing") for _ in graphs]
        for graph, event in zip(graphs, events, strict=True):
            self.launch(graph)
            self.checked(calls.record_event(event, self.stream), "timing")
        self.checked(calls.synchronize_stream(self.stream), "running the kernel")
        spans = map(calls.elapsed_milliseconds, events, events[1:])
        return [float(self.checked(span, "timing")) / 1000 for span in spans]


@contextmanager
def _graphs(gpu: Device) -> Iterator[_Graphs]:
    with gpu.current(), ExitStack() as cleanup:
        gpu.checked(gpu.calls.synchronize(), "waiting for the GPU")
        yield _Graphs(gpu, cleanup)
