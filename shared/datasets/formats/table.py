"""A user's own table."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

from pydantic import TypeAdapter, ValidationError

from recli.shared.datasets.example import FURTHER_LABEL, OUT_OF_REACH, SPLIT_NAMES, Sentence
from recli.shared.datasets.formats.columns import OTHERS, PERHAPS_SPLIT
from recli.shared.datasets.formats.mentions import ROLES, claims_of, find_mentions
from recli.shared.datasets.identity import identity_of
from recli.shared.datasets.markers import (
    USUAL,
    Markers,
    are_tags,
    markers_in,
    settle_markers,
    unmark,
)
from recli.shared.datasets.records import BadRow, Entry, Reading, Record, Row
from recli.shared.datasets.tokens import Tokens
from recli.shared.errors import InputError

_SETTLED_BY_ROWS = 1000
_TOKENS = TypeAdapter(Tokens)


def table_entries(rows: Iterable[Row], reading: Reading) -> Iterator[Entry]:
    top, sample = list(islice(rows := iter(rows), _SETTLED_BY_ROWS)), []
    for _, values in top:
        with suppress(InputError):
            sample.append(values())
    markers = settle_markers([row.get("text", "") for row in sample], reading.markers)
    column = _split_column(sample)
    has_splits = reading.needs_labels and any(row.get(column, "").strip() for row in sample)
    table = _Table(reading, markers, column, has_splits)
    return ((where, partial(table.record, values)) for where, values in chain(top, rows))


def _split_column(sample: list[dict[str, str]]) -> str:
    for name in PERHAPS_SPLIT:
        if 2 * sum(row.get(name, "").strip().lower() in SPLIT_NAMES for row in sample) > len(
            sample
        ):
            return name
    return "split"


@dataclass(frozen=True)
class _Table:
    reading: Reading
    markers: Markers | None  # that most rows have
    split_column: str
    has_splits: bool

    def record(self, values: Callable[[], dict[str, str]]) -> Record:
        row = values()
        split = row.get(self.split_column) or row.get("split", "")
        if self.has_splits and not split.strip():
            raise InputError("the split is empty. Write train, dev or test.")
        try:
            sentence = self._sentence(row)
            if tokens := row.get("tokenised"):
                sentence = replace(sentence, tokens=_tokens(tokens, sentence))
        except InputError as error:
            raise BadRow(error, split) from None
        if any(types := _both(row, "_type")):
            sentence = replace(sentence, types=types)
        label, given_id, document = row.get("label", ""), row.get("id", ""), row.get("document", "")
        status = row.get("pair_status", "").strip()
        rest = row.get(OTHERS, ""), status * (status in (OUT_OF_REACH, FURTHER_LABEL))
        return Record(sentence, label, given_id, split, _both(row, "_id"), document, *rest)

    def _sentence(self, row: dict[str, str]) -> Sentence:
        text, mentions = row.get("text", ""), _both(row, "")
        if not text.strip():
            raise InputError("the text is missing. Give one, or remove the row.")
        is_unmarked = row.get("text_is_unmarked", "").lower() == "true"
        if is_unmarked or not (markers := self._markers_of(text, all(mentions))):
            return find_mentions(row, self.reading.mentions == "nearest")
        is_whole = False
        try:
            unmarked, *spans = unmark(text, markers, mentions)
            is_whole = are_tags(markers)
            sentence = Sentence.from_spans(unmarked, *spans)
            if any(mentions):
                _check_columns(row, sentence, unmarked)
        except InputError:
            # Offsets that fit the text as it stands show that its signs are no markers.
            if not is_whole and all(_both(row, "_start")):
                with suppress(InputError):
                    return find_mentions(row, takes_nearest=False)
            raise
        return sentence

    def _markers_of(self, text: str, has_columns: bool) -> Markers | None:
        """The file's, unless the row has others. In any file, a row may use recli's own."""
        own, lower = self.markers, text.lower()
        if own and are_tags(own) and own[0].lower() in lower:
            return own
        if all(marker in lower for marker in USUAL):
            return USUAL
        found = markers_in(text, self.reading.markers)
        if found is None or are_tags(found):
            return found
        if own and found == tuple(map(str.strip, own)):
            return own if all(marker in text for marker in own) else found
        return None if has_columns else settle_markers([text], self.reading.markers)


def _both(row: dict[str, str], suffix: str) -> tuple[str, str]:
    return row.get("subject" + suffix, "").strip(), row.get("object" + suffix, "").strip()


def _check_columns(row: dict[str, str], sentence: Sentence, unmarked: str) -> None:
    remedy = "Correct the markers or the column, or empty the column."
    for role, marked in zip(ROLES, sentence.mentions, strict=True):
        given = row.get(role, "").strip()
        if given and identity_of(given) != identity_of(marked):
            raise InputError(f"the text marks {marked!r} as the {role}, not {given!r}. {remedy}")
    for claim in claims_of(row):
        # An offset may count the markers or not, so only one that finds another place says much.
        start, name = getattr(sentence, claim.role)[0], claim.name.strip()
        if (
            abs(claim.start - start) > len(unmarked) - len(sentence.text)
            and sentence.text.startswith(name, claim.start)
            and not row["text"].startswith(name, claim.start)
        ):
            raise InputError(
                f"the text marks the {claim.role} at {start}, not at {claim.start}. {remedy}"
            )


def _tokens(written: str, sentence: Sentence) -> Tokens:
    with suppress(ValidationError):
        tokens = _TOKENS.validate_json(written).checked()
        bounds = {at for start in tokens.starts() for at in (start, start - 1)}
        if " ".join(tokens.words) == sentence.text and bounds >= {
            *sentence.subject,
            *sentence.object,
        }:
            return tokens
    raise InputError("its tokenised field does not fit its text and entities. Remove that field.")
