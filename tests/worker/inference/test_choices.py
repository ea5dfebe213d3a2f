"""`predict --threshold` and `--top`, and the columns that it carries."""

import csv
import io

import pandas as pd
import pytest

import recli
from recli.shared.site import Site
from recli.shared.store.schema import open_database
from tests.cases.support import demo_rows, printed, refusal, write
from tests.support.processes import run
from tests.support.stages import results_of

ROWS = [{"text": row["text"], "label": row["label"]} for row in demo_rows()[200:230]]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    home = tmp_path_factory.mktemp("bow")
    dataset = write(home / "set.csv", demo_rows()[:120])
    results_of(open_database(Site.from_environment(home=home)), dataset=str(dataset), models="bow")
    return recli.Project(home, quiet=True).grid().export(home / "model")


def test_a_threshold_keeps_every_row_and_top_ranks_the_labels(model, tmp_path):
    file = write(tmp_path / "new.csv", ROWS)
    plain = printed("predict", model, file)
    assert [*plain[0]] == ["id", "predicted", "confidence", "gold"]
    middle = sorted(row["confidence"] for row in plain)[10]
    found = printed("predict", model, file, "--threshold", repr(middle), "--top", 99)
    for before, row in zip(plain, found, strict=True):
        assert row["predicted"] == (before["predicted"] if row["confidence"] >= middle else None)
        chances = [value for name, value in row.items() if name.startswith("confidence")]
        assert chances == sorted(chances, reverse=True) and sum(chances) == pytest.approx(1)
        assert len({before["predicted"], *(row[f"predicted_{n}"] for n in range(2, 8))}) == 7
    done = run("predict", model, file, "--threshold", repr(middle), "--format", "semeval")
    assert (
        len(done.stdout.splitlines()) == 20 and "10 of the 30 examples have no label" in done.stderr
    )
    for form in ("csv", "json"):
        answers = run("predict", model, file, "--threshold", repr(middle), "--format", form).stdout
        (tmp_path / f"answers.{form}").write_text(answers)
        assert printed("score", file, tmp_path / f"answers.{form}")["unanswered"] == 10
    for flags in (["--threshold", "80"], ["--threshold", "nan"], ["--top", "0"]):
        assert "cannot be" in refusal("predict", model, file, *flags)


@pytest.mark.parametrize("name", ["new.csv", "new.jsonl"])
def test_other_columns_follow_their_rows_and_never_replace_ours(model, tmp_path, name):
    given = [
        row | {"Note": f"=n{n}", "confidence": n, "doc_id": "007"} for n, row in enumerate(ROWS)
    ]
    given[1]["text"] = "no markers"
    flags = (model, write(tmp_path / name, given), "--skip-bad-rows")
    found = printed("predict", *flags)
    assert [*found[0]][4:] == ["Note", "input_confidence", "doc_id"] and found[0]["confidence"] < 1
    assert [*found[1].values()][4:] == ["=n2", 2 if name == "new.jsonl" else "2", "007"]
    assert next(csv.DictReader(io.StringIO(run("predict", *flags).stdout)))["Note"] == "'=n0"


def test_a_frames_other_columns_keep_their_types(model):
    frame = pd.DataFrame(ROWS, index=pd.RangeIndex(50, 80, name="key"))
    frame["seen"] = pd.date_range("2020-01-01", periods=30)
    found = recli.load(model).predict(frame, threshold=1, top=2)
    assert found.seen.equals(frame.seen) and found.predicted.isna().all() and "key" not in found


def test_types_change_nothing_for_a_model_that_never_saw_any(model):
    sentence = ROWS[0]["text"]
    assert printed("predict", model, sentence, "--types", "A,B") == printed(
        "predict", model, sentence
    )
