import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, precision_score, recall_score

from recli.shared.datasets.answers import score_files
from recli.shared.errors import InputError
from recli.shared.metrics import score

labels = st.sampled_from(["a", "b", "c", "no"])


@given(st.lists(st.tuples(labels, labels), min_size=1, max_size=30))
def test_averages_equal_scikit_learns(pairs):
    gold, predicted = zip(*pairs, strict=True)
    ours = score(gold, predicted, "no").overall
    over = {"macro": sorted(set(gold)), "weighted": sorted(set(gold)), "micro": ["a", "b", "c"]}
    for part, scorer in {
        "f1": f1_score,
        "precision": precision_score,
        "recall": recall_score,
    }.items():
        for average, names in over.items():
            expected = scorer(gold, predicted, labels=names, average=average, zero_division=0)
            assert ours[f"{average}_{part}"] == pytest.approx(expected)


def test_the_official_score_merges_directions_but_counts_a_wrong_one_as_an_error():
    gold = ["A(e1,e2)", "A(e2,e1)", "A(e2,e1)", "B(e1,e2)", "Other"]
    predicted = ["A(e1,e2)", "A(e1,e2)", None, "B(e1,e2)", "B(e2,e1)"]
    assert score(gold, predicted, "Other").overall["official_f1"] == pytest.approx(
        (2 / 5 + 2 / 3) / 2
    )


@pytest.mark.parametrize(("case", "expected"), [(1, 64.09), (2, 6.35), (3, 11.11), (5, 44.44)])
def test_the_official_scorers_cases(semeval_folder, case, expected):
    cases = semeval_folder / "scorer-cases"
    files = cases / f"answer_key{case}.txt", cases / f"proposed_answer{case}.txt"
    scores = score_files(*files).scores
    assert round(100 * scores.overall["official_f1"], 2) == expected


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ("1\tOther\n1\tOther", "line 2: the id '1' is also on line 1"),
        ("1\tCause-Efect(e1,e2)", "line 1: 'Cause-Efect.* is not a SemEval label"),
        ("\n9\tOther", "line 2: the id '9' is not in"),
        ("1", "line 1: expected an id"),
        ("", "is empty"),
    ],
)
def test_bad_answers_are_refused_by_line(tmp_path, answers, message):
    (tmp_path / "key").write_text("1\tCause-Effect(e1,e2)\n2\tOther\n")
    (tmp_path / "answers").write_text(answers)
    with pytest.raises(InputError, match=message):
        score_files(tmp_path / "key", tmp_path / "answers")


def test_answers_saved_by_a_spreadsheet_score_the_same(tmp_path):
    (tmp_path / "key").write_text("1\tCause-Effect(e1,e2)\n2\tOther\n3\tOther\n")
    (tmp_path / "answers").write_text(
        'ID,Label\r\n1,"Cause-Effect(e1,e2)"\r\n,\r\n2,Other\r\n', "utf-16"
    )
    found = score_files(tmp_path / "key", tmp_path / "answers")
    assert (found.scores.overall["official_f1"], found.unanswered) == (1, 1)


def test_the_full_layout_is_a_key_and_one_without_directions_is_refused(tmp_path):
    (tmp_path / "answers").write_text("7\tCause-Effect(e1,e2)\n")
    full = '7\t"<e1>Rain</e1> brings <e2>mud</e2>."\r\nCause-Effect(e1,e2)\r\nComment: x\r\n\r\n'
    (tmp_path / "key").write_text(full)
    assert score_files(tmp_path / "key", tmp_path / "answers").scores.overall["official_f1"] == 1
    (tmp_path / "key").write_text("7\tCause-Effect\n")
    with pytest.raises(InputError, match="The key with directions"):
        score_files(tmp_path / "key", tmp_path / "answers")
