"""Tokens that a dataset brings with it, and perhaps their tree and tags."""

import unicodedata
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from recli.shared.errors import InputError

BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_BLANK = "\u200b"  # a token of white space must keep its place, because spans and heads count it


class Tokens(NamedTuple):
    words: Sequence[str]
    heads: Sequence[int] | None = None  # from 1, and 0 for a root
    relations: Sequence[str] | None = None
    pos: Sequence[str] | None = None
    ner: Sequence[str] | None = None

    def starts(self) -> list[int]:
        """Where each word starts once they are joined by spaces, and where another would."""
        return list(accumulate((len(word) + 1 for word in self.words), initial=0))

    def checked(self) -> Tokens:
        for name, column in self._asdict().items():
            if column is not None and len(column) != len(self.words):
                raise InputError(
                    f"it has {len(self.words)} tokens and {len(column)} values for {name}. "
                    "Give one for each token, or leave the field out."
                )
        if self.heads is not None:
            _check_forest(self.heads)
        return self._replace(words=[plain_word(word) for word in self.words])


def plain_word(word: str) -> str:
    """Without the Penn Treebank's escapes, which no encoder knows."""
    word = unicodedata.normalize("NFC", word.strip()) or _BLANK
    return BRACKETS.get(word.upper(), word).replace("\\/", "/").replace("\\*", "*")


def _check_forest(heads: Sequence[int]) -> None:
    remedy = "Heads count tokens from 1, and a root has the head 0."
    for token, head in enumerate(heads, 1):
        if not 0 <= head <= len(heads):
            raise InputError(f"token {token} of {len(heads)} has the head {head}. {remedy}")
    rooted = {0}
    for token in range(1, len(heads) + 1):
        path = set()
        while token not in rooted:
            if token in path:
                raise InputError(f"the heads form a cycle through token {token}. {remedy}")
            path.add(token)
            token = heads[token - 1]
        rooted |= path
