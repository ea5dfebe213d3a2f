"""Entity vectors: word2vec over walks."""

import pickle
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from recli.shared import pulse
from recli.shared.downloads.gensim import gensim_python
from recli.shared.errors import RecliError
from recli.shared.site import Site
from recli.worker.pipeline.knowledge.facts import Facts
from recli.worker.pipeline.knowledge.walks import NOTHING, walk

# A window of 2 reaches a property and the entity beyond it. On dev it beat wider ones and CBOW.
_WORD2VEC = {"sg": 1, "window": 2, "alpha": 0.05, "min_count": 1}
_SCRIPT = Path(__file__).with_name("word2vec_script.py")
_SEED = 0
_WALKS_AT_ONCE = 100_000
# Other entities are only context. Rare ones teach nothing, and all of Wikidata's would not fit.
_FEWEST_SIGHTINGS, _MOST_OTHERS = 5, 100_000
_SCALE = 0.5  # the root mean square of a vector's values; about that of GloVe's and BERT's


@dataclass(frozen=True)
class Walks:
    """The same walks on every pass. They are made again, which is quicker than keeping them."""

    facts: Facts
    entities: np.ndarray
    each: int
    depth: int
    seed: int

    def batches(self) -> Iterator[np.ndarray]:
        random = np.random.default_rng(self.seed)
        for _ in range(self.each):
            order = random.permutation(self.entities)
            for start in range(0, len(order), _WALKS_AT_ONCE):
                yield walk(self.facts, order[start : start + _WALKS_AT_ONCE], self.depth, random)


def embed(
    facts: Facts, entities: np.ndarray, width: int, walks: int, depth: int, site: Site
) -> np.ndarray:
    """A vector for each of `entities`, which are distinct and have edges. Their mean is zero."""
    if not len(entities):
        return np.empty((0, width), dtype=np.float32)
    corpus = Walks(facts, entities, walks, depth, _SEED)
    # gensim repeats exactly only on one thread.
    settings = _WORD2VEC | {"vector_size": width, "workers": 1, "seed": _SEED}
    task = settings, _vocabulary(corpus), walks * len(entities), entities.tolist()
    answer = _ask_gensim(chain([task], corpus.batches(), [None]), site)
    vectors = np.frombuffer(answer, np.float32).reshape(len(entities), width)
    vectors = vectors - vectors.mean(0)
    return vectors * np.float32(_SCALE / max(float(vectors.std()), 1e-12))


def _ask_gensim(messages: Iterable[object], site: Site) -> bytes:
    command = [str(gensim_python(site)), "-I", str(_SCRIPT)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin
        with suppress(BrokenPipeError):  # its status says more
            for message in messages:
                pickle.dump(message, process.stdin)
                pulse.beat()
        answer, _ = process.communicate()
    if process.returncode:
        raise RecliError(f"gensim ended with status {process.returncode}. Its log says why.")
    return answer


def _vocabulary(corpus: Walks) -> dict[int, int]:
    """How often each token that is kept occurs. gensim skips the others."""
    counts = np.zeros(corpus.facts.entities + len(corpus.facts.properties), dtype=np.uint32)
    for batch in corpus.batches():
        tokens, sightings = np.unique(batch[batch != NOTHING], return_counts=True)
        counts[tokens] += sightings.astype(np.uint32)
    others = np.flatnonzero(counts >= _FEWEST_SIGHTINGS)
    others = others[~np.isin(others, corpus.entities)]
    others = others[np.argsort(counts[others], kind="stable")[-_MOST_OTHERS:]]
    kept = np.union1d(corpus.entities, others)
    return dict(zip(kept.tolist(), counts[kept].tolist(), strict=True))
