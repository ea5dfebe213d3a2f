"""A dataset by name or path: read, split and checked."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from shared.datasets.example import SPLITS, Example
from shared.datasets.files import read_examples
from shared.datasets.public import read_fewrel, read_tacred, read_trex
from shared.datasets.semeval import read_semeval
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

    def warnings(self) -> list[str]:
        found = []
        if unseen := sorted(set(self.labels()) - set(self.labels("train"))):
            found.append(
                f"Train has no example of {', '.join(map(repr, unseen))}. "
                "Dev and test examples with such a label are scored as errors."
            )
        trained = {e.sentence.identity for e in self.examples if e.split == "train"}
        shared = Counter(e.split for e in self.examples if e.sentence.identity in trained)
        found += [
            f"{shared[split]:,} of {self.sizes[split]:,} {split} examples share their sentence "
            "with a train example. The given splits are kept."
            for split in ("dev", "test")
            if shared[split]
        ]
        return found


def load_dataset(source: str, split_seed: int, settings: Settings) -> Dataset:
    """`source` is a built-in name or a path. Write `./demo` for a file or folder of that name."""
    path = Path(source).expanduser()
    if source.lower() in BUILT_IN:
        name, examples = source.lower(), BUILT_IN[source.lower()](settings)
    elif source and path.exists():
        path = path.resolve()
        name = path.name if path.is_dir() else _stem(path)
        examples = (
            sample_trex(path, settings) if path.suffix.lower() == ".zip" else read_examples(path)
        )
    else:
        raise InputError(
            f"There is no dataset, file or folder named {source!r}. "
            f"Give one of {', '.join(BUILT_IN)}, or the path of a CSV or JSON file."
        )
    # Checksums or sizes vouch for the others.
    is_whole = name != "trex" or len({example.label for example in examples}) == _TREX_RELATIONS
    benchmark = name if source.lower() in BUILT_IN and is_whole else ""
    dataset = Dataset(name, _by_sentence(complete_splits(examples, split_seed)), benchmark)
    for split in SPLITS:
        if not dataset.sizes[split]:
            raise InputError(
                f"{source} has no {split} examples, out of {len(examples):,}. "
                f"Add sentences, or write {split} in the split column of some."
            )
    if len(labels := dataset.labels("train")) < 2:
        raise InputError(
            f"{source} has only the label {labels[0]!r} to train on. Add examples of another."
        )
    return dataset


def _stem(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() in (".gz", ".bz2", ".xz") else path.stem


def _by_sentence(examples: list[Example]) -> list[Example]:
    """The rows of a sentence side by side, so that one job parses and encodes it for all."""
    groups: dict[str, list[Example]] = {}
    for example in examples:
        groups.setdefault(example.sentence.text, []).append(example)
    return [example for group in groups.values() for example in group]
