"""The tokens and graphs that a run was given, for its report."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from recli.orchestrator.analysis.lineage import Lineage
from recli.orchestrator.queue.lookup import find_job
from recli.shared.arrays import Artifact
from recli.shared.specs.jobs import ParseJob
from recli.shared.store.artifacts import ArtifactStore, DamagedArtifact
from recli.worker.inference.recovery import Recovery
from recli.worker.inputs.examples import ExampleGraphs
from recli.worker.inputs.ragged import offsets_of, owner_of
from recli.worker.pipeline.graphs.sentence import SentenceGraph


def _shards(found: Lineage, positions: Sequence[int]) -> tuple[list[ParseJob], np.ndarray]:
    """The jobs that parsed its examples, and which of them has each position."""
    shards = [found.spec(key, ParseJob) for key in found.graph_job.parses]
    # A job may have been planned for the same sentences at another place in another dataset.
    starts = offsets_of([shard.stop - shard.start for shard in shards]).tolist()
    placed = [
        s.changed(start=a, stop=b) for s, (a, b) in zip(shards, pairwise(starts), strict=True)
    ]
    return placed, owner_of(np.array(starts), np.array(positions))


def token_counts(found: Lineage, positions: Sequence[int]) -> dict[str, np.ndarray]:
    """By position, for the shards that `positions` are in. Lost parses are made again."""
    (shards, owners), recovery = _shards(found, positions), Recovery(found.database)
    lengths, distances = np.zeros((2, shards[-1].stop), dtype=np.int64)
    for shard in (shards[number] for number in np.unique(owners)):
        own, parses = slice(shard.start, shard.stop), recovery.output(shard.key).arrays
        lengths[own], spans = np.diff(parses["offsets"]), parses["spans"]
        distances[own] = (spans[..., 0].max(1) - spans[..., 1].min(1)).clip(min=0)
    return {"tokens in the sentence": lengths, "tokens between the entities": distances}


def graphs_at(found: Lineage, positions: Sequence[int]) -> list[SentenceGraph] | None:
    """`None` if `cache prune` has removed them."""
    store, (shards, owners), drawn = ArtifactStore(found.database), _shards(found, positions), []

    def read(key: str) -> Artifact:
        if (name := find_job(found.database, key).artifact) is None:
            raise DamagedArtifact(key)
        return store.read(name)

    try:
        graphs = ExampleGraphs.from_stored(**vars(read(found.recipe.graph)))
        for position, number in zip(positions, owners, strict=True):
            parses = read(shards[number].key)
            start, end = parses.arrays["offsets"][position - shards[number].start :][:2]
            words = parses.meta["words"][start:end]
            drawn.append(SentenceGraph.of(graphs, position, words, with_clique=False))
    except DamagedArtifact:
        return None
    return drawn
