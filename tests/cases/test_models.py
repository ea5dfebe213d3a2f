"""Scoring, predicting and exporting."""

import json
import os
import pty
import shutil
import subprocess
import unicodedata

import pytest
from click.testing import CliRunner

from recli.cli.main import recli
from recli.shared.datasets.dataset import DEMO_FACTS
from recli.shared.site import Site
from recli.shared.store.schema import open_database
from tests.cases.support import FILES, GLOVE, QUICK, demo_rows, plain_rows, printed, refusal, write
from tests.support.grids import submit
from tests.support.processes import RECLI, run
from tests.support.stages import results_of

LABELS = {"born_in": "né à", "created": "=made", "no_relation": "none"}
SENTENCE = "<e1>Beethoven</e1> was born in <e2>Bonn</e2>."
KG = {"kg": "wikidata-nodes", "set": QUICK | {"kg_walks": 5}}


def some_rows():
    return [r | {"label": LABELS[r["label"]]} for r in demo_rows()[:300] if r["label"] in LABELS]


@pytest.fixture
def dataset(tmp_path):
    return str(write(tmp_path / "set.csv", some_rows()))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A model's folder, its test examples, and its score on them."""
    folder = tmp_path_factory.mktemp("trained")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RECLI_HOME", str(folder / "home"))
        database = open_database(Site.from_environment())
        dataset = str(write(folder / "set.csv", some_rows()))
        (cell,) = results_of(database, dataset=dataset, set={"hidden": 16, "epochs": 12})
        run("export", "--out", folder / "model")
        ids = {
            r["example_id"] for r in printed("sql", "SELECT * FROM examples WHERE split = 'test'")
        }
    test = write(folder / "test.csv", [row for row in some_rows() if row["id"] in ids])
    assert cell["test_mean"] > 0
    return folder / "model", test, cell["test_mean"]


@pytest.mark.parametrize("form", ["csv", "json", "semeval"])
def test_score_reads_what_predict_writes_and_agrees_with_the_grid(trained, tmp_path, form):
    model, test, expected = trained
    answers, key = tmp_path / "answers", tmp_path / "key.tsv"
    answers.write_text(run("predict", model, test, "--format", form).stdout, "utf-8")
    gold = {row["id"]: row["gold"] for row in printed("predict", model, test)}
    lines = "".join(f"{example_id}\t{label}\n" for example_id, label in gold.items())
    key.write_text(unicodedata.normalize("NFD", lines), "utf-8")
    for given in (key, test, *[answers] * (form != "semeval")):
        assert printed("score", given, answers)["micro_f1"] == pytest.approx(expected)


def test_score_leaves_out_the_negative_class_as_a_grid_does(tmp_path):
    files = FILES / "key_neg.tsv", FILES / "ans_neg.tsv"
    assert printed("score", *files)["micro_f1"] == 0
    assert printed("score", *files, "--negative-label", "")["micro_f1"] == 0.9
    (tmp_path / "loud.tsv").write_text(files[1].read_text().upper())
    assert "Spell them alike" in refusal("score", files[0], tmp_path / "loud.tsv")


@pytest.mark.parametrize("label", ["NÉ À", "spouse"])
def test_gold_labels_that_the_model_lacks_are_named_and_not_scored(trained, tmp_path, label):
    path = write(tmp_path / "new.csv", [{"text": SENTENCE, "label": label}])
    said = run("predict", trained[0], path).stderr
    assert repr(label) in said and "F1" not in said
    write(path, [{"text": SENTENCE, "label": "né à"}])
    assert "micro-F1 on the 1 labelled" in run("predict", trained[0], path).stderr


def test_predict_takes_standard_input_and_folders_and_explains_an_unmarked_sentence(
    trained, tmp_path
):
    model, test, _ = trained
    for given, count in (
        (test.read_text("utf-8"), len(printed("predict", model, test))),
        (SENTENCE, 1),
    ):
        done = CliRunner().invoke(recli, ["predict", str(model), "-"], input=given)
        assert (done.exit_code, len(done.stdout.splitlines())) == (0, 1 + count)
    assert "mark the entities" in refusal("predict", model, "Ada was born in London.")
    for name in ("monday.csv", "tuesday.jsonl"):
        write(tmp_path / "new" / name, [{"text": SENTENCE}])
    assert [row["id"] for row in printed("predict", model, tmp_path / "new")] == ["row-1", "row-2"]


def test_predict_refuses_another_language_unless_told(trained):
    sentence = "<e1>Пушкин</e1> родился в городе <e2>Москве</e2>."
    assert "--any-language" in refusal("predict", trained[0], sentence)
    assert len(printed("predict", trained[0], sentence, "--any-language")) == 1


def test_escapes_in_csv_do_not_reach_a_terminal():
    ours, theirs = pty.openpty()
    query = ["sql", "SELECT char(27) || ']0;x' || char(7, 155) AS label", "--format", "csv"]
    subprocess.run([RECLI, *query], stdout=theirs, check=True)
    os.close(theirs)
    assert os.read(ours, 999).decode().split() == ["label", "\ufffd]0;x\ufffd\ufffd"]
    os.close(ours)
    assert "\x1b]0;x\a" in run(*query).stdout  # a file gets the exact text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": {"vectors": "../outside.txt"}}, "outside the folder"),
        ({"features": {"vectors": "{}/outside.txt"}}, "outside the folder"),
        ({"parser": {"source": "./..", "revision": "1", "language": "en"}}, "outside the folder"),
        ({"parser": {"source": "{}", "revision": "1", "language": "en"}}, "nor a published"),
        ({"labels": ["a", "b"]}, "labels in model.json disagrees"),
        ({"graph": "chain"}, "graph in model.json disagrees"),
        ({"params": None}, "params in model.json is missing or wrong"),
    ],
    ids=range(7),
)
def test_a_model_reads_only_its_own_folder_and_a_damaged_one_is_refused(
    trained, tmp_path, change, message
):
    model = shutil.copytree(trained[0], tmp_path / "model")
    shutil.copy(model / "word-vectors.txt", tmp_path / "outside.txt")
    change = json.loads(json.dumps(change).replace('"{}', f'"{tmp_path}'))
    manifest = json.loads((model / "model.json").read_text())
    (model / "model.json").write_text(json.dumps(manifest | change))
    assert message in refusal("predict", model, SENTENCE)


def test_a_model_whose_vectors_were_swapped_is_refused(trained, tmp_path):
    model = shutil.copytree(trained[0], tmp_path / "model")
    (model / "word-vectors.txt").write_text("born 1 2\n")
    assert "do not fit" in refusal("predict", model, SENTENCE)


@pytest.mark.parametrize("model", ["gnn", "words-mlp"])
def test_nested_entities_with_one_head_can_be_told_apart(sqlite, dataset, tmp_path, model):
    results_of(sqlite, dataset=dataset, models=model, set=QUICK)
    run("export", "--out", tmp_path / "model")
    one, other = printed("predict", tmp_path / "model", FILES / "nested_entities_same_head.csv")
    assert abs(one["confidence"] - other["confidence"]) > 1e-4


def test_pairs_whose_edge_the_vectors_learnt_are_counted_and_not_scored(sqlite, dataset, tmp_path):
    results_of(sqlite, dataset=dataset, kg_source="demo", **KG)
    run("export", "--out", tmp_path / "model")
    known = next(row for row in some_rows() if row["label"] == "né à")
    leaking = known | {"id": "new", "object_id": "person"}  # the graph says that it is one
    said = run("predict", tmp_path / "model", write(tmp_path / "new.csv", [known, leaking])).stderr
    assert "1 of the 2 labelled pairs have a direct edge" in said and "on the 1 other" in said


def assert_exports_its_stored_predictions(dataset, folder, *arguments):
    said = run("export", *arguments, "--out", folder).stderr
    found = {row["id"]: row["confidence"] for row in printed("predict", folder, dataset)}
    run_id = said.split("Wrote run ")[1].split()[0]
    stored = printed("sql", f"SELECT * FROM predictions WHERE run_id = {run_id}")
    assert stored and all(abs(found[r["example_id"]] - r["confidence"]) < 1e-5 for r in stored)
    return said


def test_fewer_seeds_and_any_beaten_run_can_be_exported(sqlite, dataset, tmp_path):
    results_of(sqlite, dataset=dataset, set=QUICK, seeds=5)
    for seeds in (1, 2, 3):
        results_of(sqlite, dataset=dataset, set=QUICK, seeds=seeds)
        assert "again" not in assert_exports_its_stored_predictions(dataset, tmp_path / str(seeds))
    beaten = printed("sql", "SELECT run_id FROM runs WHERE weights IS NULL")[0]["run_id"]
    assert_exports_its_stored_predictions(dataset, tmp_path / "beaten", "--run", beaten)


def test_pruning_keeps_what_an_export_needs(sqlite, dataset, tmp_path, monkeypatch):
    run(
        "kg",
        "import",
        DEMO_FACTS,
        "--name",
        "my",
    )
    results_of(sqlite, dataset=dataset, kg_source="my", **KG)
    run("kg", "remove", "my")
    monkeypatch.delenv("RECLI_GLOVE_PATH")
    assert "Deleted 0 files" not in run("cache", "prune").stderr
    assert "again" not in assert_exports_its_stored_predictions(dataset, tmp_path / "model")


def test_what_is_lost_is_made_again(sqlite, dataset, tmp_path, site):
    results_of(sqlite, dataset=dataset, kg_source="demo", **KG)
    shutil.rmtree(site.home / "artifacts")
    results_of(sqlite, dataset=dataset, kg_source="demo", **KG)
    assert "trained again" in assert_exports_its_stored_predictions(dataset, tmp_path / "model")
    shutil.rmtree(site.home / "artifacts")
    assert "kg import" in refusal("export", "--out", tmp_path / "later")
    run(
        "kg",
        "import",
        DEMO_FACTS,
        "--name",
        "my",
    )
    assert_exports_its_stored_predictions(dataset, tmp_path / "later")


def test_a_model_that_is_trained_again_with_another_result_gives_its_own_scores(
    sqlite, dataset, tmp_path
):
    (cell,) = results_of(sqlite, dataset=dataset, set=QUICK)
    with sqlite.write() as connection:  # as if another device had trained it
        connection.exec_driver_sql("UPDATE recli_run SET weights = NULL, test_score = 0.999")
        connection.exec_driver_sql("UPDATE recli_prediction SET confidence = 0")
    run("export", "--out", tmp_path / "model")
    card = (tmp_path / "model" / "README.md").read_text("utf-8")
    assert "did not repeat" in card and f"and {cell['test_mean']:.3f} on test" in card
    assert printed("sql", "SELECT weights FROM runs") == [{"weights": None}]


def test_skipped_rows_are_shown_wherever_a_score_is(database, tmp_path):
    rows = [
        row | {"split": ("train", "train", "dev", "test")[n % 4]}
        for n, row in enumerate(some_rows())
    ]
    clean = write(tmp_path / "clean" / "set.csv", rows)
    bad = [rows[n] | {"id": f"bad{n}", "text": "<e1></e1> <e2>x</e2>"} for n in (0, 1, 3)]
    path = write(tmp_path / "set.csv", rows + bad)
    results_of(database, dataset=str(clean), set=QUICK)
    results_of(database, dataset=str(path), set=QUICK, skip_bad_rows=True)
    note = "Skipped 3 bad rows: 1 in test, 2 in train."
    for command in ("results", "compare"):
        for form in ("table", "markdown", "latex", "csv", "json"):
            assert note in run(command, "--format", form).output
    run("report", "--out", tmp_path / "report.html")
    run("export", "--out", tmp_path / "model")
    for page in ("report.html", "model/README.md"):
        assert note in (tmp_path / page).read_text("utf-8")
    assert note in run("predict", tmp_path / "model", path, "--skip-bad-rows").stderr
    query = "SELECT skipped ->> 'train' AS n FROM results ORDER BY cell_id"
    assert [str(row["n"]) for row in printed("sql", query)] == ["None", "2"]


def test_compare_resamples_near_copies_together(sqlite, tmp_path):
    splits = ["test"] * 10 + ["dev", "train"] * 20
    rows = [
        row | {"split": split} for row, split in zip(plain_rows(50, "abc"), splits, strict=True)
    ]
    rows += [row | {"text": row["text"].rstrip(".")} for row in rows[:10]]
    results_of(sqlite, dataset=str(write(tmp_path / "set.csv", rows)), set=QUICK)
    assert "of 10 test sentences" in " ".join(run("compare").stdout.split())


def test_a_dry_run_refuses_a_name_that_is_taken(sqlite):
    submit(sqlite, name="first")
    grid = ["submit-grid", "--dataset", "demo", *GLOVE, "--dry-run", "--name"]
    assert "belongs to a grid with other settings" in refusal(*grid, "first")
    assert "Nothing was queued" in run(*grid, "second").stdout
    assert "Nothing was queued" in run(*grid, "first", "--seeds", 2).stdout
