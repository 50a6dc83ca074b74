"""A traced kernel is still right, and its stamps account for the launch."""

import re

import pytest

import example_kernels
import products
from lowtools.cli.run import run

pytestmark = pytest.mark.gpu

SOURCES = {
    "matmul": products.source((2048, 2048, 2048)),
    "attention": """
    !t = memref<1x4x2048x128xbf16>
    func.func @attention(%q: !t, %k: !t, %v: !t, %out: !t) {
      tile.attention %q, %k, %v, %out {causal = false}
      return
    }""",
}


@pytest.fixture
def trace(tmp_path, capsys):
    def call(source):
        (path := tmp_path / "in.mlir").write_text(source)
        page = tmp_path / "trace.html"
        status = run([str(path), "--device", "cuda", "--trace", "--trace-file", str(page)])
        out, err = capsys.readouterr()
        assert (status, err) == (0, ""), out + err  # A spill or a serialised wgmma would warn.
        assert "the traced run agrees with NumPy" in out
        return out, page.read_text()

    return call


@pytest.mark.parametrize("name", SOURCES)
def test_a_traced_kernel_is_right_and_shows_its_loop_and_epilogue(trace, name):
    out, page = trace(SOURCES[name])
    assert re.search(r"^  loop +wait mma \d", out, re.MULTILINE)
    assert "Measured loop" in page and "Measured epilogue" in page and "copy_out0, run 0" in page
    # No block outlasts its launch, and no GPU's clock reaches 3 GHz.
    launch = float(re.search(r"([\d.]+) us when traced", out)[1])
    cycles = [int(each.replace(",", "")) for each in re.findall(r": ([\d,]+) cycles", out)]
    assert len(cycles) > 1 and 0 < min(cycles) <= max(cycles) < 3000 * launch


@pytest.mark.parametrize("call", [example_kernels.rms_norm, example_kernels.grouped])
def test_a_traced_tile_program_is_right(trace, call):
    out, _ = trace(call().ir())
    assert re.search(r": [\d,]+ cycles", out)
