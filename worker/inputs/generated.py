"""Random sentences, for self-tests and benchmarks."""

import numpy as np

from recli.worker.inputs.parses import ROOT, Parses
from recli.worker.inputs.ragged import expand, offsets_of

_RELATIONS = 45


def random_parses(lengths: np.ndarray, random: np.random.Generator) -> Parses:
    """Each token hangs below an earlier one. The entities are the first and the last but one."""
    offsets = offsets_of(lengths)
    place, sentence = expand(np.zeros_like(lengths), lengths)
    heads = np.where(place, offsets[sentence] + random.integers(place.clip(min=1)), ROOT)
    spans = np.stack([offsets[:-1], offsets[:-1] + 1, offsets[1:] - 2, offsets[1:] - 1], 1)
    words = [f"w{n}" for n in random.zipf(1.2, len(place))]
    tags = [f"t{n}" for n in (_RELATIONS ** random.random(len(place))).astype(int)]
    types = [""] * 2 * len(lengths)
    arrays = offsets, heads, spans.reshape(-1, 2, 2), np.ones(len(words), dtype=bool)
    return Parses(words, tags, words, tags, tags, types, *arrays)
