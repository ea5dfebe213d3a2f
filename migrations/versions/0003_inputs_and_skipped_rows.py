"""How each run's inputs were made, and the bad rows that a grid went on without."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0003"
down_revision = "0002"

JSON = sa.JSON().with_variant(JSONB(), "postgresql")

RESULTS = """
    SELECT c.id AS cell_id, g.name AS grid, g.dataset, g.dataset_hash,
           c.model, c.graph, c.features, c.kg, c.varied, g.metric, c.seeds,
           c.dev_mean, c.test_mean, c.test_std, r.params, c.best_run_id,
           built.report AS graph_report, audit.report AS kg_audit, g.skipped
    FROM recli_cell c
    JOIN recli_grid g ON g.id = c.grid_id
    LEFT JOIN recli_run r ON r.id = c.best_run_id
    LEFT JOIN recli_job built ON built.key = c.graph_job
    LEFT JOIN recli_job audit ON audit.key = c.audit_job
"""
# The only way that there was to encode, and to choose an entity's token.
ENCODED = {"pieces": "words", "scale": "none"}
ENTITIES = {"entities": "head"}


def upgrade() -> None:
    op.add_column("recli_grid", sa.Column("skipped", JSON))
    op.execute("DROP VIEW results")
    op.execute(f"CREATE VIEW results AS {RESULTS}")
    _change("job", "payload", "graph", lambda payload: payload | ENTITIES)
    _change("job", "payload", "encode", lambda p: p | ENCODED if "encoder" in p else p)
    _change("job", "payload", "parser", lambda p: p | {"features": p["features"] | ENCODED})
    _change("source", "details", "parser", lambda features: features | ENCODED)


def _change(name: str, column: str, kind: str, changed: Any) -> None:
    table = sa.table(f"recli_{name}", sa.column("id"), sa.column("kind"), sa.column(column, JSON))
    rows = sa.select(table.c.id, table.c[column]).filter_by(kind=kind)
    for row_id, value in op.get_bind().execute(rows).all():
        op.execute(table.update().filter_by(id=row_id).values({column: changed(value)}))
