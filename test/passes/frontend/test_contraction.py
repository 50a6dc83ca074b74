"""Finding matmuls: every spelling gives the same one, and random programs keep their meaning."""

import itertools
import random

import numpy as np
import pytest

from lowdialect.errors import Error
from lowdialect.sim.evaluator.function import evaluate
from lowdialect.sim.evaluator.scalars import apply_scalar_op
from lowpasses.frontend.contraction import find_layer
from lowtools.text import parse, print_ir, verify

SIZES = {"m": 8, "n": 16, "k": 32}
WIDEN = "%x = arith.extf %p : f16 to f32\n%y = arith.extf %q : f16 to f32\n"
MULTIPLY_ADD = WIDEN + "%t = arith.mulf %x, %y : f32\n%s = arith.addf %r, %t : f32"
ZERO = "%zero = arith.constant 0.0 : f32"
FILL = "linalg.fill ins(%zero : f32) outs(%c : !c)"
MATMUL = "linalg.matmul ins(%a, %b : !a, !b) outs(%c : !c)"


def verified(source):
    module = parse(source)
    verify(module)
    return module.body.block.first_op


def function(*lines, a="memref<8x32xf16>", b="memref<32x16xf16>", c="memref<8x16xf32>"):
    """A function whose body starts on line 2."""
    head = f"!a = {a} !b = {b} !c = {c} func.func @f(%a: !a, %b: !b, %c: !c, %v: f32) {{"
    return verified("\n".join((head, *lines, "return }")))


def generic(loops="mnk", a="mk", b="kn", c="mn", body=MULTIPLY_ADD, ins="%a, %b : !a, !b"):
    maps = ", ".join(f"affine_map<({','.join(loops)}) -> ({','.join(x)})>" for x in (a, b, c))
    kinds = ", ".join('"reduction"' if loop in "kl" else '"parallel"' for loop in loops)
    return (
        f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} ins({ins}) "
        f"outs(%c : !c) {{ ^bb0(%p: f16, %q: f16, %r: f32):\n{body}\nlinalg.yield %s : f32 }}"
    )


def memref(loops, element):
    return f"memref<{'x'.join(str(SIZES[loop]) for loop in loops)}x{element}>"


def operands(func):
    (found,) = find_layer(func).contractions
    return [f"{buffer.name}:{axes}" for buffer, axes in found.operands]


def test_a_named_matmul_adds_to_its_output_and_is_left_alone():
    func = function(MATMUL)
    before = print_ir(func)
    assert operands(func) == ["a:mk", "b:kn", "c:mn", "c:mn"]
    assert print_ir(func) == before


@pytest.mark.parametrize("loops", ["".join(order) for order in itertools.permutations("mnk")])
def test_every_loop_order_layout_and_operand_order(loops):
    for a, b, c, swap in itertools.product(("mk", "km"), ("kn", "nk"), ("mn", "nm"), (0, 1)):
        op = generic(loops, b, a, c, ins="%b, %a : !b, !a") if swap else generic(loops, a, b, c)
        func = function(ZERO, FILL, op, a=memref(a, "f16"), b=memref(b, "f16"), c=memref(c, "f32"))
        wanted = [f"a:{a}", f"b:{b}", f"c:{c}"]
        if loops.index("n") < loops.index("m"):
            wanted = [wanted[i].translate(str.maketrans("mn", "nm")) for i in (1, 0, 2)]
        assert operands(func) == wanted


@pytest.mark.parametrize(
    "body",
    [
        WIDEN + "%t = arith.mulf %y, %x : f32\n%s = arith.addf %t, %r : f32",
        WIDEN + "%s = math.fma %x, %y, %r : f32",
        "%h = arith.mulf %p, %q : f16\n%t = arith.extf %h : f16 to f32\n"
        "%s = arith.addf %r, %t : f32",
    ],
)
def test_other_spellings_of_the_body(body):
    assert operands(function(ZERO, FILL, generic(body=body))) == ["a:mk", "b:kn", "c:mn"]


@pytest.mark.parametrize(
    ("a", "c"),
    [
        ("memref<?x?xf16>", "memref<?x16xf32>"),
        ("memref<8x32xf16, strided<[64, 1], offset: ?>>", "memref<8x16xf32, strided<[?, 1]>>"),
        ("memref<8x32xf16, #gpu.address_space<global>>", "memref<8x16xf16, 1>"),
    ],
)
def test_dynamic_strided_and_global_operands(a, c):
    assert str(find_layer(function(MATMUL, a=a, c=c)).arguments[0].type) == a


@pytest.mark.parametrize(
    ("maps", "ins", "args", "yielded"),
    [
        ("affine_map<(i, j) -> ()>, ", "ins(%zero : f32)", "%in: f32, ", "%in"),
        ("", "", "", "%zero"),
    ],
)
def test_a_fill_written_as_a_generic(maps, ins, args, yielded):
    fill = (
        f"linalg.generic {{indexing_maps = [{maps}affine_map<(i, j) -> (i, j)>], "
        f'iterator_types = ["parallel", "parallel"]}} {ins} outs(%c : !c) '
        f"{{ ^bb0({args}%old: f32): linalg.yield {yielded} : f32 }}"
    )
    (found,) = find_layer(function(ZERO, fill, MATMUL)).contractions
    assert not found.epilogue.blocks


@pytest.mark.parametrize(("sizes", "axes"), [("8x1", "mb"), ("2x8", "bm"), ("?x8", "mb")])
def test_the_longest_of_an_operands_own_axes_is_m(sizes, axes):
    op = generic("ijnk", "ijk", "kn", "ijn")
    func = function(ZERO, FILL, op, a=f"memref<{sizes}x32xf16>", c=f"memref<{sizes}x16xf32>")
    assert operands(func) == [f"a:{axes}k", "b:kn", f"c:{axes}n"]


def test_a_function_without_linalg_has_none():
    assert find_layer(function("%w = arith.addf %v, %v : f32")) is None


SQUARE = dict.fromkeys("abc", "memref<8x8xf32>")
TWO_REDUCTIONS = {"a": "memref<8x4x8xf16>", "b": "memref<4x8x16xf16>"}


@pytest.mark.parametrize(
    ("lines", "types", "line", "message"),
    [
        ([MATMUL.replace("%a", "%c")], SQUARE, 2, "%c is both an input and the output"),
        ([MATMUL], SQUARE | {"c": "memref<8x8xf16>"}, 2, "rounds an input"),
        ([MATMUL], {"a": "memref<?x24xf16>"}, 2, "K is 24 in %a but 32 in %b"),
        ([MATMUL], {"a": "memref<8x32xf16, 3>"}, 1, "memory space 3"),
        ([MATMUL], {"a": "memref<8x32xf16, affine_map<(i, j) -> (j, i)>>"}, 1, "has the layout"),
        ([generic(a="k")], {"a": "memref<32xf16>"}, 2, "this reduction is no matmul"),
        ([generic("mnkl", "mkl", "kln")], TWO_REDUCTIONS, 2, "2 reduction loops"),
        ([generic(body=MULTIPLY_ADD.replace("addf", "subf"))], {}, 6, "arith.subf is not"),
        ([generic(body=MULTIPLY_ADD.replace("%x, %y", "%x, %x"))], {}, 2, "something else"),
        ([generic(body=MULTIPLY_ADD.replace("%r, %t", "%v, %t"))], {}, 2, "something else"),
    ],
)
def test_what_is_no_matmul_is_refused_at_its_line(lines, types, line, message):
    func = function(*lines, **types)
    with pytest.raises(Error, match=message) as caught:
        find_layer(func)
    assert caught.value.position.line == line


def random_function(rng):
    """Matmuls and elementwise ops that read, overwrite and return a few small buffers."""
    written, lines = ["%a", "%b", "%c", "%d"], ["%s = memref.alloc() : !m %t = memref.alloc() : !m"]
    for step in range(rng.randint(2, 6)):
        out = rng.choice(["%c", "%d", "%s", "%t", "%s"])
        x, y = (rng.choice([name for name in written if name != out]) for _ in range(2))
        outs = f"outs({out} : !m)"
        if step == 0 or rng.random() < 0.35:
            if out not in written or rng.random() < 0.3:
                lines.append(f"linalg.broadcast ins(%v : !v) {outs} dimensions = [{step % 2}]")
            lines.append(f"linalg.matmul ins({x}, {y} : !m, !m) {outs}")
        else:
            own = out if out in written else y
            choices = [
                f"linalg.sub ins({own}, {x} : !m, !m) {outs}",
                f"linalg.mul ins({x}, {y} : !m, !m) {outs}",
                f"linalg.tanh ins({own} : !m) {outs}",
                f"linalg.transpose ins({x} : !m) {outs} permutation = [1, 0]",
                f"memref.copy {x}, {out} : !m to !m",
            ]
            lines.append(rng.choice(choices))
        written.append(out)
    arguments = "%a: !m, %b: !m, %c: !m, %d: !m, %v: !v"
    head = f"!m = memref<3x3xf32> !v = memref<3xf32> func.func @f({arguments}) -> !m {{"
    return "\n".join([head, *lines, f"return {written[-1]} : !m }}"])


def run_layer(layer, arguments):
    """What its kernels would do, one after another."""
    held = dict(zip(layer.arguments, arguments, strict=True))
    held |= {buffer: np.full((3, 3), np.nan, "f4") for buffer in layer.allocated}
    for found in layer.contractions:
        (lhs, left), (rhs, right), (out, axes), *extras = found.operands
        assert out not in (lhs, rhs) and all(x.axes == axes for x in extras if x.buffer is out)
        result = np.einsum(f"{left},{right}->{axes}", held[lhs], held[rhs])
        for block in found.epilogue.blocks:
            ones = np.ones((3, 3), "f4")
            spread = [np.einsum(f"{own},{axes}->{axes}", held[x], ones) for x, own in extras]
            values = dict(zip(block.args, [result, *spread], strict=True))
            *ops, last = block.ops
            for op in ops:
                values[op.results[0]] = apply_scalar_op(op, [values[x] for x in op.operands])
            result = values[last.operands[0]]
        held[out][...] = result
    return [held[buffer] for buffer in layer.returned]


def test_random_programs_are_refused_or_keep_their_meaning():
    kernels = []
    for seed in range(300):
        func = verified(source := random_function(random.Random(seed)))
        try:
            layer = find_layer(func)
        except Error as error:
            assert error.position is not None
            continue
        numbers = np.random.default_rng(seed)
        ours = [numbers.uniform(-1, 1, x.type.get_shape()).astype("f4") for x in func.args]
        theirs = [array.copy() for array in ours]
        pairs = zip(ours + run_layer(layer, ours), theirs + evaluate(func, theirs), strict=True)
        for got, expected in pairs:
            np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5, err_msg=source)
        kernels.append(len(layer.contractions))
    assert len(kernels) > 100 and max(kernels) >= 4
