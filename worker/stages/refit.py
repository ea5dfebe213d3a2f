"""The job that trains a model for an export again, on more data."""

import logging
from itertools import islice

from recli.orchestrator.queue.lookup import find_recipe
from recli.shared.errors import RecliError
from recli.shared.specs.jobs import TEST_LOGITS, RefitJob
from recli.worker.stages.checkpoints import Checkpoints
from recli.worker.stages.context import Job
from recli.worker.stages.evaluation import Evaluation
from recli.worker.stages.loading import trainer_for
from recli.worker.stages.train import report_long_epochs, save_weights
from recli.worker.training.loop import Diverged

log = logging.getLogger("recli")


def refit(job: Job, spec: RefitJob) -> str:
    """Its artifact has the weights, and the logits for any test examples."""
    recipe = find_recipe(job.database, spec.recipe)
    evaluation = Evaluation(job.database, recipe, refits=True)
    trainer = trainer_for(job, recipe, evaluation, spec.params, spec.seed)
    report_long_epochs(job, trainer, spec.epochs)
    checkpoints = Checkpoints.in_report(job)
    checkpoints.resume(trainer)
    try:
        for epoch in islice(trainer.epochs(), spec.epochs - trainer.epochs_done):
            log.info("Epoch %d: loss %.4f", epoch.number, epoch.train_loss)
            if epoch.number < spec.epochs:
                checkpoints.save_if_due(trainer)
            job.add_to_report(progress=f"epoch {epoch.number}/{spec.epochs}")
        trainer.return_to_best()
        test = {TEST_LOGITS: trainer.logits(at)} if len(at := evaluation.positions("test")) else {}
    except Diverged as error:
        raise RecliError(str(error)) from None
    name = save_weights(job, job.lease.job_id, spec.params, trainer, evaluation, test)
    job.report({})
    job.discard([checkpoints.latest])
    return name
