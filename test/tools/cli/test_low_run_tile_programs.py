"""`low-run`, the report and the tuner, on a kernel whose source is a tile program."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import lowtools
from lowdialect.abi import DYNAMIC, Abi, ArrayArgument
from lowdialect.errors import Error
from lowdialect.signature import Signature
from lowtools import text
from lowtools.cli import opt, run
from lowtools.reference.tile_program import reference_of
from lowtools.runtime import tuning

PAGED = (Path(__file__).parent / "Inputs" / "paged.mlir").read_text()
WRONG = PAGED.replace("%product = arith.mulf", "%product = arith.addf")


@pytest.fixture
def low_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(source, *flags):
        Path("in.mlir").write_text(source)
        return run.run(["in.mlir", *flags]), *capsys.readouterr()

    return call


def test_a_tile_program_is_compared_at_several_sizes(low_run):
    status, out, err = low_run(PAGED)
    assert (status, err) == (0, "")
    assert "m=208" in out and "with shift=5 scale=0.375" in out
    assert re.search(r"agrees with NumPy for many ragged tiles, .*m=47", out)
    assert re.search(r"out: max error 0 against NumPy, on f32 values up to 0.37\d: ok", out)


def test_a_kernel_that_differs_from_its_program_fails(low_run):
    status, out, err = low_run(WRONG)
    assert status == 1 and "MISMATCH" in out
    assert re.search(r"error: mismatch in \d+ of 3328 elements: out\[", err)


def test_numbers_and_integer_arrays_can_be_given(low_run):
    np.save("pages.npy", [2, 0])
    given = "--arg shift=-1,scale=2 --input pages=pages.npy --size m=20"
    status, _, err = low_run(PAGED, *given.split(), "--output=x=x.npy", "--output=out=out.npy")
    assert (status, err) == (0, "")
    shifted = np.pad(np.load("x.npy"), [(0, 0), (1, 0)])[:, :16]
    np.testing.assert_array_equal(np.load("out.npy"), 2 * shifted[np.r_[32:48, 0:4]])


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("shfit=1", "takes no number named shfit; did you mean shift"),
        ("x=1", "takes no number named x"),
        ("shift=0.5", "--arg takes integers, but got '0.5'"),
        ("shift=0x80000000", "shift is 2147483648, but the kernel takes"),
        ("scale=big", "--arg takes numbers, but got 'big'"),
        ("3", "name each --arg, as in --arg shift=3"),
    ],
)
def test_a_bad_number_is_refused(low_run, argument, message):
    status, _, err = low_run(PAGED, "--arg", argument)
    assert status == 1 and message in err


def test_agreement_on_nothing_but_nan_is_noted(low_run):
    _, out, _ = low_run(PAGED, "--arg", "scale=nan")
    assert "note: on these inputs the source gives no finite out" in out


def test_the_report_draws_no_matmul_tile_map(tmp_path, capsys):
    (path := tmp_path / "in.mlir").write_text(PAGED)
    assert opt.run([str(path), "-p", "low-compile", "-t", "report"]) == 0
    (kernel,) = json.loads(capsys.readouterr().out)["kernels"]
    assert kernel["notes"] == ["this kernel has no tile map: only a matmul's is drawn"]


RAGGED = """
func.func @f(%x: memref<?x?xf32>, %starts: memref<?xi64>, %ids: memref<?xi32>, %limit: index,
             %out: memref<?x?xf32>) {
  %c1 = arith.constant 1 : index
  %groups = tile.dim %starts {axis = 0} : index
  tile.grid %group: index to %groups, %n: !tile.span<n> to %limit {
    %next = arith.addi %group, %c1 : index
    %first = tile.load %starts[%group] : index
    %stop = tile.load %starts[%next] : index
    tile.for %m: !tile.span<m> = %first to %stop {
      %tile = tile.load %x[%m, %n] : !tile.tile<m x n x f32>
      %to = tile.load %ids[%m] : !tile.tile<1 x m x i32>
      tile.store %tile, %out[%to, %n]
      tile.yield
    }
  }
  return
}"""


@pytest.mark.parametrize("seed", range(3))
def test_inputs_suit_what_they_index(seed):
    def array(name, dtype, axes):
        strides = (DYNAMIC, 1)[-len(axes) :]
        return ArrayArgument(name, dtype, axes, (DYNAMIC,) * len(axes), strides, 8)

    arguments = (
        array("x", "f32", "ab"),
        array("starts", "i64", "c"),
        array("ids", "i32", "d"),
        ArrayArgument("limit", "i32", "", (), (), 1, is_number=True),
        array("out", "f32", "ef"),
    )
    function = text.parse(RAGGED).body.block.first_op
    reference = reference_of(function, Signature([Abi(arguments, (), ())]))
    sizes = reference.default_sizes(timed=False)
    assert sizes == {"a": 176, "b": 208, "c": 3, "d": 176, "e": 176, "f": 208}
    x, starts, ids, limit, _ = inputs = reference.make_arrays(sizes, {}, seed)
    assert 0 == starts[0] <= starts[1] <= starts[2] == 176
    assert sorted(ids) == list(range(176))
    assert 104 < limit < 208
    out = reference.expected(inputs, {})[-1]
    np.testing.assert_array_equal(out[ids, :limit], x[:, :limit])


class HostArray:
    """Stands in for a `DeviceArray`, so that the simulator can stand in for the GPU."""

    def __init__(self, host, ordinal):
        self.host = host

    def copy_back(self):
        return self.host


def test_the_tuner_checks_each_candidate(monkeypatch):
    def loaded(source):
        kernel = lowtools.compile(source)
        return [SimpleNamespace(abi=kernel._abi, device=SimpleNamespace(ordinal=0), run=kernel)]

    monkeypatch.setattr(tuning, "DeviceArray", HostArray)
    monkeypatch.setattr(tuning, "uploaded", lambda arguments, ordinal: list(arguments))
    monkeypatch.setattr(tuning, "time_launches", lambda launch, ordinal: 3.0)
    monkeypatch.setattr(tuning._Trial, "_launch", lambda it, steps, _: steps[0].run(*it._inputs))
    plan = """target = "sm_80", structure = "multistage", tile = [16], warps = [1, 1], stages = 1,
        strategy = "modulo", schedule = "none", align = [4, 4, 1, 1, 16]"""
    planned = PAGED.replace("to %rows {", f"to %rows attributes {{{plan}}} {{")
    right = loaded(PAGED)
    trial = tuning._Trial(PAGED, right, {"expect": (100, 16, 1)})
    assert trial.race([right, right], [planned] * 2) == [3.0, 3.0]
    with pytest.raises(Error, match="rank=1 gives a wrong result"):
        trial.race([right, loaded(WRONG)], [planned] * 2)
