"""HTML in which a plain string is always text, so that no name from the input can be markup."""

from collections.abc import Iterable, Sequence
from html import escape

COLORS = 6
"""How many colors `page.css` has for iterations and work items, as the classes c0 and on."""


class Html(str):
    """Markup that we made."""


def join(children: Iterable[object]) -> Html:
    """None is left out."""
    parts = (child for child in children if child is not None)
    return Html("".join(part if isinstance(part, Html) else escape(str(part)) for part in parts))


def tag(selector: str, *children: object, **attributes: object) -> Html:
    """`tag("p.note", text, data_tip=tip)` is a `p` of class `note`, with `data-tip`."""
    name, *classes = selector.split(".")
    attributes = {"class": " ".join(classes) or None, **attributes}
    listed = "".join(
        f' {key.replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Html(f"<{name}{listed}>{join(children)}{'' if name == 'input' else f'</{name}>'}")


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> Html:
    """A column whose heading starts with `>` is aligned to the right."""
    kinds = [".number" * head.startswith(">") for head in heads]

    def row(cell: str, values: Sequence[object]) -> Html:
        return tag("tr", *(tag(cell + k, v) for k, v in zip(kinds, values, strict=True)))

    head = row("th", [head.removeprefix(">") for head in heads])
    return tag("table", tag("thead", head), tag("tbody", *(row("td", each) for each in rows)))


def percent(part: float, whole: float) -> str:
    return f"{100 * part / (whole or 1):.3f}%"


def tick_step(extent: int, most: int) -> int:
    """The least of 1, 2, 5, 10, 20 and so on that marks `extent` at most `most` times."""
    power: int = 10 ** (len(str(max(extent // most, 1))) - 1)
    return next(step * power for step in (1, 2, 5, 10) if step * power * most >= extent)
