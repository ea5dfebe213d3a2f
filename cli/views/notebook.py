"""Tables and progress in a notebook. A user's text stays text: no markup, and no formula."""

import html
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from recli.cli.views.latex import Best
from recli.cli.views.output import printable

_BOX = '<div class="tex2jax_ignore mathjax_ignore">{}</div>'


def table_html(rows: Sequence[Mapping[str, Any]], above: str, below: Iterable[str]) -> str:
    def line(tag: str, values: Iterable[Any]) -> str:
        cells = (f'<{tag} style="text-align:left">{_escaped(value)}</{tag}>' for value in values)
        return f"<tr>{''.join(cells)}</tr>"

    head = line("th", rows[0] if rows else ())
    body = "".join(line("td", row.values()) for row in rows)
    notes = "".join(f"<p><small>{_escaped(note)}</small></p>" for note in below)
    table = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
    return _BOX.format(f"<p>{_escaped(above)}</p>{table}{notes}")


def progress_display() -> Callable[[int, int, list[str]], None]:
    """One output of the cell, which is redrawn in place. It needs no widgets."""
    from IPython.display import DisplayHandle

    handle, shown = DisplayHandle(), ""

    def draw(done: int, total: int, lines: list[str]) -> None:
        nonlocal shown
        text = "<br>".join(map(_escaped, lines))
        page = _BOX.format(f'<progress value="{done}" max="{total}"></progress> {text}')
        if page != shown:
            contents = {"text/html": page, "text/plain": "\n".join(lines)}
            (handle.update if shown else handle.display)(contents, raw=True)
        shown = page

    return draw


def _escaped(value: Any) -> str:
    text = html.escape(printable(str(value)))
    return f"<b>{text}</b>" if isinstance(value, Best) else text
