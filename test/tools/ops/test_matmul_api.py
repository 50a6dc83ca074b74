import numpy as np
import pytest

import lowtools
import sweep
from lowtools.ops import matmul as products
from lowtools.ops.matmul_source import Term, layer_source
from lowtools.runtime import cache
from lowtools.runtime.image import Image
from lowtools.runtime.planned import build, plan
from sampling import seeds


def ones(*shape, dtype="f2"):
    return np.ones(shape, dtype)


@pytest.mark.parametrize("seed", seeds(48, quick=10))
@pytest.mark.every_other
def test_a_random_call_is_right(seed):
    case = sweep.case(seed, largest=100)
    lowtools.matmul(**case.arrays, **case.settings, compute_units=8)  # Idle blocks take time.
    case.check()


def test_the_result_is_allocated_with_the_operands_type():
    product = lowtools.matmul(ones(3, 8), ones(8, 16))
    assert (product.dtype, product.tolist()) == (np.float16, [[8.0] * 16] * 3)


@pytest.mark.parametrize("shape", [(0, 8, 8), (8, 0, 8), (8, 8, 0), (1, 1, 1)])
def test_empty_and_single_sizes(shape):
    m, n, k = shape
    product = lowtools.matmul(ones(m, k), ones(k, n), compute_units=2)
    np.testing.assert_array_equal(product, np.full((m, n), k))


def test_a_new_m_compiles_nothing():
    weights, options = ones(64, 40), {"tile": (64, 48, 64), "stages": 2, "cluster": (1, 1, 1)}
    before = products._simulated.cache_info().misses
    for m in (1, 7, 64, 130, 300):
        assert (
            lowtools.matmul(ones(m, 64), weights, split_k=1, grid=(2, 1), **options) == 64
        ).all()
    assert products._simulated.cache_info().misses == before + 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"b": ones(9, 8)}, r"cannot multiply shapes \[8, 8\] and \[9, 8\]"),
        ({"b": ones(8, 8, dtype="f4")}, "a holds f16 but b holds f32"),
        ({"a": ones(8, 8, dtype="i4"), "b": ones(8, 8, dtype="i4")}, "a holds i32"),
        ({"out": ones(8, 9)}, r"out has shape \[8, 9\], but the product has \[8, 8\]"),
        ({"out": np.broadcast_to(ones(8), (8, 8))}, "stride of 0"),
        ({"a": ones(8, 8)[::-1]}, "negative strides"),
        ({"a": [[1.0]]}, "not list"),
        ({"bias": ones(7)}, r"bias has shape \[7\], which does not broadcast to \[8, 8\]"),
        ({"activation": "gelo"}, "did you mean gelu"),
        ({"stagse": 2}, "did you mean stages"),
        ({"tune": True}, "tuning times kernels on a GPU"),
    ],
)
def test_a_mistake_is_refused(arguments, message):
    with pytest.raises(lowtools.Error, match=message):
        lowtools.matmul(**{"a": ones(8, 8), "b": ones(8, 8)} | arguments)


def test_a_product_too_large_to_simulate_does_not_start(monkeypatch):
    monkeypatch.setenv("LOWDIALECT_MAX_SIMULATED_PRODUCTS", str(2 * 8 * 16 * 32))
    assert (lowtools.matmul(ones(2, 8, 32), ones(32, 16), compute_units=2) == 32).all()
    with pytest.raises(lowtools.Error, match=r"9216 multiply-adds is past .*SIMULATED_PRODUCTS"):
        lowtools.matmul(ones(2, 9, 32), ones(32, 16))
    with pytest.raises(lowtools.Error, match="152320 multiply-adds is past"):
        lowtools.attention(ones(1, 2, 17, 64), ones(1, 1, 70, 64), ones(1, 1, 70, 64))


def test_an_output_that_overlaps_an_input_is_refused():
    a = ones(16, 16)
    with pytest.raises(lowtools.Error, match="out overlaps a"):
        lowtools.matmul(a, ones(16, 16), out=a)
    assert (a == 1).all()


def test_two_column_slices_of_one_array_do_not_overlap():
    both = ones(16, 32)
    lowtools.matmul(both[:, :16], ones(16, 16), out=both[:, 16:], compute_units=2)
    assert (both[:, 16:] == 16).all()


class TestDiskCache:
    @pytest.fixture(autouse=True)
    def folder(self, tmp_path, monkeypatch):
        monkeypatch.setenv(cache.FOLDER_VARIABLE, str(tmp_path))
        return tmp_path

    def test_an_entry_is_made_once_for_each_key(self):
        assert [cache.remembered("x", [key], lambda v=v: v) for key, v in ("a1", "a2", "b3")] == [
            *"113"
        ]

    @pytest.mark.parametrize("damage", [b"", b"[]", b'{"digest": 1}', b"\xff", None])
    def test_a_damaged_entry_is_rebuilt(self, folder, damage):
        cache.remembered("x", ["key"], lambda: "first")
        (path,) = folder.glob("x/*")
        path.write_bytes(
            path.read_bytes().replace(b"first", b"frist") if damage is None else damage
        )
        assert cache.remembered("x", ["key"], lambda: "second") == "second"
        assert cache.remembered("x", ["key"], lambda: "third") == "second"

    def test_a_folder_that_cannot_be_written_is_no_error(self, folder):
        (folder / "x").write_text("in the way")
        assert cache.remembered("x", ["key"], lambda: 5) == 5

    def test_a_stored_kernel_equals_a_fresh_one(self, folder):
        terms = [
            Term(n, "f16", x, (64, 64), (64, 1))
            for n, x in [("a", "mk"), ("b", "kn"), ("out", "mn")]
        ]
        planned = plan(layer_source(terms, None), (("target", "sm_90a"),))
        fresh, stored = (Image(**build(planned)[0]) for _ in range(2))
        assert len(list(folder.glob("kernels/*.json"))) == 1
        assert (stored.ptx, stored.abi) == (fresh.ptx, fresh.abi)
        assert stored.ptx == lowtools.compile(planned).assembly
