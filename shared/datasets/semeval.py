"""SemEval-2010 Task 8 (Hendrickx et al. 2010, CC BY 3.0)."""

import re

from shared.datasets.example import Example, Sentence
from shared.datasets.text import read_text
from shared.downloads.files import RemoteFile
from shared.settings import Settings

_CORPUS = (
    "https://raw.githubusercontent.com/sahitya0000/Relation-Classification/"
    "8eebbf2727013aaaa5ecd18b1f4732bd848e1e1c/corpus"
)
FILES = {
    "train": RemoteFile(
        "semeval",
        f"{_CORPUS}/SemEval2010_task8_training/TRAIN_FILE.TXT",
        "c22fee88957d245a4b1650c6743eb8c594dcdeffc6a2aa1fa6cced059eebf0e3",
    ),
    "test": RemoteFile(
        "semeval",
        f"{_CORPUS}/SemEval2010_task8_testing_keys/TEST_FILE_FULL.TXT",
        "9ec7a35d5582b4da0fb72aa55a6121bc414ade573459e1dcf68bf189f8c18ae8",
    ),
}
ENTRY = re.compile(r'^(\d+)\t"(.*)"\s*\n(\S+)', re.MULTILINE)


def read_semeval(settings: Settings) -> list[Example]:
    """The checksums vouch for the layout, so it needs no checks."""
    return [
        Example(number, Sentence.from_marked(marked), label, split)
        for split, file in FILES.items()
        for number, marked, label in ENTRY.findall(read_text(file.fetch(settings)))
    ]
