"""Key and answer files, as SemEval's scorer reads them or `predict` writes them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from recli.shared.datasets.annotated.finding import layout_of
from recli.shared.datasets.files import read_examples
from recli.shared.datasets.formats.columns import COLUMNS, plain_name
from recli.shared.datasets.formats.json_input import json_items
from recli.shared.datasets.formats.json_view import is_parquet
from recli.shared.datasets.formats.rows import delimited_records, is_json, reader_of, top_rows
from recli.shared.datasets.formats.workbook import is_workbook
from recli.shared.datasets.labels import Scoring, spelling_of, tidy_label
from recli.shared.datasets.records import USUAL_READING, Reading
from recli.shared.errors import InputError
from recli.shared.formulas import FORMULA
from recli.shared.metrics import Scores, score
from recli.shared.text import TextFile, rereadable

_IDS, _TEXTS = ({name, *COLUMNS[name]} for name in ("id", "text"))
_TRUTHS = ("gold", "label", *COLUMNS["label"])
_ANSWERS = ("predicted", "prediction", "answer", *_TRUTHS)
_LINE = re.compile(r'"?([^\s,;|"]+)"?\s*[\s,;|]\s*"?([^"]+?)"?[\s,;|]*')
_RELATIONS = (
    "Cause-Effect Component-Whole Content-Container Entity-Destination Entity-Origin "
    "Instrument-Agency Member-Collection Message-Topic Product-Producer"
)
_SEMEVAL_LABELS = {"Other"} | {
    f"{relation}({order})" for relation in _RELATIONS.split() for order in ("e1,e2", "e2,e1")
}

_Labels = dict[str, tuple[str, str]]  # by id: where it stands, and its label
_Line = tuple[str, str, str]  # a place, an id and a label


@dataclass(frozen=True)
class Scored:
    scores: Scores
    scoring: Scoring
    unanswered: int  # of the key's ids. They count as errors
    strange_labels: list[str]  # that the key lacks
    skipped: Counter[str]  # the bad rows of a key that is a dataset


def score_files(
    key_file: Path,
    answer_file: Path,
    reading: Reading = USUAL_READING,
    negative_label: str | None = None,
) -> Scored:
    """As a grid would score them. The key may also be a dataset."""
    skipped: Counter[str] = Counter()
    key = _read_labels(key_file, reading, (*_TRUTHS, *_ANSWERS), skipped)
    answers = _read_labels(answer_file, replace(reading, columns={}), _ANSWERS, skipped)
    gold, answered = ({label for _, label in own.values()} for own in (key, answers))
    # The key that SemEval ships has no directions, and would make every answer look wrong.
    if (gold | answered) & (_SEMEVAL_LABELS - {"Other"}):
        _check_labels(key_file, key)
        _check_labels(answer_file, answers)
    spellings = {spelling_of(label): label for label in gold}
    for example_id, (where, label) in answers.items():
        if example_id not in key:
            raise InputError(
                f"{answer_file}, {where}: the id {example_id!r} is not in {key_file}. "
                "Check that the key file comes first, and that both are for the same split."
            )
        if label not in gold and (other := spellings.get(spelling_of(label))):
            raise InputError(
                f"{answer_file}, {where}: the label {label!r} is written {other!r} in {key_file}. "
                "Spell them alike."
            )
    scoring = Scoring.of(sorted(gold | answered), None, negative_label)
    predicted = [answers[example_id][1] if example_id in answers else None for example_id in key]
    scores = score([label for _, label in key.values()], predicted, scoring.negative_label)
    return Scored(scores, scoring, len(key) - len(answers), sorted(answered - gold), skipped)


def _read_labels(
    given: Path, reading: Reading, columns: tuple[str, ...], skipped: Counter[str]
) -> _Labels:
    found: _Labels = {}
    unanswered = 0
    with rereadable(given) as (path, name):
        for where, written_id, written in _lines(path, name, reading, columns, skipped):
            example_id, label = tidy_label(written_id), tidy_label(written)
            if example_id and written == "" and columns == _ANSWERS:  # as --threshold leaves it
                unanswered += 1
                continue
            if not (example_id and label):
                raise InputError(f"{name}, {where}: expected an id, a tab and a label. Add them.")
            if example_id in found:
                raise InputError(
                    f"{name}, {where}: the id {example_id!r} is also on {found[example_id][0]}. "
                    "Keep one label for each id."
                )
            found[example_id] = where, label
    if not (found or unanswered):
        raise InputError(f"{name} is empty. It needs an id, a tab and a label on each line.")
    return found


def _lines(
    path: Path, name: str, reading: Reading, columns: tuple[str, ...], skipped: Counter[str]
) -> Iterator[_Line]:
    def as_dataset() -> Iterator[_Line]:
        skipped.update((corpus := read_examples(path, reading)).bad_rows.by_split)
        return ((example.where, example.id, example.label) for example in corpus)

    is_table = is_workbook(path) or is_parquet(path)
    if path.is_dir() or is_table or reading.columns or layout_of(path, name, reading.encoding):
        return as_dataset()
    file = TextFile.open(path, reading.encoding, name)
    head, pick = next(file.chunks()), partial(_places, columns=columns)
    if reader_of(head) and not re.match(r'\s*\d+\s+"[^<\[\n]*\n', head):
        return as_dataset()
    if is_json(file, head):
        return (
            _json_lines(file, pick)
            if '"predicted"' in head or not _has_text(head)
            else as_dataset()
        )
    for separator, top in top_rows(file).items():
        for number, (_, cells) in enumerate(top, 1):
            if places := pick(cells):
                return _table_lines(file, separator, number, places)
            names = {*map(plain_name, cells)}
            if names & _TEXTS and names & {*_TRUTHS}:
                return as_dataset()
    return _bare_lines(file)


def _has_text(head: str) -> bool:
    return any(f'"{name}"' in head.lower() for name in _TEXTS)


def _places(header: list[str], columns: tuple[str, ...]) -> tuple[int, int] | None:
    """Of the id and the label."""
    names = [plain_name(name) for name in header]
    ids = [at for at, name in enumerate(names) if name in _IDS]
    labels = [names.index(name) for name in columns if name in names]
    return (ids[0], labels[0]) if ids and labels else None


def _json_lines(
    file: TextFile, pick: Callable[[list[str]], tuple[int, int] | None]
) -> Iterator[_Line]:
    for where, item in json_items(file):
        try:
            record = item()
        except InputError as error:
            raise InputError(f"{file}, {where}: {error}") from None
        if not isinstance(record, dict) or not (places := pick([*record])):
            raise InputError(f"{file}, {where}: it needs the fields id and predicted. Add them.")
        example_id, label = ([*record.values()][at] for at in places)
        yield where, str(example_id or ""), str(label or "")


def _table_lines(
    file: TextFile, separator: str, skip: int, places: tuple[int, int]
) -> Iterator[_Line]:
    for where, cells in delimited_records(file, separator, skip):
        if isinstance(cells, InputError):
            raise InputError(f"{file}, {where}: {cells}")
        if any(map(str.strip, cells)):
            example_id, label = (_unguarded("".join(cells[at : at + 1])) for at in places)
            yield where, example_id, label


def _unguarded(cell: str) -> str:
    """Without the apostrophe that recli's CSV puts before what a spreadsheet would run."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell, 1) else cell


def _bare_lines(file: TextFile) -> Iterator[_Line]:
    is_first = True
    for number, line in enumerate(file.lines(), 1):
        if not line.strip(" \t,;|\r\n"):
            continue
        fields = [field.strip().strip('"') for field in line.strip().split("\t") if field.strip()]
        if len(fields) == 1 and (match := _LINE.fullmatch(line.strip())):
            fields = list(match.groups())
        if len(fields) != 2 or (is_first and fields[1] == "confidence"):
            raise InputError(
                f"{file}, line {number}: expected an id, a tab and a label. With more columns, "
                "add a header that has id, and predicted or label."
            )
        if not (is_first and plain_name(fields[0]) in _IDS):
            yield f"line {number}", fields[0], fields[1]
        is_first = False


def _check_labels(path: Path, labels: _Labels) -> None:
    for where, label in labels.values():
        if label not in _SEMEVAL_LABELS:
            raise InputError(
                f"{path}, {where}: {label!r} is not a SemEval label. "
                "Write Other, or a relation with its direction, as Cause-Effect(e1,e2). "
                "The key with directions for SemEval's test set is TEST_FILE_FULL.TXT."
            )
