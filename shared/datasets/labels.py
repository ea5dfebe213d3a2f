"""How labels are spelt, which one means "no relation", and which score suits them."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from recli.shared.errors import InputError, unknown
from recli.shared.metrics import is_semeval_scheme, title_of

# As `spelling_of` gives them, without slashes. Of several, the first is the negative class.
_NEGATIVE = (
    *("norelation", "other", "na", "none", "norel", "unrelated", "notrelated", "o"),
    *("norelations", "norelationship", "nonrelation", "nonrelated", "notarelation"),
    *("noneoftheabove", "nota", "notapplicable", "nil", "others", "无关系", "нетсвязи"),
)
_PERHAPS_NEGATIVE = ("unknown", "negative", "false", "0", "neg", "no", "null", "unk", "-1")


def tidy_label(written: str) -> str:
    return unicodedata.normalize("NFC", " ".join(written.split()))


def spelling_of(label: str) -> str:
    """Equal for labels that may be one: in another case, with other separators, or 1 and 1.0."""
    folded = unicodedata.normalize("NFKC", label).casefold()
    if whole := re.fullmatch(r"(?:\+|(-))?0*(\d+)(?:[.,]0+)?", folded):
        return (whole[1] or "") + whole[2]
    joined = re.sub(r"(?<=[^\W_])[\s_\u2010-\u2015-]+(?=[^\W_])", "_", folded)
    return re.sub(r"(?<=\D)_(?=.)|(?<=.)_(?=\D)", "", joined)


def spelling_problems(places: Mapping[str, str]) -> list[str]:
    """Given where each label is first used."""
    spellings, problems = dict[str, str](), []
    for label, place in places.items():
        if (first := spellings.setdefault(spelling_of(label), label)) != label:
            where, _, file = place.rpartition(" of ")
            problems.append(
                f"{file}{where and ', '}{where}: the label {label!r} is written {first!r} on "
                f"{places[first]}. Spell them alike, or give them names that "
                "differ by more than letter case, separators or zeros."
            )
    return problems


@lru_cache(1024)
def says_no_relation(label: str) -> bool:
    """An annotator who draws a relation called Other has seen one."""
    return bool(
        _among([label], [name for name in _NEGATIVE if name not in ("other", "others", "o")])
    )


@dataclass(frozen=True)
class Scoring:
    metric: str
    negative_label: str | None
    doubts: Sequence[str] = ()  # labels that may be meant as the negative class

    @classmethod
    def of(
        cls, labels: Sequence[str], metric: str | None = None, negative_label: str | None = None
    ) -> Scoring:
        """`None` leaves a choice to the labels, and an empty `negative_label` means none."""
        directed, doubts = bool(labels) and is_semeval_scheme(labels), []
        if metric == "official_f1" and not directed:
            raise InputError(
                "official_f1 needs SemEval's kind of labels, as Cause-Effect(e1,e2) and Other. "
                "Use --metric macro_f1 or micro_f1."
            )
        if negative_label is None:
            negative, *doubts = _among(labels, _NEGATIVE) or [""]
            doubts = doubts if negative else _among(labels, _PERHAPS_NEGATIVE)
        elif (negative := tidy_label(negative_label)) and negative not in labels:
            raise unknown("negative label", negative_label, labels)
        usual = "official_f1" if directed else "micro_f1" if negative else "macro_f1"
        return cls(metric or usual, negative or None, doubts)

    @property
    def title(self) -> str:
        leaves_out = self.metric == "micro_f1" and self.negative_label
        return title_of(self.metric) + (f" without {self.negative_label}" if leaves_out else "")

    def notes(self) -> Iterator[str]:
        negative = self.negative_label
        yield f"The metric is {self.metric} ({self.title}), and " + (
            f"the negative class is {negative!r}." if negative else "there is no negative class."
        )
        for label in self.doubts:
            remedy = f"rename it, or add --negative-label {label!r}" if negative else None
            yield (
                f"{label!r} is scored as a relation. If it means that there is none, "
                f"{remedy or f'add --negative-label {label!r}'}."
            )


def _among(labels: Sequence[str], names: Sequence[str]) -> list[str]:
    plain = {
        label: re.sub(r"(?<!\d)[/.]|^[\[<(_]+|[\]>)_]+$", "", spelling_of(label))
        for label in labels
    }
    return [label for name in names for label in labels if plain[label] == name]
