"""Runs inside the transaction that `recli.shared.store.schema.upgrade` has opened."""

from alembic import context

from recli.shared.store.schema import VERSION_TABLE
from recli.shared.store.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    version_table=VERSION_TABLE,
    # Optuna keeps its tables in the same database.
    include_name=lambda name, kind, _: kind != "table" or str(name).startswith("recli_"),
    render_as_batch=True,
)
context.run_migrations()
