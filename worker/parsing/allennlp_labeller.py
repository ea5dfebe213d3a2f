"""PropBank roles from AllenNLP's predictor, in a process of its own."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

from orchestrator.embedded import tether
from shared.downloads.allennlp import PUBLIC_MODEL, allennlp_python, encoder_of
from shared.downloads.encoders import fetch_encoder
from shared.errors import InputError, RecliError
from shared.hashing import file_digest
from shared.semantics.json_lines import role_edges
from shared.settings import Settings
from worker.graphs.parses import Parses
from worker.graphs.semantic import SemanticEdges

_SCRIPT = Path(__file__).with_name("allennlp_script.py")


def label_with_allennlp(
    parses: Parses, settings: Settings, archive: str | None, digest: str | None
) -> SemanticEdges:
    """Without an archive, it uses the public model."""
    path = Path(archive) if archive else PUBLIC_MODEL.fetch(settings)
    if archive and not (path.is_file() and file_digest(path) == digest):
        raise InputError(
            f"{path} is missing on this machine, or has changed since the grid was submitted. "
            "Put the same file there, or submit the grid again."
        )
    sentences = [json.dumps(words) for words in parses.sentences()]
    distinct = list(dict.fromkeys(sentences))
    answers = dict(zip(distinct, _ask(distinct, path, settings), strict=True))
    found = [
        None if frames is None else [edge for frame in frames for edge in role_edges(*frame)]
        for frames in map(json.loads, map(answers.__getitem__, sentences))
    ]
    return SemanticEdges.of_sentences(found, parses.offsets)


def _ask(questions: list[str], archive: Path, settings: Settings) -> list[str]:
    python, encoder = allennlp_python(settings), encoder_of(archive, settings)
    with tempfile.TemporaryDirectory(prefix="recli-allennlp-") as folder:
        asked, answered, log = (Path(folder, name) for name in ("asked", "answered", "log"))
        asked.write_text("\n".join(questions))
        command = [python, "-I", _SCRIPT, archive, str(torch.get_num_threads()), asked, answered]
        command += [fetch_encoder(encoder, settings)] if encoder else []
        # Tethered, so that it ends with this job however that ends.
        with (
            log.open("wb") as output,
            subprocess.Popen(
                [sys.executable, "-P", tether.__file__, "", *map(str, command)],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
            ) as process,
        ):
            if process.wait():
                said = "\n".join(log.read_text(errors="replace").splitlines()[-6:])
                raise RecliError(f"AllenNLP failed on {archive}:\n{said}")
        return answered.read_text().splitlines()
