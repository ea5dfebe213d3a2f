"""brat's standoff format: a `.ann` file beside each `.txt`."""

import re
from itertools import combinations

from recli.shared.datasets.annotated.drafts import NOT_ANNOTATED, Draft, Link, Mark, place_marks
from recli.shared.errors import InputError
from recli.shared.knowledge.names import is_wikidata_id
from recli.shared.text import lines_of

_ENTITY = re.compile(r"(\S+)\s+(\d+ \d+(?: ?; ?\d+ \d+)*)(?:[\t ](.*))?", re.DOTALL).fullmatch
_OTHERS = {"A": "attributes", "M": "attributes", "#": "notes"}


def brat_draft(text: str, annotations: str, name: str) -> Draft:
    draft, triggers, ids = Draft(text, name), dict[str, str](), dict[str, str]()
    for number, line in enumerate(lines_of(annotations), 1):
        try:
            if line.strip():
                _read_line(draft, triggers, ids, *line.split(None, 1))
        except ValueError, TypeError, IndexError:
            raise InputError(
                f"line {number} is not in brat's format: {line[:80]!r}. Mend or remove it."
            ) from None
    draft.links = [
        Link(triggers.get(str(source), source), triggers.get(str(target), target), label, directed)
        for source, target, label, directed in draft.links
    ]
    for key, entity_id in ids.items():
        if (key := triggers.get(key, key)) in draft.marks:
            draft.marks[key] = draft.marks[key]._replace(id=entity_id)
    # brat makes an empty file for every text that it is shown.
    draft.left_out = "" if draft.marks else NOT_ANNOTATED
    return place_marks(draft)


def _read_line(
    draft: Draft, triggers: dict[str, str], ids: dict[str, str], key: str, rest: str
) -> None:
    label, *fields = rest.partition("\t")[0].split()
    match key[0]:
        case "T" if found := _ENTITY(rest):
            ends = list(map(int, re.findall(r"\d+", found[2])))
            fragments = list(zip(ends[::2], ends[1::2], strict=True))
            draft.add(key, Mark(fragments, found[1], found[3] or None))
        case "R":
            source, target = (field.rsplit(":", 1)[1] for field in fields)
            draft.links.append(Link(source, target, label))
        case "E":
            triggers[key] = label.rsplit(":", 1)[1]
            arguments = [field.rsplit(":", 1) for field in fields]
            roles = {role for role, _ in arguments}
            for role, target in arguments:  # a role that repeats has gained a number
                plain = role.rstrip("0123456789")
                draft.links.append(Link(key, target, plain if plain in roles else role))
        case "*":
            draft.links += [Link(*pair, label, False) for pair in combinations(fields, 2)]
        case "N":
            entry = fields[1].partition(":")[2]
            ids.setdefault(fields[0], entry if is_wikidata_id(entry) else fields[1])
        case kind if kind in _OTHERS:
            draft.unread[_OTHERS[kind]] += 1
        case _:
            raise ValueError
