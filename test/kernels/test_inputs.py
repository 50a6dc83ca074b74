"""Every kind of source, run in the simulator against the NumPy reference."""

import math
import re
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import lowtools
import products
from lowdialect.dtypes import numpy_dtype
from lowdialect.sim.evaluator.function import evaluate
from lowtools import text
from lowtools.cli.run import run
from lowtools.runtime import arrays as device_arrays
from manual import snippets
from sampling import slow

ROOT = Path(__file__).parents[2]
HEAD, *PARTS = (Path(__file__).parent / "Inputs/layers.mlir").read_text().split("// -----\n")
LAYERS = {re.search(r"@(\w+)", part)[1]: HEAD + part for part in PARTS}
MLP = (ROOT / "examples/mlp.mlir").read_text()
HOPPER = {"target": "sm_90a", "tile": (64, 64, 64), "warps": (4, 1), "stages": 2, "grid": (2, 1)}
AMPERE = {"target": "sm_80", "tile": (32, 32, 32), "warps": (1, 1), "stages": 1, "split_k": 1}


def function_of(source):
    return text.parse(source).body.block.first_op


def random_arguments(function, unknown=56, seed=0):
    """Multiples of 1/4, so that each sum is exact. `unknown` is the size of each `?`."""
    random, arrays = np.random.default_rng(seed), []
    for argument in function.args:
        shaped = hasattr(argument.type, "get_shape")
        shape = [unknown if n < 0 else n for n in argument.type.get_shape()] if shaped else []
        element = argument.type.get_element_type() if shaped else argument.type
        arrays.append(products.aligned(shape, numpy_dtype(str(element))))
        arrays[-1][...] = random.integers(-4, 5, shape) / 4
    return arrays


def assert_close(got, expected):
    """Within two units in the last place of the element, or of 1/4 of the largest."""
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    eps = {"float32": 2**-20, "float16": 2**-9, "bfloat16": 2**-6}.get(got.dtype.name, 0)
    got, expected = got.astype("f8"), expected.astype("f8")
    np.testing.assert_allclose(got, expected, rtol=eps, atol=eps * np.abs(expected).max() / 4)


def check(source, options, unknown=56):
    function, kernel = function_of(source), lowtools.compile(source, **options)
    arrays = random_arguments(function, unknown)
    wanted = [array.copy() for array in arrays]
    wanted += evaluate(function, wanted)
    returned = kernel(*arrays)
    results = returned if isinstance(returned, tuple) else () if returned is None else [returned]
    for got, expected in zip([*arrays, *results], wanted, strict=True):
        assert_close(got, expected)
    return kernel


@pytest.mark.parametrize("name", LAYERS)
def test_each_kind_of_input(name):
    unknown = 2 if name == "two_batch_axes" else 56
    tile = {"tile": (16, 16, 8)} if "f32_op" in name else {}
    check(LAYERS[name], AMPERE | tile | {"compute_units": 2}, unknown)


@pytest.mark.parametrize(
    "name", ["transposes", "weights_broadcast_over_a_batch", "gram", "square", "subviews", "gated"]
)
@pytest.mark.every_other
def test_inputs_that_tensor_maps_must_describe(name):
    assert "cp.async.bulk.tensor" in check(LAYERS[name], HOPPER).assembly


@pytest.mark.parametrize(
    ("name", "target"),
    [("two_batch_axes", "gfx942"), ("subviews", "gfx950"), ("scalar_arguments", "gfx1100")],
)
def test_inputs_on_amd(name, target):
    check(LAYERS[name], AMPERE | {"target": target, "compute_units": 2}, unknown=2)


RELU = """
    %zero = arith.constant 0.0 : f32
    %y = arith.maximumf %x, %zero : f32"""
GELU_END = """
    %one = arith.constant 1.0 : f32
    %half = arith.constant 0.5 : f32
    %lifted = arith.addf %step, %one : f32
    %halved = arith.mulf %x, %half : f32
    %y = arith.mulf %halved, %lifted : f32"""
GELU_ERF = f"""
    %root = arith.constant 1.41421356 : f32
    %scaled = arith.divf %x, %root : f32
    %step = math.erf %scaled : f32{GELU_END}"""
GELU_TANH = f"""
    %three = arith.constant 3.0 : f32
    %precise = arith.constant 0.044715 : f64
    %small = arith.truncf %precise : f64 to f32
    %slope = arith.constant 0.79788456 : f32
    %cube = math.powf %x, %three : f32
    %inner = math.fma %cube, %small, %x : f32
    %scaled = arith.mulf %inner, %slope : f32
    %step = math.tanh %scaled : f32{GELU_END}"""
SILU = """
    %one = arith.constant 1.0 : f32
    %negated = arith.negf %x : f32
    %exp = math.exp %negated : f32
    %lifted = arith.addf %exp, %one : f32
    %y = arith.divf %x, %lifted : f32"""


def fused(activation, shape=(72, 80, 128), operands=("bf16", "bf16"), out="f16"):
    """activation(a @ b.T * scale * row_scale + bias) + residual, an op at a time, cast at last."""
    m, n, k = shape
    each = "affine_map<(m, n) -> (m, n)>"
    cast = "" if out == "f32" else "%c = linalg.copy ins(%r : !s) outs(%e : !c) -> !c"

    def step(result, kind, last, other, axes, type):
        return f"""%{result} = linalg.elementwise kind=#linalg.elementwise_kind<{kind}>
            indexing_maps = [{each}, affine_map<(m, n) -> ({axes})>, {each}]
            ins(%{last}, %{other} : !s, {type}) outs(%zeros : !s) -> !s"""

    return f"""
    !a = tensor<{m}x{k}x{operands[0]}>  !b = tensor<{n}x{k}x{operands[1]}>
    !s = tensor<{m}x{n}xf32>  !c = tensor<{m}x{n}x{out}>  !residual = tensor<{m}x{n}xbf16>
    func.func @layer(%a: !a, %b: !b, %scale: tensor<f32>, %row_scale: tensor<{m}xf32>,
                     %bias: tensor<{n}xf32>, %residual: !residual) -> !c {{
      %zeros = arith.constant dense<0.0> : !s
      %sums = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
          affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
          ins(%a, %b : !a, !b) outs(%zeros : !s) -> !s
      {step("s1", "mul", "sums", "scale", "", "tensor<f32>")}
      {step("s2", "mul", "s1", "row_scale", "m", f"tensor<{m}xf32>")}
      {step("s3", "add", "s2", "bias", "n", f"tensor<{n}xf32>")}
      %active = linalg.map ins(%s3 : !s) outs(%zeros : !s) (%x: f32) {{{activation}
        linalg.yield %y : f32
      }}
      %wide = arith.extf %residual : !residual to !s
      %r = linalg.add ins(%active, %wide : !s, !s) outs(%zeros : !s) -> !s
      %e = tensor.empty() : !c
      {cast}
      return {"%c" if cast else "%r"} : !c
    }}"""


@pytest.mark.parametrize(
    ("activation", "out", "options"),
    [
        (GELU_ERF, "bf16", HOPPER),
        (GELU_TANH, "f32", HOPPER | {"cluster": (2, 1, 1), "grid": None}),
        slow(RELU, "f16", HOPPER | {"cluster": (1, 2, 1), "grid": None}),
        (SILU, "f16", HOPPER | {"split_k": 2, "grid": None}),
        slow(RELU, "f32", HOPPER | {"split_k": 2, "grid": (3, 1)}),
        (RELU, "bf16", HOPPER | {"schedule": "stream_k", "grid": (3, 1)}),
        (RELU, "f16", HOPPER | {"swap": True}),
        (RELU, "bf16", HOPPER | {"alternate": True, "grid": (1, 1)}),
        (GELU_TANH, "f16", AMPERE),
        slow(RELU, "f32", AMPERE | {"split_k": 2, "swap": True}),
        (GELU_ERF, "bf16", AMPERE | {"target": "gfx942"}),
        slow(SILU, "f16", AMPERE | {"target": "gfx950", "swap": True}),
        (GELU_TANH, "f32", AMPERE | {"target": "gfx1100"}),
    ],
    ids=lambda value: "-".join(map(str, value.values())) if isinstance(value, dict) else "",
)
@pytest.mark.every_other
def test_scales_bias_activation_residual_and_cast(activation, out, options):
    check(fused(activation, out=out), options | {"compute_units": 8})


@pytest.mark.parametrize(
    "operands", [("f8E4M3FN", "f8E4M3FN"), ("f8E4M3FN", "f8E5M2"), ("f8E5M2", "f8E4M3FN")]
)
def test_fp8_with_scales(operands):
    check(fused(RELU, (40, 48, 144), operands, "bf16"), HOPPER | {"tile": (64, 64, 128)})


def elementwise_kernel(bodies, target):
    """Each body makes `%y` from `%x`, for one row of the result. The product itself is zero."""
    lines, last = [], "%x"
    for row, body in enumerate(bodies):
        lines += [
            re.sub(r"%(?!x\b)(\w+)", rf"%\g<1>_{row}", body),
            f"%row_{row} = arith.constant {row}.0 : f32",
            f"%is_{row} = arith.cmpf oeq, %which, %row_{row} : f32",
            f"%so_far_{row} = arith.select %is_{row}, %y_{row}, {last} : f32",
        ]
        last = f"%so_far_{row}"
    source = f"""
    !a = tensor<{len(bodies)}x8xf32>  !b = tensor<8x?xf32>  !c = tensor<{len(bodies)}x?xf32>
    func.func @f(%a: !a, %b: !b, %rows: !c, %xs: !c) -> !c {{
      %sums = linalg.matmul ins(%a, %b : !a, !b) outs(%rows : !c) -> !c
      %ys = linalg.map ins(%sums, %xs : !c, !c) outs(%sums : !c) (%which: f32, %x: f32) {{
        {" ".join(lines)}
        linalg.yield {last} : f32
      }}
      return %ys : !c
    }}"""
    kernel = lowtools.compile(source, target=target, tile=(16, 16, 8), warps=(1, 1), align=4)

    def apply(xs):
        rows, xs = (
            each.astype("f4") for each in np.meshgrid(range(len(bodies)), xs, indexing="ij")
        )
        return kernel(np.zeros((len(bodies), 8), "f4"), np.zeros((8, xs.shape[1]), "f4"), rows, xs)

    return apply


def power(exponent):
    return f"%e = arith.constant {exponent}.0 : f32 %y = math.powf %x, %e : f32"


# Each with its relative and absolute error.
FUNCTIONS = {
    "%y = math.tanh %x : f32": (np.tanh, 2e-6, 0),
    "%y = math.erf %x : f32": (np.vectorize(math.erf), 0, 1e-6),
    "%y = math.exp %x : f32": (np.exp, 1e-5, 0),
    "%y = math.log %x : f32": (np.log, 1e-6, 0),
    power(3): (lambda x: x**3, 1e-6, 0),
    power(-2): (lambda x: x**-2, 1e-6, 0),
    power(0): (lambda x: x**0, 0, 0),
}


@pytest.mark.parametrize("target", ["sm_80", "gfx942"])
@pytest.mark.every_other
def test_composed_functions_over_a_wide_range(target):
    sizes = np.concatenate([np.geomspace(1e-18, 1e18, 37), np.geomspace(0.01, 88, 60), [np.inf, 0]])
    xs = np.concatenate([sizes, -sizes, [np.nan, 0.124999, 0.125]]).astype("f4")
    with np.errstate(all="ignore"):
        found = elementwise_kernel(list(FUNCTIONS), target)(xs)
        for got, (body, (exact, relative, absolute)) in zip(found, FUNCTIONS.items(), strict=True):
            expected = exact(xs.astype("f8")).astype("f4")
            tiny = np.finfo("f4").tiny  # Hardware may flush anything smaller.
            np.testing.assert_allclose(got, expected, relative, absolute + tiny, err_msg=body)


def test_an_intermediate_keeps_f32_but_a_rounding_in_one_body_stays():
    def difference(body):
        source = f"""
        !t = tensor<16x16xbf16>
        func.func @f(%a: !t, %b: !t, %one: !t) -> !t {{
          %sums = linalg.matmul ins(%a, %b : !t, !t) outs(%one : !t) -> !t
          %y = linalg.map ins(%sums, %one : !t, !t) outs(%one : !t) (%x: bf16, %z: bf16) {{
            {body}
            linalg.yield %y : bf16
          }}
          return %y : !t
        }}"""
        a, one = (np.full((16, 16), x, numpy_dtype("bf16")) for x in (2**-7, 1))
        return float(lowtools.compile(source, **AMPERE)(a, a, one)[3, 5])

    rounding = """
        %wide = arith.extf %x : bf16 to f32  %narrow = arith.truncf %wide : f32 to bf16
        %again = arith.extf %narrow : bf16 to f32  %last = arith.truncf %again : f32 to bf16
        %y = arith.subf %last, %z : bf16"""
    assert difference("%y = arith.subf %x, %z : bf16") == 2**-10
    assert difference(rounding) == 0


@pytest.mark.parametrize(
    ("constant", "cast", "narrow", "value"),
    [
        ("1.001 : f32", "truncf", "bf16", 1.0),
        ("0.1 : f32", "truncf", "f16", 0.0999755859375),
        ("1.0e5 : f32", "truncf", "f16", math.inf),
        ("0.3 : f32", "truncf", "f8E4M3FN", 0.3125),
        ("257 : i32", "sitofp", "bf16", 256.0),
    ],
)
def test_a_cast_of_a_constant_keeps_its_rounding(constant, cast, narrow, value):
    source = f"""
    !t = tensor<16x16xf32>
    func.func @f(%a: !t, %b: !t) -> !t {{
      %constant = arith.constant {constant}
      %narrow = arith.{cast} %constant : {constant.split()[-1]} to {narrow}
      %wide = arith.extf %narrow : {narrow} to f32
      %empty = tensor.empty() : !t
      %start = linalg.fill ins(%wide : f32) outs(%empty : !t) -> !t
      %sum = linalg.matmul ins(%a, %b : !t, !t) outs(%start : !t) -> !t
      return %sum : !t
    }}"""
    zeros = np.zeros((16, 16), "f4")
    assert (
        lowtools.compile(source, target="sm_80", tile=(32, 32, 16))(zeros, zeros) == value
    ).all()


@pytest.fixture(scope="module")
def mlp():
    return lowtools.compile(MLP, **AMPERE)


@pytest.mark.parametrize("rows", [0, 1, 33])
def test_a_chain_allocates_for_any_number_of_rows(mlp, rows):
    arrays = random_arguments(function_of(MLP), rows)
    (expected,) = evaluate(function_of(MLP), arrays)
    got = mlp(*arrays)
    assert got.shape == (rows, 64)
    if rows:
        assert_close(got, expected)


def test_a_caller_may_pass_the_results_and_temporaries(mlp):
    arrays = random_arguments(function_of(MLP), 8)
    y, hidden = (products.aligned((8, n), arrays[0].dtype) for n in (64, 128))
    assert mlp(*arrays, y, hidden) is y
    assert_close(y, evaluate(function_of(MLP), arrays)[0])
    with pytest.raises(lowtools.Error, match="y overlaps x"):
        mlp(*arrays, arrays[0], hidden)


def test_every_step_is_checked_before_the_first_runs(mlp):
    *arrays, b2 = random_arguments(function_of(MLP), 8)
    y, hidden = (products.aligned((8, n), arrays[0].dtype) for n in (64, 128))
    with pytest.raises(lowtools.Error, match="the address of y"):
        mlp(*arrays, b2, products.aligned(y.shape, y.dtype, offset=2), hidden)
    assert not hidden.any()
    with pytest.raises(lowtools.Error, match=r"takes 5 arrays \(x, w1, b1, w2, b2\), not 4"):
        mlp(*arrays)
    with pytest.raises(lowtools.Error, match=r"x has shape \[8\]"):
        mlp(arrays[0][:, 0], *arrays[1:], b2)


def test_a_chain_survives_its_text_and_misses_no_step(mlp):
    again = lowtools.compile(text.print_ir(mlp.module), name="mlp")
    assert again.assembly == mlp.assembly
    assert re.findall(r"\.entry (\w+)", again.assembly) == ["mlp_kernel0", "mlp_kernel1"]
    first = next(op for op in again.module.ops if op.name == "low.kernel.def")
    again.module.body.block.erase_op(first)
    with pytest.raises(lowtools.Error, match=r"runs in 2 steps, but .* steps \[1\]"):
        lowtools.Kernel(again.module)


def test_a_written_view_may_not_overlap_another_argument():
    kernel = lowtools.compile(LAYERS["subviews"], **AMPERE)
    _, w, stack, c = random_arguments(function_of(LAYERS["subviews"]))
    with pytest.raises(lowtools.Error, match="c overlaps a"):
        kernel(c.view("f2").reshape(-1)[: 40 * 32].reshape(40, 32), w, stack, c)


@pytest.mark.slow
def test_a_module_of_several_functions(tmp_path, capsys):
    source = LAYERS["gated"] + LAYERS["gram"].removeprefix(HEAD)
    with pytest.raises(lowtools.Error, match="name one of gated, gram"):
        lowtools.compile(source, **AMPERE)
    (path := tmp_path / "layers.mlir").write_text(source)
    assert (
        run([str(path), "--target", "sm_80", "-O", "tile=32,32,32 warps=1,1 compute_units=1"]) == 0
    )
    compared = re.findall(r"(\w+): max error .*: ok", capsys.readouterr().out)
    assert compared == ["y", "hidden", "c"]


@pytest.mark.parametrize("target", ["sm_90a", "sm_80", "gfx942"])
def test_more_batches_than_a_grid_has_rows(target):
    source = """!t = memref<65536x8x8xf16>
    func.func @f(%a: !t, %b: !t, %c: !t) {
      linalg.batch_matmul ins(%a, %b : !t, !t) outs(%c : !t)
      return
    }"""
    assert max(lowtools.compile(source, target=target).grid) <= 65535
    with pytest.raises(lowtools.Error, match="schedule=none takes no batches"):
        lowtools.compile(source, target=target, schedule="none")


def test_the_examples_of_the_manual_run():
    sources = snippets("input.md", "mlir")
    for source in sources:
        check(source, AMPERE)
    (program,) = snippets("input.md", "python")
    exec(program.replace('"examples/', f'"{ROOT}/examples/'), {})
    assert sources


def test_on_a_device_each_step_is_launched_in_order_and_prepared_once(monkeypatch):
    """With stand-ins for the driver: NumPy arrays pose as those of GPU 0."""
    prepared, launched, placement_of = [], [], device_arrays.placement_of

    def prepare(name, launch, stream):
        prepared.append(launch)
        return lambda like: launched.append((name, stream))

    monkeypatch.setattr(
        device_arrays, "placement_of", lambda *x: placement_of(*x)._replace(ordinal=0)
    )
    monkeypatch.setattr(
        "lowtools.runtime.kernel.load_kernel",
        lambda image, ordinal: SimpleNamespace(prepare=partial(prepare, image.name)),
    )
    source = LAYERS["subviews"].replace("ins(%a, %second", "ins(%b, %second")
    source = source.replace("56xf32>) {", "56xf32>, %b: !ma) {")
    kernel = lowtools.compile(source, **AMPERE)
    arrays = random_arguments(function_of(source))
    assert kernel(*arrays, stream=7) is kernel(*arrays, stream=7) is None
    assert launched == [("subviews_kernel0", 7), ("subviews_kernel1", 7)] * 2
    assert len(prepared) == 2
    assert arrays[3][0, 32:].ctypes.data in prepared[1].parameters
