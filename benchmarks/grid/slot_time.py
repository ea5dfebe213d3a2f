"""What the slots did from the first job's start to the last one's end.

Only parsing, encoding, building graphs, training and predicting count as real work. Loading a
model or an artifact, saving one, and the database do not.
"""

import re

import click
import numpy as np
import sqlalchemy as sa

from recli.cli.views.formats import print_rows
from recli.shared.store.database import Database
from recli.shared.store.records import GridRecord
from recli.shared.store.tables import grid_job, job, job_log


def print_slot_time(database: Database, grid: GridRecord) -> None:
    query = sa.select(job, job_log.c.text).join(grid_job).outerjoin(job_log)
    with database.read() as connection:
        jobs = connection.execute(query.where(grid_job.c.grid_id == grid.id)).all()
    if any(row.attempts > 1 for row in jobs):
        raise click.ClickException("Some jobs ran twice. Run the grid again in a new RECLI_HOME.")
    starts, ends = np.array([(j.started_at.timestamp(), j.finished_at.timestamp()) for j in jobs]).T
    slots = max(((starts <= start) & (start < ends)).sum() for start in starts)
    computing = sum(
        float(seconds)
        for j in jobs
        for seconds in re.findall(r"Computing took (\S+)", j.text or "")
    )

    def idle(since: float, until: float) -> float:
        return slots * (until - since) - (ends.clip(since, until) - starts.clip(since, until)).sum()

    encodes = np.array([row.kind == "encode" for row in jobs])
    seconds = {
        "real work": computing,
        "the rest of the jobs": (ends - starts).sum() - computing,
        "idle": idle(starts.min(), ends.max()),
        "idle while encoding": idle(starts[encodes].min(), ends[encodes].max()),
        "idle after the last job began": idle(starts.max(), ends.max()),
    }
    wall = ends.max() - starts.min()
    click.echo(f"\n{len(jobs)} jobs on {slots} slots in {wall / 60:.1f} minutes")
    rows = [[use, f"{s:,.0f}", f"{s / (slots * wall):.2%}"] for use, s in seconds.items()]
    print_rows(["slot time", "seconds", "share"], rows)
