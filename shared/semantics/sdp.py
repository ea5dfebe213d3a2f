"""The formats of the SemEval 2014 and 2015 tasks on semantic dependency parsing."""

from collections.abc import Iterator
from pathlib import Path

from recli.shared.semantics.parsed import Block, Parsed, blocks

_UNPARSED_COLUMNS = 4


def read_sdp(path: Path, text: str) -> Iterator[Parsed]:
    """A predicate has a column, with a label on each of its arguments' lines."""
    declares_2015 = text.lstrip().upper().startswith("#SDP 2015")
    for block in blocks(path, text):
        block.check_numbering(range(len(block.rows)))
        if len(block.rows[0]) == _UNPARSED_COLUMNS:
            block.check_columns(_UNPARSED_COLUMNS)
            yield Parsed(block.where, [row[1] for row in block.rows], None)
        else:
            yield _parsed(block, declares_2015)


def _parsed(block: Block, declares_2015: bool) -> Parsed:
    predicates = [word for word, row in enumerate(block.rows) if row[5:6] == ["+"]]
    # 2015 adds a column for the frame.
    block.check_columns(*(fixed + len(predicates) for fixed in ([7] if declares_2015 else [6, 7])))
    edges = [
        (predicate, word, label)
        for word, row in enumerate(block.rows)
        for predicate, label in zip(predicates, row[len(row) - len(predicates) :], strict=True)
        if label not in ("_", "")
    ]
    return Parsed(block.where, [row[1] for row in block.rows], edges)
