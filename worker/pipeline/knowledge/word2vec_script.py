"""Runs under gensim's own interpreter, which has none of recli.

It reads pickles: a task, arrays of sentences, and None. It writes the wanted words' vectors.
"""

import os
import pickle
import sys
from collections.abc import Iterator

from gensim.models import Word2Vec


def sentences() -> Iterator[list[int]]:
    try:
        while (batch := pickle.load(sys.stdin.buffer)) is not None:
            yield from batch.tolist()
    except (EOFError, pickle.UnpicklingError):  # the job has ended
        os._exit(1)  # gensim reads in a thread, and would wait for it for ever


def main() -> None:
    settings, counts, total, wanted = pickle.load(sys.stdin.buffer)
    model = Word2Vec(**settings, epochs=1)
    model.build_vocab_from_freq(counts)
    model.train(sentences(), total_examples=total, epochs=1)
    vectors = model.wv.vectors[[model.wv.key_to_index[word] for word in wanted]]
    sys.stdout.buffer.write(vectors.data)


if __name__ == "__main__":
    main()
