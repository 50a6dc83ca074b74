"""Products of 8-bit operands on AMD's matrix units, against NumPy."""

import numpy as np
import pytest

import lowtools
from lowdialect.dtypes import FNUZ_FLOATS, OCP_FLOATS, numpy_dtype
from lowdialect.errors import Error
from lowtools.ops.matmul_source import Term, layer_source
from lowtools.text import print_ir
from products import aligned, compile_and_check, compiled, source
from targets.amdgpu.snippets import needs_llvm

FP8 = {
    "gfx942": (FNUZ_FLOATS, "v_mfma_f32_16x16x32_"),
    "gfx950": (OCP_FLOATS, "v_mfma_f32_16x16x128_f8f6f4"),
    "gfx1201": (OCP_FLOATS, "v_wmma_f32_16x16x16_"),
}
SMALL = "tile=32,32,128 warps=2,1 split_k=1"


def multiplies(kernel):
    words = print_ir(kernel.module).split()
    return {word for word in words if "v_mfma" in word or "v_wmma" in word}


@needs_llvm
@pytest.mark.parametrize(
    ("target", "shape", "axes"),
    [
        ("gfx942", (24, 40, 136), ("km", "kn", "nm")),
        ("gfx950", (32, 32, 272), ("mk", "nk", "mn")),
        ("gfx1201", (7, 18, 37), ("km", "kn", "mn")),
    ],
)
def test_fp8_is_multiplied_as_it_is_in_any_layout(target, shape, axes):
    (dtype, _), stem = FP8[target]
    problem = {"axes": axes, "dtype": dtype, "out": "f32"}
    kernel = compile_and_check(shape, f"target={target} {SMALL}", **problem)
    assert kernel.binary.startswith(b"\x7fELF")
    assert {stem in name and "f16" not in name for name in multiplies(kernel)} == {True}


@pytest.mark.parametrize("target", FP8)
def test_each_operand_keeps_its_own_format(target):
    """The product with an identity shows what each finite byte is taken for."""
    first, second = FP8[target][0]
    text = source((16, 32, 32), dtype=first, out="f32")
    text = text.replace(f"32x32x{first}", f"32x32x{second}")
    a, b, c = (
        aligned((rows, 32), numpy_dtype(t)) for rows, t in ((16, first), (32, second), (16, "f32"))
    )
    a.view(np.uint8)[...] = np.arange(512).reshape(16, 32)
    a[np.isnan(a)] = 0
    b[...] = 3 * np.eye(32)
    lowtools.compile(text, target=target, tile=(16, 32, 128), warps=(1, 1))(a, b, c)
    np.testing.assert_array_equal(c, 3 * a.astype("f4"))


@pytest.mark.parametrize(
    ("target", "dtype"),
    [("gfx942", "f8E4M3FN"), ("gfx950", "f8E5M2FNUZ"), ("gfx1201", "f8E4M3FNUZ")],
)
def test_the_other_encoding_is_refused_by_name(target, dtype):
    own = " and ".join(FP8[target][0])
    with pytest.raises(Error, match=f"{target} multiplies {own}, and {dtype} is another encoding"):
        compiled((32, 32, 128), f"target={target}", dtype=dtype)


@pytest.mark.parametrize(("target", "dtype"), [("gfx950", "f8E4M3FN"), ("gfx1151", "f8E5M2FNUZ")])
def test_fp8_is_widened_where_no_atom_fits(target, dtype):
    kernel = compile_and_check(
        (16, 16, 32), f"target={target} tile=16,16,32 warps=1,1", dtype=dtype
    )
    assert all("_f16" in name for name in multiplies(kernel))


@needs_llvm
@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1151", "gfx1201"])
@pytest.mark.every_other
def test_i8_adds_up_exactly_in_i32(target):
    a, b = np.random.default_rng(0).integers(-128, 128, (2, 20, 136), np.int8)
    b = b.T.copy()
    c = np.zeros((20, 20), np.int32)
    terms = [
        Term("a", "i8", "mk", (20, 136), None),
        Term("b", "i8", "kn", (136, 20), None),
        Term("out", "i32", "mn", (20, 20), None),
    ]
    kernel = lowtools.compile(
        print_ir(layer_source(terms, None)),
        target=target,
        tile=(32, 32, 64),
        warps=(2, 1),
        split_k=1,
    )
    kernel(a, b, c)
    np.testing.assert_array_equal(c, a.astype(np.int32) @ b)
    assert kernel.binary.startswith(b"\x7fELF")
    assert {"_i32_" in name for name in multiplies(kernel)} == {True}
