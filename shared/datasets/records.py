"""What a reader of any layout is told, and what it gives for each example."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn

from recli.shared.datasets.example import Sentence
from recli.shared.errors import InputError

MAX_ROWS = 5_000_000


class Record(NamedTuple):
    sentence: Sentence
    label: str
    id: str = ""
    split: str = ""
    entities: tuple[str, str] = ("", "")
    document: str = ""
    others: str = ""  # in a table to predict, the columns that recli does not read, as JSON
    status: str = ""  # as `data export` writes it for an annotated corpus


# Where a record stands in its file, and a function that reads it or says what is wrong with it.
Entry = tuple[str, Callable[[], Record]]
Row = tuple[str, Callable[[], dict[str, str]]]  # likewise, for a table's values by column


class BadRow(InputError):
    """For a row that says which split it is in."""

    def __init__(self, problem: object, split: str) -> None:
        super().__init__(problem)
        self.split = split


def fails(error: InputError) -> Callable[[], NoReturn]:
    """For a row that is known to be bad before it is read."""

    def read() -> NoReturn:
        raise error

    return read


@dataclass(frozen=True)
class Reading:
    """What recli cannot tell from a file itself."""

    columns: Mapping[str, str] = field(default_factory=dict)  # the file's name or place for ours
    markers: Sequence[str] | None = None
    encoding: str | None = None
    mentions: str | None = None  # "nearest", for a mention that occurs several times
    skip_bad_rows: bool = False
    needs_labels: bool = True
    window: int = 1  # in an annotated corpus, the sentences that a pair may span
    negative_label: str | None = None  # likewise, a label that says that there is no relation


USUAL_READING = Reading()


def too_many_rows(name: object) -> InputError:
    return InputError(f"{name} has more than the limit of {MAX_ROWS:,} rows. Use a part of it.")
