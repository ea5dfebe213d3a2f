"""Entity vectors: word2vec over walks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from gensim.models import Word2Vec

from recli.worker.pipeline.knowledge.facts import Facts
from recli.worker.pipeline.knowledge.walks import NOTHING, walk

# A window of 2 reaches a property and the entity beyond it. On dev it beat wider ones and CBOW.
_WORD2VEC = {"sg": 1, "window": 2, "alpha": 0.05, "epochs": 1, "min_count": 1}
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

    def __iter__(self) -> Iterator[list[int]]:
        for batch in self.batches():
            yield from batch.tolist()


def embed(
    facts: Facts, entities: np.ndarray, width: int, walks: int, depth: int, seed: int = 0
) -> np.ndarray:
    """A vector for each of `entities`, which are distinct and have edges. Their mean is zero."""
    if not len(entities):
        return np.empty((0, width), dtype=np.float32)
    corpus = Walks(facts, entities, walks, depth, seed)
    # gensim repeats exactly only on one thread.
    model = Word2Vec(vector_size=width, workers=1, seed=seed, **_WORD2VEC)
    model.build_vocab_from_freq(_vocabulary(corpus))
    model.train(corpus, total_examples=walks * len(entities), epochs=model.epochs)
    vectors = model.wv.vectors[[model.wv.key_to_index[entity] for entity in entities.tolist()]]
    vectors -= vectors.mean(0)
    return vectors * np.float32(_SCALE / max(vectors.std(), 1e-12))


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
