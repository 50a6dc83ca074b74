"""Convolutions and poolings, whose names spell their indexing maps."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.ir import Attribute
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap

from lowdialect.errors import Error

_SPATIAL = "dhw"
_POOLING_FUNCTIONS = {"sum": "add", "max": "max_signed", "min": "min_signed"}
_NAME = re.compile(
    r"linalg\.(?:conv_(?P<rank>[123])d"
    r"|(?P<depthwise>depthwise_)?conv_[123]d_(?P<image>n[cdghw]+)_(?P<filter>[cdfghmw]+)(?P<q>_q)?"
    r"|pooling_(?P<pooled>n[cdhw]+)_(?P<how>sum|max|min|max_unsigned|min_unsigned))"
)


class Windowed(NamedTuple):
    """A letter for each axis of the three arrays, such as `nchw`, `fchw` and `nfhw`."""

    image: str
    window: str
    output: str
    pools_by: str = ""
    """The `kind` of `linalg.elementwise` that combines a window; nothing for a convolution."""
    has_zero_points: bool = False

    def maps(self, attributes: Mapping[str, Attribute]) -> list[AffineMap]:
        """A capital is the loop over a window's axis."""
        spatial = [letter for letter in self.image if letter in _SPATIAL]
        window = [letter.upper() if letter in _SPATIAL else letter for letter in self.window]
        loops = list(dict.fromkeys([*self.output, *window]))
        strides, dilations = (_steps(attributes, x, spatial) for x in ("strides", "dilations"))

        def loop(letter: str) -> AffineExpr:
            return AffineDimExpr(loops.index(letter))

        image = [
            loop(x) * strides[x] + loop(x.upper()) * dilations[x] if x in spatial else loop(x)
            for x in self.image
        ]
        zero_points: list[list[AffineExpr]] = [[], []] * self.has_zero_points
        indices = [image, map(loop, window), *zero_points, map(loop, self.output)]
        return [AffineMap(len(loops), 0, tuple(each)) for each in indices]


def _steps(attributes: Mapping[str, Attribute], key: str, axes: list[str]) -> dict[str, int]:
    given = attributes.get(key)
    steps = given.get_values() if isinstance(given, DenseIntOrFPElementsAttr) else [1] * len(axes)
    if len(steps) != len(axes) or not all(isinstance(step, int) and step > 0 for step in steps):
        raise Error(f"{key} must be {len(axes)} positive integers")
    return dict(zip(axes, steps, strict=True))


def windowed(name: str) -> Windowed | None:
    if (parts := _NAME.fullmatch(name)) is None:
        return None
    if parts["rank"]:
        axes = _SPATIAL[-int(parts["rank"]) :]
        return Windowed(axes, axes, axes)
    if image := parts["pooled"]:
        how = _POOLING_FUNCTIONS.get(parts["how"], parts["how"])
        return Windowed(image, "".join(x for x in image if x in _SPATIAL), image, how)
    image = parts["image"]
    window = parts["filter"]
    output = image + "m" * ("m" in window) if parts["depthwise"] else image.replace("c", "f")
    return Windowed(image, window, output, has_zero_points=bool(parts["q"]))
