"""An exported model's card, which says which score belongs to what."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from recli.shared.datasets.bad_rows import skipped_note
from recli.shared.metrics import title_of
from recli.shared.specs.pipeline import Lookup
from recli.worker.inference.manifest import Manifest, member_folder
from recli.worker.inference.selection import Member, Selection

_USE = 'recli predict THIS_FOLDER "<e1>Ada</e1> was born in <e2>London</e2>."'
_EXTRACTING = "recli extract THIS_FOLDER documents/"
_PURPOSE = "It names the relation between a marked subject and object."


@dataclass(frozen=True)
class Claims:
    chosen: Selection
    dev_score: float  # this and the next are from before any refit
    test_score: float
    is_original: bool = True  # no run had to be trained again with another result
    is_refitted: bool = False
    refitted_test: float | None = None  # with folds, no example is left to test on
    strict_test: float | None = None  # of the very model, with its tagger

    @property
    def summary(self) -> str:
        members, first = self.chosen.members, self.chosen.members[0].found
        what, about = f"an ensemble of {len(members)} runs", []
        if len(members) == 1:
            what = "the model of run" if self.is_refitted else "run"
            what, about = f"{what} {first.run.id}", [first.cell.title()]
        if not self.is_refitted:
            about.append(f"{self.test_score:.3f} on test")
        elif self.refitted_test is None:
            about += ["trained on all the data", f"expect about {self.test_score:.3f}"]
        else:
            about += ["trained on train and dev", f"{self.refitted_test:.3f} on test"]
        if self.strict_test is not None:
            about.append(f"{self.strict_test:.3f} end to end, with its tagger")
        return f"{what} ({'; '.join(about)})"

    def notes(self) -> Iterator[str]:
        yield from self.chosen.notes
        if not self.is_original:
            whose = "stored runs'" if self.chosen.members[1:] else "new model's"
            yield (
                "The run's weights were gone, so it was trained again. That did not repeat it "
                f"exactly, as on another device. The dev and test scores are the {whose}."
            )
        yield from skipped_note(self.chosen.members[0].found.grid.skipped)


def model_card(member: Member, manifest: Manifest, claims: Claims | None) -> str:
    """An ensemble's member has no `claims` of its own."""
    cell, run, grid = member.found.cell, member.found.run, member.found.grid
    features = "word vectors"
    if not isinstance(manifest.features, Lookup):
        features = manifest.features.encoder.source if manifest.features.encoder else "none"
    facts = {
        "dataset": f"{grid.dataset} ({grid.dataset_hash})",
        "grid": f"{grid.name}, run {run.id}, seed {run.seed}",
        "model": cell.model,
        "graph": cell.graph or "none",
        "knowledge graph": cell.kg,
        "features": features,
        "parser": manifest.parser.source,
        "labels": json.dumps(manifest.labels, ensure_ascii=False),
        **(
            {"entities": json.dumps(manifest.tagger.shape.types, ensure_ascii=False)}
            if manifest.tagger
            else {}
        ),
        "plug-ins": ", ".join(manifest.plugins) or "none",
        "settings": json.dumps(run.params, sort_keys=True),
    }
    parts = [
        "# A relation classifier from recli",
        _PURPOSE,
        *_uses(member),
        _block("\n".join(f"{name}: {value}" for name, value in facts.items())),
        *(_scores(claims) if claims else ["It is part of an ensemble, whose card has the scores."]),
        "## What it needs",
        "recli with those plug-ins, and no database or service. "
        "A published parser, encoder or set of word vectors is "
        "downloaded on first use, at the revision in `model.json`. All else is in this folder, "
        "under the licence of the data or the model that it came from.",
    ]
    if manifest.knowledge:
        parts.append(
            "`knowledge/` has the entities' vectors and their facts, without any that joins a pair "
            "of the dataset. It names the dataset's entities and pairs."
        )
    if any(source.method == "import" for source in manifest.semantic.values()):
        parts.append(
            "It holds the dataset's sentences with their imported parses. New sentences need "
            "`--parses`."
        )
    return "\n\n".join(parts) + "\n"


def ensemble_card(claims: Claims) -> str:
    grid = claims.chosen.members[0].found.grid
    lines = [f"dataset: {grid.dataset} ({grid.dataset_hash})", f"grid: {grid.name}"]
    for number, member in enumerate(claims.chosen.members):
        run, title = member.found.run, member.found.cell.title()
        alone = f"; its run has {run.dev_score:.3f} on dev and {run.test_score:.3f} on test"
        lines.append(
            f"{member_folder(Path(), number)}: {title}, seed {run.seed}, weight {member.weight:.2f}"
            + alone * (not grid.folds)
        )
    parts = [
        "# An ensemble of relation classifiers from recli",
        f"{_PURPOSE} It adds up its members' logits, each with its weight.",
        *_uses(claims.chosen.members[0]),
        _block("\n".join(lines)),
        "Each member's folder is a model of its own, whose card says what it needs.",
        *_scores(claims),
    ]
    return "\n\n".join(parts) + "\n"


def _uses(member: Member) -> list[str]:
    tagging = ["Its tagger finds the entities in plain text.", _block(_EXTRACTING)]
    return [_block(_USE), *tagging * bool(member.found.strict_job)]


def _scores(claims: Claims) -> list[str]:
    first, is_ensemble = claims.chosen.members[0], bool(claims.chosen.members[1:])
    grid, cell = first.found.grid, first.found.cell
    dev, test = f"{claims.dev_score:.3f}", f"{claims.test_score:.3f}"
    choice = "an ensemble" if is_ensemble else "a cell"
    if claims.chosen.pools_folds:
        own = (
            "This model was trained on all the data, so it has no score of its own. Expect about "
            f"{test}: the test score of choosing {choice} on dev within each of {grid.folds} "
            f"folds. Its choice has {dev} on the folds' dev sets."
        )
    elif claims.is_refitted:
        own = "This model was trained on all the data, so it has no score of its own."
        if claims.refitted_test is not None:
            own = (
                f"This model was trained on train and dev, and has {claims.refitted_test:.3f} on "
                "test. It has no dev score."
            )
        own += f" Trained on train alone, it had {dev} on dev and {test} on test."
    else:
        own = f"This model has {dev} on dev and {test} on test."
    if not is_ensemble and not grid.folds:
        spread = "" if cell.test_std is None else f" ± {cell.test_std:.3f}"
        own += f" Its cell's {cell.seeds} seed(s) have {cell.test_mean:.3f}{spread} on test."
    if claims.strict_test is not None:
        own += " Those are on gold entities. From plain text, with both entities' spans and types "
        own += f"right too, it has a strict micro-F1 of {claims.strict_test:.3f} on test."
    elif cell.strict_test_mean is not None:
        own += f" From plain text, its cell has a strict micro-F1 of {cell.strict_test_mean:.3f}."
    confidences = "Its confidences are not calibrated."
    if first.temperature is not None:
        confidences = "Its confidences are calibrated on dev"
        confidences += ", as found before it was trained again." if claims.is_refitted else "."
    return [
        "## Scores",
        f"Scores are {title_of(grid.metric)}. {own}",
        f"All choices were made on dev, which flatters a dev score. {confidences} Expect less on "
        "text of another kind.",
        *claims.notes(),
    ]


def _block(text: str) -> str:
    """Fenced, so that a user's text stays text."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
