import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from recli.orchestrator.analysis.results import read_results
from recli.orchestrator.queue import leases
from recli.orchestrator.queue.leases import MAX_FAILURES, MAX_SETBACKS, Ending, LeaseLost
from recli.orchestrator.queue.lifecycle import cancel_grid, retry_grid
from recli.orchestrator.queue.lookup import find_grid
from recli.orchestrator.queue.progress import read_errors, read_progress
from recli.orchestrator.queue.runs import RunWriter
from recli.shared.errors import InputError
from recli.shared.store.schema import SchemaMismatch
from tests.support.grids import claim, column, finish_final, open_run, prepare, queued, rows, submit


def test_a_job_is_queued_when_its_needs_are_done(database):
    submit(database)
    kinds = "SELECT kind FROM jobs WHERE state = 'queued'"
    leases.finish(database, claim(database))
    assert column(database, kinds) == ["parse"]
    leases.finish(database, claim(database))
    assert sorted(column(database, kinds)) == ["encode", "graph"]


def test_of_many_claims_at_once_one_wins(database):
    submit(database)
    job_id = queued(database)[0]
    with ThreadPoolExecutor(8) as pool:
        claims = list(pool.map(lambda n: leases.claim(database, job_id, str(n), 60), range(8)))
    assert len([lease for lease in claims if lease]) == 1


def test_a_replaced_worker_can_change_nothing(database):
    submit(database, seeds=1)
    prepare(database)
    stale = claim(database, seconds=-1)
    open_run(database, stale)
    leases.expire(database)
    assert column(database, "SELECT state FROM runs") == ["cancelled"]
    current = claim(database)
    assert not leases.renew(database, stale, 60) and leases.renew(database, current, 60)
    for write in (
        lambda: RunWriter(database, stale).update(epochs=1),
        lambda: RunWriter(database, stale).finish("complete", {}),
        lambda: leases.release(database, stale, Ending.FAILURE, "late"),
    ):
        with pytest.raises(LeaseLost):
            write()
    finish_final(database, current, test=0.25)
    assert rows(database, "SELECT state, test_score FROM runs") == [("complete", 0.25)]


def test_a_failing_job_is_bounded_fails_only_its_cells_and_can_be_retried(database):
    grid = submit(database, graphs="chain,syn", seeds=1)
    while queued(database):
        lease = claim(database)
        if lease.title == "graph chain":
            leases.release(database, lease, Ending.FAILURE, "boom")
        else:
            (finish_final if lease.spec.kind == "final" else leases.finish)(database, lease)
    assert [cell.state for cell in read_results(database, grid)] == ["failed", "done"]
    assert read_progress(database, grid.id).state == "failed"
    assert [(job.error, job.attempts) for job in read_errors(database, grid.id)] == [
        ("boom", MAX_FAILURES)
    ]

    assert retry_grid(database, grid) == 2
    prepare(database)
    finish_final(database, claim(database))
    assert read_progress(database, grid.id).state == "done"


def test_hand_backs_are_free_and_setbacks_have_a_bound_of_their_own(database):
    submit(database)
    for ending in [Ending.HANDED_BACK] * 30 + [Ending.SETBACK] * (MAX_SETBACKS - 1):
        leases.release(database, claim(database, "id = 1"), ending)
    assert rows(database, "SELECT state, failures FROM jobs WHERE job_id = 1") == [("queued", 0)]
    assert leases.claim(database, 1, "too early", 60) is None
    leases.release(database, claim(database, "id = 1"), Ending.SETBACK)
    assert column(database, "SELECT state FROM jobs WHERE job_id = 1") == ["failed"]


def test_cancelling_spares_the_jobs_of_another_grid(database):
    large, small = submit(database, seeds=2), submit(database, seeds=1)
    prepare(database)
    shared, own = claim(database), claim(database)
    assert cancel_grid(database, large) == 1
    assert leases.renew(database, shared, 60) and not leases.renew(database, own, 60)
    finish_final(database, shared)
    assert [read_progress(database, g.id).state for g in (large, small)] == ["cancelled", "done"]
    assert submit(database, seeds=2).id == large.id == find_grid(database, None).id
    assert queued(database) == [own.job_id]


def test_a_name_belongs_to_one_grid(database):
    assert (
        submit(database, name="mine").id == submit(database, name="mine").id == submit(database).id
    )
    with pytest.raises(InputError, match="belongs to a grid with other settings"):
        submit(database, name="mine", seeds=5)
    with pytest.raises(InputError, match="Did you mean 'mine'"):
        find_grid(database, "mien")


def test_results_summarise_the_seeds_and_weights_are_kept_while_no_lower_seed_is_better(database):
    submit(database, seeds=3)
    prepare(database)
    scores = [(0.5, 0.9, "first"), (0.7, 0.5, "best"), (0.6, 0.7, "third")]
    dropped = [finish_final(database, claim(database), d, t, weights=w) for d, t, w in scores]
    assert dropped == [[], [], ["third"]]
    submit(database, seeds=2)
    summary = rows(database, "SELECT seeds, dev_mean, test_mean, test_std FROM results ORDER BY 1")
    assert summary == [pytest.approx((2, 0.6, 0.7, 0.08**0.5)), pytest.approx((3, 0.6, 0.7, 0.2))]
    assert len(rows(database, "SELECT * FROM runs")) == 5 and not queued(database)


def test_a_lost_artifact_is_rebuilt_before_its_reader_runs_again(database):
    submit(database, seeds=1)
    prepare(database)
    [parse] = column(database, "SELECT key FROM recli_job WHERE id = 1")
    reader = claim(database)
    leases.wait_for_rebuild(database, reader, parse, "damaged")
    assert queued(database) == [1]
    leases.finish(database, claim(database))
    assert queued(database) == [reader.job_id]


def test_no_job_is_claimed_once_the_schema_has_changed(database):
    submit(database)
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE recli_version SET version_num = '9999'")
    with pytest.raises(SchemaMismatch):
        claim(database)


@pytest.mark.parametrize("seed", range(3))
def test_any_history_keeps_the_tallies_true_and_can_be_finished(database, seed):
    rng, held = random.Random(seed), []
    grids = [submit(database, graphs="chain,syn")]

    def end(how):
        with suppress(LeaseLost):
            how(held.pop(rng.randrange(len(held))))

    def finish(lease):
        (finish_final if lease.spec.kind == "final" else leases.finish)(database, lease)

    def lose_input(lease):
        [key] = column(database, "SELECT key FROM recli_job WHERE id = 1")
        leases.wait_for_rebuild(database, lease, key, "lost") if lease.job_id > 2 else finish(lease)

    for _ in range(150):
        actions = [
            (3, leases.expire, database),
            (1, cancel_grid, database, rng.choice(grids)),
            (3, retry_grid, database, rng.choice(grids)),
            (1, lambda: grids.append(submit(database, seeds=rng.randint(1, 9)))),
        ]
        if queued(database):
            actions.append((15, lambda: held.append(claim(database, seconds=rng.choice([-1, 60])))))
        if held:
            ending = rng.choice([Ending.FAILURE, *Ending])
            release = lambda lease, ending=ending: leases.release(database, lease, ending, "x")  # noqa: E731
            actions += [(5, end, finish), (8, end, release), (1, end, lose_input)]
        _, action, *arguments = rng.choices(actions, [action[0] for action in actions])[0]
        action(*arguments)
        tallied = "SELECT grid_id, state, sum(jobs) FROM recli_tally WHERE jobs <> 0"
        counted = (
            "SELECT grid_id, j.state, count(*) FROM recli_grid_job JOIN recli_job j ON id = job_id"
        )
        assert rows(database, f"{tallied} GROUP BY 1, 2 ORDER BY 1, 2") == rows(
            database, f"{counted} GROUP BY 1, 2 ORDER BY 1, 2"
        )

    while held:
        end(finish)
    for grid in grids:
        retry_grid(database, grid)
    while queued(database):
        finish(claim(database))
    assert {read_progress(database, grid.id).state for grid in grids} == {"done"}
    assert set(column(database, "SELECT count(*) FROM predictions GROUP BY run_id")) == {1}


def test_epochs_reach_a_server_in_batches_but_never_after_their_checkpoint(database):
    submit(database, seeds=1)
    prepare(database)
    open_run(database, lease := claim(database))
    writer, stored = RunWriter(database, lease), "SELECT epochs, count(epoch) FROM runs"
    stored += " LEFT JOIN epochs USING (run_id) GROUP BY 1"
    for number in (1, 2, 3):
        writer.add_epoch(number, train_loss=0.1, dev_score=1, train_seconds=1)
        if number == 2:
            writer.update(checkpoint="two")
    assert rows(database, stored) == [(3, 3) if database.is_sqlite else (2, 2)]
    assert writer.finish("complete", {}, dev_score=1, test_score=1) == ["two"]
    assert rows(database, stored) == [(3, 3)]
