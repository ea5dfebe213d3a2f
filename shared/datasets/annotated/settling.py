"""Makes one document of its annotators' drafts."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from recli.shared.datasets.annotated.account import ENTITIES, RELATIONS, Account, Fate
from recli.shared.datasets.annotated.document import UNTYPED, Entity, Relation
from recli.shared.datasets.annotated.drafts import Draft, Mark
from recli.shared.datasets.annotated.sentences import LONGEST_SENTENCE
from recli.shared.datasets.example import Span, as_text, trimmed
from recli.shared.datasets.labels import says_no_relation, tidy_label
from recli.shared.knowledge.names import canonical_name

UNLABELLED = "related"
_OUTVOTED = "fewer than half of the annotators have it"


class Settler:
    def __init__(self, account: Account, has_labels: bool, negative_label: str | None) -> None:
        """`has_labels` is whether any relation of the corpus has one."""
        self._account, self._has_labels, self._negative = account, has_labels, negative_label

    def settle(self, drafts: Sequence[Draft]) -> tuple[list[Entity], list[Relation]] | None:
        """A curator's draft stands alone. Otherwise half of the annotators must agree."""
        usable = [draft for draft in drafts if not draft.left_out]
        voters = [draft for draft in usable if draft.is_curated] or usable
        for draft in drafts:
            self._account.unread += draft.unread
            if not any(draft is voter for voter in voters):
                reason = draft.left_out or "a curator's version is used"
                marked = sum(not mark.is_implied for mark in draft.marks.values())
                self._account.add(ENTITIES, Fate.SET_ASIDE, reason, marked)
                self._account.add(RELATIONS, Fate.SET_ASIDE, reason, len(draft.links))
        if not voters:
            return None
        spans = [{key: _span(own.text, m) for key, m in own.marks.items()} for own in voters]
        entities = self._entities(voters, spans)
        return sorted(entities.values()), self._relations(voters, spans, entities)

    def _entities(
        self, voters: list[Draft], spans: list[dict[Hashable, Span]]
    ) -> dict[Span, Entity]:
        marks: dict[Span, list[Mark]] = defaultdict(list)
        for draft, own in zip(voters, spans, strict=True):
            for key, span in own.items():
                marks[span].append(draft.marks[key])
        votes, entities = Counter(span for own in spans for span in {*own.values()}), {}
        for span, alike in marks.items():
            read = [mark for mark in alike if not mark.is_implied]
            if reason := _unusable(span) or _OUTVOTED * (2 * votes[span] < len(voters)):
                self._account.add(ENTITIES, Fate.SET_ASIDE, reason, len(read))
                continue
            kind = Counter(mark.type for mark in read or alike).most_common(1)[0][0]
            entity_id = canonical_name(as_text(next((mark.id for mark in alike if mark.id), "")))
            entities[span] = Entity(*span, tidy_label(as_text(kind)) or UNTYPED, entity_id)
            for number, mark in enumerate(sorted(read, key=lambda mark: mark.type != kind)):
                if number:
                    reason = "the same span" + ", with another type" * (mark.type != kind)
                    self._account.add(ENTITIES, Fate.MERGED, reason)
                else:
                    reason = "discontinuous, with the words between" * (len(mark.fragments) > 1)
                    self._account.add(ENTITIES, Fate.USED, reason)
        return entities

    def _relations(
        self, voters: list[Draft], spans: list[dict[Hashable, Span]], entities: dict[Span, Entity]
    ) -> list[Relation]:
        links: list[list[Relation]] = []  # each as its one or two directions
        votes: dict[tuple[Entity, Entity, str], set[int]] = defaultdict(set)
        for number, (draft, own) in enumerate(zip(voters, spans, strict=True)):
            for link in draft.links:
                label = tidy_label(as_text(link.label)) or UNLABELLED * (not self._has_labels)
                if link.source not in own or link.target not in own:
                    self._account.add(RELATIONS, Fate.SET_ASIDE, "it names no entity of its text")
                elif own[link.source] not in entities or own[link.target] not in entities:
                    self._account.add(RELATIONS, Fate.SET_ASIDE, "its entity is set aside")
                elif not label:
                    self._account.add(RELATIONS, Fate.SET_ASIDE, "it has no label")
                elif label == self._negative or says_no_relation(label):
                    self._account.add(RELATIONS, Fate.USED, f"{label}, as a negative")
                else:
                    one, other = entities[own[link.source]], entities[own[link.target]]
                    mirror = [Relation(other, one, label)] * (not link.is_directed and one != other)
                    links.append([Relation(one, other, label), *mirror])
                    for relation in links[-1]:
                        votes[relation[:3]].add(number)
        kept: dict[tuple[Entity, Entity, str], Relation] = {}
        for directions in links:
            agreed = [own for own in directions if 2 * len(votes[own[:3]]) >= len(voters)]
            if new := [own for own in agreed if own[:3] not in kept]:
                # The corpus counts it as used, once it knows whether it is within reach.
                kept |= {one[:3]: one._replace(is_mirror=n > 0) for n, one in enumerate(new)}
            elif agreed:
                self._account.add(RELATIONS, Fate.MERGED, "the same pair and label")
            else:
                self._account.add(RELATIONS, Fate.SET_ASIDE, _OUTVOTED)
        return list(kept.values())


def _span(text: str, mark: Mark) -> Span:
    """From its first fragment to its last, without white space at either end."""
    return trimmed(text, (min(a for a, _ in mark.fragments), max(b for _, b in mark.fragments)))


def _unusable(span: Span) -> str:
    if span[1] - span[0] > LONGEST_SENTENCE:
        return f"longer than {LONGEST_SENTENCE:,} characters"
    return "empty" * (span[0] == span[1])
