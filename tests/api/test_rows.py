"""The same rows are the same dataset, however they arrive."""

import csv

import datasets
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recli
from recli.shared.datasets.dataset import load_dataset
from recli.shared.specs.grid import reading_spec
from tests.support.data import DEMO


def loaded(source, **reading):
    return load_dataset(source, 0, None, reading_spec(reading).reading)


def test_a_file_a_frame_dicts_and_a_hugging_face_dataset_have_one_hash():
    frame = pd.read_csv(DEMO)
    numbered = datasets.Dataset.from_pandas(frame).class_encode_column("label")
    assert isinstance(numbered[0]["label"], int)
    forms = [frame, frame.convert_dtypes(), frame.to_dict("records"), numbered]
    forms += [iter(frame.to_dict("records")), frame.astype({"label": "category"})]
    assert {loaded(form).hash for form in forms} == {loaded(str(DEMO)).hash}


def test_rows_by_split_equal_a_folder(tmp_path):
    frame = pd.read_csv(DEMO)
    parts = {"test": frame[:99], "train": frame[99:500], "validation": frame[500:]}
    for split, part in parts.items():
        part.to_csv(tmp_path / f"{split}.csv", index=False)
    hub = {
        split: datasets.Dataset.from_list(own.to_dict("records")) for split, own in parts.items()
    }
    assert (
        loaded(parts).hash == loaded(datasets.DatasetDict(hub)).hash == loaded(str(tmp_path)).hash
    )


words = st.text('aé字,;"$ ', min_size=1, max_size=6).filter(str.strip)


@settings(max_examples=25)
@given(st.lists(st.tuples(words, st.sampled_from(["7", "12", ""])), min_size=12, max_size=20))
def test_a_frame_equals_the_file_that_pandas_read_it_from(tmp_path_factory, cells):
    """Numbers with gaps become floats in a frame."""
    path = tmp_path_factory.mktemp("rows") / "rows.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = [[f"<e1>a{n}</e1> {w} <e2>b</e2>", n % 2, own] for n, (w, own) in enumerate(cells)]
        csv.writer(file).writerows([["text", "label", "subject_id"], *rows])
    assert loaded(pd.read_csv(path)).hash == loaded(str(path)).hash


def test_a_bad_row_is_named_or_counted():
    frame = pd.read_csv(DEMO)
    frame.loc[4, "label"] = None
    with pytest.raises(recli.InputError, match="the data, row 5: the label is missing"):
        loaded(frame)
    assert loaded(frame, skip_bad_rows=True).skipped == {"unsplit": 1}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (7, "cannot be read from int"),
        ([("text", "label")], "cannot be read from tuple"),
        ({"text": ["a"], "label": ["b"]}, "cannot be read from dict"),
        ([], "is empty"),
        (pd.DataFrame([["a", "b"]], columns=["text", "text"]), "two columns"),
        ({"dev": [], "val": []}, "same split"),
    ],
)
def test_what_is_not_rows_is_refused(rows, message):
    with pytest.raises(recli.InputError, match=message):
        recli.Project().submit_grid(rows)
