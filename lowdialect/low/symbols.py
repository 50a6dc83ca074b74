"""Finding a symbol in constant time; xDSL's own lookup walks the whole module."""

from weakref import ReferenceType, WeakKeyDictionary, WeakValueDictionary, ref

from xdsl.dialects.builtin import StringAttr, SymbolRefAttr
from xdsl.ir import Block, Operation
from xdsl.traits import SymbolTable

_indexes: WeakKeyDictionary[Block, WeakValueDictionary[str, Operation]] = WeakKeyDictionary()
_misses: WeakKeyDictionary[Block, dict[SymbolRefAttr, ReferenceType[Operation]]] = (
    WeakKeyDictionary()
)


def symbol_name(op: Operation) -> str | None:
    name = op.get_attr_or_prop("sym_name")
    return name.data if isinstance(name, StringAttr) else None


def symbol_scope(op: Operation) -> Block | None:
    """The body of the nearest module around `op`."""
    while (parent := op.parent_op()) is not None:
        if parent.has_trait(SymbolTable, value_if_unregistered=False):
            return op.parent
        op = parent
    return None


def find_symbol(user: Operation, reference: SymbolRefAttr) -> Operation | None:
    """The op that `reference` means at `user`.

    A remembered answer is checked before it is given, so a changed module cannot mislead.
    """
    if reference.nested_references or (scope := symbol_scope(user)) is None:
        return None
    name = reference.root_reference.data
    known = _indexes[scope].get(name) if scope in _indexes else None
    if known is not None and known.parent is scope and symbol_name(known) == name:
        return known
    index = {symbol: op for op in scope.ops if (symbol := symbol_name(op)) is not None}
    _indexes[scope] = WeakValueDictionary(index)
    return index.get(name)


def is_missing_in_sweep(user: Operation, reference: SymbolRefAttr) -> bool:
    """Whether `reference` is undefined, for the verifier's sweep down an unchanging module.

    Only a walk of the module shows that a name is missing, and many functions may name the same
    missing target. So the answer is reused if the last op to ask stands shortly before this one.
    """
    if (scope := symbol_scope(user)) is None:
        return True
    misses = _misses.setdefault(scope, {})
    asker = misses.pop(reference)() if reference in misses else None
    earlier = None if asker is None else user.prev_op
    while earlier is not None and earlier is not asker:
        earlier = earlier.prev_op
    if earlier is None and find_symbol(user, reference) is not None:
        return False
    misses[reference] = ref(user)
    return True
