"""What a finished run needs, made again in this process if the store has lost it."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from recli.orchestrator.analysis.lineage import Lineage
from recli.orchestrator.queue.lookup import find_job
from recli.shared.arrays import Artifact
from recli.shared.errors import InputError
from recli.shared.states import JobState, Queue
from recli.shared.store.artifacts import ArtifactStore, DamagedArtifact, artifact_name
from recli.shared.store.database import Database
from recli.shared.store.tables import job, run

log = logging.getLogger("recli")


@dataclass(frozen=True)
class Trained:
    weights: str  # an artifact
    dev_score: float
    test_score: float
    is_original: bool = True


class Recovery:
    def __init__(self, database: Database) -> None:
        self.database, self.store = database, ArtifactStore(database)
        self._made: dict[str, str] = {}  # by their jobs' keys
        self._differs = False

    def output(self, key: str) -> Artifact:
        """Of the finished job with this key."""
        row = find_job(self.database, key)
        if name := self._made.get(key, row.artifact):
            with suppress(DamagedArtifact):
                return self.store.read(name)
        from recli.worker.stages.local import run_again

        log.info("Making again: %s", row.title)
        if upload := row.spec.upload:
            self.upload(upload)
        name = self._made[key] = run_again(row, self.database, self.output)
        # A name holds its contents' hash. Other runs were trained on those, so it is not replaced.
        self._differs |= row.spec.queue == Queue.KG and name != row.artifact
        with self.database.exclusive() as connection:
            evicted = sa.update(job).filter_by(key=key, state=JobState.DONE, artifact=None)
            connection.execute(evicted.values(artifact=name, evicted=False))
        return self.store.read(name)

    def upload(self, name: str) -> Path:
        """A user's own file, which only the user can give again."""
        with suppress(DamagedArtifact):
            return self.store.get(name)
        own = self.database.site.glove_path
        if own and own.is_file() and artifact_name("vectors", own, Path(name).suffix) == name:
            self.store.backend.upload(own, name)
            return self.store.get(name)
        remedy = {
            "vectors": "Set RECLI_GLOVE_PATH to the file that the grid used",
            "knowledge": "Run `recli kg import FILE --name NAME` on the facts that the grid used",
            "parses": "Run the grid's `recli parses import` again",
        }.get(name.partition("-")[0], "Run the grid's `recli train-parser` again")
        raise InputError(f"The store has lost {name}. {remedy}, and then this command.")

    def trained(self, found: Lineage) -> Trained:
        """The run's weights, which fit the entity vectors that `output` gives."""
        own = found.run
        if nodes := found.graph_job.knowledge:
            self.output(nodes.links)
            self.output(found.recipe.features[-1])
        if own.weights and not self._differs:
            with suppress(DamagedArtifact):
                self.store.get(own.weights)
                return Trained(own.weights, own.dev_score, own.test_score)
        from recli.worker.stages.local import train_again

        log.info("Run %d has no weights, so it is trained again.", own.id)
        weights, dev, test, repeats = train_again(found, self.output)
        if is_original := repeats and not self._differs:
            with self.database.exclusive() as connection:
                connection.execute(sa.update(run).filter_by(id=own.id).values(weights=weights))
        return Trained(weights, dev, test, is_original)
