"""A dataset by name or path: read, split and checked."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from shared.datasets.example import SPLITS, Example
from shared.datasets.files import read_examples, refuse, scan_examples
from shared.datasets.public import read_fewrel, read_semeval, read_tacred, read_trex
from shared.datasets.records import USUAL_READING, Reading
from shared.datasets.splitting import complete_splits
from shared.datasets.trex_sample import sample_trex
from shared.errors import InputError
from shared.hashing import content_key
from shared.settings import Settings

BUILT_IN: dict[str, Callable[[Settings], list[Example]]] = {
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
    examples: list[Example]
    benchmark: str = ""  # the name under which scores on exactly this dataset are published
    problems: Sequence[str] = ()  # what keeps it from being used

    @cached_property
    def hash(self) -> str:
        return content_key(
            [(e.id, e.sentence.contents, e.label, e.split, e.entities) for e in self.examples]
        )

    @cached_property
    def sentences_hash(self) -> str:
        """Equal for the same sentences, whatever their labels, entities and splits."""
        return content_key(sorted({example.sentence.letters for example in self.examples}))

    @cached_property
    def sizes(self) -> Counter[str]:
        return Counter(example.split for example in self.examples)

    @cached_property
    def has_types(self) -> bool:
        return all(all(example.sentence.types) for example in self.examples)

    def labels(self, *splits: str) -> list[str]:
        return sorted({e.label for e in self.examples if e.split in (splits or SPLITS)})


def load_dataset(
    source: str, split_seed: int, settings: Settings, reading: Reading = USUAL_READING
) -> Dataset:
    """`source` is a built-in name or a path. Write `./demo` for a file or folder of that name."""
    dataset = scan_dataset(source, split_seed, settings, reading)
    refuse(dataset.problems)
    return dataset


def scan_dataset(source: str, split_seed: int, settings: Settings, reading: Reading) -> Dataset:
    """As far as it can be read, with its `problems`."""
    path, benchmark = Path(source).expanduser(), ""
    problems: list[str] = []
    if (name := source.lower()) in BUILT_IN:
        examples = BUILT_IN[name](settings)
        # Checksums or sizes vouch for the others.
        if name != "trex" or len({example.label for example in examples}) == _TREX_RELATIONS:
            benchmark = name
    elif source and path.exists():
        path = path.resolve()
        name = path.name if path.is_dir() else _stem(path)
        if path.suffix.lower() == ".zip":
            examples = sample_trex(path, settings)
        else:
            examples, problems = scan_examples(path, reading)
    else:
        raise InputError(
            f"There is no dataset, file or folder named {source!r}. "
            f"Give one of {', '.join(BUILT_IN)}, or the path of a CSV, xlsx or JSON file."
        )
    dataset = Dataset(name, _by_sentence(complete_splits(examples, split_seed)), benchmark)
    return replace(dataset, problems=problems or list(islice(_gaps(dataset, source), 1)))


def _gaps(dataset: Dataset, source: str) -> Iterator[str]:
    for split in SPLITS:
        if not dataset.sizes[split]:
            yield (
                f"{source} has no {split} examples, out of {len(dataset.examples):,}. "
                f"Add sentences, or write {split} in the split column of some."
            )
    if len(labels := dataset.labels("train")) < 2:
        yield f"{source} has only the label {labels[0]!r} to train on. Add examples of another."


def _stem(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() in (".gz", ".bz2", ".xz") else path.stem


def _by_sentence(examples: list[Example]) -> list[Example]:
    """The rows of a sentence side by side, so that one job parses and encodes it for all."""
    groups: dict[str, list[Example]] = {}
    for example in examples:
        groups.setdefault(example.sentence.text, []).append(example)
    return [example for group in groups.values() for example in group]
