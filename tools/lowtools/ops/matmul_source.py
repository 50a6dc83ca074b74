"""The `linalg` source of `lowtools.matmul`: a product, then scales, a bias and an activation."""

from collections.abc import Sequence
from typing import NamedTuple

from lowdialect.errors import Error, suggest

_SIGMOID_OF_U = """
    %e = math.exp2 %u : f32
    %one = arith.constant 1.0 : f32
    %d = arith.addf %e, %one : f32
    %y = arith.divf %x, %d fastmath<arcp> : f32"""

ACTIVATIONS = {
    "relu": """
    %floor = arith.constant 0.0 : f32
    %y = arith.maximumf %x, %floor : f32""",
    "gelu": """
    %root_half = arith.constant 0.70710678 : f32
    %half = arith.constant 0.5 : f32
    %u = arith.mulf %x, %root_half : f32
    %erf = math.erf %u : f32
    %h = arith.mulf %x, %half : f32
    %y = math.fma %h, %erf, %h : f32""",
    # (1 + tanh(v)) / 2 is the sigmoid of 2v; the constants take in -2 log2(e) as well.
    "gelu_tanh": """
    %linear = arith.constant -2.3022082 : f32
    %cubic = arith.constant -0.10294324 : f32
    %square = arith.mulf %x, %x : f32
    %slope = math.fma %square, %cubic, %linear : f32
    %u = arith.mulf %x, %slope : f32"""
    + _SIGMOID_OF_U,
    "silu": """
    %to_base_two = arith.constant -1.44269504 : f32
    %u = arith.mulf %x, %to_base_two : f32"""
    + _SIGMOID_OF_U,
}
"""Each makes `%y` from `%x`. The compiler knows none by name: it lowers these bodies."""


class Term(NamedTuple):
    """An argument of the source function. None is a size or a stride that is left to the launch."""

    name: str
    dtype: str
    axes: str
    shape: tuple[int | None, ...]
    strides: tuple[int | None, ...] | None
    """None for the dense layout."""
    in_place: bool = False

    @property
    def type(self) -> str:
        sizes = "".join(f"{_spell(size)}x" for size in self.shape)
        layout = f", strided<[{', '.join(map(_spell, self.strides))}]>" if self.strides else ""
        return f"memref<{sizes}{self.dtype}{layout}>"


def _spell(number: int | None) -> str:
    return "?" if number is None else str(number)


def layer_source(terms: Sequence[Term], activation: str | None) -> str:
    """`terms` are a, b and out, then any scales, then any bias.

    A scale or bias that is `in_place` is no argument, but what `out` holds before the call.
    """
    if activation is not None and activation not in ACTIVATIONS:
        raise Error(f"unknown activation {activation!r}{suggest(activation, ACTIVATIONS)}")
    a, b, out, *extras = terms
    arguments = ", ".join(f"%{term.name}: {term.type}" for term in terms if not term.in_place)
    lines = [f"func.func @matmul({arguments}) {{"]
    acc = out
    inputs = [term for term in extras if not term.in_place]
    if len(inputs) < len(extras):
        acc = Term("acc", "f32", out.axes, out.shape, None)
        lines += _allocation(acc, out)
        inputs.append(acc)
    product = [
        "%p = arith.mulf %a_wide, %b_wide : f32",
        f"%y = arith.addf %{acc.name}_wide, %p : f32",
    ]
    lines += [
        f"  %zero = arith.constant 0.0 : {acc.dtype}",
        f"  linalg.fill ins(%zero : {acc.dtype}) outs(%{acc.name} : {acc.type})",
        _generic([a, b], acc, out.axes + "k", product),
    ]
    if extras or activation:
        lines.append(_generic(inputs, out, out.axes, _elementwise(acc, extras, activation)))
    return "\n".join([*lines, "  return", "}"])


def _allocation(acc: Term, out: Term) -> list[str]:
    """A buffer of the output's shape. It only feeds the epilogue, so it is never made."""
    return [
        f"  %m_axis = arith.constant {out.axes.index('m')} : index",
        f"  %m = memref.dim %out, %m_axis : {out.type}",
        f"  %{acc.name} = memref.alloc(%m) : {acc.type}",
    ]


def _elementwise(acc: Term, extras: Sequence[Term], activation: str | None) -> list[str]:
    lines = []
    last = f"%{acc.name}_wide"
    for term in extras:
        op = "addf" if term.name == "bias" else "mulf"
        held_in = "out" if term.in_place else term.name
        lines.append(f"%with_{term.name} = arith.{op} {last}, %{held_in}_wide : f32")
        last = f"%with_{term.name}"
    if activation is None:
        return [*lines[:-1], lines[-1].replace(last, "%y")]
    return [*lines, ACTIVATIONS[activation].replace("%x", last)]


def _generic(inputs: Sequence[Term], out: Term, loops: str, body: Sequence[str]) -> str:
    """`body` makes `%y` from each term's `_wide` element, all in f32."""
    terms = [*inputs, out]
    dims = ", ".join(loops)
    maps = ", ".join(f"affine_map<({dims}) -> ({', '.join(term.axes)})>" for term in terms)
    kinds = ", ".join('"reduction"' if loop == "k" else '"parallel"' for loop in loops)
    names = ", ".join(f"%{t.name}" for t in inputs)
    types = ", ".join(t.type for t in inputs)
    narrow = [term for term in terms if term.dtype != "f32"]
    elements = (f"%{t.name}{'_narrow' if t in narrow else '_wide'}: {t.dtype}" for t in terms)
    rounding = [f"%rounded = arith.truncf %y : f32 to {out.dtype}"] * (out in narrow)
    return "\n    ".join(
        [
            f"  linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}",
            f"{f'ins({names} : {types}) ' * bool(inputs)}outs(%{out.name} : {out.type}) {{",
            f"^bb0({', '.join(elements)}):",
            *(f"%{t.name}_wide = arith.extf %{t.name}_narrow : {t.dtype} to f32" for t in narrow),
            *body,
            *rounding,
            f"linalg.yield {'%rounded' if rounding else '%y'} : {out.dtype}\n  }}",
        ]
    )
