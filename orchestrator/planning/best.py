"""`--preset best`: what to try for the best model, by the data and the workers at hand."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from recli.orchestrator.planning.estimates import Workforce
from recli.shared.datasets.corpus import Corpus
from recli.shared.datasets.dataset import Dataset
from recli.shared.datasets.language import foreign_to, sample_of
from recli.shared.datasets.splitting import TEST_SHARE
from recli.shared.names import Axes
from recli.shared.specs.grid import GridSpec

PATIENCE_SECONDS = 8 * 3600  # a night
FEW_TEST_EXAMPLES = 300  # with fewer, the winner changes with the split
_FOLDS, _FEWEST_SENTENCES = 5, 50

# Base-size encoders, and then a quicker one. The order is that of the literature.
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
    is_small = TEST_SHARE * corpus.is_telling.sum() < FEW_TEST_EXAMPLES
    can_fold = not corpus.given_split.sizes and len({*corpus.sentence_keys}) >= _FEWEST_SENTENCES
    return _FOLDS if is_small and can_fold else None


def picks(spec: GridSpec, dataset: Dataset, workforce: Workforce) -> Iterator[Pick]:
    """From the most thorough to the quickest. What the user has given stays."""
    foreign = foreign_to("en", sample_of(dataset.examples))
    encoders, quick = _MULTILINGUAL if foreign else _ENGLISH
    usual: dict[str, Any] = {"models": ["finetune", "gnn", "bow"], "graphs": ["none", "syn"]}
    if foreign and foreign.parser:
        usual["parser"] = foreign.parser
    ladder = [  # the encoders, trials and seeds, and whether a trained encoder goes without a graph
        (encoders, 4, 3, False),
        (encoders, 0, 3, False),
        (encoders[:1], 0, 3, True),
        (encoders[:1], 0, 2, True),
        ([quick], 0, 2, True),
        ([quick], 0, 1, True),
    ]
    for features, trials, seeds, is_thrifty in ladder[0 if workforce.gpu_slots else 2 :]:
        own = usual | {"features": features, "trials": trials, "seeds": seeds}
        picked = {key: value for key, value in own.items() if key not in spec.model_fields_set}
        folds = (
            {"folds": len(dataset.split.folds)} if dataset.split.folds and not spec.folds else {}
        )
        reasons = list(_reasons(picked | folds, foreign.language if foreign else "en"))
        yield Pick(spec.model_copy(update=picked), reasons, is_thrifty and "graphs" in picked)


def _reasons(picked: dict[str, Any], language: str) -> Iterator[str]:
    for keys, why in (
        (("models", "graphs"), "to have frozen models and a baseline beside the trained encoder"),
        (("features", "parser"), f"for the language '{language}'"),
        (("folds",), "because one test split of so few examples would say little"),
        (("trials", "seeds"), "for the workers at hand"),
    ):
        values = {key: picked[key] for key in keys if key in picked}
        texts = (f"--{k} {','.join(v) if isinstance(v, list) else v}" for k, v in values.items())
        if values:
            yield f"{' '.join(texts)}, {why}"
