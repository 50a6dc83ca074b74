"""Damaged text is refused with a diagnostic, or else is a program that prints and reads back."""

import random
import re
from pathlib import Path

import pytest
from xdsl.utils.exceptions import ParseError, VerifyException

from low.toy import parse, show
from lowdialect.errors import Error
from sampling import slow

SAMPLE = (Path(__file__).parent / "Inputs" / "every-op.loom").read_text()
TOKEN = re.compile(r'"[^"\n]*"|[%^@!#]?[\w.]+|\s+|.')


def samples():
    """The kernel and the helpers apart, each in the long, the short and the generic form."""
    records, _, kernel, *helpers = SAMPLE.split("\n\n")[1:]
    for text in (f"{records}\n{kernel}", "\n".join([records, *helpers])):
        module = parse(text)
        yield show(module)
        yield show(module, generic=True)
        for op in module.ops:
            if hasattr(op, "set_asm"):
                op.set_asm(0)
        yield show(module)


def damage(tokens, rng):
    places = [index for index, token in enumerate(tokens) if not token.isspace()]
    at = rng.choice(places)
    alike = [token for token in tokens if token[0] == tokens[at][0]]
    numbers = ["-1", "0", "1", "7", "99999999999"]
    substitute = rng.choice(numbers if tokens[at].isdigit() else [*alike, ""])
    return "".join([*tokens[:at], substitute, *tokens[at + 1 :]])


def check(text):
    try:
        module = parse(text)
        module.verify()
    except (ParseError, Error, VerifyException):
        return
    assert show(parse(printed := show(module))) == printed


@pytest.mark.parametrize("text", list(samples()), ids=range(6))
@pytest.mark.parametrize("count", [8, slow(25)])
def test_damaged_text(text, count):
    rng, tokens = random.Random(0), TOKEN.findall(text)
    for _ in range(count):
        check(damage(tokens, rng))
