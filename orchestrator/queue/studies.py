"""Repairs Optuna's studies from our runs.

Optuna commits on its own connection, so a crash can leave a trial behind its run. A run is
flagged in the transaction that changes it, and any reconciler may then copy it over.
"""

from contextlib import suppress
from typing import TYPE_CHECKING

import sqlalchemy as sa

from recli.shared.errors import Unavailable
from recli.shared.states import JobState, RunState
from recli.shared.store.database import OUTAGES, Database
from recli.shared.store.schema import optuna_storage
from recli.shared.store.tables import epoch, job, run

if TYPE_CHECKING:
    from optuna.storages import RDBStorage


def update_studies(database: Database) -> None:
    with database.read() as connection:
        behind = connection.scalars(sa.select(run.c.id).filter_by(study_is_behind=True)).all()
    if not behind:
        return
    from optuna.exceptions import StorageInternalError

    try:
        storage = optuna_storage(database)
        try:
            for run_id in behind:
                copy_run_to_trial(database, storage, run_id)
        finally:
            storage.remove_session()
            storage.engine.dispose()
    except (StorageInternalError, *OUTAGES):
        raise Unavailable(f"Lost the database {database} while updating a study.") from None


def copy_run_to_trial(database: Database, storage: RDBStorage, run_id: int) -> None:
    from optuna.exceptions import UpdateFinishedTrialError
    from optuna.trial import TrialState

    with database.read() as connection:
        row = connection.execute(
            sa.select(run, job.c.state.label("job_state")).join(job).where(run.c.id == run_id)
        ).one()
        scores = connection.execute(
            sa.select(epoch.c.epoch, epoch.c.dev_score).where(epoch.c.run_id == run_id)
        ).all()
    # An interrupted trial waits, because Optuna never lets a finished one go on.
    stopped = (
        TrialState.FAIL if row.job_state in (JobState.FAILED, JobState.DONE) else TrialState.WAITING
    )
    ongoing = {RunState.RUNNING: TrialState.RUNNING, RunState.COMPLETE: TrialState.COMPLETE}
    state = {**ongoing, RunState.PRUNED: TrialState.PRUNED}.get(row.state, stopped)
    if (trial_id := row.optuna_trial_id) is not None:
        with suppress(UpdateFinishedTrialError):  # another process was quicker
            reported = storage.get_trial(trial_id).intermediate_values
            for number, score in scores:
                if reported.get(number) != score:
                    storage.set_trial_intermediate_value(trial_id, number, score)
            if state.is_finished():  # a trial that never ran has no start time, which it needs
                storage.set_trial_state_values(trial_id, TrialState.RUNNING)
            values = None if row.dev_score is None else [row.dev_score]
            storage.set_trial_state_values(trial_id, state, values)
    with database.write() as connection:
        # If the run has changed meanwhile, this copy may have undone a newer one.
        changed = (run.c.state != row.state) | run.c.optuna_trial_id.is_distinct_from(trial_id)
        connection.execute(sa.update(run).where(run.c.id == run_id).values(study_is_behind=changed))
