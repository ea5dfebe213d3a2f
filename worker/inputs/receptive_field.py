"""The part of each graph that can reach the two entities within two layers.

The classifier reads two nodes. So the second layer needs only the edges into those, and the
first only the edges into their neighbours. That is worked out once, and batches are cut from it.
"""

from dataclasses import dataclass

import numpy as np

from recli.worker.inputs.examples import ExampleGraphs
from recli.worker.inputs.ragged import offsets_of, select

# A node's level is the last layer that must compute it.
_INPUT, _HIDDEN, _ENTITY = 0, 1, 2


@dataclass(frozen=True)
class Block:
    """What one layer needs to compute its output nodes from its input nodes."""

    source: np.ndarray  # per edge, an input node
    target: np.ndarray  # per edge, an output node
    type: np.ndarray
    outputs: np.ndarray  # the input node that each output node is
    clique: np.ndarray  # per input node, ascending; a node that is no token has one to itself
    degree: np.ndarray  # per input node, its incoming edges in the whole graph
    clique_type: int | None

    def listed_edges(self) -> np.ndarray:
        """Rows of source, target and type, with the clique written out."""
        edges = np.stack([self.source, self.target, self.type])
        if self.clique_type is None:
            return edges
        source, target = select(offsets_of(np.bincount(self.clique)), self.clique[self.outputs])
        pairs = np.stack([source, target, np.full_like(source, self.clique_type)])
        return np.hstack([edges, pairs[:, source != self.outputs[target]]])


@dataclass(frozen=True)
class ReceptiveField:
    nodes: np.ndarray  # the first layer's input nodes
    offsets: np.ndarray  # of each example's among them
    blocks: tuple[Block, Block]
    entities: np.ndarray  # per example, the subject and object among the last output nodes


class ReceptiveFields:
    def __init__(self, graphs: ExampleGraphs, whole: bool = False) -> None:
        """`whole` is for a model that reads every node: both blocks are then the whole graph."""
        graph, offsets, entities = graphs.graph, graphs.offsets, graphs.entities
        source, target, _ = graph.edges
        degree = np.bincount(target, minlength=offsets[-1])
        level = np.full(offsets[-1], -1, dtype=np.int8)
        if graph.clique_type is not None:
            in_clique = graphs.kept & graphs.is_token
            sizes = np.add.reduceat(in_clique, offsets[:-1], dtype=np.int64)
            degree += np.repeat(sizes - 1, np.diff(offsets)) * in_clique
            level[in_clique] = _HIDDEN
        level[graphs.kept if whole else entities] = _ENTITY
        for reached in (_HIDDEN, _INPUT):
            senders = source[level[target] > reached]
            level[senders] = np.maximum(level[senders], reached)

        self._nodes = np.flatnonzero(level >= _INPUT)
        node_of = np.cumsum(level >= _INPUT, dtype=np.int32) - 1
        edges = graph.edges[:, level[target] >= _HIDDEN]
        edges = edges[:, np.argsort(edges[1], kind="stable")]
        self._edge_offsets = np.searchsorted(edges[1], offsets)
        edges[:2] = node_of[edges[:2]]
        self._edges = edges
        self._node_offsets = np.searchsorted(self._nodes, offsets)
        self._level = level[self._nodes]
        self._degree = degree[self._nodes].astype(np.float32)
        self._is_token = graphs.is_token[self._nodes]
        self._entities = node_of[entities]
        self._clique_type = graph.clique_type

    def of(self, examples: np.ndarray) -> ReceptiveField:
        nodes, sentence = select(self._node_offsets, examples)
        edges, edge_sentence = select(self._edge_offsets, examples)
        offsets = offsets_of(np.bincount(sentence))
        shift = offsets[:-1] - self._node_offsets[examples]
        source, target = self._edges[:2, edges] + shift[edge_sentence]
        kind = self._edges[2, edges].astype(np.int64)
        entities = self._entities[examples] + shift[:, None]
        level, degree = self._level[nodes], self._degree[nodes]
        is_token = self._is_token[nodes]

        blocks = []
        for layer in (_HIDDEN, _ENTITY):
            is_output = level >= layer
            output_of = np.cumsum(is_output) - 1
            kept = is_output[target]
            source, target, kind = source[kept], output_of[target[kept]], kind[kept]
            outputs = np.flatnonzero(is_output)
            clique = np.cumsum((np.diff(sentence, prepend=-1) > 0) | ~is_token) - 1
            blocks.append(Block(source, target, kind, outputs, clique, degree, self._clique_type))
            source, entities = output_of[source], output_of[entities]
            level, degree = level[outputs], degree[outputs]
            sentence, is_token = sentence[outputs], is_token[outputs]
        return ReceptiveField(self._nodes[nodes], offsets, (blocks[0], blocks[1]), entities)
