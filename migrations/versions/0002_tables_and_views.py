"""The first tables, and the views that users query."""

import secrets

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0002"
down_revision = None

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
    "runs": """
        SELECT r.id AS run_id, c.id AS cell_id, g.name AS grid, g.dataset, g.dataset_hash,
               c.model, c.graph, c.features, c.kg, r.kind, r.state, r.seed, r.params,
               r.epochs, r.best_epoch, g.metric, r.dev_score, r.test_score, r.study,
               r.host, r.device, r.environment, r.peak_memory_mb, r.weights,
               r.started_at, r.finished_at
        FROM recli_run r
        JOIN recli_job j ON j.run_id = r.id
        JOIN recli_grid_job l ON l.job_id = j.id
        JOIN recli_cell c ON c.id = l.cell_id
        JOIN recli_grid g ON g.id = l.grid_id
    """,
    "epochs": "SELECT run_id, epoch, train_loss, dev_score, train_seconds FROM recli_epoch",
    "metrics": "SELECT run_id, split, name, label, value FROM recli_metric",
    "predictions": """
        SELECT run_id, split, example_id, gold, predicted, confidence FROM recli_prediction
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
    op.create_table(
        "recli_example",
        sa.Column("dataset_hash", sa.Text, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("example_id", sa.Text, nullable=False),
        sa.Column("split", sa.Text, nullable=False),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("object", sa.Text, nullable=False),
        sa.Column("subject_start", sa.Integer, nullable=False),
        sa.Column("object_start", sa.Integer, nullable=False),
        *(sa.Column(name, sa.Text) for name in ("subject_type", "object_type")),
        *(sa.Column(name, sa.Text) for name in ("subject_id", "object_id")),
        sa.Column("tokens", JSON),
        sa.PrimaryKeyConstraint("dataset_hash", "position", name="pk_recli_example"),
    )
    op.create_table(
        "recli_grid",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("dataset", sa.Text, nullable=False),
        sa.Column("dataset_hash", sa.Text, nullable=False),
        sa.Column("metric", sa.Text, nullable=False),
        sa.Column("negative_label", sa.Text),
        sa.Column("spec", JSON, nullable=False),
        sa.Column("code", sa.Text, nullable=False),
        sa.Column("cancelled", sa.Boolean, nullable=False),
        sa.Column("submitted_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_recli_grid"),
        sa.UniqueConstraint("name", name="uq_recli_grid_name"),
    )
    op.create_index("ix_recli_grid_key", "recli_grid", ["key"])
    op.create_table(
        "recli_identity",
        sa.Column("id", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_recli_identity"),
    )
    op.create_table(
        "recli_recipe",
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("body", JSON, nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_recli_recipe"),
    )
    op.create_table(
        "recli_run",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("seed", sa.Integer, nullable=False),
        sa.Column("params", JSON, nullable=False),
        sa.Column("epochs", sa.Integer, nullable=False),
        sa.Column("best_epoch", sa.Integer),
        sa.Column("dev_score", sa.Double),
        sa.Column("test_score", sa.Double),
        sa.Column("peak_memory_mb", sa.Double),
        sa.Column("host", sa.Text),
        sa.Column("device", sa.Text),
        sa.Column("checkpoint", sa.Text),
        sa.Column("weights", sa.Text),
        sa.Column("environment", JSON),
        sa.Column("study", sa.Text),
        sa.Column("trial_index", sa.Integer),
        sa.Column("optuna_trial_id", sa.Integer),
        sa.Column("study_is_behind", sa.Boolean, nullable=False),
        sa.Column("started_at", sa.DateTime),
        sa.Column("finished_at", sa.DateTime),
        sa.PrimaryKeyConstraint("id", name="pk_recli_run"),
    )
    op.create_index("ix_recli_run_key", "recli_run", ["key"])
    op.create_index("ix_recli_run_study", "recli_run", ["study"])
    op.create_index("ix_recli_run_study_is_behind", "recli_run", ["study_is_behind"])
    op.create_table(
        "recli_worker",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("pid", sa.Integer, nullable=False),
        sa.Column("queues", JSON, nullable=False),
        sa.Column("devices", JSON, nullable=False),
        sa.Column("code", sa.Text, nullable=False),
        sa.Column("only_grid_id", sa.Integer),
        sa.Column("alive_until", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_recli_worker"),
    )
    op.create_table(
        "recli_cell",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("grid_id", sa.Integer, nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("graph", sa.Text, nullable=False),
        sa.Column("features", sa.Text, nullable=False),
        sa.Column("kg", sa.Text, nullable=False),
        sa.Column("varied", JSON, nullable=False),
        sa.Column("seeds", sa.Integer, nullable=False),
        sa.Column("dev_mean", sa.Double),
        sa.Column("test_mean", sa.Double),
        sa.Column("test_std", sa.Double),
        sa.Column("best_run_id", sa.Integer),
        *(sa.Column(name, sa.Text) for name in ("graph_job", "audit_job")),
        sa.ForeignKeyConstraint(
            ["best_run_id"], ["recli_run.id"], name="fk_recli_cell_best_run_id"
        ),
        sa.ForeignKeyConstraint(["grid_id"], ["recli_grid.id"], name="fk_recli_cell_grid_id"),
        sa.PrimaryKeyConstraint("id", name="pk_recli_cell"),
    )
    op.create_index("ix_recli_cell_best_run_id", "recli_cell", ["best_run_id"])
    op.create_index("ix_recli_cell_grid_id", "recli_cell", ["grid_id"])
    op.create_table(
        "recli_epoch",
        sa.Column("run_id", sa.Integer, nullable=False),
        sa.Column("epoch", sa.Integer, nullable=False),
        sa.Column("train_loss", sa.Double, nullable=False),
        sa.Column("dev_score", sa.Double, nullable=False),
        sa.Column("train_seconds", sa.Double, nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["recli_run.id"], name="fk_recli_epoch_run_id"),
        sa.PrimaryKeyConstraint("run_id", "epoch", name="pk_recli_epoch"),
    )
    op.create_table(
        "recli_job",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("queue", sa.Text, nullable=False),
        sa.Column("payload", JSON, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("cost", sa.Double, nullable=False),
        sa.Column("cost_class", sa.Text, nullable=False),
        sa.Column("seconds", sa.Double, nullable=False),
        sa.Column("token", sa.Integer, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("setbacks", sa.Integer, nullable=False),
        sa.Column("not_before", sa.Double, nullable=False),
        sa.Column("lease_until", sa.Double),
        sa.Column("worker", sa.Text),
        sa.Column("error", sa.Text),
        sa.Column("artifact", sa.Text),
        sa.Column("pruned", sa.Boolean, nullable=False),
        sa.Column("run_id", sa.Integer),
        sa.Column("started_at", sa.DateTime),
        sa.Column("finished_at", sa.DateTime),
        sa.Column("report", JSON),
        sa.ForeignKeyConstraint(["run_id"], ["recli_run.id"], name="fk_recli_job_run_id"),
        sa.PrimaryKeyConstraint("id", name="pk_recli_job"),
        sa.UniqueConstraint("key", name="uq_recli_job_key"),
    )
    has_error = sa.text("error IS NOT NULL")
    op.create_index(
        "ix_recli_job_troubled",
        "recli_job",
        ["id"],
        sqlite_where=has_error,
        postgresql_where=has_error,
    )
    op.create_index("ix_recli_job_run_id", "recli_job", ["run_id"])
    op.create_index("ix_recli_job_state_lease_until", "recli_job", ["state", "lease_until"])
    op.create_table(
        "recli_metric",
        sa.Column("run_id", sa.Integer, nullable=False),
        sa.Column("split", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("label", sa.Text),
        sa.Column("value", sa.Double, nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["recli_run.id"], name="fk_recli_metric_run_id"),
    )
    op.create_index(
        "ix_recli_metric_run_id_split_name", "recli_metric", ["run_id", "split", "name"]
    )
    op.create_table(
        "recli_prediction",
        sa.Column("run_id", sa.Integer, nullable=False),
        sa.Column("split", sa.Text, nullable=False),
        sa.Column("example_id", sa.Text, nullable=False),
        sa.Column("gold", sa.Text, nullable=False),
        sa.Column("predicted", sa.Text, nullable=False),
        sa.Column("confidence", sa.Double, nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["recli_run.id"], name="fk_recli_prediction_run_id"),
        sa.PrimaryKeyConstraint("run_id", "split", "example_id", name="pk_recli_prediction"),
    )
    op.create_table(
        "recli_tally",
        sa.Column("grid_id", sa.Integer, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("queue", sa.Text, nullable=False),
        sa.Column("cost_class", sa.Text, nullable=False),
        sa.Column("jobs", sa.Integer, nullable=False),
        sa.Column("cost", sa.Double, nullable=False),
        sa.Column("seconds", sa.Double, nullable=False),
        sa.ForeignKeyConstraint(["grid_id"], ["recli_grid.id"], name="fk_recli_tally_grid_id"),
        sa.PrimaryKeyConstraint("grid_id", "state", "queue", "cost_class", name="pk_recli_tally"),
    )
    op.create_table(
        "recli_grid_job",
        sa.Column("job_id", sa.Integer, nullable=False),
        sa.Column("grid_id", sa.Integer, nullable=False),
        sa.Column("cell_id", sa.Integer),
        sa.Column("rank", sa.Integer, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("queue", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(["cell_id"], ["recli_cell.id"], name="fk_recli_grid_job_cell_id"),
        sa.ForeignKeyConstraint(["grid_id"], ["recli_grid.id"], name="fk_recli_grid_job_grid_id"),
        sa.ForeignKeyConstraint(["job_id"], ["recli_job.id"], name="fk_recli_grid_job_job_id"),
        sa.PrimaryKeyConstraint("job_id", "grid_id", name="pk_recli_grid_job"),
    )
    op.create_index("ix_recli_grid_job_cell_id", "recli_grid_job", ["cell_id"])
    op.create_index(
        "ix_recli_grid_job_grid_id_state_queue_rank",
        "recli_grid_job",
        ["grid_id", "state", "queue", "rank"],
    )
    op.create_table(
        "recli_job_log",
        sa.Column("job_id", sa.Integer, nullable=False),
        sa.Column("token", sa.Integer, nullable=False),
        sa.Column("worker", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["recli_job.id"], name="fk_recli_job_log_job_id"),
        sa.PrimaryKeyConstraint("job_id", "token", name="pk_recli_job_log"),
    )
    op.create_table(
        "recli_need",
        sa.Column("job_id", sa.Integer, nullable=False),
        sa.Column("needs_id", sa.Integer, nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["recli_job.id"], name="fk_recli_need_job_id"),
        sa.ForeignKeyConstraint(["needs_id"], ["recli_job.id"], name="fk_recli_need_needs_id"),
        sa.PrimaryKeyConstraint("job_id", "needs_id", name="pk_recli_need"),
    )
    op.create_index("ix_recli_need_needs_id", "recli_need", ["needs_id"])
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
    op.bulk_insert(sa.table("recli_identity", sa.column("id")), [{"id": secrets.token_hex(4)}])
    for name, query in VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {query}")
