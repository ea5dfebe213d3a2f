"""SemEval, FewRel, T-REx and TACRED, as the two studies use them."""

from recli.shared.datasets.corpus import Corpus
from recli.shared.datasets.files import read_examples, read_files
from recli.shared.datasets.trex_sample import sample_trex
from recli.shared.downloads.files import RemoteFile
from recli.shared.errors import InputError
from recli.shared.site import Site

_SEMEVAL = (
    "https://raw.githubusercontent.com/sahitya0000/Relation-Classification/"
    "8eebbf2727013aaaa5ecd18b1f4732bd848e1e1c/corpus"
)
SEMEVAL_FILES = {
    "train": RemoteFile(
        "semeval",
        f"{_SEMEVAL}/SemEval2010_task8_training/TRAIN_FILE.TXT",
        "c22fee88957d245a4b1650c6743eb8c594dcdeffc6a2aa1fa6cced059eebf0e3",
    ),
    "test": RemoteFile(
        "semeval",
        f"{_SEMEVAL}/SemEval2010_task8_testing_keys/TEST_FILE_FULL.TXT",
        "9ec7a35d5582b4da0fb72aa55a6121bc414ade573459e1dcf68bf189f8c18ae8",
    ),
}
_FEWREL = (
    "https://raw.githubusercontent.com/thunlp/FewRel/278a2315d2138810a379cd8d5718914dc56e2582/data"
)
FEWREL_FILES = [
    RemoteFile(
        "fewrel",
        f"{_FEWREL}/train_wiki.json",
        "8e9e58a05d559be773cbe18a8d4a16ba17e6d397663f9f05a056f894a94b92c1",
    ),
    RemoteFile(
        "fewrel",
        f"{_FEWREL}/val_wiki.json",
        "76bb44c2485b6faed358a3ce040eadafcc8a8835245cd7e6afc1bef672d4a0bf",
    ),
]
# No checksum is published. Each member's CRC is checked as it is read.
_TREX = RemoteFile(
    "trex", "https://ndownloader.figshare.com/files/8760241", None, saved_as="TREx.zip"
)
_TACRED_SIZES = {"train": 68_124, "dev": 22_631, "test": 15_509}


def read_semeval(site: Site) -> Corpus:
    return read_files([(split, file.fetch(site)) for split, file in SEMEVAL_FILES.items()])


def read_fewrel(site: Site) -> Corpus:
    """The two files have different relations, so they are merged and split anew."""
    return read_files([("", file.fetch(site)) for file in FEWREL_FILES])


def read_trex(site: Site) -> Corpus:
    return sample_trex(_TREX.fetch(site), site)


def read_tacred(site: Site) -> Corpus:
    folders = site.data_folders("tacred")
    folder = next((folder for folder in folders if any(folder.glob("train.json*"))), None)
    if folder is None:
        raise InputError(
            "TACRED needs a licence from the Linguistic Data Consortium (LDC2018T24), so recli "
            "cannot download it. Put train.json, dev.json and test.json from your copy's "
            f"data/json into\n  {folders[0]}\nor set RECLI_DATA_MIRROR to a folder that holds "
            "them in tacred/. --dataset also takes their folder's path, but then shows no "
            "published scores."
        )
    examples = read_examples(folder)
    if (sizes := dict(examples.given_split.sizes)) != _TACRED_SIZES:
        raise InputError(
            f"{folder} has {sizes} examples, and TACRED has {_TACRED_SIZES}. Published scores "
            f"do not apply to another version: name it as --dataset {folder}."
        )
    return examples
