"""WebAnno TSV 3, which INCEpTION exports too."""

import re
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from recli.shared.datasets.annotated.drafts import NOT_ANNOTATED, Draft, Link, Mark, utf16
from recli.shared.datasets.example import Span
from recli.shared.errors import InputError

BEGINNING = "#FORMAT=WebAnno TSV 3"
_NUMBERED = re.compile(r"((?:\\.|[^\\])*?)(?:\[(\d+)(?:_(\d+))?\])?", re.DOTALL).fullmatch
_ESCAPED = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "b": "\b"}
# Its own layers for grammar, whose spans are no entities.
_GRAMMAR = re.compile(r"dkpro\.core\.api\.(lexmorph|segmentation|syntax|transform)\.").search
_NAMES_THE_LABEL = re.compile(r"value|label|type|tag|class|categor|relation", re.IGNORECASE).search
_NO_LABEL = re.compile(r"|true|false|-?[\d.]+|\w+://\S+").fullmatch
_WIDEST_GAP = 1000  # between two sentences


@dataclass(frozen=True)
class _Layer:
    kind: str  # SP for spans, CH for chains, RL for relations
    name: str
    columns: list[str]
    first: int  # the place of its first column in a row

    def stacked(self, cells: list[str]) -> Iterator[dict[str, str]]:
        """Each annotation on a token, by column."""
        own = [_split(cell, "|") for cell in cells[self.first : self.first + len(self.columns)]]
        if len(own) < len(self.columns):
            raise ValueError
        for number in range(max(len(values) * (values != ["_"]) for values in own)):
            yield {
                c: "".join(v[number : number + 1]) for c, v in zip(self.columns, own, strict=True)
            }


class _Row(NamedTuple):
    address: str
    span: Span
    cells: list[str]
    line: int


def webanno_draft(content: str, name: str) -> Draft:
    lines = [line.removesuffix("\r") for line in content.split("\n")]
    draft, layers = Draft("", name), _layers(lines)
    rows = _rows(lines, draft)
    bases = {c[3:] for layer in layers for c in layer.columns if c.startswith("BT_")}
    bases = {base for base in bases if not _GRAMMAR(base)}
    reader = _Reader(draft, rows)
    for layer in layers:
        has_slots = any(column.startswith("ROLE_") for column in layer.columns)
        bases |= {layer.name, *layer.columns} if has_slots else set()
    for layer in layers:
        is_grammar = _GRAMMAR(layer.name)
        if layer.kind == "SP" and not is_grammar and (layer.name in bases or not bases):
            reader.read(layer, reader.add_span)
        elif layer.kind == "RL" and not is_grammar:
            reader.read(layer, reader.add_relation)
        else:
            reader.read(layer, reader.count)
    draft.links = [
        link._replace(source=reader.found(link.source), target=reader.found(link.target))
        for link in draft.links
    ]
    draft.left_out = "" if draft.marks else NOT_ANNOTATED
    return draft


class _Reader:
    """A span's key is its layer and its number, or its token if it has only one."""

    def __init__(self, draft: Draft, rows: list[_Row]) -> None:
        self._draft, self._rows = draft, rows
        self._spans = {row.address: row.span for row in rows}
        self._first_at: dict[Hashable, Hashable] = {}

    def read(self, layer: _Layer, add: Callable[[_Layer, _Row, dict[str, str]], None]) -> None:
        for row in self._rows:
            try:
                for values in layer.stacked(row.cells):
                    add(layer, row, values)
            except ValueError:
                raise _bad_line(row.line) from None

    def found(self, key: Hashable) -> Hashable:
        return key if key in self._draft.marks else self._first_at.get(key, key)

    def count(self, layer: _Layer, *_: object) -> None:
        self._draft.unread[f"marks of the layer {layer.name.rpartition('.')[2]}"] += 1

    def add_span(self, layer: _Layer, row: _Row, values: dict[str, str]) -> None:
        columns, marks = layer.columns, self._draft.marks
        slots = {at for at, column in enumerate(columns) if column.startswith("ROLE_")}
        features = {c: values[c] for at, c in enumerate(columns) if {at, at - 1}.isdisjoint(slots)}
        numbers = [_parts(value)[1] for value in features.values()]
        key = layer.name, next(filter(None, numbers), row.address)
        self._first_at.setdefault((layer.name, row.address), key)
        if key in marks and key[1] != row.address:
            ((start, end),) = marks[key].fragments
            whole = min(start, row.span[0]), max(end, row.span[1])
            marks[key] = marks[key]._replace(fragments=[whole])
            return
        entity_id = _parts(features.pop("identifier", ""))[0]
        label = _label(features) or ("" if columns != [""] else layer.name.rpartition(".")[2])
        marks[(*key, len(marks)) if key in marks else key] = Mark([row.span], label, id=entity_id)
        for at in sorted(slots):
            roles, targets = (_split(values[column], ";") for column in columns[at : at + 2])
            for role, target in zip(roles, targets, strict=True):
                address, number, _ = _parts(target)
                if address:
                    filler = columns[at + 1], number or address
                    self._draft.links.append(Link(key, filler, _parts(role)[0]))

    def add_relation(self, layer: _Layer, row: _Row, values: dict[str, str]) -> None:
        """The row that carries a relation is its target."""
        base = layer.columns[-1].removeprefix("BT_")
        address, source, target = _parts(values.pop(layer.columns[-1]))
        ends = (base, source or address), (base, target or row.address)
        self._draft.links.append(Link(*ends, _label(values)))
        for key in ends if _GRAMMAR(base) else ():  # it joins plain tokens
            if span := self._spans.get(key[1]):
                self._draft.marks[key] = Mark([span], "", is_implied=True)


def _layers(lines: list[str]) -> list[_Layer]:
    layers, first = [], 3
    for line in lines:
        if found := re.fullmatch(r"#T_(SP|CH|RL)=(.*?)[|\s]*", line):
            name, *columns = found[2].split("|")
            layers.append(_Layer(found[1], name, columns or [""], first))
            first += len(layers[-1].columns)
    return layers


def _rows(lines: list[str], draft: Draft) -> list[_Row]:
    """Also gives the draft its text. Tokens are looked for, since editors change line ends."""
    rows, parts, draft.sentences = list[_Row](), list[str](), []
    said, sentence, start, at, length, units = list[str](), "", 0, 0, 0, 0
    token, token_start, token_units = "", 0, 0
    for number, line in enumerate(lines, 1):
        if line.startswith("#Text="):
            said.append(_plain(line.removeprefix("#Text="), only_controls=True))
        elif line.strip() and not line.startswith("#"):
            cells = line.split("\t")
            if len(cells) < 3 or not (found := re.fullmatch(r"(\d+)-(\d+)", cells[1])):
                raise _bad_line(number)
            first, last = int(found[1]), int(found[2])
            if said:
                sentence, said, at = "\n".join(said), [], 0
                gap = min(max(first - units, bool(parts)), _WIDEST_GAP)
                parts += [" " * (gap - 1) + ("\n" if parts else " ") * bool(gap), sentence]
                start, units = length + gap, first + len(sentence.encode("utf-16-le")) // 2
                draft.sentences.append((start, length := start + len(sentence)))
            if "." in cells[0]:  # a part of the token above
                moved = utf16(token)
                begin, end = (token_start + moved(max(n - token_units, 0)) for n in (first, last))
                rows.append(_Row(cells[0], (begin, min(end, length)), cells, number))
                continue
            token = _written_as(cells[2], sentence, at, number)
            at = sentence.index(token, at) + len(token)
            token_start, token_units = start + at - len(token), first
            rows.append(_Row(cells[0], (token_start, start + at), cells, number))
    draft.text = "".join(parts)
    return rows


def _written_as(token: str, sentence: str, at: int, line: int) -> str:
    """Some versions escape tokens, and others do not."""
    places = {form: sentence.find(form, at) for form in (token, _plain(token))}
    if found := [form for form, place in places.items() if place >= 0]:
        return min(found, key=places.__getitem__)
    raise InputError(
        f"line {line} has the token {token!r}, which its #Text lacks. Export it again."
    )


def _bad_line(number: int) -> InputError:
    return InputError(f"line {number} does not have the columns of its header. Export it again.")


def _split(cell: str, separator: str) -> list[str]:
    return re.findall(rf"(?:\\.|[^\\{separator}])+", cell) or ["_"]


def _parts(value: str) -> tuple[str, str, str]:
    """What it says, and the two numbers in brackets after that. Each may be empty."""
    if not (found := _NUMBERED(value)):
        raise ValueError
    first, second = ((number or "").lstrip("0") for number in found.groups()[1:])
    return "" if found[1] in ("*", "_") else _plain(found[1]), first, second


def _plain(text: str, only_controls: bool = False) -> str:
    escape = r"\\([\\tnrfb])" if only_controls else r"\\(.)"
    return re.sub(escape, lambda found: _ESCAPED.get(found[1], found[1]), text)


def _label(features: dict[str, str]) -> str:
    """Of several features, the one that is named like a label, or else the first with words."""
    values = {name: _parts(value)[0] for name, value in features.items()}
    usable = [name for name, value in values.items() if len(values) == 1 or not _NO_LABEL(value)]
    return values[min(usable, key=lambda name: not _NAMES_THE_LABEL(name))] if usable else ""
