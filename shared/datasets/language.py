"""Which language a dataset is in, judged on a sample that is spread over it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import regex

from recli.shared.datasets.example import Example
from recli.shared.errors import InputError

MULTILINGUAL_ENCODER = "google-bert/bert-base-multilingual-cased"
_SAMPLE, _AT_ONCE = 300, 10  # one sentence says too little, so several are judged together
_SHORTEST, _SUREST, _RULED_OUT = 30, 0.9, 0.001
_FOREIGN_SHARE = 0.3
_TELLING = 300  # characters
_ENGLISH_WORDS = {"the", "and", "with", "that", "from"}
# py3langid's names for what one spaCy pipeline reads, or for what it takes that language to be.
_SAME = {"pcm": "en", "wuu": "zh", "yue": "zh", "no": "nb", "nn": "nb", "bs": "hr", "sr": "hr"}
_WITH_PARSER = "ca da de el en es fi fr hr it ja ko lt mk nb nl pl pt ro ru sl sv uk zh"


def sample_of(examples: Sequence[Example]) -> list[str]:
    return [example.sentence.text for example in examples[:: max(len(examples) // _SAMPLE, 1)]]


@dataclass(frozen=True)
class Foreign:
    language: str
    share: float

    def __str__(self) -> str:
        return f"{self.share:.0%} of the sentences seem to be in the language '{self.language}'"

    @property
    def parser(self) -> str | None:
        genre = "web" if self.language in ("en", "zh") else "news"
        has_one = self.language in _WITH_PARSER.split()
        return f"{self.language}_core_{genre}_sm" if has_one else None


def foreign_to(language: str, texts: Sequence[str]) -> Foreign | None:
    """What the texts are in, if many are surely not in `language`."""
    english = sum(map(_is_plainly_english, texts)) if language == "en" else 0
    if english >= (1 - _FOREIGN_SHARE) * len(texts):
        return None  # which spares loading the identifier
    if language not in _chances("a"):
        return None
    ordered = sorted(texts, key=lambda text: _identifier().classify(text)[0])
    foreign: list[str] = []
    for start in range(0, len(ordered), _AT_ONCE):
        words = _distinct_words(some := ordered[start : start + _AT_ONCE])
        chances = _chances(words)
        # A short text in another script is sign enough.
        is_sure = 2 * len(regex.findall(r"\p{Latin}", words)) < len(words.replace(" ", "")) or (
            len(words) >= _SHORTEST and max(chances.values()) > _SUREST
        )
        foreign += some if is_sure and chances[language] < _RULED_OUT else []
    if len(foreign) <= _FOREIGN_SHARE * len(texts):
        return None
    chances = _chances(_distinct_words(foreign))
    return Foreign(max(chances, key=chances.__getitem__), len(foreign) / len(texts))


def check_language(
    texts: Sequence[str], language: str, reader: str, suggests_parser: bool = False
) -> None:
    if foreign := foreign_to(language, texts):
        remedy = "Train a model for that language"
        if suggests_parser:
            remedy = (
                f"Add --parser {foreign.parser or 'with the folder of a spaCy pipeline for it'}"
            )
        raise InputError(
            f"{foreign}, and {reader} is for '{language}'. {remedy}, or insist with --any-language."
        )


def language_of(text: str) -> str:
    """A guess for one text. A short one in plain letters counts as English."""
    if (text.isascii() and len(text) < _TELLING) or len(_ENGLISH_WORDS & {*text.split()}) > 1:
        return "en"
    name = _identifier().classify(text)[0]
    return _SAME.get(name, name)


def _is_plainly_english(text: str) -> bool:
    return text.isascii() and not _ENGLISH_WORDS.isdisjoint(text.split())


def _distinct_words(texts: Sequence[str]) -> str:
    """A name or a phrase that repeats would count as more evidence than it is."""
    return " ".join(dict.fromkeys(regex.findall(r"[\p{L}\p{M}]+", " ".join(texts))))


def _chances(text: str) -> dict[str, float]:
    chances: dict[str, float] = {}
    for name, chance in _identifier().rank(text):
        if name != "zxx":  # no language at all
            chances[_SAME.get(name, name)] = chances.get(_SAME.get(name, name), 0) + chance
    return chances


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
