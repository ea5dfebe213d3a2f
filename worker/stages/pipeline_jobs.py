"""The jobs that run the pipeline's steps. Each loads its model before the time is counted."""

import logging

from recli.shared.specs.jobs import EdgesJob, EncodeJob, GatherJob, GraphJob, ParseJob
from recli.shared.specs.pipeline import Lookup, Text
from recli.worker.inputs.examples import count_oddities
from recli.worker.inputs.graph import Graph
from recli.worker.pipeline.graphs.entity_nodes import with_knowledge
from recli.worker.pipeline.graphs.semantic import SemanticEdges
from recli.worker.pipeline.parse.spacing import spaced
from recli.worker.stages.context import Job
from recli.worker.stages.loading import knowledge_of, parses_of, sentences_of, vectors_of

log = logging.getLogger("recli")


def parse(job: Job, spec: ParseJob) -> str:
    sentences, _ = sentences_of(job, spec), job.pipeline.load(spec.parser)
    parses = job.compute(job.pipeline.parse, spec.parser, sentences)
    log.info("%d sentences, %d tokens", len(sentences), len(parses.words))
    return job.publish(*parses.stored())


def encode(job: Job, spec: EncodeJob) -> str:
    if isinstance(spec.features, Text):
        parses = parses_of(job, spec.parses)
        return job.publish(vars(job.pipeline.encode(spec.features, parses)), parses.passages())
    if spec.bank:
        sentences = job.upload().meta["sentences"][spec.start : spec.stop]
        encoded = job.compute(job.pipeline.load(spec.features).encode, [*map(spaced, sentences)])
    else:
        job.pipeline.load(spec.features, (parses := parses_of(job, spec.parses)).words)
        encoded = job.compute(job.pipeline.encode, spec.features, parses)
    log.info("%d tokens, %d dimensions", len(encoded.rows), encoded.vectors.shape[1])
    if isinstance(spec.features, Lookup):
        share = 100 * (encoded.rows > 0).mean()
        log.info("%.1f%% of tokens have a vector; the rest get zeros", share)
    return job.publish(vars(encoded))


def gather(job: Job, spec: GatherJob) -> None:
    """Only a place in the dependencies: it runs when all of an encoder's shards are done."""


def edges(job: Job, spec: EdgesJob) -> str:
    inputs = parses_of(job, spec.parses), vectors_of(job, spec.features)
    found = job.compute(job.pipeline.edges, spec.source, *inputs)
    log.info("%d edges; %d sentences without a parse", found.graph.edges.shape[1], found.unparsed)
    arrays, meta = found.graph.stored()
    return job.publish(arrays, meta | {"tokens": found.tokens, "unparsed": found.unparsed})


def graph(job: Job, spec: GraphJob) -> str:
    parses = parses_of(job, spec.parses)
    semantic = {name: _joined_edges(job, keys) for name, keys in spec.semantic.items()}
    built, whole = job.compute(job.pipeline.graphs, spec, parses, semantic)
    kept_tokens = int(built.kept.sum())
    if nodes := spec.knowledge:
        knowledge = knowledge_of(job.inputs([nodes.links])[0])
        built = with_knowledge(built, knowledge if nodes.paths else knowledge.without_paths())
    report = {
        **count_oddities(parses, whole),
        "no_parse": {name: found.unparsed for name, found in semantic.items()},
        "sources": spec.sources,
        "tokens": len(parses.words),
        "kept_tokens": kept_tokens,
        "listed_edges": built.graph.edges.shape[1],
        "edge_types": len(built.graph.types),
    }
    log.info("%s", report)
    job.report(report)
    return job.publish(*built.stored())


def _joined_edges(job: Job, keys: list[str]) -> SemanticEdges:
    shards = [
        SemanticEdges(Graph.from_stored(s.arrays, s.meta), s.meta["tokens"], s.meta["unparsed"])
        for s in job.inputs(keys)
    ]
    return SemanticEdges.join(shards)
