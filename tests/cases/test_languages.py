import base64
import importlib.metadata
import itertools
import re
import shutil

import numpy as np
import pytest
from matplotlib import font_manager, image

from recli.shared.downloads.parsers import ENGLISH, fetch_parser
from recli.shared.site import Site
from recli.shared.store.schema import open_database
from tests.cases.support import GLOVE, QUICK, checked, refusal, suggested, write
from tests.support.data import SMALL_BERT
from tests.support.processes import run
from tests.support.stages import results_of

PEOPLE = ["鲁迅", "老舍", "巴金", "茅盾", "冰心", "曹禺"]
TEXTS = {
    "zh": (
        PEOPLE,
        ["绍兴", "北京", "成都"],
        ["{}出生于{}。", "据许多朋友后来回忆，{}在那年春天第一次来到{}并且住了很久。"],  # noqa: RUF001
    ),
    "ru": (
        ["Пушкин", "Гоголь", "Чехов"],
        ["Москве", "Туле", "Риме"],
        ["{} жил в {}.", "{} был в {}."],
    ),
    "de": (
        ["Anna", "Jonas", "Lena"],
        ["Bonn", "Kiel", "Ulm"],
        ["{} zog nach {}, als die Schule zu Ende war.", "{} wurde im Frühling in {} geboren."],
    ),
}


def dataset_in(language, folder):
    people, places, phrases = TEXTS[language]
    rows = [
        {"text": phrase.format(f"<e1>{person}</e1>", f"<e2>{place}</e2>"), "label": phrase[2:4]}
        for person, place, phrase in itertools.product(people, places, phrases)
    ]
    return write(folder / f"{language}.csv", rows)


@pytest.mark.parametrize("language", TEXTS)
@pytest.mark.parametrize("features", ["glove", "bert"])
def test_another_language_is_refused_with_the_models_to_use(tmp_path, language, features):
    grid = ["submit-grid", "--dataset", dataset_in(language, tmp_path), "--graphs", "syn"]
    message = refusal(*grid, "--features", features, "--dry-run")
    assert f"--parser {language}_core_" in message and "--features google-bert/" in message
    assert "Warning" in run(*grid, "--features", features, "--any-language", "--dry-run").stderr
    remedy = suggested(message, "--parser", "--features")
    assert "Warning" not in run(*grid, *remedy, "--dry-run").stderr
    assert any("--parser" in note for note in checked(grid[2])["notes"])


@pytest.mark.parametrize("language", ["zh", "ru"])
def test_an_english_encoder_is_refused_by_its_pieces(tmp_path, language):
    parser = f"{language}_core_{'web' if language == 'zh' else 'news'}_sm"
    grid = ["--dataset", dataset_in(language, tmp_path), "--graphs", "syn", "--parser", parser]
    assert SMALL_BERT in refusal("submit-grid", *grid, "--features", SMALL_BERT, "--dry-run")


def test_a_pipelines_own_requirements_are_named_before_anything_is_queued(tmp_path, monkeypatch):
    assert "Ready" in run("fetch", "--parser", "zh_core_web_sm", "--features", "").stderr
    real = importlib.metadata.version
    monkeypatch.setattr(
        "importlib.metadata.version", lambda name: "0.0.33" if "pkuseg" in name else real(name)
    )
    grid = ["submit-grid", "--dataset", dataset_in("zh", tmp_path), *GLOVE, "--dry-run"]
    for command in (grid, ["fetch", "--features", ""]):
        message = refusal(*command, "--parser", "zh_core_web_sm")
        assert re.search(r"pip install 'spacy-pkuseg\S*>=1", message)


def test_fetch_says_ready_only_if_the_parser_loads(tmp_path, site):
    folder = shutil.copytree(fetch_parser(ENGLISH, site), tmp_path / "parser")
    shutil.rmtree(folder / "parser")
    assert "does not load" in refusal("fetch", "--parser", folder, "--features", "")


def test_a_report_on_chinese_counts_tokens(sqlite, tmp_path, monkeypatch):
    words = [*PEOPLE, "。"]
    (vectors := tmp_path / "zh.txt").write_text(
        "".join(f"{w} {n} 1\n" for n, w in enumerate(words)), "utf-8"
    )
    monkeypatch.setenv("RECLI_GLOVE_PATH", str(vectors))
    database = open_database(Site.from_environment())
    results_of(
        database, dataset=str(dataset_in("zh", tmp_path)), parser="zh_core_web_sm", set=QUICK
    )
    run("cache", "prune")
    run("report", "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    chart = base64.b64decode(
        re.search(r'base64,([^"]*)" alt="Test scores by length', page)[1]
    ).decode()
    lengths = [int(n) for n in re.findall(r">(\d+)(?:-\d+)?</text>", chart)]
    assert "tokens in the sentence" in chart and min(lengths) < 7 < 15 < max(lengths)


def test_a_picture_uses_a_font_that_has_its_glyphs_or_names_the_lack(tmp_path, monkeypatch):
    def draw(word):
        done = run(
            "graph",
            f"<e1>{word}</e1> met <e2>Bo</e2>",
            "--graph",
            "chain",
            "--out",
            tmp_path / "x.png",
        )
        return image.imread(tmp_path / "x.png"), done.stderr

    fonts = font_manager.findSystemFonts()
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    assert "鲁 (U+9C81)" in draw("鲁迅")[1]
    monkeypatch.undo()
    monkeypatch.setenv("RECLI_HOME", str(tmp_path / "home"))
    if not any(_has(font, "鲁") for font in fonts):
        pytest.skip("needs a font for Chinese")
    (one, said), (other, _) = draw("鲁迅"), draw("老舍")
    assert not said and not np.array_equal(one, other)  # boxes would all look alike


def _has(font, sign):
    try:
        return bool(font_manager.get_font(font).get_char_index(ord(sign)))
    except RuntimeError:
        return False


def test_settings_that_only_changed_together_get_no_shares(sqlite, tmp_path):
    results_of(sqlite, graphs="none,chain", trials=3, set={"epochs": 2, "hidden": 8})
    run("report", "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "dropout and lr did not change apart" in page and "importance of each" not in page
