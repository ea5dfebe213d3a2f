"""`load` and `Model`: an exported model, ready to label new examples and to read new documents."""

import os
from collections.abc import Iterator, Mapping, Sequence, Sized
from contextlib import ExitStack
from functools import cached_property
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recli._session import AnyPath, Session, frame_of, path_of
from recli.shared.errors import InputError
from recli.shared.registry import installed
from recli.shared.site import Site

if TYPE_CHECKING:
    import pandas as pd

    from recli.worker.extraction.finders import Finder
    from recli.worker.extraction.parts import Found
    from recli.worker.extraction.run import Extraction
    from recli.worker.extraction.service import Service
    from recli.worker.inference.classifier import Ensemble
    from recli.worker.inference.predicting import Prediction

Facts = Sequence[Sequence[str]]


def load(folder: AnyPath, *, cache: AnyPath | None = None, quiet: bool = False) -> Model:
    """Open a folder that `Grid.export` wrote. It needs no database.

    Its parser and encoder are downloaded into `cache`, or else into RECLI_CACHE.

    >>> recli.load("model")
    <recli.Model gnn on syn, with 7 labels>
    """
    model = Model(folder, cache, quiet)
    model._ensemble  # noqa: B018  # so that a wrong folder is refused now
    return model


def check_choices(threshold: Any, top: Any) -> None:
    if not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
        raise InputError(f"threshold cannot be {threshold!r}. Give a confidence from 0 to 1.")
    if not (isinstance(top, Integral) and int(top) >= 1):
        raise InputError(f"top cannot be {top!r}. Give a whole number from 1.")


def _carry_types(given: pd.DataFrame, result: pd.DataFrame, carried: list[str]) -> None:
    """The result's last columns have been read as JSON, which has no dates or categories."""
    columns = {str(column).strip(): column for column in given}
    for name, column in zip(result.columns[::-1], carried[::-1], strict=False):
        if column in columns:
            result[name] = given[columns[column]].array
        elif column == given.index.name:
            del result[name]


class Model:
    """Get one from `recli.load`. Its parser and encoder load on first use, and then stay."""

    def __init__(self, folder: AnyPath, cache: AnyPath | None = None, quiet: bool = False) -> None:
        site = Site.from_environment(**{"cache": cache} if cache else {})
        self._folder, self._session = path_of(folder), Session(site, quiet)

    def __repr__(self) -> str:
        own, members = self._ensemble.manifest, len(self._ensemble.members)
        what = f"ensemble of {members}" if members > 1 else f"{own.model} on {own.graph}"
        return f"<recli.Model {what}, with {len(own.labels)} labels>"

    @property
    def labels(self) -> list[str]:
        return list(self._ensemble.manifest.labels)

    def predict(
        self,
        examples: Any,
        *,
        explain: bool = False,
        threshold: float | None = None,
        top: int = 1,
        ids: Sequence[str] = (),
        types: Sequence[str] = (),
        kg_source: AnyPath | None = None,
        add_facts: Facts = (),
        remove_facts: Facts = (),
        parses: Sequence[AnyPath] = (),
        **reading: Any,
    ) -> "pd.DataFrame":
        """A row for each example: `id`, `predicted` and `confidence`, and `gold` if it has labels.

        `examples` is one marked sentence, a list of them, or any kind of dataset. Given a
        DataFrame, the result has its index. `ids` and `types` are for one sentence's two entities.
        A fact is a head, a property and a tail. `reading` takes the keys for reading a dataset.

        Below `threshold`, `predicted` is missing. `top` adds `predicted_2`, `confidence_2` and so
        on. The columns that recli does not read come last.

        >>> model = recli.load("model")
        >>> model.predict(["<e1>Ada Byron</e1> was born in <e2>London</e2>."])[["id", "predicted"]]
              id predicted
        0  row-1   born_in
        """
        from recli.shared.datasets.memory import row_number

        check_choices(threshold := threshold or 0.0, top)
        columns = ["id", "predicted", "confidence", *["explanation"] * explain]
        if not isinstance(examples, str) and isinstance(examples, Sized) and not len(examples):
            return frame_of([], columns)
        with self._session.working():
            facts = kg_source, add_facts, remove_facts
            prediction = self._prediction(examples, ids, types, facts, parses, reading)
            frame = frame_of(prediction.rows(explain, threshold, top))
            frame.attrs["notes"] = list(prediction.notes())
        if not isinstance(examples, str | os.PathLike | Mapping):  # rows may have been skipped
            places = list(map(row_number, prediction.examples))
            frame.index = examples.index[places] if hasattr(examples, "iloc") else places
            if hasattr(examples, "iloc"):
                _carry_types(examples.iloc[places], frame, [*prediction.examples.other_columns])
        self._session.say(*frame.attrs["notes"])
        return frame

    def extract(
        self,
        documents: Any,
        *,
        entities: Any = None,
        threshold: float | None = None,
        merge: bool = False,
        **reading: Any,
    ) -> "pd.DataFrame":
        """A row for each triple in plain documents, with its offsets, sentence and confidence.

        `documents` is a text or a path, a list of texts or of `Path`s, or rows with `text` and
        perhaps `id`. `entities` replaces the model's tagger: a spaCy pipeline, a file of names, or
        names in memory, each perhaps a dict with `name`, `type` and `id`. `merge` gives each fact
        once, with its `count`.

        >>> model = recli.load("model")
        >>> found = model.extract("Ada Byron was born in London.", entities=["Ada Byron", "London"])
        >>> found[["subject", "predicted", "object", "object_start"]].values.tolist()[0]
        ['Ada Byron', 'born_in', 'London', 22]
        """
        if isinstance(documents, str):
            is_path = os.path.exists(os.path.expanduser(documents))
            documents = [path_of(documents) if is_path else documents]
        documents = [documents] if isinstance(documents, os.PathLike) else documents
        with self._session.working(), ExitStack() as stack:
            from recli.worker.extraction.merging import merged

            extraction = self._extraction(documents, entities, threshold, reading, stack)
            triples = (own for part in self._found(extraction) for own in part.triples)
            columns = [*extraction.extractor.columns, *["count"] * merge]
            frame = frame_of(merged(triples) if merge else triples, columns)
        frame.attrs["notes"] = list(extraction.notes())
        self._session.say(*frame.attrs["notes"])
        return frame

    def _extraction(
        self,
        given: Any,
        entities: Any,
        threshold: float | None,
        reading: dict[str, Any],
        stack: ExitStack,
    ) -> Extraction:
        from recli.shared.datasets.texts import Texts
        from recli.shared.specs.grid import reading_spec

        check_choices(0.0 if threshold is None else threshold, 1)
        spec = reading_spec(reading)
        texts = Texts(given, spec.reading, stack)
        from recli.worker.extraction.run import Extraction

        model, finder = self._ensemble, self._finder(entities, spec.encoding)
        window = spec.window if "window" in reading else None
        return Extraction(model, texts, finder, threshold, spec.any_language, window)

    def _found(
        self, extraction: Extraction, journal: Path | None = None, may_share: bool = False
    ) -> Iterator[Found]:
        """With `may_share`, a cluster does the work, if there is one and enough to do."""
        from recli.cli.views.triples import extraction_progress
        from recli.worker.extraction.cluster import is_worth_sharing, on_cluster

        session = self._session
        if may_share and session.site.broker_url and is_worth_sharing(extraction):
            from recli.grid import Grid

            parts = on_cluster(extraction, session.database, lambda own: Grid(session, own).wait())
            return extraction.watched(parts, lambda _: None)
        show = extraction_progress(session.say, extraction.texts.characters)
        return extraction.watched(extraction.here(journal), show)

    def _service(self, entities: Any, threshold: float | None) -> Service:
        from recli.worker.extraction.service import Service

        return Service(self._ensemble, self._finder(entities, None), threshold)

    def _finder(self, entities: Any, encoding: str | None) -> Finder | None:
        from recli.worker.extraction.finders import finder_for

        return None if entities is None else finder_for(entities, self._session.site, encoding)

    @cached_property
    def _ensemble(self) -> Ensemble:
        with self._session.working():
            from recli.worker.inference.classifier import Ensemble

            installed.cache_clear()
            return Ensemble(self._folder, self._session.site)

    def _prediction(
        self,
        given: Any,
        ids: Sequence[str],
        types: Sequence[str],
        facts: tuple[AnyPath | None, Facts, Facts],
        parses: Sequence[AnyPath],
        reading: dict[str, Any],
    ) -> Prediction:
        """The input is checked first, because loading torch takes seconds."""
        from recli.cli.views.progress import import_progress
        from recli.orchestrator.sources.kg_import import open_knowledge
        from recli.shared.datasets.unlabelled import examples_to_predict
        from recli.shared.specs.grid import reading_spec

        spec, session = reading_spec(reading), self._session
        examples = examples_to_predict(given, spec.reading, ids, types)
        from recli.worker.inference.predicting import Prediction
        from recli.worker.pipeline.knowledge.new_pairs import Edits

        (source, added, removed), show = facts, import_progress(session.say)
        more = (
            open_knowledge(os.fspath(source), session.site, show, spec.encoding) if source else None
        )
        edits = Edits.of(more, added, removed)
        prediction = Prediction(self._ensemble, examples, edits, spec.any_language)
        if parses:
            prediction.add_parses([*map(path_of, parses)], spec.encoding)
        if spec.sample:
            session.say("--sample is of the examples to train on. All rows are predicted.")
        return prediction
