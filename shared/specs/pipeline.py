"""How text becomes what a model reads. Jobs hold its parts, and an exported model all of it.

A part names its files as its holder does: by their artifacts, or within the model's folder.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from recli.shared.downloads.allennlp import PUBLIC_MODEL
from recli.shared.downloads.encoders import BERT, Encoder
from recli.shared.downloads.parsers import Parser
from recli.shared.hashing import file_digest

LABELLER = Path(__file__).parents[1] / "semantics" / "sem.safetensors"  # of PropBank roles


class Spec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def changed(self, **values: object) -> Self:
        return self.model_copy(update=values)


class Encoding(Spec):
    """Token vectors from a frozen encoder."""

    encoder: Encoder
    layers: tuple[NonNegativeInt, NonNegativeInt]  # the first and the last that are averaged
    masked: bool = False
    pieces: Literal["sentence", "words"]
    scale: Literal["bounded", "none"]

    @property
    def name(self) -> str:
        name = "bert" if self.encoder == BERT else self.encoder.source
        return name + " with masks" * self.masked

    @property
    def identity(self) -> list[object]:
        """Without the encoder's place, because its folder can move."""
        return [self.encoder.revision, *self.layers, self.pieces, self.scale]


class Lookup(Spec):
    """Token vectors from a file of word vectors."""

    vectors: str | None  # None is the published GloVe


class Text(Spec):
    """The words themselves, for a model that makes its own vectors of them."""

    encoder: Encoder | None  # the one that it trains
    width: Annotated[int, Field(ge=1, le=65_536)]


Features = Encoding | Lookup | Text


def unmasked(features: Features) -> Features:
    """As a tagger reads them."""
    return features.changed(masked=False) if isinstance(features, Encoding) else features


class StoredEdges(Spec):
    """Semantic edges from the weights of a parser, or from another parser's imported output."""

    method: Literal["parser", "import"]
    file: str | None  # None is the built-in labeller
    features: Encoding | None  # what a parser reads

    @property
    def identity(self) -> str:
        return self.file or _labeller_digest()


class AllenNLP(Spec):
    method: Literal["allennlp"]
    archive: str | None  # None is the public model
    digest: str | None
    features: ClassVar[None] = None

    @property
    def identity(self) -> str:
        return self.digest or PUBLIC_MODEL.url


class KnowledgeSpec(Spec):
    wordnet: bool
    hops: Annotated[int, Field(ge=0, le=4)]  # 0 adds no paths


class GraphSpec(Spec):
    graph: str
    prune: int | None  # how many steps off the entities' path are kept
    entities: Literal["distinct", "head"]  # which token stands for each


class PipelineSpec(GraphSpec):
    parser: Parser
    features: Features | None  # None builds only the graph
    semantic: dict[str, StoredEdges | AllenNLP]
    knowledge: KnowledgeSpec | None

    def with_places(self, moved: Callable[[str, Any], Any]) -> Self:
        """`moved` is given each part that names a file or a model, and its graph's name if any."""

        def placed(name: str, part: Any) -> Any:
            if isinstance(part, Encoding | Text):
                return part.changed(encoder=part.encoder and moved(name, part.encoder))
            if isinstance(part, StoredEdges):
                part = part.changed(features=placed(name, part.features))
            return part and moved(name, part)

        semantic = {name: placed(name, part) for name, part in self.semantic.items()}
        own = {key: placed("", getattr(self, key)) for key in ("parser", "features")}
        return self.changed(**own, semantic=semantic)


@cache
def _labeller_digest() -> str:
    return file_digest(LABELLER)
