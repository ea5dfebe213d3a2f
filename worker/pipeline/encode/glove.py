"""Static word vectors for tokens."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from recli.shared.errors import InputError
from recli.shared.word_vectors import VectorFile
from recli.worker.inputs.features import TokenVectors


class WordVectors:
    def __init__(self, path: Path, words: Sequence[str] | None = None) -> None:
        """Given `words`, it keeps only their vectors."""
        self._file = VectorFile.open(path)
        self._found = self._file.read(words and {*words, *map(str.lower, set(words))})
        if words and not self._found:
            raise InputError(f"{path} has no vector for any word of the dataset. Use another file.")

    def look_up(self, words: Sequence[str]) -> TokenVectors:
        """Each word's vector as written, else in lower case, else row 0, which is all zeros."""
        forms = {word: word if word in self._found else word.lower() for word in words}
        used = [form for form in dict.fromkeys(forms.values()) if form in self._found]
        row_of = {form: row for row, form in enumerate(used, 1)}
        vectors = [np.zeros(self._file.width, np.float32)]
        vectors += [self._file.vector(form, self._found[form]) for form in used]
        return TokenVectors(np.stack(vectors), np.array([row_of.get(forms[w], 0) for w in words]))
