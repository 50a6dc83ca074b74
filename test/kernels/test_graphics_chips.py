"""`sm_86`, `sm_89` and `sm_120a`: their shared memory, their fp8 `mma.sync`, and TMA."""

import pytest

import lowtools
from lowdialect.low import storage_layout
from lowtools.runtime.callees import callees_of
from products import compile_and_check, compiled
from sim.small_kernels import needs_ptxas

RAGGED = (72, 40, 176)
SMALL = "tile=64,32,64 split_k=1"


@pytest.mark.parametrize(
    ("target", "dtype", "axes", "instruction"),
    [
        ("sm_86", "f8E4M3FN", "nk", "m16n8k16.row.col.f32.f16.f16"),
        ("sm_89", "f8E4M3FN", "nk", "m16n8k32.row.col.f32.e4m3.e4m3"),
        ("sm_89", "f8E5M2", "kn", "m16n8k32.row.col.f32.e5m2.e5m2"),
        ("sm_120a", "f8E5M2", "nk", "m16n8k32.row.col.f32.e5m2.e5m2"),
    ],
)
def test_fp8_goes_to_the_tensor_cores_as_it_is_where_they_take_it(target, dtype, axes, instruction):
    problem = {"dtype": dtype, "out": "f32", "axes": ("mk", axes, "mn")}
    kernel = compile_and_check((72, 48, 176), f"target={target} {SMALL}", **problem)
    assert instruction in kernel.assembly and "ldmatrix" in kernel.assembly


def test_only_fp8_needs_the_newer_driver_on_sm_89():
    for dtype, version in (("bf16", "7.8"), ("f8E4M3FN", "8.4")):
        kernel = compiled(RAGGED, f"target=sm_89 {SMALL}", dtype=dtype)
        assert kernel.assembly.startswith(f".version {version}\n.target sm_89\n")


def test_sm_120a_loads_by_tma_within_the_block():
    options = f"target=sm_120a structure=warp_specialized {SMALL}"
    ptx = compile_and_check(RAGGED, options).assembly
    assert "cp.async.bulk.tensor.2d.shared::cta.global" in ptx and "shared::cluster" not in ptx
    with pytest.raises(lowtools.Error, match="cluster"):
        compiled(RAGGED, f"{options} cluster=2,1,1")


@needs_ptxas
@pytest.mark.parametrize(
    ("target", "dtype"), [("sm_86", "bf16"), ("sm_89", "f8E4M3FN"), ("sm_120a", "bf16")]
)
@pytest.mark.slow
def test_a_large_product_fits_their_shared_memory_and_registers(target, dtype):
    kernel = compiled((4096, 4096, 4096), f"target={target}", dtype=dtype)
    ((_, (op,)),) = callees_of(kernel.module)
    assert storage_layout(op).totals["workgroup"] <= 99 * 1024
    assert kernel.slowdowns == ()
