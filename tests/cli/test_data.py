"""What a user is told about a dataset before any training."""

import json

import pytest

from recli.shared.datasets.example import Sentence
from recli.shared.downloads.parsers import ENGLISH, fetch_parser, resolve_parser
from recli.shared.errors import InputError
from recli.worker.pipeline.parse.spacy_parser import SpacyParser
from tests.support.grids import plan
from tests.support.processes import recli

ODD = """Satz;label;split
{Ada} met (Bo).;met;train
{Ada} met (Bo) .;met;train
{Ada} met (Bo).;saw;train
{Bo} saw (Cy).;saw;dev
(Ada) met {Bo}.;knew;test
"""
OPTIONS = ["--column", "text=satz", "--markers", "{,},(,)"]


def test_check_reports_each_oddity_with_its_place_and_submit_warns_of_the_same(tmp_path):
    (path := tmp_path / "set.csv").write_text(ODD)
    found = json.loads(recli("data", "check", path, *OPTIONS, "--format", "json").stdout)
    assert (found["examples"], found["labels"]) == (5, {"knew": 1, "met": 2, "saw": 2})

    def lines(rows):
        return [int(row["where"].split()[1]) for row in rows]

    assert [lines(group) for group in found["duplicates"]] == [[2, 3]]
    assert [lines(group) for group in found["conflicting_labels"]] == [[2, 4]]
    assert lines(found["shared_sentences"]["test with train"]) == [6]
    assert found["labels_not_in_train"] == ["knew"]

    warnings = [
        line
        for line in recli("data", "check", path, *OPTIONS).stdout.splitlines()
        if "Warning" in line
    ]
    grid = ["--dataset", path, "--graphs", "syn", "--features", "glove", "--dry-run"]
    assert len(warnings) == 6 and set(warnings) < set(
        recli("submit-grid", *grid, *OPTIONS).stderr.splitlines()
    )


def test_another_language_gets_its_own_parser(site):
    folder = fetch_parser(resolve_parser("de_core_news_sm"), site)
    sentence = Sentence.from_marked("<e1>Anna</e1> gründete <e2>die Firma</e2>.")
    assert SpacyParser(folder).parse([sentence]).relations[:4] == ["sb", "ROOT", "nk", "oa"]
    by_folder = resolve_parser(str(folder))
    assert (by_folder.language, fetch_parser(by_folder, site)) == ("de", folder.resolve())
    assert len({plan(parser=name).key for name in (None, "de_core_news_sm", str(folder))}) == 3
    assert plan(parser=ENGLISH.source).key == plan().key
    for name, message in (
        ("xx_ent_wiki_sm", "with a dependency parser"),
        (folder.parent.parent, "meta.json"),
    ):
        with pytest.raises(InputError, match=message):
            resolve_parser(str(name))
