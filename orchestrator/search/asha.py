"""Asynchronous successive halving, decided from the reported scores alone."""

import math

import optuna
from optuna.trial import FrozenTrial, TrialState

from recli.shared.specs.jobs import UNPRUNED_TRIALS

REDUCTION = 3


class Asha(optuna.pruners.BasePruner):
    """At a ninth and a third of the epochs, only the best third of the trials go on.

    Optuna's own pruner keeps rung state on the trial, which a resumed trial cannot replay.
    A trial is ranked against the ones before it, and loses ties. The first two always finish:
    early epochs do not tell which of these two strong settings ends ahead.
    """

    def __init__(self, epochs: int) -> None:
        # One epoch is mostly warm-up, and says little about the last.
        rungs = {max(2, math.ceil(epochs / REDUCTION**level)) for level in (1, 2)}
        self.rungs = {rung for rung in rungs if rung < epochs}

    def prune(self, study: optuna.Study, trial: FrozenTrial) -> bool:
        rung = trial.last_step
        if rung is None or rung not in self.rungs or trial.user_attrs["index"] < UNPRUNED_TRIALS:
            return False
        rivals = [
            _best_until(other, rung)
            for other in study.get_trials(deepcopy=False)
            if other.user_attrs["index"] < trial.user_attrs["index"]
            and other.state != TrialState.FAIL
            and rung in other.intermediate_values
        ]
        ahead = sum(rival >= _best_until(trial, rung) for rival in rivals)
        return ahead >= math.ceil((len(rivals) + 1) / REDUCTION)


def _best_until(trial: FrozenTrial, rung: int) -> float:
    return max(score for epoch, score in trial.intermediate_values.items() if epoch <= rung)
