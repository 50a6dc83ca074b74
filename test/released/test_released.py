"""What release 0.1.0 printed or cached still loads, compiles and gives the right result."""

import json
import shutil
from pathlib import Path

import pytest

import attentions
import lowtools
import products
from lowdialect.abi import ArrayView
from lowtools import text
from lowtools.runtime import cache, planned
from lowtools.runtime.image import Image

STORED = Path(__file__).parent / "Inputs"
LEVELS = ("tile", "sched", "low")
# Part of every cache key: the hash of the released compiler's code.
RELEASED_COMPILER = "a13aae6d141dc598e601d6c1d2f07f8e8d4259ea2a1696d44f1bca94f9cdf6cb"

# Each kernel's M, N and K, the rest of its problem, and instructions that its assembly must have.
MATMULS = {
    "sm_90a-wgmma-tma": ((72, 24, 200), {}, ["wgmma.mma_async", "cp.async.bulk.tensor"]),
    "sm_90a-cluster": ((128, 32, 200), {}, ["multicast::cluster"]),
    "sm_90a-stream-k": ((64, 48, 320), {}, ["wgmma.mma_async", "acquire.gpu"]),
    "sm_90a-f32": ((24, 24, 80), {"dtype": "f32", "out": "f32"}, ["fma.rn.f32", "cp.async.bulk"]),
    "sm_100a": ((72, 24, 200), {}, ["mma.sync", "clusterlaunchcontrol"]),
    "sm_80-split-k": (
        (24, 24, 256),
        {"axes": ("mk", "kn", "mn"), "dtype": "f16", "out": "f32"},
        ["mma.sync", "cp.async.cg", "acquire.gpu"],
    ),
    "gfx942": ((40, 40, 160), {}, ["v_mfma"]),
    "gfx950": ((40, 40, 160), {"dtype": "f16", "out": "f16"}, ["v_mfma"]),
    "gfx1100": ((24, 24, 160), {"dtype": "f16", "out": "f32"}, ["v_wmma"]),
}
ATTENTION = "sm_90a-attention"


def test_every_stored_kernel_is_tested():
    tested = {f"{name}.{level}.mlir" for name in (*MATMULS, ATTENTION) for level in LEVELS}
    assert {path.name for path in STORED.glob("*.mlir")} == tested


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", MATMULS)
def test_a_stored_matmul_is_exact(name, level):
    shape, problem, instructions = MATMULS[name]
    kernel = lowtools.compile(STORED / f"{name}.{level}.mlir")
    products.check(kernel, shape, **problem)
    assert [each for each in instructions if each not in kernel.assembly] == []


@pytest.mark.parametrize("level", LEVELS)
def test_stored_attention_is_close(level):
    q, k, v, out = attentions.operands(queries=70, keys=100)
    kernel = lowtools.compile(STORED / f"{ATTENTION}.{level}.mlir")
    kernel(q, k, v, out)
    attentions.assert_close(out, q, k, v, causal=True)
    assert "ex2.approx" in kernel.assembly


@pytest.mark.parametrize("path", sorted(STORED.glob("*.mlir")), ids=lambda path: path.stem)
def test_stored_text_is_still_spelt_that_way(path):
    stored = path.read_text()
    assert text.print_ir(text.parse(stored)) == stored


def test_a_stored_cache_entry_is_found_and_describes_its_launch(tmp_path, monkeypatch):
    folder = shutil.copytree(STORED / "cache", tmp_path / "cache")
    (entry,) = folder.glob("kernels/*.json")
    written = entry.stat().st_ino
    monkeypatch.setenv("LOWDIALECT_CACHE", str(folder))
    monkeypatch.setattr(cache, "_compiler_version", lambda: RELEASED_COMPILER)

    (fields,) = planned.build((STORED / "sm_90a-wgmma-tma.tile.mlir").read_text())
    assert [path.stat().st_ino for path in folder.glob("kernels/*")] == [written]
    assert [fields] == json.loads(entry.read_text())["value"]

    image = Image(**fields)
    a = ArrayView(0x10000, "bf16", (72, 200), (200, 1))
    b = ArrayView(0x20000, "bf16", (24, 200), (200, 1))
    c = ArrayView(0x30000, "bf16", (72, 24), (24, 1))
    assert image.abi.bind([a, b, c]).grid == (2, 1, 1)
    assert f".entry {image.name}(" in image.ptx
