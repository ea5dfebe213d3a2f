"""The job that trains a graph parser."""

import logging

from recli.shared.datasets.example import SPLITS
from recli.shared.specs.jobs import ParserJob
from recli.worker.inputs.features import FeatureTable
from recli.worker.inputs.graph import Graph
from recli.worker.stages.checkpoints import Checkpoints
from recli.worker.stages.context import Job
from recli.worker.stages.loading import vectors_of
from recli.worker.training.edge_trainer import Bank, EdgeTrainer

log = logging.getLogger("recli")


def parser(job: Job, spec: ParserJob) -> str:
    uploaded = job.upload()
    labels = uploaded.meta["labels"]
    bank = Bank(
        FeatureTable(vectors_of(job, spec.shards), job.device),
        uploaded.arrays["offsets"],
        Graph(uploaded.arrays["edges"], tuple(labels)),
        {split: uploaded.arrays[split] for split in SPLITS if len(uploaded.arrays[split])},
    )
    trainer = EdgeTrainer(bank, spec.epochs, spec.seed)
    checkpoints = Checkpoints.in_report(job)
    checkpoints.resume(trainer)
    for number, loss, score, _ in trainer.epochs():
        progress = f"epoch {number}/{spec.epochs}, dev F1 {score:.3f}"
        log.info("%s, loss %.4f", progress, loss)
        checkpoints.save_if_due(trainer)
        job.add_to_report(progress=progress)

    trainer.return_to_best()
    # Half precision halves the file. The scores are those of the rounded weights.
    weights = {name: weight.half() for name, weight in trainer.model.state_dict().items()}
    trainer.model.load_state_dict(weights)
    scores = {
        split: {"sentences": len(sentences), **trainer.scores(split)}
        for split, sentences in bank.splits.items()
        if split != "train"
    }
    meta = {"labels": labels, "inputs": bank.features.width, "features": spec.features.model_dump()}
    name = job.publish(weights, meta | {"scores": scores})
    job.report({"scores": scores, "best_epoch": trainer.best_epoch})
    job.discard([checkpoints.latest])
    return name
