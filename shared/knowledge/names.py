"""One spelling for each entity and property, so that `Q42` and its URI are the same."""

import re
import unicodedata

_WIKIDATA = re.compile(
    r"(?:wdt?:|https?://(?:www\.)?wikidata\.org/(?:entity/|prop/direct/|wiki/(?:Property:)?))?"
    r"([QPL]\d+)",
    re.IGNORECASE,
)


def is_wikidata_id(name: str, kinds: str = "QPL") -> bool:
    return name[1:].isdigit() and name[0] in kinds


def canonical_name(written: str) -> str:
    if is_wikidata_id(written):  # nearly every name of a large file
        return written
    name = " ".join(unicodedata.normalize("NFC", written).split())
    if name.startswith("<") and name.endswith(">"):
        name = name[1:-1]
    return match[1].upper() if (match := _WIKIDATA.fullmatch(name)) else name
