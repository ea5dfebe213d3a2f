"""Plans the training of the built-in parser on a user's graph bank."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import sqlalchemy as sa

from orchestrator import states
from orchestrator.encoding import choose_features, encoder_name, features_identity
from orchestrator.lookup import Grid
from orchestrator.planned import Jobs, Work
from orchestrator.preparation import shards_of
from orchestrator.sources import PARSER, Source, register
from orchestrator.submission import pending_jobs, submit
from shared.datasets.example import SPLITS
from shared.datasets.text import storable
from shared.datasets.tokens import plain_word
from shared.errors import InputError
from shared.hashing import content_key
from shared.semantics.banks import read_bank
from shared.semantics.parsed import Parsed
from shared.store.artifacts import ArtifactStore, DamagedArtifact
from shared.store.database import Database
from shared.store.tables import job

_DEV_SHARE = 0.1


@dataclass(frozen=True)
class ParserPlan(Work):
    source: Source
    sizes: dict[str, int]  # sentences in each split
    unparsed: int  # sentences without a graph, which there is nothing to learn from


def plan_parser(
    database: Database,
    name: str,
    files: Mapping[str, Path],
    encoder: str,
    epochs: int,
    seed: int,
    encoding: str | None = None,
) -> ParserPlan:
    """`files` are by split. The bank goes into the store, where workers can read it."""
    if encoder.lower() == "glove":
        raise InputError("The parser needs an encoder. Use --features bert, or another model.")
    features = choose_features(encoder, "upper", database.settings)
    read = {split: read_bank(path, name, encoding) for split, path in files.items()}
    splits = {split: [s for s in found if s.edges is not None] for split, found in read.items()}
    if "dev" not in splits:
        splits |= _hold_out(splits["train"], files["train"])
    sizes = {split: len(splits[split]) for split in SPLITS if split in splits}
    bank = _upload(database, splits)

    jobs, size = Jobs(), sum(sizes.values())
    shards = [
        jobs.add(
            "encode",
            f"encode {encoder}, sentences {start + 1}-{stop}",
            {"upload": bank, "start": start, "stop": stop, **features},
            [],
            1 + 0.02 * (stop - start),
            encoder_name(features),
            identity=[bank, start, features_identity(features)],
        )
        for start, stop in shards_of(size)
    ]
    training = {"shards": shards, "epochs": epochs, "seed": seed}
    payload = {**training, "upload": bank, "features": features}
    cost = 1 + 0.003 * sizes["train"] * epochs
    key = jobs.add("parser", "train the parser", payload, shards, cost, "", training, "train")
    columns = {"dataset": f"parser-{name}", "dataset_hash": bank, "metric": "f1", "spec": {}}
    source = Source(
        PARSER, name, f"a parser trained on {storable(files['train'].name)}", features, job_key=key
    )
    unparsed = sum(map(len, read.values())) - size
    return ParserPlan(None, columns, [], list(jobs.values()), [], source, sizes, unparsed)


def submit_parser(database: Database, plan: ParserPlan) -> Grid:
    """Its name takes effect when the job is done. A parser whose file is gone is trained again."""
    try:
        _weights(database, plan)
    except DamagedArtifact:
        with database.exclusive() as connection:
            done = sa.select(job.c.id).filter_by(key=plan.source.job_key, state="done")
            states.move(connection, connection.scalars(done).all(), "waiting", artifact=None)
    grid = submit(database, plan, pending_jobs(database, plan))
    register(database, plan.source)
    return grid


def copy_weights(database: Database, plan: ParserPlan, target: Path) -> None:
    try:
        shutil.copyfile(_weights(database, plan), target)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}. Change --out.") from error


def _weights(database: Database, plan: ParserPlan) -> Path:
    with database.read() as connection:
        name = connection.scalar(sa.select(job.c.artifact).filter_by(key=plan.source.job_key))
    if name is None:
        raise DamagedArtifact(plan.source.name)
    return ArtifactStore(database).get(name)


def _hold_out(sentences: list[Parsed], path: Path) -> dict[str, list[Parsed]]:
    """By the words, so that a sentence which repeats stays on one side."""
    distinct = sorted({content_key(sentence.words) for sentence in sentences})
    held = set(distinct[: max(round(_DEV_SHARE * len(distinct)), 1)])
    train = [s for s in sentences if content_key(s.words) not in held]
    if not any(sentence.edges for sentence in train):
        raise InputError(f"{path} has too few graphs to hold some out. Add more, or give --dev.")
    return {"train": train, "dev": [s for s in sentences if content_key(s.words) in held]}


def _upload(database: Database, splits: Mapping[str, list[Parsed]]) -> str:
    sentences = [sentence for split in SPLITS for sentence in splits.get(split, ())]
    offsets = np.cumsum([0, *(len(sentence.words) for sentence in sentences)])
    labels = sorted({label for sentence in sentences for *_, label in sentence.edges or ()})
    number_of = {label: number for number, label in enumerate(labels)}
    edges = [
        (start + source, start + target, number_of[label])
        for start, sentence in zip(offsets.tolist(), sentences, strict=False)
        for source, target, label in sentence.edges or ()
        if source != target
    ]
    ends = np.cumsum([len(splits.get(split, ())) for split in SPLITS])
    arrays = dict(zip(SPLITS, np.split(np.arange(len(sentences)), ends[:-1]), strict=True))
    arrays |= {"offsets": offsets, "edges": np.array(edges, dtype=np.int32).reshape(-1, 3).T}
    words = [[plain_word(word) for word in sentence.words] for sentence in sentences]
    return ArtifactStore(database).put_arrays(
        "bank", arrays, {"sentences": words, "labels": labels}
    )
