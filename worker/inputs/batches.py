"""Batches of examples, cut to the nodes that a network reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from torch import Tensor

from recli.worker.inputs.examples import ExampleGraphs
from recli.worker.inputs.features import FeatureTable
from recli.worker.inputs.parses import Passage
from recli.worker.inputs.ragged import select
from recli.worker.inputs.receptive_field import ReceptiveField, ReceptiveFields


class Reach(Enum):
    """Which of an example's nodes a network reads."""

    ENTITY_TOKENS = auto()  # the two that stand for the entities
    ENTITY_NODES = auto()  # their two knowledge-graph nodes
    TWO_HOPS = auto()  # those that can reach the entities' tokens within two layers
    GRAPH = auto()  # all that are kept in the graph
    SENTENCE = auto()  # also the tokens that the setting `prune` has taken out of it


@dataclass(frozen=True)
class Batch:
    """The nodes of some examples, one example after another."""

    vectors: Tensor  # a row for each node that is read
    tags: np.ndarray  # likewise
    lengths: np.ndarray  # how many of those each example has
    kept: np.ndarray  # for each of those, whether it is in the graph
    spans: np.ndarray  # (example, subject or object, first or end), counted from the entity's token
    field: ReceptiveField | None  # the graph's edges, unless only the entities are read
    passages: Sequence[Passage]  # for a model that reads text
    places: np.ndarray  # for each node that is read, its number within its example

    def __len__(self) -> int:
        return len(self.lengths)


class Batches:
    def __init__(self, graphs: ExampleGraphs, features: FeatureTable, reach: Reach) -> None:
        self.graphs, self.features, self._reach = graphs, features, reach
        reads_edges = reach not in (Reach.ENTITY_TOKENS, Reach.ENTITY_NODES)
        self._fields = ReceptiveFields(graphs, reach != Reach.TWO_HOPS) if reads_edges else None

    def of(self, examples: np.ndarray) -> Batch:
        graphs, field = self.graphs, self._fields.of(examples) if self._fields else None
        if field is None:  # in a graph without paths, the entities' nodes come last
            last = graphs.offsets[examples + 1, None] - [2, 1]
            pairs = last if self._reach == Reach.ENTITY_NODES else graphs.entities[examples]
            nodes, lengths = pairs.ravel(), np.full(len(examples), 2)
        elif self._reach == Reach.SENTENCE:
            nodes, lengths = (found := select(graphs.offsets, examples))[0], np.bincount(found[1])
        else:
            nodes, lengths = field.nodes, np.diff(field.offsets)
        spans = graphs.spans[examples] - graphs.entities[examples, :, None]
        vectors = self.features.gather(graphs.rows[nodes])
        passages = [graphs.passages[n] for n in examples.tolist()] if graphs.passages else ()
        places = nodes - np.repeat(graphs.offsets[examples], lengths)
        tags, kept = graphs.tags[nodes], graphs.kept[nodes]
        return Batch(vectors, tags, lengths, kept, spans, field, passages, places)
