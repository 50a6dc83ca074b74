from dataclasses import dataclass
from typing import Literal

import pytest
from xdsl.passes import ModulePass

from lowdialect.errors import Error
from lowtools.text.options import configure
from lowtools.text.pipeline import parse_pipeline
from lowtools.text.specs import parse_spec


@dataclass(frozen=True)
class Plan(ModulePass):
    name = "plan"

    target: str
    tile: tuple[int, int, int] | None = None
    grid: tuple[int, ...] = ()
    split_k: int | Literal["auto"] = 1
    schedule: Literal["tile2d", "stream_k"] | None = None
    scale: float = 2.0
    fast: bool = False

    def apply(self, ctx, op):
        raise NotImplementedError


def plan(options):
    return configure(Plan, parse_spec(f"plan{{{options}}}").options)


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("tile=128,256,64", {"tile": (128, 256, 64)}),
        ("tile=128x256X64", {"tile": (128, 256, 64)}),
        ("tile = (128, 256, 64), fast", {"tile": (128, 256, 64), "fast": True}),
        ('tile="128,256,64"', {"tile": (128, 256, 64)}),
        ("tile=128, 256, 64, grid=7", {"tile": (128, 256, 64), "grid": (7,)}),
        ("schedule=Stream-K", {"schedule": "stream_k"}),
        ("Split-K=0x10", {"split_k": 16}),
        ("split_k=AUTO", {"split_k": "auto"}),
        ("scale=1 fast=1", {"scale": 1.0, "fast": True}),
        ("fast=False tile", {}),
    ],
)
def test_options_as_people_type_them(typed, values):
    assert plan(f"target=t {typed}") == Plan("t", **values)


@pytest.mark.parametrize("word", ["amdgpu.gfx11", "942", "true", "gfx11-generic", "1x2"])
def test_a_name_needs_no_quotes(word):
    assert plan(f"target={word}").target == plan(f'target="{word}"').target == word


def test_what_xdsl_prints_for_a_pass_reads_back():
    original = Plan("a b", (1, 2, 3), (4,), "auto", "tile2d", 0.5, True)
    assert configure(Plan, parse_spec(str(original)).options) == original


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("", "plan needs option target"),
        ("target=t tiles=1", "plan has no option tiles; did you mean tile"),
        ("target=t tile=1x2", "plan: option tile takes 3 integers, but got 1x2"),
        ("target=t split_k=true", "option split_k takes an integer or one of auto, but got true"),
        ("target=t schedule=tile2", "but got tile2; did you mean tile2d"),
        ("target=t split-k=2 split_k=2", "option split_k is given twice"),
        ("target= tile=1,2,3", "expected a value before 'tile="),
        ("target", "option target takes a name, but got no value"),
    ],
)
def test_mistakes_name_the_pass_and_the_option(typed, message):
    with pytest.raises(Error, match=message):
        plan(typed)


@pytest.mark.parametrize(
    "pipeline",
    ["cse,dce", " cse , dce, ", "builtin.module(cse, dce)", "builtin.module(\n CSE{}\n),dce"],
)
def test_pipelines_as_people_type_them(pipeline):
    assert [each.name for each in parse_pipeline(pipeline)] == ["cse", "dce"]


@pytest.mark.parametrize(
    ("pipeline", "message"),
    [
        ("canonicalise", "unknown pass canonicalise; did you mean canonicalize"),
        ("cse dce", "expected a comma between passes"),
        ("builtin.module(cse", r"expected '\)' at the end"),
        ("cse{", "expected an option or '}'"),
        ("func.func(cse", r"expected '\)' at the end"),
    ],
)
def test_malformed_pipelines(pipeline, message):
    with pytest.raises(Error, match=message):
        parse_pipeline(pipeline)
