"""Tokens in the forms that semantic parsers read."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple


class Word(NamedTuple):
    form: str
    lemma: str
    pos: str
    ner: str


Words = Sequence[Word]


def _table(comment: str, rows: Iterable[Sequence[str]]) -> str:
    lines = ("\t".join([str(number), *row]) for number, row in enumerate(rows, 1))
    return "\n".join([comment, *lines, "", ""])


def _text(number: int, words: Words) -> str:
    return " ".join(word.form for word in words) + "\n"


def _sdp(number: int, words: Words) -> str:
    header = "#SDP 2015\n" if number == 1 else ""
    # The format's ids have eight digits and start with 2.
    return _table(f"{header}#{20_000_000 + number}", (word[:3] for word in words))


def _amconll(number: int, words: Words) -> str:
    """The models for DM, PAS and PSD expect an artificial root as the last word."""
    rows = (
        [word.form, "_", word.lemma, word.pos, word.ner, "_", "_", "_", "0", "_", "false"]
        for word in [*words, Word(*["ART-ROOT"] * 4)]
    )
    return _table(f"#id:#{20_000_000 + number}", rows)


def _conllu(number: int, words: Words) -> str:
    comment = f"# sent_id = {number}\n# text = {_text(number, words).rstrip()}"
    return _table(comment, ([word.form, word.lemma, "_", word.pos, *"_____"] for word in words))


def _mrp(number: int, words: Words) -> str:
    return json.dumps({"id": str(number), "input": _text(number, words).rstrip()}) + "\n"


WRITERS: dict[str, Callable[[int, Words], str]] = {
    "text": _text,
    "sdp": _sdp,
    "amconll": _amconll,
    "conllu": _conllu,
    "mrp": _mrp,
}


def write_sentences(sentences: Iterable[Words], form: str) -> Iterator[str]:
    for number, words in enumerate(sentences, 1):
        # White space separates words or columns in every one of these formats.
        plain = [Word(*("".join(value.split()) or "_" for value in word)) for word in words]
        yield WRITERS[form](number, plain)
