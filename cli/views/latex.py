"""Tables for a paper. They need booktabs, and nothing else."""

import math
import re
from collections.abc import Sequence

from recli.cli.views.output import printable

_ESCAPES = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        **{character: "{" + character + "}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)
_NUMBERS = re.compile(r"([-+]?\d[\d.,]*[?*]?( ± | to | \(|\)|$))*").fullmatch
# In points: a sign of small type, the space around a column, a column of a two-column page, and
# the width of a one-column one.
_SIGN, _PADDING, _COLUMN, _PAGE = 4.8, 12, 215, 340
_NARROWEST, _LINES_ON_A_PAGE = 70, 40


class Best(str):
    """A value that is set in bold."""


def tabular(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Numbers are set to the right. Where the whole would be too wide, the first column wraps."""
    kinds = [
        "r" if rows and all(_NUMBERS(row[n]) for row in rows) else "l" for n in range(len(columns))
    ]
    ragged = ""
    if (room := _room(columns, rows)) < _widths(columns, rows)[0] - _PADDING:
        kinds[0], ragged = f"p{{{room:.0f}pt}}", r"\raggedright "
    header, *body = (ragged + " & ".join(map(_cell, row)) + r" \\" for row in (columns, *rows))
    lines = [rf"\begin{{tabular}}{{{''.join(kinds)}}}", r"\toprule", header, r"\midrule", *body]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def floats(columns: Sequence[str], rows: Sequence[Sequence[str]], caption: str, label: str) -> str:
    """With a caption and a label. A long table goes on in further ones."""
    kind = "table*" if sum(_widths(columns, rows)) > _COLUMN else "table"
    label, parts = re.sub(r"[^A-Za-z0-9]+", "-", label).strip("-"), []
    lines = math.ceil((_widths(columns, rows)[0] - _PADDING) / _room(columns, rows))  # of a row
    size = max(_LINES_ON_A_PAGE // lines, 1)
    for start in range(0, len(rows) or 1, size):
        table = tabular(columns, rows[start : start + size])
        words = rf"Table~\ref{{tab:{label}}}, continued." if start else _cell(caption)
        parts += [rf"\begin{{{kind}}}[tp]", r"\centering\small", table, rf"\caption{{{words}}}"]
        parts += [rf"\label{{tab:{label}}}"] * (not start) + [rf"\end{{{kind}}}"]
    return "\n".join(parts)


def with_needs(text: str) -> str:
    engine = ", and XeLaTeX or LuaLaTeX with a font for its signs" * (max(text) > "\u017f")
    return f"% This needs \\usepackage{{booktabs}}{engine}.\n{text}"


def _widths(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> list[float]:
    return [_SIGN * max(map(len, own)) + _PADDING for own in zip(columns, *rows, strict=True)]


def _room(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> float:
    """What the other columns leave of a page for the first."""
    return max(_PAGE - _PADDING - sum(_widths(columns, rows)[1:]), _NARROWEST)


def _cell(value: str) -> str:
    text = printable(" ".join(value.split())).translate(_ESCAPES).replace("--", "-{}-")
    text = re.sub(r"[-+](?=\d)", r"$\g<0>$", text) if _NUMBERS(value) else text
    return rf"\textbf{{{text}}}" if isinstance(value, Best) else text
