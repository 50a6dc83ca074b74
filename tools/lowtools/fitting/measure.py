"""Times many matmul kernels quickly, on operands that are not in the cache."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from lowdialect import low
from lowdialect.abi import ArrayView, BoundLaunch
from lowdialect.algorithms.integers import round_up
from lowdialect.dtypes import numpy_dtype
from lowdialect.errors import Error
from lowdialect.targets.chips import target_named
from lowpasses.nvptx.emit.cubin import assemble, find_ptxas
from lowtools.fitting.samples import kernels_for, source_for
from lowtools.fitting.timings import Timed, plan_options
from lowtools.runtime.arrays import DeviceArray
from lowtools.runtime.gpus import device, load_kernel
from lowtools.runtime.image import Image
from lowtools.runtime.launch import LoadedKernel, Scratch
from lowtools.runtime.planned import compiled_images, device_options, plan
from lowtools.runtime.timer import time_in_turns

_ARENA_BYTES = 1 << 30
_RANDOM_ELEMENTS = 1 << 22
_WORKSPACE_BYTES = 128 << 20
_PAGE = 1 << 16
_BYTES_PER_TURN = 1 << 30
_MULTIPLIES_PER_TURN = 300_000_000_000
_MOST_LAUNCHES = 24


def measure(
    weights: Sequence[tuple[int, int]], ordinal: int, pool: Executor
) -> Iterator[list[Timed]]:
    """The timings for each weight. Later kernels compile on `pool` while earlier ones are timed."""
    known = device_options(ordinal)
    samples = [pool.submit(kernels_for, n, k, known) for n, k in weights]
    jobs = [[(each, pool.submit(_built, each, known)) for each in x.result()] for x in samples]
    bench = Bench(ordinal)
    for of_weight in jobs:
        built = ((each, job.result()) for each, job in of_weight)
        yield bench.timed(
            [(x, load_kernel(code[0], ordinal, code[1])) for x, code in built if code]
        )


def _built(sample: Timed, known: dict[str, Any]) -> tuple[Image, bytes] | None:
    """With a cubin, since the driver would compile one PTX text after another."""
    options = known | plan_options(sample.options)
    with suppress(Error):  # On AMD a plan may turn out to be short of registers.
        (image,) = compiled_images(plan(source_for(sample.n, sample.k), tuple(options.items())))
        can_assemble = image.ptx and find_ptxas()
        return image, assemble(image.ptx, image.processor).code if can_assemble else b""
    return None


class Bench:
    """Each launch takes its arrays from further along a large arena of random numbers."""

    def __init__(self, ordinal: int) -> None:
        self.ordinal = ordinal
        numbers = np.random.default_rng(0).normal(size=_RANDOM_ELEMENTS).astype(numpy_dtype("bf16"))
        # Zeros would draw less power, and so run faster.
        self.inputs = DeviceArray(np.resize(numbers, _ARENA_BYTES // 2), ordinal)
        self.outputs = DeviceArray(np.empty(_ARENA_BYTES + _WORKSPACE_BYTES, np.uint8), ordinal)
        self.scratch = Scratch(self.outputs.placement.address + _ARENA_BYTES, _WORKSPACE_BYTES)
        self._offsets = {self.inputs: 0, self.outputs: 0}
        self._spacer = _spacer(ordinal)

    def timed(self, kernels: Sequence[tuple[Timed, LoadedKernel]]) -> list[Timed]:
        """The kernels of one weight. Those of one M take turns."""
        n, k, *_ = kernels[0][0]
        results = [each._replace(nanoseconds={}) for each, _ in kernels]
        for m in sorted({m for each, _ in kernels for m in each.nanoseconds}):
            rivals = [at for at, (each, _) in enumerate(kernels) if m in each.nanoseconds]
            launches = [partial(self._launch, kernels[at][1]) for at in rivals]
            for at, seconds in zip(rivals, self.seconds(launches, m, n, k), strict=True):
                results[at].nanoseconds[m] = round(seconds * 1e9)
        return results

    def seconds(self, launches: Sequence[Any], m: int, n: int, k: int) -> list[float]:
        """Each of `launches` takes a, b, out and a stream."""
        fitting = min(_BYTES_PER_TURN // (2 * n * k), _MULTIPLIES_PER_TURN // (m * n * k))
        count = round_up(min(max(fitting, 1), _MOST_LAUNCHES), 2)

        def turn(launch: Any, stream: int) -> None:
            for number in range(count):
                a = ArrayView(self._take(self.inputs, m * k), "bf16", (m, k), (k, 1))
                b = ArrayView(self._take(self.inputs, n * k), "bf16", (k, n), (1, k))
                out = ArrayView(self._take(self.outputs, m * n), "bf16", (m, n), (n, 1))
                launch(a, b, out, stream)
                # In a model, only some products follow one of ours, and so start early.
                if self._spacer and number % 2:
                    self._spacer.prepare(BoundLaunch((1, 1, 1), ()), stream)(None)

        turns = [partial(turn, each) for each in launches]
        return [each / count for each in time_in_turns(turns, self.ordinal)]

    def _launch(
        self, kernel: LoadedKernel, a: ArrayView, b: ArrayView, out: ArrayView, stream: int
    ) -> None:
        assert kernel.abi is not None
        kernel.prepare(kernel.abi.bind([a, b, out]), stream)(self.scratch)

    def _take(self, arena: DeviceArray, elements: int) -> int:
        size = round_up(2 * elements, _PAGE)
        start = self._offsets[arena] if self._offsets[arena] + size <= _ARENA_BYTES else 0
        self._offsets[arena] = start + size
        return int(arena.placement.address) + start


def _spacer(ordinal: int) -> LoadedKernel | None:
    """A kernel that does nothing. Only NVIDIA's launches overlap."""
    target = target_named(device(ordinal).target)
    if target.vendor != "nvptx":
        return None
    b = low.FunctionBuilder.kernel("spacer", target.descriptor_set, {}, workgroup_size=(32, 1, 1))
    b.return_()
    assert isinstance(b.function, low.KernelDefOp)
    return load_kernel(Image.of(b.function), ordinal)
