"""An exported model's card."""

import json
import re

from recli.orchestrator.analysis.lineage import Lineage
from recli.shared.datasets.bad_rows import skipped_note
from recli.shared.metrics import title_of
from recli.shared.specs.pipeline import Encoding
from recli.worker.inference.manifest import Manifest
from recli.worker.inference.recovery import Trained


def model_card(found: Lineage, manifest: Manifest, trained: Trained) -> str:
    cell, run, grid = found.cell, found.run, found.grid
    spread = "" if cell.test_std is None else f" ± {cell.test_std:.3f}"
    encoder = manifest.features.encoder if isinstance(manifest.features, Encoding) else None
    facts = {
        "dataset": f"{grid.dataset} ({grid.dataset_hash})",
        "grid": f"{grid.name}, run {run.id}, seed {run.seed}",
        "model": cell.model,
        "graph": cell.graph or "none",
        "knowledge graph": cell.kg,
        "features": encoder.source if encoder else "word vectors",
        "parser": manifest.parser.source,
        "labels": json.dumps(manifest.labels, ensure_ascii=False),
        "plug-ins": ", ".join(manifest.plugins) or "none",
        "settings": json.dumps(run.params, sort_keys=True),
    }
    parts = [
        "# A relation classifier from recli",
        "It names the relation between a marked subject and object.",
        _block('recli predict THIS_FOLDER "<e1>Ada</e1> was born in <e2>London</e2>."'),
        _block("\n".join(f"{name}: {value}" for name, value in facts.items())),
        "## Scores",
        f"Its {title_of(grid.metric)} is {trained.dev_score:.3f} on dev and "
        f"{trained.test_score:.3f} on test. It was chosen on dev among {cell.seeds} seed(s), "
        "which score "
        f"{cell.test_mean:.3f}{spread} on test. Expect less on text of another kind. Its "
        "confidences are not calibrated.",
        *trained.notes(),
        *skipped_note(grid.skipped),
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


def _block(text: str) -> str:
    """Fenced, so that a user's text stays text."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
