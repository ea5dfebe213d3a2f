"""Folds, and each final run's temperature and logits. Earlier runs have none."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

COLUMNS: dict[str, dict[str, Any]] = {
    "example": {"fold": sa.Integer, "places": sa.Text},
    "grid": {"folds": sa.Integer, "chosen_test": sa.Double},
    "run": {"fold": sa.Integer, "temperature": sa.Double, "logits": sa.Text},
}
VIEWS = {
    "runs": """
        SELECT r.id AS run_id, c.id AS cell_id, g.name AS grid, g.dataset, g.dataset_hash,
               c.model, c.graph, c.features, c.kg, r.kind, r.state, r.seed, r.params,
               r.epochs, r.best_epoch, g.metric, r.dev_score, r.test_score, r.study,
               r.host, r.device, r.environment, r.peak_memory_mb, r.weights,
               r.started_at, r.finished_at, r.fold, r.temperature
        FROM recli_run r
        JOIN recli_job j ON j.run_id = r.id
        JOIN recli_grid_job l ON l.job_id = j.id
        JOIN recli_cell c ON c.id = l.cell_id
        JOIN recli_grid g ON g.id = l.grid_id
    """,
    "examples": """
        SELECT d.dataset, e.dataset_hash, e.example_id, e.split, e.text, e.subject, e.object,
               e.label, e.subject_start, e.object_start, e.subject_type, e.object_type,
               e.subject_id, e.object_id, e.fold
        FROM recli_example e
        JOIN (SELECT DISTINCT dataset, dataset_hash FROM recli_grid) d
          ON d.dataset_hash = e.dataset_hash
    """,
    "grids": """
        SELECT g.name AS grid, g.dataset, g.dataset_hash, g.metric, g.negative_label,
               CASE WHEN t.done = t.jobs THEN 'done' WHEN g.cancelled THEN 'cancelled'
                    WHEN t.unfinished > 0 THEN 'running' ELSE 'failed' END AS state,
               (SELECT count(*) FROM recli_cell c WHERE c.grid_id = g.id) AS cells,
               t.jobs, t.done AS jobs_done, best.id AS best_cell_id, best.dev_mean,
               coalesce(g.chosen_test, best.test_mean) AS test_mean, g.submitted_at, g.spec
        FROM recli_grid g
        LEFT JOIN (SELECT grid_id, sum(jobs) AS jobs,
                          sum(CASE WHEN state = 'done' THEN jobs ELSE 0 END) AS done,
                          sum(CASE WHEN state IN ('waiting', 'queued', 'running') THEN jobs
                                   ELSE 0 END) AS unfinished
                   FROM recli_tally GROUP BY grid_id) t ON t.grid_id = g.id
        LEFT JOIN recli_cell best ON best.id = (
            SELECT c.id FROM recli_cell c WHERE c.grid_id = g.id AND c.seeds > 0
            ORDER BY c.dev_mean DESC, c.id LIMIT 1)
    """,
}


def upgrade() -> None:
    for table, columns in COLUMNS.items():
        for name, kind in columns.items():
            op.add_column(f"recli_{table}", sa.Column(name, kind))
    for name, query in VIEWS.items():
        if op.get_bind().dialect.name == "postgresql":  # which keeps grants, and users' own views
            op.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")
        else:
            op.execute(f"DROP VIEW {name}")
            op.execute(f"CREATE VIEW {name} AS {query}")
