"""The AMD machine's arithmetic, in kernels that apply one primitive to each element."""

import operator
import re
import subprocess

import numpy as np
import pytest

import lowtools
from lowdialect import low
from lowdialect.dtypes import numpy_dtype
from lowdialect.sim.launch import simulate_raw
from lowpasses.amdgpu.selection.machine import AmdMachine
from lowpasses.arrays import ArrayFacts
from lowpasses.builder.integers import Int
from lowpasses.select.elementwise import float_constant
from lowpasses.select.values import GlobalArray, Window
from passes.amdgpu.backend.test_against_llvm import LLC
from products import compiled

COUNT = 256
TARGETS = pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
KERNEL = """
sched.kernel @k(%in: memref<3x256xf32>, %out: memref<16x256xf32>) attributes
    {{target = "{}", grid = [1, 1], axes = ["ax", "bx"], align = [16, 16]}} {{
  sched.role @all attributes {{warps = [{}, 1]}} {{
  }}
}}"""
SPECIAL = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 3e38, 1e-38, 1e-41, -2.5, 1.00390625]


@pytest.fixture
def each(monkeypatch):
    """Runs `function(machine, a, b, c)` on the rows of `inputs`; gives a row for each result."""

    def run(target, function, inputs):
        def body(m, _):
            def row(number, index):
                facts = ArrayFacts.of(m.program.body.args[number], m.launch.axes[number])
                return Window(GlobalArray(facts, number), (index, 0), (0, 1), (True, True)), (
                    0,
                    m.thread,
                )

            results = function(m, *(m.load_global(*row(0, n), 4, True) for n in range(3)))
            for number, result in enumerate(results):
                m.store_global(*row(1, number), result, 4, True)

        monkeypatch.setattr(AmdMachine, "run_roles", body)
        kernel = lowtools.compile(KERNEL.format(target, 8 if "11" in target else 4))
        assert kernel.assembly
        op = next(op for op in kernel.module.ops if isinstance(op, low.KernelDefOp))
        out = np.zeros((16, COUNT), inputs.dtype)
        simulate_raw(op, (1, 1, 1), [inputs, out])
        return out

    return run


def floats():
    """Every pair of special values, and then random ones."""
    values = np.random.default_rng(0).normal(0, 10, (3, COUNT)).astype(np.float32)
    pairs = np.array(np.meshgrid(SPECIAL, SPECIAL), np.float32).reshape(2, -1)
    values[:2, : pairs.shape[1]] = pairs
    return values


@TARGETS
def test_division_is_exact_in_both_kinds_of_register(each, target):
    random = np.random.default_rng(1)
    inputs = (
        random.integers(2**30, 2**31, (3, COUNT)) >> random.integers(0, 31, (3, COUNT))
    ).astype("i4")
    inputs[:2, :4] = [[2**31 - 1, 2**31 - 1, 0, 2**31 - 2], [1, 2**31 - 1, 5, 2**31 - 1]]

    def divide(m, a, b, _):
        pairs = [(Int(m, a), Int(m, b)), (m.from_first_lane(a), m.from_first_lane(b))]
        results = [m.ssa(value) for n, d in pairs for value in (n // d, n % d, n // 7)]
        assert [low.register_type(r).kind[-4:] for r in results] == ["vgpr"] * 3 + ["sgpr"] * 3
        return results

    lanes = 32 if "11" in target else 64
    pairs = [inputs[:2], inputs[:2, ::lanes].repeat(lanes, axis=1)]
    expected = [value for n, d in pairs for value in (n // d, n % d, n // 7)]
    np.testing.assert_array_equal(each(target, divide, inputs)[:6], expected)


EXACT = {
    "arith.addf": (2, np.add),
    "arith.subf": (2, np.subtract),
    "arith.mulf": (2, np.multiply),
    "arith.negf": (1, np.negative),
    "arith.maximumf": (2, np.maximum),
    "arith.minimumf": (2, np.minimum),
    "arith.maxnumf": (2, np.fmax),
    "arith.minnumf": (2, np.fmin),
    "math.fma": (3, lambda a, b, c: (a.astype("f8") * b + c).astype("f4")),
    "math.absf": (1, np.abs),
    "math.copysign": (2, np.copysign),
}
CLOSE = {
    "arith.divf": (2, np.divide),
    "math.exp2": (1, np.exp2),
    "math.log2": (1, np.log2),
    "math.sqrt": (1, np.sqrt),
    "math.rsqrt": (1, lambda a: 1 / np.sqrt(a)),
    "reciprocal": (1, np.reciprocal),
}


@TARGETS
@pytest.mark.parametrize("constants", ["", "0", "1", "012"])
def test_float_ops_take_registers_and_constants(each, target, constants):
    inputs, table = floats(), EXACT | {"arith.divf": CLOSE["arith.divf"]}
    fixed = {int(n): 1.5 + int(n) for n in constants}

    def apply(m, *loaded):
        values = [float_constant(m, fixed[n]) if n in fixed else loaded[n] for n in range(3)]
        return [m.float_op(name, *values[:count]) for name, (count, _) in table.items()]

    found = each(target, apply, inputs)
    for n, value in fixed.items():
        inputs[n] = value
    with np.errstate(all="ignore"):
        for row, (name, (count, function)) in zip(found, table.items(), strict=False):
            error = {"rtol": 0} if name in EXACT else {"rtol": 2**-23, "atol": 2**-149}
            np.testing.assert_allclose(row, function(*inputs[:count]), err_msg=name, **error)


@TARGETS
def test_transcendental_ops(each, target):
    inputs = np.abs(np.random.default_rng(2).normal(0, 10, (3, COUNT))).astype(np.float32)
    found = each(target, lambda m, *v: [m.float_op(k, *v[: CLOSE[k][0]]) for k in CLOSE], inputs)
    expected = [function(*inputs[:count]) for count, function in CLOSE.values()]
    np.testing.assert_allclose(found[: len(CLOSE)], expected, rtol=1e-6)


@TARGETS
def test_comparisons_are_ordered_and_combine(each, target):
    relations, inputs = ("eq", "ne", "lt", "le", "gt", "ge"), floats()

    def compare(m, a, b, c):
        truths = [m.float_compare(relation, a, b) for relation in relations]
        truths.append(m.combine("and", truths[2], m.float_compare("gt", c, float_constant(m, 0))))
        truths.append(m.combine("or", truths[2], m.ssa(m.wave > 1)))
        return [m.choose(truth, 1, 0) for truth in truths]

    (a, b, c), waves = inputs, np.arange(COUNT) // (32 if "11" in target else 64)
    expected = [getattr(operator, name)(a, b) & (a == a) & (b == b) for name in relations]
    expected += [(a < b) & (c > 0), (a < b) | (waves > 1)]
    np.testing.assert_array_equal(each(target, compare, inputs).view("u4")[:8], expected)


@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1100"])
@pytest.mark.parametrize("dtype", ["bf16", "f16"])
def test_rounding_to_even_keeps_nan(each, target, dtype):
    inputs = floats()
    inputs.view("u4")[0, -3:] = 0x7F800001, 0xFFFFFFFF, 0x3F818000

    def there_and_back(m, a, b, _):
        return [m.widen(m.narrow(a, b, dtype), half, dtype) for half in (0, 1)]

    with np.errstate(all="ignore"):
        expected = inputs[:2].astype(numpy_dtype(dtype)).astype("f4")
    np.testing.assert_array_equal(each(target, there_and_back, inputs)[:2], expected)


HAND_OVER = """
define amdgpu_kernel void @k(ptr addrspace(1) %data, ptr addrspace(1) %counters) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %data, i32 %lane
  %counter = getelementptr i32, ptr addrspace(1) %counters, i32 %lane
  store i32 1, ptr addrspace(1) %mine
  %old = atomicrmw add ptr addrspace(1) %counter, i32 1 syncscope("agent") acq_rel
  store i32 %old, ptr addrspace(1) %mine
  ret void
}"""


@pytest.mark.skipif(LLC is None, reason="needs llc-22, of Debian's llvm-22")
@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1100"])
def test_a_signal_has_the_fences_that_llvm_gives_an_atomic(target):
    def fences(assembly):
        wanted = r"buffer_wbl2.*|buffer_\w*inv.*|vscnt|vmcnt\(0\)|atomic_add"
        found = "\n".join(re.findall(wanted, assembly))
        return re.search(r"(?s)(buffer_wbl2|vscnt).*inv[^\n]*", found)[0]

    command = [LLC, "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={target}", "-o=-"]
    theirs = subprocess.run(command, input=HAND_OVER, capture_output=True, text=True, check=True)
    ours = compiled((16, 16, 64), f"target={target} tile=16,16,32 warps=1,1 split_k=2")
    assert fences(ours.assembly) == fences(theirs.stdout)
