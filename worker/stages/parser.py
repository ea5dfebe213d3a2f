"""The job that trains a graph parser."""

import logging

from shared.datasets.example import SPLITS
from worker.graphs.graph import Graph
from worker.parsing.edge_trainer import Bank, EdgeTrainer
from worker.stages.checkpoints import Checkpoints
from worker.stages.context import Job
from worker.stages.inputs import feature_table

log = logging.getLogger("recli")


def train_parser(job: Job) -> str:
    payload, uploaded = job.lease.payload, job.upload()
    labels = uploaded.meta["labels"]
    bank = Bank(
        feature_table(job.inputs(payload["shards"]), job.device),
        uploaded.arrays["offsets"],
        Graph(uploaded.arrays["edges"], tuple(labels)),
        {split: uploaded.arrays[split] for split in SPLITS if len(uploaded.arrays[split])},
    )
    trainer = EdgeTrainer(bank, payload["epochs"], payload["seed"])
    progress = ""

    def record(checkpoint: str | None) -> None:
        job.report({"checkpoint": checkpoint, "progress": progress})

    checkpoints = Checkpoints(job, job.last_report().get("checkpoint"), record)
    checkpoints.resume(trainer)
    for number, loss, score, _ in trainer.epochs():
        progress = f"epoch {number}/{payload['epochs']}, dev F1 {score:.3f}"
        log.info("%s, loss %.4f", progress, loss)
        checkpoints.save_if_due(trainer)
        record(checkpoints.latest)

    trainer.return_to_best()
    # Half precision halves the file. The scores are those of the rounded weights.
    weights = {name: weight.half() for name, weight in trainer.model.state_dict().items()}
    trainer.model.load_state_dict(weights)
    scores = {
        split: {"sentences": len(sentences), **trainer.scores(split)}
        for split, sentences in bank.splits.items()
        if split != "train"
    }
    meta = {"labels": labels, "inputs": bank.features.width, "features": payload["features"]}
    name = job.publish(weights, meta | {"scores": scores})
    job.report({"scores": scores, "best_epoch": trainer.best_epoch})
    job.discard([checkpoints.latest])
    return name
