"""What a training job writes about its run. Every write checks the job's lease."""

import time
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from recli.orchestrator.queue.leases import Lease, LeaseLost, held, holding, mark_done
from recli.orchestrator.queue.summaries import drop_beaten_weights, summarise_cells
from recli.shared.metrics import Scores
from recli.shared.specs.jobs import FinalJob
from recli.shared.states import RunKind, RunState
from recli.shared.store.database import Database, insert_rows, utc_now
from recli.shared.store.records import RunRecord
from recli.shared.store.tables import epoch, grid_job, job, metric, prediction, run

UNSEEN = "test_unseen"  # in `metrics`, the part of test whose entities train lacks
_EPOCH_SECONDS = 15  # between writes of epochs to a server, each of which opens a connection


@dataclass(frozen=True)
class SplitResult:
    scores: Scores
    predictions: list[dict[str, Any]] = field(default_factory=list)


def create_run(connection: sa.Connection, job_id: int, **values: Any) -> None:
    created = sa.insert(run).values(state=RunState.RUNNING, started_at=utc_now(), **values)
    run_id = connection.execute(created.returning(run.c.id)).scalar_one()
    connection.execute(sa.update(job).where(job.c.id == job_id).values(run_id=run_id))


def open_final(
    database: Database, lease: Lease, key: str, params: dict[str, Any], fold: int | None = None
) -> bool:
    """Give the job its run. False if an equal run is complete, which then finishes the job."""
    equal = sa.select(run.c.id).filter_by(key=key, kind=RunKind.FINAL, state=RunState.COMPLETE)
    with database.write() as connection:
        if (run_id := connection.scalar(equal.limit(1))) is not None:  # only then a state changes
            database.lock_states(connection)
            run_id = connection.scalar(equal.limit(1))
        if (row := held(connection, lease)).run_id is not None:
            return True
        if run_id is None:
            own = {"seed": row.spec_as(FinalJob).seed, "params": params, "fold": fold}
            create_run(connection, row.id, key=key, kind=RunKind.FINAL, **own)
            return True
        mark_done(connection, row, run_id=run_id)
        summarise_cells(connection, _cells_of(connection, row.id))
        return False


class RunWriter:
    def __init__(self, database: Database, lease: Lease) -> None:
        self._database, self._lease = database, lease
        self._unwritten: list[dict[str, float]] = []
        self._written_at = time.monotonic()

    def update(self, **values: Any) -> RunRecord:
        """Along with the epochs so far, so that a checkpoint is never ahead of them."""
        with holding(self._database, self._lease) as (connection, row):
            return _update(connection, row.run_id, **values | self._write(connection, row.run_id))

    def rewind(self, epochs: int) -> None:
        """Forget the epochs that an earlier attempt trained after its last checkpoint."""
        with holding(self._database, self._lease) as (connection, row):
            later = sa.delete(epoch).where(epoch.c.run_id == row.run_id, epoch.c.epoch > epochs)
            connection.execute(later)
            _update(connection, row.run_id, epochs=epochs)

    def add_epoch(self, number: int, **values: float) -> None:
        self._unwritten.append({"epoch": number, **values})
        if self._database.is_sqlite or time.monotonic() - self._written_at >= _EPOCH_SECONDS:
            self.update()

    def finish(self, state: RunState, results: dict[str, SplitResult], **values: Any) -> list[str]:
        """Store the results and finish the job, all or nothing. Returns artifacts to delete."""
        with self._database.write() as connection:
            run_id = held(connection, self._lease, lock=False).run_id
            checkpoint = connection.scalar(sa.select(run.c.checkpoint).filter_by(id=run_id))
            try:  # the bulk, before the lock
                values |= self._write(connection, run_id)
                for split, result in results.items():
                    _insert_result(connection, {"run_id": run_id, "split": split}, result)
            except sa.exc.IntegrityError:  # another attempt has finished, or the grid is deleted
                raise LeaseLost from None
            self._database.lock_states(connection)
            row = held(connection, self._lease)
            values |= {"checkpoint": None, "study_is_behind": run.c.study.is_not(None)}
            ended = _update(connection, run_id, state=state, finished_at=utc_now(), **values)
            mark_done(connection, row)
            spare = [checkpoint] if checkpoint else []
            if ended.kind == RunKind.FINAL:
                beaten = summarise_cells(connection, _cells_of(connection, row.id))
                spare += drop_beaten_weights(connection, beaten)
            return spare

    def _write(self, connection: sa.Connection, run_id: int | None) -> dict[str, Any]:
        """Inserts the unwritten epochs, and returns what the run's row must then say."""
        rows, self._unwritten, self._written_at = self._unwritten, [], time.monotonic()
        insert_rows(connection, epoch, [row | {"run_id": run_id} for row in rows])
        return {"epochs": rows[-1]["epoch"]} if rows else {}


def _update(connection: sa.Connection, run_id: int | None, **values: Any) -> RunRecord:
    changed = sa.update(run).where(run.c.id == run_id).values(**values)
    return RunRecord.of(connection.execute(changed.returning(run)).one())


def _cells_of(connection: sa.Connection, job_id: int) -> list[int]:
    cells = sa.select(grid_job.c.cell_id).where(grid_job.c.job_id == job_id)
    return list(connection.scalars(cells))


def _insert_result(connection: sa.Connection, owner: dict[str, Any], result: SplitResult) -> None:
    by_label: dict[Any, dict[str, float]] = {None: result.scores.overall, **result.scores.per_label}
    rows = [
        {**owner, "label": label, "name": name, "value": value}
        for label, scores in by_label.items()
        for name, value in scores.items()
    ]
    connection.execute(sa.insert(metric), rows)
    insert_rows(connection, prediction, [owner | row for row in result.predictions])
