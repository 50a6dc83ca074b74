import itertools
import math

import pytest

from lowdialect.errors import Error
from lowpasses.tile.contraction import find_contractions
from lowtools.text import parse, print_ir, verify

SIZES = {"m": 8, "n": 16, "k": 32}
WIDEN = "%x = arith.extf %p : f16 to f32\n%y = arith.extf %q : f16 to f32\n"
MULTIPLY_ADD = WIDEN + "%t = arith.mulf %x, %y : f32\n%s = arith.addf %r, %t : f32"
ZERO = "%zero = arith.constant 0.0 : f32"
FILL = "linalg.fill ins(%zero : f32) outs(%c : !c)"
MATMUL = "linalg.matmul ins(%a, %b : !a, !b) outs(%c : !c)"


def function(*lines, a="memref<8x32xf16>", b="memref<32x16xf16>", c="memref<8x16xf32>"):
    """A function whose body starts on line 2."""
    head = f"!a = {a} !b = {b} !c = {c} func.func @f(%a: !a, %b: !b, %c: !c, %v: f32) {{"
    module = parse("\n".join((head, *lines, "return }")))
    verify(module)
    return module.body.block.first_op


def generic(loops="mnk", a="mk", b="kn", c="mn", body=MULTIPLY_ADD, ins="%a, %b : !a, !b"):
    maps = ", ".join(f"affine_map<({','.join(loops)}) -> ({','.join(x)})>" for x in (a, b, c))
    kinds = ", ".join('"reduction"' if loop == "k" else '"parallel"' for loop in loops)
    return (
        f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} ins({ins}) "
        f"outs(%c : !c) {{ ^bb0(%p: f16, %q: f16, %r: f32):\n{body}\nlinalg.yield %s : f32 }}"
    )


def memref(loops, element):
    return f"memref<{'x'.join(str(SIZES[loop]) for loop in loops)}x{element}>"


def summary(found):
    names = [value.name_hint for value in (found.lhs, found.rhs, found.out)]
    return names, found.lhs_transposed, found.rhs_transposed, found.out_transposed


def test_a_named_matmul_adds_to_its_output_and_is_left_alone():
    func = function(MATMUL)
    before = print_ir(func)
    (found,) = find_contractions(func)
    assert summary(found) == (["a", "b", "c"], False, False, False)
    assert found.fill is None
    assert found.op is func.body.block.first_op
    assert print_ir(func) == before


@pytest.mark.parametrize("loops", ["".join(order) for order in itertools.permutations("mnk")])
def test_every_loop_order_layout_and_operand_order(loops):
    for a, b, c, swap in itertools.product(("mk", "km"), ("kn", "nk"), ("mn", "nm"), (0, 1)):
        op = generic(loops, b, a, c, ins="%b, %a : !b, !a") if swap else generic(loops, a, b, c)
        func = function(op, a=memref(a, "f16"), b=memref(b, "f16"), c=memref(c, "f32"))
        (found,) = find_contractions(func)
        if loops.index("n") < loops.index("m"):
            found = found.swapped()
        assert summary(found) == (["a", "b", "c"], a == "km", b == "nk", c == "nm")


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
    assert len(find_contractions(function(generic(body=body)))) == 1


@pytest.mark.parametrize(
    ("a", "c"),
    [
        ("memref<?x?xf16>", "memref<?x16xf32>"),
        ("memref<8x32xf16, strided<[64, 1], offset: ?>>", "memref<8x16xf32, strided<[?, 1]>>"),
        ("memref<8x32xf16, #gpu.address_space<global>>", "memref<8x16xf16, 1>"),
    ],
)
def test_dynamic_strided_and_global_operands(a, c):
    (found,) = find_contractions(function(MATMUL, a=a, c=c))
    assert str(found.lhs.type) == a


@pytest.mark.parametrize("constant", ["0.0", "-0.0", "2.5"])
def test_the_fill_gives_its_constant(constant):
    (found,) = find_contractions(function(ZERO.replace("0.0", constant), FILL, MATMUL))
    assert found.fill == float(constant)
    assert math.copysign(1, found.fill) == math.copysign(1, float(constant))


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
    assert find_contractions(function(ZERO, fill, MATMUL))[0].fill == 0


def test_a_function_without_linalg_has_none():
    assert find_contractions(function("%w = arith.addf %v, %v : f32")) == []


def test_only_the_output_may_be_returned():
    def returning(name):
        head = "!a = memref<8x8xf32> !b = !a !c = !a func.func @f(%a: !a, %b: !b, %c: !c) -> !c"
        return parse(f"{head} {{ {MATMUL} return {name} : !c }}").body.block.first_op

    assert len(find_contractions(returning("%c"))) == 1
    with pytest.raises(Error, match="only the matmul's output may be returned"):
        find_contractions(returning("%a"))


SQUARE = dict.fromkeys("abc", "memref<8x8xf32>")
BATCH = dict.fromkeys("abc", "memref<2x8x8xf32>")
TENSORS = dict.fromkeys("abc", "tensor<8x8xf32>")
ADD = "linalg.add ins(%c, %c : !c, !c) outs(%c : !c)"


@pytest.mark.parametrize(
    ("lines", "types", "line", "message"),
    [
        ([MATMUL, MATMUL], {}, 3, "a second matmul is not supported; a function may hold"),
        ([MATMUL, ADD], {}, 3, "an op after the matmul"),
        ([ADD, MATMUL], {}, 2, "this linalg.add is not supported"),
        (["%w = arith.addf %v, %v : f32", MATMUL], {}, 2, "this arith.addf is not supported"),
        ([ZERO, MATMUL, FILL], {}, 4, "an op after the matmul"),
        ([ZERO, FILL], {}, 3, "a fill of anything but a matmul's output"),
        ([ZERO, FILL, FILL, MATMUL], {}, 4, "a second fill"),
        ([ZERO, FILL.replace("c", "a"), MATMUL], SQUARE, 3, "a fill of anything but"),
        ([FILL.replace("%zero", "%v"), MATMUL], {}, 2, "must come from an arith.constant"),
        ([MATMUL.replace("%a", "%c")], SQUARE, 2, "%c is both an input and the output"),
        ([MATMUL], {"b": "memref<32x16xbf16>"}, 2, "%a holds f16 but %b holds bf16"),
        ([MATMUL], dict.fromkeys("abc", "memref<8x8xi8>"), 2, "%a holds i8; the supported"),
        ([MATMUL], {"c": "memref<8x16xf64>"}, 2, "%c holds f64"),
        ([MATMUL], SQUARE | {"c": "memref<8x8xf16>"}, 2, "rounds an input"),
        ([MATMUL], {"a": "memref<?x24xf16>"}, 2, "K is 24 in %a but 32 in %b"),
        ([MATMUL], {"a": "memref<8x32xf16, 3>"}, 2, "memory space 3"),
        ([MATMUL], {"a": "memref<8x32xf16, affine_map<(i, j) -> (j, i)>>"}, 2, "has the layout"),
        ([f"%r = {MATMUL} -> !c"], TENSORS, 2, "only memrefs are supported"),
        ([MATMUL.replace("matmul", "batch_matmul")], BATCH, 2, "3 parallel and 1 reduction"),
        ([generic(a="k")], {"a": "memref<32xf16>"}, 2, r"are \(k\) x \(k, n\) -> \(m, n\)"),
        ([generic(body=MULTIPLY_ADD.replace("addf", "subf"))], {}, 6, "arith.subf is not"),
        ([generic(body=MULTIPLY_ADD.replace("%x, %y", "%x, %x"))], {}, 2, "something else"),
        ([generic(body=MULTIPLY_ADD.replace("%r, %t", "%v, %t"))], {}, 2, "something else"),
    ],
)
def test_anything_else_is_refused_at_its_line(lines, types, line, message):
    func = function(*lines, **types)
    with pytest.raises(Error, match=message) as caught:
        find_contractions(func)
    assert caught.value.position.line == line
