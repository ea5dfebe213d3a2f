import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import recli
from recli.cli.views.latex import floats
from recli.orchestrator.queue.leases import LeaseLost, finish
from recli.shared.names import Axes
from recli.shared.store.artifacts import ArtifactStore
from tests.support.data import DEMO
from tests.support.grids import claim, column, rows, submit
from tests.support.processes import run
from tests.support.stages import results_of

QUICK = {"hidden": 16, "epochs": 4}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with recli.Project(tmp_path_factory.mktemp("project"), quiet=True) as project:
        flags = {"graphs": "none,syn", "seeds": 2, "set": QUICK}
        results_of(project._session.database, name="first_100", **flags)
        yield project


@pytest.fixture
def grid(trained, monkeypatch):
    monkeypatch.setenv("RECLI_HOME", str(trained._session.site.home))
    return trained.grid("first_100")


def test_results_are_the_view(trained, grid):
    found, view = grid.results(), trained.sql("SELECT * FROM results ORDER BY cell_id")
    assert list(found.columns) == list(view.columns)
    assert found.test_mean.tolist() == view.test_mean.tolist()
    assert list(trained.grids().columns) == list(trained.sql("SELECT * FROM grids").columns)


def test_another_metric_and_each_label_agree_with_what_the_runs_stored(trained, grid):
    stored = trained.sql("SELECT m.*, cell_id FROM metrics m JOIN runs USING (run_id)")
    for split in ("dev", "test"):
        own = stored.query("name == 'macro_f1' and split == @split").groupby("cell_id").value
        assert grid.results("macro_f1")[f"{split}_mean"].tolist() == pytest.approx([*own.mean()])
    each = stored.query("name == 'f1' and split == 'test'").groupby(["cell_id", "label"]).value
    labels = grid.results(per_label=True)
    assert labels.f1.tolist() == pytest.approx([*each.mean()])
    assert labels.f1_std.tolist() == pytest.approx([*each.std()])
    printed = json.loads(run("results", "--per-label", "--format", "json").stdout)
    assert printed == labels.to_dict("records")
    assert "chosen by micro-F1" in run("results", "--metric", "ACCURACY").stdout
    assert "SemEval's kind" in run("results", "--metric", "official_f1", status=2).stderr


def test_cells_have_titles_and_keep_their_short_names(grid):
    for name in ("none glove", "GloVe, no graph", "no graph"):
        found = grid.compare(against=name).set_index("verdict").loc["reference"]
        assert (found.cell, found.title) == ("none glove", "GloVe, no graph")
    twins = [Axes("gnn", "syn", f"/{folder}/best", "none", {}) for folder in "ab"]
    assert [own.title(twins) for own in twins] == ["/a/best, syntax", "/b/best, syntax"]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_table_compiles_and_fits_its_page(grid, tmp_path):
    long = [[f"\\input{{x}} & 50% #{n} -- {'wide ' * 20}", "-0.5 ± 0.1"] for n in range(90)]
    tables = [grid.to_latex(), grid.to_latex("accuracy", per_label=True)]
    tables += [run("compare", "--format", "latex").stdout, floats(["a", "b"], long, "_$", "a_ b")]
    tables += [run("results", "--format", "tabular").stdout]
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text("\n".join([preamble, *tables, r"\end{document}"]), "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and not re.search("Overfull|too large", done.stdout), done.stdout


def test_the_table_for_a_paper_has_a_caption_and_marks_the_best_on_dev(grid):
    best = grid.results().sort_values("dev_mean").iloc[-1]
    latex = grid.to_latex()
    assert rf"\textbf{{{best.dev_mean:.3f}}}" in latex and r"{lrr}" in latex
    assert r"\caption{Micro-F1 without no\_relation on demo: the mean over 2 seeds $\pm$" in latex


def test_predictions_keep_a_frames_index_and_equal_the_commands(trained, grid, tmp_path):
    model = recli.load(grid.export(tmp_path / "model"), quiet=True)
    frame = pd.read_csv(DEMO).sample(30, random_state=0)
    frame.iloc[3, frame.columns.get_loc("text")] = "No entity is marked."
    found = model.predict(frame, skip_bad_rows=True)
    assert found.index.equals(frame.index.delete(3)) and "Skipped 1" in found.attrs["notes"][0]
    printed = json.loads(run("predict", tmp_path / "model", DEMO, "--format", "json").stdout)
    assert found.confidence.tolist() == pytest.approx(
        [printed[n]["confidence"] for n in found.index], abs=1e-5
    )
    one = model.predict(frame.text.iloc[0], explain=True)
    assert one.predicted[0] == found.predicted.iloc[0] and one.explanation[0]["contributions"]
    assert model.predict([]).columns.tolist() == ["id", "predicted", "confidence"]


def test_errors_are_reclis(trained, tmp_path):
    for call in (
        lambda: trained.submit_grid("demo", grahps=["syn"]),
        lambda: trained.submit_grid("demo", seeds="many"),
        lambda: trained.submit_grid(),
        lambda: trained.grid("missing"),
        lambda: trained.sql("DELETE FROM recli_run"),
        lambda: recli.load(tmp_path),
    ):
        with pytest.raises(recli.RecliError):
            call()


def test_a_project_with_a_home_takes_no_service_from_the_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("RECLI_DATABASE_URL", f"sqlite:///{tmp_path}/common.db")
    monkeypatch.chdir(tmp_path)
    one, other = recli.Project("one"), recli.Project("other")
    monkeypatch.chdir("/")
    submit(one._session.database)
    assert (len(one.grids()), len(other.grids()), len(recli.Project().grids())) == (1, 0, 0)
    assert (tmp_path / "one" / "recli.db").exists() and "common.db" in repr(recli.Project())


def test_deleting_grids_keeps_what_another_has_and_at_last_leaves_nothing(database, tmp_path):
    flags = {"set": QUICK, "sample": 60}
    results_of(database, **flags, name="large", graphs="chain,syn", trials=2, split_seed=1)
    results_of(database, **flags, name="other", graphs="syn", trials=2)
    results_of(database, **flags, name="small", graphs="syn", trials=1)
    before = rows(database, "SELECT * FROM results WHERE grid = 'small'")
    for name in ("large", "other"):
        run("grids", "delete", name)
    assert rows(database, "SELECT * FROM results") == before
    assert column(database, "SELECT count(*) FROM studies") == [1]
    run("cache", "prune")
    run("report", "--out", tmp_path / "report.html")
    results_of(database, **flags, name="again", graphs="syn", trials=2)
    assert column(database, "SELECT count(*) FROM trials") == [2]

    assert "already" in run("grids", "rename", "small", "again", status=2).stderr
    assert "letters" in run("grids", "rename", "small", "a/b", status=2).stderr
    run("grids", "rename", "small", "kept")
    listed = json.loads(run("grids", "list", "--format", "json").stdout)
    assert [(own["grid"], own["state"]) for own in listed] == [("again", "done"), ("kept", "done")]
    for name in ("again", "kept"):
        run("grids", "delete", name, "--yes")
    for table in ("recli_job", "recli_run", "recli_example", "recli_prediction", "trials"):
        assert column(database, f"SELECT count(*) FROM {table}") == [0]
    left = {file.name.partition("-")[0] for file in ArtifactStore(database).backend.files()}
    assert left <= {"vectors", "shared"}  # the upload, and the store's mark


def test_a_running_grid_is_cancelled_first_and_its_worker_can_change_nothing(database):
    submit(database, name="busy")
    lease, grid = claim(database), recli.Project().grid("busy")
    assert "recli cancel" in run("grids", "delete", "busy", status=2).stderr
    grid.cancel()
    with pytest.raises(recli.GridFailed, match="cancelled"):
        grid.wait()
    grid.delete()
    submit(database, sample=50)
    assert claim(database).token == lease.token
    with pytest.raises(LeaseLost):
        finish(database, lease)
    with pytest.raises(recli.InputError, match="deleted"):
        grid.results()


@pytest.mark.parametrize(
    ("module", "extra", "arguments"),
    [
        ("optuna_dashboard", "dashboard", ["dashboard"]),
        ("boto3", "s3", ["cache", "info"]),
        ("pyoxigraph", "rdf", ["kg", "import", "facts.nt", "--name", "own"]),
        (
            "nltk",
            "wordnet",
            ["submit-grid", "--dataset=demo", "--features=glove", "--kg=wordnet-nodes"],
        ),
    ],
)
def test_a_missing_extra_is_named_with_its_command(module, extra, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("facts.nt").write_text("<http://a/1> <http://a/p> <http://a/2> .\n")
    monkeypatch.setenv("RECLI_ARTIFACTS", "s3://bucket" if extra == "s3" else "")
    monkeypatch.setitem(sys.modules, module, None)
    message = run(*arguments, status=2).stderr
    assert f"recli[{extra}]" in message and f"pip install {module.replace('_', '-')}" in message
