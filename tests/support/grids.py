"""Plays a worker's part against a real database."""

from recli.orchestrator.planning.plan import plan_grid
from recli.orchestrator.planning.storing import save_grid
from recli.orchestrator.queue import leases, workers
from recli.orchestrator.queue.lookup import find_recipe
from recli.orchestrator.queue.runs import RunWriter, SplitResult, open_final
from recli.orchestrator.search.trials import best_params
from recli.shared.metrics import score
from recli.shared.site import Site
from recli.shared.specs.grid import build_spec
from recli.shared.store.query import read_only_query
from recli.shared.store.records import WorkerRecord

SMALL = {"dataset": "demo", "graphs": "syn", "features": "glove", "trials": 0, "seeds": 2}


def plan(registered=(), **flags):
    """A flag of `None` is left to its default."""
    given = {name: value for name, value in (SMALL | flags).items() if value is not None}
    return plan_grid(build_spec(given), Site.from_environment(), registered)


def submit(database, **flags):
    return save_grid(database, plan(**flags))


def rows(database, statement):
    return [tuple(row) for row in read_only_query(database, statement)[1]]


def column(database, statement):
    return [row[0] for row in rows(database, statement)]


def queued(database, where="1 = 1"):
    found = f"SELECT id FROM recli_job WHERE state = 'queued' AND {where} ORDER BY id"
    return column(database, found)


def claim(database, where="1 = 1", seconds=60, by="tester"):
    """The first queued job, without waiting out any pause after a failure."""
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE recli_job SET not_before = 0")
    return leases.claim(database, queued(database, where)[0], by, seconds)


def worker(name, devices=("cpu",), queues=("train",), memory=8000, card=8000, **fields):
    capacity = dict.fromkeys(devices, card) | {"cpu": memory}
    return WorkerRecord(name, "host", 1, list(queues), list(devices), None, capacity, **fields)


def announce(database, *arguments, **fields):
    workers.announce(database, info := worker(*arguments, **fields), 60)
    return info


def prepare(database):
    while queued(database, "queue = 'parse'"):
        leases.finish(database, claim(database, "queue = 'parse'"))


def recipe_of(database, lease):
    return find_recipe(database, lease.spec.recipe)


def open_run(database, lease):
    recipe = recipe_of(database, lease)
    params = best_params(database, recipe, lease.spec.trials)
    return open_final(database, lease, recipe.run_key(params, lease.spec.seed), params, recipe.fold)


def finish_final(database, lease, dev=0.5, test=0.5, **values):
    """Returns the artifacts to delete."""
    if not open_run(database, lease):
        return []
    prediction = {"example_id": "1", "gold": "a", "predicted": "a", "confidence": 0.9}
    results = {"test": SplitResult(score(["a"], ["a"], None), [prediction])}
    writer = RunWriter(database, lease)
    return writer.finish("complete", results, dev_score=dev, test_score=test, **values)
