"""Reads an annotation tool's files as documents, and those as a corpus."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from recli.shared.datasets.annotated.account import DOCUMENTS, Account, Fate
from recli.shared.datasets.annotated.brat import brat_draft
from recli.shared.datasets.annotated.corpus import AnnotatedCorpus
from recli.shared.datasets.annotated.document import Document
from recli.shared.datasets.annotated.drafts import Draft
from recli.shared.datasets.annotated.finding import BRAT, FROM_JSON, WEBANNO, Source, Sources
from recli.shared.datasets.annotated.settling import Settler
from recli.shared.datasets.annotated.webanno import webanno_draft
from recli.shared.datasets.bad_rows import BadRows
from recli.shared.datasets.example import as_text
from recli.shared.datasets.folders import say_not_read, split_named, stem_of
from recli.shared.datasets.formats.json_input import json_items
from recli.shared.datasets.formats.json_view import is_parquet, parquet_as_json
from recli.shared.datasets.labels import spelling_problems
from recli.shared.datasets.records import Reading
from recli.shared.errors import InputError
from recli.shared.text import TextFile, storable


@dataclass
class _Text:
    """The records that have one text."""

    split: str
    where: str
    name: str
    drafts: list[Draft] = field(default_factory=list)
    records: int = 0


def read_corpus(found: Sources, name: str, reading: Reading) -> AnnotatedCorpus:
    corpus, label_places = AnnotatedCorpus(Account(), reading.window), dict[str, str]()
    say_not_read(name, [storable(other.short) for other in found.others])
    for document, is_annotated in read_documents(found, reading, corpus.account, corpus.bad_rows):
        if is_annotated:
            corpus.add_document(document)
            for relation in document.relations:
                label_places.setdefault(relation.label, document.where)
    corpus.problems += spelling_problems(label_places)
    if not (corpus or corpus.bad_rows):
        corpus.problems.append(
            f"{name} has no annotated sentence with two entities. Annotate some, and export again."
        )
    return corpus


def read_documents(
    found: Sources, reading: Reading, account: Account, bad_rows: BadRows
) -> Iterator[tuple[Document, bool]]:
    """Each with whether it has been annotated."""
    texts = _texts(found, reading, account, bad_rows)
    has_labels = any(k.label.strip() for own in texts for d in own.drafts for k in d.links)
    settler, names = Settler(account, has_labels, reading.negative_label), Counter[str]()
    for own in texts:
        first, name = own.drafts[0], as_text(own.name)
        while names[name]:  # examples are named after their documents
            names[own.name] += 1
            name = f"{as_text(own.name)}#{names[own.name]}"
        names[name] += 1
        document = Document(
            name, as_text(first.text), (), (), first.sentences, own.split, own.where
        )
        if settled := settler.settle(own.drafts):
            account.add(DOCUMENTS, Fate.USED)
            account.add(DOCUMENTS, Fate.MERGED, "the same text", own.records - 1)
            document = replace(document, entities=settled[0], relations=settled[1])
        else:
            account.add(DOCUMENTS, Fate.SET_ASIDE, first.left_out, own.records)
        yield document, bool(settled)


def _texts(found: Sources, reading: Reading, account: Account, bad_rows: BadRows) -> list[_Text]:
    texts: dict[Hashable, _Text] = {}
    splits = _splits(found.sources, reading.needs_labels)
    for source, split in zip(found.sources, splits, strict=True):
        short = storable(source.short)
        for number, (where, read) in enumerate(_records(source, reading.encoding), 1):
            try:
                drafts = read()
            except InputError as error:
                holder = source.name.removesuffix(f"/{short}")  # so that like faults are gathered
                bad_rows.add(*(source.name, where) if where else (holder, short), str(error), split)
                account.add(DOCUMENTS, Fate.SET_ASIDE, "a bad row")
                continue
            first, place = drafts[0], f"{where} of {short}" if where else short
            key = len(texts) if first.stands_alone else (split, first.text)
            name = first.name or f"{stem_of(Path(short))}-{number}"
            own = texts.setdefault(key, _Text(split, place, name))
            own.drafts += drafts
            own.records += 1
    return list(texts.values())


def _records(
    source: Source, encoding: str | None
) -> Iterator[tuple[str, Callable[[], list[Draft]]]]:
    if source.layout in (BRAT, WEBANNO):
        yield "", partial(_whole_file, source, encoding)
        return
    with ExitStack() as stack:
        path, noun, read = source.path, "line", FROM_JSON[source.layout]
        if is_parquet(path):
            path, noun = stack.enter_context(parquet_as_json(path, source.name)), "row"
        for where, item in json_items(TextFile.open(path, encoding, source.name), "record"):
            yield where.replace("line", noun), partial(lambda item: read(item()), item)


def _whole_file(source: Source, encoding: str | None) -> list[Draft]:
    content = TextFile.open(source.path, encoding, source.name).text()
    within = source.short
    if source.layout == BRAT:
        if not (text := source.path.with_suffix(".txt")).exists():
            raise InputError(f"{storable(text.name)} is missing. Put it beside this file.")
        name = storable(within.with_suffix(".txt"))
        return [brat_draft(TextFile.open(text, encoding, name).text(), content, name)]
    # A whole project has annotation/DOCUMENT/USER.tsv, and curation/DOCUMENT/CURATION_USER.tsv.
    stage = within.parts[-3] if len(within.parts) > 2 else ""
    is_project = stage in ("annotation", "curation")
    draft = webanno_draft(content, storable(within.parent.name if is_project else within))
    draft.is_curated = stage == "curation"
    if within.stem == "INITIAL_CAS":
        draft.left_out = draft.left_out or "the text as it was imported"
    return [draft]


def _splits(sources: Sequence[Source], needs_splits: bool) -> list[str]:
    """By the name of a file of many documents, or else of the nearest folder that has one."""

    def split_of(source: Source) -> str:
        parts = source.short.parts[:-1]
        names = [stem_of(source.short), *parts[::-1]]
        if source.layout in (BRAT, WEBANNO):  # a document's own name says nothing
            names = names[1 + (parts[-2:-1] in (("annotation",), ("curation",))) :]
        return next(filter(None, map(split_named, names)), "")

    splits = list(map(split_of, sources)) if needs_splits else [""] * len(sources)
    if len({*splits} - {""}) < 2:
        return [""] * len(sources)
    if "" in splits:
        raise InputError(
            f"{sources[splits.index('')].name} has annotations, but its name gives no split. Put "
            "train, dev or test in its name or its folder's, or move it out."
        )
    return splits
