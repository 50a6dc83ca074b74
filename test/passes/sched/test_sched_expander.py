"""A pipelined loop computes what the loop did, for random loops, stages and trip counts."""

import operator
import random
from collections import Counter

import pytest
from xdsl.dialects import arith, func, scf

from lowdialect import sched
from lowdialect.errors import Error
from lowdialect.sched.annotations import cursors_of, declared_accesses, name_of
from lowtools import text
from schedules import after

SLOTS = {"p": 1, "q": 2, "r": 5}
RELATIONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
PURE = {
    arith.AddiOp: operator.add,
    arith.SubiOp: operator.sub,
    arith.MuliOp: operator.mul,
    arith.DivUIOp: lambda a, b: a % 2**32 // b,
    arith.MaxSIOp: max,
    sched.AdvanceOp: operator.add,
    sched.CursorOp: int,
}


class Interpreter:
    """A `test.op` hashes its name, its operands and the slots that it reads. It gives that hash and
    writes it, so two runs agree only if dependent ops ran in the same order."""

    def __init__(self, module, arguments):
        (function,) = module.ops
        self.values = {}
        self.memory = {}
        self.calls = Counter()
        self.results = self.block(function.body.block, arguments)

    @property
    def outcome(self):
        return self.results, self.memory, self.calls

    def block(self, block, arguments=()):
        self.values.update(zip(block.args, arguments, strict=True))
        for op in block.ops:
            operands = [self.values[value] for value in op.operands]
            if isinstance(op, scf.YieldOp | func.ReturnOp):
                return operands
            self.values.update(zip(op.results, self.op(op, operands), strict=True))

    def op(self, op, operands):
        match op:
            case sched.BufferOp():
                return []
            case arith.ConstantOp():
                return [op.value.value.data]
            case arith.CmpiOp():
                return [RELATIONS[op.predicate.value.data](*operands)]
            case scf.IfOp():
                return self.block(op.regions[not operands[0]].block)
            case scf.ForOp():
                carried = operands[3:]
                for counter in range(*operands[:3]):
                    carried = self.block(op.body.block, [counter, *carried])
                return carried
            case _ if type(op) in PURE:
                return [PURE[type(op)](*operands)]
        return self.effect(op, operands)

    def effect(self, op, operands):
        def slot(access):
            base = 0 if access.cursor is None else self.values[cursors_of(op)[access.cursor]]
            parts = (0, 1) if access.part is None else (access.part,)
            return [
                (access.buffer, (base + access.offset) % SLOTS[access.buffer], p) for p in parts
            ]

        accesses = declared_accesses(op)
        read = [self.memory.get(key, 0) for a in accesses if not a.writes for key in slot(a)]
        digest = hash((int(name_of(op)[1:]), *operands, *read)) % 1_000_003
        self.memory.update({key: digest for a in accesses if a.writes for key in slot(a)})
        self.calls[name_of(op), digest] += 1
        return [digest + number for number in range(len(op.results))]


def random_loop(rng, marks):
    """The text of a function of (lower, upper, step). `marks` gives an op's further attributes."""
    kind = rng.choice(["index", "i32"])
    carried = [f"%v{n}" for n in range(rng.randint(0, 4))]
    values = ["%i", "%c3", "%upper", *carried]
    cursors = ["%at", "%other"]
    lines = []
    for n in range(rng.randint(2, 9)):
        recent = [*values, *values[-3:] * 2]
        if (draw := rng.random()) < 0.25:
            name = rng.choice(["addi", "subi", "muli"])
            a = rng.choice(recent)
            b = rng.choice(recent)
            lines.append(f"%x{n} = arith.{name} {a}, {'%c3' if name == 'muli' else b} : {kind}")
            values.append(f"%x{n}")
        elif draw < 0.35:
            lines.append(f"%a{n} = sched.advance {rng.choice(cursors)} by %by{rng.randint(1, 2)}")
            cursors.append(f"%a{n}")
        else:
            lines.append(random_op(rng, n, recent, cursors, kind, marks))
            values += [f"%x{n}#0", f"%x{n}#1"]
    lower = rng.choice(["%lower", "%c0", "%c3"])
    upper = rng.choice(["%upper", "%upper", "%c0", "%c3", "%c9"])
    step = rng.choice(["%step", "%c1", "%c1", "%c3"])
    types = ", ".join(["!sched.cursor"] * 2 + [kind] * len(carried))
    firsts = "".join(f", {name} = {rng.choice(['%c0', '%c9', '%lower'])}" for name in carried)
    nexts = "".join(f", {rng.choice([*values, *carried])}" for _ in carried)
    results = ", ".join(f"%r#{n}" for n in range(2 + len(carried)))
    newline = "\n"
    return f"""
    func.func @f(%lower: {kind}, %upper: {kind}, %step: {kind}) -> ({types}) {{
      {newline.join(f"sched.buffer @{name} {{slots = {n}}}" for name, n in SLOTS.items())}
      {newline.join(f"%c{n} = arith.constant {n} : {kind}" for n in (0, 1, 3, 9))}
      {newline.join(f"%by{n} = arith.constant {n} : index" for n in range(4))}
      %start = sched.cursor
      %r:{2 + len(carried)} = scf.for %i = {lower} to {upper} step {step}
          iter_args(%at = %start, %other = %start{firsts})
          -> ({types}) {": i32" * (kind == "i32")} {{
        {newline.join(lines)}
        %next = sched.advance %at by %by1
        %further = sched.advance %other by %by{rng.randrange(4)}
        scf.yield %next, %further{nexts} : {types}
      }}
      return {results} : {types}
    }}"""


def random_op(rng, n, values, cursors, kind, marks):
    operands = rng.sample(values, rng.randint(0, 2))
    accesses = [
        f"#sched.access<{rng.choice(['read', 'write'])} @{rng.choice(list(SLOTS))}"
        f"{rng.choice([', cursor = 0'] * 3 + [''])}, offset = {rng.randrange(3)}"
        f"{rng.choice(['', ', part = 0', ', part = 1'])}>"
        for _ in range(rng.choice([0, 1, 1, 2]))
    ]
    unit = rng.choice(["lds", "global_mem", "valu"])
    return (
        f'%x{n}:2 = "test.op"({", ".join([*operands, rng.choice([*cursors, "%at", "%at"])])}) '
        f'{{sched.name = "o{n}", sched.access = [{", ".join(accesses)}], {marks()}'
        f"sched.desc = #sched.desc<tag = 0, resource = {unit}, latency = {rng.randint(1, 9)}>}} "
        f": ({f'{kind}, ' * len(operands)}!sched.cursor) -> ({kind}, {kind})"
    )


def check(program, module):
    """Returns whether the loop was pipelined."""
    original = text.parse(program)
    bounds = [(0, upper, 1) for upper in range(8)] + [(2, 17, 2), (5, 3, 2), (-4, 9, 3), (1, 2, 4)]
    for arguments in bounds:
        before, now = (Interpreter(each, arguments).outcome for each in (original, module))
        assert now == before, f"{arguments}\n{program}\n{module}"
    return sum(1 for _ in module.walk()) != sum(1 for _ in original.walk())


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_stages_given_by_hand(seed):
    rng = random.Random(seed)
    pipelined = 0
    for _ in range(40):
        stage = 0

        def marks():
            nonlocal stage
            stage += rng.choice([0, 0, 1, 1, 2])
            return f"sched.stage = {stage}, sched.order = {rng.randrange(9)}, "

        program = random_loop(rng, marks)
        try:
            module = after("sched-pipeline", program)
        except Error as error:
            assert "must follow" in error.message
        else:
            pipelined += check(program, module)
    assert pipelined >= 10


@pytest.mark.parametrize("strategy", ["modulo", "exact"])
@pytest.mark.every_other
def test_stages_from_a_scheduler(strategy):
    rng = random.Random(0)
    pipeline = f"sched-order{{strategy={strategy}}},sched-pipeline"
    programs = [random_loop(rng, str) for _ in range(24)]
    pipelined = sum(check(program, after(pipeline, program)) for program in programs)
    assert pipelined >= (6 if strategy == "modulo" else 1)
