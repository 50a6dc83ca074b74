"""Seeded random `linalg` functions, and a quick way to run the kernels that a function is cut into.

`python test/random_linalg.py FIRST STOP [TARGET]` tries more seeds than the tests do.
"""

import itertools
import random
import sys

import numpy as np
from xdsl.ir import Block

import lowtools
from linalg_programs import Code, Open
from lowdialect.compat.constants import elements_of
from lowdialect.dtypes import numpy_dtype
from lowdialect.formulas import evaluate_formula
from lowdialect.sim.evaluator.function import evaluate
from lowdialect.sim.evaluator.tiles import evaluate_kernel
from lowdialect.tile.control import grid_of
from lowpasses.frontend.layer import Layer
from lowpasses.frontend.programs import tile_program
from lowtools.text import parse, verify

SIZES = (1, 2, 3, 4, 6, 8, 8, 16, 24)
SMOOTH = ("math.tanh", "math.absf", "arith.negf", "math.sin", "math.erf", "math.atan")


def source_function(source):
    module = parse(source)
    verify(module)
    return next(op for op in module.walk() if op.name == "func.func")


def run_layer(layer, arguments):
    """Its kernels as tile programs, in NumPy. Memory that nothing has written holds NaN."""
    shapes = [each.shape for each in arguments]
    strides = [[step // each.itemsize for step in each.strides] for each in arguments]

    def numbers(*sizes):
        return [evaluate_formula(str(size), shapes, strides) for size in sizes]

    held = dict(zip(layer.arguments, arguments, strict=True))
    for buffer in layer.buffers[len(arguments) :]:
        dtype = numpy_dtype(buffer.dtype)
        if buffer.data is not None:
            held[buffer] = elements_of(None, buffer.data)
        elif buffer.base is None:
            poison = np.nan if "f" in buffer.dtype else 99
            held[buffer] = np.full(numbers(*buffer.shape), poison, dtype)
        else:
            offset, *steps = (n * dtype.itemsize for n in numbers(buffer.offset, *buffer.strides))
            memory = held[buffer.base].reshape(-1).view("u1")
            held[buffer] = np.ndarray(numbers(*buffer.shape), dtype, memory, offset, steps)
    for kernel in layer.kernels:
        function = tile_program(layer, kernel, Block(arg_types=[x.type for x in layer.buffers]))
        verify(function)
        steps = grid_of(function).sizes(itertools.repeat(16))
        evaluate_kernel(function, [held[buffer] for buffer in layer.buffers], steps)
    return [held[buffer] for buffer in layer.returned]


def assert_agrees(function, arguments, run, tolerance):
    """`run` takes the arguments, and gives the results. Errors count from an array's largest."""
    ours, theirs = ([each.copy() for each in arguments] for _ in range(2))
    results = run(*ours)
    results = (
        list(results) if isinstance(results, list | tuple) else [results] * (results is not None)
    )
    for got, expected in zip(ours + results, theirs + evaluate(function, theirs), strict=True):
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
        expected = expected.astype("f8")
        scale = max(np.abs(expected[np.isfinite(expected)]).max(initial=0), 1)
        np.testing.assert_allclose(got.astype("f8"), expected, rtol=0, atol=tolerance * scale)


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.code = Code()
        self.dtype = self.random.choice(["f32", "f16"])
        self.open_share = self.random.choice([0, 0, 0.4])
        self.values = [self.fresh([self.size() for _ in range(self.random.randint(1, 3))])]

    def size(self):
        size = self.random.choice(SIZES)
        return Open(size) if size > 1 and self.random.random() < self.open_share else size

    def fresh(self, shape):
        return self.code.argument(shape, self.dtype)

    def like(self, x, shape=None):
        """An earlier value of this shape, or a new argument."""
        shape = x.shape if shape is None else tuple(shape)
        same = [
            each
            for each in self.values
            if each is not x and [(n, type(n)) for n in each.shape] == [(n, type(n)) for n in shape]
        ]
        return (
            self.random.choice(same) if same and self.random.random() < 0.8 else self.fresh(shape)
        )

    def static_axis(self, x, least=1):
        axes = [n for n, size in enumerate(x.shape) if size >= least and not isinstance(size, Open)]
        return self.random.choice(axes) if axes else None

    def unary(self, x):
        return x.apply(self.random.choice(SMOOTH))

    def binary(self, x):
        shape = [size if self.random.random() < 0.8 else 1 for size in x.shape]
        other = self.like(x, shape[self.random.choice([0, 0, 1]) :])
        return self.random.choice([x.__add__, x.__mul__, x.__sub__])(other)

    def transpose(self, x):
        return x.transposed(*self.random.sample(range(x.rank), x.rank)) if x.rank else x

    def collapse(self, x):
        first = self.random.randrange(max(x.rank - 1, 1))
        return x.joined(first, first + 1) if x.rank > 1 else x

    def expand(self, x):
        if (axis := self.static_axis(x)) is None or x.rank > 3:
            return x
        part = self.random.choice([n for n in range(1, 9) if x.shape[axis] % n == 0])
        return x.cut(axis, part, x.shape[axis] // part)

    def window(self, size):
        step = self.random.choice([1, 1, 1, 2])
        start = self.random.randrange(size)
        return start, self.random.randint(1, (size - start - 1) // step + 1), step

    def slice(self, x):
        axis = self.static_axis(x, 2)
        return x if axis is None else x.sliced(axis, *self.window(x.shape[axis]))

    def insert(self, x):
        if (axis := self.static_axis(x, 2)) is None or any(isinstance(n, Open) for n in x.shape):
            return x
        start, size, step = self.window(x.shape[axis])
        return x.with_slice(axis, start, self.unary(self.like(x).sliced(axis, 0, size)), step)

    def concat(self, x):
        return x.beside(self.like(x), self.random.randrange(x.rank)) if x.rank else x

    def rotate(self, x):
        axis = self.static_axis(x, 2)
        if axis is None or (half := x.shape[axis] // 2) * 2 != x.shape[axis]:
            return x
        return x.sliced(axis, half, half).beside(x.sliced(axis, 0, half), axis) * x

    def pad(self, x):
        low, high = ([self.random.choice([0, 0, 1]) for _ in x.shape] for _ in range(2))
        return x.padded(low, high) if x.rank else x

    def broadcast(self, x):
        return x.spread(self.random.randint(0, x.rank), 3) if x.rank < 4 else x

    def reduce(self, x):
        if not x.rank:
            return x
        axes = sorted(self.random.sample(range(x.rank), self.random.randint(1, min(x.rank, 2))))
        combiner, first = self.random.choice(
            [("addf", 0), ("addf", 1), ("maximumf", -np.inf), ("minnumf", 0.5), ("mulf", 1)]
        )
        x = x.apply("math.tanh") if combiner == "mulf" else x
        keep = self.random.random() < 0.6
        total = x.reduced(combiner, first, axes, keep)
        return x - total if keep and self.random.random() < 0.7 else total

    def softmax(self, x):
        return x.softmax() if x.rank else x

    def matmul(self, x):
        if x.rank not in (2, 3):
            return x
        width = self.random.choice([self.size(), x.shape[-2]])
        first, second = (
            x @ self.like(x, [*x.shape[:-2], width, x.shape[-1]]).T,
            x @ self.like(x, [*x.shape[:-2], x.shape[-1], width]),
        )
        return self.random.choice([first, second, first * second]).apply("math.tanh")

    def attention(self, x):
        if x.rank not in (2, 3):
            return x
        keys, values = (self.like(x, [*x.shape[:-2], 16, x.shape[-1]]) for _ in range(2))
        return self.mask((x @ keys.T) * 0.25, -np.inf).softmax() @ values

    def mask(self, x, fill=0):
        if x.rank < 2:
            return x
        sizes = x.sizes([x.rank - 2, x.rank - 1])
        rows, columns = (self.code.positions(sizes, axis) for axis in range(2))
        is_kept = columns.compare("sle", rows + self.random.choice([0, 0, 3]))
        return is_kept.where(x, self.code.full(sizes, fill, x.dtype))

    def integers(self, x):
        first, second = (self.code.argument(x.shape[-1:], "i8") for _ in range(2))
        whole = (first * 77 - second).to("i32") * 3
        return x + whole.to(x.dtype) * (1 / 256)

    def gather(self, x):
        if x.rank != 2 or x.shape[0] < 4:
            return x
        return x.rows(self.code.argument([self.size()], self.random.choice(["i32", "i64"])))

    STEPS = (
        *(unary, binary, binary, binary, transpose, transpose, collapse, expand, slice, insert),
        *(concat, rotate, pad, broadcast, reduce, reduce, softmax, matmul, matmul, matmul),
        *(attention, mask, integers, gather),
    )

    def source(self, most_steps):
        for _ in range(self.random.randint(2, most_steps)):
            x = self.random.choice([*self.values, *self.values[-1:] * 6])
            if np.prod((y := self.random.choice(self.STEPS)(self, x)).shape) <= 2048:
                self.values.append(y)
        others = self.random.sample(self.values, self.random.randint(0, min(len(self.values), 2)))
        return self.code.finished(self.values[-1] * 0.5, *others)


def check(seed, target=None, most_steps=8):
    """In the simulator, if there is a target. Gives the kinds of the kernels."""
    generator = Generator(seed)
    source = generator.source(most_steps)
    function = source_function(source)
    layer = Layer(function)
    run = (
        lowtools.compile(source, target=target, align=1)
        if target
        else lambda *x: run_layer(layer, x)
    )
    tolerance = 2e-2 if generator.dtype == "f16" else 1e-4
    assert_agrees(function, generator.code.inputs(seed), run, tolerance)
    return [kernel.form.kind for kernel in layer.kernels]


if __name__ == "__main__":
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        try:
            check(seed, *sys.argv[3:4])
        except Exception as error:
            print(seed, type(error).__name__, " ".join(str(error).split())[:200], flush=True)
