"""Label Studio's JSON export: tasks, each with its annotators' results."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import AliasChoices, BaseModel, Field

from recli.shared.datasets.annotated.drafts import NOT_ANNOTATED, Draft, Link, Mark, place_marks
from recli.shared.datasets.formats.json_input import validated
from recli.shared.errors import InputError


class _Span(BaseModel):
    start: int
    end: int
    text: str | None = None
    labels: list[str] = []


class _Result(BaseModel):
    type: str = ""
    id: str | None = None
    to_name: str = ""
    value: dict[str, Any] | None = None
    from_id: str | None = None
    to_id: str | None = None
    direction: str | None = None
    labels: list[str] | None = None


class _Annotation(BaseModel):
    result: list[_Result] | None = None
    was_cancelled: bool | None = None
    ground_truth: bool | None = None


class _Task(BaseModel):
    id: str | None = None
    data: dict[str, Any]
    annotations: list[_Annotation] = Field(
        [], validation_alias=AliasChoices("annotations", "completions")
    )


def label_studio_drafts(record: object) -> list[Draft]:
    task = validated(_Task, record)
    name = task.data.get("document")  # as `recli extract` writes it
    drafts = [_draft(own) for own in task.annotations] or [Draft("", left_out=NOT_ANNOTATED)]
    first, *others = _texts(task)
    for text in (first, *others):  # the export does not say which field was annotated
        with suppress(InputError):
            return [_placed(draft, text, name, task) for draft in drafts]
    return [_placed(draft, first, name, task) for draft in drafts]


def _placed(draft: Draft, text: str, name: object, task: _Task) -> Draft:
    own = name if isinstance(name, str) and name != text else task.id or ""
    return place_marks(replace(draft, text=text, name=own))


def _texts(task: _Task) -> list[str]:
    """The likeliest first."""
    named = {result.to_name for own in task.annotations for result in own.result or ()}
    texts = {key: value for key, value in task.data.items() if isinstance(value, str)}
    if not texts:
        raise InputError("its data has no text. Export a project that labels plain text.")
    order = sorted(texts, key=lambda key: (key not in named, key != "text", -len(texts[key])))
    return [texts[key] for key in order]


def _draft(annotation: _Annotation) -> Draft:
    draft = Draft("", is_curated=bool(annotation.ground_truth))
    draft.left_out = "cancelled" if annotation.was_cancelled else ""
    for number, result in enumerate(annotation.result or ()):
        if result.type == "relation":
            ends = (result.from_id, result.to_id)[:: -1 if result.direction == "left" else 1]
            is_directed = result.direction != "bi"
            draft.links += [
                Link(ends[0], ends[1], own, is_directed) for own in result.labels or [""]
            ]
        elif result.type == "labels" and "start" in (result.value or ()):
            span, key = validated(_Span, result.value), result.id or number
            for label in span.labels or [""]:
                own = (key, len(draft.marks)) if key in draft.marks else key
                draft.add(own, Mark([(span.start, span.end)], label, span.text))
        else:
            draft.unread[f"results of the type {result.type or 'unknown'}"] += 1
    return draft
