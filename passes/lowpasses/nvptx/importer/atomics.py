"""Rules for atomics, and for loads with a memory order."""

from lowdialect.targets.nvptx.atomics import MEMORY_ORDERS
from lowpasses.nvptx.importer.memory import modifiers
from lowpasses.nvptx.importer.syntax import Operand
from lowpasses.nvptx.importer.translation import Match, Rules, Translation, bits_in

RULES = Rules()

_SCOPES = {"cta", "cluster", "gpu"}
"""The rows have the scope `gpu`, which includes the others."""
_UPDATES = {"add", "min", "max", "and", "or", "xor", "exch", "cas"}


def _order(t: Translation, words: set[str]) -> str:
    """The memory order of an atomic access to global memory."""
    order = next((each for each in MEMORY_ORDERS if each in words), "relaxed")
    if words - {order, "volatile", *_SCOPES} != {"global"}:
        wanted = (
            "global memory, up to the scope of a GPU, and relaxed integer adds in shared memory"
        )
        raise t.refuse(f"lowdialect has atomics only for {wanted}")
    return order


@RULES(r"ld((?:\.[\w:]+)*?\.(?:volatile|relaxed|acquire)(?:\.[\w:]+)*?)\.(v[248]\.)?([bsuf]\d+)")
def _load(t: Translation, match: Match, d: Operand, at: Operand, _policy: Operand = 0) -> None:
    if match[2] or bits_in(match[3]) != 32:
        raise t.refuse("lowdialect has atomic loads only of 32 bits")
    base, offset = t.address(at, 64)
    t.write(d, t.value(f"ld.{_order(t, modifiers(match[1]))}.b32", base, offset=offset))


@RULES(r"atom(?:\.relaxed)?(?:\.(?:cta|cluster|gpu|sys))?\.shared(?:::cta)?\.add\.[su]32")
def _add_in_shared(t: Translation, _: Match, d: Operand, at: Operand, a: Operand) -> None:
    base, offset = t.address(at)
    t.write(d, t.value("atom.shared.add.u32", base, t.read(a), offset=offset))


@RULES(r"(atom|red)((?:\.[\w:]+)*?)\.(?:v([248])\.)?([bsuf](?:32|64)|b?f16(?:x2)?)")
def _atomic(t: Translation, match: Match, *operands: Operand) -> None:
    """A vector is atomic only element by element."""
    words = modifiers(match[2])
    update = min(words & _UPDATES, default="")
    order = _order(t, words - {update, "noftz"})
    count = int(match[3] or 1)
    bits = bits_in(match[4])
    has_result = match[1] == "atom"
    wanted = 3 if update == "cas" else 2
    if len(operands) < has_result + wanted:
        raise t.refuse("it lacks an operand")
    results = t.items(operands[0], count) if has_result else ["_"] * count
    address, *sources = operands[has_result:][:wanted]  # A cache policy may follow.
    base, offset = t.address(address, 64)
    name = f"{update}{'.noftz' * ('noftz' in words)}.{match[4]}".replace("add.s", "add.u")
    given = [[t.read(item, bits) for item in t.items(each, count)] for each in sources]
    reduction = f"red.{order}.{name.replace('u32', 's32')}"
    for index, (result, *values) in enumerate(zip(results, *given, strict=True)):
        at = offset + bits // 8 * index
        if not has_result and t.has(reduction):
            t.emit(reduction, base, *values, offset=at)
        else:
            t.write(result, t.value(f"atom.{order}.{name}", base, *values, offset=at))
