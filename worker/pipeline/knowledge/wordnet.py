"""WordNet as a knowledge graph, and the synsets of a dataset's mentions."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import nltk
from nltk.corpus.reader.wordnet import WordNetCorpusReader

from recli.shared.downloads.wordnet import WORDNET, installed_wordnet
from recli.shared.errors import InputError
from recli.shared.knowledge.delimited import Triple
from recli.shared.site import Site
from recli.worker.inputs.parses import Parses

# Each of the others is the inverse of one of these.
_SYNSET_POINTERS = (
    *("hypernyms", "instance_hypernyms", "member_holonyms", "part_holonyms", "substance_holonyms"),
    *("attributes", "entailments", "causes", "also_sees", "verb_groups", "similar_tos"),
    *("topic_domains", "region_domains", "usage_domains"),
)
_WORD_POINTERS = ("antonyms", "pertainyms", "derivationally_related_forms")
_PARTS_OF_SPEECH = {"N": "n", "V": "v", "J": "a", "R": "r"}  # by a Penn tag's first letter
_LEXICOGRAPHER_FILES = 45


class _Reader(WordNetCorpusReader):
    """Needs neither `lexnames` nor the sense index, which Debian's wordnet-base lacks."""

    def __init__(self, place: Path) -> None:
        self.place = place
        with _readable(place), warnings.catch_warnings(action="ignore"):  # about other languages
            super().__init__(str(place) if place.is_dir() else f"{place}/wordnet/", None)

    def open(self, file: str) -> Any:
        if file == "lexnames":
            return io.StringIO("".join(f"{n} file{n} 0\n" for n in range(_LEXICOGRAPHER_FILES)))
        with _readable(self.place):
            return super().open(file)

    def map_wn(self, version: str = "") -> None:
        """Only other languages need the map to another version."""


@contextmanager
def _readable(place: Path) -> Iterator[None]:
    """NLTK reads nothing outside its search path."""
    nltk.data.path.append(folder := str(place if place.is_dir() else place.parent))
    try:
        yield
    finally:
        nltk.data.path.remove(folder)


def open_wordnet(site: Site) -> WordNetCorpusReader:
    reader = _Reader(place := installed_wordnet() or WORDNET.fetch(site))
    if (version := reader.get_version()) != "3.0":
        raise InputError(f"{place} is WordNet {version}. Set WNSEARCHDIR to a copy of 3.0.")
    return reader


def wordnet_triples(wordnet: WordNetCorpusReader) -> Iterator[Triple]:
    for synset in wordnet.all_synsets():
        for pointer in _SYNSET_POINTERS:
            yield from ((synset.name(), pointer, t.name()) for t in getattr(synset, pointer)())
        for pointer in _WORD_POINTERS:
            targets = (target for word in synset.lemmas() for target in getattr(word, pointer)())
            yield from ((synset.name(), pointer, target.synset().name()) for target in targets)


def synset_names(wordnet: WordNetCorpusReader, parses: Parses) -> list[str]:
    """Each subject's and object's: the whole mention's most frequent sense, else its head's."""

    @cache
    def first_sense(words: str, tag: str) -> str:
        key = words.lower().replace(" - ", "-").replace(" ", "_")
        senses = wordnet.synsets(key, _PARTS_OF_SPEECH.get(tag, "n")) or wordnet.synsets(key)
        return senses[0].name() if senses else ""

    heads = parses.entity_tokens().ravel().tolist()
    return [
        first_sense(" ".join(parses.words[start:end]), parses.pos[head][:1])
        or first_sense(parses.lemmas[head], parses.pos[head][:1])
        for (start, end), head in zip(parses.spans.reshape(-1, 2).tolist(), heads, strict=True)
    ]
