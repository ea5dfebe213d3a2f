"""An extraction whose shards are jobs."""

import io
import json
import tarfile
from collections.abc import Callable, Iterator
from itertools import count, islice
from pathlib import Path

from recli.orchestrator.planning.storing import pending_jobs
from recli.orchestrator.planning.submission import submit
from recli.orchestrator.planning.work import Work
from recli.orchestrator.queue.lookup import REFITS
from recli.shared.hashing import content_key
from recli.shared.resources import GpuGain
from recli.shared.specs.jobs import ExtractJob, Outline
from recli.shared.specs.pipeline import Lookup
from recli.shared.store.artifacts import ArtifactStore
from recli.shared.store.database import Database
from recli.shared.store.records import GridRecord
from recli.worker.extraction.finders import Listed
from recli.worker.extraction.parts import BATCH, Found, Part
from recli.worker.extraction.run import Extraction
from recli.worker.inference.recovery import Recovery

MODEL, NAMES, PIPELINE, GIVEN = "model", "names.jsonl", "pipeline", "given"  # in a job's archive
# Shards grow, so that a small run has several, and a large one seldom loads the model.
_FEWEST_BATCHES, _MOST_BATCHES, _SHARDS_OF_A_SIZE = 2, 64, 8
_ENCODER_SECONDS, _OTHER_SECONDS = 1.2e-3, 1e-4  # of a character


def is_worth_sharing(extraction: Extraction) -> bool:
    return extraction.texts.characters > _FEWEST_BATCHES * BATCH


def on_cluster(
    extraction: Extraction, database: Database, wait: Callable[[GridRecord], object]
) -> Iterator[Found]:
    """The same documents and model make the same grid, which goes on where it was."""
    store, manifest, jobs = ArtifactStore(database), extraction.model.manifest, []
    entities = _entities(extraction)
    model = store.put("model", lambda path: _pack(extraction, path), keep_local=False)
    encodes = not isinstance(manifest.features, Lookup) and manifest.features.encoder is not None
    weights = sum(file.stat().st_size for file in extraction.model.folder.rglob("*.safetensors"))
    memory = 500 + 2e-6 * weights + 600 * encodes * (1 + len(extraction.model.members))
    plugins = {name for own in extraction.model.members for name in own.manifest.plugins}
    for number, shard in enumerate(_shards(extraction.batches()), 1):
        stored = [[part.stored() for part in batch] for batch in shard]
        seconds = 5 + BATCH * len(shard) * (_ENCODER_SECONDS if encodes else _OTHER_SECONDS)
        gain = GpuGain.MUCH if encodes else GpuGain.NONE
        jobs.append(
            ExtractJob(
                plugins=tuple(sorted(plugins)),
                model=model,
                documents=store.put_arrays("documents", {}, stored, keep_local=False),
                entities=entities,
                has_ids=extraction.finder.has_ids,
                threshold=extraction.threshold,
                window=extraction.extractor.window,
                planned=Outline(f"extract, shard {number}", (), seconds, "extract", memory, gain),
            )
        )
    key = content_key([job.key for job in jobs])
    columns = {"dataset": "documents", "dataset_hash": key, "metric": manifest.metric}
    distinct = list({job.key: job for job in jobs}.values())
    plan = Work(f"extract-{key[:8]}", columns | {"spec": {REFITS: ""}}, [], [*distinct], [])
    wait(submit(database, plan, pending_jobs(database, plan)))
    for job in jobs:
        yield from map(Found.from_stored, Recovery(database).output(job.key).meta)


def _shards(batches: Iterator[list[Part]]) -> Iterator[list[list[Part]]]:
    for number in count():
        size = min(_FEWEST_BATCHES << min(number // _SHARDS_OF_A_SIZE, 10), _MOST_BATCHES)
        if not (shard := list(islice(batches, size))):
            return
        yield shard


def _entities(extraction: Extraction) -> str | None:
    if extraction.takes_given:
        return GIVEN
    if isinstance(extraction.finder, Listed):
        return NAMES
    return PIPELINE if extraction.finder.folder else None


def _pack(extraction: Extraction, path: Path) -> None:
    """Without times and owners, so that equal contents give an equal file."""

    def plain(member: tarfile.TarInfo) -> tarfile.TarInfo:
        return member.replace(mtime=0, mode=0o755, uid=0, gid=0, uname="", gname="", deep=False)

    finder = extraction.finder
    with tarfile.open(path, "w", dereference=True) as archive:
        archive.add(extraction.model.folder, MODEL, filter=plain)
        if finder.folder:
            archive.add(finder.folder, PIPELINE, filter=plain)
        if isinstance(finder, Listed):
            rows = (dict(zip(("name", "type", "id"), own, strict=False)) for own in finder.names)
            names = "".join(json.dumps(row) + "\n" for row in rows).encode()
            (member := tarfile.TarInfo(NAMES)).size = len(names)
            archive.addfile(member, io.BytesIO(names))
