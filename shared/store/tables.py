"""The tables. They may change freely: users rely on the views, which the migrations define."""

from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from recli.shared.states import JobState, RunKind, RunState

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

Json = sa.JSON(none_as_null=True).with_variant(JSONB(none_as_null=True), "postgresql")


STRICT_SCORES = ("strict_dev_mean", "strict_test_mean", "strict_test_std", "entity_test_mean")


class _Member(sa.TypeDecorator[StrEnum]):
    """Text that is read as a member of an enum."""

    impl, cache_ok = sa.Text, True

    def __init__(self, enum: type[StrEnum]) -> None:
        super().__init__()
        self.enum = enum

    def process_result_value(self, value: str | None, _: Any) -> StrEnum | None:
        return None if value is None else self.enum(value)


def _id() -> sa.Column[int]:
    return sa.Column("id", sa.Integer, primary_key=True)


def _required(name: str, *parts: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, *parts, nullable=False, **options)


def _refers(name: str, table: str, **options: Any) -> sa.Column[int]:
    return _required(name, sa.Integer, sa.ForeignKey(f"recli_{table}.id"), **options)


# One row. Databases that share a Redis or an artifact store are kept apart by it.
identity = sa.Table("recli_identity", metadata, _required("id", sa.Text, primary_key=True))

example = sa.Table(
    "recli_example",
    metadata,
    _required("dataset_hash", sa.Text, primary_key=True),
    _required("position", sa.Integer, primary_key=True),
    *(_required(name, sa.Text) for name in ("example_id", "split", "label", "text")),
    *(_required(name, sa.Text) for name in ("subject", "object")),
    *(_required(name, sa.Integer) for name in ("subject_start", "object_start")),
    *(sa.Column(name, sa.Text) for name in ("subject_type", "object_type")),
    *(sa.Column(name, sa.Text) for name in ("subject_id", "object_id")),
    sa.Column("tokens", Json),
    # With folds, every example's split is test, since one fold tests it.
    sa.Column("fold", sa.Integer),
    sa.Column("places", sa.Text),  # a digit for each fold: its place in `SPLITS`, or 3 for none
    sa.Column("pair_status", sa.Text),
)

# An annotated corpus, for its taggers and its strict scores.
document = sa.Table(
    "recli_document",
    metadata,
    _required("corpus_hash", sa.Text, primary_key=True),
    _required("position", sa.Integer, primary_key=True),
    *(_required(name, sa.Text) for name in ("document_id", "places", "text")),
    _required("annotations", Json),
)

grid = sa.Table(
    "recli_grid",
    metadata,
    _id(),
    _required("name", sa.Text, unique=True),
    _required("key", sa.Text, index=True),
    _required("dataset", sa.Text),
    _required("dataset_hash", sa.Text),
    _required("metric", sa.Text),
    sa.Column("negative_label", sa.Text),
    _required("spec", Json),
    _required("code", sa.Text),
    _required("cancelled", sa.Boolean, default=False),
    _required("submitted_at", sa.DateTime),
    sa.Column("skipped", Json),  # how many bad rows each split has lost
    sa.Column("folds", sa.Integer),
    sa.Column("chosen_test", sa.Double),  # with folds, the score of choosing a cell within each
)

cell = sa.Table(
    "recli_cell",
    metadata,
    _id(),
    _refers("grid_id", "grid", index=True),
    *(_required(name, sa.Text) for name in ("model", "graph", "features", "kg")),
    _required("varied", Json),
    # The keys of the jobs whose reports describe its graph and its knowledge graph.
    *(sa.Column(name, sa.Text) for name in ("graph_job", "audit_job")),
    # A summary of the final runs. It is stored because SQLite has no standard deviation.
    _required("seeds", sa.Integer, default=0),
    *(sa.Column(name, sa.Double) for name in ("dev_mean", "test_mean", "test_std")),
    *(sa.Column(name, sa.Double) for name in STRICT_SCORES),
    sa.Column("best_run_id", sa.Integer, sa.ForeignKey("recli_run.id"), index=True),
)

# What the training jobs of one cell have in common.
recipe = sa.Table(
    "recli_recipe",
    metadata,
    _required("key", sa.Text, primary_key=True),
    _required("body", Json),
)

_HAS_ERROR = sa.text("error IS NOT NULL")

job = sa.Table(
    "recli_job",
    metadata,
    _id(),
    _required("key", sa.Text, unique=True),
    _required("kind", sa.Text),
    _required("title", sa.Text),
    _required("queue", sa.Text),
    _required("payload", Json),  # its spec
    _required("state", _Member(JobState)),
    _required("cost", sa.Double),  # a guess at its seconds
    _required("cost_class", sa.Text),  # jobs whose guesses are wrong by a similar factor
    # Megabytes. They rise, or its batches are split into more parts, when it runs out of memory.
    *(_required(name, sa.Integer, server_default="0") for name in ("memory", "gpu_memory")),
    _required("parts", sa.Integer, server_default="1"),
    _required("gpu_gain", sa.Integer, server_default="0"),
    sa.Column("mishaps", Json),  # the workers on which it has gone wrong, and how
    _required("seconds", sa.Double, default=0),
    *(_required(name, sa.Integer, default=0) for name in ("token", "attempts")),
    *(_required(name, sa.Integer, default=0) for name in ("failures", "setbacks")),
    _required("not_before", sa.Double, default=0),  # on the database's clock
    sa.Column("lease_until", sa.Double),  # on the database's clock
    sa.Column("worker", sa.Text),
    sa.Column("error", sa.Text),
    sa.Column("artifact", sa.Text),
    sa.Column("report", Json),  # what it found, which outlasts its artifact
    _required("evicted", sa.Boolean, default=False),  # done, but its output has been deleted
    sa.Column("run_id", sa.Integer, sa.ForeignKey("recli_run.id"), index=True),
    sa.Column("started_at", sa.DateTime),
    sa.Column("finished_at", sa.DateTime),
    *(sa.Index(None, "state", name) for name in ("lease_until", "memory", "gpu_memory")),
    sa.Index("ix_recli_job_troubled", "id", sqlite_where=_HAS_ERROR, postgresql_where=_HAS_ERROR),
)

# What a user has registered under a name: imported parses, a trained parser, a knowledge graph.
source = sa.Table(
    "recli_source",
    metadata,
    _id(),
    _required("kind", sa.Text),
    _required("name", sa.Text),
    _required("scope", sa.Text),  # the hash of the sentences that imported parses are for
    _required("description", sa.Text),
    _required("details", Json),
    sa.Column("artifact", sa.Text),
    sa.Column("job_key", sa.Text),  # instead of an artifact: the job that makes it
)

need = sa.Table(
    "recli_need",
    metadata,
    _refers("job_id", "job", primary_key=True),
    _refers("needs_id", "job", primary_key=True, index=True),
)

# The job's state, queue and gain are repeated here, so that one index finds a grid's next jobs.
grid_job = sa.Table(
    "recli_grid_job",
    metadata,
    _refers("job_id", "job", primary_key=True),
    _refers("grid_id", "grid", primary_key=True),
    sa.Column("cell_id", sa.Integer, sa.ForeignKey("recli_cell.id"), index=True),
    _required("rank", sa.Integer),
    _required("state", _Member(JobState)),
    _required("queue", sa.Text),
    _required("gpu_gain", sa.Integer, server_default="0"),
    sa.Index(None, "grid_id", "state", "queue", "gpu_gain", "rank"),
)

# Running totals, so that watching a grid costs the same whatever its size.
tally = sa.Table(
    "recli_tally",
    metadata,
    _refers("grid_id", "grid", primary_key=True),
    _required("state", _Member(JobState), primary_key=True),
    *(_required(name, sa.Text, primary_key=True) for name in ("queue", "cost_class")),
    _required("jobs", sa.Integer),
    _required("cost", sa.Double),
    _required("seconds", sa.Double),
)

job_log = sa.Table(
    "recli_job_log",
    metadata,
    _refers("job_id", "job", primary_key=True),
    _required("token", sa.Integer, primary_key=True),
    _required("worker", sa.Text),
    _required("text", sa.Text),
)

worker = sa.Table(
    "recli_worker",
    metadata,
    _required("name", sa.Text, primary_key=True),
    _required("host", sa.Text),
    _required("pid", sa.Integer),
    _required("queues", Json),
    _required("devices", Json),  # one for each slot
    _required("code", sa.Text),
    sa.Column("plugins", Json),
    *(sa.Column(name, Json) for name in ("capacity", "ailments")),
    sa.Column("failing", sa.Integer),
    sa.Column("only_grid_id", sa.Integer),
    _required("alive_until", sa.Double),  # on the database's clock
)

run = sa.Table(
    "recli_run",
    metadata,
    _id(),
    _required("key", sa.Text, index=True),
    _required("kind", _Member(RunKind)),
    _required("state", _Member(RunState)),
    _required("seed", sa.Integer),
    _required("params", Json),
    _required("epochs", sa.Integer, default=0),
    sa.Column("best_epoch", sa.Integer),
    *(sa.Column(name, sa.Double) for name in ("dev_score", "test_score", "peak_memory_mb")),
    *(sa.Column(name, sa.Text) for name in ("host", "device", "checkpoint", "weights")),
    sa.Column("environment", Json),
    sa.Column("fold", sa.Integer),
    sa.Column("temperature", sa.Double),  # its logits are divided by it
    sa.Column("logits", sa.Text),  # an artifact, with those for dev and test
    sa.Column("study", sa.Text, index=True),
    sa.Column("trial_index", sa.Integer),  # its place in the cell's search
    sa.Column("optuna_trial_id", sa.Integer),
    _required("study_is_behind", sa.Boolean, default=False, index=True),
    sa.Column("started_at", sa.DateTime),
    sa.Column("finished_at", sa.DateTime),
)

epoch = sa.Table(
    "recli_epoch",
    metadata,
    _refers("run_id", "run", primary_key=True),
    _required("epoch", sa.Integer, primary_key=True),
    *(_required(name, sa.Double) for name in ("train_loss", "dev_score", "train_seconds")),
)

metric = sa.Table(
    "recli_metric",
    metadata,
    _refers("run_id", "run"),
    _required("split", sa.Text),
    _required("name", sa.Text),
    sa.Column("label", sa.Text),
    _required("value", sa.Double),
    sa.Index(None, "run_id", "split", "name"),
)

prediction = sa.Table(
    "recli_prediction",
    metadata,
    _refers("run_id", "run", primary_key=True),
    _required("split", sa.Text, primary_key=True),
    _required("example_id", sa.Text, primary_key=True),
    _required("gold", sa.Text),
    _required("predicted", sa.Text),
    _required("confidence", sa.Double),
)
