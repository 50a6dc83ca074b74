from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, SymbolRefAttr
from xdsl.ir import Attribute, Operation, ParametrizedAttribute, TypeAttribute
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from lowdialect.low import FuncDeclOp, FuncDefOp


@dataclass(frozen=True)
class SymbolDcePass(ModulePass):
    """Remove the private low helpers that nothing kept refers to.

    Kernels stay, as do helpers that are `public`, `retain`ed, exported, or run by a loader.
    """

    name = "low-symbol-dce"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        unused: dict[str, list[Operation]] = {}
        kept: list[Operation] = [op]
        while kept:
            wanted = set(_sort_out(kept, unused))
            kept = [helper for name in wanted for helper in unused.pop(name, ())]
        for helpers in unused.values():
            for helper in helpers:
                Rewriter.erase_op(helper)


def _is_removable(helper: FuncDefOp | FuncDeclOp) -> bool:
    marks = (helper.visibility, helper.retain, helper.export_symbol)
    is_run_by_loader = helper.cc is not None and helper.cc.data in ("initializer", "deinitializer")
    return all(mark is None for mark in marks) and not is_run_by_loader


def _sort_out(kept: list[Operation], unused: dict[str, list[Operation]]) -> Iterator[str]:
    """The names that `kept` and the ops within refer to. Removable helpers go to `unused`."""
    while kept:
        op = kept.pop()
        yield from _names_in([*op.properties.values(), *op.attributes.values()])
        for inner in (inner for r in op.regions for block in r.blocks for inner in block.ops):
            if isinstance(inner, FuncDefOp | FuncDeclOp) and _is_removable(inner):
                unused.setdefault(inner.symbol, []).append(inner)
            else:
                kept.append(inner)


def _names_in(attrs: Iterable[Attribute]) -> Iterator[str]:
    for attr in attrs:
        if isinstance(attr, SymbolRefAttr):
            yield from (name.data for name in (attr.root_reference, *attr.nested_references))
        elif isinstance(attr, ArrayAttr):
            yield from _names_in(attr.data)
        elif isinstance(attr, DictionaryAttr):
            yield from _names_in(attr.data.values())
        elif isinstance(attr, ParametrizedAttribute) and not isinstance(attr, TypeAttribute):
            yield from _names_in(attr.parameters)
