"""Placing a parser's words in a dataset's sentences, by their characters.

A place counts a sentence's characters without its white space, so it holds for any tokenisation.
"""

import difflib
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate

from recli.shared.datasets.example import Sentence
from recli.shared.datasets.tokens import plain_word
from recli.shared.errors import InputError
from recli.shared.semantics.parsed import Parsed

PlacedEdge = tuple[int, int, int, int, str]  # the source's and the target's start and end, a label

_SHOWN = 3


@dataclass
class Alignment:
    edges: dict[str, list[PlacedEdge]] = field(default_factory=dict)  # by `Sentence.letters`
    unparsed: list[str] = field(default_factory=list)  # the texts that have no parse
    unmatched: list[Parsed] = field(default_factory=list)  # parses of no text in the dataset
    absent: list[str] = field(default_factory=list)  # the texts that the files do not mention

    def refuse_misfits(self) -> None:
        """A parse without a sentence, beside a sentence without a parse, is likely that one's."""
        if not (self.unmatched and self.absent):
            return
        lines = [self._describe(parsed) for parsed in self.unmatched[:_SHOWN]]
        if (more := len(self.unmatched) - _SHOWN) > 0:
            lines.append(f"and {more:,} more.")
        raise InputError(
            "\n".join(lines) + "\nParse the output of `recli parses export`, or add "
            "--skip-unaligned to keep such sentences without a parse."
        )

    def _describe(self, parsed: Parsed) -> str:
        text, words = " ".join(parsed.words), set(parsed.words)
        nearest = max(self.absent, key=lambda other: len(words.intersection(other.split())))
        return (
            f"{parsed.where} has the letters of no sentence in the dataset.\n"
            f"  It reads:    {text[:200]}\n  The nearest: {nearest[:200]}"
        )


def align(parses: Iterable[Parsed], sentences: Iterable[Sentence]) -> Alignment:
    """Letters and digits must agree. Case, accents and punctuation may differ."""
    exact: dict[str, Parsed] = {}
    loose: dict[str, list[Parsed]] = {}
    for parsed in sorted(parses, key=lambda parsed: parsed.edges is None):
        letters = "".join(form for form, _ in _surface(parsed))
        exact.setdefault(letters, parsed)
        loose.setdefault(_loose(letters), []).append(parsed)

    result, used = Alignment(), set()
    for letters, text in {sentence.letters: sentence.text for sentence in sentences}.items():
        used.add(key := _loose(letters))
        found = exact.get(letters) or next(iter(loose.get(key, ())), None)
        if found is None:
            result.absent.append(text)
        if found is None or found.edges is None:
            result.unparsed.append(text)
        else:
            result.edges[letters] = _placed_edges(found, letters)
    result.unmatched = [group[0] for key, group in loose.items() if key not in used]
    return result


def _surface(parsed: Parsed) -> list[tuple[str, range]]:
    tokens = parsed.surface or [(word, range(n, n + 1)) for n, word in enumerate(parsed.words)]
    return [("".join(plain_word(form).split()), words) for form, words in tokens]


def _loose(letters: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", letters).casefold()))


def _placed_edges(parsed: Parsed, letters: str) -> list[PlacedEdge]:
    forms, words_of = zip(*_surface(parsed), strict=True)
    ranges = _matching_ranges("".join(forms), letters)
    places: dict[int, tuple[int, int]] = {}
    for form, words, end in zip(forms, words_of, accumulate(map(len, forms)), strict=True):
        places |= dict.fromkeys(words, (ranges[end - len(form)][0], ranges[end - 1][1]))
    edges = [(*places[one], *places[other], label) for one, other, label in parsed.edges or ()]
    # A mark that only the parser has, such as a second full stop, has no place and no edges.
    return [edge for edge in edges if edge[0] < edge[1] and edge[2] < edge[3]]


def _matching_ranges(theirs: str, ours: str) -> list[tuple[int, int]]:
    """For each of their characters, the range of ours that it stands for."""
    if theirs == ours:
        return [(at, at + 1) for at in range(len(ours))]
    one, other = ([_loose(character) or character for character in text] for text in (theirs, ours))
    ranges: list[tuple[int, int]] = []
    for _, begin, stop, start, end in difflib.SequenceMatcher(
        None, one, other, autojunk=False
    ).get_opcodes():
        one_to_one = stop - begin == end - start
        ranges += [
            (start + n, start + n + 1) if one_to_one else (start, end) for n in range(stop - begin)
        ]
    return ranges
