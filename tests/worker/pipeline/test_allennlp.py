"""Real AllenNLP, with a tiny archive that it trains here. Opt in with --allennlp."""

import json
import subprocess
from pathlib import Path

import pytest

from recli.shared.downloads.allennlp import allennlp_python
from recli.shared.downloads.encoders import fetch_encoder, resolve_encoder
from tests.support.processes import recli

TINY_BERT = "google/bert_uncased_L-2_H-128_A-2"


def test_a_grid_takes_its_roles_from_allennlp(request, site, tmp_path):
    if not request.config.getoption("--allennlp"):
        pytest.skip("builds a 2.5 GB environment; opt in with --allennlp")
    bert = fetch_encoder(resolve_encoder(TINY_BERT, site), site)
    script = Path(__file__).parents[2] / "support" / "allennlp_tiny.py"
    subprocess.run(
        [allennlp_python(site), "-I", script, bert, TINY_BERT, tmp_path / "tiny"], check=True
    )
    options = ["--srl", "allennlp", "--srl-archive", tmp_path / "tiny" / "model.tar.gz"]
    assert "AllenNLP" in recli("fetch", "--features", "glove", *options).stderr

    printed = recli(
        "graph", "<e1>Bo</e1> met <e2>Ann</e2>.", "--graph", "sem", "--format", "json", *options
    )
    edges = [(e["source_word"], e["type"], e["target_word"]) for e in json.loads(printed.stdout)]
    assert edges == [("met", "ARG0", "Bo"), ("met", "ARG1", "Ann")]

    names = ["Ann", "Bo", "Cy", "Dee"]
    lines = [
        f"<e1>{a}</e1> {v} <e2>{b}</e2>.,{v}" for a in names for b in names for v in ("saw", "met")
    ]
    lines += ["<e1>Ann</e1> <e2>Lee</e2>,met", f"<e1>Ann</e1> saw <e2>Bo</e2>{' again' * 600},saw"]
    (tmp_path / "set.csv").write_text("\n".join(["text,label", *lines]))
    grid = [
        "--dataset",
        tmp_path / "set.csv",
        "--graphs",
        "sem",
        "--features",
        "glove",
        "--trials",
        "0",
    ]
    assert "sem is from AllenNLP with model.tar.gz" in recli("submit-grid", *grid, *options).stdout
    (cell,) = json.loads(recli("results", "--format", "json").stdout)
    assert (cell["seeds"], cell["graph_report"]["no_parse"]) == (3, {"sem": 1})
    assert cell["graph_report"]["no_edges"] >= 2 and cell["graph_report"]["listed_edges"] >= 48
