"""Loops and branches that are decided at run time, and the values that they carry.

A loop's body is traced on stand-ins for the slots that it is known to change. If it changes
another, or gives one a wider form, that trace is thrown away and the body is traced again.

A variable that cannot be carried, such as a name that is reused for another shape, is left unset.
That is an error only where it is read before it is assigned.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from xdsl.dialects import scf
from xdsl.ir import Block, SSAValue

from lowdialect.errors import Error
from lowdialect.tile.types import is_tile
from lowpasses.builder.language.carried import (
    CarriedKind,
    Fixed,
    Form,
    FormConflict,
    flattened,
    rebuilt,
    widened,
)
from lowpasses.builder.language.elements import Elements
from lowpasses.builder.language.emitter import emitter, identifier
from lowpasses.builder.language.spans import GridIterator, LoopIterator
from lowpasses.builder.language.state import MISSING, Binding, SavedState, Variables
from lowpasses.builder.language.values import Value


def name_after(name: str, value: Any) -> None:
    """Give what has no name in the IR yet that of its variable."""
    if isinstance(value, tuple | list):
        for item in value:
            name_after(name, item)
    elif isinstance(value, Value) and value.ssa.name_hint is None:
        value.ssa.name_hint = identifier(name)


def _assign(forms: Mapping[Binding, Form], part: Callable[[CarriedKind], SSAValue]) -> None:
    for slot, form in forms.items():
        slot.set(value := rebuilt(form, part))
        name_after(re.sub(r"\W+", "_", str(slot)).strip("_") or "_", value)


def _assign_results(forms: Mapping[Binding, Form], results: Iterable[SSAValue]) -> None:
    remaining = iter(results)
    _assign(forms, lambda _: next(remaining))


def _parts(forms: Mapping[Binding, Form], value_in: Callable[[Binding], Any]) -> list[SSAValue]:
    parts = [part for slot, form in forms.items() for part in flattened(form, value_in(slot))]
    for part in parts:
        emitter().check_in_scope(part)
    return parts


def _unset(variables: Variables, slot: Binding, reason: str) -> None:
    slot.set(MISSING)
    if slot.holder is variables and reason:
        variables.why_unset[str(slot)] = reason, emitter().position()


class LoopTracer:
    """Traces one `for`. `targets` are the names that the `for` itself assigns."""

    def __init__(self, loop: LoopIterator, variables: Variables, targets: Collection[str]) -> None:
        self._loop = loop
        self._variables = variables
        self._before = SavedState(variables)
        self._forms: dict[Binding, Form] = {}
        self._unset = {
            Binding(variables, name): f"{name} belongs to a {loop.control} that has ended"
            for name in targets
        }

    def expect(self, names: Iterable[str]) -> None:
        """The body assigns these. Carrying their tiles from the start mostly saves a trace."""
        for slot in (Binding(self._variables, name) for name in names):
            value = self._before[slot]
            is_carried = isinstance(value, Value) and is_tile(value.ssa) and slot not in self._unset
            if is_carried and not isinstance(self._loop, GridIterator):
                self._forms[slot] = CarriedKind.of(value)

    def run(self, names: Sequence[str] | str, body: Callable[[Any], None]) -> None:
        """`body` takes the loop's counters, which the IR calls `names`."""
        code = emitter()
        spans = dict(code.spans)
        while (lasts := self._attempt(block := Block(), names, body)) is None:
            block.drop_all_references()
            code.spans = dict(spans)
        firsts = _parts(self._forms, self._before.__getitem__)
        _assign_results(self._forms, code.add(self._loop.op(block, firsts, lasts)).results)
        self._leave_unset()

    def _attempt(
        self, block: Block, names: Sequence[str] | str, body: Callable[[Any], None]
    ) -> list[SSAValue] | None:
        """What the body yields; or None if it has shown that it needs other stand-ins."""
        with emitter().inside(block, self._loop.control):
            counters = self._loop.counters(block, names)
            _assign(self._forms, lambda kind: block.insert_arg(kind.type, len(block.args)))
            self._leave_unset()
            body(counters)
            changes = self._before.changes(self._loop.control)
            covered = [self._cover(slot, value) for slot, value in changes.items()]
            lasts = _parts(self._forms, Binding.get) if all(covered) else None
        self._before.restore(changes)
        return lasts

    def _leave_unset(self) -> None:
        for slot, reason in self._unset.items():
            _unset(self._variables, slot, reason)

    def _cover(self, slot: Binding, value: Any) -> bool:
        """Allow for `slot` holding `value` after the body. Says whether the trace did so."""
        control = self._loop.control
        if slot in self._unset:
            return True
        if self._before[slot] is MISSING:
            hint = (
                "" if isinstance(self._loop, GridIterator) else "; give it a value before the loop"
            )
            self._unset[slot] = f"{slot} is assigned only inside a {control} that has ended{hint}"
            return True
        old = self._forms.get(slot) or Fixed(self._before[slot])
        try:
            new = widened(old, value)
        except FormConflict as conflict:
            change = f"{slot} changes from {conflict.first} to {conflict.second} in a {control}"
            self._give_up(slot, "" if value is MISSING else change + conflict.hint)
            return False
        if new != old and isinstance(self._loop, GridIterator):
            independent = "but work items are independent; use another name, or start it in there"
            self._give_up(slot, f"{slot} is changed inside the grid, {independent}")
        elif new != old:
            self._forms[slot] = new
        return new == old

    def _give_up(self, slot: Binding, reason: str) -> None:
        if slot.holder is not self._variables:
            raise Error(reason or f"{slot} is deleted in a {self._loop.control}")
        self._forms.pop(slot, None)
        self._unset[slot] = reason


def run_loop(
    loop: LoopIterator,
    names: Sequence[str] | str,
    firsts: Sequence[Value],
    body: Callable[[Any, Sequence[Value]], Sequence[Value]],
) -> list[Value]:
    """A loop for code that builds a kernel and has no `for`. It gives what the loop carries.

    `body` takes the counters and the carried tiles, and gives the next ones, of the same types.
    """
    code = emitter()
    with code.inside(block := Block(), loop.control):
        counters = loop.counters(block, names)
        arguments = [block.insert_arg(each.ssa.type, len(block.args)) for each in firsts]
        lasts = body(counters, _like(firsts, arguments))
    op = code.add(loop.op(block, [each.ssa for each in firsts], [each.ssa for each in lasts]))
    if isinstance(loop, GridIterator):
        code.grid = code.statement
    return _like(firsts, op.results)


def _like(models: Sequence[Value], tiles: Sequence[SSAValue]) -> list[Value]:
    pairs = zip(models, tiles, strict=True)
    return [Value(tile, model.axes, model.element) for model, tile in pairs]


def branch(variables: Variables, condition: SSAValue, bodies: Sequence[Callable[[], None]]) -> None:
    """Trace the two bodies of an `if`."""
    before = SavedState(variables)
    blocks = Block(), Block()
    outcomes = []
    for block, body in zip(blocks, bodies, strict=True):
        with emitter().inside(block, "branch"):
            body()
        outcomes.append(before.changes("branch"))
        before.restore(outcomes[-1])
    forms: dict[Binding, Form] = {}
    for slot in outcomes[0] | outcomes[1]:
        first, second = (outcome.get(slot, before[slot]) for outcome in outcomes)
        if first is MISSING or second is MISSING:
            hint = "assign it in both, or before the `if`"
            reason = f"{slot} is assigned in only one branch of a run-time `if`; {hint}"
            _unset(variables, slot, reason * (first is not second))
            continue
        try:
            forms[slot] = widened(Fixed(first), second)
        except FormConflict as conflict:
            found = f"{conflict.first} in one branch and {conflict.second} in the other"
            reason = f"{slot} is {found}{conflict.hint}"
            if slot.holder is not variables:
                raise Error(reason) from None
            _unset(variables, slot, reason)
    yielded = []
    for block, outcome in zip(blocks, outcomes, strict=True):
        with emitter().inside(block, "branch"):
            yielded.append(_parts(forms, ({x: before[x] for x in forms} | outcome).__getitem__))
    _assign_results(forms, _merged(condition, blocks, yielded))


def _merged(
    condition: SSAValue, blocks: Sequence[Block], yielded: Sequence[Sequence[SSAValue]]
) -> Sequence[SSAValue]:
    """The results of an `scf.if`. Where neither block has an op, scalars need only a select."""
    code = emitter()
    if all(block.is_empty for block in blocks) and not any(map(is_tile, yielded[0])):
        return [
            Elements().where(
                condition, first, second, "i1" if first.type == condition.type else "i32"
            )
            for first, second in zip(*yielded, strict=True)
        ]
    for block, values in zip(blocks, yielded, strict=True):
        with code.inside(block, "branch"):
            code.add(scf.YieldOp(*values))
    types = [value.type for value in yielded[0]]
    return code.add(scf.IfOp(condition, types, [blocks[0]], [blocks[1]])).results
