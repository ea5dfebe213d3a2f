"""One run of `finetune` on SemEval, with another head or other settings. It scores only dev.

./in-venv --dev python -m benchmarks.ideas a-gcn --seed 11 lr=1e-4
"""

from pathlib import Path

import click
import numpy as np
import torch

from benchmarks.ideas.heads import AttentiveConfig, LabelNodeConfig
from recli.orchestrator.sources.features import feature_width
from recli.shared.datasets.dataset import load_dataset
from recli.shared.downloads.encoders import resolve_encoder
from recli.shared.downloads.parsers import ENGLISH
from recli.shared.metrics import score
from recli.shared.site import Site
from recli.shared.specs.finetune import FinetuneConfig
from recli.shared.specs.models import Situation
from recli.shared.specs.pipeline import PipelineSpec, Text
from recli.shared.specs.settings import settings_of
from recli.worker.inputs.features import FeatureTable
from recli.worker.pipeline.steps import Pipeline
from recli.worker.training.trainer import Trainer, TrainingData

# A-GCN keeps the edges on the entities' path and beside them.
_IDEAS = {
    "plain": (FinetuneConfig, "none", None),
    "a-gcn": (AttentiveConfig, "syn", 1),
    "rifre": (LabelNodeConfig, "none", None),
}


@click.command()
@click.argument("idea", type=click.Choice(list(_IDEAS)))
@click.argument("changes", metavar="[KEY=VALUE]...", nargs=-1)
@click.option("--features", default="bert")
@click.option("--sample", type=int)
@click.option("--seed", default=11)
def main(idea: str, changes: tuple[str, ...], features: str, sample: int | None, seed: int) -> None:
    torch.set_num_threads(1)
    site, cpu, (config, graph, prune) = Site.from_environment(), torch.device("cpu"), _IDEAS[idea]
    examples = [
        e for e in load_dataset("semeval", 0, site, sample=sample).examples if e.split != "test"
    ]
    text = Text(encoder=resolve_encoder(features, site), width=feature_width(features, site))
    shape = {"graph": graph, "prune": prune, "entities": "distinct"}
    spec = PipelineSpec.model_validate(
        shape | {"parser": ENGLISH, "features": text, "semantic": {}, "knowledge": None}
    )
    prepared = (pipeline := Pipeline(site, cpu, Path)).run(spec, examples)
    train, dev = (
        np.flatnonzero([e.split == split for e in examples]) for split in ("train", "dev")
    )
    names, classes = np.unique([examples[number].label for number in train], return_inverse=True)
    gold = [examples[number].label for number in dev]
    data = TrainingData(
        *(FeatureTable(prepared.vectors, cpu), prepared.graphs, train, classes, dev),
        lambda predicted: score(gold, names[predicted].tolist(), "Other").overall["official_f1"],
        pipeline.encoder_to_train(text),
    )
    usual = config.of(config.defaults(Situation(None, features, "none", len(train), False, graph)))
    given = {
        key: settings_of(config)[key].checked(v)
        for key, _, v in (c.partition("=") for c in changes)
    }
    for epoch in Trainer(data, config.of(vars(usual) | given), seed).epochs():
        click.echo(f"Epoch {epoch.number}: dev {epoch.dev_score:.4f}, {epoch.train_seconds:.0f} s")


if __name__ == "__main__":
    main()
