"""`--preset best`: what to try for the best model, by the data and the workers at hand."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from recli.orchestrator.planning.estimates import Workforce
from recli.shared.datasets.corpus import Corpus
from recli.shared.datasets.dataset import Dataset
from recli.shared.datasets.language import foreign_to, sample_of
from recli.shared.names import Axes
from recli.shared.specs.grid import GridSpec

PATIENCE_SECONDS = 8 * 3600  # a night
FEW_TEST_EXAMPLES = 300  # with fewer, the winner changes with the split
_FOLDS, _FEWEST_SENTENCES, _TEST_SHARE = 5, 50, 0.15

# The base-size encoders, best first, and then a quicker one.
_ENGLISH = (["FacebookAI/roberta-base", "bert"], "distilbert/distilbert-base-uncased")
_MULTILINGUAL = (
    ["FacebookAI/xlm-roberta-base", "google-bert/bert-base-multilingual-cased"],
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
)


@dataclass(frozen=True)
class Pick:
    spec: GridSpec
    reasons: list[str]
    is_thrifty: bool = False  # a trained encoder gets no sentence graph

    def has(self, axes: Axes) -> bool:
        return not (self.is_thrifty and axes.model == "finetune" and axes.graph != "none")


def best_folds(corpus: Corpus) -> int | None:
    is_small = _TEST_SHARE * len(corpus) < FEW_TEST_EXAMPLES
    can_fold = not corpus.given_split.sizes and len({*corpus.sentence_keys}) >= _FEWEST_SENTENCES
    return _FOLDS if is_small and can_fold else None


def picks(spec: GridSpec, dataset: Dataset, workforce: Workforce) -> Iterator[Pick]:
    """From the most thorough to the quickest. What the user has given stays."""
    foreign = foreign_to("en", sample_of(dataset.examples))
    encoders, quick = _MULTILINGUAL if foreign else _ENGLISH
    reasons = [f"encoders for {'many languages' if foreign else 'English'}"] * (not spec.features)
    usual: dict[str, Any] = {"models": ["finetune", "gnn", "bow"], "graphs": ["none", "syn"]}
    if foreign and foreign.parser and not spec.parser:
        usual["parser"] = foreign.parser
        reasons.append(f"a parser for '{foreign.language}'")
    if dataset.split.folds and not spec.folds:
        reasons.append("folds, because one test split of so few examples would say little")
    ladder = [
        (encoders, 4, 3, False, "a search, and a graph on each trained encoder"),
        (encoders, 0, 3, False, "a graph on each trained encoder, and no search"),
        (encoders[:1], 0, 3, True, "one encoder, and no search"),
        (encoders[:1], 0, 2, True, "one encoder, two seeds and no search"),
        ([quick], 0, 2, True, "a small encoder, two seeds and no search"),
        ([quick], 0, 1, True, "a small encoder, one seed and no search"),
    ]
    for features, trials, seeds, is_thrifty, reason in ladder[0 if workforce.gpu_slots else 2 :]:
        own = usual | {"features": features, "trials": trials, "seeds": seeds}
        left_open = {key: value for key, value in own.items() if key not in spec.model_fields_set}
        is_thrifty &= "graphs" in left_open
        yield Pick(
            spec.model_copy(update=left_open),
            [*reasons, f"for these workers, {reason}"],
            is_thrifty,
        )
