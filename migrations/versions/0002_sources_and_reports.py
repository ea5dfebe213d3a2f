"""Examples' annotations, registered sources, and what jobs report about graphs."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0002"
down_revision = "0001"

JSON = sa.JSON().with_variant(JSONB(), "postgresql")

VIEWS = {
    "results": """
        SELECT c.id AS cell_id, g.name AS grid, g.dataset, g.dataset_hash,
               c.model, c.graph, c.features, c.kg, c.varied, g.metric, c.seeds,
               c.dev_mean, c.test_mean, c.test_std, r.params, c.best_run_id,
               built.report AS graph_report, audit.report AS kg_audit
        FROM recli_cell c
        JOIN recli_grid g ON g.id = c.grid_id
        LEFT JOIN recli_run r ON r.id = c.best_run_id
        LEFT JOIN recli_job built ON built.key = c.graph_job
        LEFT JOIN recli_job audit ON audit.key = c.audit_job
    """,
    "examples": """
        SELECT d.dataset, e.dataset_hash, e.example_id, e.split, e.text, e.subject, e.object,
               e.label, e.subject_start, e.object_start, e.subject_type, e.object_type,
               e.subject_id, e.object_id
        FROM recli_example e
        JOIN (SELECT DISTINCT dataset, dataset_hash FROM recli_grid) d
          ON d.dataset_hash = e.dataset_hash
    """,
    "jobs": """
        SELECT j.id AS job_id, g.name AS grid, l.cell_id, j.run_id, j.kind, j.title, j.queue,
               j.state, j.attempts, j.failures, j.worker, j.error, j.started_at, j.finished_at,
               j.seconds, j.report
        FROM recli_job j
        JOIN recli_grid_job l ON l.job_id = j.id
        JOIN recli_grid g ON g.id = l.grid_id
    """,
}


def upgrade() -> None:
    for name in ("subject_type", "object_type", "subject_id", "object_id"):
        op.add_column("recli_example", sa.Column(name, sa.Text))
    op.add_column("recli_example", sa.Column("tokens", JSON))
    for name in ("graph_job", "audit_job"):
        op.add_column("recli_cell", sa.Column(name, sa.Text))
    op.add_column("recli_job", sa.Column("report", JSON))
    op.create_table(
        "recli_source",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("scope", sa.Text, nullable=False),
        sa.Column("description", sa.Text, nullable=False),
        sa.Column("details", JSON, nullable=False),
        sa.Column("artifact", sa.Text),
        sa.Column("job_key", sa.Text),
        sa.PrimaryKeyConstraint("id", name="pk_recli_source"),
    )
    grid = sa.table("recli_grid", sa.column("id"), sa.column("spec", JSON))
    for grid_id, spec in op.get_bind().execute(sa.select(grid)).all():
        benchmark = "semeval" if spec["dataset"].lower() == "semeval" else ""
        op.execute(grid.update().filter_by(id=grid_id).values(spec=spec | {"benchmark": benchmark}))
    for name, query in VIEWS.items():
        op.execute(f"DROP VIEW {name}")
        op.execute(f"CREATE VIEW {name} AS {query}")
