"""Random tile programs, each with inputs at ragged sizes.

    program = generate(seed)
    program.check(lowtools.compile(program.text, target="sm_90a", align=program.align))

A program grows from its stores backwards: asked for a tile of some shape, the writer picks a way to
make one. Three rules let any correct kernel agree with the evaluator:

- Values stay near 1, and only integers are compared, so a rounding error stays small.
- Work items write apart, or by atomic adds.
- A span whose step is left to the planner is only ever summed or maximised over as a whole, so the
  results do not depend on the plan.
"""

import random
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from math import gcd, sqrt
from string import ascii_letters
from typing import NamedTuple, get_args

import ml_dtypes
import numpy as np

from lowdialect.dtypes import FNUZ_FLOATS, OCP_FLOATS, numpy_dtype
from lowdialect.errors import Error
from lowdialect.sim.evaluator.tiles import evaluate_kernel
from lowdialect.targets.chips import target_named
from lowdialect.tile.control import GridOp
from lowdialect.tile.decisions import Schedule, Strategy
from lowpasses.plan.options import Options
from lowpasses.plan.planner import Subject, rank_plans
from lowtools.text import parse, verify
from products import aligned

FEATURES = (
    *("transposed load", "gather", "shifted load", "scalar load", "fp8", "i8", "odd side"),
    *("dot", "f32 dot", "computed operand", "carried operand", "reduction", "column reduction"),
    *("map", "mask", "number", "integers", "transpose", "slice", "repeat", "extract"),
    *("accumulating loop", "recurrence", "data bound", "causal bound", "branch"),
    *("store in loop", "store in branch", "scatter", "atomic", "read back", "unaligned"),
)
"""What a program may have beyond a grid, plain loads and a store."""

_F32_NOISE = 2.0**-14
_FP8_SUM_NOISE = 2.0**-10
"""A GPU's matrix units keep fewer bits when they add products of fp8."""
_DEEPEST_NESTING = 2
_SELDOM_ACCEPTED = ("cluster", "alternate", "split_k", "schedule")
_COMBINE = {"add": "arith.addf", "max": "arith.maximumf", "min": "arith.minimumf"}


@dataclass(frozen=True)
class Program:
    text: str
    inputs: dict
    """Arrays and numbers by name, in the function's order. They are never changed."""
    features: frozenset
    noise: float
    """The error that a result may have, as a share of the array's largest element, or of 1."""

    @property
    def align(self):
        """The option of `low-compile` that the arrays meet."""
        return tuple(map(_alignment, self.inputs.values()))

    def for_target(self, target):
        """With the encoding of fp8 that the target multiplies."""
        if getattr(target_named(target), "fp8_types", ()) != FNUZ_FLOATS:
            return self
        text = self.text
        inputs = dict(self.inputs)
        for old, new in zip(OCP_FLOATS, FNUZ_FLOATS, strict=True):
            text = text.replace(old, new)
            for name, array in inputs.items():
                if isinstance(array, np.ndarray) and array.dtype == numpy_dtype(old):
                    inputs[name] = _copy(array).view(numpy_dtype(new))
                    inputs[name][...] = array.astype("f4")
        return replace(self, text=text, inputs=inputs)

    def arguments(self):
        return [_copy(each) for each in self.inputs.values()]

    def evaluate(self, *arguments, steps=None):
        module = parse(self.text, "<random>")
        verify(module)
        evaluate_kernel(module.body.block.first_op, arguments, steps)

    def check(self, run):
        """`run` takes the arguments, and must leave in them what the evaluator does."""
        expected = self.arguments()
        self.evaluate(*expected)
        found = self.arguments()
        run(*found)
        for name, got, wanted in zip(self.inputs, found, expected, strict=True):
            if not isinstance(got, np.ndarray) or got.dtype.kind in "iub":
                np.testing.assert_array_equal(got, wanted, err_msg=name)
                continue
            rtol = float(ml_dtypes.finfo(got.dtype).eps)
            atol = self.noise * np.abs(wanted.astype("f8")).max(initial=1)
            np.testing.assert_allclose(
                got.astype("f8"), wanted.astype("f8"), rtol, atol, err_msg=name
            )


def generate(seed, without=(), size=None):
    """`without` names `FEATURES` to leave out. `size` is about how many ops compute on tiles."""
    assert set(without) <= set(FEATURES), f"unknown features {set(without) - set(FEATURES)}"
    return _Programs(seed, without, size).program()


def for_tensor_memory(seed):
    """Products whose operands TMA can load, in the sums that tensor memory has special ways for."""
    without = ("unaligned", "f32 dot", "gather", "shifted load")
    return _Accumulations(seed, without, 1 + seed % 4).program()


def with_options(seed, target):
    """A program, and up to three options of `low-compile` that the planner accepts for it.

    Many options need a plain product, so half the programs are one.
    """
    draw = random.Random(f"options {seed}")
    without = draw.choice([(), ("gather", "shifted load", "unaligned", "computed operand")])
    is_product = draw.random() < 0.5
    program = _Products(seed, without, 1).program() if is_product else generate(seed, without)
    program = program.for_target(target)
    choices = _option_choices(target_named(target))
    options = {}
    names = draw.sample(list(choices), len(choices))
    for name in sorted(names, key=lambda name: is_product and name not in _SELDOM_ACCEPTED):
        more = options | {name: draw.choice(choices[name])}
        if len(more) <= 3 and _is_planned(program, target, more):
            options = more
    return program, options


def _option_choices(target):
    choices = {
        "strategy": get_args(Strategy),
        "swap": [True],
        "stages": [1, 2, 3, 4],
        "structure": target.structures,
        "schedule": [*get_args(Schedule), "dynamic", "stream_k"],
        "warps": [(1, 1), (2, 1), (3, 1), (1, 4), (2, 2), (4, 1), (4, 2), (8, 1)],
        "split_k": [2, 3],
        "compute_units": [2, 3, 4],  # So that a block takes several work items.
    }
    if "warp_specialized" in target.structures:
        choices |= {"cluster": [(2, 1, 1), (1, 2, 1), (2, 2, 1)], "alternate": [True]}
    return choices


def _is_planned(program, target, options):
    grid = next(op for op in parse(program.text, "<random>").walk() if isinstance(op, GridOp))
    try:
        rank_plans(Subject(grid.function, program.align), target_named(target), Options(**options))
    except Error:
        return False
    return True


def _alignment(argument):
    if not isinstance(argument, np.ndarray) or not argument.ndim:
        return 16
    return gcd(16, *argument.strides[:-1], argument.shape[-1] * argument.itemsize)


def _copy(argument):
    if not isinstance(argument, np.ndarray):
        return argument
    copy = aligned(argument.shape, argument.dtype)
    copy[...] = argument
    return copy


class Axis(NamedTuple):
    """One axis of tiles, and of the arrays that they are loaded from."""

    name: str | int
    """A loop's span, or a constant size. It is empty for an index."""
    subscript: str
    letter: str
    size: int
    step: int | None = None


UNIT = Axis(1, "", "", 1)


class Tile(NamedTuple):
    name: str
    rows: Axis
    cols: Axis
    dtype: str

    @property
    def type(self):
        return f"!tile.tile<{self.rows.name} x {self.cols.name} x {self.dtype}>"


class _Writer:
    """Writes ops, and makes the arguments that they name."""

    def __init__(self, seed, without):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.without = set(without)
        self.features = set()
        self.noise = _F32_NOISE
        self.inputs = {}
        self.declared = []
        self.preamble = []
        self.lines = []
        self.scopes = [[]]
        """The tiles that each open region has made, which may be used again."""
        self._names = count()
        self._letters = (letter for letter in ascii_letters if letter not in "mn")
        self._constants = {}
        self._sides = {}
        self._static = set()
        self.multiple = 1 if self.maybe("unaligned", 0.3) else 16

    # Choices.

    def maybe(self, feature, chance):
        if feature in self.without or self.random.random() >= chance:
            return False
        self.features.add(feature)
        return True

    def pick(self, *ways):
        """One of the (feature, weight, choice) whose feature is allowed. "" always is."""
        allowed = [way for way in ways if way[0] not in self.without and way[1]]
        ((feature, _, choice),) = self.random.choices(allowed, [way[1] for way in allowed])
        self.features |= {feature} - {""}
        return choice

    # Text.

    def fresh(self):
        return f"%v{next(self._names)}"

    def write(self, line):
        self.lines.append("  " * len(self.scopes) + line)

    def op(self, text):
        self.write(f"{(name := self.fresh())} = {text}")
        return name

    def tile(self, text, rows, cols, dtype):
        tile = Tile(self.fresh(), rows, cols, dtype)
        self.write(f"{tile.name} = {text} : {tile.type}")
        return tile

    @contextmanager
    def region(self, head):
        self.write(f"{head} {{")
        self.scopes.append([])
        yield
        self.scopes.pop()
        self.write("}")

    def constant(self, value):
        """Written before the grid, so that every region can use it."""
        if value not in self._constants:
            self._constants[value] = name = f"%c{value}".replace("-", "_")
            self.preamble.append(f"  {name} = arith.constant {value} : index")
        return self._constants[value]

    def map(self, dtype, operands, *steps):
        """`steps` name the operands %0, %1, ..., and each earlier step by the next number.

        An operand is a tile, or the name and the element type of a scalar.
        """
        tiles = [each for each in operands if isinstance(each, Tile)]
        rows = next((each.rows for each in tiles if each.rows != UNIT), UNIT)
        cols = next((each.cols for each in tiles if each.cols != UNIT), UNIT)
        result = Tile(self.fresh(), rows, cols, dtype)
        names = ", ".join(each[0] for each in operands)
        taken = ", ".join(f"%{n}: {each[-1]}" for n, each in enumerate(operands))
        body = [f"^bb0({taken}):"]
        body += [f"%{n} = {step}" for n, step in enumerate(steps, len(operands))]
        body += [f"tile.yield %{len(operands) + len(steps) - 1} : {dtype}"]
        with self.region(f"{result.name} = tile.map {names} : {result.type}"):
            for line in body:
                self.write(line.replace("%", "%e"))
        return result

    def transposed(self, tile):
        return self.tile(f"tile.transpose {tile.name}", tile.cols, tile.rows, tile.dtype)

    def scaled(self, tile, factor):
        return self.map(
            "f32", [tile], f"arith.constant {factor:e} : f32", "arith.mulf %0, %1 : f32"
        )

    def widened(self, tile):
        """An f32 tile of values near 1."""
        if tile.dtype.startswith("i"):
            return self.map("f32", [tile], f"arith.sitofp %0 : {tile.dtype} to f32")
        if tile.dtype == "f32":
            return tile
        return self.map("f32", [tile], f"arith.extf %0 : {tile.dtype} to f32")

    # Axes and arguments.

    def axis(self, name, subscript, size, step=None):
        letter = name if name in ("m", "n") else next(self._letters)
        if isinstance(name, int) or self.random.random() < 0.3:
            self._static.add(letter)
        return Axis(name, subscript, letter, size, step)

    def span(self, name):
        """The axis of a new loop, whose arrays end in the middle of a step."""
        size = self.random.randrange(16, 150, self.multiple)
        return self.axis(name, f"%{name}", size, self.random.choice([None, None, None, 32, 64]))

    def side(self, size=None):
        """An axis of constant size."""
        if size is None:
            size = self.pick(("", 9, self.random.choice([16, 32, 64, 64])), ("odd side", 1, 48))
        if size not in self._sides:
            self._sides[size] = self.axis(size, f"%all{size}", size)
            start = self.constant(0)
            self.preamble.append(f"  %all{size} = tile.range {start} : !tile.span<{size}>")
        return self._sides[size]

    def argument(self, stem, value, type, letters=""):
        name = f"{stem}{len(self.inputs)}"
        self.inputs[name] = value
        self.declared.append((f"%{name}: {type}", f'"{letters}"'))
        return f"%{name}"

    def array(self, stem, axes, dtype, values=None):
        shape = [axis.size for axis in axes]
        array = aligned(shape, numpy_dtype(dtype))
        if values is not None:
            array[...] = values
        elif array.dtype.kind in "iub":
            array[...] = self.numbers.integers(-2 * (array.dtype.kind == "i"), 3, shape)
        else:
            array[...] = self.numbers.uniform(-1, 1, shape)
        sizes = "".join(f"{a.size if a.letter in self._static else '?'}x" for a in axes)
        letters = "".join(axis.letter for axis in axes)
        return self.argument(stem, array, f"memref<{sizes}{dtype}>", letters)

    def extent(self, axis):
        """The size of an axis: of an array that is made only to tell it, or as a number."""
        if self.maybe("number", 0.2):
            return self.argument("size", axis.size, "index")
        return self.op(f"tile.dim {self.array('like', [axis], 'f32')} {{axis = 0}} : index")


class _Values(_Writer):
    """Makes tiles and indices of a shape that is asked for."""

    def __init__(self, seed, without, size):
        super().__init__(seed, without)
        self.budget = size or self.random.randint(3, 10)
        self.batch = []
        """The grid's axis that is an index, if it has one."""
        self.spans = []
        """The grid's other axes."""

    @property
    def can_nest(self):
        return len(self.scopes) < 2 + _DEEPEST_NESTING  # The function and the grid are two.

    # Loads and indices.

    def load(self, rows, cols, dtype):
        if rows != UNIT and (cols == UNIT or self.maybe("transposed load", 0.3)):
            return self.transposed(self._load(cols, rows, dtype))
        return self._load(rows, cols, dtype)

    def _load(self, rows, cols, dtype):
        tiled = [axis for axis in (rows, cols) if axis != UNIT]
        axes = self.batch * self.random.randint(0, 1) + tiled
        subscripts = [axis.subscript for axis in axes]
        if tiled and self.maybe("gather", 0.12):
            at = self.random.choice([-len(tiled), -len(tiled), -1])
            ids = self.numbers.integers(-2, axes[at].size + 2, axes[at].size)
            subscripts[at] = self.ids_from(axes[at], ids)
        elif tiled and self.maybe("shifted load", 0.1):
            at = self.random.choice([-len(tiled), -1])
            start = self.op(f"tile.start {subscripts[at]} : index")
            moved = self.op(f"arith.addi {start}, {self.index(-9, 9)} : index")
            subscripts[at] = self.op(f"tile.range {moved} : !tile.span<{axes[at].name}>")
        element = dtype if dtype != "i32" else self.random.choice(["i32", "i32", "i16", "ui8"])
        array = self.array("x", axes, element)
        return self.tile(f"tile.load {array}[{', '.join(subscripts)}]", rows, cols, dtype)

    def ids_from(self, axis, values):
        array = self.array("ids", [axis], self.random.choice(["i32", "i64"]), values)
        return self.tile(f"tile.load {array}[{axis.subscript}]", UNIT, axis, "i32").name

    def index(self, least, most):
        """An integer in that range, mostly one that is known only at run time."""
        way = self.pick(("", 1, "constant"), ("number", 2, "number"), ("scalar load", 5, "load"))
        if self.maybe("extract", 0.12):
            side = self.side(16)
            row = self.ids_from(side, self.numbers.integers(least, most + 1, 16))
            top = self.tile(f'tile.reduce {row} {{kind = "max", axis = 1}}', UNIT, UNIT, "i32")
            return self.op(f"tile.extract {top.name} : index")
        if way == "constant":
            return self.constant(self.random.randint(least, most))
        if way == "number":
            return self.argument("number", self.random.randint(least, most), "index")
        values = self.numbers.integers(least, most + 1, [axis.size for axis in self.batch])
        array = self.array("table", self.batch, self.random.choice(["i32", "i64", "i16"]), values)
        return self.op(f"tile.load {array}[{''.join(x.subscript for x in self.batch)}] : index")

    def condition(self):
        relation = self.random.choice(["slt", "sge", "ne"])
        return self.op(f"arith.cmpi {relation}, {self.index(0, 3)}, {self.constant(2)} : index")

    def positions(self, axis):
        """The row of a span's indices."""
        iota = self.tile("tile.iota", UNIT, axis, "i32")
        start = self.op(f"tile.start {axis.subscript} : index")
        return self.map("i32", [iota, (start, "i32")], "arith.addi %0, %1 : i32")

    def integers(self, rows, cols):
        """Small ones, from signed arithmetic."""
        loaded = [self.load(rows, cols, "i32"), self.load(*self.part(rows, cols), "i32")]
        first = self.random.choice(["addi", "subi", "muli", "xori", "andi", "maxsi"])
        second = self.random.choice(["floordivsi", "remsi", "shrsi", "minsi"])
        steps = f"arith.{first} %0, %1 : i32", "arith.constant 2 : i32"
        return self.map("i32", loaded, *steps, f"arith.{second} %2, %3 : i32")

    def part(self, rows, cols):
        """A shape that broadcasts to this one."""
        shapes = [(rows, cols), (rows, UNIT), (UNIT, cols), (UNIT, UNIT)]
        return self.random.choices(shapes, [4, 3, 3, 1])[0]

    # Tiles of f32.

    def value(self, rows, cols):
        made = [x for scope in self.scopes for x in scope if (x.rows, x.cols) == (rows, cols)]
        if made and self.random.random() < 0.3:
            return self.random.choice(made)
        self.budget -= 1
        make = self._way(rows, cols) if self.budget >= 0 else self.loaded
        tile = make(rows, cols)
        self.scopes[-1].append(tile)
        return tile

    def _way(self, rows, cols):
        is_matrix = UNIT not in (rows, cols)
        is_small = isinstance(cols.name, int) and 1 < cols.size <= 64
        can_sum = "dot" if is_matrix else "reduction" if cols == UNIT else "column reduction"
        return self.pick(
            ("", 1, self.loaded),
            ("map", 2, self.unary),
            ("map", 5, self.binary),
            ("number", 1, self.times_number),
            ("mask", 2 * is_matrix, self.masked),
            ("integers", 1, lambda *shape: self.widened(self.integers(*shape))),
            ("transpose", 1, lambda *shape: self.transposed(self.value(*shape[::-1]))),
            ("slice", 2 * is_small, self.sliced),
            ("repeat", is_small and cols.size >= 32, self.repeated),
            (can_sum, 5 if is_matrix else 9, self.summed),
            ("recurrence", 2 * self.can_nest, self.recurrence),
            ("branch", 1.5 * self.can_nest, self.branched),
        )

    def loaded(self, rows, cols):
        plain = self.random.choice(["f32", "f16", "bf16"])
        dtype = self.pick(("", 12, plain), ("fp8", 1, "f8E4M3FN"), ("i8", 1, "i8"))
        return self.widened(self.load(rows, cols, dtype))

    def unary(self, rows, cols):
        above_one = ("math.absf %0 : f32", "arith.constant 1.0 : f32", "arith.addf %1, %2 : f32")
        below_zero = ("math.absf %0 : f32", "arith.negf %1 : f32")
        steps = self.random.choice(
            [
                *([f"{name} %0 : f32"] for name in ("math.tanh", "math.erf", "arith.negf")),
                *([*below_zero, f"math.{name} %2 : f32"] for name in ("exp", "exp2")),
                *([*above_one, f"math.{name} %3 : f32"] for name in ("log", "sqrt", "rsqrt")),
                [*above_one, "arith.divf %0, %3 : f32"],
            ]
        )
        return self.map("f32", [self.value(rows, cols)], *steps)

    def binary(self, rows, cols):
        operands = [self.value(rows, cols), self.value(*self.part(rows, cols))]
        self.random.shuffle(operands)
        name = self.random.choice(["addf", "addf", "subf", "mulf", "maximumf", "minimumf"])
        return self.map("f32", operands, f"arith.{name} %0, %1 : f32")

    def times_number(self, rows, cols):
        scale = self.argument("scale", self.random.choice([-0.75, 0.375, 1.25]), "f32")
        return self.map("f32", [self.value(rows, cols), (scale, "f32")], "arith.mulf %0, %1 : f32")

    def masked(self, rows, cols):
        """As a causal mask does."""
        ids = [self.transposed(self.positions(rows)), self.positions(cols)]
        relation = self.random.choice(["sle", "sge", "slt", "ne"])
        steps = f"arith.cmpi {relation}, %0, %1 : i32", "arith.constant -0.5 : f32"
        operands = [*ids, self.value(rows, cols)]
        return self.map("f32", operands, *steps, "arith.select %3, %2, %4 : f32")

    def sliced(self, rows, cols):
        whole = self.value(rows, self.side(2 * cols.size))
        origin = self.random.choice([0, cols.size, cols.size, 8])
        return self.tile(f"tile.slice {whole.name} {{origin = [0, {origin}]}}", rows, cols, "f32")

    def repeated(self, rows, cols):
        half = self.value(rows, self.side(cols.size // 2))
        return self.tile(f"tile.repeat {half.name}", rows, cols, "f32")

    def branched(self, rows, cols):
        result = Tile(self.fresh(), rows, cols, "f32")
        for head in (f"{result.name} = scf.if {self.condition()} -> ({result.type})", "else"):
            with self.region(head):
                self.write(f"scf.yield {self.value(rows, cols).name} : {result.type}")
        return result

    # Products and reductions.

    def summed(self, rows, cols):
        """A product, or for a vector a reduction: along a constant side, or in a loop."""
        kind = "add" if UNIT not in (rows, cols) else self.random.choice(list(_COMBINE))
        dtype = self.factor_type() if UNIT not in (rows, cols) else "f32"
        if self.can_nest and self.maybe("accumulating loop", 0.55):
            return self.accumulated(rows, cols, dtype, kind)
        inner = self.side()
        has_addend = dtype != "i8" and self.random.random() < 0.25
        first = self.value(rows, cols) if has_addend else None
        return self.normalised(self.term(rows, inner, cols, dtype, kind, first), inner, kind)

    def accumulated(self, rows, cols, dtype, kind):
        total = "i32" if dtype == "i8" else "f32"
        value = {"add": 0 if total == "i32" else 0.0, "max": -1.0, "min": 1.0}[kind]
        first = self.tile(f"tile.full {{value = {value}}}", rows, cols, total)
        inner = self.span(f"k{self.fresh()[2:]}")
        with self.span_loop(inner, [first]) as ((acc,), (result,)):
            more = self.term(rows, inner, cols, dtype, kind, acc)
            self.write(f"tile.yield {more.name} : {more.type}")
        return self.normalised(result, inner, kind)

    def normalised(self, result, inner, kind):
        if kind != "add":
            return result
        return self.scaled(self.widened(result), 1 / sqrt(inner.size))

    def factor_type(self):
        half = self.random.choice(["f16", "bf16"])
        fp8 = self.random.choice(["f8E4M3FN", "f8E5M2"])
        dtype = self.pick(("", 8, half), ("f32 dot", 1, "f32"), ("fp8", 1, fp8), ("i8", 1, "i8"))
        if dtype == fp8:
            self.noise = max(self.noise, _FP8_SUM_NOISE)
        return dtype

    def term(self, rows, inner, cols, dtype, kind, acc):
        """`acc`, if there is one, with the product or the reduction along `inner`."""
        if UNIT not in (rows, cols):
            return self.dot(self.factor(rows, inner, dtype), self.factor(inner, cols, dtype), acc)
        along = int(cols == UNIT)
        source = self.value(rows, inner) if along else self.value(inner, cols)
        reduced = self.reduced(source, kind, along)
        return self.map("f32", [acc, reduced], f"{_COMBINE[kind]} %0, %1 : f32") if acc else reduced

    def reduced(self, tile, kind, axis):
        shape = (tile.rows, UNIT) if axis else (UNIT, tile.cols)
        text = f'tile.reduce {tile.name} {{kind = "{kind}", axis = {axis}}}'
        return self.tile(text, *shape, tile.dtype)

    def dot(self, lhs, rhs, acc=None):
        names = ", ".join(each.name for each in (lhs, rhs, acc) if each)
        dtype = "i32" if lhs.dtype == "i8" else "f32"
        return self.tile(f"tile.dot {names}", lhs.rows, rhs.cols, dtype)

    def factor(self, rows, cols, dtype):
        if dtype == "i8" and self.maybe("computed operand", 0.2):
            return self.map("i8", [self.integers(rows, cols)], "arith.trunci %0 : i32 to i8")
        if dtype.startswith("f8") and self.maybe("computed operand", 0.2):
            # Rounding to fp8 is so coarse that both sides must round the very same number.
            loaded = self.load(rows, cols, "f32")
            return self.map(dtype, [loaded], f"arith.truncf %0 : f32 to {dtype}")
        if dtype in ("f32", "f16", "bf16") and self.maybe("computed operand", 0.35):
            return self.narrowed(self.value(rows, cols), dtype)
        return self.load(rows, cols, dtype)

    def narrowed(self, tile, dtype):
        """Within -1 and 1, so that rounding the other way at a tie costs at most one eps."""
        self.noise = max(self.noise, float(ml_dtypes.finfo(numpy_dtype(dtype)).eps))
        rounding = [f"arith.truncf %1 : f32 to {dtype}"] * (dtype != "f32")
        return self.map(dtype, [tile], "math.tanh %0 : f32", *rounding)

    # Loops.

    def bounds(self, axis):
        """They may leave a loop empty, cut it short of its arrays, or run past them."""
        zero = self.constant(0)
        stated = [span for span in self.spans if span.step]
        if stated and self.maybe("causal bound", 0.3):
            return zero, self.op(f"tile.stop {stated[0].subscript} : index")
        if not self.maybe("data bound", 0.4):
            return zero, self.extent(axis)
        start = self.index(0, axis.size // 2) if self.random.random() < 0.5 else zero
        return start, self.index(axis.size // 3, axis.size + 8)

    def _carried(self, firsts):
        """The tiles inside a loop and after it, and the text that names them."""
        inside = [each._replace(name=self.fresh()) for each in firsts]
        after = [each._replace(name=self.fresh()) for each in firsts]
        pairs = ", ".join(f"{x.name} = {y.name}" for x, y in zip(inside, firsts, strict=True))
        results = ", ".join(each.name for each in after) + " = " * bool(after)
        return inside, after, pairs, results

    @contextmanager
    def span_loop(self, axis, firsts):
        inside, after, pairs, results = self._carried(firsts)
        start, stop = self.bounds(axis)
        carry = f" carry({pairs})" * bool(firsts)
        with self.region(f"{results}tile.for {_declared(axis)} = {start} to {stop}{carry}"):
            yield inside, after

    @contextmanager
    def counted_loop(self, firsts):
        inside, after, pairs, results = self._carried(firsts)
        stop = self.index(0, 3)
        counts = f"{self.fresh()} = {self.constant(0)} to {stop} step {self.constant(1)}"
        types = ", ".join(each.type for each in firsts)
        with self.region(f"{results}scf.for {counts} iter_args({pairs}) -> ({types})"):
            yield inside, after

    def recurrence(self, rows, cols):
        """A loop whose trips do not commute. It may carry a second tile, as a softmax does."""
        shapes = [(rows, cols), self.part(rows, cols)][: self.random.randint(1, 2)]
        firsts = [self.value(*shape) for shape in shapes]
        inner = None
        if self.random.random() < 0.5:
            inner = self.span(f"j{self.fresh()[2:]}")._replace(step=self.random.choice([32, 64]))
        loop = self.span_loop(inner, firsts) if inner else self.counted_loop(firsts)
        with loop as (inside, after):
            self.scopes[-1] += inside
            nexts = [self.following(each, inner) for each in inside]
            names = ", ".join(each.name for each in nexts)
            types = ", ".join(each.type for each in nexts)
            self.write(f"{'tile' if inner else 'scf'}.yield {names} : {types}")
        return self.map("f32", after, "arith.subf %0, %1 : f32") if after[1:] else after[0]

    def following(self, carried, inner):
        """Half of what was carried, or of its product with a matrix, and something new."""
        _, rows, cols, _ = carried
        is_matrix = UNIT not in (rows, cols)
        if is_matrix and isinstance(cols.name, int) and self.maybe("carried operand", 0.6):
            product = self.dot(self.narrowed(carried, "f16"), self.load(cols, cols, "f16"))
            carried = self.scaled(product, 1 / sqrt(cols.size))
        if inner and self.maybe("dot" if is_matrix else "reduction", 0.8):
            new = self.scaled(self.term(rows, inner, cols, "bf16", "add", None), 0.125)
        else:
            new = self.value(rows, cols)
        half = "arith.constant 0.5 : f32"
        return self.map("f32", [carried, new], half, "math.fma %0, %2, %1 : f32")


def _declared(axis):
    if not axis.name:
        return f"{axis.subscript}: index"
    return f"{axis.subscript}: !tile.span<{axis.name}{f' = {axis.step}' * bool(axis.step)}>"


class _Programs(_Values):
    """Makes the grid and its stores."""

    GRIDS = ("m", "m", "mn")

    def program(self):
        if self.random.random() < 0.4:
            self.batch = [self.axis("", "%b", self.random.randint(2, 3))]
        self.spans = [self.span(name) for name in self.random.choice(self.GRIDS)]
        axes = self.batch + self.spans
        extents = ", ".join(f"{_declared(axis)} to {self.extent(axis)}" for axis in axes)
        with self.region(f"tile.grid {extents}"):
            self.statement()
            for _ in range(2):
                if self.budget > 0:
                    self.statement()
        arguments, letters = (", ".join(each) for each in zip(*self.declared, strict=True))
        head = f"func.func @random({arguments})\n    attributes {{tile.axes = [{letters}]}} {{"
        text = "\n".join([head, *self.preamble, *self.lines, "  return", "}\n"])
        return Program(text, self.inputs, frozenset(self.features), self.noise)

    def statement(self):
        self.pick(
            ("", 7, self.store),
            ("store in loop", 2 * (len(self.spans) == 1), self.store_in_loop),
            ("store in branch", 1, self.store_in_branch),
            ("atomic", 2, self.add_atomically),
            ("read back", 1, self.read_back),
        )()

    def shape(self):
        """One that has each span of the grid, so that work items write apart."""
        if len(self.spans) == 2:
            return self.spans[:: self.random.choice([1, 1, -1])]
        (span,) = self.spans
        side = self.side()
        return self.random.choices([(span, side), (side, span), (span, UNIT)], [6, 1, 2])[0]

    def output(self, tile, dtype, batch, scatter=None, repeats=False):
        """A new array for a tile. Gives the tile as a store takes it, and its place."""
        if tile.cols == UNIT and tile.rows != UNIT:
            tile = self.transposed(tile)
        axes = batch + [axis for axis in (tile.rows, tile.cols) if axis != UNIT]
        subscripts = [axis.subscript for axis in axes]
        if scatter in axes:
            ids = self.numbers.choice(np.arange(-2, scatter.size + 2), scatter.size, repeats)
            subscripts[axes.index(scatter)] = self.ids_from(scatter, ids)
        return tile, f"{self.array('out', axes, dtype)}[{', '.join(subscripts)}]"

    def store(self, shape=None):
        rows, cols = shape or self.shape()
        if self.maybe("integers", 0.08):
            tile = self.integers(rows, cols)
            dtype = self.random.choice(["i32", "i8", "i64"])
        else:
            tile = self.value(rows, cols)
            dtype = self.random.choice(["f32", "f32", "f16", "bf16"])
        self.write_out(tile, dtype)

    def write_out(self, tile, dtype):
        scatter = self.spans[0] if self.maybe("scatter", 0.12) else None
        tile, place = self.output(tile, dtype, self.batch, scatter)
        self.write(f"tile.store {tile.name}, {place}")

    def store_in_loop(self):
        inner = self.span(f"s{self.fresh()[2:]}")
        with self.span_loop(inner, []):
            self.store((self.spans[0], inner)[:: self.random.choice([1, -1])])
            self.write("tile.yield")

    def store_in_branch(self):
        with self.region(f"scf.if {self.condition()}"):
            self.store()

    def add_atomically(self):
        """All batches add to one array, and perhaps all spans too."""
        shape = self.shape()
        is_integer = self.maybe("integers", 0.2)
        tile = self.integers(*shape) if is_integer else self.value(*shape)
        along = self.random.randint(0, 1)
        if shape[along] != UNIT and self.maybe("reduction" if along else "column reduction", 0.6):
            tile = self.reduced(tile, "add", along)
        scatter = self.spans[0] if self.maybe("scatter", 0.3) else None
        tile, place = self.output(tile, tile.dtype, [], scatter, repeats=True)
        self.write(f"tile.atomic_add {tile.name}, {place}")

    def read_back(self):
        """A work item loads what it has stored, and overwrites it."""
        tile, place = self.output(self.value(*self.shape()), "f32", self.batch)
        self.write(f"tile.store {tile.name}, {place}")
        again = self.tile(f"tile.load {place}", tile.rows, tile.cols, "f32")
        self.scopes[-1].append(again)
        other = self.value(tile.rows, tile.cols)
        total = self.map("f32", [again, other], "arith.addf %0, %1 : f32")
        self.write(f"tile.store {total.name}, {place}")


class _Products(_Programs):
    """Makes a loop that adds up products, and an epilogue."""

    GRIDS = ("mn",)

    def statement(self):
        rows, cols = self.shape()
        dtype = self.factor_type()
        total = self.accumulated(rows, cols, dtype, "add")
        other = self.loaded(*self.part(rows, cols))
        tile = self.map("f32", [total, other], "arith.addf %0, %1 : f32")
        self.budget = 0
        if self.maybe("atomic", 0.15):
            tile, place = self.output(tile, "f32", [])
            self.write(f"tile.atomic_add {tile.name}, {place}")
        else:
            self.write_out(tile, self.random.choice(["f32", "f16", "bf16"]))


class _Accumulations(_Programs):
    """Makes sums of several products, through nests of loops, with scalings between them."""

    def span(self, name):
        """A tile of tensor memory has 128 rows. The rest is small, for the simulator's sake."""
        if name == "m":
            return self.axis(name, "%m", self.random.choice([16, 48, 48, 144, 272]))
        size = self.random.choice([16, 48, 80])
        return self.axis(name, f"%{name}", size, self.random.choice([None, 32, 32]))

    def side(self, size=None):
        return super().side(size or self.random.choice([16, 32, 32]))

    def bounds(self, axis):
        """TMA needs an aligned start."""
        return self.constant(0), super().bounds(axis)[1]

    def statement(self):
        rows, *others = self.spans
        self.budget -= 1
        total = self.summed(rows, others[0] if others else self.side())
        self.scopes[-1].append(total)
        if self.random.random() < 0.4:
            other = self.value(*self.part(total.rows, total.cols))
            total = self.map("f32", [total, other], "arith.addf %0, %1 : f32")
        self.write_out(total, self.random.choice(["f32", "bf16"]))

    def summed(self, rows, cols):
        if rows.name != "m" or cols == UNIT or not self.can_nest:
            return super().summed(rows, cols)
        total = self.tile("tile.full {value = 0.0}", rows, cols, "f32")
        if self.random.random() < 0.15:
            total = self.loaded(rows, cols)
        return self.scaled(self.added_to(total, self.side()), 0.125)

    def added_to(self, total, inner):
        for _ in range(self.random.choice([1, 1, 2])):
            if self.random.random() < 0.3:
                shape = self.random.choice([(total.rows, UNIT), (UNIT, total.cols), (UNIT, UNIT)])
                factor = self.narrowed(self.loaded(*shape), "f32")
                total = self.map("f32", [total, factor], "arith.mulf %0, %1 : f32")
            if self.can_nest and self.random.random() < (0.7, 0.3)[len(self.scopes) > 2]:
                total = self.looped(total, inner)
            else:
                dtype = self.random.choice(["f16", "bf16", "bf16", "f8E4M3FN"])
                dtype = "f16" if dtype.startswith("f8") and inner.size % 32 else dtype
                total = self.term(total.rows, inner, total.cols, dtype, "add", total)
        return total

    def looped(self, total, inner):
        is_counted = self.random.random() < 0.3
        if not is_counted:  # Scalings and inner loops make the result depend on the step.
            inner = self.span(f"k{self.fresh()[2:]}")._replace(step=32)
        loop = self.counted_loop([total]) if is_counted else self.span_loop(inner, [total])
        with loop as ((inside,), (after,)):
            more = self.added_to(inside, inner)
            self.write(f"{'scf' if is_counted else 'tile'}.yield {more.name} : {more.type}")
        return after
