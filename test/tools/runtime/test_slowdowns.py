"""Spills and serialised wgmmas reach the user, by each way that a kernel leaves the compiler."""

import json
import re

import pytest

import lowtools
import products
from lowdialect.errors import SourceWarning
from lowpasses.nvptx.emit import cubin
from lowtools.cli import opt, run
from sim.small_kernels import SPILLING, needs_ptxas

pytestmark = needs_ptxas

SPILLS = r"ptxas spills \d+ bytes of registers in k; try a smaller tile"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "in.mlir").write_text(SPILLING)
    return str(tmp_path / "in.mlir")


def test_a_kernel_knows_its_slowdowns_and_its_binary_warns_of_them():
    kernel = lowtools.compile(SPILLING)
    (message,) = kernel.slowdowns
    assert re.fullmatch(SPILLS, message)
    with pytest.warns(SourceWarning, match=SPILLS):
        assert kernel.binary


def test_a_wgmma_with_no_wait_is_a_slowdown():
    kernel = products.compiled((64, 64, 512), "target=sm_90a tile=64,64,64 split_k=1")
    assert kernel.slowdowns == ()
    unwaited = re.sub(r"wgmma.wait_group.*;", "", kernel.assembly)
    assert re.match(r"ptxas: \(C75\d\d\) ", cubin.assemble(unwaited, "sm_90a").slowdowns[0])


def test_what_ptxas_has_not_seen_is_not_called_fast(monkeypatch):
    assert products.compiled((64, 64, 32), "target=gfx942").slowdowns is None
    monkeypatch.setattr(cubin, "find_ptxas", lambda: None)
    assert lowtools.compile(SPILLING).slowdowns is None


def test_low_opt_warns_as_it_writes_a_cubin(path, capsys):
    assert opt.run([path, "-p", "low-compile", "-t", "cubin", "-o", f"{path}.cubin"]) == 0
    assert re.search(rf"in.mlir:2:1: warning: {SPILLS}", capsys.readouterr().err)


def test_the_report_has_a_note(path, capsys):
    assert opt.run([path, "-p", "low-compile", "-t", "report"]) == 0
    (kernel,) = json.loads(capsys.readouterr().out)["kernels"]
    assert re.fullmatch(SPILLS, kernel["notes"][0])


def test_low_run_warns_in_the_simulator_too(path, capsys):
    assert run.run([path, "--arg", "n=0"]) == 0
    assert re.search(rf"in.mlir:2:1: warning: {SPILLS}", capsys.readouterr().err)
