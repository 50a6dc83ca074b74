"""The back end of `torch.compile`."""

import copy
import shlex

import pytest

import lowtools
import lowtools.cli.opt
from lowdialect.sim.evaluator.function import evaluate
from lowtools import text

torch = pytest.importorskip("torch")
F = torch.nn.functional


def randn(*shape):
    return (torch.randn(shape) / 2).half()


def error_of(found, expected):
    assert found.shape == expected.shape
    return float((found.float() - expected.float()).norm() / expected.float().norm())


def widened(inputs):
    return [each.float() if each.is_floating_point() else each for each in inputs]


@pytest.fixture
def cut(monkeypatch):
    """Compiles with the pass alone: the evaluator runs the regions, and PyTorch the rest.

    Gives the function, and lists that take each region's ops and the ops that are left.
    """
    from torch._dynamo.backends.common import aot_autograd
    from torch._inductor.decomposition import select_decomp_table

    from lowpasses.frontend.layer import Layer
    from lowtools.torch.compiler import graph_pass, launch
    from lowtools.torch.compiler.lowering import name_of_op

    def evaluator(source, **options):
        text.verify(module := text.parse(source))
        kinds.extend(each.form.kind for each in Layer(module.ops.first).kernels)
        return lambda *arrays: x if len(x := evaluate(module.ops.first, arrays)) > 1 else x[0]

    def compiler(module, _):
        graph_pass.replace_regions(module.graph)
        left.extend(name_of_op(node) for node in module.graph.nodes if node.op == "call_function")
        module.graph.lint()
        module.recompile()
        return torch._functorch.aot_autograd.make_boxed_func(module)

    def cut(function, **options):
        backend = aot_autograd(fw_compiler=compiler, decompositions=select_decomp_table())
        return torch.compile(function, backend=backend, fullgraph=True, **options)

    cut.kinds = kinds = []
    cut.left = left = []
    torch.compiler.reset()
    torch.manual_seed(0)
    monkeypatch.setattr(launch, "compile", evaluator)
    launch.REGIONS.clear()
    yield cut
    launch.REGIONS.clear()


def computing(names):
    glue = {"getitem", "permute", "view", "empty", "lowdialect.region.default"}
    return {name for name in names if name not in glue and "built-in" not in name}


def epilogues(x, w, other):
    y = x @ w
    first, second = y.chunk(2, -1)
    is_kept = (y > 0.1) & ~(other == 0) | (torch.arange(16) % 2 == 0).logical_not()
    return (
        torch.where(is_kept, y.sigmoid() - 2 * other, -y.abs()).clamp(-0.5, 0.75),
        torch.cat([F.gelu(second), F.silu(first) ** 3], -1)[:, 3::2].T.contiguous(),
        torch.sub(y[-2].tanh(), y[1:3].exp().rsqrt(), alpha=3).maximum(other[0]),
        y.float().var(-1) + y.amax(-1) / y.shape[0] + (y.relu() + 1).log().amin(-1),
        y.softmax(-1),
        y.clone(),
    )


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.every_other
def test_views_elementwise_ops_and_reductions_follow_a_product(cut, dynamic):
    inputs = randn(24, 8), randn(16, 8).T, randn(24, 16)
    for each in inputs[::2] if dynamic else ():
        torch._dynamo.mark_dynamic(each, 0)
    for found, expected in zip(cut(epilogues)(*inputs), epilogues(*widened(inputs)), strict=True):
        assert error_of(found, expected) < 3e-3 and found.stride() == expected.stride()
    assert computing(cut.left) <= {"iota", "remainder", "eq", "logical_not", "bitwise_not"}


def block(x, weight, qkv, out, bias):
    q, k, v = F.linear(F.layer_norm(x, [64], weight), qkv).split([64, 32, 32], -1)
    q, k, v = (each.unflatten(2, (-1, 16)).transpose(1, 2) for each in (q, k, v))
    mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
    return x + F.linear(mixed.transpose(1, 2).flatten(2), out, bias)


def block_weights():
    return randn(64), randn(128, 64) / 4, randn(64, 64) / 4, randn(64)


@pytest.mark.parametrize("batch", [1, 3])
def test_a_block_leaves_nothing_and_fuses_its_attention(cut, batch):
    """A batch of one has static sizes, and any other is compiled once for all."""
    weights = block_weights()
    compiled = cut(block)
    for length in (5, 9)[:batch]:
        x = randn(batch, length, 64)
        for axis in range(2 * (batch > 1)):
            torch._dynamo.mark_dynamic(x, axis)
        assert error_of(compiled(x, *weights), block(*widened([x, *weights]))) < 3e-3
    assert not computing(cut.left)
    assert sorted(cut.kinds) == ["attention", "product", "product", "reduce"]


def test_a_query_that_sees_no_key_gives_zeros(cut):
    q, k, v = (randn(2, 2, 6, 16) for _ in range(3))
    mask = torch.rand(2, 1, 6, 6) > 0.3
    mask[0, 0, 2] = False
    found = cut(lambda *given: F.scaled_dot_product_attention(*given))(q, k, v, mask)
    assert error_of(found, F.scaled_dot_product_attention(q, k, v, mask)) < 3e-3
    assert "attention" in cut.kinds and not found[0, :, 2].any()


def test_what_we_cannot_compile_stays_between_regions(cut, monkeypatch, tmp_path, capsys):
    def model(x, w, cache, ids):
        y = x @ w
        cache.index_copy_(0, ids, y[:2])
        return (y + y.cumsum(0)) @ w + cache, x.float() @ w.float(), x @ w[:, :3]

    monkeypatch.setenv("LOWDIALECT_EXPLAIN", str(tmp_path))
    inputs = randn(8, 8), randn(8, 8), randn(8, 8), torch.tensor([5, 1])
    copies = widened(inputs)
    pairs = zip((*cut(model)(*inputs), inputs[2]), (*model(*copies), copies[2]), strict=True)
    assert all(error_of(*pair) < 3e-3 for pair in pairs)
    ours, theirs = capsys.readouterr().err.split("Inductor compiles:")
    assert ours.count(".mlir: ") == 2 and "add x2, mm" in ours
    for line in ("cumsum", "mm: its operands are not f16 or bf16", "mm: rows of 3 elements"):
        assert line in theirs
    monkeypatch.chdir(tmp_path)
    command = shlex.split(next(tmp_path.iterdir()).read_text().splitlines()[0])
    assert command[:2] == ["//", "low-opt"] and lowtools.cli.opt.run(command[2:]) == 0


def test_a_region_that_fails_stays_with_a_warning(cut, monkeypatch):
    def refuse(source, **options):
        raise lowtools.Error("no plan fits")

    monkeypatch.setattr("lowtools.torch.compiler.launch.compile", refuse)
    x = randn(8, 8)
    with pytest.warns(match="to Inductor: no plan fits"):
        assert torch.equal(cut(lambda x: x @ x)(x), x @ x)


def test_opcheck_passes_for_a_region(cut):
    from lowtools.torch.compiler.launch import REGIONS

    cut(lambda x: x @ x)(x := randn(8, 8))
    torch.library.opcheck(torch.ops.lowdialect.region, (*REGIONS, [x]))


def test_regions_give_gradients(cut):
    inputs = [each.requires_grad_() for each in (randn(2, 8, 64), *block_weights())]
    wide = [each.detach().float().requires_grad_() for each in inputs]
    found = torch.autograd.grad(cut(block)(*inputs).square().sum(), inputs)
    expected = torch.autograd.grad(block(*wide).square().sum(), wide)
    assert all(error_of(*pair) < 5e-3 for pair in zip(found, expected, strict=True))
    assert "mm" not in cut.left and cut.kinds.count("product") == 6


def test_the_entry_point_runs_kernels_for_rows_of_any_length(device):
    def model(x, w):
        return (x @ w).relu()

    from lowtools.torch import backend
    from lowtools.torch.compiler.launch import REGIONS

    is_installed = "lowdialect" in torch.compiler.list_backends()
    assert is_installed or device == "cuda"
    REGIONS.clear()
    compiled = torch.compile(model, backend="lowdialect" if is_installed else backend, dynamic=True)
    for k in (24, 13):
        x, w = randn(5, k), randn(k, 8)
        assert error_of(compiled(x, w), model(*widened([x, w]))) < 2e-3
    (region,) = REGIONS.values()
    assert "func.func @fused_mm_relu(" in region.source.ir


def transformer(name):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 256, "intermediate_size": 512, "num_attention_heads": 4}
    sizes |= {"num_hidden_layers": 2, "vocab_size": 1024}
    if name == "llama":
        config = transformers.LlamaConfig(**sizes, num_key_value_heads=2, use_cache=False)
        return transformers.LlamaForCausalLM(config).bfloat16().eval()
    return transformers.BertForMaskedLM(transformers.BertConfig(**sizes)).bfloat16().eval()


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
@pytest.mark.parametrize("kind", ["static", "dynamic", "training"])
@pytest.mark.parametrize("name", ["llama", "bert"])
def test_a_transformer_is_as_near_to_f32_as_eager_is(device, name, kind):
    from lowtools.torch import backend
    from lowtools.torch.compiler.launch import REGIONS

    def outcome(call, model, ids, mask):
        if kind != "training":
            with torch.no_grad():
                return [call(input_ids=ids, attention_mask=mask).logits]
        loss = call(input_ids=ids, attention_mask=mask, labels=ids).loss
        return [loss, *torch.autograd.grad(loss, list(model.parameters()))]

    REGIONS.clear()
    model = transformer(name)
    wide = copy.deepcopy(model).float()
    compiled = torch.compile(model, backend=backend, dynamic=kind == "dynamic")
    for batch, length in [(3, 72), (5, 37)][: 1 + (kind == "dynamic")]:
        ids = torch.randint(1024, (batch, length))
        mask = (torch.arange(length) < torch.randint(length // 2, length, (batch, 1))).long()
        results = (
            outcome(*pair, ids, mask) for pair in [(compiled, model), (model,) * 2, (wide,) * 2]
        )
        for ours, eager, exact in zip(*results, strict=True):
            assert (ours - exact).norm() <= 1.5 * (eager - exact).norm() + 2**-8 * exact.norm()
    assert len(REGIONS) >= 5
