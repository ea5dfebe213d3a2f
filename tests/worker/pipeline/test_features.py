import gzip

import numpy as np
import pytest
import torch
import transformers

from recli.shared.downloads.encoders import fetch_encoder, resolve_encoder
from recli.shared.errors import InputError
from recli.shared.site import Site
from recli.worker.pipeline.encode.encoder import TransformerEncoder
from recli.worker.pipeline.encode.glove import WordVectors
from recli.worker.pipeline.parse.spacing import spaced
from tests.support.data import SMALL_BERT, encoding_of

WORDS = ["Ada", "disassembles", "Kraków", "quietly", "."]


@pytest.fixture(scope="module")
def folder():
    site = Site.from_environment()
    return fetch_encoder(resolve_encoder(SMALL_BERT, site), site)


def encode(folder, sentences, layers=(3, 4, 5, 6)):
    encoded = TransformerEncoder(
        folder, encoding_of(folder, layers[0], layers[-1]), torch.device("cpu")
    ).encode([spaced(words) for words in sentences])
    return encoded.vectors[encoded.rows]


def plain(folder, words, layers=(3, 4, 5, 6)):
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(
        " ".join(words), return_tensors="pt"
    )
    with torch.no_grad():
        states = transformers.AutoModel.from_pretrained(folder)(**inputs, output_hidden_states=True)
    pieces = torch.stack([states.hidden_states[layer][0] for layer in layers]).mean(0).numpy()
    owners = np.array(inputs.word_ids())
    return np.stack([pieces[owners == word].mean(0) for word in range(len(words))])


def test_a_token_is_the_mean_of_its_pieces_whatever_else_is_in_the_batch(folder):
    vectors = encode(folder, [["one"] * 20, WORDS, ["two"], WORDS])
    np.testing.assert_allclose(vectors[20:25], plain(folder, WORDS), atol=1e-4)
    np.testing.assert_array_equal(vectors[20:25], vectors[26:])


def test_a_word_without_pieces_takes_the_next_and_shifts_nothing(folder):
    vectors = encode(folder, [["Ada", "\u200b", "left"]])
    np.testing.assert_allclose(vectors, plain(folder, ["Ada", "left"])[[0, 1, 1]], atol=1e-4)


def test_every_token_of_a_long_sentence_gets_its_own_vector(folder):
    kinds = ["cat", "river", "blue", "seven", "walking", "paris", "oil"]
    chosen = np.random.default_rng(0).integers(len(kinds), size=1500)
    vectors = encode(folder, [[kinds[number] for number in chosen]], layers=[1])
    nearest = (vectors @ plain(folder, kinds, layers=[1]).T).argmax(1)
    assert (nearest == chosen).all() and len(np.unique(vectors, axis=0)) == 1500


GLOVE = "the 1 2\nParis 3 4\nparis 5 6\n. . . 7 8\n. 9 9\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", GLOVE.encode()),
        ("windows.txt", GLOVE.replace("\n", " \r\n").encode("utf-8-sig")),
        ("word2vec.gz", gzip.compress(f"5 2\n{GLOVE}".encode(), mtime=0)),
    ],
)
def test_words_are_found_as_written_then_in_lower_case_and_else_are_zeros(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    found = look_up(["The", "Paris", "PARIS", "zzz", "."], tmp_path / name)
    assert found.vectors[found.rows].tolist() == [[1, 2], [3, 4], [5, 6], [0, 0], [9, 9]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("short.txt", b"a 1 2\nthe 1\n", "line 2"),
        ("cut.gz", gzip.compress(GLOVE.encode(), mtime=0)[:-12], "cut short"),
        ("other.txt", b"der 1 2\n", "no vector for any word"),
    ],
)
def test_bad_vectors_are_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        look_up(["the"], tmp_path / name)


def look_up(words, path):
    return WordVectors(path, words).look_up(words)
