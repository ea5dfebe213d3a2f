import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from benchmarks import folds
from benchmarks.comparison import share_with_a_claim
from recli.orchestrator.analysis.comparison import compare
from recli.orchestrator.analysis.intervals import Scored, margin
from recli.orchestrator.analysis.resampling import Resampler
from recli.orchestrator.queue.lookup import find_job
from recli.orchestrator.queue.runs import RunWriter, SplitResult
from recli.shared.errors import InputError
from recli.shared.metrics import score
from recli.shared.registry import METRICS
from tests.support.grids import claim, open_run, plan, prepare, queued, recipe_of, submit
from tests.support.processes import recli, run

labels = st.sampled_from(["Other", "A(e1,e2)", "A(e2,e1)", "B(e1,e2)", "C(e1,e2)"])


@pytest.mark.parametrize("metric", METRICS)
@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 5), labels, labels), min_size=1, max_size=14))
def test_a_resample_scores_as_its_sentences_written_out(metric, rows):
    sentences, gold, predicted = zip(*rows, strict=True)
    resampler = Resampler(sentences, gold, metric, "Other")
    scores = resampler.scores(predicted)
    for number, draws in enumerate(resampler._draws.T[:5]):
        times = dict(zip(dict.fromkeys(sentences), draws.astype(int), strict=True))
        _, truth, answers = zip(*(row for row in rows for _ in range(times[row[0]])), strict=True)
        assert scores[number] == pytest.approx(score(truth, answers, "Other").overall[metric])


def test_without_test_noise_the_interval_is_welchs():
    one, other = np.array([0.8, 0.83, 0.81]), np.array([0.7, 0.71, 0.78, 0.74])
    low, high = stats.ttest_ind(one, other, equal_var=False).confidence_interval(1 - 0.05 / 4)
    still = np.zeros(9)
    assert margin(Scored(one, still), Scored(other, still), 4) == pytest.approx((high - low) / 2)
    assert margin(Scored(one[:1], still), Scored(other, still), 4) is None


def test_repeating_a_sentences_rows_makes_its_noise_no_smaller():
    gold, predicted = ["a", "b"] * 50, ["a", "b", "a", "a"] * 25
    once, often = (
        Resampler([*range(100)] * n, gold * n, "accuracy", None).scores(predicted * n)
        for n in (1, 9)
    )
    assert often == pytest.approx(once)


def test_it_rarely_claims_a_difference_among_equals_and_finds_a_real_one():
    assert share_with_a_claim(cells=4, gap=0, grids=40) <= 0.05
    assert share_with_a_claim(cells=2, gap=0.04, grids=30) >= 0.8


def finish(database, dev_and_errors, **flags):
    """Each graph's runs get that dev score, and that many test examples wrong, plus their seed."""
    grid = submit(database, graphs=",".join(dev_and_errors), **flags)
    test = [e for e in plan(**flags).dataset.examples if e.split == "test"]
    prepare(database)
    while queued(database):
        lease = claim(database)
        open_run(database, lease)
        dev, errors = dev_and_errors[
            find_job(database, recipe_of(database, lease).graph).spec.graph
        ]
        answers = ["?" if n < errors + lease.spec.seed else e.label for n, e in enumerate(test)]
        rows = [
            {"example_id": e.id, "gold": e.label, "predicted": answer, "confidence": 1}
            for e, answer in zip(test, answers, strict=True)
        ]
        scores = score([e.label for e in test], answers, "no_relation")
        values = {"dev_score": dev, "test_score": scores.overall["micro_f1"]}
        RunWriter(database, lease).finish("complete", {"test": SplitResult(scores, rows)}, **values)
    return grid


def test_dev_names_the_winner_and_test_judges_the_others(database):
    one = finish(database, {"syn": (0.9, 30), "chain": (0.8, 29), "none": (0.5, 80)}, name="one")
    two = finish(database, {"syn": (0.9, 30), "fully": (0.7, 0)}, name="two")
    assert [(c.cell, c.verdict) for c in compare(database, [one, two], None).cells] == [
        ("one: syn glove", "reference"),
        ("one: chain glove", "indistinguishable"),
        ("two: fully glove", "better"),
        ("one: none glove", "worse"),
    ]
    shown = " ".join(recli("compare", "one").stdout.split())
    assert (
        "winner on dev is GloVe, syntax" in shown and "apart from it: GloVe, word order." in shown
    )
    rows = json.loads(recli("compare", "one", "--against", "None", "--format", "json").stdout)
    assert [row["verdict"] for row in rows] == ["better", "better", "reference"]

    resplit = finish(database, {"syn": (0.9, 3), "none": (0.5, 80)}, split_seed=1, seeds=1)
    assert compare(database, [resplit], None).cells[1].verdict == "unknown"
    with pytest.raises(InputError, match="different test examples"):
        compare(database, [one, resplit], None)
    with pytest.raises(InputError, match="Unknown cell 'glove'"):
        compare(database, [one], "glove")


def test_with_folds_it_rarely_claims_a_difference_and_finds_a_gap_of_012():
    assert folds.share_with_a_claim(folds.equal_cells(2), common=0, grids=40) <= 0.05
    assert folds.share_with_a_claim([2.3, 1.8], common=0.5, grids=20) >= 0.8


def test_the_conclusion_says_when_no_graph_beats_none(sqlite):
    finish(sqlite, {"syn": (0.9, 29), "none": (0.5, 30)}, name="alike")
    finish(sqlite, {"chain": (0.9, 0), "none": (0.5, 30)}, name="apart")
    assert "No graph beats having none" in run("compare", "alike").stdout
    assert "No graph beats" not in run("compare", "apart").stdout
