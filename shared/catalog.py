"""The graphs, layers and queues that recli knows.

Each graph and layer maps to the place of its code, so that a submitter can check a name without
importing torch. A new graph or layer is one file in `worker/` and one line here.
"""

from shared.errors import unknown

# Unions list their parts in this order, so that `syn+fully` and `fully+syn` are one cell.
GRAPHS = {
    "none": "worker.graphs.controls:none",
    "random": "worker.graphs.controls:random_tree",
    "chain": "worker.graphs.sequence:chain",
    "fully": "worker.graphs.sequence:fully",
    "syn": "worker.graphs.syntax:syn",
    "highsyn": "worker.graphs.syntax:highsyn",
}

QUEUES = ("parse", "kg", "train")

LAYERS = {
    "gcn": "worker.models.gcn:GCN",
    "rgcn": "worker.models.rgcn:RGCN",
    "rgat": "worker.models.rgat:RGAT",
}


def canonical_graph(name: str) -> str:
    """The one spelling of a graph or a union of graphs."""
    parts = {part.strip().lower() for part in name.split("+")}
    for part in sorted(parts - GRAPHS.keys()):
        raise unknown("graph", part, GRAPHS)
    return "+".join(part for part in GRAPHS if part in parts - {"none"}) or "none"
