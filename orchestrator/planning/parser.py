"""Plans the training of the built-in parser on a user's graph bank."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sa

from recli.orchestrator.planning.storing import pending_jobs
from recli.orchestrator.planning.submission import submit
from recli.orchestrator.planning.work import Work
from recli.orchestrator.queue import transitions
from recli.orchestrator.sources.features import choose_encoding, encoder_shape
from recli.orchestrator.sources.named import PARSER, Source, register
from recli.shared.datasets.example import SPLITS
from recli.shared.datasets.tokens import plain_word
from recli.shared.errors import InputError, writing_out
from recli.shared.hashing import content_key
from recli.shared.names import own_name
from recli.shared.semantics.banks import read_bank
from recli.shared.semantics.parsed import Parsed
from recli.shared.specs.jobs import EncodeJob, ParserJob, shards_of
from recli.shared.states import JobState
from recli.shared.store.artifacts import ArtifactStore, DamagedArtifact
from recli.shared.store.database import Database
from recli.shared.store.records import GridRecord
from recli.shared.store.tables import job
from recli.shared.text import storable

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
    name = own_name(name)
    if encoder.lower() == "glove":
        raise InputError("The parser needs an encoder. Use --features bert, or another model.")
    features = choose_encoding(encoder, "upper", database.site)
    read = {split: read_bank(path, name, encoding) for split, path in files.items()}
    splits = {split: [s for s in found if s.edges is not None] for split, found in read.items()}
    if "dev" not in splits:
        splits |= _hold_out(splits["train"], files["train"])
    sizes = {split: len(splits[split]) for split in SPLITS if split in splits}
    bank = _upload(database, splits)

    size = sum(sizes.values())
    weights = encoder_shape(features.encoder, database.site).megabytes
    encode = partial(EncodeJob, features=features, bank=bank, weights=weights)
    encoded = [encode(start=start, stop=stop) for start, stop in shards_of(size)]
    own: dict[str, Any] = {"epochs": epochs, "seed": seed, "sentences": sizes["train"]}
    training = ParserJob(bank=bank, features=features, shards=[e.key for e in encoded], **own)
    columns = {"dataset": f"parser-{name}", "dataset_hash": bank, "metric": "f1", "spec": {}}
    description = f"a parser trained on {storable(files['train'].name)}"
    source = Source(PARSER, name, description, features.model_dump(), job_key=training.key)
    unparsed = sum(map(len, read.values())) - size
    return ParserPlan(None, columns, [], [*encoded, training], [], source, sizes, unparsed)


def submit_parser(database: Database, plan: ParserPlan) -> GridRecord:
    """Its name takes effect when the job is done. A parser whose file is gone is trained again."""
    try:
        _weights(database, plan)
    except DamagedArtifact:
        with database.exclusive() as connection:
            done = sa.select(job.c.id).filter_by(key=plan.source.job_key, state=JobState.DONE)
            transitions.move(
                connection, connection.scalars(done).all(), JobState.WAITING, artifact=None
            )
    grid = submit(database, plan, pending_jobs(database, plan))
    register(database, plan.source)
    return grid


def copy_weights(database: Database, plan: ParserPlan, target: Path) -> None:
    with writing_out(target):
        shutil.copyfile(_weights(database, plan), target)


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
    numbers = np.split(np.arange(len(sentences)), ends[:-1])
    arrays: dict[str, np.ndarray] = dict(zip(SPLITS, numbers, strict=True))
    arrays |= {"offsets": offsets, "edges": np.array(edges, dtype=np.int32).reshape(-1, 3).T}
    words = [[plain_word(word) for word in sentence.words] for sentence in sentences]
    return ArtifactStore(database).put_arrays(
        "bank", arrays, {"sentences": words, "labels": labels}
    )
