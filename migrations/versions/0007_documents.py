"""Annotated documents, the pairs that a model is not asked about, and strict scores."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0007"
down_revision = "0006"

SCORES = ("strict_dev_mean", "strict_test_mean", "strict_test_std", "entity_test_mean")
VIEWS = {
    "results": """
        SELECT c.id AS cell_id, g.name AS grid, g.dataset, g.dataset_hash,
               c.model, c.graph, c.features, c.kg, c.varied, g.metric, c.seeds,
               c.dev_mean, c.test_mean, c.test_std, r.params, c.best_run_id,
               built.report AS graph_report, audit.report AS kg_audit, g.skipped,
               c.strict_dev_mean, c.strict_test_mean, c.strict_test_std, c.entity_test_mean
        FROM recli_cell c
        JOIN recli_grid g ON g.id = c.grid_id
        LEFT JOIN recli_run r ON r.id = c.best_run_id
        LEFT JOIN recli_job built ON built.key = c.graph_job
        LEFT JOIN recli_job audit ON audit.key = c.audit_job
    """,
    "examples": """
        SELECT d.dataset, e.dataset_hash, e.example_id, e.split, e.text, e.subject, e.object,
               e.label, e.subject_start, e.object_start, e.subject_type, e.object_type,
               e.subject_id, e.object_id, e.fold, e.pair_status
        FROM recli_example e
        JOIN (SELECT DISTINCT dataset, dataset_hash FROM recli_grid) d
          ON d.dataset_hash = e.dataset_hash
    """,
}


def upgrade() -> None:
    op.create_table(
        "recli_document",
        sa.Column("corpus_hash", sa.Text, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("document_id", "places", "text")),
        sa.Column("annotations", sa.JSON().with_variant(JSONB(), "postgresql"), nullable=False),
        sa.PrimaryKeyConstraint("corpus_hash", "position", name="pk_recli_document"),
    )
    op.add_column("recli_example", sa.Column("pair_status", sa.Text))
    for name in SCORES:
        op.add_column("recli_cell", sa.Column(name, sa.Double))
    for name, query in VIEWS.items():
        if op.get_bind().dialect.name == "postgresql":  # which keeps grants, and users' own views
            op.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")
        else:
            op.execute(f"DROP VIEW {name}")
            op.execute(f"CREATE VIEW {name} AS {query}")
