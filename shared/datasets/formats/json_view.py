"""Rows in memory or in Parquet are written out as JSON lines, so that all are read alike."""

import json
import math
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from recli.shared.datasets.records import MAX_ROWS, too_many_rows
from recli.shared.errors import InputError
from recli.shared.text import MAX_FILE_BYTES, cannot_read


@contextmanager
def as_json_lines(rows: Iterable[Any], name: str = "The data") -> Iterator[Path]:
    with tempfile.NamedTemporaryFile("w", prefix="recli-rows-", suffix=".jsonl") as file:
        size = 0
        for row in islice(rows, MAX_ROWS + 1):
            if (size := size + file.write(_line(row))) > MAX_FILE_BYTES:
                raise InputError(f"{name} is larger than the limit of 1 GiB. Use a part of it.")
        file.flush()
        yield Path(file.name)


def is_parquet(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(4) == b"PAR1" or path.suffix.lower() == ".parquet"
    return False


@contextmanager
def parquet_as_json(path: Path, name: str, most: int | None = None) -> Iterator[Path]:
    with as_json_lines(islice(_parquet_rows(path, name), most), name) as written:
        yield written


def _parquet_rows(path: Path, name: str) -> Iterator[dict[str, Any]]:
    import pyarrow
    from pyarrow import parquet

    try:
        with path.open("rb") as stream, parquet.ParquetFile(stream) as file:
            if file.metadata.num_rows > MAX_ROWS:
                raise too_many_rows(name)
            about = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
            features = about.get("info", {}).get("features", {}).items()
            names = {
                c: own["names"] for c, own in features if isinstance(own, dict) and "names" in own
            }
            for batch in file.iter_batches(1024):
                yield from with_label_names(batch.to_pylist(), names)
    except (pyarrow.ArrowException, OSError, ValueError, IndexError) as error:
        raise cannot_read(name, error) from error


def with_label_names(
    rows: Iterable[dict[str, Any]], names: Mapping[str, list[str]]
) -> Iterator[dict[str, Any]]:
    """Hugging Face numbers its labels."""
    for row in rows:
        yield row | {c: None if row[c] in (None, -1) else own[row[c]] for c, own in names.items()}


def not_rows(given: object) -> InputError:
    return InputError(
        f"Rows cannot be read from {type(given).__name__}. Give a path, a DataFrame, a Hugging "
        'Face Dataset, a list of dicts, or those by split, as in {"train": …, "test": …}.'
    )


def _line(row: Any) -> str:
    if not isinstance(row, Mapping | str) and not _is_missing(row):
        raise not_rows(row)
    named = row if isinstance(row, Mapping) else {"text": row}
    values = {str(column): _plain(value) for column, value in named.items()}
    is_blank = len(values) > 1 and all(value is None for value in values.values())
    try:
        return "\n" if is_blank else json.dumps(values, default=_plain) + "\n"
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"A row of the data is not plain values: {error}. Mend it.") from None


def _plain(value: Any) -> Any:
    """As it was in the file that pandas read, which makes 3.0 of 3 in a column with a gap."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if _is_missing(value):
        return None
    if isinstance(value, float) and value.is_integer():
        return int(value)
    is_json = isinstance(value, str | int | float | list | tuple | dict)
    return value if is_json and not isinstance(value, bool) else str(value)


def _is_missing(value: object) -> bool:
    is_nan = isinstance(value, float) and math.isnan(value)
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")
