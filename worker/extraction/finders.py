"""The ways to find a document's entities."""

import importlib.metadata
import os
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import spacy

from recli.shared.datasets.annotated.document import UNTYPED, Document, Entity
from recli.shared.datasets.example import Span, trimmed
from recli.shared.datasets.formats.offsets import cuts_word
from recli.shared.datasets.name_lists import Named, read_names
from recli.shared.downloads.parsers import PUBLISHED_NAME, fetch_parser, resolve_parser
from recli.shared.errors import InputError
from recli.shared.knowledge.names import canonical_name
from recli.shared.site import Site
from recli.worker.pipeline.tagging import Tagger
from recli.worker.pipeline.tokens import token_spans, words_at

_Key = tuple[str, ...]
_WITH_IDS = ("entity_linker", "entity_ruler", "future_entity_ruler", "span_ruler")


class Finder:
    """It takes the entities that the documents have."""

    has_ids = False
    folder: Path | None = None  # that it has loaded

    def find(self, documents: Sequence[Document]) -> list[list[Entity]]:
        return [list(document.entities) for document in documents]


class Tagged(Finder):
    def __init__(self, tagger: Tagger) -> None:
        self._tagger = tagger

    def find(self, documents: Sequence[Document]) -> list[list[Entity]]:
        return self._tagger.find_in(documents, self._tagger.tokenise(documents))


class Listed(Finder):
    """Whole words, the longest name first. A name in small letters matches in any case."""

    def __init__(self, names: Sequence[Named]) -> None:
        self.names, self.has_ids = names, any(own.id for own in names)
        self._named: dict[_Key, Named] = {}
        for own in names:
            key = _words(own.name, token_spans(own.name, (0, len(own.name))))
            if (first := self._named.setdefault(key, own))[1:3] != own[1:3]:
                raise InputError(
                    f"{own.where}: {own.name!r} has another type or id in {first.where}. "
                    "Keep one, since recli cannot tell which is meant."
                )
        self._beginnings = {_lower(key[:size]) for key in self._named for size in range(len(key))}

    def find(self, documents: Sequence[Document]) -> list[list[Entity]]:
        return [list(self._in(document.text)) for document in documents]

    def _in(self, text: str) -> Iterator[Entity]:
        words, first = _words(text, spans := token_spans(text, (0, len(text)))), 0
        while first < len(words):
            end, after, longest = first, first + 1, None
            while end < len(words) and _lower(words[first:end]) in self._beginnings:
                key, span = words[first : (end := end + 1)], (spans[first][0], spans[end - 1][1])
                named = self._named.get(key) or self._named.get(_lower(key))
                if named and not cuts_word(text, span):
                    after, longest = end, Entity(*span, named.type or UNTYPED, named.id)
            yield from [longest] if longest else []
            first = after


def _words(text: str, spans: list[Span]) -> _Key:
    words = words_at(text, spans).words if spans else ()
    return tuple(word.replace("\u2019", "'") for word in words)


def _lower(words: _Key) -> _Key:
    return tuple(map(str.lower, words))


class Spacy(Finder):
    def __init__(self, model: str | Path) -> None:
        self._pipeline = _load(model)
        self.folder = self._pipeline.path
        about = list(map(self._pipeline.get_pipe_meta, self._pipeline.pipe_names))
        if not any("doc.ents" in own.assigns or own.factory == "span_ruler" for own in about):
            raise InputError(f"The spaCy pipeline {model} finds no entities. Name one that does.")
        self.has_ids = any(own.factory in _WITH_IDS for own in about)

    def find(self, documents: Sequence[Document]) -> list[list[Entity]]:
        texts = [document.text for document in documents]
        return [
            [_entity(text, span) for span in doc.ents if span.text.strip()]
            for text, doc in zip(texts, self._pipeline.pipe(texts), strict=True)
        ]


@cache
def _load(model: str | Path) -> Any:
    try:
        return spacy.load(model)
    except (ImportError, OSError, ValueError) as error:
        raise InputError(
            f"--entities {model} is no spaCy pipeline that loads: {str(error).strip()}"
        ) from error


def _entity(text: str, span: Any) -> Entity:
    own = span.kb_id_ if span.kb_id_ not in ("", "NIL") else span.id_
    return Entity(
        *trimmed(text, (span.start_char, span.end_char)), span.label_, canonical_name(own)
    )


def finder_for(given: object, site: Site, encoding: str | None = None) -> Finder:
    """`given` is what --entities says, or names in memory."""
    if not isinstance(given, str | os.PathLike):
        return Listed(read_names(given, None))
    if (path := Path(given).expanduser()).exists():
        return Spacy(path.resolve()) if path.is_dir() else Listed(read_names(path, encoding))
    if importlib.metadata.entry_points(group="spacy_models", name=str(given)):
        return Spacy(str(given))
    if PUBLISHED_NAME.fullmatch(str(given).lower()):
        return Spacy(fetch_parser(resolve_parser(str(given)), site))
    raise InputError(
        f"--entities {given} is neither a file of names nor a spaCy pipeline, such as "
        "en_core_web_sm. Check the path."
    )
