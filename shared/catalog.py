"""The graphs, file layouts, models, layers and queues that recli knows.

Each maps to the place of its code, so that a submitter can check a name without importing torch.
A new one is one file and one line here; see docs/extending.md.
"""

import re

from shared.errors import InputError

GRAPHS = {
    "none": "worker.graphs.controls:none",
    "random": "worker.graphs.controls:random_tree",
    "chain": "worker.graphs.sequence:chain",
    "fully": "worker.graphs.sequence:fully",
    "syn": "worker.graphs.syntax:syn",
    "highsyn": "worker.graphs.syntax:highsyn",
}
# Their edges come from a parser or a file. Users can register more under names of their own.
SEMANTIC_GRAPHS = ("sem", "dm", "pas", "psd")

# By how a file begins. One that begins like none of them is a table.
LAYOUTS = {
    r'\s*\{\s*"[^"]*"\s*:\s*\[\s*\{\s*"(tokens|h|t)"': "shared.datasets.fewrel:fewrel_entries",
}
# Their readers are given the file, and not its whole text.
STREAMED_LAYOUTS = {
    r'\s*\[\s*\{(?=[^\0]*?"sentences_boundaries")': "shared.datasets.trex:trex_entries",
    r'[\s\[]*\{[^\0]{0,99999}?"h"\s*:\s*\{(?:[^{}"]|"(?:[^"\\]|\\.)*+")*?"pos"': (
        "shared.datasets.opennre:opennre_entries"
    ),
    r'[\s\[]*\{(?=[^\0]{0,99999}?"subj_start"\s*:)[^\0]{0,99999}?"token"\s*:': (
        "shared.datasets.tacred:tacred_entries"
    ),
    r'\s*\d+[ \t]+".*"[ \t]*([\r\n]|$)': "shared.datasets.semeval:semeval_entries",
}

PRESETS = ("paper", "thesis")

QUEUES = ("parse", "kg", "train")

MODELS = {
    "gnn": "worker.models.gnn:GraphClassifier",
    "pooled-gcn": "worker.models.pooled:PooledClassifier",
    "words-mlp": "worker.models.baselines:WordsClassifier",
    "kg-mlp": "worker.models.baselines:KnowledgeClassifier",
}
BASELINES = ("words-mlp", "kg-mlp")  # they read no graph

KNOWLEDGE_FEATURES = ("none", "wikidata-nodes", "wikidata-path", "wordnet-nodes")

LAYERS = {
    "gcn": "worker.models.gcn:GCN",
    "rgcn": "worker.models.rgcn:RGCN",
    "rgat": "worker.models.rgat:RGAT",
    "sgc": "worker.models.gcn:SGC",
}
TYPED_LAYERS = ("rgcn", "rgat")  # they have weights for each edge type


def canonical_graph(name: str) -> str:
    """The one spelling of a union, so that `syn+fully` and `fully+syn` are one cell."""
    parts = {part.strip().lower() for part in name.split("+")} - {"none"}
    known = [part for part in (*GRAPHS, *SEMANTIC_GRAPHS) if part in parts]
    return "+".join(known + sorted(parts - {*known})) or "none"


def own_name(name: str, taken: tuple[str, ...] = (*GRAPHS, "sem")) -> str:
    """A name for something that a user registers."""
    name = name.strip().lower()
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name):
        raise InputError(f"The name {name!r} must be up to 40 letters, digits, - and _.")
    if name in taken:
        raise InputError(f"The name {name!r} is built in. Choose another.")
    return name
