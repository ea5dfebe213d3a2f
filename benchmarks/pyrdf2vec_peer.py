"""Under pyRDF2Vec's own interpreter: prints the seconds that its walks take, without loading.

Usage: pyrdf2vec_peer.py TRIPLES_TSV ENTITIES WALKS DEPTH
"""

import sys
import time
from pathlib import Path

from pyrdf2vec.graphs import KG, Vertex
from pyrdf2vec.walkers import RandomWalker


def main(triples: str, entities: str, walks: str, depth: str) -> None:
    graph = KG()
    for line in Path(triples).read_text().splitlines():
        head, property, tail = line.split("\t")
        start, end = Vertex(head), Vertex(tail)
        graph.add_walk(start, Vertex(property, predicate=True, vprev=start, vnext=end), end)
    walker = RandomWalker(int(depth), int(walks), random_state=0)
    walker.sampler.fit(graph)
    started = time.perf_counter()
    for entity in entities.split():
        walker.extract_walks(graph, Vertex(entity))
    print(time.perf_counter() - started)


if __name__ == "__main__":
    main(*sys.argv[1:])
