"""A cell's search: the next trial's settings, whether it goes on, and the best settings."""

import itertools
from collections.abc import Iterator

import optuna
import sqlalchemy as sa
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import TrialState

from recli.orchestrator.queue.leases import Lease, holding
from recli.orchestrator.queue.runs import RunWriter, create_run
from recli.orchestrator.queue.studies import copy_run_to_trial
from recli.orchestrator.search.asha import Asha
from recli.shared.errors import RecliError
from recli.shared.hashing import content_key
from recli.shared.specs.recipe import Recipe
from recli.shared.specs.settings import Dimension, Params
from recli.shared.states import RunKind, RunState
from recli.shared.store.database import Database
from recli.shared.store.records import RunRecord
from recli.shared.store.schema import optuna_storage
from recli.shared.store.tables import run

TRIAL_SEED = 0  # final runs use 1, 2, …, so none of them is a run that the search picked
_GUIDED_DRAWS = 10


class Trial:
    """One job's trial. Our rows are written first and are the truth; the study follows them."""

    def __init__(self, database: Database, lease: Lease, recipe: Recipe, index: int) -> None:
        self._database, self._lease, self._recipe = database, lease, recipe
        self._index = index
        self._storage = optuna_storage(database)
        self._pruner = Asha(int(recipe.fixed.get("epochs", 1)))
        self._study = optuna.create_study(
            storage=self._storage,
            study_name=recipe.study_name,
            direction="maximize",
            pruner=self._pruner,
            load_if_exists=True,
        )
        self._space = {key: _distribution(values) for key, values in sorted(recipe.space.items())}
        self._trial_id = -1

    def open(self) -> None:
        """Give the job a run with settings that no other trial has, unless it has one already."""
        for searched in self._candidates():
            params = self._recipe.fixed | searched
            key = self._recipe.run_key(params, TRIAL_SEED)
            with holding(self._database, self._lease, exclusive=True) as (connection, row):
                if row.run_id is not None:
                    return
                identity = {"key": key, "study": self._recipe.study_name}
                if connection.scalar(sa.select(run.c.id).filter_by(**identity)) is None:
                    own = {"seed": TRIAL_SEED, "params": params, "trial_index": self._index}
                    own["fold"] = self._recipe.fold
                    create_run(connection, row.id, kind=RunKind.TRIAL, **identity, **own)
                    return

    def attach(self, started: RunRecord) -> None:
        """Find or create the run's trial in the study."""
        own = [
            trial
            for trial in self._study.get_trials(deepcopy=False)
            if trial.user_attrs["run_id"] == started.id and not trial.state.is_finished()
        ]
        study_id = self._storage.get_study_id_from_name(self._recipe.study_name)
        if own:
            number = own[0].number
            self._trial_id = self._storage.get_trial_id_from_study_id_trial_number(study_id, number)
        else:
            # It waits until our row points at it, so a crash here leaves nothing running.
            template = optuna.trial.create_trial(
                state=TrialState.WAITING,
                params={key: started.params[key] for key in self._space},
                distributions=self._space,
                user_attrs={"run_id": started.id, "index": self._index},
            )
            self._trial_id = self._storage.create_new_trial(study_id, template)
        writer = RunWriter(self._database, self._lease)
        writer.update(optuna_trial_id=self._trial_id, study_is_behind=True)
        copy_run_to_trial(self._database, self._storage, started.id)

    def goes_on(self, epoch: int, dev_score: float) -> bool:
        self._storage.set_trial_intermediate_value(self._trial_id, epoch, dev_score)
        if epoch not in self._pruner.rungs:
            return True
        trial = self._storage.get_trial(self._trial_id)
        # An earlier attempt may have reported epochs beyond the checkpoint that this one resumed.
        reported = trial.intermediate_values.items()
        trial.intermediate_values = {step: score for step, score in reported if step <= epoch}
        return not self._pruner.prune(self._study, trial)

    def _candidates(self) -> Iterator[Params]:
        starts = self._recipe.starts
        yield from starts[self._index : self._index + 1]
        seed = int(content_key(self._recipe.key, self._index)[:8], 16)
        guided = optuna.samplers.TPESampler(seed=seed, n_startup_trials=1)
        # Drawn in a copy, so that the real study gets no trial for a draw that is a repeat.
        copy = optuna.create_study(direction="maximize", sampler=guided)
        ended = (TrialState.COMPLETE, TrialState.PRUNED)
        copy.add_trials(self._study.get_trials(deepcopy=False, states=ended))
        for draw in itertools.count():
            if draw == _GUIDED_DRAWS:
                copy.sampler = optuna.samplers.RandomSampler(seed)
            # The starting points belong to their own trials, which may not have begun.
            if (params := copy.ask(self._space).params) not in starts:
                yield params


def best_params(database: Database, recipe: Recipe, trials: int) -> Params:
    """The settings of the best complete trial on dev, among the first `trials`."""
    if not trials:
        return recipe.fixed
    with database.read() as connection:
        params = connection.scalar(
            sa.select(run.c.params)
            .filter_by(study=recipe.study_name, state=RunState.COMPLETE)
            .where(run.c.trial_index < trials)
            .order_by(run.c.dev_score.desc(), run.c.trial_index)
        )
    if params is None:
        raise RecliError(
            "No trial of this cell finished: each diverged or ran out of memory. "
            "Submit it with a lower lr, batch_size or hidden."
        )
    return params


def _distribution(values: Dimension) -> BaseDistribution:
    if isinstance(values, list):
        return CategoricalDistribution(values)
    if isinstance(values.low, int):
        return IntDistribution(values.low, int(values.high), log=values.log)
    return FloatDistribution(values.low, values.high, log=values.log)
