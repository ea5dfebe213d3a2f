"""Which of a table's columns is which."""

import re
from collections.abc import Iterable, Mapping, Sequence

from recli.shared.errors import InputError, unknown

_ROLES = {
    "subject": ("subj", "head", "h", "e1", "entity1", "entity_1", "arg1", "head_entity"),
    "object": ("obj", "tail", "t", "e2", "entity2", "entity_2", "arg2", "tail_entity"),
}
# recli's name for each column, and the names that other tools use.
COLUMNS: dict[str, tuple[str, ...]] = {
    "text": ("sentence", "sent", "context"),
    "label": ("relation", "rel", "relation_type", "relation_label", "class"),
    "id": ("example_id", "uid"),
    "split": (),
    "document": (),
    **{
        role + part: tuple(name + part for name in others)
        for role, others in _ROLES.items()
        for part in ("", "_type", "_id")
    },
    # Not `subj_start`, which counts tokens in TACRED.
    "subject_start": ("head_offset",),
    "object_start": ("tail_offset",),
    # `data export` writes these where it must.
    "pair_status": (),
    "tokenised": (),
    "text_is_unmarked": (),
}
# Where a table has several of these, the first is the document. None of them makes it ambiguous.
_DOCUMENT_NAMES = ("document_id", "doc_id", "docid", "doc")
# Such a column is the split if its values are train, dev and test. It keeps its name in a row.
PERHAPS_SPLIT = (
    *("partition", "subset", "set", "fold", "part", "portion", "phase", "splits", "dataset"),
    *("data_split", "dataset_split", "split_name", "split_type", "data_set", "set_type"),
)
OTHERS = "others"  # in a row to predict, the columns that a prediction carries, as JSON


def carried(header: Sequence[str], places: Mapping[str, int]) -> dict[str, int]:
    """The places of the columns that say nothing to a model, by names that are distinct."""
    read = {at for column, at in places.items() if column in COLUMNS.keys() - {"split", "document"}}
    found: dict[str, int] = {}
    for at, name in enumerate(map(str.strip, header)):
        while not name or name in found:
            name = f"{name or 'column'}_{at + 1}"
        found |= {} if at in read else {name: at}
    return found


def plain_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def chosen_columns(given: object) -> dict[str, str]:
    """What --column says: for some of recli's columns, the file's name or position."""
    if not isinstance(given, dict):
        raise InputError('columns needs a table, such as { text = "Satz" } or { text = 4 }.')
    if strange := {*map(plain_name, given)} - COLUMNS.keys():
        raise unknown("column", min(strange), COLUMNS)
    return {plain_name(ours): plain_name(str(theirs)) for ours, theirs in given.items()}


def positions(chosen: Mapping[str, str]) -> dict[str, int]:
    """The columns that are chosen by position, here from 0."""
    return {ours: int(at) - 1 for ours, at in chosen.items() if re.fullmatch("[1-9][0-9]{0,4}", at)}


def candidates(header: Iterable[str], chosen: Mapping[str, str]) -> dict[str, list[int]]:
    """The places where each column may be. recli's own name comes before any other tool's."""
    names, found = list(map(plain_name, header)), {}
    # pandas numbers the columns that have no names, and those numbers are then their names.
    is_numbered = {*chosen.values()} <= {*names} and all(n.isdigit() for n in names if n)
    placed = {} if is_numbered else positions(chosen)
    free = [
        None if name in chosen.values() or at in placed.values() else name
        for at, name in enumerate(names)
    ]
    for column, others in COLUMNS.items():
        if column in placed:
            places = [placed[column]] * (placed[column] < len(names))
        elif column in chosen:
            places = [at for at, name in enumerate(names) if name == chosen[column]]
        elif not (places := [at for at, name in enumerate(free) if name == column]):
            places = [at for at, name in enumerate(free) if name in others]
        if places:
            found[column] = places
    if "document" not in found and (named := [n for n in _DOCUMENT_NAMES if n in free]):
        found["document"] = [free.index(named[0])]
    if "split" not in found:
        found |= {name: [free.index(name)] for name in PERHAPS_SPLIT if name in free}
    return found


def places_of(header: Sequence[str], chosen: Mapping[str, str]) -> dict[str, int]:
    found = candidates(header, chosen)
    if column := min(chosen.keys() - found.keys(), default=""):
        raise InputError(f"there is no column {chosen[column]!r}. Correct --column {column}=….")
    for column, places in found.items():
        if len(places) > 1:
            one, other = (plain_name(header[at]) for at in places[:2])
            raise InputError(
                f"there are two columns named {one}. Rename one."
                if one == other
                else f"both {one} and {other} could be the {column}. Add --column {column}={one}."
            )
    return {column: places[0] for column, places in found.items()}
