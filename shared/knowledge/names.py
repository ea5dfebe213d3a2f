"""One spelling for each entity and property, so that `Q42` and its URI are the same."""

import re
import unicodedata
from functools import lru_cache

_WIKIDATA = re.compile(
    r"(?:wdt?:|https?://(?:www\.)?wikidata\.org/(?:entity/|prop/direct/|wiki/(?:Property:)?))?"
    r"([QPL]\d+)",
    re.IGNORECASE,
)
_RESTATING = re.compile(
    r"(.*[#/:])?(same[ _-]?as|exact[ _-]?match)|(rdf:|.*rdf-syntax-ns#)(subject|predicate|object)",
    re.IGNORECASE,
)


@lru_cache(10_000)
def restates(property: str) -> bool:
    """An alias, or a fact about a fact, would carry a hidden fact back in as a path."""
    return bool(_RESTATING.fullmatch(property))


def is_wikidata_id(name: str, kinds: str = "QPL") -> bool:
    return name[1:].isdigit() and name[0] in kinds


def canonical_name(written: str) -> str:
    if is_wikidata_id(written):  # nearly every name of a large file
        return written
    name = " ".join(unicodedata.normalize("NFC", written).split())
    if name.startswith("<") and name.endswith(">"):
        name = name[1:-1]
    return match[1].upper() if (match := _WIKIDATA.fullmatch(name)) else name
