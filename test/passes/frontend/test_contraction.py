"""Every spelling of a matmul gives the same `tile.matmul`."""

import itertools

import pytest

from lowdialect.errors import Error
from lowpasses.frontend.layer import Layer
from lowpasses.frontend.matmuls import as_matmul
from lowpasses.frontend.sources import has_linalg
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


def matmul_of(func):
    (kernel,) = Layer(func).kernels
    return as_matmul(kernel)


def operands(func):
    found = matmul_of(func)
    return [f"{buffer.name}:{axes}" for buffer, axes in zip(found.buffers, found.axes, strict=True)]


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
    assert str(matmul_of(function(MATMUL, a=a, c=c)).buffers[0].type) == a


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
    assert not matmul_of(function(ZERO, fill, MATMUL)).epilogue.blocks


@pytest.mark.parametrize(("sizes", "axes"), [("8x1", "mb"), ("2x8", "bm"), ("?x8", "mb")])
def test_the_longest_of_an_operands_own_axes_is_m(sizes, axes):
    padded = f"memref<{sizes}x32xf16, strided<[512, 32, 1]>>"
    op = generic("ijnk", "ijk", "kn", "ijn")
    func = function(ZERO, FILL, op, a=padded, c=f"memref<{sizes}x16xf32>")
    assert operands(func)[1:] == ["b:kn", f"c:{axes}n"]


def test_axes_that_lie_one_after_another_are_joined():
    op = generic("ijnkl", "ijkl", "kln", "ijn")
    types = {"a": "memref<?x8x4x8xf16>", "b": "memref<4x8x16xf16>", "c": "memref<?x8x16xf32>"}
    assert operands(function(ZERO, FILL, op, **types)) == ["a_view:mk", "b_view:kn", "c_view:mn"]


def test_a_matmul_of_one_row_one_column_and_one_step_keeps_its_axes():
    types = {"a": "memref<1x1xf16>", "b": "memref<1x1xf16>", "c": "memref<1x1xf32>"}
    assert operands(function(ZERO, FILL, MATMUL, **types)) == ["a:mk", "b:kn", "c:mn"]


def test_a_function_without_linalg_has_none():
    assert not has_linalg(function("%w = arith.addf %v, %v : f32"))


SQUARE = dict.fromkeys("abc", "memref<8x8xf32>")


@pytest.mark.parametrize(
    ("lines", "types", "line", "message"),
    [
        ([MATMUL.replace("%a", "%c")], SQUARE, 2, "%c is both an input and the output"),
        ([MATMUL], {"a": "memref<?x24xf16>"}, 2, "K is 24 in %a but 32 in %b"),
        ([MATMUL], {"a": "memref<8x32xf16, 3>"}, 1, "memory space 3"),
        ([MATMUL], {"a": "memref<8x32xf16, affine_map<(i, j) -> (j, i)>>"}, 1, "has the layout"),
    ],
)
def test_what_no_kernel_can_take_is_refused_at_its_line(lines, types, line, message):
    func = function(*lines, **types)
    with pytest.raises(Error, match=message) as caught:
        Layer(func)
    assert caught.value.position.line == line
