"""The job that trains a tagger."""

from dataclasses import asdict
from functools import partial
from itertools import chain

from recli.shared.datasets.annotated.matching import entity_matches
from recli.shared.errors import RecliError
from recli.shared.specs.jobs import TaggerJob
from recli.shared.store.documents import load_documents
from recli.worker.pipeline.tagging import Tagger
from recli.worker.stages.context import Job
from recli.worker.stages.train import train_without_a_run
from recli.worker.training.loop import Diverged
from recli.worker.training.tagger_trainer import TaggerTrainer, Unseen


def tagger(job: Job, spec: TaggerJob) -> str:
    """Its artifact has the weights, and the entities that it finds in dev and test."""
    splits = load_documents(job.database, spec.corpus_hash, spec.fold)
    if spec.refit_epochs:
        joined = ["train", "dev", *["test"] * bool(spec.fold)]
        splits["train"] = [*chain(*map(splits.pop, joined))]
    make, epochs = (
        partial(Tagger, job.pipeline, spec.features, spec.params),
        int(spec.params["epochs"]),
    )
    train = splits.pop("train")
    trainer = TaggerTrainer(make, train, splits.get("dev", ()), epochs, spec.seed, job.device)
    try:
        checkpoints = train_without_a_run(job, trainer, spec.refit_epochs or epochs)
    except Diverged as error:
        raise RecliError(str(error)) from None
    found = {
        split: trainer.best_dev_output() if split == "dev" else Unseen(trainer.tagger, own).tagged()
        for split, own in splits.items()
    }
    stored = {split: [own.stored() for own in tagged] for split, tagged in found.items()}
    meta = {"params": spec.params, "shape": asdict(trainer.tagger.shape), "found": stored}
    name = job.publish(trainer.model.state_dict(), meta)
    scores = {f"{split}_f1": entity_matches(splits[split], own).f1 for split, own in found.items()}
    job.report(scores | {"best_epoch": trainer.best_epoch})
    job.discard([checkpoints.latest])
    return name
