"""Whatever the checker accepts of a randomly edited schedule is safe in the simulator.

`LOWDIALECT_TEST_EDITS=2000 pytest -n auto` on this file makes the long run.
"""

import os
import random
import re
from functools import cache

import pytest

import lowtools
from lowdialect.errors import Error
from lowdialect.sim.grid import Settings
from lowdialect.sim.ordering import Fault
from lowtools import text
from products import operands
from sampling import seeds
from schedules import STRUCTURES, after, generated

EDITS = int(os.environ.get("LOWDIALECT_TEST_EDITS", 24))
SYNC = r"sched\.(wait|barrier|proxy_fence|acquire|commit|await|release|drain)\b"
UNSAFE = r"deadlock|shared address|shared memory|mbarrier"
SHAPES = {name: (128, 64) for name in STRUCTURES} | {"ping-pong": (128, 128)}
SHAPES |= {"cluster": (128, 128), "dynamic": (128, 128), "alternate": (192, 64)}


@cache
def printed(structure):
    return str(generated(structure, (*SHAPES[structure], 64))).splitlines()


class Editor:
    """Each edit replaces one line of the text by any number."""

    def __init__(self, lines, rng):
        self.lines = list(lines)
        self.rng = rng
        self.names = 0

    def pick(self, pattern):
        start = next(at for at, line in enumerate(self.lines) if "sched.kernel" in line)
        found = [at for at, line in enumerate(self.lines) if re.search(pattern, line)]
        self.at = self.rng.choice([at for at in found if at > start])
        self.before = []
        return self.lines[self.at]

    def put(self, *lines):
        indent = " " * indent_of(self.lines[self.at])
        self.lines[self.at : self.at + 1] = [indent + x.strip() for x in (*self.before, *lines)]

    def value(self, op, *operands):
        operands = [self.value(f"constant {x}") if isinstance(x, int) else x for x in operands]
        self.names += 1
        self.before.append(f"%edit{self.names} = arith.{op} {', '.join(operands)} : index")
        return f"%edit{self.names}"

    def index(self):
        """The number of K tiles, or the counter of a loop around the line."""
        found = ["%tiles_k"]
        depth = indent_of(self.lines[self.at])
        for line in reversed(self.lines[: self.at]):
            if indent_of(line) < depth:
                depth = indent_of(line)
                found += re.findall(r"scf.for (%\w+)", line) * 2
        return self.rng.choice(found)

    def condition(self):
        rng = self.rng
        if rng.random() < 0.4:
            return self.value("cmpi ne,", self.value("remui", self.index(), rng.randint(2, 13)), 0)
        relation = rng.choice(["slt", "sge", "ne", "eq", "ult", "uge"])
        return self.value(f"cmpi {relation},", self.index(), rng.choice([0, 1, 2, 5, 12, 24, 37]))

    def changed(self, value):
        rng = self.rng
        match rng.randrange(7):
            case 0:
                return self.value("minsi", value, rng.choice([1, 3, 16, 30]))
            case 1:
                return self.value("maxsi", value, rng.randint(0, 3))
            case 2:
                return self.value("subi", value, rng.choice([-1, 1, 2]))
            case 3:
                return self.value("remui", value, rng.choice([2, 8, 20]))
            case 4:
                return self.value("addi", value, self.value("divui", self.index(), 17))
            case 5:
                return self.value("divui", self.value("muli", value, 2), rng.choice([2, 3]))
        return self.value("select", self.condition(), value, rng.choice([0, 1, 2, value]))

    def delete(self):
        self.pick(SYNC)
        self.put()

    def repeat(self):
        line = self.pick(SYNC)
        self.put(line, line)

    def move(self):
        line = self.pick(SYNC)
        self.put()
        self.at += self.rng.randint(-4, 4)
        self.put(line, self.lines[self.at])

    def recount(self):
        line = self.pick(r"sched.wait \w+ \d")
        shift = self.rng.choice([-2, -1, 1])
        self.put(re.sub(r"(?<= )\d+", lambda n: str(max(int(n[0]) + shift, 0)), line, count=1))

    def guard(self):
        line = self.pick(SYNC)
        otherwise = [line] * (self.rng.random() < 0.3)
        self.put(f"scf.if {self.condition()} {{", line, "} else {", *otherwise, "}")

    def guard_twice(self):
        """The op is missed only where two conditions both fail."""
        line = self.pick(r"sched.(wait|barrier)\b")
        self.put(*(x for _ in range(2) for x in (f"scf.if {self.condition()} {{", line, "}")))

    def operand(self, pattern):
        line = self.pick(pattern)
        self.put(re.sub(pattern, lambda old: self.changed(old[0]), line, count=1))

    def bound(self):
        self.operand(self.rng.choice([r"(?<= to )%\w+", r"(?<= = )%\w+(?= to )"]))

    def threshold(self):
        self.operand(r"(?<=cmpi sge, )%\w+")

    def advance(self):
        self.operand(r"(?<= by )%\w+")

    def every_bound(self):
        line = self.pick(r"%tiles_k = ")
        self.index = lambda: "%k"
        self.before.append(line.replace("%tiles_k", old := f"%edited{len(self.lines)}"))
        self.put(f"%tiles_k = arith.maxsi {self.changed(old)}, {self.value('constant 0')} : index")
        del self.index

    def offset(self):
        line = self.pick(r"@\w+\[%\w+\]")
        shift = self.rng.choice(["+ 1", "- 1", "+ 2"])
        self.put(re.sub(r"(@\w+\[%\w+)\]", rf"\1 {shift}]", line))

    def edit(self):
        names = "delete repeat move move recount guard guard_twice bound threshold advance offset"
        getattr(self, self.rng.choice([*names.split(), "every_bound"]))()


def indent_of(line):
    return len(line) - len(line.lstrip())


def edited(seed):
    """The structure, and an edit of it that parses."""
    rng = random.Random(seed)
    structure = rng.choice(list(STRUCTURES))
    while True:
        editor = Editor(printed(structure), rng)
        try:
            for _ in range(rng.choice([1, 1, 2, 3])):
                editor.edit()
            return structure, text.parse("\n".join(editor.lines), "edited.mlir")
        except (Error, IndexError):  # It broke the syntax, or found no line of its kind.
            continue


def hazard(module, shape, trips):
    """The simulator's first race on shared memory, or deadlock. Wrong numbers are no matter."""
    kernel = lowtools.Kernel(after("sched-to-low", str(module)))
    for count in trips:
        *arrays, _ = operands((*shape, 32 * count))
        try:
            kernel.simulate(*arrays, settings=Settings(seed=count))
        except Fault as fault:
            if re.search(UNSAFE, fault.message):
                return f"at {count} trips: {fault}"
    return None


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", seeds(EDITS, quick=min(EDITS, 6)))
@pytest.mark.every_other
def test_what_the_checker_accepts_is_safe(seed, record_property):
    structure, module = edited(seed)
    try:
        text.run_pipeline(module, "sched-verify")
    except Error as error:
        record_property("verdict", "refused")
        assert error.position is not None
        return
    record_property("verdict", "accepted")
    rng = random.Random(seed)
    trips = [rng.randint(1, 3), rng.randint(4, 9), rng.randint(10, 40)]
    assert hazard(module, SHAPES[structure], trips) is None, module


def test_the_simulator_would_tell():
    """The steady loop's wait is skipped on one late trip."""
    program = "\n".join(printed("multistage-3"))
    skipped = r"""\1%late = arith.constant 24 : index
        %usual = arith.cmpi ne, \2, %late : index
        scf.if %usual { \3 }"""
    program = re.sub(
        r"(?s)(scf.for (%k\w*) .*?)(sched.wait vm \d+)[^\n]*", skipped, program, count=1
    )
    module = text.parse(program, "edited.mlir")
    assert hazard(module, SHAPES["multistage-3"], [20]) is None
    assert "race" in hazard(module, SHAPES["multistage-3"], [30])
