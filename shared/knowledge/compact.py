"""Turns a stream of triples into the arrays that `Facts` maps.

DuckDB numbers and sorts them within a fixed budget of memory, and spills the rest to disk.
"""

import itertools
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

from recli.shared.arrays import Artifact, write_artifact
from recli.shared.errors import Unavailable
from recli.shared.knowledge.delimited import Triple

_BATCH = 200_000
_BUDGET = {"memory_limit": "1GB", "threads": "2", "preserve_insertion_order": "false"}

_NUMBERING = """
    CREATE TABLE entity AS SELECT name, (row_number() OVER (ORDER BY name) - 1)::INTEGER AS id
        FROM (SELECT head AS name FROM triple UNION SELECT tail FROM triple);
    CREATE TABLE property AS SELECT name, (row_number() OVER (ORDER BY name) - 1)::INTEGER AS id
        FROM (SELECT DISTINCT property AS name FROM triple);
    CREATE TABLE half AS SELECT h.id AS head, p.id AS property, tail
        FROM triple JOIN entity h ON h.name = head JOIN property p ON p.name = triple.property;
    DROP TABLE triple;
    CREATE TABLE numbered AS SELECT head, property, t.id AS tail
        FROM half JOIN entity t ON t.name = tail;
    DROP TABLE half;
    CREATE TABLE fact AS SELECT DISTINCT * FROM numbered;
    DROP TABLE numbered;
"""
_EDGES = """
    SELECT 2 * head::BIGINT AS row, tail AS neighbour, property FROM fact
    UNION ALL SELECT 2 * tail::BIGINT + 1, head, property FROM fact
    ORDER BY ALL
"""


def write_facts(triples: Iterable[Triple | None], target: Path) -> dict[str, int]:
    """Returns what it counted. Repeats are merged, and an entity's edges to itself left out."""
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".import") as folder:
        # No extension is needed, so none may be fetched.
        config = {**_BUDGET, "autoinstall_known_extensions": "false"}
        try:
            with duckdb.connect(Path(folder, "triples.db"), config=config) as database:  # type: ignore[arg-type]
                database.execute("SET enable_progress_bar = false")
                statements = _load(database, iter(triples))
                database.execute(_NUMBERING)
                arrays = _names(database, Path(folder)) | _edges(database, Path(folder))
                properties = database.sql("SELECT name FROM property ORDER BY id").fetchall()
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise Unavailable(
                f"Cannot sort the graph in {folder}: {error}. Free some space."
            ) from None
        counts = {
            "statements": statements,
            "facts": len(arrays["neighbour"]) // 2,
            "entities": len(arrays["name_offsets"]) - 1,
            "properties": len(properties),
        }
        write_artifact(target, arrays, {"properties": [name for (name,) in properties]})
    return counts


def facts_in_memory(
    triples: Iterable[Triple], weights: Mapping[str, float] | None = None
) -> Artifact:
    """The same arrays for a few facts, without the time that a database takes to start."""
    facts = {triple for triple in triples if triple[0] != triple[2]}
    names = sorted({name for head, _, tail in facts for name in (head, tail)})
    properties = sorted({property for _, property, _ in facts})
    entity, kind = ({name: n for n, name in enumerate(known)} for known in (names, properties))
    edges = [(2 * entity[h], entity[t], kind[p]) for h, p, t in facts]
    edges += [(2 * entity[t] + 1, entity[h], kind[p]) for h, p, t in facts]
    rows, neighbour, property = np.array(sorted(edges), dtype=np.int32).reshape(-1, 3).T.copy()
    encoded = [name.encode() for name in names]
    arrays = {
        "names": np.frombuffer(b"".join(encoded), dtype=np.uint8),
        "name_offsets": np.cumsum([0, *map(len, encoded)]),
        "first": np.searchsorted(rows, np.arange(2 * len(names) + 1)),
        "neighbour": neighbour,
        "property": property,
    }
    if weights is not None:
        arrays["weights"] = np.array([weights[name] for name in names])
    return Artifact(arrays, {"properties": properties})


def _load(database: duckdb.DuckDBPyConnection, triples: Iterator[Triple | None]) -> int:
    database.execute("CREATE TABLE triple (head TEXT, property TEXT, tail TEXT)")
    statements = 0
    while batch := list(itertools.islice(triples, _BATCH)):
        statements += len(batch)
        if facts := [triple for triple in batch if triple]:
            columns = [pa.array([fact[at] for fact in facts], pa.string()) for at in range(3)]
            database.register("batch", pa.table(columns, ["head", "property", "tail"]))
            database.execute("INSERT INTO triple SELECT * FROM batch WHERE head <> tail")
    return statements


def _names(database: duckdb.DuckDBPyConnection, folder: Path) -> dict[str, np.ndarray]:
    """In the order of their bytes, so that a lookup is a binary search."""
    with (folder / "names").open("wb") as names, (folder / "name_offsets").open("wb") as offsets:
        offsets.write(bytes(8))
        for batch in database.sql("SELECT name FROM entity ORDER BY id").to_arrow_reader(_BATCH):
            encoded = [name.encode() for name in batch[0].to_pylist()]
            offsets.write((names.tell() + np.cumsum([len(name) for name in encoded])).tobytes())
            names.write(b"".join(encoded))
    return {
        "names": _mapped(folder / "names", "u1"),
        "name_offsets": _mapped(folder / "name_offsets", "i8"),
    }


def _edges(database: duckdb.DuckDBPyConnection, folder: Path) -> dict[str, np.ndarray]:
    kinds = {"first": "i8", "neighbour": "i4", "property": "i4"}
    (entities,) = database.sql("SELECT count(*) FROM entity").fetchall()[0]
    with (
        (folder / "first").open("wb") as first,
        (folder / "neighbour").open("wb") as neighbour,
        (folder / "property").open("wb") as property,
    ):
        edges, rows_begun = 0, 0
        for batch in database.sql(_EDGES).to_arrow_reader(_BATCH):
            rows = batch[0].to_numpy()
            first.write(
                (edges + np.searchsorted(rows, np.arange(rows_begun, rows[-1] + 1))).tobytes()
            )
            neighbour.write(batch[1].to_numpy().tobytes())
            property.write(batch[2].to_numpy().tobytes())
            edges, rows_begun = edges + len(rows), rows[-1] + 1
        first.write(np.full(2 * entities + 1 - rows_begun, edges).tobytes())
    return {name: _mapped(folder / name, kind) for name, kind in kinds.items()}


def _mapped(path: Path, kind: str) -> np.ndarray:
    return np.memmap(path, kind, "r") if path.stat().st_size else np.empty(0, kind)
