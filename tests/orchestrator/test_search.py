from concurrent.futures import ThreadPoolExecutor

import optuna
import pytest

from recli.orchestrator.queue import leases
from recli.orchestrator.queue.leases import Ending
from recli.orchestrator.queue.runs import RunWriter
from recli.orchestrator.queue.studies import update_studies
from recli.orchestrator.search.asha import Asha
from recli.orchestrator.search.trials import Trial, best_params
from recli.shared.store.schema import optuna_storage
from tests.support.grids import (
    claim,
    column,
    finish_final,
    prepare,
    queued,
    recipe_of,
    rows,
    submit,
)


def begin(database, lease):
    trial = Trial(database, lease, recipe_of(database, lease), lease.spec.index)
    trial.open()
    writer = RunWriter(database, lease)
    trial.attach(writer.update(state="running"))
    writer.rewind(0)
    return trial, writer


def train(database, lease, score):
    trial, writer = begin(database, lease)
    for epoch in range(1, 10):
        writer.add_epoch(epoch, train_loss=1, dev_score=score, train_seconds=1)
        if not trial.goes_on(epoch, score):
            return writer.finish("pruned", {}, dev_score=score)
    return writer.finish("complete", {}, dev_score=score)


def trials(database):
    update_studies(database)
    storage = optuna_storage(database)
    [name] = optuna.get_all_study_names(storage)
    return optuna.load_study(study_name=name, storage=storage).trials


def states(database):
    return [trial.state.name for trial in trials(database)]


def test_rungs_lie_at_a_ninth_and_a_third():
    assert [Asha(epochs).rungs for epochs in (2, 10, 27)] == [set(), {2, 4}, {3, 9}]


def test_weak_trials_and_ties_after_the_first_two_are_pruned_and_the_best_complete_one_wins(
    database,
):
    submit(database, trials=5, epochs=9)
    prepare(database)
    for score in (0.5, 0.4, 0.5, 0.7, 0.1):
        train(database, lease := claim(database), score)
    assert states(database) == ["COMPLETE", "COMPLETE", "PRUNED", "COMPLETE", "PRUNED"]
    assert column(database, "SELECT epochs FROM runs ORDER BY run_id") == [9, 9, 2, 9, 2]
    recipe, found = recipe_of(database, lease), trials(database)
    assert best_params(database, recipe, 5) == recipe.fixed | found[3].params
    assert best_params(database, recipe, 3) == recipe.fixed | recipe.starts[0]


def test_trials_that_start_at_once_all_differ_in_one_study(database):
    submit(database, trials=8)
    prepare(database)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda lease: begin(database, lease), [claim(database) for _ in range(8)]))
    found = trials(database)
    assert len({str(trial.params) for trial in found}) == 8
    assert [trial.number for trial in found] == list(range(8))


def test_a_small_space_is_covered_once(database):
    fixed = {"layer": "gcn", "lr": 0.1, "batch_size": 8, "dropout": 0, "schedule": "linear"}
    fixed |= {"reverse_edges": True, "edge_labels": True}
    submit(database, trials=50, epochs=9, set=fixed)
    prepare(database)
    while queued(database, "kind = 'trial'"):
        train(database, claim(database), 0.5)
    assert len({str(trial.params) for trial in trials(database)}) == len(trials(database)) == 6


def test_a_killed_trial_resumes_as_the_same_trial(database):
    submit(database, trials=1, epochs=9)
    prepare(database)
    trial, _ = begin(database, claim(database, seconds=-1))
    assert states(database) == ["RUNNING"]
    leases.expire(database)
    assert states(database) == ["WAITING"]
    train(database, claim(database), 0.5)
    trial.goes_on(1, 0.99)  # the stale process wakes up
    [found] = trials(database)
    assert (found.state.name, found.value, found.intermediate_values[1]) == ("COMPLETE", 0.5, 0.5)


def test_a_trial_that_always_fails_ends_as_failed(database):
    submit(database, trials=1)
    prepare(database)
    while queued(database):
        begin(database, lease := claim(database))
        leases.release(database, lease, Ending.FAILURE, "boom")
    assert states(database) == ["FAIL"]
    assert rows(database, "SELECT kind, state FROM runs") == [("trial", "failed")]


def test_a_search_that_picks_the_defaults_reuses_their_runs(database):
    submit(database, trials=0, seeds=1, epochs=9)
    prepare(database)
    finish_final(database, claim(database), test=0.8)
    submit(database, trials=1, seeds=1, epochs=9)
    train(database, claim(database), 0.5)
    finish_final(database, claim(database), test=0.1)
    assert column(database, "SELECT test_mean FROM results") == pytest.approx([0.8, 0.8])
