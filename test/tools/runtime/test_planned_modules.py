"""A module is planned and built as its text is, but keeps its source's locations."""

import pickle

from lowdialect.diagnostics import position_of
from lowtools import text
from lowtools.runtime import cache
from lowtools.runtime.planned import build, module_of, plan
from manual import ROOT

SOURCE = (ROOT / "examples/matmul.mlir").read_text()
OPTIONS = (("target", "sm_80"), ("tile", (32, 32, 32)))


def test_a_planned_module_is_built_with_no_parsing(monkeypatch, tmp_path):
    monkeypatch.setenv(cache.FOLDER_VARIABLE, str(tmp_path))
    module = text.parse(SOURCE, "mine.mlir")
    before = text.print_ir(module)
    planned = plan(module, OPTIONS)
    assert planned == plan(SOURCE, OPTIONS) and text.print_ir(module) == before
    assert type(pickle.loads(pickle.dumps(planned))) is str
    monkeypatch.setattr(text, "parse", None)
    assert position_of(module_of(planned).ops.last).file == "mine.mlir"
    (image,) = build(planned)
    assert "mma.sync" in image["ptx"]
