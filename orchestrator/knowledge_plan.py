"""Plans the jobs of the `kg` queue: link entities and find paths, embed, audit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from orchestrator.defaults import Params
from orchestrator.knowledge import KnowledgeSource
from orchestrator.planned import Jobs
from shared.datasets.dataset import Dataset
from shared.errors import InputError
from shared.hashing import content_key


@dataclass(frozen=True)
class PlannedKnowledge:
    nodes: dict[str, Any]  # for the graph's job: the `links` job, and whether to add `paths`
    vectors: str
    audit: str


class KnowledgePlanner:
    """`wikidata-nodes` and `wikidata-path` share their vectors, so that only the paths differ."""

    def __init__(
        self,
        jobs: Jobs,
        dataset: Dataset,
        parses: list[str],
        find: Callable[[], KnowledgeSource] | None,
    ) -> None:
        self._jobs, self._dataset, self._parses, self._find = jobs, dataset, parses, find

    def plan(self, kg: str, width: int, settings: Params) -> PlannedKnowledge:
        size, hops = len(self._dataset.examples), settings.get("kg_hops", 0)
        if kg == "wordnet-nodes":
            name = "WordNet 3.0"
            built = self._jobs.add(
                "wordnet", "read WordNet", {"version": "3.0"}, [], 25, queue="kg"
            )
            graph, needs = {"wordnet": built}, [built, *self._parses]
            payload: dict[str, Any] = {**graph, "parses": self._parses, "hops": hops}
            identity = None
        else:
            source, pairs = self._source
            name, graph, needs = source.name, {"upload": source.artifact}, []
            payload = {**graph, "dataset_hash": self._dataset.hash, "hops": hops}
            identity = [source.artifact, pairs, hops]  # whatever the labels and splits
        links = self._jobs.add(
            "link", f"link entities to {name}", payload, needs, 2 + size / 2000, "", identity, "kg"
        )
        walks = {"width": width, "walks": settings["kg_walks"], "depth": settings["kg_depth"]}
        title, cost = f"embed {name} in {width} dimensions", 3 + size * (width + 150) / 100_000
        vectors = self._jobs.add(
            "embed", title, {**graph, "links": links, **walks}, [links], cost, queue="kg"
        )
        about = {"links": links, "dataset_hash": self._dataset.hash, "source": name, "hops": hops}
        audit = self._jobs.add("audit", f"audit {name}", about, [links], 0.5, queue="kg")
        return PlannedKnowledge({"links": links, "paths": kg == "wikidata-path"}, vectors, audit)

    @cached_property
    def _source(self) -> tuple[KnowledgeSource, str]:
        """The graph and a hash of the dataset's pairs. The ids come first: an import takes long."""
        pairs = [example.entities for example in self._dataset.examples]
        if not any(map(any, pairs)):
            raise InputError(
                f"Wikidata features need entity ids, and {self._dataset.name} has none. Add the "
                "columns subject_id and object_id, or use --kg wordnet-nodes, which needs no ids."
            )
        if self._find is None:
            raise InputError(
                "Wikidata features need --kg-source: a file of triples, or a name from "
                "`recli kg import`."
            )
        source = self._find()
        source.check_fits(self._dataset)
        return source, content_key(pairs)
