"""PropBank roles from AllenNLP's predictor, in a process of its own."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

from recli.orchestrator.embedded import tether
from recli.shared.downloads.allennlp import PUBLIC_MODEL, allennlp_python, encoder_of
from recli.shared.downloads.encoders import fetch_encoder
from recli.shared.errors import InputError, RecliError
from recli.shared.hashing import file_digest
from recli.shared.semantics.json_lines import role_edges
from recli.shared.site import Site
from recli.shared.specs.pipeline import AllenNLP
from recli.worker.inputs.parses import Parses
from recli.worker.pipeline.graphs.semantic import SemanticEdges

_SCRIPT = Path(__file__).with_name("allennlp_script.py")


def label_with_allennlp(parses: Parses, source: AllenNLP, site: Site) -> SemanticEdges:
    path = Path(source.archive) if source.archive else PUBLIC_MODEL.fetch(site)
    if source.archive and not (path.is_file() and file_digest(path) == source.digest):
        raise InputError(
            f"{path} is missing on this machine, or has changed since the grid was submitted. "
            "Put the same file there, or submit the grid again."
        )
    sentences = [json.dumps(words) for words in parses.sentences()]
    distinct = list(dict.fromkeys(sentences))
    answers = dict(zip(distinct, _ask(distinct, path, site), strict=True))
    found = [
        None if frames is None else [edge for frame in frames for edge in role_edges(*frame)]
        for frames in map(json.loads, map(answers.__getitem__, sentences))
    ]
    return SemanticEdges.of_sentences(found, parses.offsets)


def _ask(questions: list[str], archive: Path, site: Site) -> list[str]:
    python, encoder = allennlp_python(site), encoder_of(archive, site)
    with tempfile.TemporaryDirectory(prefix="recli-allennlp-") as folder:
        asked, answered, log = (Path(folder, name) for name in ("asked", "answered", "log"))
        asked.write_text("\n".join(questions))
        command = [python, "-I", _SCRIPT, archive, str(torch.get_num_threads()), asked, answered]
        command += [fetch_encoder(encoder, site)] if encoder else []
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
