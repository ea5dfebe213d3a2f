"""The built-in graph parser: labelled edges between tokens, from their frozen features."""

from collections.abc import Sequence

import numpy as np
import torch

from recli.shared import pulse
from recli.shared.arrays import Artifact
from recli.shared.errors import RecliError
from recli.worker.inputs.features import FeatureTable
from recli.worker.inputs.graph import Graph
from recli.worker.inputs.ragged import offsets_of, owner_of, select, similar_lengths
from recli.worker.models.edge_network import EdgeNetwork

# An edge is kept if its predicate and its label together are this likely.
_THRESHOLD = 0.45
_TOKENS_AT_ONCE, _PAIRS_AT_ONCE = 2048, 32_768


def load_parser(stored: Artifact, device: torch.device) -> tuple[EdgeNetwork, list[str]]:
    """The network and its labels."""
    network = EdgeNetwork(stored.meta["inputs"], len(stored.meta["labels"]))
    network.load_state_dict({name: torch.tensor(array) for name, array in stored.arrays.items()})
    return network.to(device).eval(), stored.meta["labels"]


@torch.no_grad()
def find_edges(
    network: EdgeNetwork,
    labels: Sequence[str],
    features: FeatureTable,
    offsets: np.ndarray,
    sentences: np.ndarray | None = None,
) -> Graph:
    """The edges of `sentences`, or of all."""
    sentences = np.arange(len(offsets) - 1) if sentences is None else sentences
    every_length = np.diff(offsets)
    found = [Graph().edges]
    for group in similar_lengths(every_length[sentences], _TOKENS_AT_ONCE):
        tokens, lengths = select(offsets, sentences[group])[0], every_length[sentences[group]]
        states, logits = network.read(features.gather(tokens), lengths)
        is_predicate = _checked(logits.sigmoid().cpu().numpy())
        pulse.beat()
        if not len(predicates := np.flatnonzero(is_predicate > _THRESHOLD)):
            continue
        sizes = lengths[owner_of(offsets_of(lengths), predicates)]
        for part in similar_lengths(sizes, _PAIRS_AT_ONCE):
            source, target, logits = network.label_tokens(states, lengths, predicates[part])
            chance, label = (best.cpu().numpy() for best in logits.softmax(1)[:, 1:].max(1))
            kept = (_checked(chance) * is_predicate[source] > _THRESHOLD) & (source != target)
            found.append(np.stack([tokens[source], tokens[target], label])[:, kept])
    return Graph(np.hstack(found).astype(np.int32), tuple(labels))


def _checked(chances: np.ndarray) -> np.ndarray:
    """NaN would pass for a sentence without edges."""
    if np.isnan(chances).any():
        raise RecliError("The graph parser computed NaN.")
    return chances
