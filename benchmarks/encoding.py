"""Encodes SemEval sentences with BERT, beside plain transformers with padded batches of 32.

    ./in-venv --dev python -m benchmarks.encoding

Both start from the same words, end with a vector for each, and have their model loaded.
"""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import click
import numpy as np
import torch
import transformers

from recli.cli.views.formats import print_rows
from recli.shared.datasets.dataset import load_dataset
from recli.shared.downloads.encoders import BERT, fetch_encoder
from recli.shared.downloads.parsers import ENGLISH, fetch_parser
from recli.shared.site import Site
from recli.shared.specs.pipeline import Encoding
from recli.worker.inputs.parses import Words
from recli.worker.pipeline.encode.encoder import TransformerEncoder
from recli.worker.pipeline.parse.spacy_parser import SpacyParser

_LAYERS, _BATCH = range(5, 13), 32

Sentences = Sequence[Words]
Encode = Callable[[Sentences], np.ndarray]


def recli_encoder(folder: Path) -> Encode:
    layers = _LAYERS[0], _LAYERS[-1]
    encoding = Encoding(encoder=BERT, layers=layers, pieces="sentence", scale="none")
    encoder = TransformerEncoder(folder, encoding, torch.device("cpu"))

    def encode(sentences: Sentences) -> np.ndarray:
        found = encoder.encode(sentences)
        return found.vectors[found.rows]

    return encode


def plain_encoder(folder: Path) -> Encode:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModel.from_pretrained(folder).eval()

    @torch.inference_mode()
    def encode(sentences: Sentences) -> np.ndarray:
        vectors = []
        for start in range(0, len(sentences), _BATCH):
            batch = sentences[start : start + _BATCH]
            pieces = tokenizer([s.text for s in batch], padding=True, return_tensors="pt")
            states = model(**pieces, output_hidden_states=True).hidden_states
            mean = torch.stack([states[layer] for layer in _LAYERS]).mean(0)
            for row, sentence in enumerate(batch):
                for first, end in sentence.places():
                    own = {pieces.char_to_token(row, at) for at in range(first, end)} - {None}
                    vectors.append(mean[row, sorted(own)].mean(0))
        return torch.stack(vectors).numpy()

    return encode


@click.command()
@click.option("--sentences", "count", default=512, help="One job's shard.")
@click.option("--threads", default=1)
def main(count: int, threads: int) -> None:
    torch.set_num_threads(threads)
    site = Site.from_environment()
    examples = load_dataset("semeval", 0, site).examples[:count]
    parser = SpacyParser(fetch_parser(ENGLISH, site))
    sentences = parser.parse([example.sentence for example in examples]).for_encoder()
    rows, vectors = [], []
    for name, make in (("recli", recli_encoder), ("transformers", plain_encoder)):
        encode = make(fetch_encoder(BERT, site))
        encode(sentences[:_BATCH])
        started = time.perf_counter()
        vectors.append(encode(sentences))
        seconds = time.perf_counter() - started
        rows.append([name, f"{seconds:.1f}", f"{count / seconds:.1f}"])
    print_rows(["", "seconds", "sentences a second"], rows)
    click.echo(f"The largest difference between their vectors: {np.ptp(vectors, axis=0).max():.1e}")


if __name__ == "__main__":
    main()
