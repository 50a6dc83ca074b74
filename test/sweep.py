"""Seeded random calls of `lowtools.matmul`, which run in the simulator and on a GPU alike."""

import math
import random
from typing import NamedTuple

import numpy as np

from lowdialect.dtypes import numpy_dtype
from products import aligned

ACTIVATIONS = {
    None: lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * (1 + np.vectorize(math.erf, otypes="d")(x / math.sqrt(2))) / 2,
    "gelu_tanh": lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
    "silu": lambda x: x * (1 + np.tanh(x / 2)) / 2,
}
_WITH_RINGS = [
    {},
    {},
    {"tile": (128, 256, 64), "cluster": (2, 1, 1)},
    {"tile": (64, 80, 64), "cluster": (1, 2, 1), "stages": 2},
    {"tile": (128, 64, 32), "cluster": (2, 2, 1), "grid": (2, 4)},
    {"tile": (64, 64, 64), "alternate": True, "grid": (2, 1)},
    {"tile": (64, 32, 32), "split_k": 2},
    {"tile": (64, 64, 32), "schedule": "stream_k", "grid": (5, 1)},
    {"tile": (64, 64, 64), "schedule": "dynamic", "grid": (3, 1)},
    {"tile": (64, 48, 64), "schedule": "tile2d", "swap": True},
]
_ONE_ROLE = [
    {},
    {"target": "sm_80"},
    {"target": "sm_80", "tile": (64, 64, 32), "stages": 4, "schedule": "tile1d"},
    {"target": "sm_80", "tile": (64, 32, 16), "split_k": 2},
    {"tile": (64, 64, 32), "structure": "single_buffer", "schedule": "deepseek"},
]


class Case(NamedTuple):
    arrays: dict
    """The array arguments, by name."""
    settings: dict
    expected: np.ndarray

    def check(self):
        """Products of small integers are exact, so only an activation leaves room for error."""
        out = self.arrays["out"]
        if self.settings["activation"] in (None, "relu"):
            np.testing.assert_array_equal(
                out.astype("d"), self.expected.astype(out.dtype).astype("d")
            )
        else:
            last_place = 2**-20 if out.itemsize == 4 else 2**-7
            np.testing.assert_allclose(out.astype("d"), self.expected, rtol=last_place, atol=1e-5)


def case(seed, largest):
    """Sizes go up to `largest`."""
    choose, numbers = random.Random(seed), np.random.default_rng(seed)
    dtype = choose.choice(["bf16", "bf16", "bf16", "f16", "f16", "f32", "f8E4M3FN", "f8E5M2"])
    is_byte = dtype.startswith("f8")
    is_aligned = is_byte or choose.random() < 0.7
    step, largest = 16 if is_aligned else 1, largest // (3 if dtype == "f32" else 1)
    m, n = (choose.randint(1, largest) for _ in "mn")
    k, batch = choose.randint(33, max(largest, 40)), choose.choice([(), (), (), (2,)])

    def array(rows, cols, element, *, by_column=False, batches=batch):
        lines, length = (cols, rows) if by_column else (rows, cols)
        pitch = -(-length // step) * step + step * choose.randint(0, 1)
        kind = numpy_dtype(element)
        whole = aligned((*batches, lines, pitch), kind, 0 if is_aligned else kind.itemsize)
        whole[...] = np.nan
        whole[..., :length] = numbers.integers(-2, 3, (*batches, lines, length))
        return whole[..., :length].swapaxes(-1, -2) if by_column else whole[..., :length]

    def flip():
        return choose.random() < 0.4

    out = choose.choice(["f32", "bf16" if is_byte else dtype])
    a_by_column = flip() and not is_byte
    if a_by_column and is_aligned:
        m = -(-m // 8) * 8
    arrays = {
        "a": array(m, k, dtype, by_column=a_by_column),
        "b": array(k, n, dtype, by_column=is_byte or flip(), batches=batch * flip()),
        "out": array(m, n, out, by_column=choose.random() < 0.15),
    }
    arrays["out"][...] = np.nan
    expected = arrays["a"].astype("d") @ arrays["b"].astype("d")
    if flip():
        arrays["scale"] = np.full(choose.choice([(), (m, 1), (n,)]), 0.125, "f4")
        expected = expected * arrays["scale"]
    if flip():
        arrays["bias"] = array(m if flip() else 1, n, out, batches=())
        expected = expected + arrays["bias"].astype("d")
    activation = choose.choice([None, None, None, *ACTIVATIONS])
    plans = _WITH_RINGS if is_aligned and (is_byte or choose.random() < 0.8) else _ONE_ROLE
    plan = {} if dtype == "f32" else choose.choice(plans)
    if is_byte and "tile" in plan:
        plan = plan | {"promote": False}
    return Case(arrays, plan | {"activation": activation}, ACTIVATIONS[activation](expected))


TYPES = ("i8", "tf32", "fp8 out")


def typed_case(kind, seed, largest, target="sm_90a"):
    """One of `TYPES`, with a batch that shares `b`. Every sum is exact, so `check` is too."""
    choose, numbers = random.Random(f"{kind} {seed}"), np.random.default_rng(seed)
    m, n, k = (choose.randint(1, largest) for _ in "mnk")
    batch = choose.choice([(), (), (2,)])
    step = choose.choice([16, 16, 16, 1])
    dtype = {"i8": "i8", "tf32": "f32", "fp8 out": choose.choice(["bf16", "f8E4M3FN"])}[kind]
    top = 128 if kind == "i8" else 9

    def array(rows, cols, element, batches, by_column):
        lines, length = (cols, rows) if by_column else (rows, cols)
        whole = aligned((*batches, lines, -(-length // step) * step), numpy_dtype(element), 0)
        whole[...] = numbers.integers(-top, top, whole.shape)
        return whole[..., :length].swapaxes(-1, -2) if by_column else whole[..., :length]

    out = {"i8": "i32", "tf32": "f32", "fp8 out": choose.choice(["f8E4M3FN", "f8E5M2"])}[kind]
    n = choose.choice([n, -(-n // step) * step])
    arrays = {
        "a": array(m, k, dtype, batch, choose.random() < 0.2),
        "b": array(k, n, dtype, (), choose.random() < 0.6),
        "out": array(m, n, out, batch, choose.random() < 0.2),
    }
    expected = arrays["a"].astype("d") @ arrays["b"].astype("d")
    if choose.random() < 0.4:
        shape = choose.choice([(n,), (*batch, 1, n), (*batch, m, n)])
        arrays["bias"] = numbers.integers(-9, 9, shape).astype("i4" if kind == "i8" else "f4")
        expected += arrays["bias"]
    activation = choose.choice([None, None, "relu"])
    expected = ACTIVATIONS[activation](expected)
    if out == "f8E4M3FN":
        expected = expected.clip(-448, 448)
    settings = {"target": target, "activation": activation}
    settings |= {"precision": "tf32"} if kind == "tf32" else {}
    return Case(arrays, settings, expected)
