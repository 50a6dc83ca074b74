"""Matmul operands of small integers, whose products add up without any rounding.

Random integers alone would not do: their sums grow with K, until rounding the output hides a lost
step. So the terms cancel in pairs. All but the last few columns along K mirror each other, with
the signs of one operand turned:

    lhs   a b c  c  b  a   x y z
    rhs   d e f -f -e -d   u v w        the sum is xu + yv + zw

Each result is then a small integer at any K, which every output type holds exactly. A term that is
lost, repeated or misplaced leaves its partner standing.
"""

from collections.abc import Sequence
from math import isqrt

import numpy as np

from lowdialect.abi import Abi
from lowdialect.signature import Signature
from lowdialect.sim.evaluator.scalars import Array
from lowdialect.sim.launch import with_views

_UNPAIRED = 8
"""At least so many terms do not cancel, so that results differ from zero and from each other."""
_FEW_ELEMENTS = 16
_F32_INTEGERS = 2**24
_FP8_INTEGERS = 2**13
"""A GPU's matrix units keep fewer bits when they add products of fp8."""


def factors_of(signature: Signature, step: Abi) -> list[int]:
    """The arguments that a step multiplies. Empty unless the caller gives all of them."""
    found = [index for index, each in enumerate(step.arguments) if "k" in each.axes]
    roots = [*range(len(signature.arguments)), *signature.call.view_bases]
    is_given = all(
        roots[index] < signature.passed and not signature.arguments[roots[index]].written
        for index in found
    )
    return found if is_given and len(found) <= 2 else []


def fill_factors(
    signature: Signature, arrays: Sequence[Array], seed: int, *, on_gpu: bool
) -> list[bool]:
    """Overwrite the operands of each step. Returns, for each step, whether its sums are exact."""
    every = with_views(signature, arrays)
    random = np.random.default_rng(seed)
    is_exact = []
    for step in signature.steps:
        factors = [
            np.moveaxis(every[index], step.arguments[index].axes.index("k"), -1)
            for index in factors_of(signature, step)
        ]
        for side, factor in enumerate(factors):
            factor[...] = _mirrored(random, factor.shape, side)
        if len(factors) == 2 and all(factor.size for factor in factors):
            _mark_each_step(*factors)
        is_narrow = on_gpu and any(factor.itemsize == 1 for factor in factors)
        limit = _FP8_INTEGERS if is_narrow else _F32_INTEGERS
        is_exact.append(bool(factors) and _largest_partial_sum(factors) <= limit)
    return is_exact


def _mirrored(random: np.random.Generator, shape: tuple[int, ...], side: int) -> Array:
    """The lhs (side 0) or the rhs (side 1), with K as its last axis."""
    values: Array = random.integers(0, 2, shape, np.int8) * 2 - 1
    size_k = shape[-1]
    # The mirror stands at an odd column, so that no step is the image of itself or of another.
    half = max((size_k - _UNPAIRED - 2) // 4 * 2 + 1, 0)
    values[..., half : 2 * half] = values[..., :half][..., ::-1] * (-1 if side else 1)
    return values


def _mark_each_step(lhs: Array, rhs: Array) -> None:
    """A step's random terms may add up to zero, which matters in an output of very few elements.
    So there one element gets the terms 1, 1, -2, ..., of which no 2^n in a row do."""
    size_k = lhs.shape[-1]
    if lhs.size // size_k * (rhs.size // size_k) > _FEW_ELEMENTS:
        return
    terms = np.resize((1, 1, -2), size_k)
    terms[-1] += 3  # A ragged last step has any length.
    lhs[...] = 1
    rhs[(0,) * (rhs.ndim - 1)] = terms


def _largest_partial_sum(factors: Sequence[Array]) -> int:
    """An array times itself adds squares. Other sums stay within eight standard deviations."""
    size_k: int = factors[0].shape[-1]
    return size_k if np.may_share_memory(factors[0], factors[-1]) else 8 * isqrt(size_k)
