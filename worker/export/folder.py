"""Writes a run's model as a folder that needs no database."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

from orchestrator.lineage import Lineage
from shared.downloads.encoders import Encoder, fetch_encoder, needed_files
from shared.downloads.parsers import Parser, fetch_parser
from shared.errors import InputError
from shared.semantics.labeller import WEIGHTS
from shared.store.arrays import read_artifact, write_artifact
from shared.store.artifacts import ArtifactStore
from shared.versions import CODE
from worker.export.card import model_card
from worker.export.carried import write_knowledge
from worker.export.manifest import FORMAT, MANIFEST, WEIGHTS_FILE
from worker.recovery import Recovery, Trained


def export_model(found: Lineage, out: Path) -> Trained:
    """The folder appears whole or not at all. What the store has lost is made again."""
    out = out.absolute()
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists already. Name a new or an empty folder.")
    recovery = Recovery(found.database)
    trained = recovery.trained(found)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out.parent, prefix=".export") as scratch:
            (folder := Path(scratch, "model")).mkdir()
            manifest = _Writer(found, folder, recovery).write(trained.weights)
            (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
            (folder / "README.md").write_text(model_card(found, manifest, trained), "utf-8")
            for written in folder.rglob("*.safetensors"):  # safetensors makes them private
                shutil.copymode(folder / MANIFEST, written)
            folder.replace(out)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Change --out.") from error
    return trained


class _Writer:
    """What is published stays a reference at its revision. All else is copied in."""

    def __init__(self, found: Lineage, folder: Path, recovery: Recovery) -> None:
        self._found, self._folder, self._recovery = found, folder, recovery
        self._store, self._settings = ArtifactStore(found.database), found.database.settings

    def write(self, weights: str) -> dict[str, Any]:
        found = self._found
        graph = found.job(found.recipe.graph).payload
        stored = self._store.read(weights)
        manifest = {
            "format": FORMAT,
            "recli": CODE,
            "model": found.recipe.model,
            **{key: stored.meta[key] for key in ("params", "labels", "edge_types", "tags")},
            "metric": found.recipe.metric,
            "negative_label": found.recipe.negative_label,
            "graph": graph["graph"],
            "prune": graph["prune"],
            "entities": graph["entities"],
            # A grid that insisted, or that was never asked, may be in any language.
            "any_language": found.grid.spec.get("any_language", True),
            "parser": self._parser(Parser(**found.job(graph["parses"][0]).payload["parser"])),
            "features": self._features(found.job(found.recipe.features[0]).payload),
            "semantic": {
                name: self._semantic(name, keys[0]) for name, keys in graph["semantic"].items()
            },
            "knowledge": graph["knowledge"] and self._knowledge(graph["knowledge"]),
        }
        # With a copy of the manifest, against which that is checked.
        write_artifact(self._folder / WEIGHTS_FILE, stored.arrays, manifest)
        return manifest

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
        chosen = {key: payload[key] for key in ("layers", "masked", "pieces", "scale")}
        return {"encoder": {"source": source, "revision": encoder.revision}, **chosen}

    def _word_vectors(self, upload: str) -> str:
        return self._copy(self._recovery.upload(upload), f"word-vectors{Path(upload).suffix}")

    def _semantic(self, name: str, key: str) -> dict[str, Any]:
        payload = self._found.job(key).payload
        if (method := payload["method"]) == "allennlp":
            archive = payload["archive"] and self._copy(Path(payload["archive"]), f"{name}.tar.gz")
            return {"method": method, "archive": archive, "digest": payload["digest"]}
        path = self._recovery.upload(payload["upload"]) if "upload" in payload else WEIGHTS
        if path == WEIGHTS:
            self._copy(WEIGHTS.with_name("MODEL_CARD.md"), f"{name}.md")
        features = [self._features(self._found.job(key).payload) for key in payload["features"]]
        file = self._copy(path, f"{name}.graph.safetensors")
        return {"method": method, "file": file, "features": features[0] if features else None}

    def _knowledge(self, nodes: dict[str, Any]) -> dict[str, Any]:
        found = self._found
        made, links = self._recovery.output, found.job(nodes["links"])
        is_wordnet = "wordnet" in links.payload
        graph = (
            made(links.payload["wordnet"])
            if is_wordnet
            else read_artifact(self._recovery.upload(links.payload["upload"]))
        )
        (folder := self._folder / "knowledge").mkdir()
        vectors = made(found.recipe.features[-1]).arrays["vectors"][1:]
        write_knowledge(folder, graph, made(links.key), vectors)
        return {"wordnet": is_wordnet, "hops": links.payload["hops"] if nodes["paths"] else 0}

    def _copy(self, path: Path, name: str) -> str:
        (self._folder / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(path, self._folder / name)
        return name
