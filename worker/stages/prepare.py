"""The jobs that come before training."""

import logging

from shared.downloads.conda import spacy_model
from shared.downloads.encoders import Encoder, fetch_encoder
from shared.downloads.files import GLOVE
from shared.store.examples import load_sentences
from worker.features.encoder import TransformerEncoder
from worker.features.glove import look_up
from worker.graphs.graph import build_graph
from worker.graphs.parses import Parses
from worker.parsing.spacy_parser import SpacyParser
from worker.stages.context import Job

log = logging.getLogger("recli")


def parse(job: Job) -> str:
    with job.database.read() as connection:
        sentences = load_sentences(connection, **job.lease.payload)
    parses = SpacyParser(spacy_model(job.settings)).parse(sentences)
    log.info("%d sentences, %d tokens", len(sentences), len(parses.words))
    return job.publish(
        {"offsets": parses.offsets, "heads": parses.heads, "spans": parses.spans},
        {"words": parses.words, "relations": parses.relations},
    )


def encode(job: Job) -> str:
    payload, parses = job.lease.payload, _parses(job)
    if "encoder" in payload:
        folder = fetch_encoder(Encoder(**payload["encoder"]), job.settings)
        first, last = payload["layers"]
        encoder = TransformerEncoder(folder, range(first, last + 1), job.device)
        encoded = encoder.encode(parses.sentences())
    else:
        path = (
            job.store.get(payload["upload"]) if "upload" in payload else GLOVE.fetch(job.settings)
        )
        encoded = look_up(parses.words, path)
        log.info(
            "%.1f%% of tokens have a vector; the rest get zeros", 100 * (encoded.rows > 0).mean()
        )
    log.info("%d tokens, %d dimensions", len(encoded.rows), encoded.vectors.shape[1])
    return job.publish({"vectors": encoded.vectors, "rows": encoded.rows})


def gather(job: Job) -> None:
    """Only a place in the dependencies: it runs when all of an encoder's shards are done."""


def graph(job: Job) -> str:
    parses = _parses(job)
    built = build_graph(job.lease.payload["graph"], parses)
    log.info("%d listed edges, %d types", built.edges.shape[1], len(built.types))
    return job.publish(
        {"edges": built.edges, "offsets": parses.offsets, "entities": parses.entity_tokens()},
        {"types": built.types, "symmetric": built.symmetric, "clique_type": built.clique_type},
    )


def _parses(job: Job) -> Parses:
    shards = job.inputs(job.lease.payload["parses"])
    return Parses.join([Parses(**shard.arrays, **shard.meta) for shard in shards])
