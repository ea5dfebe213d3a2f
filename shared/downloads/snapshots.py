"""Whether a folder in Hugging Face's cache holds a whole model.

The cache adds each file only once it is complete, but does not record when all are there.
"""

import json
from pathlib import Path

# recli writes it after the last file. A cache that another program filled has none.
COMPLETE = ".complete"

_WEIGHTS = ("model.safetensors", "pytorch_model.bin")  # in the order that transformers prefers
_TOKENIZERS = (["tokenizer.json"], ["vocab.txt"], ["vocab.json", "merges.txt"], ["*.model"])


def lacks(snapshot: Path) -> str | None:
    """The first part that transformers would miss."""
    if (snapshot / COMPLETE).is_file():
        return None
    if not _has(snapshot, "config.json"):
        return "config.json"
    if not _has_weights(snapshot):
        return "the weights"
    if not any(all(_has(snapshot, name) for name in names) for names in _TOKENIZERS):
        return "the tokenizer"
    return None


def may_lack_settings(snapshot: Path) -> bool:
    """A tokenizer loads without its settings, but only the hub knows whether it has any."""
    known_absent = snapshot.parents[1] / ".no_exist" / snapshot.name
    name = "tokenizer_config.json"
    return not (_has(snapshot, COMPLETE) or _has(snapshot, name) or _has(known_absent, name))


def _has_weights(snapshot: Path) -> bool:
    for name in _WEIGHTS:
        if _has(snapshot, name):
            return True
        if (index := snapshot / f"{name}.index.json").is_file():
            try:
                shards = set(json.loads(index.read_bytes())["weight_map"].values())
            except ValueError, KeyError:
                return False
            return all((snapshot / shard).is_file() for shard in shards)
    return False


def _has(folder: Path, pattern: str) -> bool:
    """A link whose target was left behind, as when a cache is copied, does not count."""
    return any(path.is_file() for path in folder.glob(pattern))
