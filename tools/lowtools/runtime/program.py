"""A source function on a GPU, compiled in another process or found in the disk cache."""

from collections.abc import Hashable, Sequence
from typing import Any

from lowdialect.signature import Signature
from lowtools.runtime.arrays import current_stream, empty_like, fingerprint, placement_of
from lowtools.runtime.image import Image
from lowtools.runtime.keywords import Options
from lowtools.runtime.launch import PreparedLaunch
from lowtools.runtime.memo import remember
from lowtools.runtime.planned import load
from lowtools.runtime.slowdowns import warn_of_slowdowns
from lowtools.runtime.workers import build_elsewhere

_REMEMBERED_CALLS = 4096


class LoadedProgram:
    """Unlike a `Kernel` it has no IR, so threads can make several at once.

    The function takes only arrays, writes none of them, and holds no constant arrays.
    """

    def __init__(self, source: str, options: Options, ordinal: int) -> None:
        images = build_elsewhere(source, options)
        for image in images:
            warn_of_slowdowns(Image(**image))
        self._ordinal = ordinal
        self._kernels = load(images, ordinal)
        self._signature = Signature([kernel.abi for kernel in self._kernels if kernel.abi])
        self._allocations: dict[Hashable, list[tuple[tuple[int, ...], str]]] = {}
        self._launches: dict[Hashable, list[PreparedLaunch]] = {}

    def __call__(self, arguments: Sequence[Any]) -> list[Any]:
        """Gives its results."""
        like = arguments[0]
        places = tuple(map(_place, arguments))
        shapes = tuple(place[3] for place in places)
        if (wanted := self._allocations.get(shapes)) is None:
            wanted = self._signature.to_allocate(_views(arguments))
            remember(self._allocations, shapes, wanted, _REMEMBERED_CALLS)
        arrays = [*arguments, *(empty_like(like, *each) for each in wanted)]
        stream = current_stream(like, self._ordinal)
        key = stream, *places, *map(_place, arrays[len(arguments) :])
        if (launches := self._launches.get(key)) is None:
            pairs = zip(self._kernels, self._signature.bind(_views(arrays)), strict=True)
            launches = [kernel.prepare(launch, stream) for kernel, launch in pairs]
            remember(self._launches, key, launches, _REMEMBERED_CALLS)
        for launch in launches:
            launch(like)
        return [arrays[index] for index in self._signature.call.returns]


def _place(array: Any) -> tuple[Any, ...]:
    return fingerprint(array, "an argument")


def _views(arrays: Sequence[Any]) -> list[Any]:
    return [placement_of(each).view() for each in arrays]
