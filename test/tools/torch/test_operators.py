"""The library's calls and users' kernels as PyTorch's operators, with their gradients."""

import subprocess
import sys
from functools import partial
from math import inf

import numpy as np
import pytest

import lowtools
import lowtools.language as ll
from sampling import slow

torch = pytest.importorskip("torch")
F = torch.nn.functional
SMALL = {"target": "sm_80", "compute_units": 1}


@pytest.fixture(autouse=True)
def operators():
    from lowtools.torch.operators import OPERATORS

    return OPERATORS


@pytest.fixture
def plan(device):
    """The simulator is quickest with one block of a chip that has no TMA."""
    return SMALL if device == "cpu" else {}


def randn(*shape, dtype=torch.float16, grad=True):
    return (torch.randn(shape) / 2).to(dtype).requires_grad_(grad)


def assert_near(found, expected):
    assert found.shape == expected.shape
    assert (found.float() - expected).norm() <= 4e-3 * expected.norm()


def check_gradients(ours, reference, *inputs):
    """The reference runs in f32. Either may give several tensors."""

    def outcome(call, inputs):
        results = torch.utils._pytree.tree_leaves(call(*inputs))
        torch.manual_seed(1)
        weights = [torch.randn(each.shape).to(each.dtype) for each in results]
        return *results, *torch.autograd.grad(results, inputs, weights)

    wide = [each.detach().float().requires_grad_() for each in inputs]
    for found, expected in zip(outcome(ours, inputs), outcome(reference, wide), strict=True):
        assert_near(found, expected)


def levels():
    return torch.randint(16, (16, 16), dtype=torch.uint8)


def ends():
    return torch.tensor([5, 12], dtype=torch.int32)


def examples():
    """Each operator's arguments, but for the last two."""
    a, b, vector = randn(16, 16), randn(16, 16), randn(16)
    q = randn(1, 2, 4, 64)
    eights = [randn(16, 16, grad=False).to(torch.float8_e4m3fn) for _ in range(2)]
    packed = lowtools.pack_weights(levels(), randn(1, 16, grad=False))
    return {
        "matmul": (a, b, None, [], None),
        "attention": (q, randn(*q.shape), randn(*q.shape), *[None] * 3, True, *[None] * 3, True),
        "gated_matmul": (a.detach(), b.detach(), b.detach(), "silu"),
        "grouped_matmul": (a.detach(), randn(2, 16, 16, grad=False), ends()),
        "grouped_weight_gradient": (a.detach(), b.detach(), ends()),
        "block_scaled_matmul": (eights[0], eights[1].T, torch.ones(16, 1), torch.ones(1, 1)),
        "pack_weights": (levels(), randn(1, 16, grad=False), levels()[0], 4),
        "quantized_matmul": (a, packed.words, packed.scales, None, 8.0, 1, 4, 16, 16),
        "rms_norm": (a, vector, 1e-6, b, torch.float16),
        "layer_norm": (a, vector, randn(16), 1e-5),
        "softmax": (a,),
    }


@pytest.mark.parametrize("check", ["test_faketensor", slow("test_aot_dispatch_dynamic")])
def test_opcheck_passes_for_every_call(plan, operators, check):
    given = examples()
    calls = {name for name in lowtools.__all__ if name.islower()}
    calls -= {"compile", "from_triton", "precompile_matmul"}  # These only build kernels.
    assert calls <= given.keys() == operators.keys()
    for name, arguments in given.items():
        # The schema's check compares tensors, which it cannot do for fp8.
        checks = ["test_autograd_registration", check]
        options = repr({} if name == "pack_weights" else plan)
        checks += ["test_schema"] * (name != "block_scaled_matmul")
        torch.library.opcheck(operators[name], (*arguments, None, options), test_utils=checks)


@pytest.mark.parametrize(
    ("activation", "reference"),
    [
        ("relu", F.relu),
        pytest.param("gelu", F.gelu, marks=pytest.mark.gpu),
        pytest.param("gelu_tanh", lambda x: F.gelu(x, approximate="tanh"), marks=pytest.mark.gpu),
        pytest.param("silu", F.silu, marks=pytest.mark.gpu),
    ],
)
def test_a_matmul_has_gradients_with_its_epilogue(plan, activation, reference):
    check_gradients(
        lambda x, w, bias, s: lowtools.matmul(
            x, w.T, bias=bias, scale=(s, 2), activation=activation, **plan
        ),
        lambda x, w, bias, s: reference(x @ w.T * s * 2 + bias),
        *(randn(2, 8, 16), randn(16, 16), randn(16), randn(16)),
    )


@pytest.mark.gpu
@pytest.mark.parametrize(
    "shapes", [((16,), (16, 8)), ((8, 16), (16,)), ((16,), (16,)), ((3, 1, 8, 16), (2, 16, 24))]
)
def test_gradients_follow_vectors_and_broadcast_batches(device, shapes):
    check_gradients(lowtools.matmul, torch.matmul, *(randn(*shape) for shape in shapes))


def test_the_other_products_have_gradients(plan):
    x = randn(16, 16)
    check_gradients(
        partial(lowtools.gated_matmul, **plan),
        lambda x, a, b: F.silu(x @ a) * (x @ b),
        x,
        randn(16, 16),
        randn(16, 16),
    )
    check_gradients(
        lambda x, w: lowtools.grouped_matmul(x, w, ends(), **plan),
        lambda x, w: torch.cat([x[:5] @ w[0], x[5:12] @ w[1], x[12:] * 0]),
        *(x, randn(2, 16, 16)),
    )
    q, scales = levels(), randn(1, 16, grad=False)
    packed = lowtools.pack_weights(q, scales)
    weights = (q - 8.0) * scales
    check_gradients(
        lambda x: lowtools.quantized_matmul(x, packed, **plan), lambda x: x @ weights, x
    )


def test_the_norms_have_gradients(plan):
    x, y, weight, bias = randn(16, 16), randn(16, 16), randn(16), randn(16)

    def with_residual(x, y, weight):
        total = torch.empty_like(x)
        return lowtools.rms_norm(x, weight, 1e-6, y, residual_out=total, **plan), total

    check_gradients(
        with_residual, lambda x, y, w: (F.rms_norm(x + y, [16], w, 1e-6), x + y), x, y, weight
    )
    check_gradients(
        partial(lowtools.layer_norm, **plan),
        lambda x, *a: F.layer_norm(x, [16], *a),
        x,
        weight,
        bias,
    )
    check_gradients(partial(lowtools.softmax, **plan), lambda x: x.softmax(-1), x)


def attend(q, k, v, bias=0, *, window=inf, softcap=None, length=None):
    k, v = (each[:, :, :length].repeat_interleave(2, 1) for each in (k, v))
    scores = q @ k.mT / 8
    scores = (softcap * (scores / softcap).tanh() if softcap else scores) + bias
    ago = torch.arange(-q.shape[2], 0)[:, None] - torch.arange(-k.shape[2], 0)
    scores = scores.masked_fill((ago < 0) | (ago >= window), -inf)
    return scores.softmax(-1) @ v, scores.logsumexp(-1)


def test_a_row_under_a_finite_mask_shares_its_gradient_among_the_values(plan):
    q, k, v = (randn(1, 1, length, 16) for length in (1, 8, 8))
    bias = torch.full((8,), torch.finfo(torch.float32).min)
    lowtools.attention(q, k, v, bias=bias, **plan).sum().backward()
    assert_near(v.grad, torch.full(v.shape, 1 / 8))


def test_attention_has_gradients_with_all_its_arguments(plan):
    kinds = {"window": 5, "softcap": 0.5}
    lengths = torch.tensor([7], dtype=torch.int32)
    check_gradients(
        lambda q, k, v, bias: lowtools.attention(
            q, k, v, bias=bias, key_lengths=lengths, return_lse=True, **kinds, **plan
        ),
        lambda q, k, v, bias: attend(q, k, v, bias[:, :7], length=7, **kinds),
        *(randn(1, 2, 4, 64), randn(1, 1, 8, 64), randn(1, 1, 8, 64), randn(4, 8)),
    )


@pytest.mark.gpu
@pytest.mark.parametrize("compiled", [False, True])
def test_attention_takes_its_gradients_from_flash(device, compiled):
    def ours(q, k, v):
        return lowtools.attention(q, k, v, causal=True)

    check_gradients(
        torch.compile(ours, fullgraph=True, backend="aot_eager") if compiled else ours,
        lambda *inputs: attend(*inputs)[0],
        *(randn(2, 4, 100, 64), randn(2, 2, 130, 64), randn(2, 2, 130, 64)),
    )


@ll.kernel
def scaled(x, out, factor, *, finish=ll.abs):
    for m, n in ll.grid(*x.shape):
        out[m, n] = finish(x[m, n]) * factor


def layer(x, w):
    out = torch.empty_like(x)
    scaled.options(**SMALL)(lowtools.matmul(x, w, **SMALL), out, 0.5, finish=ll.abs)
    return lowtools.softmax(out, out=torch.empty_like(x), **SMALL)


def expected_layer(x, w):
    return ((x.float() @ w.float()).abs() / 2).softmax(-1)


def test_a_whole_graph_is_compiled_once_for_any_rows(device):
    w = randn(16, 16)
    compiled = torch.compile(
        layer, fullgraph=True, backend="aot_eager" if device == "cpu" else "inductor"
    )
    x = randn(12, 16)
    torch._dynamo.mark_dynamic(x, 0)
    assert_near(compiled(x, w), expected_layer(x, w))
    with torch.compiler.set_stance("fail_on_recompile"):
        y = compiled(x := randn(9, 16), w)
    assert_near(y, expected_layer(x, w))
    with pytest.raises(lowtools.Error, match=r"the kernel \S*scaled has no gradient"):
        y.sum().backward()


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_keeps_the_operators(device, strict, tmp_path):
    class Layer(torch.nn.Module):
        forward = staticmethod(layer)

    x, w = randn(12, 16, grad=False), randn(16, 16, grad=False)
    rows = {"x": {0: torch.export.Dim("rows")}, "w": None}
    program = torch.export.export(Layer(), (x, w), dynamic_shapes=rows, strict=strict)
    torch.export.save(program, tmp_path / "layer.pt2")
    program = torch.export.load(tmp_path / "layer.pt2")
    assert {"matmul", "kernel", "softmax"} <= {
        node.target._opname for node in program.graph.nodes if "lowdialect" in str(node.target)
    }
    assert_near(program.module()(x[:9], w), expected_layer(x[:9], w))


def test_opcheck_passes_for_a_kernel(device):
    x = randn(16, 16, grad=False)
    launch = scaled._name, "rwf", [torch.empty_like(x)], [x], [], [2.0], "{}", repr(SMALL)
    torch.library.opcheck(torch.ops.lowdialect.kernel, launch)


def test_a_compiled_kernel_is_an_operator_too(device):
    x = randn(16, 16)
    kernel = scaled.options(**SMALL).compile(*np.ones((2, 16, 16), "f2"), 1.0)

    def twice(x):
        kernel(x, out := torch.empty_like(x), 2.0)
        return out

    for call in (twice, torch.compile(twice, fullgraph=True, backend="aot_eager")):
        y = call(x)
        assert torch.equal(y, x.abs() * 2)
        with pytest.raises(lowtools.Error, match="has no gradient"):
            y.sum().backward()


def test_a_missing_gradient_is_never_dropped(plan):
    x, scales = randn(16, 16), randn(1, 16)
    y = lowtools.quantized_matmul(x.detach(), lowtools.pack_weights(levels(), scales), **plan)
    with pytest.raises(lowtools.Error, match="scales of quantized_matmul has no gradient"):
        y.sum().backward()
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(x.detach(), x.detach())
        with pytest.raises(lowtools.Error, match="x has a tangent"):
            lowtools.softmax(dual)


def test_a_kernel_updates_a_parameter_in_place(device):
    x, weight = randn(16, 16, grad=False), randn(16, 16)
    stale = (weight * weight).sum()
    scaled.options(**SMALL)(x, out=weight, factor=2.0)
    assert weight.is_leaf and torch.equal(weight, x.abs() * 2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        stale.backward()


def test_mistakes_raise_our_errors(device):
    a = randn(16, 16)
    for message, call in {
        "b must be a PyTorch tensor": lambda: lowtools.matmul(a, np.ones((16, 16), "f2")),
        "cannot multiply shapes": lambda: lowtools.matmul(a, a[:8]),
        r"shapes \[16, 16\] and \[4": lambda: lowtools.matmul(a.to("meta"), a[:4].to("meta")),
        "and meta; move them all to one": lambda: lowtools.matmul(a, a.to("meta")),
        "out has shape": lambda: lowtools.matmul(a, a, a[:8], **SMALL),
        "activation must be a str": lambda: lowtools.matmul(a, a, activation=F.relu),
        "weight has shape": lambda: lowtools.rms_norm(a, a),
    }.items():
        with pytest.raises(lowtools.Error, match=message):
            call()


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_a_cuda_graph_replays_the_operators(device):
    w = randn(16, 16, grad=False)
    compiled = torch.compile(layer, fullgraph=True, mode="reduce-overhead")
    for _ in range(4):
        x = randn(16, 16, grad=False)
        assert_near(compiled(x, w), expected_layer(x, w))
    assert not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]


def test_calls_on_numpy_arrays_do_not_import_pytorch():
    program = "import sys, numpy, lowtools; lowtools.softmax(numpy.ones((0, 4), 'f4'))"
    subprocess.run(
        [sys.executable, "-c", f"{program}; assert 'torch' not in sys.modules"], check=True
    )
