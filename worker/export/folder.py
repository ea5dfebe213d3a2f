"""Writes a run's model as a folder that needs no database."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

from orchestrator.lineage import Lineage, weights_of
from shared.downloads.encoders import Encoder, fetch_encoder, needed_files
from shared.downloads.parsers import Parser, fetch_parser
from shared.errors import InputError
from shared.semantics.labeller import WEIGHTS
from shared.store.arrays import read_artifact
from shared.store.artifacts import ArtifactStore, DamagedArtifact, artifact_name
from shared.versions import CODE
from worker.export.card import model_card
from worker.export.carried import write_knowledge

FORMAT = 1
MANIFEST = "model.json"
_FIRST_TRAINING = 2  # the first version of that stage which saves all that a folder needs


def export_model(found: Lineage, out: Path) -> None:
    """The folder appears whole or not at all."""
    if found.recipe.version < _FIRST_TRAINING:
        raise InputError(f"Run {found.run.id} predates `export`. Submit its grid again.")
    weights, out = weights_of(found), out.absolute()
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists already. Name a new or an empty folder.")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out.parent, prefix=".export") as scratch:
            (folder := Path(scratch, "model")).mkdir()
            manifest = _Writer(found, folder).write(weights)
            (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
            (folder / "README.md").write_text(model_card(found, manifest), "utf-8")
            for written in folder.glob("knowledge/*"):  # safetensors makes them private
                shutil.copymode(folder / MANIFEST, written)
            folder.replace(out)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Change --out.") from error


class _Writer:
    """What is published stays a reference at its revision. All else is copied in."""

    def __init__(self, found: Lineage, folder: Path) -> None:
        self._found, self._folder = found, folder
        self._store, self._settings = ArtifactStore(found.database), found.database.settings

    def write(self, weights: str) -> dict[str, Any]:
        found = self._found
        graph = found.job(found.recipe.graph).payload
        meta = read_artifact(
            self._folder / self._copy(self._store.get(weights), "weights.safetensors")
        ).meta
        return {
            "format": FORMAT,
            "recli": CODE,
            "model": found.recipe.model,
            **{key: meta[key] for key in ("params", "labels", "edge_types", "tags")},
            "metric": found.recipe.metric,
            "negative_label": found.recipe.negative_label,
            "graph": graph["graph"],
            "prune": graph["prune"],
            "parser": self._parser(Parser(**found.job(graph["parses"][0]).payload["parser"])),
            "features": self._features(found.job(found.recipe.features[0]).payload),
            "semantic": {
                name: self._semantic(name, keys[0]) for name, keys in graph["semantic"].items()
            },
            "knowledge": graph["knowledge"] and self._knowledge(graph["knowledge"]),
        }

    def _parser(self, parser: Parser) -> dict[str, str]:
        if not parser.is_folder:
            return vars(parser)
        shutil.copytree(fetch_parser(parser, self._settings), self._folder / "parser")
        return vars(parser) | {"source": "./parser"}

    def _features(self, payload: dict[str, Any]) -> dict[str, Any]:
        if "encoder" not in payload:
            return {"vectors": payload.get("upload") and self._word_vectors(payload["upload"])}
        encoder = Encoder(**payload["encoder"])
        source = encoder.source
        if encoder.is_folder:
            original, source = (
                fetch_encoder(encoder, self._settings),
                f"./encoder-{encoder.revision[:8]}",
            )
            for name in needed_files([path.name for path in original.iterdir() if path.is_file()]):
                self._copy(original / name, f"{source}/{name}")
        chosen = {"layers": payload["layers"], "masked": payload["masked"]}
        return {"encoder": {"source": source, "revision": encoder.revision}, **chosen}

    def _word_vectors(self, upload: str) -> str:
        suffix, own = Path(upload).suffix, self._settings.glove_path
        try:
            path = self._store.get(upload)
        except DamagedArtifact:  # `cache prune` has removed it
            if not (own and own.is_file() and artifact_name("vectors", own, suffix) == upload):
                raise InputError(
                    "The model's word vectors are no longer in the store. Set RECLI_GLOVE_PATH to "
                    "the file that the grid used."
                ) from None
            path = own
        return self._copy(path, f"word-vectors{suffix}")

    def _semantic(self, name: str, key: str) -> dict[str, Any]:
        payload = self._found.job(key).payload
        if (method := payload["method"]) == "allennlp":
            archive = payload["archive"] and self._copy(Path(payload["archive"]), f"{name}.tar.gz")
            return {"method": method, "archive": archive, "digest": payload["digest"]}
        path = self._store.get(payload["upload"]) if "upload" in payload else WEIGHTS
        if path == WEIGHTS:
            self._copy(WEIGHTS.with_name("MODEL_CARD.md"), f"{name}.md")
        features = [self._features(self._found.job(key).payload) for key in payload["features"]]
        file = self._copy(path, f"{name}.graph.safetensors")
        return {"method": method, "file": file, "features": features[0] if features else None}

    def _knowledge(self, nodes: dict[str, Any]) -> dict[str, Any]:
        found = self._found
        links, embedded = found.job(nodes["links"]), found.job(found.recipe.features[-1])
        is_wordnet = "wordnet" in links.payload
        graph = (
            found.job(links.payload["wordnet"]).artifact if is_wordnet else links.payload["upload"]
        )
        (folder := self._folder / "knowledge").mkdir()
        vectors = self._store.read(embedded.artifact).arrays["vectors"][1:]
        write_knowledge(folder, self._store.read(graph), self._store.read(links.artifact), vectors)
        return {"wordnet": is_wordnet, "hops": links.payload["hops"] if nodes["paths"] else 0}

    def _copy(self, path: Path, name: str) -> str:
        (self._folder / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(path, self._folder / name)
        return name
