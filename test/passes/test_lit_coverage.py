"""Every registered pass is run by name in a lit test."""

import re

from lowtools.universe import PASSES
from manual import ROOT


def test_every_pass_has_a_lit_test():
    paths = [path for suffix in ("mlir", "loom") for path in ROOT.glob(f"test/**/*.{suffix}")]
    tests = "".join(path.read_text() for path in paths if "Inputs" not in path.parts)
    pipelines = re.findall(r"^// RUN:.*? -p ('[^']*'|\S+)", tests, re.MULTILINE)
    passes_run = set(re.findall(r"[\w-]+", " ".join(pipelines)))
    assert PASSES and PASSES.keys() - passes_run == set()
