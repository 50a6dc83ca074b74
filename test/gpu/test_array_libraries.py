"""What PyTorch and CuPy arrays mean beyond their bytes, and NumPy's rules on a GPU."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import lowtools
from lowtools.ops.matmul_source import Term, layer_source

pytestmark = pytest.mark.gpu

SAXPY = Path(__file__).parents[2] / "examples" / "saxpy.loom"
TWO = 0x40000000
STALE = "modified by an inplace operation"


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def integers(torch):
    torch.manual_seed(0)
    return lambda *shape, dtype=torch.half: torch.randint(-2, 3, shape, device="cuda").to(dtype)


@pytest.fixture(scope="module")
def square_kernel():
    axes = {"a": "mk", "b": "kn", "out": "mn"}
    terms = [Term(name, "f16", letters, (64, 64), None) for name, letters in axes.items()]
    return lowtools.compile(layer_source(terms, None), target="sm_90a")


@pytest.fixture(params=["matmul", "attention", "kernel"])
def call(request, square_kernel):
    """Takes two 64x64 inputs and an output."""
    return {
        "matmul": lowtools.matmul,
        "attention": lambda a, b, out: lowtools.attention(
            a[None, None], b[None, None], b[None, None], out=out[None, None]
        ),
        "kernel": square_kernel,
    }[request.param]


def test_overwriting_a_saved_tensor_fails_the_backward_pass(torch, integers, call):
    a, b, out, weight = (integers(64, 64) for _ in range(4))
    weight.requires_grad_()
    for _ in range(2):  # The second launch is cached.
        from_output, from_inputs = (weight * out).sum(), (weight * a + weight * b).sum()
        call(a, b, out)
        with pytest.raises(RuntimeError, match=STALE):
            from_output.backward()
        assert torch.equal(torch.autograd.grad(from_inputs, weight)[0], a + b)


def test_a_hand_written_kernel_bumps_only_what_it_writes(torch):
    x, y = (torch.ones(8, device="cuda") for _ in range(2))
    saxpy = lowtools.compile(SAXPY)
    for _ in range(2):
        saxpy(x, y, 8, TWO, grid=[1])
    assert (x._version, y._version, y.tolist()) == (0, 2, [5] * 8)


def test_an_overwritten_output_sends_no_gradient_to_its_old_source(torch, integers, square_kernel):
    a, source = integers(64, 64), integers(64, 64).requires_grad_()
    assert not torch.autograd.grad(lowtools.matmul(a, a, source * 2).sum(), source)[0].any()
    square_kernel(a, a, out := source * 2)
    with pytest.raises(lowtools.Error, match="has no gradient"):
        out.sum().backward()


def test_parameters_and_inference_tensors_are_plain(torch, integers):
    with torch.inference_mode():
        a, b, out = integers(64, 64), torch.nn.Parameter(integers(64, 64)), integers(64, 64)
        assert torch.equal(lowtools.matmul(a, b, out), a @ b)


def test_a_negated_view_has_its_sign(torch, integers):
    z = torch.complex(*(integers(64, 64, dtype=torch.float32) for _ in range(2)))
    b, out = z.real.contiguous(), torch.empty(64, 64, device="cuda")
    for a in (z.imag, z.conj().imag):  # The same address and strides.
        assert torch.equal(lowtools.matmul(a, b, out, bias=a), a @ b + a)
    q = integers(1, 1, 64, 64)
    assert torch.equal(lowtools.attention(q, q, torch._neg_view(q)), lowtools.attention(q, q, -q))


def test_a_lazy_sign_is_refused_where_no_copy_would_do(torch, integers, call):
    a, out = integers(64, 64), integers(64, 64)
    call(a, a, out)
    with pytest.raises(lowtools.Error, match="out is a lazily negated view"):
        call(a, a, torch._neg_view(out))


def test_a_conjugated_view_is_refused(torch):
    z, saxpy = torch.ones(4, dtype=torch.cfloat, device="cuda"), lowtools.compile(SAXPY)
    saxpy(z, y := torch.zeros(8, device="cuda"), 8, TWO, grid=[1])
    with pytest.raises(lowtools.Error, match="argument 0 is a lazily conjugated view"):
        saxpy(z.conj(), y, 8, TWO, grid=[1])


def test_tensors_without_plain_memory_are_refused(torch, integers, square_kernel):
    from torch._subclasses import FakeTensorMode
    from torch.testing._internal.two_tensor import TwoTensor

    a, out, freed = integers(64, 64), integers(64, 64), integers(65, 64)[1:]
    freed.untyped_storage().resize_(0)
    wrong = [
        ("is a TwoTensor", TwoTensor(a, a)),
        ("is a FakeTensor", FakeTensorMode().from_tensor(a)),
        ("is a sparse_coo tensor", a.to_sparse()),
        ("is a sparse_csr tensor", a.to_sparse_csr()),
        ("is a nested tensor", torch.nested.nested_tensor([a[0], a[1]])),
        ("has no memory", a.to("meta")),
        ("has no memory", freed),
        ("has no memory", torch._efficientzerotensor(64, 64, dtype=a.dtype, device="cuda")),
    ]
    for message, b in wrong:
        for launch in (lowtools.matmul, square_kernel):
            with pytest.raises(lowtools.Error, match=f"^b {message}"):
                launch(a, b, out)
    with pytest.raises(lowtools.Error, match=r"^the arrays are on"):
        lowtools.matmul(a, a.cpu(), out)
    with pytest.raises(lowtools.Error, match=r"^a has no memory"):
        torch.vmap(lambda x: lowtools.matmul(x, a))(integers(2, 64, 64))
    with pytest.raises(lowtools.Error, match=r"^k is a TwoTensor"):
        lowtools.attention(q := a[None, None], TwoTensor(q, q), q)
    assert torch.equal(lowtools.matmul(a, a), a @ a)


def test_a_dtensor_is_refused(torch, integers):
    from torch.distributed.tensor import DeviceMesh, DTensor, Replicate
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=1)
    try:
        a = integers(64, 64)
        b = DTensor.from_local(a, DeviceMesh("cuda", [0]), [Replicate()])
        with pytest.raises(lowtools.Error, match=r"^b is a DTensor"):
            lowtools.matmul(a, b)
    finally:
        torch.distributed.destroy_process_group()


def test_numbers_as_scale_and_bias_are_kept_by_a_graph(torch, integers):
    a, b, out = (integers(64, 64) for _ in range(3))
    for scale in (0.5, np.float32(2)):
        assert torch.equal(lowtools.matmul(a, b, scale=scale, bias=1), a @ b * float(scale) + 1)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        lowtools.matmul(a, b, out, scale=0.25, bias=3)
    lowtools.matmul(a, b, out, scale=4, bias=0)
    graph.replay()
    assert torch.equal(out, a @ b * 0.25 + 3)


@pytest.mark.parametrize("shape", [(300, 264, 64), (16, 256, 1024)])
def test_the_output_may_be_the_bias(torch, integers, shape):
    m, n, k = shape
    a, b, c = integers(m, k), integers(k, n), integers(m, n)
    wanted = c + 2 * (a @ b)
    for _ in range(2):
        lowtools.matmul(a, b, out=c, bias=c)
    assert torch.equal(c, wanted)


def test_vectors_and_expanded_batches(torch, integers):
    matrix, vector = integers(32, 16), integers(32)
    pairs = [(vector, matrix), (matrix.T, vector), (vector, vector)]
    for a, b in [*pairs, (integers(8, 32).expand(3, 8, 32), matrix)]:
        assert torch.equal(lowtools.matmul(a, b), a @ b)


@pytest.mark.parametrize(("k", "n"), [(32, 1), (0, 16)])
def test_fp8_with_one_column_or_no_k(torch, integers, k, n):
    a, b = (integers(*shape, dtype=torch.float8_e4m3fn) for shape in [(8, k), (k, n)])
    assert torch.equal(lowtools.matmul(a, b, bias=1).float(), a.float() @ b.float() + 1)


def test_cupy_takes_numbers_and_a_stream():
    cupy = pytest.importorskip("cupy")
    a = cupy.asarray(np.ones((64, 64), "f2"))
    assert (lowtools.matmul(a, a, scale=0.5).get() == 32).all()
    source = """
    func.func @f(%a: tensor<64x64xf16>) -> tensor<64x64xf16> {
      %r = linalg.matmul ins(%a, %a : tensor<64x64xf16>, tensor<64x64xf16>)
             outs(%a : tensor<64x64xf16>) -> tensor<64x64xf16>
      return %r : tensor<64x64xf16>
    }"""
    stream = cupy.cuda.Stream()
    found = lowtools.compile(source, target="sm_90a")(a, stream=stream.ptr)
    stream.synchronize()
    assert (found.get() == 65).all()


def test_a_kernel_that_has_run_can_be_pickled(torch, integers, square_kernel):
    a, first, second = (integers(64, 64) for _ in range(3))
    square_kernel(a, a, first)
    pickle.loads(pickle.dumps(square_kernel))(a, a, second)
    assert torch.equal(first, a @ a) and torch.equal(second, first)


UNGUARDED = """
import multiprocessing
import numpy as np
import lowtools
from lowtools.runtime.arrays import DeviceArray

multiprocessing.set_start_method("forkserver")
a, c = DeviceArray(np.ones((64, 64), "f2")), DeviceArray(np.ones((64, 64), "f2"))
print(np.unique(lowtools.matmul(a, a, c, bias=c, tune=True).copy_back()))
"""


def test_tuning_under_forkserver_with_no_main_guard(tmp_path, monkeypatch):
    monkeypatch.setenv("LOWDIALECT_CACHE", str(tmp_path))
    (script := tmp_path / "script.py").write_text(UNGUARDED)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.stdout == "[65.]\n", done.stderr
