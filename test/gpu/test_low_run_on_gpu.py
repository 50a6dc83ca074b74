"""The further runs of `low-run` raise no false alarm on real matrix units."""

import re

import pytest

import products
from lowtools.cli.run import run

pytestmark = pytest.mark.gpu

SOURCES = {
    "bf16": products.source((0, 0, 0), dynamic="mnk"),
    "f32": products.source((0, 0, 0), dynamic="mnk", dtype="f32", out="f32"),
    "fp8": products.source((0, 0, 0), dynamic="mnk", dtype="f8E4M3FN"),
    "long fp8": products.source((64, 16, 262144), dtype="f8E4M3FN"),
    "attention": """
    !t = memref<?x2x?x64xbf16>
    func.func @attention(%q: !t, %k: !t, %v: !t, %out: !t) {
      tile.attention %q, %k, %v, %out {causal = true}
      return
    }""",
}


@pytest.mark.parametrize("name", SOURCES)
def test_every_run_matches(tmp_path, capsys, name):
    (path := tmp_path / "in.mlir").write_text(SOURCES[name])
    status = run([str(path), "--device", "cuda"])
    out, err = capsys.readouterr()
    assert status == 0, out + err
    assert "agrees" in out and "a GPU does not show" in out
    assert set(re.findall(r"on integers: max error (\S+)", out)) <= {"0"}
