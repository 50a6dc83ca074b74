"""Checks of the hand-written examples that serve the simulator and the GPU alike.

`send` gives a NumPy array's twin on the device, and `fetch` brings one back.
"""

from pathlib import Path

import numpy as np

import lowtools

EXAMPLES = Path(__file__).parents[2] / "examples"


def _small_integers(*shape):
    return np.random.default_rng(0).integers(-9, 10, shape).astype(np.float32)


def check_saxpy(n, send=np.copy, fetch=np.asarray):
    x, y = _small_integers(2, n + 5)
    result, a = send(y), np.float32(-2.5)
    saxpy = lowtools.compile(EXAMPLES / "saxpy.loom")
    saxpy(send(x), result, n, a.view(np.uint32), grid=[n // 128 + 1])
    np.testing.assert_array_equal(fetch(result), [*(a * x + y)[:n], *y[n:]])


def check_row_sums(rows, columns, send=np.copy, fetch=np.asarray):
    matrix, sums = _small_integers(rows, columns), send(np.full(rows, np.nan, np.float32))
    lowtools.compile(EXAMPLES / "row_sums.loom")(send(matrix), sums, columns, grid=[rows])
    np.testing.assert_array_equal(fetch(sums), matrix.sum(axis=1))
