"""What a job needs and where it has gone wrong, and what a worker has and ails from."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0005"
down_revision = "0004"

JSON = sa.JSON().with_variant(JSONB(), "postgresql")

# Stored jobs have no estimate of their own. They get one that running out of memory corrects.
JOBS = """
    UPDATE recli_job SET memory = 500, gpu_memory = 1100,
        gpu_gain = CASE WHEN kind = 'encode' THEN 2
                        WHEN kind IN ('edges', 'parser', 'trial', 'final') THEN 1 ELSE 0 END
"""
LINKS = "UPDATE recli_grid_job SET gpu_gain = (SELECT gpu_gain FROM recli_job WHERE id = job_id)"


def upgrade() -> None:
    for name, default in {"memory": 0, "gpu_memory": 0, "parts": 1, "gpu_gain": 0}.items():
        op.add_column("recli_job", _number(name, default))
    op.add_column("recli_job", sa.Column("mishaps", JSON))
    op.add_column("recli_grid_job", _number("gpu_gain", 0))
    op.execute(JOBS)
    op.execute(LINKS)
    for name in ("memory", "gpu_memory"):
        op.create_index(f"ix_recli_job_state_{name}", "recli_job", ["state", name])
    op.drop_index("ix_recli_grid_job_grid_id_state_queue_rank", "recli_grid_job")
    next_jobs = ["grid_id", "state", "queue", "gpu_gain", "rank"]
    op.create_index(f"ix_recli_grid_job_{'_'.join(next_jobs)}", "recli_grid_job", next_jobs)

    op.execute("DELETE FROM recli_worker")  # those of the last version stop at this schema
    for name in ("capacity", "ailments"):
        op.add_column("recli_worker", sa.Column(name, JSON))
    op.add_column("recli_worker", sa.Column("failing", sa.Integer))


def _number(name: str, default: int) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, nullable=False, server_default=str(default))
