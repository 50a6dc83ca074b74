"""Seeded random layouts of fragments."""

from lowdialect.layout.fragments import filled
from lowdialect.layout.linear import Digits, Layout


def random_fragment(choose, shape, lanes, warps, warp_bits=None):
    """Each power of two within `shape` goes to a random bit. Some lanes and warps hold copies."""
    steps = [
        tuple((1 << bit) * (each == axis) for each in (0, 1))
        for axis, side in enumerate(shape)
        for bit in range((side & -side).bit_length() - 1)
    ]
    steps = [step for step in steps if step not in (warp_bits or ())]
    choose.shuffle(steps)

    def take(count):
        return tuple(
            steps.pop() if len(steps) > 1 and choose.random() < 0.9 else (0, 0)
            for _ in range(count.bit_length() - 1)
        )

    inputs = {"warp": Digits(warp_bits or take(warps)), "lane": Digits(take(lanes))}
    block = Layout.of({**inputs, "register": Digits(tuple(steps))})
    return filled(block, shape, choose.randrange(2))
