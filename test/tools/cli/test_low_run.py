import io
import re
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import products
from lowdialect.abi import DYNAMIC, Abi, ArrayArgument
from lowdialect.errors import Error
from lowtools import text
from lowtools.cli.run import devices, npy, run
from lowtools.reference import arrays, expectation

BF16 = ml_dtypes.bfloat16
SHAPE = (64, 64, 32)
SMALL = ["-O", "tile=64x64x32", "-O", "warps=4,1 stages=2", "-O", "cluster=1,1,1", "-Osplit_k=1"]


@pytest.fixture
def low_run(tmp_path, monkeypatch, capsys):
    """Runs on `source` in an empty folder, and gives the status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LOWDIALECT_TRACEBACK", raising=False)

    def call(source, *flags):
        Path("in.mlir").write_text(source)
        return run(["in.mlir", *flags]), *capsys.readouterr()

    return call


@pytest.fixture(scope="module")
def finished():
    options = "target=sm_80 tile=64,64,32 warps=2,2 stages=2 split_k=1"
    return text.print_ir(products.compiled(SHAPE, options).module)


def test_shows_the_schedule_and_the_error(low_run):
    status, out, err = low_run(products.source(SHAPE), *SMALL, "--show-schedule")
    assert (status, err) == (0, "")
    assert "@matmul for sm_90a, m=64 n=64 k=32" in out
    assert "tile 64x64x32, 2 stages" in out
    assert re.search(r"wait mma \d +for mma -> release", out)
    assert re.search(r"mma +reads @a, reads @b; mma_unit, latency \d+", out)
    assert re.search(r"c: max error \S+ against NumPy.*: ok", out)


def test_a_product_too_large_to_simulate_is_refused_before_its_arrays(low_run, monkeypatch):
    monkeypatch.setenv("LOWDIALECT_MAX_SIMULATED_PRODUCTS", "1000")
    monkeypatch.delattr(arrays, "make_arrays")
    status, _, err = low_run(products.source(SHAPE), *SMALL)
    assert status == 1
    assert re.match(r"in.mlir:\d+:\d+: error: a product of 131072 multiply-adds is past", err)


def test_a_finished_file_runs_as_written(low_run, finished):
    status, out, err = low_run(finished, "--target", "H100", "-O", "stages=3", "--show-schedule")
    assert status == 0 and "for sm_80" in out and "2 stages" in out
    assert "ignoring stages, target" in err


def test_a_mismatch_is_located_and_saves_nothing(low_run, finished):
    Path("c.npy").write_text("old")
    edited = finished.replace("arith.constant 0.000000e+00", "arith.constant 1.000000e+00")
    status, out, err = low_run(edited, "--output", "c=c.npy")
    assert status == 1 and "MISMATCH" in out
    assert re.match(r"in.mlir:\d+:\d+: error: mismatch in 4096 of 4096 elements: c\[", err)
    assert Path("c.npy").read_text() == "old"


def test_a_kernel_that_reads_an_overwritten_output_fails(low_run):
    """The kernel adds to C, but its source is edited to fill C first."""
    adding = products.compiled(SHAPE, "target=sm_80 tile=64,64,32 split_k=1", fill=None)
    fill = (
        "%z = arith.constant 0.0 : bf16\nlinalg.fill ins(%z : bf16) outs(%c : memref<64x64xbf16>)"
    )
    printed = text.print_ir(adding.module)
    assert low_run(printed)[0] == 0
    status, _, err = low_run(printed.replace("linalg.generic", f"{fill}\nlinalg.generic", 1))
    assert status == 1 and " is nan, but" in err


def test_without_a_source_nothing_is_compared(low_run, finished):
    status, out, _ = low_run(
        finished.replace("func.func @matmul(", "func.func @other("),
        "-Otarget=sm_80",
        "--kernel",
        "matmul",
    )
    assert status == 0 and "not compared" in out


def test_files_give_the_sizes_and_take_the_result(low_run):
    random = np.random.default_rng(0)
    a, b = random.integers(-3, 4, (70, 24)), random.integers(-3, 4, (64, 24))
    np.save("a.npy", np.asfortranarray(a, ">f8"))
    np.save("b.npy", b.astype(BF16))
    files = ["--input", "a=a.npy", "--input", "1=b.npy", "--output", "%c=c.npy"]
    status, out, _ = low_run(products.source(SHAPE, dynamic="mk"), *SMALL, *files)
    assert status == 0 and "m=70 n=64 k=24" in out
    result = np.load("c.npy")
    assert result.dtype == np.float32 and (result == a @ b.T).all()


def test_the_seed_decides_the_inputs(low_run, finished):
    for name, seed in (("x", "1"), ("y", "1"), ("z", "2")):
        assert low_run(finished, "--seed", seed, "--output", f"a={name}.npy")[0] == 0
    x, y, z = (Path(f"{name}.npy").read_bytes() for name in "xyz")
    assert x == y != z


def test_runs_every_kernel_or_the_named_one(low_run):
    first = products.source(SHAPE, dynamic="m")
    both = first + products.source(SHAPE).replace("@matmul", "@second")
    status, out, _ = low_run(both, *SMALL, "--size", "M=9")
    assert status == 0 and re.findall(r"@(\w+) .* m=(\d+)", out) == [
        ("matmul", "9"),
        ("second", "64"),
    ]
    assert "@matmul" not in low_run(both, *SMALL, "--kernel", "second")[1]
    assert "add --kernel" in low_run(both, *SMALL, "--output", "c=c.npy")[2]


def test_sizes_keep_their_letters_when_operands_are_swapped(low_run):
    source = products.source(SHAPE, dynamic="mn")
    flags = ["-O", "swap=true", "--size", "m=8,n=72", "--output", "c=c.npy"]
    status, out, _ = low_run(source, *SMALL, *flags)
    assert status == 0 and "m=8 n=72" in out and np.load("c.npy").shape == (8, 72)


def test_compares_and_saves_what_a_function_returns(low_run):
    source = """
    !t = tensor<64x64xbf16>
    func.func @layer(%a: !t, %b: !t, %r: !t) -> !t {
      %sum = linalg.matmul ins(%a, %b : !t, !t) outs(%r : !t) -> !t
      return %sum : !t
    }"""
    status, out, _ = low_run(source, *SMALL, *(f"--output={n}={n}.npy" for n in range(4)))
    assert status == 0 and out.count(": ok") == 1
    a, b, r, result = (np.load(f"{n}.npy") for n in range(4))
    np.testing.assert_allclose(result, a @ b + r, rtol=2**-7, atol=1e-4)


def test_a_kernel_without_a_contract_takes_files_integers_and_a_grid(low_run):
    kernel = products.compiled(SHAPE, "target=sm_80 tile=64,64,32 split_k=1", dynamic="m")
    op = next(op for op in kernel.module.ops if op.name == "low.kernel.def")
    abi = Abi.from_layout(op.layout)
    assert [parameter.kind for parameter in abi.parameters] == ["pointer"] * 3 + ["size"]
    del op.properties["abi_layout"]
    source = text.print_ir(kernel.module)
    *operands, expected = products.operands(SHAPE)
    for place, parameter in enumerate(abi.parameters[:3]):
        np.save(f"{place}.npy", operands[parameter.argument])
    out_place = [parameter.argument for parameter in abi.parameters[:3]].index(2)
    inputs = [f"--input={place}={place}.npy" for place in range(3)]
    launch = ["--arg", "0x40", "--grid", "x".join(map(str, kernel.grid))]

    status, out, _ = low_run(source, *inputs, *launch, f"--output={out_place}=c.npy")
    assert status == 0 and "not compared" in out
    assert (np.load("c.npy").view(BF16) == expected).all()
    assert "does not describe its buffers; add --input" in low_run(source, *inputs[:2], *launch)[2]
    assert "an array, an integer" in low_run(source, *inputs)[2]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--bench", "add --device cuda"),
        ("--tune", "add --device cuda"),
        ("--device tpu", "invalid choice"),
        ("--show-shedule", "did you mean --show-schedule"),
        ("stages=3", "put -O before each option"),
        ("-O stage=3", "did you mean stages"),
        ("-O stages", "stages takes an integer, but got no value"),
        ("-O stages=3 -O stages=4", "given twice"),
        ("-O until=sched", "compiled to the end"),
        ("--target sm_91", "unknown target"),
        ("--kernel matmull", "did you mean matmul"),
        ("--seed -1", "use 0 or more"),
        ("--size m", "takes AXIS=SIZE"),
        ("--size m=ten", "takes integers"),
        ("--size q=3", "no argument has an axis q"),
        ("--size m=3", "m is fixed at 64"),
        ("--grid 2", "derives its grid"),
        ("--input 3=wide.npy", "has no array argument 3; choose from a, b, c"),
        ("--input a=none.npy", "cannot read none.npy"),
        ("--input a=in.mlir", "is no .npy file"),
        ("--input a=cut.npy", "cannot read cut.npy as an array"),
        ("--input a=objects.npy", "cannot read objects.npy as an array"),
        ("--input a=wide.npy", "has shape [64, 33], but the kernel takes [64, 32]"),
        ("--input a=wide.npy --input 0=wide.npy", "names a twice"),
        ("--output d=d.npy", "has no array argument d"),
        ("--output c=none/c.npy", "its folder does not exist"),
        ("--output a=x.npy --output c=x.npy", "its own file"),
    ],
)
def test_refuses(low_run, finished, flags, message):
    np.save("wide.npy", np.zeros((64, 33)))
    np.save("objects.npy", np.array([None]))
    Path("cut.npy").write_bytes(Path("wide.npy").read_bytes()[:200])
    status, out, err = low_run(finished, *flags.split())
    assert (status, out) == (1, "")
    assert message in err and "internal" not in err


def test_refuses_a_file_with_nothing_to_run(low_run):
    assert low_run("") == (1, "", "error: in.mlir has no linalg op and no kernel to run\n")


def test_says_what_a_gpu_run_lacks(low_run, finished, monkeypatch):
    from lowtools.runtime.cuda import driver

    monkeypatch.setitem(sys.modules, "cuda.bindings", None)
    monkeypatch.setattr(driver, "driver", driver.driver.__wrapped__)
    monkeypatch.setattr(devices, "device", driver.CudaDevice)
    status, _, err = low_run(finished, "--device", "cuda")
    assert status == 1 and "needs cuda-bindings" in err


def test_a_long_simulation_shows_progress_on_a_terminal(low_run, finished, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(devices, "_PATIENCE", 0)
    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    assert low_run(finished)[0] == 0
    assert "simulating" in terminal.getvalue()


@pytest.mark.gpu
def test_checks_and_times_on_a_gpu(low_run):
    status, out, _ = low_run(products.source((2048, 2048, 2048)), "--device", "cuda", "--bench")
    assert status == 0 and ": ok" in out
    assert float(re.search(r"([\d.]+) TFLOP/s", out)[1]) > 0


@pytest.mark.parametrize(
    "argument",
    [
        ArrayArgument("x", "f32", "", (), (), 4, written=True),
        ArrayArgument("x", "f16", "km", (DYNAMIC, DYNAMIC), (1, DYNAMIC), 16, written=True),
        ArrayArgument("x", "bf16", "mn", (3, DYNAMIC), (40, 1), 8, written=True),
        ArrayArgument(
            "x", "f8E4M3FN", "bmk", (DYNAMIC, 5, 7), (DYNAMIC, DYNAMIC, 1), 16, written=True
        ),
        ArrayArgument("x", "f8E5M2", "mk", (4, 6), (DYNAMIC, DYNAMIC), 1, written=True),
        ArrayArgument("x", "i32", "mn", (4, 6), (0, 2), 4),
    ],
)
def test_arrays_meet_the_contract_and_no_more(argument):
    from lowdialect.sim.launch import view_of

    sizes = arrays.choose_sizes([argument], {}, {"k": 3}, timed=False)
    (array,) = arrays.make_arrays([argument], sizes, {}, (), seed=0)
    argument.check(view_of(array))
    assert array.ctypes.data % (2 * argument.alignment)
    assert np.isfinite(array.astype("f4")).all() and array.astype("f4").any()
    if argument.written:
        assert np.isnan(arrays.make_arrays([argument], sizes, {}, {0}, 0)[0].astype("f4")).all()


def test_refuses_sizes_at_which_an_output_overlaps_itself():
    argument = ArrayArgument("c", "f32", "mn", (2, DYNAMIC), (8, 1), 4, written=True)
    with pytest.raises(Error, match="elements of c overlap"):
        arrays.make_arrays([argument], {"m": 2, "n": 9}, {}, (), seed=0)


@pytest.mark.parametrize("dtype", ["bf16", "f8E4M3FN", "f8E5M2"])
def test_narrow_floats_are_read_from_values_and_from_bits(tmp_path, dtype):
    values = npy.converted(np.array([1.5, -0.25, 0]), dtype, "")
    path = tmp_path / "x.npy"
    for write in (
        lambda: path.write_bytes(npy.encoded(values)),
        lambda: np.save(path, values),
        lambda: np.save(path, values.view(f"u{values.itemsize}")),
    ):
        write()
        assert npy.converted(npy.load(str(path)), dtype, "").astype("f4").tolist() == [
            1.5,
            -0.25,
            0,
        ]


@pytest.mark.parametrize(("value", "dtype"), [(1e6, "f16"), (1e3, "f8E4M3FN"), (0.5, "i32")])
def test_refuses_an_input_that_does_not_fit_its_type(value, dtype):
    with pytest.raises(Error, match=f"does not fit in {dtype}"):
        npy.converted(np.array([0, value]), dtype, "x.npy")


@pytest.mark.parametrize("out", ["bf16", "f32"])
def test_the_tolerance_passes_f32_sums_and_fails_a_lost_term(out):
    shape = (16, 16, 4096)
    source = text.parse(products.source(shape, out=out)).body.block.first_op
    layouts = zip("abc", ("bf16", "bf16", out), ("mk", "nk", "mn"), strict=True)
    arguments = [
        ArrayArgument(n, t, x, (DYNAMIC,) * 2, (DYNAMIC, 1), 16, n == "c") for n, t, x in layouts
    ]
    sizes = dict(zip("mnk", shape, strict=True))
    a, b, c = arrays.make_arrays(arguments, sizes, {}, {2}, seed=0)
    expected = expectation.expected_arrays(source, [a, b, c])[2]
    noise = expectation.noise_of(source, arguments, sizes)
    accumulators = np.cumsum(a.astype("f4")[:, None] * b.astype("f4")[None], axis=2, dtype="f4")
    assert not expectation.compare(accumulators[..., -1].astype(c.dtype), expected, noise).wrong
    assert expectation.compare(accumulators[..., -2].astype(c.dtype), expected, noise).wrong > 50


def test_the_tolerance_allows_for_a_sum_that_a_fused_kernel_does_not_round():
    matrix = "memref<32x32xbf16>"
    source = text.parse(f"""
    func.func @f(%a: {matrix}, %r: {matrix}, %c: {matrix}) {{
      %zero = arith.constant 0.0 : bf16
      linalg.fill ins(%zero : bf16) outs(%c : {matrix})
      linalg.matmul ins(%a, %a : {matrix}, {matrix}) outs(%c : {matrix})
      linalg.add ins(%c, %r : {matrix}, {matrix}) outs(%c : {matrix})
      return
    }}""").body.block.first_op
    arguments = [
        ArrayArgument(name, "bf16", "mm", (32, 32), (32, 1), 16, name == "c") for name in "arc"
    ]
    a, r, c = arrays.make_arrays(arguments, {"m": 32}, {}, {2}, seed=0)
    expected = expectation.expected_arrays(source, [a, r, c])[2]
    noise, accumulators = (
        expectation.noise_of(source, arguments, {"m": 32}),
        a.astype("f4") @ a.astype("f4"),
    )
    fused = (accumulators + r.astype("f4")).astype(BF16)
    assert expectation.compare(fused, expected, 0.0).wrong
    assert not expectation.compare(fused, expected, noise).wrong
    assert expectation.compare(accumulators.astype(BF16), expected, noise).wrong > 500


def test_nan_and_infinity_must_agree():
    expected = np.array([np.nan, np.inf, 1, 1, np.nan], "f4")
    found = expectation.compare(np.array([np.nan, np.inf, np.nan, np.inf, 1], "f4"), expected, 0.1)
    assert (found.wrong, found.worst) == (3, (2,))


def test_a_returned_result_is_a_trailing_argument():
    source = text.parse("""
    func.func @f(%a: tensor<2x2xf32>, %c: tensor<2x2xf32>) -> tensor<2x2xf32> {
      %r = linalg.matmul ins(%a, %a : tensor<2x2xf32>, tensor<2x2xf32>)
                         outs(%c : tensor<2x2xf32>) -> tensor<2x2xf32>
      return %r : tensor<2x2xf32>
    }""").body.block.first_op
    ones = np.ones((2, 2), "f4")
    assert expectation.overwritten_arguments(source, 3) == {2}
    found = expectation.expected_arrays(source, [ones, ones, ones * np.nan])
    assert [array[0, 0] for array in found] == [1, 1, 3]
