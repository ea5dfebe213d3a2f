"""A sentence with labelled edges between its words, as a parser or a graph bank gives it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from recli.shared.datasets.example import MAX_SENTENCE_CHARACTERS
from recli.shared.errors import InputError
from recli.shared.text import lines_of

Edge = tuple[int, int, str]  # from a word to a word, counted from 0, and its label


@dataclass(frozen=True, slots=True)
class Parsed:
    where: str  # its file, line and id, for messages
    words: Sequence[str]
    edges: Sequence[Edge] | None  # None where the parser gave up
    # The text's own tokens and the words of each, where they differ: French "du" is "de le".
    surface: Sequence[tuple[str, range]] | None = None

    def __post_init__(self) -> None:
        if not 0 < (size := sum(map(len, self.words))) <= MAX_SENTENCE_CHARACTERS:
            raise InputError(
                f"{self.where}: the sentence has {size:,} characters, and needs 1 to "
                f"{MAX_SENTENCE_CHARACTERS:,}. Put an empty line between sentences."
            )


@dataclass(frozen=True)
class Block:
    """One sentence of a format that has a word on each line."""

    path: Path
    comments: list[str]
    rows: list[list[str]]
    lines: list[int]

    @property
    def where(self) -> str:
        ids = (comment for comment in self.comments if comment.strip())
        return place(self.path, self.lines[0], _id_among(list(ids)))

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.path}, line {self.lines[row]}: {problem}")

    def check_numbering(self, rows: Sequence[int]) -> None:
        for number, row in enumerate(rows, 1):
            if self.rows[row][0] != str(number):
                raise self.error(
                    row,
                    f"expected word {number}, not {self.rows[row][0][:20]!r}. Number each "
                    "sentence's words from 1, with an empty line between sentences.",
                )

    def check_columns(self, *allowed: int) -> None:
        for row, columns in enumerate(self.rows):
            if len(columns) not in allowed or len(columns) != len(self.rows[0]):
                expected = len(self.rows[0]) if len(self.rows[0]) in allowed else allowed[0]
                raise self.error(
                    row,
                    f"{len(columns)} columns, where this sentence needs {expected}. "
                    "Separate them by tabs, and check that the file is complete.",
                )


def place(path: Path, line: int, sentence_id: object) -> str:
    return f"{path}, line {line}" + (f" (sentence {sentence_id})" if sentence_id else "")


def blocks(path: Path, text: str) -> Iterator[Block]:
    block = Block(path, [], [], [])
    for number, line in enumerate([*lines_of(text), ""], 1):
        line = line.strip(" \t")
        if block.rows and (not line or line.startswith("#")):
            yield block
            block = Block(path, [], [], [])
        if line.startswith("#"):
            block.comments.append(line[1:].strip())
        elif line:
            columns = line.split("\t" if "\t" in line else None)
            block.rows.append([column.strip(" ") for column in columns])
            block.lines.append(number)


def _id_among(comments: list[str]) -> str:
    for comment in reversed(comments):
        for prefix in ("sent_id", "id:"):
            if comment.startswith(prefix):
                return comment.removeprefix(prefix).lstrip(" =#")
    return comments[-1] if comments and comments[-1].isalnum() else ""
