"""Writes the chosen runs' models as a folder that needs no database."""

import json
import logging
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from recli.orchestrator.analysis.lineage import Lineage
from recli.orchestrator.planning.refits import refit_job, tagger_refit_job
from recli.shared.arrays import Artifact, read_artifact, write_artifact
from recli.shared.datasets.annotated.document import Document
from recli.shared.datasets.annotated.matching import Matches
from recli.shared.downloads.encoders import Encoder, fetch_encoder, needed_files
from recli.shared.downloads.parsers import Parser, fetch_parser
from recli.shared.errors import InputError, writing_out
from recli.shared.specs.jobs import TEST_LOGITS, JobSpec, LinkJob, TaggerJob
from recli.shared.specs.pipeline import LABELLER, AllenNLP, Lookup, StoredEdges
from recli.shared.store.documents import load_documents
from recli.shared.versions import CODE
from recli.worker.inference.card import Claims, ensemble_card, model_card
from recli.worker.inference.manifest import (
    FORMAT,
    MANIFEST,
    TAGGER_FILE,
    WEIGHTS_FILE,
    Manifest,
    Members,
    TaggerSpec,
    member_folder,
)
from recli.worker.inference.recovery import Recovery
from recli.worker.inference.selection import Selection
from recli.worker.pipeline.knowledge.carried import write_knowledge
from recli.worker.stages.evaluation import Evaluation

log = logging.getLogger("recli")

Train = Callable[[list[JobSpec]], object]
ScoreStrictly = Callable[[Path, Sequence[Document]], float]  # a model's folder, on those


def export_model(
    chosen: Selection, out: Path, train: Train | None, score_strictly: ScoreStrictly
) -> Claims:
    """The folder appears whole or not at all. `train` runs refits, if the export is to have them.

    What the store has lost is made again.
    """
    first = chosen.members[0].found
    out, recovery, tagger = out.absolute(), Recovery(first.database), first.tagger_job
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists already. Name a new or an empty folder.")
    with writing_out(out):  # first, so that a wrong folder is found before hours of training
        out.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out.parent).close()
    tagging = None
    if tagger:
        tagging = tagger_refit_job(tagger) if train else tagger.spec_as(TaggerJob)
    if train:
        weights, claims = _refitted(chosen, recovery, train, [tagging] if tagging else [])
    else:
        weights, claims = _as_run(chosen, recovery)
    with writing_out(out), tempfile.TemporaryDirectory(dir=out.parent, prefix=".export") as scratch:
        folder = Path(scratch, "model")
        manifests = _write(
            folder, chosen, weights, recovery.output(tagging.key) if tagging else None, recovery
        )
        if tagging and not tagging.fold:
            claims = replace(
                claims, strict_test=_strict_test(claims, tagging, folder, score_strictly)
            )
        _write_cards(folder, manifests, claims)
        for written in folder.rglob("*.safetensors"):  # safetensors makes them private
            shutil.copymode(folder / MANIFEST, written)
        folder.replace(out)
    return claims


def write_run(found: Lineage, folder: Path) -> None:
    """A final run's model alone, for a job to load."""
    recovery = Recovery(found.database)
    weights = recovery.store.read(recovery.trained(found).weights)
    _Writer(found, folder, recovery).write(weights, found.run.temperature, None)


def _strict_test(claims: Claims, tagger: TaggerJob, folder: Path, score: ScoreStrictly) -> float:
    first, *others = (member.found for member in claims.chosen.members)
    report = first.strict_job and first.strict_job.report
    if report and claims.is_original and not (claims.is_refitted or others):
        return Matches(*report["test"]["relations"]).f1
    log.info("Scoring the model end to end on test")
    return score(folder, load_documents(first.database, tagger.corpus_hash, None)["test"])


def _as_run(chosen: Selection, recovery: Recovery) -> tuple[list[Artifact], Claims]:
    trained = [recovery.trained(member.found) for member in chosen.members]
    own = chosen if trained[1:] else trained[0]
    claims = Claims(chosen, own.dev_score, own.test_score, all(t.is_original for t in trained))
    return [recovery.store.read(own.weights) for own in trained], claims


def _refitted(
    chosen: Selection, recovery: Recovery, train: Train, others: list[JobSpec]
) -> tuple[list[Artifact], Claims]:
    first = chosen.members[0].found
    jobs = [refit_job(own.found.job, own.found.run, own.epochs) for own in chosen.members]
    for recipe in (member.found.recipe for member in chosen.members):
        for key in (recipe.graph, *recipe.features):
            recovery.output(key)
    train([*jobs, *others])
    weights, test = [recovery.output(job.key) for job in jobs], None
    if not first.grid.folds:
        scales = [own.weight / (own.temperature or 1) for own in chosen.members]
        logits = np.tensordot(scales, [own.arrays[TEST_LOGITS] for own in weights], 1)
        result = Evaluation(first.database, first.recipe, refits=True).result("test", logits)
        test = result.scores.overall[first.recipe.metric]
    scores = chosen.dev_score, chosen.test_score
    return weights, Claims(chosen, *scores, is_refitted=True, refitted_test=test)


def _write(
    folder: Path,
    chosen: Selection,
    weights: list[Artifact],
    tagger: Artifact | None,
    recovery: Recovery,
) -> dict[Path, Manifest]:
    """The first member holds the tagger."""
    manifests, is_ensemble = {}, len(weights) > 1
    for number, (member, stored) in enumerate(zip(chosen.members, weights, strict=True)):
        (place := member_folder(folder, number) if is_ensemble else folder).mkdir(parents=True)
        writer = _Writer(member.found, place, recovery)
        manifests[place] = writer.write(stored, member.temperature, None if number else tagger)
    if is_ensemble:
        shares = [member.weight for member in chosen.members]
        _describe(folder, Members(format=FORMAT, recli=CODE, weights=shares))
    return manifests


def _describe(folder: Path, manifest: Manifest | Members) -> None:
    (folder / MANIFEST).write_text(json.dumps(manifest.model_dump(), indent=2) + "\n")


def _write_cards(folder: Path, manifests: dict[Path, Manifest], claims: Claims) -> None:
    cards = {folder: ensemble_card(claims)} if len(manifests) > 1 else {}
    own = None if cards else claims
    for member, (place, manifest) in zip(claims.chosen.members, manifests.items(), strict=True):
        cards[place] = model_card(member, manifest, own)
    for place, card in cards.items():
        (place / "README.md").write_text(card, "utf-8")


class _Writer:
    """What is published stays a reference at its revision. All else is copied in."""

    def __init__(self, found: Lineage, folder: Path, recovery: Recovery) -> None:
        self._found, self._folder, self._recovery = found, folder, recovery
        self._site = found.database.site

    def write(
        self, stored: Artifact, temperature: float | None, tagger: Artifact | None
    ) -> Manifest:
        found, about = self._found, tagger.meta if tagger else None
        manifest = Manifest(
            **vars(found.pipeline().with_places(self._carried)),
            **stored.meta,
            **found.recipe.model_dump(include={"model", "metric", "negative_label"}),
            skips_types=found.recipe.skips_types,
            window=found.grid.spec.get("window", 1),
            tagger=TaggerSpec(params=about["params"], shape=about["shape"]) if about else None,
            format=FORMAT,
            recli=CODE,
            temperature=temperature,
            plugins=sorted({*found.graph_job.plugins, *found.recipe.plugins}),
            # A grid that insisted, or that was never asked, may be in any language.
            any_language=found.grid.spec.get("any_language", True),
        )
        if nodes := found.graph_job.knowledge:
            self._write_knowledge(nodes.links)
        # With a copy of the manifest, against which that is checked.
        arrays = {name: own for name, own in stored.arrays.items() if name != TEST_LOGITS}
        write_artifact(self._folder / WEIGHTS_FILE, arrays, manifest.model_dump())
        if tagger:
            write_artifact(self._folder / TAGGER_FILE, tagger.arrays, None)
        _describe(self._folder, manifest)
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
