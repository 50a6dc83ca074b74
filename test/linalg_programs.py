"""Writes `linalg` on tensors as front ends do, an op for each step; and blocks of real models."""

from itertools import count
from math import prod

import numpy as np

from lowdialect.dtypes import numpy_dtype


class Open(int):
    """A size that the text leaves as `?`."""


def spelled(shape, dtype):
    sizes = "".join(f"{'?' if isinstance(size, Open) else size}x" for size in shape)
    return f"tensor<{sizes}{dtype}>"


def _map(rank, indices):
    loops = ", ".join(f"d{n}" for n in range(rank))
    return f"affine_map<({loops}) -> ({', '.join(indices)})>"


def _combined(sizes, how):
    return (Open if any(isinstance(size, Open) for size in sizes) else int)(how(sizes))


class Tensor:
    def __init__(self, code, name, shape, dtype):
        self.code, self.name, self.shape, self.dtype = code, name, tuple(shape), dtype
        self.type = spelled(shape, dtype)
        self.rank = len(shape)
        self.is_float = "f" in dtype

    def _binary(self, name, other):
        name = f"arith.{name}{'f' if self.is_float else 'i'}"
        if isinstance(other, Tensor):
            return self.code.map(f"{name} %a0, %a1 : {self.dtype}", self.dtype, self, other)
        number = self.code.constant(other, self.dtype)
        return self.code.map(f"{name} %a0, {number} : {self.dtype}", self.dtype, self)

    def __add__(self, other):
        return self._binary("add", other)

    def __sub__(self, other):
        return self._binary("sub", other)

    def __mul__(self, other):
        return self._binary("mul", other)

    def __truediv__(self, other):
        return self._binary("div", other)

    def apply(self, name):
        return self.code.map(f"{name} %a0 : {self.dtype}", self.dtype, self)

    def to(self, dtype):
        if dtype == self.dtype:
            return self
        if self.is_float and "f" in dtype and "f32" not in (dtype, self.dtype):
            return self.to("f32").to(dtype)
        is_wider = numpy_dtype(dtype).itemsize > numpy_dtype(self.dtype).itemsize
        cast = {
            (True, True): "extf" if is_wider else "truncf",
            (True, False): "fptosi",
            (False, True): "uitofp" if self.dtype == "i1" else "sitofp",
            (False, False): "extui" if self.dtype == "i1" else "extsi" if is_wider else "trunci",
        }[self.is_float, "f" in dtype]
        return self.code.map(f"arith.{cast} %a0 : {self.dtype} to {dtype}", dtype, self)

    def compare(self, predicate, other):
        name = "cmpf" if self.is_float else "cmpi"
        return self.code.map(
            f"arith.{name} {predicate}, %a0, %a1 : {self.dtype}", "i1", self, other
        )

    def where(self, if_true, if_false):
        line = f"arith.select %a0, %a1, %a2 : {if_true.dtype}"
        return self.code.map(line, if_true.dtype, self, if_true, if_false)

    def size(self, axis):
        """As an `index`."""
        if not isinstance(self.shape[axis], Open):
            return self.code.constant(self.shape[axis], "index")
        return self.code.line(
            f"tensor.dim {self.name}, {self.code.constant(axis, 'index')} : {self.type}"
        )

    def sizes(self, axes=None):
        """For `Code.empty`."""
        return [(self, axis) for axis in (range(self.rank) if axes is None else axes)]

    def transposed(self, *order):
        out = self.code.empty(self.sizes(order), self.dtype)
        operands = f"ins({self.name} : {self.type}) outs({out.name} : {out.type})"
        text = f"linalg.transpose {operands} permutation = {list(order)}"
        return self.code.tensor(text, out.shape, self.dtype)

    @property
    def T(self):
        return self.transposed(*range(self.rank - 2), self.rank - 1, self.rank - 2)

    def joined(self, first, last):
        """With the axes from `first` to `last` as one."""
        groups = [[n] for n in range(self.rank)]
        groups[first : last + 1] = [list(range(first, last + 1))]
        shape = [_combined([self.shape[n] for n in group], prod) for group in groups]
        text = f"tensor.collapse_shape {self.name} {groups} : {self.type} into "
        return self.code.tensor(text + spelled(shape, self.dtype), shape, self.dtype)

    def cut(self, axis, *parts):
        """With one axis as several. Each part is a number, or a tensor and one of its axes."""
        sizes = [*self.sizes(range(axis)), *parts, *self.sizes(range(axis + 1, self.rank))]
        shape, names = self.code.resolved(sizes)
        groups = [[n + (len(parts) - 1) * (n > axis)] for n in range(self.rank)]
        groups[axis] = list(range(axis, axis + len(parts)))
        text = f"tensor.expand_shape {self.name} {groups} output_shape [{', '.join(names)}]"
        text += f" : {self.type} into {spelled(shape, self.dtype)}"
        return self.code.tensor(text, shape, self.dtype)

    def _window(self, axis, start, size, step):
        shape, names = self.code.resolved(
            [*self.sizes(range(axis)), size, *self.sizes()[axis + 1 :]]
        )
        starts = [start * (n == axis) for n in range(self.rank)]
        steps = [step if n == axis else 1 for n in range(self.rank)]
        return shape, f"{self.name}{starts} [{', '.join(names)}] {steps}"

    def sliced(self, axis, start, size, step=1):
        shape, window = self._window(axis, start, size, step)
        text = f"tensor.extract_slice {window} : {self.type} to {spelled(shape, self.dtype)}"
        return self.code.tensor(text, shape, self.dtype)

    def with_slice(self, axis, start, part, step=1):
        _, window = self._window(axis, start, part.shape[axis], step)
        text = f"tensor.insert_slice {part.name} into {window} : {part.type} into {self.type}"
        return self.code.tensor(text, self.shape, self.dtype)

    def beside(self, other, axis):
        shape = list(self.shape)
        shape[axis] = _combined([self.shape[axis], other.shape[axis]], sum)
        types = f"({self.type}, {other.type}) -> {spelled(shape, self.dtype)}"
        text = f"tensor.concat dim({axis}) {self.name}, {other.name} : {types}"
        return self.code.tensor(text, shape, self.dtype)

    def padded(self, low, high):
        shape = [_combined(sizes, sum) for sizes in zip(low, self.shape, high, strict=True)]
        places = ", ".join(f"%i{n}: index" for n in range(self.rank))
        body = f"^bb0({places}): tensor.yield {self.code.constant(1, self.dtype)} : {self.dtype}"
        text = f"tensor.pad {self.name} low{list(low)} high{list(high)} {{ {body} }}"
        return self.code.tensor(
            f"{text} : {self.type} to {spelled(shape, self.dtype)}", shape, self.dtype
        )

    def spread(self, axis, size):
        """Repeated along a new axis."""
        sizes = self.sizes()
        sizes.insert(axis, size)
        out = self.code.empty(sizes, self.dtype)
        operands = f"ins({self.name} : {self.type}) outs({out.name} : {out.type})"
        return self.code.tensor(
            f"linalg.broadcast {operands} dimensions = [{axis}]", out.shape, self.dtype
        )

    def reduced(self, combiner, first, axes, keep=False):
        loops = [f"d{n}" for n in range(self.rank)]
        kept = [n for n in range(self.rank) if keep or n not in axes]
        out = self.code.full([1 if n in axes else (self, n) for n in kept], first, self.dtype)
        indices = ["0" if n in axes else loops[n] for n in kept]
        line = f"arith.{combiner} %a0, %a1 : {self.dtype}"
        return self.code.generic(self.rank, [(self, loops), (out, indices)], [line], axes)

    def mean(self):
        return self.reduced("addf", 0, [self.rank - 1], keep=True) / self.shape[-1]

    def softmax(self):
        last = [self.rank - 1]
        powers = (self - self.reduced("maximumf", -np.inf, last, keep=True)).apply("math.exp")
        return powers / powers.reduced("addf", 0, last, keep=True)

    def __matmul__(self, other):
        """With one batch axis or none, added up in 32 bits."""
        wide = "f32" if self.is_float else "i32"
        sizes = [*self.sizes()[:-1], (other, other.rank - 1)]
        out = self.code.full(sizes, 0, wide)
        inputs = f"ins({self.name}, {other.name} : {self.type}, {other.type})"
        name = "linalg.batch_matmul" if self.rank == 3 else "linalg.matmul"
        text = f"{name} {inputs} outs({out.name} : {out.type}) -> {out.type}"
        product = self.code.tensor(text, out.shape, wide)
        return product.to(self.dtype) if self.is_float else product

    def rows(self, ids):
        """An embedding."""
        out = self.code.empty([*ids.sizes(), (self, 1)], self.dtype)
        loops = [f"d{n}" for n in range(out.rank)]
        lines = [
            f"arith.index_cast %a0 : {ids.dtype} to index",
            f"linalg.index {ids.rank} : index",
            f"tensor.extract {self.name}[%r0, %r1] : {self.type}",
        ]
        return self.code.generic(out.rank, [(ids, loops[:-1]), (out, loops)], lines)


class Code:
    def __init__(self):
        self.lines, self.arguments, self._numbers = [], [], count()

    def line(self, text):
        name = f"%v{next(self._numbers)}"
        self.lines.append(f"  {name} = {text}")
        return name

    def tensor(self, text, shape, dtype):
        return Tensor(self, self.line(text), shape, dtype)

    def argument(self, shape, dtype):
        self.arguments.append(Tensor(self, f"%arg{len(self.arguments)}", shape, dtype))
        return self.arguments[-1]

    def constant(self, number, dtype):
        if "f" in dtype and np.isinf(number):
            number = hex(np.array(number, numpy_dtype(dtype)).view(f"u{int(dtype[-2:]) // 8}"))
        elif "f" in dtype:
            number = f"{number:.9e}"
        return self.line(f"arith.constant {number} : {dtype}")

    def resolved(self, sizes):
        """The shape, and what an op's text has for each size."""
        shape = [size if isinstance(size, int) else size[0].shape[size[1]] for size in sizes]
        pairs = zip(sizes, shape, strict=True)
        return shape, [x[0].size(x[1]) if isinstance(n, Open) else str(n) for x, n in pairs]

    def empty(self, sizes, dtype):
        shape, names = self.resolved(sizes)
        operands = ", ".join(name for name in names if name.startswith("%"))
        return self.tensor(f"tensor.empty({operands}) : {spelled(shape, dtype)}", shape, dtype)

    def full(self, sizes, number, dtype):
        out = self.empty(sizes, dtype)
        operands = f"ins({self.constant(number, dtype)} : {dtype}) outs({out.name} : {out.type})"
        return self.tensor(f"linalg.fill {operands} -> {out.type}", out.shape, dtype)

    def generic(self, rank, operands, lines, reduced=()):
        """The last operand is the output. Line n defines `%rn`, and the last is yielded."""
        *inputs, out = (each for each, _ in operands)
        maps = ", ".join(_map(rank, indices) for _, indices in operands)
        kinds = ", ".join('"reduction"' if n in reduced else '"parallel"' for n in range(rank))
        text = f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} "
        if inputs:
            text += (
                f"ins({', '.join(x.name for x in inputs)} : {', '.join(x.type for x in inputs)}) "
            )
        elements = ", ".join(f"%a{n}: {x.dtype}" for n, x in enumerate((*inputs, out)))
        body = " ".join(f"%r{n} = {line}" for n, line in enumerate(lines))
        text += f"outs({out.name} : {out.type}) {{ ^bb0({elements}): {body} "
        text += f"linalg.yield %r{len(lines) - 1} : {out.dtype} }} -> {out.type}"
        return self.tensor(text, out.shape, out.dtype)

    def map(self, line, dtype, *inputs):
        """The inputs broadcast as in NumPy."""
        rank = max(each.rank for each in inputs)
        sizes = [
            max(
                ((x, axis) for x in inputs if (axis := n - rank + x.rank) >= 0),
                key=lambda pair: pair[0].shape[pair[1]],
            )
            for n in range(rank)
        ]
        out = self.empty(sizes, dtype)

        def indices(x):
            places = enumerate(x.shape, rank - x.rank)
            return [f"d{n}" if size == out.shape[n] else "0" for n, size in places]

        return self.generic(rank, [(x, indices(x)) for x in (*inputs, out)], [line])

    def positions(self, sizes, axis):
        out = self.empty(sizes, "i32")
        lines = [f"linalg.index {axis} : index", "arith.index_cast %r0 : index to i32"]
        return self.generic(out.rank, [(out, [f"d{n}" for n in range(out.rank)])], lines)

    def finished(self, *results):
        arguments = ", ".join(f"{each.name}: {each.type}" for each in self.arguments)
        types = ", ".join(each.type for each in results)
        end = f"  return {', '.join(each.name for each in results)} : {types}\n}}"
        return "\n".join([f"func.func @main({arguments}) -> ({types}) {{", *self.lines, end])

    def inputs(self, seed=0):
        """A matrix is scaled as weights are."""
        random = np.random.default_rng(seed)

        def array(like):
            if not like.is_float:
                return random.integers(0, 2 if like.dtype == "i1" else 4, like.shape)
            scale = like.shape[-1] ** -0.5 if like.rank == 2 else 1
            return random.uniform(-1.5, 1.5, like.shape) * scale

        return [np.asarray(array(x)).astype(numpy_dtype(x.dtype)) for x in self.arguments]


def _linear(x, width, has_bias=False):
    y = x.joined(0, 1) @ x.code.argument((width, x.shape[-1]), x.dtype).T
    y = y.cut(0, *x.sizes((0, 1)))
    return y + x.code.argument((width,), x.dtype) if has_bias else y


def _heads(x, count):
    return x.cut(2, count, x.shape[2] // count).transposed(0, 2, 1, 3)


def _attention(q, k, v, mask):
    scores = (q.joined(0, 1) @ k.joined(0, 1).T).cut(0, *q.sizes((0, 1))) * q.shape[3] ** -0.5
    weights = mask(scores).to("f32").softmax().to(q.dtype)
    out = (weights.joined(0, 1) @ v.joined(0, 1)).cut(0, *q.sizes((0, 1)))
    return out.transposed(0, 2, 1, 3).joined(2, 3)


def _causal(scores):
    code, sizes = scores.code, scores.sizes((2, 3))
    is_seen = code.positions(sizes, 1).compare("sle", code.positions(sizes, 0))
    fills = (code.full(sizes, number, scores.dtype) for number in (0, -np.inf))
    return scores + is_seen.where(*fills)


def _rms_norm(x):
    wide = x.to("f32")
    normed = wide * ((wide * wide).mean() + 1e-5).apply("math.rsqrt")
    return normed.to(x.dtype) * x.code.argument(x.shape[-1:], x.dtype)


def _layer_norm(x):
    centred = (wide := x.to("f32")) - wide.mean()
    normed = (centred * ((centred * centred).mean() + 1e-5).apply("math.rsqrt")).to(x.dtype)
    return normed * x.code.argument(x.shape[-1:], x.dtype) + x.code.argument(x.shape[-1:], x.dtype)


def llama_block(batch, length, heads, key_heads, head_dim, hidden, dtype="bf16"):
    code = Code()
    x = code.argument((batch, length, heads * head_dim), dtype)
    cos, sin = (code.argument((1, 1, length, head_dim), dtype) for _ in range(2))
    half = head_dim // 2

    def rotated(y):
        turned = y.sliced(3, half, half).apply("arith.negf").beside(y.sliced(3, 0, half), 3)
        return y * cos + turned * sin

    normed = _rms_norm(x)
    q, k, v = (_heads(_linear(normed, n * head_dim), n) for n in (heads, key_heads, key_heads))
    k, v = (y.spread(2, heads // key_heads).joined(1, 2) for y in (rotated(k), v))
    x = x + _linear(_attention(rotated(q), k, v, _causal), x.shape[2])
    normed = _rms_norm(x)
    gate = _linear(normed, hidden)
    gated = gate / (gate.apply("arith.negf").apply("math.exp") + 1) * _linear(normed, hidden)
    return code, code.finished(x + _linear(gated, x.shape[2]))


def bert_block(batch, length, heads, head_dim, hidden, dtype="bf16"):
    code = Code()
    x = code.argument((batch, length, width := heads * head_dim), dtype)
    padding = code.argument((batch, 1, 1, length), dtype)
    q, k, v = (_heads(_linear(x, width, True), heads) for _ in range(3))
    x = _layer_norm(x + _linear(_attention(q, k, v, lambda scores: scores + padding), width, True))
    wide = _linear(x, hidden, True)
    gelu = wide * 0.5 * ((wide * 0.5**0.5).apply("math.erf") + 1)
    return code, code.finished(_layer_norm(x + _linear(gelu, width, True)))
