"""Triples in a table: head, property and tail, with or without a header."""

import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from recli.shared.errors import InputError
from recli.shared.knowledge.names import canonical_name, is_wikidata_id

Triple = tuple[str, str, str]

LONGEST_LINE = 1 << 16
_NAMES = (
    "head subject source node1 from h s subj src entity1 ent1 e1 arg1 start x",
    "property predicate relation label rel p r pred prop relationship edge link type",
    "tail object target node2 to t o obj dst dest destination entity2 ent2 e2 arg2 end y",
)
_AROUND_NAME = re.compile(r'[\s"#:_-]+')
_AFTER_NAME = re.compile(r"(?<=.)(id|name|entity|node|uri|iri|type)$")
_SEPARATORS = "\t;,| "
_HEADER_WITHIN_LINES, _JUDGED_BY_LINES = 20, 1000
_TYPED_BY_HAND = 10_000  # lines. A longer file that lacks its last line end has been cut.
_QUOTED = re.compile(r'"((?:[^"]|"")*)"\s*').fullmatch
_RDF_LITERAL = re.compile(r"""(".*"|'.*')(@[a-zA-Z][\w-]*|\^\^\S+)""").fullmatch
_WIKIDATA_VALUE = re.compile(r"[+-]?\d[\d.,:TZe+-]*|Point\(.*\)").fullmatch
_NAME_THE_COLUMNS = (
    "Say what the columns are in a first line, such as head, tail, property, or give their order "
    "to `recli kg import`, as in --columns head,tail,property."
)


@dataclass(frozen=True)
class FactsReading:
    """What recli cannot tell from a file of facts itself."""

    encoding: str | None = None
    order: Sequence[int] | None = None  # of a table's columns


USUAL_FACTS = FactsReading()


@dataclass(frozen=True)
class _Layout:
    skip: int  # lines above the first fact
    separator: str
    columns: Sequence[int] = (0, 1, 2)
    width: int = 3
    promised: int | None = None  # facts


def chosen_order(given: str) -> list[int]:
    """What --columns says: the places of the head, the property and the tail."""
    names = given.split(",")
    if len(places := _places(names)) < 3:
        raise InputError(
            f"--columns cannot be {given!r}. List the file's columns in order, with head, property "
            "and tail among them, as in: head,tail,property"
        )
    return [*places, len(names)]


def read_delimited(
    name: str, lines: Iterator[str], order: Sequence[int] | None = None
) -> Iterator[Triple | None]:
    """`None` for a statement whose value is no entity. `order` is from `chosen_order`."""
    lines = _checked(name, lines)
    first = list(itertools.islice(lines, _JUDGED_BY_LINES))
    layout, count = _layout(name, first, order), 0
    rows = csv.reader(
        itertools.chain(first[layout.skip :], lines),
        delimiter=layout.separator,
        # In a dump with tabs, a quote is part of a name. A spreadsheet quotes whole fields.
        quoting=csv.QUOTE_NONE if layout.separator == "\t" else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )
    (at_head, at_property, at_tail), width = layout.columns, layout.width
    try:
        for row in rows:
            if len(row) != width or not row[0] or row[0][0] == "#":
                is_whole = len(row) > max(layout.columns) and not "".join(row[width:]).strip(" .")
                if not "".join(row).strip() or _is_comment(row, is_whole, layout.separator):
                    continue
                if not is_whole:
                    raise ValueError(f"expected {width} fields, and found {len(row)}")
            count += 1
            yield _triple(row[at_head], row[at_property], row[at_tail])
    except (csv.Error, ValueError) as error:
        raise InputError(
            f"{name}, line {layout.skip + rows.line_num}: {error}. Each line needs a head, a "
            "property and a tail, separated by tabs. A title needs a header below it, or # and a "
            "space in front."
        ) from None
    if count < (layout.promised or 0):
        raise InputError(
            f"{name} has {count:,} of the {layout.promised:,} facts that its first line promises. "
            "Copy or download it again."
        )


def _is_comment(row: list[str], is_whole: bool, separator: str) -> bool:
    """#MeToo is a name. Prose has commas and spaces too, but no tabs."""
    if separator == "\t":
        is_prose = row[0].strip() == "#" or (row[0].startswith("# ") and not is_whole)
        return is_prose or (row[0].startswith("#") and not "".join(row[1:]).strip())
    return row[0].startswith("#") and (row[0][1:2] in ("", " ") or not is_whole)


def _triple(head: str, property: str, tail: str) -> Triple | None:
    is_literal = tail[:1] in "\"'" and _RDF_LITERAL(tail.strip())
    head, property, tail = _name(head), _name(property), _name(tail)
    if not (head and property and tail):
        raise ValueError("a field is empty")
    if not is_wikidata_id(tail) and is_wikidata_id(head, "Q") and is_wikidata_id(property, "P"):
        is_literal = is_literal or _WIKIDATA_VALUE(tail)
    return None if is_literal else (head, property, tail)


def _name(field: str) -> str:
    quoted = field[:1] == '"' and _QUOTED(field)
    return canonical_name(quoted[1].replace('""', '"') if quoted else field)


def _checked(name: str, lines: Iterator[str]) -> Iterator[str]:
    number, line = 0, "\n"
    for number, line in enumerate(lines, 1):
        if len(line) == LONGEST_LINE:
            raise InputError(f"{name}, line {number} is longer than the limit of 64 KB. Mend it.")
        if "\0" in line:
            raise InputError(f"{name}, line {number} has a NUL, which is not text. Remove it.")
        yield line
    if number > _TYPED_BY_HAND and line[-1] not in "\r\n":
        raise InputError(
            f"{name} stops in the middle of line {number}. Copy or download it again; if it is "
            "complete, add a line end."
        )


def _places(header: Sequence[str]) -> list[int]:
    """Of those of the three columns that it names. An earlier name in `_NAMES` is the surer."""
    plain = [_AROUND_NAME.sub("", name.lower()) for name in header]
    places = []
    for known in map(str.split, _NAMES):
        ids = [name.removesuffix("id") if name[-2:] == "id" else "" for name in plain]
        for names in (ids, plain, [_AFTER_NAME.sub("", name) for name in plain]):
            if found := [names.index(name) for name in known if name in names]:
                places.append(found[0])
                break
    return places


def _layout(name: str, lines: list[str], order: Sequence[int] | None) -> _Layout:
    body = [line for line in lines if line.strip() and not line.startswith("# ")]
    separator = max(_SEPARATORS, key=lambda s: sum(line.count(s) >= 2 for line in body))
    layout = _with_header(lines) or _with_count(lines, separator)
    if order:
        return _Layout(layout.skip if layout else 0, separator, order[:3], order[3])
    if not layout:
        _refuse_doubts(name, [own for line in body if len(own := _fields(line, separator)) >= 3])
    return layout or _Layout(0, separator)


def _fields(line: str, separator: str) -> list[str]:
    fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [canonical_name(field) for field in fields if field.strip()]


def _with_header(lines: list[str]) -> _Layout | None:
    for number, line in enumerate(lines[:_HEADER_WITHIN_LINES], 1):
        for separator in _SEPARATORS:
            names = next(csv.reader([line.removeprefix("# ")], delimiter=separator), [])
            if len(columns := _places(names)) < 3 or line.count(separator) > len(names):
                continue
            # Below facts, it is a fact itself. A title's words are no fields.
            above = (own for own in lines[: number - 1] if not own.startswith("# "))
            below = next((own for own in lines[number:] if own.strip()), line)
            if below.count(separator) >= 2 and not any(
                len(_fields(own, separator)) == len(names) and (separator != " " or number > 2)
                for own in above
            ):
                return _Layout(number, separator, columns, len(names))
    return None


def _with_count(lines: list[str], separator: str) -> _Layout | None:
    """OpenKE's: the number of facts, and then numbers for each one's head, tail and property."""
    if len(lines) > 1 and lines[0].strip().isdecimal():
        rows = [_fields(line, separator) for line in lines[1:] if line.strip()]
        if all(len(row) == 3 and "".join(row).isdecimal() for row in rows):
            return _Layout(1, separator, (0, 2, 1), promised=int(lines[0]))
    return None


def _refuse_doubts(name: str, rows: list[list[str]]) -> None:
    """Without a header, the order is head, property and tail, unless the facts speak against it."""
    if not rows:
        return
    first, *others = rows
    has_digits = [[any(map(str.isdigit, field)) for field in row[:3]] for row in rows]
    is_unknown_header = (
        len(others) >= 2 and not any(has_digits[0]) and all(map(all, has_digits[1:]))
    )
    if is_unknown_header or sum(len(first[at]) > 1 for at in _places(first)) >= 2:
        raise InputError(
            f"{name} begins {' '.join(first)!r}, which looks like a header with names that recli "
            "does not know. Name its columns head, property and tail."
        )
    heads, middles, lasts = ({row[at] for row in rows} for at in range(3))
    if all(is_wikidata_id(middle, "P") for middle in middles):
        return
    if (
        all(is_wikidata_id(row[1], "Q") and is_wikidata_id(row[2], "P") for row in rows)
        or (all("".join(row[:3]).isdecimal() for row in rows) and len(middles) > len(lasts))
        or len(middles) >= max(8, 2 * len(lasts))
        or (len(heads & middles) >= 2 and not heads & lasts and len(middles) > len(lasts))
    ):
        raise InputError(
            f"{name} has no header, and its property may stand last. {_NAME_THE_COLUMNS}"
        )
