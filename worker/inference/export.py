"""Writes a run's model as a folder that needs no database."""

import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from recli.orchestrator.analysis.lineage import Lineage
from recli.shared.arrays import read_artifact, write_artifact
from recli.shared.downloads.encoders import Encoder, fetch_encoder, needed_files
from recli.shared.downloads.parsers import Parser, fetch_parser
from recli.shared.errors import InputError
from recli.shared.specs.jobs import LinkJob
from recli.shared.specs.pipeline import LABELLER, AllenNLP, Lookup, StoredEdges
from recli.shared.store.artifacts import ArtifactStore
from recli.shared.versions import CODE
from recli.worker.inference.card import model_card
from recli.worker.inference.manifest import FORMAT, MANIFEST, WEIGHTS_FILE, Manifest
from recli.worker.inference.recovery import Recovery, Trained
from recli.worker.pipeline.knowledge.carried import write_knowledge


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
            (folder / MANIFEST).write_text(json.dumps(manifest.model_dump(), indent=2) + "\n")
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
        self._store, self._site = ArtifactStore(found.database), found.database.site

    def write(self, weights: str) -> Manifest:
        found, stored = self._found, self._store.read(weights)
        manifest = Manifest(
            **vars(found.pipeline().with_places(self._carried)),
            **stored.meta,
            **found.recipe.model_dump(include={"model", "metric", "negative_label"}),
            format=FORMAT,
            recli=CODE,
            plugins=sorted({*found.graph_job.plugins, *found.recipe.plugins}),
            # A grid that insisted, or that was never asked, may be in any language.
            any_language=found.grid.spec.get("any_language", True),
        )
        if nodes := found.graph_job.knowledge:
            self._write_knowledge(nodes.links)
        # With a copy of the manifest, against which that is checked.
        write_artifact(self._folder / WEIGHTS_FILE, stored.arrays, manifest.model_dump())
        return manifest

    def _carried(self, graph: str, part: Any) -> Any:
        upload = self._recovery.upload
        match part:
            case Parser(is_folder=True):
                shutil.copytree(fetch_parser(part, self._site), self._folder / "parser")
                return replace(part, source="./parser")
            case Encoder(is_folder=True):
                original, source = fetch_encoder(part, self._site), f"./encoder-{part.revision[:8]}"
                for name in needed_files([p.name for p in original.iterdir() if p.is_file()]):
                    self._copy(original / name, f"{source}/{name}")
                return replace(part, source=source)
            case Lookup(vectors=str(own)):
                return Lookup(vectors=self._copy(upload(own), f"word-vectors{Path(own).suffix}"))
            case AllenNLP(archive=str(own)):
                return part.changed(archive=self._copy(Path(own), f"{graph}.tar.gz"))
            case StoredEdges(file=file):
                if not file:
                    self._copy(LABELLER.with_name("MODEL_CARD.md"), f"{graph}.md")
                path = upload(file) if file else LABELLER
                return part.changed(file=self._copy(path, f"{graph}.graph.safetensors"))
        return part

    def _write_knowledge(self, links: str) -> None:
        made, link = self._recovery.output, self._found.spec(links, LinkJob)
        own = link.facts and read_artifact(self._recovery.upload(link.facts))
        (folder := self._folder / "knowledge").mkdir()
        vectors = made(self._found.recipe.features[-1]).arrays["vectors"][1:]
        write_knowledge(folder, own or made(str(link.wordnet)), made(links), vectors)

    def _copy(self, path: Path, name: str) -> str:
        (self._folder / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(path, self._folder / name)
        return name
