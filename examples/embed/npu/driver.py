"""`npu-run`: simulates a kernel that sums products of tiles, and compares it with NumPy."""

import sys
from argparse import ArgumentParser

import numpy as np

import lowtools
from npu.dialect import SIDE


def run() -> None:
    """Reads a kernel of (a, b, c, count) from standard input, and runs it for each count."""
    parser = ArgumentParser(description=run.__doc__)
    parser.add_argument("counts", type=int, nargs="+")
    counts = parser.parse_args().counts
    try:
        kernel = lowtools.compile(sys.stdin.read())
        errors = [largest_error(kernel, count) for count in counts]
    except lowtools.Error as error:
        sys.exit(str(error))
    for count, error in zip(counts, errors, strict=True):
        print(f"{count} tiles: off by {error:g}")
    sys.exit(any(errors))


def largest_error(kernel: lowtools.Kernel, count: int) -> float:
    a, b = np.random.default_rng(count).integers(-9, 9, (2, count, SIDE, SIDE)).astype(np.float32)
    c = np.ones((1, SIDE, SIDE), np.float32)
    kernel(a, b, c, count, grid=[1])
    return float(np.abs(c[0] - (a @ b).sum(axis=0)).max())
