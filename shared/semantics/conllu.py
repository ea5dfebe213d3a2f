"""The enhanced dependencies of CoNLL-U."""

import re
from collections.abc import Iterator
from pathlib import Path

from recli.shared.semantics.parsed import Block, Edge, Parsed, blocks

_DEPS = 8


def read_conllu(path: Path, text: str) -> Iterator[Parsed]:
    for block in blocks(path, text):
        block.check_columns(10)
        rows = [n for n, row in enumerate(block.rows) if not re.fullmatch(r"\d+[-.]\d+", row[0])]
        block.check_numbering(rows)
        is_parsed = any(row[_DEPS] != "_" for row in block.rows)
        words = [block.rows[row][1] for row in rows]
        yield Parsed(block.where, words, _edges(block) if is_parsed else None, _surface(block))


def _edges(block: Block) -> list[Edge]:
    """An empty node has no token, so a path through it becomes one edge, as `conj>nsubj`."""
    heads: dict[str, list[tuple[str, str]]] = {
        row[0]: [] for row in block.rows if "-" not in row[0]
    }
    for number, row in enumerate(block.rows):
        for item in row[_DEPS].split("|") if row[_DEPS] != "_" and row[0] in heads else ():
            head, _, label = item.partition(":")
            if not label or (head != "0" and head not in heads):
                raise block.error(
                    number, f"{item!r} in DEPS is not HEAD:LABEL with a head in this sentence."
                )
            heads[row[0]].append((head, label))

    edges = []
    for word in filter(str.isdigit, heads):
        paths, passed = list(heads[word]), set()
        for head, label in paths:
            if "." not in head:
                edges += [(int(head) - 1, int(word) - 1, label)] if head != "0" else []
            elif head not in passed:
                passed.add(head)
                paths += [(above, f"{first}>{label}") for above, first in heads[head]]
    return edges


def _surface(block: Block) -> list[tuple[str, range]]:
    forms = [row[1] for row in block.rows if row[0].isdigit()]
    ranges = (re.fullmatch(r"(\d{1,6})-(\d{1,6})", row[0]) for row in block.rows)
    joined = {
        int(m[1]) - 1: (r[1], int(m[2])) for m, r in zip(ranges, block.rows, strict=True) if m
    }
    surface, word = [], 0
    while word < len(forms):
        form, end = joined.get(word, (forms[word], word + 1))
        if end <= word or form == "".join(forms[word:end]):  # "we" and "'ll" have their own letters
            form, end = forms[word], word + 1
        surface.append((form, range(word, end)))
        word = end
    return surface
