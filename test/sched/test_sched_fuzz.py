"""Damaged schedules compile, or get an error that says where; never one from inside."""

import random
import re
from functools import cache
from itertools import islice
from pathlib import Path

import pytest
from xdsl.context import Context

from lowdialect.errors import Error
from lowdialect.sched import KernelOp
from lowtools import text
from lowtools.text.pipeline import parse_pipeline
from products import source
from sampling import slow
from schedules import STRUCTURES

TOKEN = re.compile(r'"[^"\n]*"|[%^@!#]?[\w.]+|\s+|.')
NUMBERS = ["-1", "0", "1", "2", "3", "7", "64", "100000", "2147483647", "99999999999999999999"]
WRAPPERS = [
    '"test.op"() ({{\n{}\n"test.termop"() : () -> ()\n}}) : () -> ()',
    "builtin.module {{\n{}\n}}",
]
SAMPLES = [
    slow("multistage-2", "tile-to-sched"),
    ("through-registers", "sched-order"),
    slow("multistage-2", "sched-verify"),
    ("dynamic", "tile-to-sched"),
    ("cluster", "sched-verify"),
    ("alternate", "sched-derive-edges"),
    ("single_buffer", None),
]


@cache
def sample(name, last):
    """The text of a generated kernel after the pass `last`, or of an example."""
    if last is None:
        example = (Path(__file__).parents[2] / "examples" / f"{name}.mlir").read_text()
        return re.sub("//.*\n", "", example)
    module = text.parse(source((64, 64, 64), dynamic="k", fill=2.0))
    for step in parse_pipeline(f"low-compile{{{STRUCTURES[name]}}}")[0].steps(module):
        step.apply(Context(), module)
        if step.name == last:
            break
    (kernel,) = (op for op in module.ops if isinstance(op, KernelOp))
    kernel.attributes = {k: v for k, v in kernel.attributes.items() if not k.startswith("tile.")}
    return text.print_ir(kernel)


def with_changed_token(program, rng):
    """Numbers, values, symbols and strings mostly still parse when changed, so they go deepest."""
    tokens = TOKEN.findall(program)
    kind = rng.choice([r"\d", r"\d", "%[a-z]", "%[a-z]", "@", '"', r"sched\.", "[a-z]"])
    indices = [index for index, token in enumerate(tokens) if re.match(kind, token)]
    at = rng.choice(indices)
    if tokens[at][0].isdigit():
        tokens[at] = re.sub(r"\d+", rng.choice(NUMBERS), tokens[at], count=1)
    else:
        tokens[at] = tokens[rng.choice([index for index in indices if index <= at])]
    return "".join(tokens)


def with_changed_line(program, rng):
    lines = program.splitlines()
    at = rng.choice([index for index, line in enumerate(lines) if "sched." in line])
    line = lines.pop(at)
    without_field = re.sub(r", \w+ = [\w\"]+", lambda m: m[0] * (rng.random() < 0.7), line)
    changes = [
        (at, ""),
        (at, f"{line}\n{line}"),
        (at, without_field),
        (rng.randrange(len(lines)), line),
    ]
    lines.insert(*rng.choice([*changes, (at, rng.choice(WRAPPERS).format(line))]))
    return "\n".join(lines)


def damaged(program, rng):
    return rng.choice([with_changed_token, with_changed_token, with_changed_line])(program, rng)


def compiles(program):
    try:
        module = text.parse(program, "damaged.mlir")
        text.run_pipeline(module, "low-compile")
    except Error as error:
        assert error.position, error
        assert "the IR was valid before" not in str(error), error
        return False
    return True


@pytest.mark.parametrize(("name", "last"), SAMPLES)
def test_damaged_schedules(name, last):
    program = sample(name, last)
    rng = random.Random(0)
    assert compiles(program)
    refusals = (1 for _ in range(50) if not compiles(damaged(program, rng)))
    assert sum(islice(refusals, 3)) == 3
