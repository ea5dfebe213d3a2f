"""Princeton's WordNet 3.0: an installed copy, or else NLTK's."""

import os
from pathlib import Path

from recli.shared.downloads.files import RemoteFile
from recli.shared.errors import InputError

WORDNET = RemoteFile(
    "wordnet",
    "https://raw.githubusercontent.com/nltk/nltk_data/96f9b3252457a2b97e52aec64c3dfceeb5c312d5/"
    "packages/corpora/wordnet.zip",
    "cbda5ea6eef7f36a97a43d4a75f85e07fccbb4f23657d27b4ccbc93e2646ab59",
)
_DEBIAN = Path("/usr/share/wordnet")


def installed_wordnet() -> Path | None:
    """WNSEARCHDIR is WordNet's own variable."""
    named = os.environ.get("WNSEARCHDIR")
    folder = Path(named).expanduser().absolute() if named else _DEBIAN
    if (folder / "data.noun").is_file():
        return folder
    if named:
        raise InputError(f"WNSEARCHDIR is {folder}, which has no data.noun. Correct or unset it.")
    return None
