"""Small inputs that many tests share."""

import re

import numpy as np

from recli.shared.datasets.dataset import BUILT_IN, DEMO_FACTS
from recli.shared.downloads.encoders import Encoder
from recli.shared.specs.pipeline import Encoding

DEMO = DEMO_FACTS.with_name("demo.csv")
SMALL_BERT = "sentence-transformers/all-MiniLM-L6-v2"


def write_word_vectors(path, width=32):
    """Random vectors for the demo's words, in GloVe's layout."""
    text = " ".join(example.sentence.text for example in BUILT_IN["demo"](None))
    words = sorted(set(re.findall(r"\w+|[.,]", text.lower())))
    vectors = np.random.default_rng(0).normal(0, 0.5, (len(words), width)).round(3)
    lines = (" ".join([word, *map(str, row)]) for word, row in zip(words, vectors, strict=True))
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


def encoding_of(folder, first, last):
    """Unscaled, so that it can be compared with what transformers gives."""
    own = {"pieces": "sentence", "scale": "none"}
    return Encoding(encoder=Encoder(str(folder), ""), layers=(first, last), **own)
