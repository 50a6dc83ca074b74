"""Nested pipelines, as in `builtin.module(func.func(cse))`: a pass that sees only some ops."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnregisteredOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import IsolatedFromAbove

from lowdialect.diagnostics import OpError
from lowdialect.errors import Error, suggest

_ANY = "any"
_INHERITED = ("sched.cost", "sched.machine")
"""Ops of a module that hold for each function in it."""


@dataclass(frozen=True)
class NestedPass(ModulePass):
    """A pass that runs on each op that a path of op names leads to, with nothing else in sight."""

    inner: ModulePass
    anchors: tuple[str, ...]
    """Each names ops that stand directly in those before. `any` is all that are isolated."""

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"{'('.join((*self.anchors, self.inner.name))}{')' * len(self.anchors)}"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for anchor in self.anchors:
            _check_anchor(ctx, anchor)
        self._apply_within(ctx, op, self.anchors)

    def _apply_within(self, ctx: Context, outer: Operation, anchors: Sequence[str]) -> None:
        if not anchors:
            _apply_alone(self.inner, ctx, outer)
            return
        anchor, *rest = anchors
        children = [op for region in outer.regions for block in region.blocks for op in block.ops]
        chosen = [op for op in children if op.name == anchor or (anchor == _ANY and _isolated(op))]
        if not chosen and anchor == outer.name == ModuleOp.name:
            chosen = [outer]  # With no module inside, a second `builtin.module(...)` adds nothing.
        for op in chosen:
            self._apply_within(ctx, op, rest)


def _isolated(op: Operation | type[Operation]) -> bool:
    return op.has_trait(IsolatedFromAbove, value_if_unregistered=False)


def _check_anchor(ctx: Context, anchor: str) -> None:
    if anchor == _ANY:
        return
    kind = ctx.get_optional_op(anchor)
    if kind is None or issubclass(kind, UnregisteredOp):
        known = (op.name for op in ctx.loaded_ops if _isolated(op))
        raise Error(f"the pipeline is nested on an unknown op, {anchor}{suggest(anchor, known)}")
    if not _isolated(kind):
        raise Error(
            f"passes cannot run on a {anchor} alone, since it uses values from outside; "
            "nest them on the function or the kernel around it"
        )


def _apply_alone(inner: ModulePass, ctx: Context, op: Operation) -> None:
    """xDSL's passes take a module, so the op moves to one of its own, and then back."""
    if isinstance(op, ModuleOp):
        inner.apply(ctx, op)
        return
    block = op.parent
    outer = op.parent_op()
    assert block is not None and outer is not None
    home = InsertPoint(block, op.next_op)
    inherited = [each.clone() for each in block.ops if each.name in _INHERITED]
    block.detach_op(op)
    alone = ModuleOp([*inherited, op], dict(outer.attributes))
    try:
        inner.apply(ctx, alone)
    except Error as error:
        error.notes += ((None, f"{inner.name} is nested, so it saw only one {op.name}"),)
        raise
    finally:
        made = [each for each in alone.ops if each not in inherited]
        for each in made:
            alone.body.block.detach_op(each)
        Rewriter.insert_op(made, home)
    if not made:
        hint = "run it on the whole module, where it sees the op's users"
        raise OpError(op, f"{inner.name} would remove the {op.name} that it is nested on; {hint}")
