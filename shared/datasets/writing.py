"""Examples as recli understands them, in JSON that it reads back."""

import json
import re

from recli.shared.datasets.example import Example
from recli.shared.datasets.markers import markers_in

# JSON allows these as they are, but a terminal obeys them, or other readers end a line at them.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029]")


def row_of(example: Example) -> dict[str, object]:
    sentence = example.sentence
    row: dict[str, object] = {"id": example.id, "split": example.split, "text": sentence.text}
    row["subject"], row["object"] = sentence.mentions
    row["subject_start"], row["object_start"] = sentence.subject[0], sentence.object[0]
    row["label"], row["document"] = example.label, example.document
    row["subject_type"], row["object_type"] = sentence.types
    row["subject_id"], row["object_id"] = example.entities
    row["pair_status"] = example.status
    if sentence.tokens:
        row["tokenised"] = {k: v for k, v in sentence.tokens._asdict().items() if v is not None}
    if markers_in(sentence.text):
        row["text_is_unmarked"] = True
    return {key: value for key, value in row.items() if value != ""}


def json_line(example: Example) -> str:
    return as_json_line(row_of(example))


def as_json_line(value: object) -> str:
    line = json.dumps(value, ensure_ascii=False)
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", line)
