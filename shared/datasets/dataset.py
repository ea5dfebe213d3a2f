"""A dataset by name or path: a corpus, with one split of it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from recli.shared.datasets.annotated.corpus import AnnotatedCorpus
from recli.shared.datasets.annotated.document import NO_RELATION
from recli.shared.datasets.corpus import NOWHERE, TEST, TRAIN, Corpus, Split, SplitExamples
from recli.shared.datasets.example import SPLITS, Example, letters_of
from recli.shared.datasets.files import problems_of, read_examples, scan_examples
from recli.shared.datasets.folds import folded
from recli.shared.datasets.labels import Scoring
from recli.shared.datasets.memory import IN_MEMORY, scan_rows
from recli.shared.datasets.public import read_fewrel, read_semeval, read_tacred, read_trex
from recli.shared.datasets.records import USUAL_READING, Reading
from recli.shared.datasets.splitting import complete_split, sampled
from recli.shared.datasets.trex_sample import is_trex_zip, sample_trex
from recli.shared.errors import InputError
from recli.shared.hashing import content_key, rows_key
from recli.shared.site import Site
from recli.shared.text import STANDARD_INPUT, storable

BUILT_IN: dict[str, Callable[[Site], Corpus]] = {
    "demo": lambda _: read_examples(Path(__file__).with_name("demo.csv")),
    "semeval": read_semeval,
    "fewrel": read_fewrel,
    "trex": read_trex,
    "tacred": read_tacred,
}
DEMO_FACTS = Path(__file__).with_name("demo-facts.tsv")
_TREX_RELATIONS = 228  # in the paper's sample


@dataclass(frozen=True)
class Dataset:
    name: str
    corpus: Corpus
    split: Split
    benchmark: str = ""  # the name under which scores on exactly this dataset are published
    problems: Sequence[str] = ()  # what keeps it from being used, apart from bad rows

    @cached_property
    def examples(self) -> Sequence[Example]:
        """In the order of training's inputs, which is the same for every split of the corpus."""
        return self.among(self.corpus.by_text())

    def in_given_order(self) -> Sequence[Example]:
        return self.among(np.arange(len(self.corpus)))

    def among(self, numbers: np.ndarray) -> Sequence[Example]:
        """The corpus's examples of these numbers, without any that a sample leaves out."""
        kept = numbers[self.split.places[numbers] != NOWHERE]
        return SplitExamples(self.corpus, self.split, kept)

    @cached_property
    def hash(self) -> str:
        return rows_key(
            (e.id, e.sentence.contents, e.label, e.places or e.split, e.entities)
            + (e.status,) * bool(e.status)
            for e in self.examples
        )

    @cached_property
    def sentences_hash(self) -> str:
        """Equal for the same sentences, whatever their labels, entities and splits."""
        return content_key(sorted({*map(letters_of, self.corpus.texts())}))

    @property
    def annotated(self) -> AnnotatedCorpus | None:
        return self.corpus if isinstance(self.corpus, AnnotatedCorpus) else None

    @cached_property
    def train_sentences(self) -> int:
        """Of an annotated corpus, with a pair in train. For any other it is 0."""
        if self.annotated is None:
            return 0
        places = self.split.folds[0] if self.split.folds else self.split.places
        return len(np.unique(self.annotated.passage_numbers[places == TRAIN]))

    @property
    def pairs_in_a_sentence(self) -> float:
        """In an annotated corpus, whose pairs are cheap once their sentence is encoded."""
        return len(self.examples) / len(self.annotated.passages) if self.annotated else 1

    @property
    def out_of_reach(self) -> int:
        """How many of the relations that are tested count as misses, whatever the model."""
        if self.annotated is None:
            return 0
        is_tested = (self.split.places == TEST) | bool(self.split.folds)
        return int((is_tested & ~self.annotated.is_reached).sum())

    def scoring(self, metric: str | None, negative_label: str | None) -> Scoring:
        """In an annotated corpus, `negative_label` has been read as no relation."""
        if self.annotated is None:
            return Scoring.of(self.labels(), metric, negative_label)
        return Scoring.of([*self.labels(), NO_RELATION], metric, NO_RELATION)

    @cached_property
    def sizes(self) -> Counter[str]:
        return self.split.sizes

    @property
    def has_types(self) -> bool:
        return self.corpus.has_types

    @property
    def skipped(self) -> dict[str, int]:
        """How many bad rows each split has lost."""
        return dict(self.corpus.bad_rows.by_split)

    @cached_property
    def label_counts(self) -> dict[str, dict[str, int]]:
        """For each label, its examples in each split."""
        numbers = self.corpus.label_numbers
        cells = self.corpus.labels * (NOWHERE + 1) + self.split.places
        counts = np.bincount(cells, minlength=len(numbers) * (NOWHERE + 1)).reshape(-1, NOWHERE + 1)
        rows = {label: counts[numbers[label], :NOWHERE].tolist() for label in sorted(numbers)}
        return {label: dict(zip(SPLITS, n, strict=True)) for label, n in rows.items() if any(n)}

    def labels(self, *splits: str) -> list[str]:
        counts = self.label_counts.items()
        return [label for label, own in counts if any(own[split] for split in splits or SPLITS)]

    def refusal(self, reading: Reading) -> list[str]:
        return problems_of(self.corpus, reading) or list(self.problems)


def load_dataset(
    source: object,
    split_seed: int,
    site: Site,
    reading: Reading = USUAL_READING,
    sample: int | None = None,
    folds: int | Callable[[Corpus], int | None] | None = None,
) -> Dataset:
    """`source` is a built-in name, a path or rows. Write `./demo` for a file of that name.

    `folds` may be chosen once the corpus is known, since a pipe can be read only once.
    """
    dataset = scan_dataset(source, split_seed, site, reading, sample)
    corpus = dataset.corpus
    if not problems_of(corpus, reading) and (count := folds(corpus) if callable(folds) else folds):
        return Dataset(dataset.name, corpus, folded(corpus, count, split_seed, sample))
    if refusal := dataset.refusal(reading):
        raise InputError("\n".join(refusal))
    return dataset


def scan_dataset(
    source: object, split_seed: int, site: Site, reading: Reading, sample: int | None = None
) -> Dataset:
    """As far as it can be read."""
    path, benchmark = Path(source if isinstance(source, str) else "").expanduser(), ""
    if not isinstance(source, str):
        name, corpus, source = IN_MEMORY, scan_rows(source, reading), "The data"
    elif (name := source.lower()) in BUILT_IN:
        corpus = BUILT_IN[name](site)
        # Checksums or sizes vouch for the others.
        if name != "trex" or len(corpus.label_numbers) == _TREX_RELATIONS:
            benchmark = name
    elif path == STANDARD_INPUT or path.is_fifo():
        name, corpus = "input", scan_examples(path, reading)
    elif source and path.exists():
        path = path.resolve()
        name = storable(path.name if path.is_dir() else _stem(path))
        corpus = sample_trex(path, site) if is_trex_zip(path) else scan_examples(path, reading)
    else:
        raise InputError(
            f"There is no dataset, file or folder named {source!r}. "
            f"Give one of {', '.join(BUILT_IN)}, or the path of a CSV, xlsx or JSON file."
        )
    whole = complete_split(corpus, split_seed)
    split = sampled(corpus, whole, sample, split_seed) if sample else whole
    dataset = Dataset(name, corpus, split, benchmark if split is whole else "")
    return replace(dataset, problems=list(islice(_gaps(dataset, storable(source)), 1)))


def _gaps(dataset: Dataset, source: str) -> Iterator[str]:
    corpus = dataset.corpus
    for split in SPLITS:
        if dataset.sizes[split]:
            continue
        if corpus.given_split.sizes and split != "dev" and dataset.annotated:
            yield (
                f"{source} has no {split} documents. Add a file or a folder with {split} in its "
                "name, or name one that has all documents, to have them split."
            )
        if corpus.given_split.sizes and split != "dev":
            yield (
                f"{source} has no {split} examples, out of {len(corpus):,}. "
                f"Add sentences, or write {split} in the split column of some."
            )
        yield (
            f"{source} has no {split} examples, because its {len(corpus):,} row(s) have only "
            f"{len(np.unique(corpus.sentence_keys)):,} different sentence(s), and the rows of one "
            "sentence stay together. Add sentences, or give a split column."
        )
    if len(labels := dataset.labels("train")) < 2:
        yield f"{source} has only the label {labels[0]!r} to train on. Add examples of another."


def _stem(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() in (".gz", ".bz2", ".xz") else path.stem
