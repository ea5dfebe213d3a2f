"""What a training job writes about its run. Every write checks the job's lease."""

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


@dataclass(frozen=True)
class SplitResult:
    scores: Scores
    predictions: list[dict[str, Any]] = field(default_factory=list)


def create_run(connection: sa.Connection, job_id: int, **values: Any) -> None:
    created = sa.insert(run).values(state=RunState.RUNNING, started_at=utc_now(), **values)
    run_id = connection.execute(created.returning(run.c.id)).scalar_one()
    connection.execute(sa.update(job).where(job.c.id == job_id).values(run_id=run_id))


def open_final(database: Database, lease: Lease, key: str, params: dict[str, Any]) -> bool:
    """Give the job its run. False if an equal run is complete, which then finishes the job."""
    equal = sa.select(run.c.id).filter_by(key=key, kind=RunKind.FINAL, state=RunState.COMPLETE)
    with database.write() as connection:
        if (run_id := connection.scalar(equal.limit(1))) is not None:  # only then a state changes
            database.lock_states(connection)
            run_id = connection.scalar(equal.limit(1))
        if (row := held(connection, lease)).run_id is not None:
            return True
        if run_id is None:
            seed = row.spec_as(FinalJob).seed
            create_run(connection, row.id, key=key, kind=RunKind.FINAL, seed=seed, params=params)
            return True
        mark_done(connection, row, run_id=run_id)
        summarise_cells(connection, _cells_of(connection, row.id))
        return False


class RunWriter:
    def __init__(self, database: Database, lease: Lease) -> None:
        self._database, self._lease = database, lease

    def update(self, **values: Any) -> RunRecord:
        with holding(self._database, self._lease) as (connection, row):
            return _update(connection, row.run_id, **values)

    def rewind(self, epochs: int) -> None:
        """Forget the epochs that an earlier attempt trained after its last checkpoint."""
        with holding(self._database, self._lease) as (connection, row):
            later = sa.delete(epoch).where(epoch.c.run_id == row.run_id, epoch.c.epoch > epochs)
            connection.execute(later)
            _update(connection, row.run_id, epochs=epochs)

    def add_epoch(self, number: int, **values: float) -> None:
        with holding(self._database, self._lease) as (connection, row):
            connection.execute(sa.insert(epoch), {"run_id": row.run_id, "epoch": number, **values})
            _update(connection, row.run_id, epochs=number)

    def finish(self, state: RunState, results: dict[str, SplitResult], **values: Any) -> list[str]:
        """Store the results and finish the job, all or nothing. Returns artifacts to delete."""
        with self._database.write() as connection:
            run_id = held(connection, self._lease, lock=False).run_id
            try:  # the bulk, before the lock
                for split, result in results.items():
                    _insert_result(connection, {"run_id": run_id, "split": split}, result)
            except sa.exc.IntegrityError:  # another attempt has finished, or the grid is deleted
                raise LeaseLost from None
            self._database.lock_states(connection)
            row = held(connection, self._lease)
            ended = _update(connection, row.run_id, state=state, finished_at=utc_now(), **values)
            _update(connection, row.run_id, checkpoint=None, study_is_behind=bool(ended.study))
            mark_done(connection, row)
            spare = [ended.checkpoint] if ended.checkpoint else []
            if ended.kind == RunKind.FINAL:
                beaten = summarise_cells(connection, _cells_of(connection, row.id))
                spare += drop_beaten_weights(connection, beaten)
            return spare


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
