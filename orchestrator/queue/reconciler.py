"""Takes back the jobs of lost workers, and makes Optuna agree with SQL.

Both can be repeated, and run by several processes at once. The worker that has the lead does
them, or with no worker the watching command, so there is no scheduler to keep alive.
"""

from recli.orchestrator.queue import leases
from recli.orchestrator.queue.studies import update_studies
from recli.shared.store.database import Database


def reconcile(database: Database) -> None:
    leases.expire(database)
    update_studies(database)
