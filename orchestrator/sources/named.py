"""What users have registered under a name: imported parses, trained parsers, knowledge graphs."""

from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa

from recli.shared.errors import unknown
from recli.shared.states import JobState
from recli.shared.store.database import Database
from recli.shared.store.tables import job, source

PARSES, PARSER, KNOWLEDGE = "parses", "parser", "knowledge graph"


@dataclass(frozen=True)
class Source:
    kind: str
    name: str
    description: str
    details: dict[str, Any]
    scope: str = ""
    artifact: str | None = None
    job_key: str | None = None


def register(database: Database, added: Source) -> None:
    """It replaces an earlier one of its name; if a job makes it, then once that job is done."""
    same = {key: getattr(added, key) for key in ("kind", "name", "scope", "job_key")}
    with database.exclusive() as connection:
        connection.execute(sa.delete(source).filter_by(**same))
        connection.execute(sa.insert(source), asdict(added))


def usable_sources(connection: sa.Connection) -> list[Source]:
    artifact = sa.func.coalesce(source.c.artifact, job.c.artifact).label("artifact")
    own = [source.c[name] for name in ("kind", "name", "description", "details", "scope")]
    rows = connection.execute(
        sa.select(*own, artifact, source.c.job_key)
        .outerjoin(job, (job.c.key == source.c.job_key) & (job.c.state == JobState.DONE))
        .where(artifact.is_not(None))
        .order_by(source.c.id)
    )
    return list({(row.kind, row.name, row.scope): Source(**row._mapping) for row in rows}.values())


def read_sources(database: Database, *kinds: str) -> list[Source]:
    with database.read() as connection:
        return [found for found in usable_sources(connection) if not kinds or found.kind in kinds]


def forget(database: Database, name: str, *kinds: str) -> None:
    with database.exclusive() as connection:
        names = connection.scalars(sa.select(source.c.name).where(source.c.kind.in_(kinds))).all()
        if name.lower() not in names:
            raise unknown("name", name, dict.fromkeys(names) or ["nothing: none is registered"])
        connection.execute(
            sa.delete(source).where(source.c.kind.in_(kinds), source.c.name == name.lower())
        )
