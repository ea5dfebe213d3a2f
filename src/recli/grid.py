"""`Grid`: one experiment, while it runs and after."""

import logging
import threading
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Self

from recli._session import AnyPath, Session, frame_of, path_of
from recli.cli.views.output import count
from recli.cli.views.progress import error_lines, headline, live_progress
from recli.orchestrator.queue.lookup import as_stored_now
from recli.orchestrator.queue.progress import Progress, read_progress
from recli.orchestrator.queue.studies import update_studies
from recli.shared.errors import InputError, RecliError
from recli.shared.states import JobState
from recli.shared.store.database import Database
from recli.shared.store.records import GridRecord

if TYPE_CHECKING:
    import pandas as pd

    from recli.shared.datasets.annotated.document import Document
    from recli.shared.specs.jobs import JobSpec

_LOG = logging.getLogger("recli")


class GridFailed(RecliError):
    """A job failed, or the grid was cancelled. `grid` has the results of the other cells."""

    grid: Grid


class _Closed(Exception):
    """The project was closed while a grid ran in the background."""


class Grid:
    """Get one from `Project.submit_grid` or `Project.grid`. A notebook shows it as its table."""

    def __init__(self, session: Session, record: GridRecord) -> None:
        self._session, self._known = session, record

    def __repr__(self) -> str:
        progress = self._progress()
        return f"<recli.Grid {progress.name!r}: {progress.state}, {headline(progress)}>"

    def _repr_html_(self) -> str:
        from recli.cli.views.captioned import results_html

        return results_html(self._database, self._record, headline(self._progress()))

    @property
    def name(self) -> str:
        return self._record.name

    @property
    def state(self) -> str:
        """`running`, `done`, `failed` or `cancelled`. An interrupted grid is still `running`."""
        return str(self._progress().state)

    def wait(self) -> Self:
        """Show progress until the grid ends. Without a cluster, this also does its work.

        Raises `GridFailed` unless every job is done.

        >>> project.grid("first").wait().state
        'done'
        """
        session, progress = self._session, self._progress()
        with session.working():
            if progress.state == JobState.RUNNING:
                session.say(f"Running the grid {progress.name}")
                progress = self._follow()
            update_studies(self._database)
        if progress.state != JobState.DONE:
            fate = "failed" if progress.state == JobState.FAILED else "was cancelled"
            error = GridFailed("\n".join([f"The grid {fate}.", *error_lines(progress.errors)]))
            error.grid = self
            raise error
        return self

    def results(self, metric: str | None = None, per_label: bool = False) -> "pd.DataFrame":
        """A row for each cell, with the columns of the SQL view `results`.

        `metric` scores the stored predictions anew. `per_label` gives each label's test scores.

        >>> grid = project.grid("first")
        >>> grid.results(metric="accuracy")[["graph", "features", "metric", "seeds"]]
          graph features    metric  seeds
        0  none    glove  accuracy      2
        1   syn    glove  accuracy      2
        >>> grid.results(per_label=True).columns.tolist()[-6:]
        ['label', 'support', 'precision', 'recall', 'f1', 'f1_std']
        """
        from recli.orchestrator.analysis import rescoring, results

        record, cells = rescoring.results_by(self._database, self._record, metric)
        if not cells:
            return frame_of(results.read_parser_scores(self._database, record))
        if per_label:
            labels = rescoring.results_per_label(self._database, record)
            return frame_of((label.row(record) for label in labels), rescoring.LABEL_COLUMNS)
        return frame_of(cell.row(record, results.VIEW_COLUMNS) for cell in cells)

    def to_latex(self, metric: str | None = None, per_label: bool = False) -> str:
        r"""`results` as a table for a paper, with its caption. It needs the package booktabs.

        >>> print(project.grid("first").to_latex())
        % ...
        \begin{table}[tp]
        ...
        GloVe, no graph & ...
        \end{table}
        """
        from recli.cli.views.captioned import results_latex

        return results_latex(self._database, self._record, metric, per_label)

    def compare(self, *others: Grid, against: str | int | None = None) -> "pd.DataFrame":
        """Which cells really differ from the best on dev, or from the cell that `against` names.

        `others` must have the same test examples. `attrs["conclusion"]` says it in words.

        >>> project.grid("first").compare(against="no graph")[["title", "verdict"]]
                     title    verdict
        0    GloVe, syntax     better
        1  GloVe, no graph  reference
        """
        if any(other._database.identity != self._database.identity for other in others):
            raise InputError("Only the grids of one project can be compared.")
        with self._session.working():
            from recli.cli.views.comparison import conclusion
            from recli.orchestrator.analysis.comparison import compare

            records = list({own._known.id: own._record for own in (self, *others)}.values())
            found = compare(self._database, records, None if against is None else str(against))
        frame = frame_of(map(asdict, found.cells))
        frame.attrs["conclusion"] = " ".join([*conclusion(found), *found.notes])
        self._session.say(frame.attrs["conclusion"])
        return frame

    def report(self, out: AnyPath = "report.html") -> Path:
        """Write one HTML file with the conclusion, charts and the worst errors.

        >>> project.grid("first").report("report.html").name
        'report.html'
        """
        with self._session.working():
            from recli.cli.report.page import write_report

            write_report(self._database, self._record, path_of(out))
        self._session.say(f"Wrote {out}.")
        return path_of(out)

    def export(
        self, out: AnyPath, run: int | None = None, *, ensemble: bool = False, refit: bool = False
    ) -> Path:
        """Write a model as a folder for `recli.load`: the best on dev, or the final run `run`.

        `ensemble` combines the runs that help on dev. `refit` trains again on train and dev. With
        folds, the model is trained again on all the data.

        >>> (project.grid("first").export("exported") / "model.json").exists()
        True
        """
        with self._session.working():
            from recli.orchestrator.planning.refits import plan_refits
            from recli.orchestrator.planning.storing import pending_jobs
            from recli.orchestrator.planning.submission import submit
            from recli.orchestrator.queue.deletion import delete_grid
            from recli.worker.inference.export import export_model
            from recli.worker.inference.selection import select

            database, refits = self._database, list[GridRecord]()

            def train(jobs: list[JobSpec]) -> None:
                plan = plan_refits(chosen.members[0].found.grid, jobs)
                refits.append(submit(database, plan, pending_jobs(database, plan)))
                Grid(self._session, refits[0]).wait()

            def score_strictly(folder: Path, gold: Sequence[Document]) -> float:
                from recli.worker.extraction.scoring import strict_score

                return strict_score(database.site, folder, gold)

            chosen = select(database, self._record, None if run is None else int(run), ensemble)
            claims = export_model(
                chosen, path_of(out), train if refit or chosen.pools_folds else None, score_strictly
            )
            for record in refits:
                delete_grid(database, record)
        self._session.say(f"Wrote {claims.summary} to {out}.", *claims.notes())
        return path_of(out)

    def cancel(self) -> None:
        """Stop it. Its results stay, and so do the jobs that another grid needs."""
        from recli.orchestrator.queue.lifecycle import cancel_grid

        cancelled = cancel_grid(self._database, record := self._record)
        if thread := self._session.background.pop(record.id, None):
            thread.join()
        update_studies(self._database)
        self._session.say(f"Cancelled {count(cancelled, 'job')} of {record.name}.")

    def retry(self, wait: bool = True) -> Self:
        """Run its failed, cancelled and unfinished jobs."""
        from recli.orchestrator.queue.lifecycle import retry_grid

        retried = retry_grid(self._database, record := self._record)
        self._session.say(f"Retrying {count(retried, 'job')} of {record.name}.")
        return self.wait() if wait else self._start()

    def rename(self, name: str) -> Self:
        """Give it another name.

        >>> project.grid("first").rename("second").rename("first").name
        'first'
        """
        from recli.orchestrator.queue.lifecycle import rename_grid
        from recli.shared.specs.grid import grid_name

        rename_grid(self._database, self._record, grid_name(name))
        return self

    def delete(self) -> None:
        """Delete it for good, with the runs and files that no other grid has."""
        from recli.orchestrator.queue.deletion import delete_grid

        with self._session.working():
            runs = delete_grid(self._database, record := self._record)
        self._session.say(f"Deleted {record.name}, and {count(runs, 'run')} that only it had.")

    @property
    def _database(self) -> Database:
        return self._session.database

    @property
    def _record(self) -> GridRecord:
        return as_stored_now(self._database, self._known)

    def _progress(self) -> Progress:
        return read_progress(self._database, self._record.id)

    def _in_background(self) -> threading.Thread | None:
        thread = self._session.background.get(self._known.id)
        return thread if thread and thread.is_alive() else None

    def _start(self) -> Self:
        """Without a cluster, a thread keeps the local worker going."""
        from recli.orchestrator.watching import run_grid

        session, database = self._session, self._database

        def unless_closed(_: Progress) -> None:
            if session.closing.is_set():
                raise _Closed

        def run() -> None:
            try:
                with suppress(_Closed):
                    run_grid(database, self._known.id, unless_closed)
            except RecliError as error:
                _LOG.warning("%s has stopped: %s", self._known.name, error)

        is_local = not session.site.broker_url
        if is_local and self.state == JobState.RUNNING and not self._in_background():
            session.background[self._known.id] = thread = threading.Thread(target=run, daemon=True)
            thread.start()
        return self

    def _follow(self) -> Progress:
        from recli.orchestrator.watching import run_grid

        session = self._session
        try:
            with nullcontext(lambda _: None) if session.is_quiet else live_progress() as show:
                while thread := self._in_background():
                    show(self._progress())
                    thread.join(0.5)
                return run_grid(self._database, self._known.id, show)
        except KeyboardInterrupt:
            name = self._known.name
            if session.site.broker_url:
                session.say(f"The cluster goes on. `recli cancel {name}` stops it.")
            elif self._in_background():
                session.say("It goes on in the background. Its `cancel` stops it.")
            else:
                session.say("Stopped. Run the same command to resume.")
            raise
