"""`load` and `Model`: an exported model, ready to label new examples."""

import os
from collections.abc import Mapping, Sequence, Sized
from functools import cached_property
from typing import TYPE_CHECKING, Any

from recli._session import AnyPath, Session, frame_of, path_of
from recli.shared.registry import installed
from recli.shared.site import Site

if TYPE_CHECKING:
    import pandas as pd

    from recli.worker.inference.classifier import Classifier
    from recli.worker.inference.predicting import Prediction

Facts = Sequence[Sequence[str]]


def load(folder: AnyPath, *, cache: AnyPath | None = None, quiet: bool = False) -> "Model":
    """Open a folder that `Grid.export` wrote. It needs no database.

    Its parser and encoder are downloaded into `cache`, or else into RECLI_CACHE.

    >>> recli.load("model")
    <recli.Model gnn on syn, with 7 labels>
    """
    model = Model(folder, cache, quiet)
    model._classifier  # noqa: B018  # so that a wrong folder is refused now
    return model


class Model:
    """Get one from `recli.load`. Its parser and encoder load on first use, and then stay."""

    def __init__(self, folder: AnyPath, cache: AnyPath | None = None, quiet: bool = False) -> None:
        site = Site.from_environment(**{"cache": cache} if cache else {})
        self._folder, self._session = path_of(folder), Session(site, quiet)

    def __repr__(self) -> str:
        own = self._classifier.manifest
        return f"<recli.Model {own.model} on {own.graph}, with {len(own.labels)} labels>"

    @property
    def labels(self) -> list[str]:
        return list(self._classifier.manifest.labels)

    def predict(
        self,
        examples: Any,
        *,
        explain: bool = False,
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

        >>> model = recli.load("model")
        >>> model.predict(["<e1>Ada Byron</e1> was born in <e2>London</e2>."])[["id", "predicted"]]
              id predicted
        0  row-1   born_in
        """
        from recli.shared.datasets.memory import row_number

        columns = ["id", "predicted", "confidence", *["explanation"] * explain]
        if not isinstance(examples, str) and isinstance(examples, Sized) and not len(examples):
            return frame_of([], columns)
        with self._session.working():
            facts = kg_source, add_facts, remove_facts
            prediction = self._prediction(examples, ids, types, facts, parses, reading)
            frame = frame_of(prediction.rows(explain))
            frame.attrs["notes"] = list(prediction.notes())
        if not isinstance(examples, str | os.PathLike | Mapping):  # rows may have been skipped
            places = list(map(row_number, prediction.examples))
            frame.index = examples.index[places] if hasattr(examples, "iloc") else places
        self._session.say(*frame.attrs["notes"])
        return frame

    @cached_property
    def _classifier(self) -> "Classifier":
        with self._session.working():
            from recli.worker.inference.classifier import Classifier

            installed.cache_clear()
            return Classifier(self._folder, self._session.site)

    def _prediction(
        self,
        given: Any,
        ids: Sequence[str],
        types: Sequence[str],
        facts: tuple[AnyPath | None, Facts, Facts],
        parses: Sequence[AnyPath],
        reading: dict[str, Any],
    ) -> "Prediction":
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
        prediction = Prediction(self._classifier, examples, edits, spec.any_language)
        if parses:
            prediction.add_parses([*map(path_of, parses)], spec.encoding)
        if spec.sample:
            session.say("--sample is of the examples to train on. All rows are predicted.")
        return prediction
