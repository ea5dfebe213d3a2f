"""Times walks beside pyRDF2Vec's on the same graph, and path search around hubs.

    ./in-venv --dev python -m benchmarks.kg_walks GRAPH_FILE --dataset DATASET

Both sides make 100 walks of depth 4 from each of the dataset's entities, on one thread, with
the graph loaded beforehand. pyRDF2Vec's walks only go forwards, which is its quicker mode.
"""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from benchmarks.generated import random_facts
from recli.cli.views.formats import print_rows
from recli.shared.arrays import Artifact, read_artifact
from recli.shared.datasets.dataset import load_dataset
from recli.shared.downloads.conda import create_environment, install_once
from recli.shared.knowledge.compact import write_facts
from recli.shared.knowledge.delimited import Triple
from recli.shared.knowledge.dumps import read_triples
from recli.shared.knowledge.lookup import MISSING, Names
from recli.shared.site import Site
from recli.worker.pipeline.knowledge.facts import Facts
from recli.worker.pipeline.knowledge.paths import shortest_path
from recli.worker.pipeline.knowledge.rdf2vec import Walks

WALKS, DEPTH = 100, 4
# Some of the versions that it asks for no longer install.
_PEER = [
    ["--no-deps", "pyrdf2vec==0.2.3"],
    [
        "aiohttp",
        "attrs",
        "cachetools<5",
        "gensim",
        "nest-asyncio",
        "networkx",
        "pandas",
        "python-louvain",
        "rdflib",
        "requests",
        "tqdm",
    ],
]


def peer_python(site: Site) -> Path:
    async def build(prefix: Path) -> None:
        await create_environment(prefix, ["python 3.11.*", "pip"])  # gensim has a wheel for it
        for packages in _PEER:
            pip = [str(prefix / "bin" / "python"), "-m", "pip", "install", "--quiet"]
            subprocess.run([*pip, *packages], check=True)

    return install_once("pyrdf2vec", site, build, "Check the network.") / "bin" / "python"


def compare_walks(source: Path, dataset: str, peer_entities: int, folder: Path) -> None:
    site = Site.from_environment()
    with (folder / "facts.tsv").open("w") as file:
        file.writelines("\t".join(fact) + "\n" for fact in read_triples(source) if fact)
    write_facts(read_triples(source), folder / "graph")
    graph = read_artifact(folder / "graph")
    names, examples = Names(graph), load_dataset(dataset, 0, site).examples
    pairs = names.numbers(name for example in examples for name in example.entities).reshape(-1, 2)
    entities = np.unique(pairs[pairs != MISSING])

    started = time.perf_counter()
    made = sum(map(len, Walks(Facts(graph, pairs), entities, WALKS, DEPTH, 0).batches()))
    ours = made / (time.perf_counter() - started)
    sample = np.random.default_rng(0).permutation(entities)[:peer_entities]
    command = [
        peer_python(site),
        Path(__file__).with_name("pyrdf2vec_peer.py"),
        folder / "facts.tsv",
    ]
    arguments = [" ".join(names.text(entity) for entity in sample), str(WALKS), str(DEPTH)]
    peer = WALKS * len(sample) / float(subprocess.check_output([*command, *arguments]))
    row = [f"{made:,}", f"{ours:,.0f}", f"{peer:,.0f}", f"{ours / peer:.0f}"]
    print_rows(["walks", "recli a second", "pyRDF2Vec a second", "times faster"], [row])


def graph_with_hubs(folder: Path) -> Artifact:
    """H0 and H1 have a million edges each, and no neighbour in common. X0 to X99 are far off."""

    def triples() -> Iterator[Triple]:
        for facts in random_facts(2_000_000):
            yield from ((f"Q{h}", f"P{p}", f"Q{t}") for h, p, t in facts.tolist())
        yield from ((f"Q{n}", "P1", f"H{n % 2}") for n in range(2_000_000))
        yield from ((f"X{n}", "P1", f"Q{2 * n + 1001}") for n in range(100))

    write_facts(triples(), folder / "hubs")
    return read_artifact(folder / "hubs")


def time_paths(graph: Artifact) -> None:
    kinds = {
        "ordinary entities": [(f"Q{5000 + n}", f"Q{1_000_000 + 2 * n}") for n in range(100)],
        "an entity and a hub": [(f"X{n}", "H0") for n in range(100)],
        "two hubs": [("H0", "H1")],
    }
    rows = []
    for kind, named in kinds.items():
        pairs = Names(graph).numbers(name for pair in named for name in pair).reshape(-1, 2)
        facts, times = Facts(graph, pairs), []
        for hops in (2, 3, 4):
            started = time.perf_counter()
            for start, end in pairs.tolist():
                shortest_path(facts, start, end, hops)
            times.append(f"{1000 * (time.perf_counter() - started) / len(pairs):.2f}")
        rows.append([kind, *times])
    print_rows(["ms for a path between", "2 hops", "3 hops", "4 hops"], rows)


@click.command()
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@click.option("--dataset", required=True)
@click.option("--peer-entities", default=1000)
def main(source: Path, dataset: str, peer_entities: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        compare_walks(source, dataset, peer_entities, Path(folder))
        click.echo()
        time_paths(graph_with_hubs(Path(folder)))


if __name__ == "__main__":
    main()
