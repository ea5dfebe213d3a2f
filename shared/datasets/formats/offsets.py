"""The one check of offsets against the mentions that they stand for."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import regex

from recli.shared.datasets.example import Sentence, Span, check_length
from recli.shared.datasets.identity import identity_of
from recli.shared.datasets.tokens import Tokens, plain_word
from recli.shared.errors import InputError

# Scripts that put no spaces between words, so that it cannot be seen where one ends.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=SA}\p{Tibetan}]"
_WITHIN_WORD = regex.compile(rf"(?V1)(?<=[\w--_--{UNSPACED}])(?=[\w--_--{UNSPACED}])")
_HAS_UNSPACED = regex.compile(UNSPACED)


@dataclass(frozen=True, slots=True)
class Claim:
    """What a row says of one entity. With no `end`, the mention is exactly `name`."""

    role: str
    field: str  # that holds the offset
    start: int
    end: int | None
    name: str = ""  # beside an `end`, it may be another name for the entity


def cuts_word(text: str, span: Span) -> bool:
    return any(_WITHIN_WORD.match(text, at) for at in span)


def sentence_at(text: str, claims: Sequence[Claim]) -> Sentence:
    """For offsets that count characters, from 0 and with exclusive ends."""
    text, (subject, object) = spans_at(text, claims)
    return Sentence.from_spans(text, subject, object)


def spans_at(text: str, claims: Sequence[Claim]) -> tuple[str, list[Span]]:
    """The spans, and the text that they count in: as written, or else with composed accents."""
    check_length(text)
    for form in (text, _composed(text)):
        if len(spans := [s for claim in claims if (s := _exact(form, claim))]) == len(claims):
            return form, spans
    convention = next((name for name, cut in _IN_TEXT.items() if _fits(text, claims, cut)), "")
    for claim in claims:
        if _exact(text, claim):
            continue
        if claim.end is None:
            problem = f"{claim.field} is {claim.start}, but {claim.name!r} does not start there"
            raise _refusal(problem, convention, "characters")
        if not 0 <= claim.start < claim.end <= len(text):
            problem = f"{claim.field}, {claim.start} to {claim.end}, lies outside the text"
            raise _refusal(problem, convention, "characters")
        shown = text[claim.start : claim.end]
        if _contradicts(shown, claim) and (convention or _is_cut(text, claim, claim.end)):
            raise _refusal(_gives(claim, shown), convention, "characters")
    return text, [_exact(text, claim) or (claim.start, claim.end or 0) for claim in claims]


def sentence_at_tokens(tokens: Tokens, claims: Sequence[Claim]) -> Sentence:
    """For offsets that count tokens, from 0 and with exclusive ends."""
    tokens = tokens.checked()
    claims = [replace(c, name=" ".join(map(plain_word, c.name.split()))) for c in claims]
    for claim in claims:
        shown = " ".join(tokens.words[claim.start : claim.end])
        if _contradicts(shown, claim):  # whole tokens stand, unless another counting explains them
            for convention, cut in _IN_TOKENS.items():
                if all(not _contradicts(cut(tokens.words, c.start, c.end or 0), c) for c in claims):
                    raise _refusal(_gives(claim, shown), convention, "tokens")
    subject, object = ((claim.start, claim.end or 0) for claim in claims)
    return Sentence.from_tokens(tokens, subject, object)


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _exact(text: str, claim: Claim) -> Span | None:
    """Where the claim gives its own name, with accents in either form."""
    start = claim.start
    if not claim.name or start < 0:
        return None
    if claim.end is not None:
        is_name = _composed(text[start : claim.end].strip()) == _composed(claim.name.strip())
        return (start, claim.end) if is_name and claim.end <= len(text) else None
    for name in (claim.name, claim.name.strip()):
        for form in (name, _composed(name), unicodedata.normalize("NFD", name)):
            if text.startswith(form, start):
                return start, start + len(form)
    return None


def _contradicts(shown: str, claim: Claim) -> bool:
    return bool(claim.name) and identity_of(shown) != identity_of(claim.name)


def _is_cut(text: str, claim: Claim, end: int) -> bool:
    shown = text[claim.start : end]
    start = claim.start + len(shown) - len(shown.lstrip())
    if cuts_word(text, (start, start + len(shown.strip()))) or not identity_of(shown):
        return True
    # Without spaces to go by: the name stands right there, and the span only overlaps it.
    near = text[max(claim.start - len(claim.name) + 1, 0) : end + len(claim.name) - 1]
    return bool(_HAS_UNSPACED.search(shown)) and claim.name in near and claim.name not in shown


def _gives(claim: Claim, shown: str) -> str:
    return f"{claim.field} gives {shown!r}, but the {claim.role} is {claim.name!r}"


def _refusal(problem: str, convention: str, unit: str) -> InputError:
    fit = f" The offsets would fit if they {convention}." if convention else ""
    return InputError(f"{problem}.{fit} Count {unit} from 0, with an end after the last one.")


_Cut = Callable[[str, int, int], str]


def _fits(text: str, claims: Sequence[Claim], cut: _Cut) -> bool:
    def gives_name(claim: Claim) -> bool:
        name = _composed(claim.name.strip()).casefold()
        shown = _composed(cut(text, claim.start, claim.end or 4 * len(text))).casefold()
        return shown.startswith(name) if claim.end is None else shown == name

    named = [claim for claim in claims if claim.name.strip()]
    return bool(named) and all(map(gives_name, named))


def _in_units(codec: str, size: int) -> _Cut:
    def cut(text: str, start: int, end: int) -> str:
        return text.encode(codec, "replace")[size * start : size * end].decode(codec, "replace")

    return cut


_IN_TEXT: dict[str, _Cut] = {
    "had inclusive ends": lambda text, a, b: text[a : b + 1],
    "counted from 1": lambda text, a, b: text[a - 1 : b - 1],
    "counted from 1, with inclusive ends": lambda text, a, b: text[a - 1 : b],
    "counted UTF-16 code units, as JavaScript and Java do": _in_units("utf-16-le", 2),
    "counted bytes of UTF-8": _in_units("utf-8", 1),
    "counted each line end as one character": lambda text, a, b: text.replace("\r\n", "\n")[a:b],
    "counted each line end as two characters": lambda text, a, b: text.replace("\n", "\r\n")[a:b],
    "counted decomposed accents": lambda text, a, b: unicodedata.normalize("NFD", text)[a:b],
    "left out the text's leading spaces": lambda text, a, b: text.lstrip()[a:b],
    "counted tokens": lambda text, a, b: " ".join(text.split()[a:b]),
    "counted tokens, with inclusive ends": lambda text, a, b: " ".join(text.split()[a : b + 1]),
    "counted words and punctuation marks": lambda text, a, b: " ".join(
        re.findall(r"\w+|\S", text)[a:b]
    ),
}
_IN_TOKENS: dict[str, Callable[[Sequence[str], int, int], str]] = {
    "had inclusive ends": lambda words, a, b: " ".join(words[a : b + 1]),
    "counted from 1": lambda words, a, b: " ".join(words[a - 1 : b - 1]),
    "counted from 1, with inclusive ends": lambda words, a, b: " ".join(words[a - 1 : b]),
    "counted characters": lambda words, a, b: " ".join(words)[a:b],
}
