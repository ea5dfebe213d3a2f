"""Any encoder reads the pieces of the natural sentence, and gives features of a usable scale."""

import numpy as np
import pytest
import torch
import transformers

from recli.shared.arrays import read_artifact
from recli.shared.datasets.example import Sentence
from recli.shared.downloads.parsers import ENGLISH, fetch_parser
from recli.worker.pipeline.encode.encoder import TransformerEncoder
from recli.worker.pipeline.parse.spacy_parser import SpacyParser
from tests.cases.support import demo_rows, printed, write
from tests.support.data import encoding_of
from tests.support.encoders import byte_level, sentence_piece, word_piece
from tests.support.processes import run
from tests.support.stages import results_of

TEXTS = [
    "The <e1>engine</e1>s can't burn <e2>oil</e2>-based fuel (5km, São Paulo's).",
    "<e1>Ada</e1> cannot leave <e2>London</e2>.",
]


@pytest.fixture(scope="module", params=[word_piece, byte_level, sentence_piece])
def folder(request, tmp_path_factory):
    torch.manual_seed(0)
    request.param(made := tmp_path_factory.mktemp("encoder"))
    return made


def test_the_pieces_are_those_of_the_natural_sentence(folder, site):
    sentences = [Sentence.from_marked(text) for text in TEXTS]
    parses = SpacyParser(fetch_parser(ENGLISH, site)).parse(sentences)
    encoded = TransformerEncoder(folder, encoding_of(folder, 1, 1), torch.device("cpu")).encode(
        parses.for_encoder()
    )
    tokenizer, model = (
        kind.from_pretrained(folder)
        for kind in (transformers.AutoTokenizer, transformers.AutoModel)
    )
    expected = []
    for sentence, words in zip(sentences, parses.sentences(), strict=True):
        pieces, at = tokenizer(sentence.text, return_offsets_mapping=True), 0
        with torch.no_grad():
            found = model(torch.tensor([pieces.input_ids]), output_hidden_states=True)
        for word in words:
            start = sentence.text.index(word, at)
            at = start + len(word)
            own = [n for n, (a, b) in enumerate(pieces.offset_mapping) if a < at and start < b]
            expected.append(found.hidden_states[1][0, own].mean(0).numpy())
    np.testing.assert_allclose(encoded.vectors[encoded.rows], expected, atol=1e-4)


def test_a_grid_trains_on_vectors_of_a_usable_scale_and_exports(folder, sqlite, site, tmp_path):
    dataset = write(tmp_path / "set.csv", demo_rows()[:80])
    results_of(sqlite, dataset=str(dataset), features=str(folder), set={"hidden": 8, "epochs": 2})
    (stored,) = site.home.glob("artifacts/*/encode-*")
    sizes = np.sqrt((read_artifact(stored).arrays["vectors"] ** 2).mean(1))
    assert sizes.min() > 0.05 and sizes.max() < 1.001
    run("export", "--out", tmp_path / "model")
    found = {
        row["id"]: row["confidence"] for row in printed("predict", tmp_path / "model", dataset)
    }
    for row in printed("sql", "SELECT * FROM predictions"):
        assert found[row["example_id"]] == pytest.approx(row["confidence"], abs=1e-5)
