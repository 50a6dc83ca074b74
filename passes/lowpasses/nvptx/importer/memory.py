"""Rules for loads, stores and copies. Cache hints bear only on speed, and are dropped."""

import re
from collections.abc import Sequence

from xdsl.ir import SSAValue

from lowpasses.nvptx.importer.arithmetic import packed, unpacked
from lowpasses.nvptx.importer.syntax import Address, Operand
from lowpasses.nvptx.importer.translation import Match, Rules, Translation, bits_in, is_tensor_map

RULES = Rules()

_HINT = r"weak|nc|ca|cg|cs|lu|cv|wb|wt|L[12]::\w+"
_TYPE = r"(?:v([248])\.)?([bsuf](?:8|16|32|64))"
_SPACES = {"global": "global", "shared": "shared", "shared::cta": "shared"}
_SPACES["shared::cluster"] = "cluster"
_WIDTHS = {1: "u8", 2: "u16", 4: "b32", 8: "v2.b32", 16: "v4.b32"}
_WIDEST = 16
_TENSOR = r"cp\.async\.bulk\.tensor\.([1-5])d"


def modifiers(text: str) -> set[str]:
    """The words of an opcode, without its cache hints."""
    return {word for word in text.split(".") if word and not re.fullmatch(_HINT, word)}


def _space(t: Translation, words: set[str]) -> str:
    if not words:
        raise t.refuse("it names no state space, and generic addresses are not simulated")
    if len(words) > 1 or (space := _SPACES.get(min(words))) is None:
        raise t.refuse()
    return space


def _write_loaded(t: Translation, d: Operand, values: Sequence[SSAValue], type: str) -> None:
    """A register that is wider than the type gets the value extended."""
    for item, value in zip(t.items(d, len(values)), values, strict=True):
        t.write(item, t.extended(value, type, getattr(item, "bits", 0)))


@RULES(rf"ld\.param(?:::entry)?\.{_TYPE}")
def _load_parameter(t: Translation, match: Match, d: Operand, at: Operand) -> None:
    if not isinstance(at, Address) or not isinstance(at.base, str) or at.base not in t.parameters:
        raise t.refuse("it must name a parameter of the kernel")
    value = t.read(at.base)
    bits = t.parameters[at.base].bits
    if match[1] or is_tensor_map(value) or not 0 <= 8 * at.offset <= bits - bits_in(match[2]):
        raise t.refuse("it must read one number or one pointer")
    if at.offset:
        value = t.value(f"shr.u{max(bits, 32)}", value, 8 * at.offset)
    _write_loaded(t, d, [value], match[2])


def _pieces(match: Match) -> list[tuple[str, int]]:
    """The width and the offset of each row's share of an access."""
    size = int(match[2] or 1) * bits_in(match[3]) // 8
    return [(_WIDTHS[min(size, _WIDEST)], first) for first in range(0, size, _WIDEST)]


@RULES(rf"ld((?:\.[\w:]+)*?)\.{_TYPE}")
def _load(t: Translation, match: Match, d: Operand, at: Operand, _policy: Operand = 0) -> None:
    space = _space(t, modifiers(match[1]))
    base, offset = t.address(at, 64 if space == "global" else 32)
    loaded = [
        unit
        for width, first in _pieces(match)
        for unit in t.units(t.value(f"ld.{space}.{width}", base, offset=offset + first))
    ]
    _write_loaded(t, d, unpacked(t, loaded, bits_in(match[3]), int(match[2] or 1)), match[3])


@RULES(rf"st((?:\.[\w:]+)*?)\.{_TYPE}")
def _store(t: Translation, match: Match, at: Operand, a: Operand, _policy: Operand = 0) -> None:
    space = _space(t, modifiers(match[1]))
    base, offset = t.address(at, 64 if space == "global" else 32)
    bits = bits_in(match[3])
    words = packed(t, [t.read(item, bits) for item in t.items(a, int(match[2] or 1))], bits)
    for width, first in _pieces(match):
        value = t.joined(words[first // 4 : (first + _WIDEST) // 4])
        t.emit(f"st.{space}.{width}", base, value, offset=offset + first)


@RULES(r"createpolicy\.fractional(\.L2::\w+)+\.b64")
def _policy(t: Translation, _: Match, d: Operand, _fraction: Operand = 0) -> None:
    t.write(d, t.constant(0, 64))


@RULES(r"prefetch(\.global)?(\.L[12](::\w+)?|(\.param)?\.tensormap)")
def _prefetch(t: Translation, _: Match, at: Operand) -> None:
    t.address(at, 64)


@RULES(r"(ld|st)matrix\.sync\.aligned\.m8n8\.(x[124](?:\.trans)?)\.shared(?:::cta)?\.b16")
@RULES(r"(ld|st)matrix\.sync\.aligned\.(x[124](?:\.trans)?)\.m8n8\.shared(?:::cta)?\.b16")
def _matrices(t: Translation, match: Match, first: Operand, second: Operand) -> None:
    if match[1] == "ld":
        base, offset = t.address(second)
        return t.write_vector(first, t.value(f"ldmatrix.{match[2]}", base, offset=offset))
    base, offset = t.address(first)
    t.emit(f"stmatrix.{match[2]}", base, t.read_vector(second), offset=offset)


@RULES(r"cp\.async\.c[ag]\.shared(?:::cta)?\.global(\.L2::cache_hint)?(?:\.L2::\d+B)?")
def _copy(
    t: Translation, match: Match, to: Operand, source: Operand, size: Operand, *rest: Operand
) -> None:
    target, offset = t.address(to)
    start, source_offset = t.address(source, 64)
    valid = [t.read(each) for each in (rest[:-1] if match[1] else rest)[:1]]
    name = f"cp.async.b{8 * t.number(size, 'size')}{'.fill' * len(valid)}"
    t.emit(name, target, start, *valid, offset=offset, source_offset=source_offset)


def _box(t: Translation, operand: Operand, rank: int) -> list[SSAValue]:
    """A tensor map, and then the coordinates."""
    if not isinstance(operand, Address) or operand.coordinates is None:
        raise t.refuse("it lacks a tensor map with coordinates")
    return [t.whole_address(operand, 64), *map(t.read, t.items(operand.coordinates, rank))]


@RULES(
    rf"{_TENSOR}(?:\.cta_group::(?P<early>[12]))?\.shared::(?:cta|cluster)\.global(?:\.tile)?"
    r"\.mbarrier::complete_tx::bytes(?P<multicast>\.multicast::cluster)?"
    r"(?:\.cta_group::(?P<late>[12]))?(?:\.L2::cache_hint)?"
)
def _tma_load(
    t: Translation, match: Match, to: Operand, box: Operand, barrier: Operand, *rest: Operand
) -> None:
    tensor, *origin = _box(t, box, int(match[1]))
    mask = [t.extended(t.read(next(iter(rest), None)), "u16")] if match["multicast"] else []
    is_pair = "2" in (match["early"], match["late"])
    name = f"tma.load.{match[1]}d{'.multicast' * len(mask)}{'.pair' * is_pair}"
    t.emit(name, t.whole_address(to), tensor, t.whole_address(barrier), *origin, *mask)


@RULES(rf"{_TENSOR}\.global\.shared::cta(?:\.tile)?\.bulk_group(?:\.L2::cache_hint)?")
def _tma_store(
    t: Translation, match: Match, box: Operand, source: Operand, _policy: Operand = 0
) -> None:
    tensor, *origin = _box(t, box, int(match[1]))
    t.emit(f"tma.store.{match[1]}d", tensor, t.whole_address(source), *origin)


@RULES(r"tensormap\.replace\.tile\.(\w+)\.shared::cta\.b1024\.b(32|64)")
def _replace(t: Translation, match: Match, at: Operand, *operands: Operand) -> None:
    name = f"tensormap.replace.{match[1]}"
    if not t.has(name):
        raise t.refuse()
    row = t.builder.row(f"nvptx.{name}")
    if len(operands) != len(row.immediates) + len(row.operands) - 1:
        raise t.refuse("it has the wrong number of operands")
    immediates = {key: t.number(x, key) for key, x in zip(row.immediates, operands, strict=False)}
    values = [t.read(each, int(match[2])) for each in operands[len(immediates) :]]
    t.emit(name, t.whole_address(at), *values, **immediates)


@RULES(
    r"tensormap\.cp_fenceproxy\.global\.shared::cta\.tensormap::generic\.release\.gpu\.sync\.aligned"
)
def _publish(t: Translation, _: Match, to: Operand, source: Operand, _size: Operand) -> None:
    t.emit("tensormap.publish", t.whole_address(to, 64), t.whole_address(source))


@RULES(r"fence\.proxy\.tensormap::generic\.acquire\.gpu")
def _acquire(t: Translation, _: Match, at: Operand, _size: Operand) -> None:
    t.emit("tensormap.acquire", t.whole_address(at, 64))
