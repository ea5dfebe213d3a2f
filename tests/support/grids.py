"""Plays a worker's part against a real database."""

from orchestrator import leases
from orchestrator.grids import save_grid
from orchestrator.plan import plan_grid
from orchestrator.recipe import Recipe
from orchestrator.runs import RunWriter, SplitResult, open_final
from orchestrator.search import best_params
from shared.metrics import score
from shared.settings import Settings
from shared.spec import build_spec
from shared.store.query import read_only_query

SMALL = {"dataset": "demo", "graphs": "syn", "features": "glove", "trials": 0, "seeds": 2}


def plan(registered=(), **flags):
    """A flag of `None` is left to its default."""
    given = {name: value for name, value in (SMALL | flags).items() if value is not None}
    return plan_grid(build_spec(given), Settings.from_environment(), registered)


def submit(database, **flags):
    return save_grid(database, plan(**flags))


def rows(database, statement):
    return [tuple(row) for row in read_only_query(database, statement)[1]]


def column(database, statement):
    return [row[0] for row in rows(database, statement)]


def queued(database, where="1 = 1"):
    found = f"SELECT id FROM recli_job WHERE state = 'queued' AND {where} ORDER BY id"
    return column(database, found)


def claim(database, where="1 = 1", seconds=60):
    """The first queued job, without waiting out any pause after a failure."""
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE recli_job SET not_before = 0")
    return leases.claim(database, queued(database, where)[0], "tester", seconds)


def prepare(database):
    while queued(database, "queue = 'parse'"):
        leases.finish(database, claim(database, "queue = 'parse'"))


def recipe_of(database, lease):
    with database.read() as connection:
        return Recipe.load(connection, lease.payload["recipe"])


def open_run(database, lease):
    recipe = recipe_of(database, lease)
    params = best_params(database, recipe, lease.payload["trials"])
    return open_final(database, lease, recipe.run_key(params, lease.payload["seed"]), params)


def finish_final(database, lease, dev=0.5, test=0.5, **values):
    """Returns the artifacts to delete."""
    if not open_run(database, lease):
        return []
    prediction = {"example_id": "1", "gold": "a", "predicted": "a", "confidence": 0.9}
    results = {"test": SplitResult(score(["a"], ["a"], None), [prediction])}
    writer = RunWriter(database, lease)
    return writer.finish("complete", results, dev_score=dev, test_score=test, **values)
