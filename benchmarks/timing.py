"""A fair way to time GPU kernels against each other.

Each contender is captured in a CUDA graph, so host time plays no part. Its launches cycle through
more data than the L2 cache holds. Contenders take turns in short rounds, in rotating order, so
that heat and the power limit treat them alike, and the median round counts.
"""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import torch

WORKING_SET_BYTES = 200_000_000  # Four times an H100's L2.
MIN_LAUNCHES = 8
ROUNDS = 7
ROUND_SECONDS = 0.025

Arguments = tuple[torch.Tensor, ...]
"""The inputs of one launch, then its output."""
Launch = Callable[..., object]


class WrongResult(Exception):
    """A contender's output differs from the reference."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    """Per launch, in the median round."""
    relative_error: float


def argument_sets(make: Callable[[], Arguments]) -> list[Arguments]:
    """Enough results of `make` that no launch finds its data in the cache."""
    first = make()
    size = sum(tensor.numel() * tensor.element_size() for tensor in first)
    return [first, *(make() for _ in range(math.ceil(WORKING_SET_BYTES / size) - 1))]


def race(
    contenders: Mapping[str, Launch],
    sets: Sequence[Arguments],
    reference: Callable[..., torch.Tensor],
    roundings: Mapping[str, int] = {},
) -> dict[str, Timing | Exception]:
    """Check, then time, each contender. One that fails gets its exception, and the rest go on.

    A contender is called with one set's tensors; `reference` gets its inputs and gives float32.
    A contender that cannot write into the set's output returns its own. `roundings` has those that
    round a result to 16 bits more than once.
    """
    launches = [*sets] * math.ceil(MIN_LAUNCHES / len(sets))
    checked = [(sets[i][-1], reference(*sets[i][:-1])) for i in sorted({0, len(sets) - 1})]
    results: dict[str, Timing | Exception] = {}
    graphs = {}
    errors = {}
    for name, launch in contenders.items():
        try:
            made: dict[int, torch.Tensor] = {}
            graph = _capture(partial(_keeping_result, launch, made), launches)
            own = [(made.get(id(output), output), expected) for output, expected in checked]
            errors[name] = _check(graph, own, roundings.get(name, 1))
            graphs[name] = graph
        except Exception as failure:
            results[name] = failure
    for name, seconds in _median_seconds(graphs).items():
        results[name] = Timing(seconds / len(launches), errors[name])
    return {name: results[name] for name in contenders}


def relative_error(result: torch.Tensor, expected: torch.Tensor, roundings: int = 1) -> float:
    """The error over all elements; `WrongResult` if any one is off by more than rounding."""
    difference = (result.float() - expected).abs()
    typical = expected.square().mean().sqrt()
    # The second term allows for cancellation, and for cuBLAS's split-K partials in 16 bits.
    nearby = expected.square().mean(-1, keepdim=True).sqrt().clamp(min=float(typical))
    wrong = ~(
        difference <= expected.abs() * roundings * 2**-7 + nearby * 2**-5
    )  # True for NaN too.
    if count := int(wrong.sum()):
        first = tuple(wrong.nonzero()[0].tolist())
        example = f"{first} is {float(result[first]):g}, not {float(expected[first]):g}"
        raise WrongResult(f"{count} of {wrong.numel()} elements are wrong; {example}")
    return float(difference.square().mean().sqrt() / typical)


def _keeping_result(run: Launch, made: dict[int, torch.Tensor], *arguments: torch.Tensor) -> None:
    if isinstance(result := run(*arguments), torch.Tensor):
        made[id(arguments[-1])] = result


def _capture(launch: Launch, launches: Sequence[Arguments]) -> torch.cuda.CUDAGraph:
    graph = torch.cuda.CUDAGraph()
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for arguments in launches:  # Compiling, tuning and allocating cannot be captured.
            launch(*arguments)
        stream.synchronize()
        with torch.cuda.graph(graph, stream=stream):
            for arguments in launches:
                launch(*arguments)
    return graph


def _check(
    graph: torch.cuda.CUDAGraph,
    checked: Sequence[tuple[torch.Tensor, torch.Tensor]],
    roundings: int,
) -> float:
    """Check the very graph that is timed, so that work left out of the capture shows as NaN."""
    for output, _ in checked:
        output.fill_(math.nan if output.is_floating_point() else torch.iinfo(output.dtype).min)
    graph.replay()
    return max(relative_error(output, expected, roundings) for output, expected in checked)


def _median_seconds(graphs: Mapping[str, torch.cuda.CUDAGraph]) -> dict[str, float]:
    replays = {name: math.ceil(ROUND_SECONDS / _replay(graph, 2)) for name, graph in graphs.items()}
    rounds: dict[str, list[float]] = {name: [] for name in graphs}
    order = list(graphs)
    for _ in range(ROUNDS):
        for name in order:
            rounds[name].append(_replay(graphs[name], replays[name]))
        order = order[1:] + order[:1]
    return {name: statistics.median(seconds) for name, seconds in rounds.items()}


def _replay(graph: torch.cuda.CUDAGraph, count: int) -> float:
    """Seconds per replay, by the GPU's clock."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    for _ in range(count):
        graph.replay()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1000 / count
