"""A model's answers to several requests at once. A bad request spoils no other."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from recli.shared.datasets.annotated.document import Document
from recli.shared.datasets.corpus import Corpus
from recli.shared.datasets.example import as_text
from recli.shared.datasets.records import Reading
from recli.shared.datasets.unlabelled import examples_to_predict
from recli.shared.errors import InputError
from recli.worker.extraction.extractor import Extractor
from recli.worker.extraction.finders import Finder
from recli.worker.extraction.parts import Found
from recli.worker.extraction.run import own_finder
from recli.worker.inference.classifier import Ensemble
from recli.worker.inference.predicting import Prediction, check_ids
from recli.worker.pipeline.knowledge.new_pairs import Edits

Request = Sequence[Any]  # its texts


class Service:
    def __init__(self, model: Ensemble, finder: Finder | None, threshold: float | None) -> None:
        self._model = model
        self._extractor, self.why_no_extraction = None, ""
        try:
            self._extractor = Extractor(model, finder or own_finder(model), threshold)
        except InputError as error:
            if finder:
                raise
            self.why_no_extraction = f"This server only predicts. {error}"

    def warm_up(self) -> None:
        """Loads what the first request would wait for."""
        subject, object = next(iter(self._model.manifest.joined_types or ()), ("", ""))
        types = {"subject_type": subject, "object_type": object}
        self.predict([[{"text": "<e1>a</e1> <e2>b</e2>", "subject_id": "a", **types}]])

    def predict(self, requests: Sequence[Request]) -> list[list[dict[str, Any]] | InputError]:
        return _apart_if_need_be(self._predict, requests)

    def extract(self, requests: Sequence[Request]) -> list[list[Found] | InputError]:
        return _apart_if_need_be(self._extract, requests)

    def _predict(self, requests: Sequence[Request]) -> list[list[dict[str, Any]]]:
        together, sizes = Corpus(), []
        for texts in requests:
            examples = examples_to_predict(list(texts), Reading(), (), ()) if texts else Corpus()
            if examples:
                check_ids(self._model, examples)  # another request's would hide their lack
            for example in examples:
                together.add(replace(example, label="", status=""))
            sizes.append(len(examples))
        rows: Iterator[dict[str, Any]] = iter(())
        if together:
            rows = Prediction(self._model, together, Edits(), any_language=True).rows(False, 0, 1)
        return [list(islice(rows, size)) for size in sizes]

    def _extract(self, requests: Sequence[Request]) -> list[list[Found]]:
        if not (extractor := self._extractor):
            raise InputError(self.why_no_extraction)
        documents = (
            Document(f"row-{number}", as_text(text))
            for texts in requests
            for number, text in enumerate(texts, 1)
        )
        found = extractor.whole(documents)
        return [list(islice(found, len(texts))) for texts in requests]


def _apart_if_need_be[T](
    answer: Callable[[Sequence[Request]], list[T]], requests: Sequence[Request]
) -> list[T | InputError]:
    try:
        return [*answer(requests)]
    except InputError as error:
        if len(requests) == 1:
            return [error]
        half = len(requests) // 2
        halves = requests[:half], requests[half:]
        return [own for some in halves for own in _apart_if_need_be(answer, some)]
