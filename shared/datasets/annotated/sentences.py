"""Where a document's sentences are. In doubt it does not cut, since a cut can lose a relation."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import regex
import sentencex

from recli.shared.datasets.annotated.document import Document, Entity
from recli.shared.datasets.example import Span, trimmed
from recli.shared.datasets.language import language_of

LONGEST_SENTENCE = 2000  # characters. A longer one is cut at a space
_BLOCK = 8000  # sentencex takes time that is quadratic in a paragraph's length
_WIDEST_WRAP, _FULL_LINE = 200, 0.6
_PROSE_LINES = 8  # to a sentence at most. With fewer full stops, it is a list
_PARAGRAPH_END = re.compile(r"\n[^\S\n]*\n\s*|\r\r\s*|[\f\u2029]\s*")
_LINE = re.compile(r"[^\r\n]+")
_SENTENCE_ENDS = regex.compile(r"\p{Sentence_Terminal}\p{P}{0,3}(?!\S)|[。！？]").findall  # noqa: RUF001
_AFTER_A_STOP = re.compile(r"(?<=[.!?] )[a-z]")
_GOES_ON = regex.compile(r"\s*([\p{Ll},;:)\]]|'s\b)").match
_ABBREVIATION = regex.compile(r"(?<![\w°])((\p{Lu}\.)+|M[sx]\.)\s*$").search


def sentences_of(document: Document) -> list[Span]:
    """Those that its format gives, or else those of its text. None cuts one of its entities."""
    text, given = document.text, document.sentences
    found = split_sentences(text) if given is None else _trimmed(text, given)
    return keeping_whole(found, document.entities)


def split_sentences(text: str) -> list[Span]:
    language, cuts = language_of(text[:LONGEST_SENTENCE]), [0]
    for start, end in _stretches(text):
        for cut in (*_boundaries(text, start, end, language), end):
            while cut - cuts[-1] > LONGEST_SENTENCE:
                last = cuts[-1] + LONGEST_SENTENCE
                cuts.append(text.rfind(" ", last - LONGEST_SENTENCE // 2, last) + 1 or last)
            cuts.append(cut)
    return _trimmed(text, pairwise(cuts))


def keeping_whole(sentences: Sequence[Span], entities: Iterable[Entity]) -> list[Span]:
    """Joins the sentences that an entity runs across."""
    starts, joined = [start for start, _ in sentences], set[int]()
    for entity in entities:
        joined.update(
            range(bisect_right(starts, entity.start), bisect_right(starts, entity.end - 1))
        )
    whole: list[Span] = []
    for number, (start, end) in enumerate(sentences):
        whole.append((whole.pop()[0] if number in joined else start, end))
    return whole


def _trimmed(text: str, spans: Iterable[Span]) -> list[Span]:
    return [(start, end) for start, end in (trimmed(text, span) for span in spans) if start < end]


def _stretches(text: str) -> Iterator[Span]:
    """Paragraphs, and lines that have ended for another reason than that they were full."""
    cuts = [0, *(found.end() for found in _PARAGRAPH_END.finditer(text)), len(text)]
    for start, end in pairwise(cuts):
        lines = [line.span() for line in _LINE.finditer(text, start, end)]
        widest = max((last - first for first, last in lines), default=0)
        is_prose = _PROSE_LINES * len(_SENTENCE_ENDS(text, start, end)) >= len(lines)
        for (first, last), (following, _) in pairwise(lines):
            is_full = _FULL_LINE * widest <= last - first and widest <= _WIDEST_WRAP
            if not (is_prose and (is_full or _GOES_ON(text, following))):
                yield start, following
                start = following
        yield start, end


def _boundaries(text: str, start: int, end: int, language: str) -> Iterator[int]:
    while start < end:
        block = re.sub(r"\s", " ", text[start : min(start + _BLOCK, end)])
        if block.islower():  # then a small letter is no sign that a sentence goes on
            block = _AFTER_A_STOP.sub(lambda found: found[0].upper(), block)
        found = sentencex.get_sentence_boundaries(language, block)
        cuts = [own["start_index"] for own in found[1:]]
        for cut in cuts:
            if not (_GOES_ON(block, cut) or _ABBREVIATION(block[max(cut - 12, 0) : cut])):
                yield start + cut
        is_last = start + _BLOCK >= end
        start += cuts[-1] if cuts and cuts[-1] and not is_last else _BLOCK
