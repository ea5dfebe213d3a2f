"""`Project`: a database of grids, and the machine or cluster that runs them."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Self

from recli._session import AnyPath, Session, frame_of, path_of
from recli.grid import Grid
from recli.orchestrator.queue.lookup import GRID_COLUMNS, find_grid, read_grids
from recli.shared.errors import InputError
from recli.shared.names import own_name
from recli.shared.registry import installed
from recli.shared.site import Site
from recli.shared.store.query import read_only_query

if TYPE_CHECKING:
    import pandas as pd

    from recli.orchestrator.planning.estimates import Workforce
    from recli.orchestrator.planning.plan import Plan
    from recli.shared.datasets.dataset import Dataset
    from recli.shared.specs.grid import GridSpec
    from recli.shared.specs.jobs import JobSpec

EDGE_COLUMNS = ("graph", "type", "source", "source_word", "target", "target_word")


class Project:
    """Where grids are stored and run.

    Each argument replaces the RECLI_* variable of its name. A project that is given `home` is
    whole by itself: it takes no database, broker or artifact store from the variables. `quiet`
    turns off progress and notes.

    >>> with Project(home="experiments", slots=2) as project:
    ...     project
    <recli.Project in .../experiments/recli.db>
    """

    def __init__(
        self,
        home: AnyPath | None = None,
        *,
        database_url: str | None = None,
        broker_url: str | None = None,
        artifacts: AnyPath | None = None,
        cache: AnyPath | None = None,
        data_mirror: AnyPath | None = None,
        glove_path: AnyPath | None = None,
        gpus: Sequence[int] | None = None,
        memory: str | None = None,
        slots: int | None = None,
        threads: int | None = None,
        quiet: bool = False,
    ) -> None:
        for name, number in (("slots", slots), ("threads", threads)):
            if number is not None and not (str(number).isdecimal() and int(number)):
                raise InputError(f"{name} cannot be {number!r}. Give a whole number from 1.")
        services = {"database_url": database_url, "broker_url": broker_url, "artifacts": artifacts}
        given: dict[str, object] = {
            **{name: value or ("" if home else None) for name, value in services.items()},
            "home": home,
            "cache": cache,
            "data_mirror": data_mirror,
            "glove_path": glove_path,
            "memory": memory,
            "slots": slots,
            "threads": threads,
            "gpus": None if gpus is None else ",".join(map(str, gpus)) or "none",
        }
        site = Site.from_environment(**{k: v for k, v in given.items() if v is not None})
        self._session = Session(site, quiet)

    def __repr__(self) -> str:
        return f"<recli.Project in {self._session.database}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the grids that this process runs in the background. They can be resumed."""
        self._session.close()

    def submit_grid(
        self, dataset: Any = None, *, config: AnyPath | None = None, wait: bool = True, **keys: Any
    ) -> Grid:
        """Search each cell's settings, and train the best with several seeds.

        `dataset` is a name, a path, a DataFrame, a list of dicts, a Hugging Face `Dataset`, or a
        dict of those by split. `keys` are those of a config file, and override the file `config`.

        The same call resumes a grid that was interrupted, and returns a finished one at once. With
        `wait=False` the work goes on in the background. Raises `GridFailed` if a job fails.

        >>> grid = project.submit_grid(
        ...     "demo", graphs=["none", "syn"], features=["glove"], trials=0, seeds=2, name="first"
        ... )
        >>> grid.state
        'done'
        """
        from recli.orchestrator.planning.submission import submit

        with self._session.working():
            plan, pending, _ = self._plan(dataset, config, keys, is_dry=False)
            grid = Grid(self._session, submit(self._session.database, plan, pending))
        return grid.wait() if wait else grid._start()

    def dry_run(self, dataset: Any = None, *, config: AnyPath | None = None, **keys: Any) -> None:
        """Print the cells and jobs that `submit_grid` would run, what is cached, and the time.

        >>> project.dry_run("demo", graphs=["chain"], features=["glove"])
        cell ...
        Nothing was queued.
        """
        from recli.cli.views.plan import print_dry_run
        from recli.orchestrator.planning.submission import local_downloads

        with self._session.working():
            plan, pending, workforce = self._plan(dataset, config, keys, is_dry=True)
            print_dry_run(plan, pending, local_downloads(pending, self._session.site), workforce())

    def grid(self, name: str | None = None) -> Grid:
        """The grid of that name, or else the one that was submitted last.

        >>> project.grid("first")
        <recli.Grid 'first': done, 9/9 jobs done>
        """
        return Grid(self._session, find_grid(self._session.database, name))

    def grids(self) -> "pd.DataFrame":
        """The SQL view `grids`, latest first.

        >>> project.grids()[["grid", "state", "cells"]]
            grid state  cells
        0  first  done      2
        """
        return frame_of(read_grids(self._session.database), GRID_COLUMNS)

    def sql(self, statement: str) -> "pd.DataFrame":
        """One query that only reads.

        >>> project.sql("SELECT graph, count(*) AS runs FROM runs GROUP BY graph ORDER BY graph")
          graph  runs
        0  none     2
        1   syn     2
        """
        columns, rows = read_only_query(self._session.database, statement)
        return frame_of(rows, columns)

    def examples(self, dataset: Any, **keys: Any) -> "pd.DataFrame":
        """A dataset as recli understands it, with its splits. It takes `submit_grid`'s arguments.

        >>> project.examples("demo").columns.tolist()[:5]
        ['id', 'split', 'text', 'subject', 'object']
        """
        from recli.shared.datasets.writing import row_of

        with self._session.working():
            loaded = self._dataset(dataset, keys)
            return frame_of(map(row_of, loaded.in_given_order()))

    def edges(
        self,
        text: str,
        graph: str = "syn",
        *,
        prune: int | None = None,
        out: AnyPath | None = None,
        **keys: Any,
    ) -> "pd.DataFrame":
        """A marked sentence's graph. `out` draws it. `keys` are `parser`, `srl` or `srl_archive`.

        >>> project.edges("<e1>Ada</e1> met <e2>Bo</e2>", "chain")[["source_word", "target_word"]]
          source_word target_word
        0         Ada         met
        1         met          Bo
        """
        return frame_of(self._edges(text, graph, prune, out, keys), EDGE_COLUMNS)

    def import_kg(
        self, file: AnyPath, name: str, *, columns: str | None = None, encoding: str | None = None
    ) -> dict[str, int]:
        """Store a knowledge graph for `kg_source=name`, and return its counts.

        >>> _ = Path("facts.tsv").write_text("Q1\\tP19\\tQ2\\nQ3\\tP19\\tQ2\\n")
        >>> project.import_kg("facts.tsv", "births")["facts"]
        2
        """
        from recli.cli.views.progress import import_progress
        from recli.orchestrator.sources.kg_import import import_knowledge
        from recli.shared.knowledge.delimited import FactsReading, chosen_order
        from recli.shared.text import chosen_encoding

        name, session = own_name(name, taken=("demo",)), self._session
        order = chosen_order(columns) if columns else None
        reading = FactsReading(encoding and chosen_encoding(encoding), order)
        with session.working():
            show = import_progress(session.say)
            return import_knowledge(session.database, path_of(file), name, show, reading).details

    def import_parses(
        self,
        files: Sequence[AnyPath],
        dataset: Any,
        graph: str,
        *,
        skip_unaligned: bool = False,
        **keys: Any,
    ) -> None:
        """Register another parser's output for a dataset, as the graph `graph`.

        `dataset` and `keys` are as for `submit_grid`.
        """
        from recli.cli.views.plan import alignment_notes
        from recli.orchestrator.sources.semantic_graphs import import_parses

        graph, session = own_name(graph), self._session
        paths = [*map(path_of, [files] if isinstance(files, str | os.PathLike) else files)]
        with session.working():
            loaded, encoding = self._dataset(dataset, keys), keys.get("encoding")
            found = import_parses(session.database, paths, loaded, graph, skip_unaligned, encoding)
        session.say(*alignment_notes(found, graph, loaded.name))

    def train_parser(
        self,
        bank: AnyPath,
        graph: str,
        *,
        dev: AnyPath | None = None,
        test: AnyPath | None = None,
        features: str = "bert",
        epochs: int = 20,
        seed: int = 0,
        encoding: str | None = None,
        out: AnyPath | None = None,
        wait: bool = True,
    ) -> Grid:
        """Train the built-in parser on a graph bank, as the graph `graph` of any dataset.

        `out` also copies its weights to that file. The grid's `results` are its scores.
        """
        from recli.orchestrator.planning.parser import copy_weights, plan_parser, submit_parser

        if out and not wait:
            raise InputError("--out needs the training to end. Leave out --detach.")
        given, database = {"train": bank, "dev": dev, "test": test}, self._session.database
        files = {split: path_of(path) for split, path in given.items() if path}
        with self._session.working():
            plan = plan_parser(database, graph, files, features, epochs, seed, encoding)
            sizes = ", ".join(f"{size:,} {split}" for split, size in plan.sizes.items())
            left_out = f"; {plan.unparsed:,} more have no graph to learn from" * bool(plan.unparsed)
            self._session.say(f"{sizes} sentences{left_out}")
            grid = Grid(self._session, submit_parser(database, plan))
        if not wait:
            return grid._start()
        grid.wait()
        if out:
            copy_weights(database, plan, path_of(out))
        return grid

    def _plan(
        self, dataset: Any, config: AnyPath | None, keys: dict[str, Any], is_dry: bool
    ) -> tuple[Plan, list[JobSpec], Callable[[], Workforce]]:
        from recli.cli.views.plan import plan_notes
        from recli.cli.views.progress import import_progress
        from recli.orchestrator.planning.plan import plan_in
        from recli.orchestrator.planning.readability import check_readability
        from recli.orchestrator.planning.storing import pending_jobs
        from recli.worker.runtime.workforce import workforce_of

        (spec, rows), session = _spec_of(dataset, keys, config), self._session
        workforce = cache(lambda: workforce_of(session.database))
        plan = plan_in(session.database, spec, import_progress(session.say), rows, workforce)
        if (pending := pending_jobs(session.database, plan)) or is_dry:
            misfits = check_readability(plan, session.site) if pending else []
            session.say(*plan_notes(plan, misfits))
        return plan, pending, workforce

    def _dataset(self, dataset: Any, keys: dict[str, Any]) -> Dataset:
        from recli.shared.datasets.bad_rows import skipped_note
        from recli.shared.datasets.dataset import load_dataset

        (spec, rows), site = _spec_of(dataset, keys), self._session.site
        source = spec.dataset if rows is None else rows
        loaded = load_dataset(source, spec.split_seed, site, spec.reading, spec.sample)
        self._session.say(*skipped_note(loaded.skipped))
        return loaded

    def _edges(
        self, text: str, graph: str, prune: int | None, out: AnyPath | None, keys: dict[str, Any]
    ) -> list[list[Any]]:
        if out and path_of(out).suffix.lower() not in (".svg", ".png", ".pdf"):
            raise InputError(f"--out must end in .svg, .png or .pdf, and is {out}.")
        with self._session.working():
            from recli.orchestrator.sources.semantic_graphs import pipeline_for
            from recli.shared.datasets.example import Sentence

            sentence, database = Sentence.from_marked(text), self._session.database
            spec = pipeline_for(database, sentence, graph, prune, _spec_of("demo", keys)[0])
            from recli.worker.inference.inspection import graph_of

            found = graph_of(sentence, spec, database)
            if out:
                from recli.cli.views.drawing import draw_graph

                draw_graph(found, path_of(out))
        return [[g, kind, a, found.words[a], b, found.words[b]] for a, b, g, kind in found.edges]


def _spec_of(
    dataset: Any, keys: dict[str, Any], config: AnyPath | None = None
) -> tuple[GridSpec, Any]:
    """The spec, and the rows if the dataset is in memory."""
    from recli.shared.datasets.memory import IN_MEMORY
    from recli.shared.specs.grid import build_spec

    installed.cache_clear()  # a notebook outlives the installing and editing of plug-ins
    rows = None if isinstance(dataset, str | os.PathLike) else dataset
    named = keys | {"dataset": dataset if rows is None else IN_MEMORY}
    return build_spec(named, path_of(config) if config else None), rows
