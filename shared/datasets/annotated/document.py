"""A document with its entities and relations. Offsets count code points, and ends are exclusive."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from recli.shared.datasets.example import Span

NO_RELATION = "no_relation"
UNTYPED = "entity"


class Entity(NamedTuple):
    start: int
    end: int
    type: str
    id: str = ""  # in a knowledge graph

    @property
    def span(self) -> Span:
        return self.start, self.end

    def moved(self, by: int) -> Entity:
        return self._replace(start=self.start + by, end=self.end + by)


class Relation(NamedTuple):
    subject: Entity
    object: Entity
    label: str
    is_mirror: bool = False  # the second direction of an undirected relation


@dataclass(frozen=True)
class Document:
    id: str
    text: str
    entities: Sequence[Entity] = ()  # in order
    relations: Sequence[Relation] = ()
    sentences: Sequence[Span] | None = None  # where its format gives them
    split: str = ""
    where: str = ""  # its place in its file, for messages

    def stored(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("entities", "relations", "sentences")}

    @classmethod
    def from_stored(cls, id: str, text: str, stored: dict[str, Any]) -> Document:
        relations = [Relation(Entity(*s), Entity(*o), *rest) for s, o, *rest in stored["relations"]]
        sentences = stored["sentences"] and list(map(tuple, stored["sentences"]))
        return cls(id, text, list(map(Entity._make, stored["entities"])), relations, sentences)
