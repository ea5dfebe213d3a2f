"""One extraction from start to end, which can be stopped and resumed."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from recli.shared.datasets.annotated.document import UNTYPED
from recli.shared.datasets.annotated.passages import PAST_A_LIMIT
from recli.shared.datasets.bad_rows import skipped_note
from recli.shared.datasets.language import check_language
from recli.shared.datasets.texts import Texts
from recli.shared.errors import InputError
from recli.shared.hashing import content_key, file_digest
from recli.shared.versions import CODE
from recli.worker.extraction.extractor import Extractor
from recli.worker.extraction.finders import Finder, Listed, Tagged
from recli.worker.extraction.parts import Found, Part, batches_of
from recli.worker.hardware.heap import release_free_memory
from recli.worker.inference.classifier import Ensemble

log = logging.getLogger("recli")

_SAMPLED, _NAMED = 100, 10


def own_finder(model: Ensemble) -> Finder:
    if not model.has_tagger:
        raise InputError(
            "This model has no tagger to find entities with, since only an annotated corpus trains "
            "one. Give --entities a list of names, or a spaCy pipeline such as en_core_web_sm."
        )
    return Tagged(model.tagger)


class Extraction:
    def __init__(
        self,
        model: Ensemble,
        texts: Texts,
        finder: Finder | None,
        threshold: float | None,
        any_language: bool,
        window: int | None = None,
    ) -> None:
        """Without a `finder` or a tagger, it takes an annotated corpus's own entities."""
        self.model, self.texts, self.threshold = model, texts, threshold
        self.takes_given = not finder and not model.has_tagger and texts.are_annotated
        if self.takes_given:
            (finder := Finder()).has_ids = any(e.id for own in texts for e in own.entities)
        self.finder = finder or own_finder(model)
        self.extractor = Extractor(model, self.finder, threshold, window)
        if not (any_language or model.manifest.any_language):
            sample = [own.text[:1000] for own in islice(texts, _SAMPLED) if own.text.strip()]
            check_language(sample, model.manifest.parser.language, "this model")
        self.counts, self._types = Counter[str](), Counter[str]()

    def batches(self) -> Iterator[list[Part]]:
        documents = (own if self.takes_given else replace(own, entities=()) for own in self.texts)
        return batches_of(documents, self.extractor.window)

    def _extract(self, batch: list[Part]) -> list[Found]:
        found = self.extractor.extract(batch)
        release_free_memory()
        return found

    def here(self, journal: Path | None = None) -> Iterator[Found]:
        """In this process. What a `journal` has of the same work is not done again."""
        if journal is None:
            yield from (own for batch in self.batches() for own in self._extract(batch))
            return
        with journal.open("a+b") as file:
            file.seek(0)
            for batch in self.batches():
                key = content_key(self._key, [part.stored() for part in batch]).encode()
                start, line = file.tell(), file.readline()
                if line.startswith(key) and line.endswith(b"\n"):
                    found = list(map(Found.from_stored, json.loads(line[len(key) :])))
                    self.counts["resumed"] += sum(len(own.text) for own in found)
                else:
                    found = self._extract(batch)
                    file.truncate(start)
                    file.write(key + json.dumps(found).encode() + b"\n")
                    file.flush()
                yield from found

    def watched(
        self, parts: Iterable[Found], show: Callable[[Counter[str]], None]
    ) -> Iterator[Found]:
        for part in parts:
            for start, _ in part.past_a_limit:
                self.counts["past a limit"] += 1
                log.warning(
                    "Warning: the sentence at character %d of %s has %s, which is the limit. "
                    "Its pairs are left out; break it up.",
                    *(start, part.document, PAST_A_LIMIT),
                )
            self.counts.update(characters=len(part.text), documents=part.is_last)
            self.counts.update(entities=len(part.entities), triples=len(part.triples))
            self._types.update(entity.type for entity in part.entities)
            yield part
            show(self.counts)

    def notes(self) -> Iterator[str]:
        counts, known = self.counts, self.extractor.types
        yield from skipped_note(self.texts.bad_rows.by_split)
        yield (
            f"Found {counts['triples']:,} triple(s) among {counts['entities']:,} entities in "
            f"{counts['documents']:,} document(s)."
            + " The entities are the corpus's own." * self.takes_given
            + f" {counts['past a limit']:,} sentence(s) were past the limit."
            * bool(counts["past a limit"])
        )
        strange = [
            name for name, _ in self._types.most_common() if not self.extractor.known_type(name)
        ]
        if known and strange:
            named = ", ".join(strange[:_NAMED])
            lack = "have no type" if strange == [UNTYPED] else f"have types that it lacks ({named})"
            yield (
                f"The model has learnt from types, and {sum(self._types[n] for n in strange):,} "
                f"entities {lack}. It does better with its own: {', '.join(known[: 3 * _NAMED])}."
            )
        if imported := [n for n, own in self.model.semantic.items() if own.method == "import"]:
            yield f"New sentences have no {imported[0]} parse, and so no such edges."

    @cached_property
    def _key(self) -> str:
        folders = [self.model.folder, *filter(None, [self.finder.folder])]
        files = [file for own in folders for file in sorted(own.rglob("*")) if file.is_file()]
        names = [own[:3] for own in self.finder.names] if isinstance(self.finder, Listed) else None
        finder = [type(self.finder).__name__, names]
        return content_key(
            CODE, list(map(file_digest, files)), finder, self.threshold, self.extractor.window
        )
