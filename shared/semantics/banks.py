"""Reading a file of semantic graphs, in whichever format it is."""

import re
from collections.abc import Iterator
from pathlib import Path

from recli.shared.errors import InputError
from recli.shared.semantics.amconll import read_amconll
from recli.shared.semantics.conllu import read_conllu
from recli.shared.semantics.json_lines import read_json_lines
from recli.shared.semantics.parsed import Parsed, blocks
from recli.shared.semantics.sdp import read_sdp
from recli.shared.text import read_text, storable


def read_bank(path: Path, graph: str, encoding: str | None = None) -> list[Parsed]:
    sentences = list(_read(Path(storable(path)), read_text(path, encoding), graph))
    if not any(sentence.edges for sentence in sentences):
        raise InputError(
            f"{path} has no edges in its {len(sentences):,} sentences. Name the parser's output "
            "and not its input. CoNLL-U needs the column DEPS filled in."
        )
    return sentences


def _read(path: Path, text: str, graph: str) -> Iterator[Parsed]:
    if re.match(r"\s*\{", text):
        return read_json_lines(path, text, graph)
    row = next((block.rows[0] for block in blocks(path, text)), [])
    if len(row) == 4 or (len(row) >= 6 and {*row[4:6]} <= {"+", "-"}):
        return read_sdp(path, text)
    if len(row) == 10:
        return read_conllu(path, text)
    if len(row) in (12, 13) and row[11].lower() in ("true", "false"):
        return read_amconll(path, text)
    begins = f"its first row is {' '.join(row)[:60]!r}" if row else "it has no rows"
    raise InputError(
        f"{path} is not SDP, .amconll, MRP, CoNLL-U or PropBank frames: {begins}. "
        "Name the file as the parser wrote it, with tabs between columns."
    )
