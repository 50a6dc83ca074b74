"""Rules for moves, conversions, arithmetic and comparisons.

Most instructions are a row of the same name, which is the last rule. The others are spelled
through those.
"""

from collections.abc import Sequence
from functools import reduce

from xdsl.ir import SSAValue

from lowdialect.targets.rows import Effect
from lowpasses.nvptx.importer.syntax import Address, Operand, Register, Vector
from lowpasses.nvptx.importer.translation import (
    Match,
    Rules,
    Translation,
    bits_in,
    is_tensor_map,
    width_of,
)

RULES = Rules()

_INTEGER = r"[su](?:8|16|32|64)"
_HALF = r"b?f16"
_UNSIGNED_RELATIONS = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}
_OPPOSITES = {"equ": "ne", "neu": "eq", "ltu": "ge", "leu": "gt", "gtu": "le", "geu": "lt"}
"""A comparison that holds for a NaN is the negation of one that does not."""


def packed(t: Translation, values: Sequence[SSAValue], bits: int) -> list[SSAValue]:
    """Values of `bits` each as 32-bit words, the first in the lowest bits."""
    if bits == 64:
        return [t.value(half, x) for x in values for half in ("cvt.u32.u64", "mov.b64.high")]
    values = [t.extended(value, "u32") for value in values]
    words = values[:: 32 // bits]
    for index, value in enumerate(values):
        word, first = divmod(index * bits, 32)
        if first:
            words[word] = t.value("bfi.b32", value, words[word], first, bits)
    return words


def unpacked(t: Translation, words: Sequence[SSAValue], bits: int, count: int) -> list[SSAValue]:
    """The inverse of `packed`."""
    if bits == 64:
        return [t.value("mov.b64.pack", *words[2 * n : 2 * n + 2]) for n in range(count)]
    places = (divmod(index * bits, 32) for index in range(count))
    return [
        t.value("shr.u32", words[word], first) if first else words[word] for word, first in places
    ]


def _share(t: Translation, bits: int, vector: Vector) -> int:
    if (count := len(vector.items)) not in (1, 2, 4) or bits < 8 * count:
        raise t.refuse(f"it cannot split {bits} bits in {count}")
    return bits // count


@RULES(r"mov\.(pred|[bus](?:16|32|64)|f32|f64)")
def _move(t: Translation, match: Match, d: Operand, a: Operand) -> None:
    bits = bits_in(match[1])
    if isinstance(a, Vector):
        share = _share(t, bits, a)
        words = packed(t, [t.read(item, share) for item in a.items], share)
        return t.write(d, *unpacked(t, words, bits, 1))
    if isinstance(d, Vector):
        words = packed(t, [t.read(a, bits)], bits)
        parts = unpacked(t, words, _share(t, bits, d), len(d.items))
        for item, part in zip(d.items, parts, strict=True):
            t.write(item, part)
        return
    if isinstance(a, Address):
        value = t.whole_address(a)
    elif isinstance(a, str) and a in t.parameters and not is_tensor_map(t.read(a)):
        raise t.refuse("it takes the address of a parameter that is no tensor map")
    else:
        value = t.read(a, bits)
    if isinstance(d, Register) and d.name in t.merged and not is_tensor_map(value):
        # Else the emitter would move it on each edge, and `ptxas` would serialise the wgmmas.
        value = t.copy(value)
    t.write(d, t.extended(value, "u32", 64) if bits > width_of(value) == 32 else value)


@RULES(r"mov\.b128")
def _join_halves(t: Translation, _: Match, d: Operand, a: Operand) -> None:
    t.write(d, t.joined(packed(t, [t.read(half, 64) for half in t.items(a, 2)], 64)))


@RULES(r"cvta(\.to)?\.(global|param)\.u64")
def _same_address(t: Translation, _: Match, d: Operand, a: Operand) -> None:
    t.write(d, t.read(a, 64))


@RULES(rf"cvt\.({_INTEGER})\.({_INTEGER})")
def _resize(t: Translation, match: Match, d: Operand, a: Operand) -> None:
    result, source = match.groups()
    value = t.read(a, bits_in(source))
    if not is_tensor_map(value):
        value = t.extended(value, source, bits_in(result))
        # A register that is wider than the result's type gets the result extended.
        value = t.extended(value, result, getattr(d, "bits", 0))
    t.write(d, value)


def _widened(t: Translation, value: SSAValue, type: str, half: str = "low") -> SSAValue:
    return value if type == "f32" else t.value(f"cvt.f32.{type}.{half}", value)


def _narrowed(t: Translation, value: SSAValue, type: str) -> SSAValue:
    return value if type == "f32" else t.value(f"cvt.rn.{type}x2.f32", 0, value)


@RULES(rf"cvt\.(f32)\.({_HALF})")
@RULES(rf"cvt\.rn\.({_HALF})\.(f32|{_HALF})")
def _change_float(t: Translation, match: Match, d: Operand, a: Operand) -> None:
    t.write(d, _narrowed(t, _widened(t, t.read(a), match[2]), match[1]))


@RULES(rf"cvt\.rz\.({_HALF})\.f32")
def _truncate_float(t: Translation, match: Match, d: Operand, a: Operand) -> None:
    t.write(d, t.value(f"cvt.rz.{match[1]}x2.f32", 0, t.read(a)))


@RULES(rf"cvt\.rn\.(f32|{_HALF})\.([su](?:8|16))")
@RULES(r"cvt\.rn\.(f16)\.([su]32)")
def _small_integer_to_float(t: Translation, match: Match, d: Operand, a: Operand) -> None:
    """Through f32, which holds exactly each of these that the result can hold."""
    value = t.value(f"cvt.rn.f32.{match[2][0]}32", t.extended(t.read(a), match[2]))
    t.write(d, _narrowed(t, value, match[1]))


@RULES(rf"cvt\.rzi\.([su](?:8|16))\.(f32|{_HALF})")
@RULES(rf"cvt\.rzi\.([su]32)\.({_HALF})")
def _float_to_small_integer(t: Translation, match: Match, d: Operand, a: Operand) -> None:
    sign = match[1][0]
    value = t.value(f"cvt.rzi.{sign}32.f32", _widened(t, t.read(a), match[2]))
    if (bits := bits_in(match[1])) < 32:
        least = -(1 << bits - 1) if sign == "s" else 0
        value = t.value("max.s32", t.value(f"min.{sign}32", value, least + (1 << bits) - 1), least)
    t.write(d, value)


@RULES(r"cvt\.rn\.f16x2\.e[45]m[23]x2")
def _widen_fp8(t: Translation, match: Match, d: Operand, a: Operand) -> None:
    t.write(d, t.value(f"{match[0]}.low", t.read(a)))


@RULES(r"cvt\.rn\.bf16x2\.(e[45]m[23]x2)")
def _fp8_to_bf16(t: Translation, match: Match, d: Operand, a: Operand) -> None:
    """Through f16 and f32, which hold every fp8 exactly."""
    pair = t.value(f"cvt.rn.f16x2.{match[1]}.low", t.read(a))
    halves = (_widened(t, pair, "f16", half) for half in ("high", "low"))
    t.write(d, t.value("cvt.rn.bf16x2.f32", *halves))


@RULES(r"(cvt\.rn\.satfinite\.e[45]m[23]x2)\.f16x2")
def _f16_to_fp8(t: Translation, match: Match, d: Operand, a: Operand) -> None:
    halves = (_widened(t, t.read(a), "f16", half) for half in ("high", "low"))
    t.write(d, t.value(f"{match[1]}.f32", *halves))


@RULES(r"cvt\.rn\.satfinite\.e[45]m[23]x2\.f32")
def _f32_to_fp8(t: Translation, match: Match, d: Operand, a: Operand, b: Operand) -> None:
    t.write(d, t.value(match[0], t.read(a), t.read(b)))


@RULES(r"selp\.[busf](16|32|64)")
def _select(t: Translation, match: Match, d: Operand, a: Operand, b: Operand, c: Operand) -> None:
    bits = max(int(match[1]), 32)
    t.write(d, t.value(f"selp.b{bits}", t.read(a, bits), t.read(b, bits), t.read(c, 1)))


@RULES(r"(not)\.b(16|32|64)")
@RULES(r"(neg)\.s(16|32|64)")
def _negate(t: Translation, match: Match, d: Operand, a: Operand) -> None:
    bits = max(int(match[2]), 32)
    value = t.read(a, bits)
    is_not = match[1] == "not"
    t.write(d, t.value(f"xor.b{bits}", value, -1) if is_not else t.value(f"sub.s{bits}", 0, value))


def _integer(t: Translation, operand: Operand, type: str) -> SSAValue | int:
    """An operand of an integer type, with all the bits of its register defined."""
    if (bits := bits_in(type)) >= 32:
        return t.source(operand, bits)
    if isinstance(operand, int):
        least = -(1 << bits - 1) if type[0] == "s" else 0
        return (operand - least) % (1 << bits) + least
    return t.extended(t.read(operand), type)


def _compare_floats(t: Translation, relation: str, form: str, a: SSAValue, b: SSAValue) -> SSAValue:
    if relation in ("num", "nan"):
        ordered = t.value("and.pred", *(t.value("setp.eq.f32", x, x) for x in (a, b)))
        return ordered if relation == "num" else t.value("not.pred", ordered)
    truth = t.value(f"setp.{_OPPOSITES.get(relation, relation)}{form}.f32", a, b)
    return t.value("not.pred", truth) if relation in _OPPOSITES else truth


def _comparisons(t: Translation, match: Match, a: Operand, b: Operand) -> list[SSAValue]:
    """One truth, or for a packed type that of each half."""
    relation, _, form, type = match.groups("")
    if "f" not in type:
        relation = _UNSIGNED_RELATIONS.get(relation, relation)
        name = f"setp.{relation}.{'s' if type[0] == 's' else 'u'}{max(bits_in(type), 32)}"
        return [t.value(name, _integer(t, a, type), _integer(t, b, type))]
    element = type.removesuffix("x2")
    halves = ("low",) if element == type else ("low", "high")
    pairs = ([_widened(t, t.read(x), element, half) for x in (a, b)] for half in halves)
    return [_compare_floats(t, relation, form, *pair) for pair in pairs]


@RULES(r"setp\.([a-z]+)(?:\.(and|or|xor))?()\.([bsu](?:16|32|64)|b?f16(?:x2)?)")
@RULES(r"setp\.([a-z]+)(?:\.(and|or|xor))?(\.ftz)?\.(f32)")
def _compare(
    t: Translation, match: Match, d: Operand, a: Operand, b: Operand, c: Operand | None = None
) -> None:
    results = t.items(d)
    truths = _comparisons(t, match, a, b)
    if len(results) > len(truths):
        truths.append(t.value("not.pred", truths[0]))
    if match[2]:
        truths = [t.value(f"{match[2]}.pred", truth, t.read(c, 1)) for truth in truths]
    for result, truth in zip(t.items(d, len(truths)), truths, strict=True):
        t.write(result, truth)


def _apply(t: Translation, name: str, d: Operand, sources: Sequence[SSAValue | int]) -> None:
    """The row `name`, whose immediates follow its operands."""
    if not t.has(name):
        raise t.refuse()
    row = t.builder.row(f"nvptx.{name}")
    count = len(row.operands)
    numbers = [each for each in sources[count:] if isinstance(each, int)]
    if len(sources) != count + len(numbers) or len(numbers) != len(row.immediates):
        raise t.refuse(f"it takes {1 + count + len(row.immediates)} operands")
    t.write(d, t.value(name, *sources[:count], **dict(zip(row.immediates, numbers, strict=True))))


@RULES(r"(add|sub|mul\.lo|mad\.lo)\.[su](16|32|64)")
@RULES(r"(and|or|xor|shl)\.(b)16")
def _wrapping(t: Translation, match: Match, d: Operand, *operands: Operand) -> None:
    """The low bits of these depend on no higher ones, and so on no sign."""
    type = "b32" if match[2] == "b" else f"s{max(int(match[2]), 32)}"
    _apply(t, f"{match[1]}.{type}", d, [t.source(x, bits_in(type)) for x in operands])


@RULES(r"shr\.([bsu])(16|32|64)")
def _shift_right(t: Translation, match: Match, d: Operand, a: Operand, count: Operand) -> None:
    sign = match[1].replace("b", "u")
    name = f"shr.{sign}{max(int(match[2]), 32)}"
    t.write(d, t.value(name, _integer(t, a, sign + match[2]), t.source(count, 32)))


@RULES(r"(min|max|div|rem|abs)\.([su])16")
def _on_extended(t: Translation, match: Match, d: Operand, *operands: Operand) -> None:
    _apply(t, f"{match[1]}.{match[2]}32", d, [_integer(t, x, f"{match[2]}16") for x in operands])


@RULES(r"(mul\.hi|mul\.wide|mad\.wide)\.([su]16)")
def _widening(
    t: Translation, match: Match, d: Operand, a: Operand, b: Operand, *c: Operand
) -> None:
    value = t.value("mul.lo.s32", _integer(t, a, match[2]), _integer(t, b, match[2]))
    if match[1] == "mad.wide":
        return _apply(t, "add.s32", d, [value, *map(t.read, c)])
    t.write(d, t.value("shr.u32", value, 16) if match[1] == "mul.hi" else value)


@RULES(r"(add|min|max)\.([su])16x2")
def _on_integer_halves(t: Translation, match: Match, d: Operand, a: Operand, b: Operand) -> None:
    type = f"{match[2]}32"
    name = "add.s32" if match[1] == "add" else f"{match[1]}.{type}"
    halves = [
        t.value(name, *(t.value(f"bfe.{type}", t.read(x), first, 16) for x in (a, b)))
        for first in (0, 16)
    ]
    t.write(d, *packed(t, halves, 16))


@RULES(r"(?:add|sub|mul|fma|min|max|neg|abs)(?:\.rn|\.NaN)?\.b?f16")
def _on_one_half(t: Translation, match: Match, d: Operand, *operands: Operand) -> None:
    _apply(t, f"{match[0]}x2", d, [t.read(operand) for operand in operands])


@RULES(rf"((?:add|sub|fma)(?:\.rn)?\.f32)\.({_HALF})")
def _mixed(t: Translation, match: Match, d: Operand, a: Operand, *rest: Operand) -> None:
    """Blackwell's take all but their last operand in 16 bits."""
    *narrow, last = map(t.read, (a, *rest))
    _apply(t, match[1], d, [*(_widened(t, each, match[2]) for each in narrow), last])


@RULES(r"(?:min|max)(?:\.ftz|\.NaN)?\.f32")
def _extreme(t: Translation, match: Match, d: Operand, a: Operand, b: Operand, *c: Operand) -> None:
    """Blackwell's take a third operand."""
    t.write(d, reduce(lambda x, y: t.value(match[0], x, y), map(t.read, (a, b, *c))))


@RULES(r"(min|max)((?:\.ftz|\.NaN)?)\.xorsign\.abs\.f32")
def _signed_extreme(t: Translation, match: Match, d: Operand, a: Operand, b: Operand) -> None:
    """Of the magnitudes, with the product of the signs. `tl.clamp` to a symmetric range is one."""
    sources = t.read(a), t.read(b)
    magnitude = t.value(f"{match[1]}{match[2]}.f32", *(t.value("abs.f32", x) for x in sources))
    sign = t.value("and.b32", t.value("xor.b32", *sources), 1 << 31)
    t.write(d, t.value("or.b32", magnitude, sign))


@RULES(r"shfl\.sync\.(up|down|bfly|idx)\.b32")
def _shuffle(
    t: Translation,
    match: Match,
    d: Operand,
    a: Operand,
    lane: Operand,
    bounds: Operand,
    mask: Operand,
) -> None:
    t.require_whole_warp(mask)
    result, *in_range = t.items(d)
    for each in in_range:
        t.discard(each, "its predicate")
    name = f"shfl.{match[1]}.b32"
    if t.has(name) and t.known(bounds) == 31 and (number := t.known(lane)) is not None:
        return t.write(result, t.value(name, t.read(a), lane=number % 32))
    t.write(result, t.value(f"{name}.bounded", t.read(a), t.read(lane), t.read(bounds)))


@RULES(r".*")
def _own_row(t: Translation, match: Match, *operands: Operand) -> None:
    """A row that is spelled as this opcode, and that only computes."""
    row = t.builder.table.rows.get(f"nvptx.{match[0]}")
    if row is None or not row.asm.startswith(f"{match[0]} {{d}}, {{a}}") or not operands:
        raise t.refuse()
    assert not row.effects & ~Effect.CONVERGENT
    _apply(t, match[0], operands[0], [t.source(operand, 32) for operand in operands[1:]])
