import os

from recli.orchestrator.disk import KEPT, LIVE, SPARE, YOUNG, evict, usage
from recli.orchestrator.planning.storing import pending_jobs
from recli.orchestrator.queue import leases
from recli.shared.store.artifacts import ArtifactStore
from tests.support.grids import claim, column, finish_final, plan, queued, submit


def test_prune_keeps_what_live_grids_and_kept_models_need(database):
    store = ArtifactStore(database)

    def put(label):
        return store.put(label, lambda path: path.write_text(label))

    def files():
        return sorted(file.name.partition("-")[0] for file in store.backend.files())

    submit(database, graphs="chain", seeds=1)
    submit(database, graphs="syn", seeds=1)
    while queued(database, "queue = 'parse'"):
        lease = claim(database, "queue = 'parse'")
        label = getattr(lease.spec, "graph", lease.spec.kind)
        leases.finish(database, lease, put(f"{label}-{lease.job_id}"))
    finish_final(database, claim(database), weights=put("weights"))
    put("young")
    (store.local.path / "notes.txt").touch()
    for old in (put("stray"), "notes.txt"):
        os.utime(store.local.path / old, (0, 0))

    counts = {row.use: row.files for row in usage(database) if row.use != "downloads"}
    assert counts == {KEPT: 1, LIVE: 4, YOUNG: 1, SPARE: 2}
    assert evict(database).files == 2
    assert files() == ["encode", "notes.txt", "parse", "parse", "syn", "weights", "young"]

    assert pending_jobs(database, plan(graphs="chain", seeds=1)) == []
    assert [job.kind for job in pending_jobs(database, plan(graphs="chain"))] == ["graph", "final"]
    submit(database, graphs="chain")
    waiting = "SELECT DISTINCT title FROM jobs WHERE state = 'queued' AND queue = 'parse'"
    assert column(database, waiting) == ["graph chain"]
