"""AllenNLP needs an old Python and an old torch, so it gets an environment of its own."""

import json
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from recli.shared.downloads import conda
from recli.shared.downloads.encoders import BERT, Encoder, resolve_encoder
from recli.shared.downloads.files import RemoteFile
from recli.shared.errors import InputError
from recli.shared.site import Site
from recli.shared.text import UNREADABLE

PUBLIC_MODEL = RemoteFile(
    "allennlp",
    "https://storage.googleapis.com/allennlp-public-models/"
    "structured-prediction-srl-bert.2020.12.15.tar.gz",
    None,
)
ENVIRONMENT = "allennlp-2.10.1"

_REQUIREMENTS = Path(__file__).with_name("allennlp-requirements.txt")
_SPACY_MODEL = ("en_core_web_sm", "3.3.0")


def has_allennlp(site: Site) -> bool:
    return bool(site.allennlp_python) or conda.is_installed(ENVIRONMENT, site)


def allennlp_python(site: Site) -> Path:
    """The interpreter, built on first use: about 2.5 GB."""
    if given := site.allennlp_python:
        if not given.is_file():
            raise InputError(
                f"RECLI_ALLENNLP_PYTHON is {given}, which is not a file. Correct it, or unset it."
            )
        return given

    async def build(prefix: Path) -> None:
        await conda.create_environment(prefix, ["python 3.10.*", "pip"])
        pip = [str(prefix / "bin" / "python"), "-I", "-m", "pip", "install", "--no-deps"]
        done = subprocess.run([*pip, "-r", _REQUIREMENTS], capture_output=True, text=True)
        if done.returncode:
            raise InputError(f"pip says: {done.stderr.strip().splitlines()[-1]}")
        with tempfile.TemporaryDirectory(dir=prefix) as unpacked:
            await conda.unpack_spacy_model(Path(unpacked), *_SPACY_MODEL, prefix.parent)
            packages = prefix / "lib" / "python3.10" / "site-packages"
            shutil.copytree(Path(unpacked, "site-packages"), packages, dirs_exist_ok=True)

    remedy = "Check the network and the free disk space, or set RECLI_ALLENNLP_PYTHON."
    return conda.install_once(ENVIRONMENT, site, build, remedy) / "bin" / "python"


def encoder_of(archive: Path, site: Site) -> Encoder | None:
    """The BERT whose configuration and vocabulary an archive names but does not hold."""
    try:
        with tarfile.open(archive) as packed:
            member = next(m for m in packed if Path(m.name) == Path("config.json"))
            config = json.load(packed.extractfile(member))  # type: ignore[arg-type]
        kind, name = config["model"]["type"], config["dataset_reader"].get("bert_model_name")
    except (*UNREADABLE, tarfile.TarError, StopIteration, ValueError, KeyError, TypeError):
        kind, name = None, None
    if kind not in ("srl", "srl_bert"):
        raise InputError(
            f"{archive} is not an archive of an AllenNLP role labeller. "
            "Name the model.tar.gz that `allennlp train` wrote."
        )
    if name is None:
        return None
    return BERT if name == "bert-base-uncased" else resolve_encoder(name, site)
