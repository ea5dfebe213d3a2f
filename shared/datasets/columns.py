"""Which of a table's columns is which."""

import re
from collections.abc import Iterable, Mapping

from shared.errors import InputError, unknown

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
    **{
        role + part: tuple(name + part for name in others)
        for role, others in _ROLES.items()
        for part in ("", "_type", "_id")
    },
    # Not `subj_start`, which counts tokens in TACRED.
    "subject_start": ("head_offset",),
    "object_start": ("tail_offset",),
}


def plain_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def chosen_columns(given: object) -> dict[str, str]:
    """What --column says: for some of recli's columns, the file's name for it."""
    if not isinstance(given, dict):
        raise InputError('columns needs a table, such as { text = "Satz" }.')
    if strange := {*map(plain_name, given)} - COLUMNS.keys():
        raise unknown("column", min(strange), COLUMNS)
    return {plain_name(ours): plain_name(str(theirs)) for ours, theirs in given.items()}


def candidates(header: Iterable[str], chosen: Mapping[str, str]) -> dict[str, list[int]]:
    """The places where each column may be. recli's own name comes before any other tool's."""
    names, found = list(map(plain_name, header)), {}
    for column, others in COLUMNS.items():
        free = [None if name in chosen.values() else name for name in names]
        if column in chosen:
            places = [at for at, name in enumerate(names) if name == chosen[column]]
        elif not (places := [at for at, name in enumerate(free) if name == column]):
            places = [at for at, name in enumerate(free) if name in others]
        if places:
            found[column] = places
    return found


def places_of(header: list[str], chosen: Mapping[str, str]) -> dict[str, int]:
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
