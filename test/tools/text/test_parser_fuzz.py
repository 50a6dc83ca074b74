"""Seeded damage to valid files gives valid IR that round-trips, or a located error."""

import random
import re
from pathlib import Path

import pytest

from lowdialect.errors import Error
from lowtools.text import parse, print_ir, verify
from sampling import slow

HERE = Path(__file__).parent
SAMPLES = [
    HERE / "Inputs" / "layers.mlir",
    HERE / "Inputs" / "layers-generic.mlir",
    HERE / "Inputs" / "layers-debuginfo.mlir",
    HERE.parents[2] / "examples" / "matmul.mlir",
    HERE.parents[2] / "examples" / "row_sums.loom",
    HERE.parents[2] / "examples" / "q_buffer.mlir",
]
TOKEN = re.compile(r'"[^"\n]*"|[%#!@^]?[\w.]+|\s+|.')
ODD_TOKENS = ["-1", "0", "?", "9" * 30, "1.5", '""', "[]", "{}", "()", "i1", "index", "\u00e9"]


def mutate(text, rng):
    """Mostly swap a token for a similar one, since such text gets furthest."""
    if rng.random() < 0.15:
        lines = text.split("\n")
        lines[rng.randrange(len(lines))] = rng.choice(["", rng.choice(lines)])
        return "\n".join(lines)
    tokens = TOKEN.findall(re.sub("//.*", "", text))
    solid = [i for i, token in enumerate(tokens) if not token.isspace()]
    at = rng.choice([i for i in solid if len(tokens[i]) > 1] if rng.random() < 0.7 else solid)
    similar = rng.choice([token for token in tokens if token[0] == tokens[at][0]])
    tokens[at] = rng.choice([similar] * 4 + ["", rng.choice(tokens), rng.choice(ODD_TOKENS)])
    return "".join(tokens[: at + 1] if rng.random() < 0.03 else tokens)


def mistype(text, rng):
    """Drop or replace one character, which may be within a token, such as a string's quote."""
    text = re.sub("//.*", "", text)
    at = rng.choice([found.start() for found in re.finditer(r"\S", text)])
    return text[:at] + rng.choice(["", "", '"', "\\", "\u00e9", "7"]) + text[at + 1 :]


def is_accepted(text):
    try:
        module = parse(text, "fuzzed")
        verify(module)
    except Error as error:
        assert error.position is not None, text
        return False
    printed = print_ir(module)
    again = parse(printed)
    verify(again)
    assert print_ir(again) == printed, text
    return True


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
@pytest.mark.parametrize("count", [20, slow(50)])
def test_mutations(sample, count):
    rng = random.Random(sample.name)
    text = sample.read_text()
    assert {is_accepted(mutate(text, rng)) for _ in range(count)} == {True, False}


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
@pytest.mark.every_other
def test_typing_mistakes(sample):
    rng = random.Random(sample.name)
    text = sample.read_text()
    assert not all([is_accepted(mistype(text, rng)) for _ in range(30)])
