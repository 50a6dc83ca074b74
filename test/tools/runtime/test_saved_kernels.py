"""Hand-written kernels and edited schedules come back from an editor, and still run."""

from pathlib import Path

import numpy as np
import pytest

from lowtools import text
from lowtools.cli.run import run
from products import source

SAXPY = Path(__file__).parents[3] / "examples" / "saxpy.loom"


@pytest.fixture(params=["utf-8-sig", "utf-16"])
def save(request, tmp_path, monkeypatch):
    """Saves with a byte-order mark, CRLF, tabs, accents and no final newline."""
    monkeypatch.chdir(tmp_path)

    def saved(clean):
        edited = f"// caf\u00e9\n{clean}".rstrip().replace("  ", "\t").replace("\n", "\r\n")
        Path(name := "r\u00e9sum\u00e9 1.txt").write_bytes(edited.encode(request.param))
        return name

    return saved


def test_a_hand_written_kernel(save):
    np.save("x.npy", x := np.arange(8, dtype=np.float32))
    flags = "--input 0=x.npy --input 1=x.npy --arg 8,0x40000000 --grid 1X1 --output 1=y.npy"
    assert run([save(SAXPY.read_text()), *flags.split()]) == 0
    assert (np.load("y.npy") == 3 * x).all()


def test_a_printed_schedule(save, capsys):
    module = text.parse(source((16, 16, 32)))
    text.run_pipeline(module, "low-compile{target=sm_80 tile=16,16,32 warps=1,1 until=sched}")
    assert run([save(text.print_ir(module))]) == 0
    assert "against NumPy" in capsys.readouterr().out
