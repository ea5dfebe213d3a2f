import numpy as np

from recli.orchestrator.analysis.curves import Curve
from recli.orchestrator.analysis.importance import importances


def trials(count):
    random = np.random.default_rng(0)
    for _ in range(count):
        params = {"lr": 10 ** random.uniform(-5, -2), "self_loops": bool(random.integers(2))}
        yield Curve(1, "complete", params, [-abs(np.log10(params["lr"]) + 3)])


def test_enough_trials_find_the_setting_that_matters_and_a_few_say_so():
    assert importances(list(trials(40))).shares["lr"] > 0.7
    assert "only 6 choices" in importances(list(trials(6))).obstacle
