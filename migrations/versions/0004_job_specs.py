"""Each job's payload as its kind's spec reads it, workers' plug-ins, and the view `grids`."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0004"
down_revision = "0003"

JSON = sa.JSON().with_variant(JSONB(), "postgresql")
JOB = sa.table("recli_job", sa.column("key"), sa.column("kind"), sa.column("payload", JSON))

GRIDS = """
    SELECT g.name AS grid, g.dataset, g.dataset_hash, g.metric, g.negative_label,
           CASE WHEN t.done = t.jobs THEN 'done' WHEN g.cancelled THEN 'cancelled'
                WHEN t.unfinished > 0 THEN 'running' ELSE 'failed' END AS state,
           (SELECT count(*) FROM recli_cell c WHERE c.grid_id = g.id) AS cells,
           t.jobs, t.done AS jobs_done, best.id AS best_cell_id, best.dev_mean, best.test_mean,
           g.submitted_at, g.spec
    FROM recli_grid g
    LEFT JOIN (SELECT grid_id, sum(jobs) AS jobs,
                      sum(CASE WHEN state = 'done' THEN jobs ELSE 0 END) AS done,
                      sum(CASE WHEN state IN ('waiting', 'queued', 'running') THEN jobs ELSE 0 END)
                        AS unfinished
               FROM recli_tally GROUP BY grid_id) t ON t.grid_id = g.id
    LEFT JOIN recli_cell best ON best.id = (
        SELECT c.id FROM recli_cell c WHERE c.grid_id = g.id AND c.seeds > 0
        ORDER BY c.dev_mean DESC, c.id LIMIT 1)
"""

Payload = dict[str, Any]


def upgrade() -> None:
    op.execute("ALTER TABLE recli_job RENAME COLUMN pruned TO evicted")
    op.execute("DELETE FROM recli_worker")  # those of the last version stop at this schema
    op.add_column("recli_worker", sa.Column("plugins", JSON))
    op.execute(f"CREATE VIEW grids AS {GRIDS}")
    _change("parse", lambda key, payload: payload | {"contents": key})
    _change("encode", _encode)
    _change("edges", _edges)
    _change("parser", lambda _, payload: _renamed(payload, "bank"))
    for kind in ("link", "embed"):
        _change(kind, lambda _, payload: _renamed(payload, "facts"))


def _change(kind: str, changed: Callable[[str, Payload], Payload]) -> None:
    rows = sa.select(JOB.c.key, JOB.c.payload).filter_by(kind=kind)
    for key, payload in op.get_bind().execute(rows).all():
        op.execute(JOB.update().filter_by(key=key).values(payload=changed(key, payload)))


def _renamed(payload: Payload, upload: str) -> Payload:
    return {upload if name == "upload" else name: value for name, value in payload.items()}


def _encode(_: str, old: Payload) -> Payload:
    if "encoder" not in old:
        return {"parses": old["parses"], "features": {"vectors": old.get("upload")}}
    names = ("encoder", "layers", "masked", "pieces", "scale")
    features = {name: old.pop(name) for name in names if name in old}
    return _renamed(old, "bank") | {"features": features}


def _edges(_: str, old: Payload) -> Payload:
    inputs = {name: old.pop(name) for name in ("parses", "features")}
    if old["method"] != "allennlp":
        first = sa.select(JOB.c.payload).where(JOB.c.key.in_(inputs["features"][:1]))
        encoding = (op.get_bind().scalar(first) or {}).get("features")
        old = {"method": old["method"], "file": old.get("upload"), "features": encoding}
    return inputs | {"source": old}
