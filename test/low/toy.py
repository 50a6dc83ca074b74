"""A small descriptor set, random valid programs over it, and an interpreter that runs them.

The programs lean on what rewrites get wrong: ties, values that are carried and passed twice,
stores between loads, and helpers that consume their arguments.
"""

import random
from contextlib import contextmanager
from io import StringIO

from xdsl.context import Context
from xdsl.dialects.builtin import Builtin, ModuleOp
from xdsl.dialects.func import Func
from xdsl.ir import Block
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.rewriter import InsertPoint

from lowdialect import low
from lowdialect.algorithms.op_desc import ResourceKind
from lowdialect.targets import rows
from lowdialect.targets.sets import register_descriptor_set

WORD = low.reg("toy.r")
_R = rows.Registers(("toy.r",))


def _row(name, operands, meaning, results={"d": _R}, **fields):  # noqa: B006
    return rows.Instruction(
        key=f"toy.{name}",
        asm="",
        meaning=meaning,
        cost=rows.Cost(next(iter(ResourceKind))),
        operands=dict.fromkeys(operands, _R),
        results=results,
        **fields,
    )


def _rows():
    offset = {"offset": rows.Immediate(0, 3, default=0)}
    yield _row("li", "", lambda m, v: v, immediates={"v": rows.Immediate(-99, 99)}, constant="v")
    yield _row("add", "ab", lambda m, a, b: a + b, forms=(rows.OperandForm("toy.addi", "b", "v"),))
    yield _row("addi", "a", lambda m, a, v: a + v, immediates={"v": rows.Immediate(0, 3)})
    yield _row("lt", "ab", lambda m, a, b: int(a < b))
    tied = {"d": rows.Registers(("toy.r",), tied="c")}
    yield _row("mac", "abc", lambda m, a, b, c: (a * b + 3 * c + 1) % 97, tied)
    yield _row(
        "load",
        "a",
        lambda m, a, offset: m.cells[(a + offset) % 4],
        immediates=offset,
        effects=rows.Effect.READS_GLOBAL,
    )
    yield _row(
        "store", "av", Machine.store, {}, immediates=offset, effects=rows.Effect.WRITES_GLOBAL
    )
    yield _row("wait", "", lambda m: None, {}, effects=rows.Effect.ORDERS, passes_through=True)


TABLE = rows.DescriptorSet(
    "toy.core",
    (rows.Processor("toy1", (32,), 1 << 20),),
    (rows.RegisterClass("toy.r", 32, per_lane=False),),
    _rows,
    live_ins={"toy.id": rows.LiveIn(_R, lambda m: 5)},
    loop_rows={"toy.r": ("toy.add", "toy.lt")},
)
register_descriptor_set(TABLE)


def parse(text):
    """Read `text` with xDSL's own parser."""
    ctx = Context()
    for dialect in (Builtin, Func, low.Low, low.AMDGPU):
        ctx.load_dialect(dialect)
    return Parser(ctx, text, "input").parse_module()


def show(op, generic=False):
    Printer(stream := StringIO(), print_generic_format=generic).print_op(op)
    return stream.getvalue()


def anatomy(module):
    """Everything but names and locations. xDSL's own comparison ignores result types."""
    ops = list(module.walk())
    blocks = [block for op in ops for region in op.regions for block in region.blocks]
    items = [*blocks, *(a for b in blocks for a in b.args), *(r for op in ops for r in op.results)]
    number = {item: index for index, item in enumerate(items)}
    return [
        (
            (op.name, op.properties, op.attributes, op.result_types, number.get(op.parent)),
            [number[item] for item in (*op.operands, *op.successors)],
            [[block.arg_types for block in region.blocks] for region in op.regions],
        )
        for op in ops
    ]


class Machine:
    """Runs a kernel, each value a tuple of ints, and logs its stores."""

    def __init__(self):
        self.cells, self.log = [1, 2, 3, 4], []

    def store(self, a, v, offset):
        self.cells[(a + offset) % 4] = v
        self.log.append((a, v, offset))

    def run(self, region, arguments, values):
        block = region.first_block
        while True:
            values.update(zip(block.args, arguments, strict=True))
            *ops, end = block.ops
            for op in ops:
                results = self.step(op, [values[v] for v in op.operands], values)
                values.update(zip(op.results, results, strict=True))
            arguments = [values[v] for v in end.operands]
            if not end.successors:
                return arguments
            if isinstance(end, low.CondBranchOp):
                block, arguments = end.successors[0 if arguments[0][0] else 1], []
            else:
                block = end.destination

    def step(self, op, operands, values):
        match op:
            case low.RowOp():
                count = len(op.row.operands)
                result = op.row.meaning(
                    self, *(v for (v,) in operands[:count]), **op.immediate_values
                )
                return ([] if result is None else [(result,)]) + operands[count:]
            case low.LiveInOp():
                return [(TABLE.live_ins[op.key].meaning(self),)]
            case low.SliceOp():
                return [operands[0][op.start : op.start + op.result.type.count]]
            case low.ConcatOp():
                return [sum(operands, ())]
            case low.CallOp():
                return self.run(op.function.body, operands, {})
            case low.IfOp():
                region = op.then_region if operands[0][0] else op.else_region
                return self.run(region, [], values) if region.blocks else []
            case low.ForOp():
                carried = [values[v] for v in op.inits]
                for count in range(*(v for (v,) in operands[:3])):
                    carried = self.run(op.body, [(count,), *carried], values)
                return carried
            case low.WhileOp():
                while (decided := self.run(op.before, operands, values))[0][0]:
                    operands = self.run(op.after, decided[1:], values)
                return decided[1:]
            case low.CopyOp() | low.MoveOp() | low.AssumeOp() | low.FenceOp():
                return operands
        raise AssertionError(op.name)


def stores_of(module):
    """What the module's kernel stores, for a few arguments."""
    (kernel,) = (op for op in module.ops if isinstance(op, low.KernelDefOp))
    machine = Machine()
    for arguments in ([(0,), (3,)], [(4,), (1,)]):
        machine.run(kernel.body, arguments, {})
    return machine.log


class _Author:
    """Fills one function. `live` values may be read; those `owned` by the block may be consumed."""

    def __init__(self, rng, builder, helpers):
        self.rng, self.b, self.helpers = rng, builder, helpers
        self.live = [*builder.arguments, builder.live_in("toy.id")]
        self.owned = set(self.live)
        self.depth = 0

    def name(self):
        return self.rng.choice([None, None, "x", "acc", "acc_1_0", "a b", "7"])

    def pick(self):
        return self.rng.choice(self.live[-6:] if self.rng.random() < 0.7 else self.live)

    def picks(self, count):
        return [self.pick() for _ in range(count)]

    def define(self, values):
        self.live += values
        self.owned.update(values)

    def const(self, low=0, high=4):
        return self.b.const("toy.li", self.rng.randint(low, high), name=self.name())

    def victim(self):
        value = self.pick()
        if value not in self.owned or len(self.live) < 3:
            return self.b.copy(value)
        self.live.remove(value)
        return value

    @contextmanager
    def inside(self, arguments):
        outer = self.live, self.owned
        self.live, self.owned = [*self.live, *arguments], set(arguments)
        self.depth += 1
        yield
        self.depth -= 1
        self.live, self.owned = outer

    def statements(self, count=4):
        plain = [self.arithmetic] * 3 + [self.tie] * 3 + [self.memory, self.ranges, self.call]
        nested = [self.if_, self.for_, self.while_] if self.depth < 2 else []
        for _ in range(self.rng.randint(0, count)):
            self.rng.choice(plain + nested)()

    def arithmetic(self):
        a, b = self.pick(), self.rng.choice([self.pick, self.const])()
        self.define([b] if b not in self.live else [])
        for _ in range(self.rng.randint(1, 2)):
            self.define(self.b.op("toy.add", a, b, name=self.name()))

    def tie(self):
        a, b = self.picks(2)
        match self.rng.randrange(4):
            case 0:
                self.define(self.b.insert(low.MoveOp(self.victim(), detached=True)).results)
            case 1:
                self.define(self.b.op("toy.wait", self.victim()))
            case _:
                self.define(self.b.op("toy.mac", a, b, self.victim(), name=self.name()))

    def memory(self):
        at, offset = self.pick(), self.rng.randrange(2)
        self.define(self.b.op("toy.load", at, offset=offset))
        if self.rng.random() < 0.6:
            self.b.op("toy.store", *self.picks(2), offset=offset)
        self.define(self.b.op("toy.load", at, offset=offset))

    def ranges(self):
        b = self.b
        wide = b.concat([b.concat(self.picks(2)), *self.picks(2)])
        part = b.slice(wide, self.rng.randrange(3), 2)
        again = b.concat([b.slice(part, 0), b.slice(part, 1)])
        self.define([b.slice(again, self.rng.randrange(2), name=self.name())])
        fact = low.Predicate("ge", (low.Argument(0), -99))
        self.define(b.insert(low.AssumeOp([self.const()], [fact])).results)

    def call(self):
        callable_ = [h for h in self.helpers if self.depth == 0 or len(h.body.blocks) == 1]
        if callable_:
            helper = self.rng.choice(callable_)
            first = self.victim() if helper.ties else self.pick()
            self.define(self.b.call(helper, first, self.pick()))

    def region(self, arguments, count):
        with self.inside(arguments):
            self.statements()
            return self.picks(count)

    def if_(self):
        count = self.rng.randrange(3)
        with self.b.if_(self.b.value("toy.lt", *self.picks(2)), [WORD] * count) as op:
            self.b.yield_(*self.region([], count))
        if count or self.rng.random() < 0.5:
            with self.b.else_(op):
                self.b.yield_(*self.region([], count))
        self.define(op.results)

    def for_(self):
        lower, upper, step = self.const(-2, 1), self.const(0, 5), self.const(1, 2)
        unroll = self.rng.choice([False, True, self.const(1, 3), self.const(2, 3)])
        if unroll is not True and self.rng.random() < 0.5:
            upper = self.b.value("toy.add", upper, self.b.value("toy.lt", *self.picks(2)))
        inits = self.picks(self.rng.randrange(4))
        with self.b.for_(lower, upper, step, inits, name="i", unroll=unroll) as op:
            self.b.yield_(*self.region(op.body.block.args, len(inits)))
        self.define(op.results)

    def while_(self):
        b, count = self.b, self.rng.randrange(3)
        with b.while_([self.const(), *self.picks(count)]) as op:
            counter, *carried = op.before.block.args
            passed = self.region(carried, count)
            b.condition(b.value("toy.lt", counter, self.const()), counter, *passed)
        with b.do(op) as (counter, *carried):
            b.yield_(b.value("toy.addi", counter, v=1), *self.region(carried, count))
        self.define(op.results)

    def diamond(self):
        left, right, join = Block(), Block(), Block(arg_types=[WORD])
        self.b.function.body.add_block([join, left, right])
        self.b.insert(low.CondBranchOp(self.b.value("toy.lt", *self.picks(2)), left, right))
        for block in (left, right):
            self.b.insertion_point = InsertPoint.at_end(block)
            self.b.insert(low.BranchOp(join, *self.region([], 1)))
        self.b.insertion_point = InsertPoint.at_end(join)
        self.define(join.args)


def random_module(seed):
    """Two helpers and a kernel that stores everything it has left."""
    rng = random.Random(seed)
    arguments, helpers = {"a": WORD, "b": WORD}, []
    for name in ("f", "my helper.v2"):
        ties = rng.choice([None, {0: 0}])
        b = low.FunctionBuilder.helper(
            name, TABLE.key, arguments, [WORD] * 2, ties=ties, asm=rng.random() < 0.5
        )
        author = _Author(rng, b, [h for h in helpers if len(h.body.blocks) == 1])
        author.statements()
        if rng.random() < 0.3:
            author.diamond()
        b.return_(*author.picks(2))
        helpers.append(b.function)
    b = low.FunctionBuilder.kernel("k", TABLE.key, arguments, asm=rng.random() < 0.5)
    author = _Author(rng, b, helpers)
    author.statements(8)
    if rng.random() < 0.3:
        author.diamond()
    author.call()
    for value in author.live[-8:]:
        b.op("toy.store", value, value)
    b.return_()
    return ModuleOp([*helpers, b.function])
