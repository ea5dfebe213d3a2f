"""Key and answer files as SemEval's scorer reads them: an id and a label on each line."""

import re
from pathlib import Path

from shared.datasets.text import read_text
from shared.errors import InputError
from shared.metrics import Scores, is_semeval_scheme, score

_ENTRY = re.compile(r'^(\d+)\t"(.*)"\s*\n(\S+)', re.MULTILINE)
_LINE = re.compile(r'"?([^\s,;"]+)"?\s*[\s,;]\s*"?([^"]+?)"?[\s,;]*')
_RELATIONS = (
    "Cause-Effect Component-Whole Content-Container Entity-Destination Entity-Origin "
    "Instrument-Agency Member-Collection Message-Topic Product-Producer"
)
_SEMEVAL_LABELS = {"Other"} | {
    f"{relation}({order})" for relation in _RELATIONS.split() for order in ("e1,e2", "e2,e1")
}


def score_files(key_file: Path, answer_file: Path) -> tuple[Scores, int]:
    """The scores, and how many of the key's ids have no answer. Those count as errors."""
    key, answers = _read_labels(key_file), _read_labels(answer_file)
    gold = [label for _, label in key.values()]
    # The key that SemEval ships has no directions, and would make every answer look wrong.
    if any(label in _SEMEVAL_LABELS - {"Other"} for _, label in (*key.values(), *answers.values())):
        _check_labels(key_file, key)
        _check_labels(answer_file, answers)
    for example_id, (line, _) in answers.items():
        if example_id not in key:
            raise InputError(
                f"{answer_file}, line {line}: the id {example_id!r} is not in {key_file}. "
                "Check that the key file comes first, and that both are for the same split."
            )
    predicted = [answers[example_id][1] if example_id in answers else None for example_id in key]
    negative = "Other" if is_semeval_scheme(gold) else None
    return score(gold, predicted, negative), len(key) - len(answers)


def _read_labels(path: Path) -> dict[str, tuple[int, str]]:
    found: dict[str, tuple[int, str]] = {}
    # SemEval's full layout becomes ids and labels, with its lines still in place.
    if re.search("<e1>", text := read_text(path)):
        text = re.sub("(?m)^Comment.*", "", _ENTRY.sub(r"\1\t\3\n", text))
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip(" \t,;"):
            continue
        if not (match := _LINE.fullmatch(line.strip())):
            raise InputError(f"{path}, line {number}: expected an id, a tab and a label.")
        if not found and match[1].lower() in ("id", "example_id"):
            continue
        if match[1] in found:
            raise InputError(
                f"{path}, line {number}: the id {match[1]!r} is also on line "
                f"{found[match[1]][0]}. Keep one label for each id."
            )
        found[match[1]] = number, match[2]
    if not found:
        raise InputError(f"{path} is empty. It needs an id, a tab and a label on each line.")
    return found


def _check_labels(path: Path, labels: dict[str, tuple[int, str]]) -> None:
    for line, label in labels.values():
        if label not in _SEMEVAL_LABELS:
            raise InputError(
                f"{path}, line {line}: {label!r} is not a SemEval label. "
                "Write Other, or a relation with its direction, as Cause-Effect(e1,e2). "
                "The key with directions for SemEval's test set is TEST_FILE_FULL.TXT."
            )
