"""Rules for the tensor cores of each generation."""

from xdsl.ir import SSAValue

from lowpasses.nvptx.importer.syntax import Address, Operand, Vector
from lowpasses.nvptx.importer.translation import Match, Rules, Translation

RULES = Rules()

_GROUP = r"cta_group::(?P<group>[12])"


def _row_name(t: Translation, match: Match, suffix: str = "") -> str:
    """The row with this opcode. Its key has the family, the shape, and one type or both."""
    family, shape, a, b = match.groups()
    suffix = ".satfinite" * ("satfinite" in match[0]) + suffix
    for name in (f"{family}.{shape}.{a}.{b}{suffix}", f"{family}.{shape}.{a}{suffix}"):
        if t.has(name) and t.builder.row(f"nvptx.{name}").asm.startswith(f"{match[0]} "):
            return name
    raise t.refuse()


@RULES(r"(mma)\.sync\.aligned\.(\w+)\.row\.col(?:\.satfinite)?\.\w+\.(\w+)\.(\w+)\.\w+")
def _mma_sync(t: Translation, match: Match, d: Operand, a: Operand, b: Operand, c: Operand) -> None:
    t.write_vector(d, t.value(_row_name(t, match), *map(t.read_vector, (a, b, c))))


@RULES(r"(wgmma)\.mma_async\.sync\.aligned\.(\w+)\.\w+\.(\w+)\.(\w+)")
def _wgmma(
    t: Translation, match: Match, d: Operand, a: Operand, b: Operand, adds: Operand, *flags: Operand
) -> None:
    """Whether it adds to the accumulator is in a row's name, so a run-time flag needs both rows."""
    name = _row_name(t, match, ".rs" * isinstance(a, Vector))
    numbers = [t.number(flag, "scale or transpose flag") for flag in flags]
    names = t.builder.row(f"nvptx.{name}").immediates
    scales = [] if match[3] == "s8" else [1, 1]
    if numbers[: len(scales)] != scales or len(numbers) != len(scales) + len(names):
        wanted = f"{len(scales)} scales of 1, and then {len(names)} transpose flags"
        raise t.refuse(f"it must end in {wanted}")
    flips = dict(zip(names, numbers[len(scales) :], strict=True))
    operands = t.read_vector(a) if isinstance(a, Vector) else t.read(a, 64), t.read(b, 64)

    def multiply(*accumulator: SSAValue) -> SSAValue:
        return t.value(name + ".zero" * (not accumulator), *operands, *accumulator, **flips)

    if (known := t.known(adds)) is not None:
        return t.write_vector(d, multiply(t.read_vector(d)) if known else multiply())
    accumulator = t.read_vector(d)
    with t.builder.if_(t.read(adds), [accumulator.type]) as branch:
        t.builder.yield_(multiply(accumulator))
    with t.builder.else_(branch):
        t.builder.yield_(multiply())
    t.write_vector(d, branch.results[0])


def _in_group(name: str, match: Match) -> str:
    return f"tcgen05.{name}{'.pair' * (match['group'] == '2')}"


@RULES(rf"tcgen05\.alloc\.{_GROUP}\.sync\.aligned\.shared::cta\.b32")
def _allocate(t: Translation, match: Match, slot: Operand, columns: Operand) -> None:
    base, offset = t.address(slot)
    t.emit(_in_group("alloc", match), base, columns=t.number(columns, "size"), offset=offset)


@RULES(rf"tcgen05\.dealloc\.{_GROUP}\.sync\.aligned\.b32")
def _free(t: Translation, match: Match, address: Operand, columns: Operand) -> None:
    t.emit(_in_group("dealloc", match), t.read(address), columns=t.number(columns, "size"))


@RULES(rf"tcgen05\.relinquish_alloc_permit\.{_GROUP}\.sync\.aligned")
def _relinquish(t: Translation, match: Match) -> None:
    t.emit(_in_group("relinquish_alloc_permit", match))


@RULES(rf"tcgen05\.mma\.{_GROUP}\.kind::(?P<kind>\w+)")
def _multiply(
    t: Translation,
    match: Match,
    d: Operand,
    a: Operand,
    b: Operand,
    descriptor: Operand,
    adds: Operand,
) -> None:
    base, offset = t.address(d)
    in_tensor_memory = isinstance(a, Address)
    lhs = t.whole_address(a) if in_tensor_memory else t.read(a, 64)
    name = _in_group(f"mma.{match['kind']}{'.ts' * in_tensor_memory}", match)
    t.emit(name, base, lhs, t.read(b, 64), t.read(descriptor), t.read(adds, 1), offset=offset)


@RULES(
    rf"tcgen05\.commit\.{_GROUP}\.mbarrier::arrive::one\.shared::cluster"
    r"(?P<multicast>\.multicast::cluster)?\.b64"
)
def _commit(t: Translation, match: Match, barrier: Operand, blocks: Operand | None = None) -> None:
    base, offset = t.address(barrier)
    mask = [t.extended(t.read(blocks), "u16")] if match["multicast"] else []
    t.emit(_in_group(f"commit{'.multicast' * len(mask)}", match), base, *mask, offset=offset)


def _place(
    t: Translation, match: Match, at: Operand, *half: Operand
) -> tuple[SSAValue, dict[str, int]]:
    if len(half) != match[1].startswith("16x32bx2"):
        raise t.refuse("it has the wrong number of operands")
    base, offset = t.address(at)
    return base, {"offset": offset} | ({"half": t.number(half[0], "offset")} if half else {})


@RULES(r"tcgen05\.ld\.sync\.aligned\.(\w+\.x\d+)\.b32")
def _load(t: Translation, match: Match, d: Operand, at: Operand, *half: Operand) -> None:
    base, immediates = _place(t, match, at, *half)
    t.write_vector(d, t.value(f"tcgen05.ld.{match[1]}", base, **immediates))


@RULES(r"tcgen05\.st\.sync\.aligned\.(\w+\.x\d+)\.b32")
def _store(t: Translation, match: Match, at: Operand, first: Operand, *rest: Operand) -> None:
    *half, value = first, *rest
    base, immediates = _place(t, match, at, *half)
    t.emit(f"tcgen05.st.{match[1]}", base, t.read_vector(value), **immediates)
