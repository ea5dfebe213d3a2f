"""The job that trains a model for an export again, on more data."""

from recli.orchestrator.queue.lookup import find_recipe
from recli.shared.errors import RecliError
from recli.shared.specs.jobs import TEST_LOGITS, RefitJob
from recli.worker.stages.context import Job
from recli.worker.stages.evaluation import Evaluation
from recli.worker.stages.loading import trainer_for
from recli.worker.stages.train import save_weights, train_without_a_run
from recli.worker.training.loop import Diverged


def refit(job: Job, spec: RefitJob) -> str:
    """Its artifact has the weights, and the logits for any test examples."""
    recipe = find_recipe(job.database, spec.recipe)
    evaluation = Evaluation(job.database, recipe, refits=True)
    trainer = trainer_for(job, recipe, evaluation, spec.params, spec.seed)
    try:
        checkpoints = train_without_a_run(job, trainer, spec.epochs)
        test = {TEST_LOGITS: trainer.logits(at)} if len(at := evaluation.positions("test")) else {}
    except Diverged as error:
        raise RecliError(str(error)) from None
    name = save_weights(job, job.lease.job_id, spec.params, trainer, evaluation, test)
    job.report({})
    job.discard([checkpoints.latest])
    return name
