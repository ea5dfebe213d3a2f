"""A grid's results with titles and a caption: for a paper, and for a notebook."""

from itertools import groupby
from typing import Any

from recli.cli.views.latex import Best, floats, tabular, with_needs
from recli.cli.views.notebook import table_html
from recli.cli.views.notes import audit_notes
from recli.cli.views.result_rows import (
    LABEL_HEADER,
    best_on_dev,
    fold_notes,
    label_row,
    metric_title,
    published_note,
    readable_rows,
    rescored_note,
    seeds_of,
    small_set_note,
    strict_notes,
)
from recli.orchestrator.analysis.rescoring import results_by, results_per_label
from recli.orchestrator.analysis.results import (
    PARSER_COLUMNS,
    Result,
    read_parser_scores,
    read_results,
)
from recli.shared.datasets.bad_rows import skipped_note
from recli.shared.store.database import Database
from recli.shared.store.records import GridRecord

_HELD_TABLES = 12


def results_latex(
    database: Database, grid: GridRecord, by: str | None, per_label: bool, is_bare: bool = False
) -> str:
    notes = [*rescored_note(grid, by), *skipped_note(grid.skipped)]
    (grid, cells), tables = results_by(database, grid, by), list[tuple[Any, Any, str, str]]()
    if not cells:
        scores = [[*map(str, row.values())] for row in read_parser_scores(database, grid)]
        tables.append((PARSER_COLUMNS, scores, "Labelled edges of the trained parser.", grid.name))
    elif per_label:
        for cell, labels in groupby(results_per_label(database, grid), lambda own: own.cell):
            about = f"Test scores for each label of {grid.dataset}, with {cell.title(cells)}"
            caption = f"{about}: the mean ± the standard deviation over {seeds_of([cell])}."
            rows = [label_row(label) for label in labels]
            tables.append((LABEL_HEADER, rows, caption, f"{grid.name}-{cell.id}"))
    else:
        titled = _titled(cells)
        about = f"{metric_title(grid)} on {grid.dataset}: the mean over {seeds_of(cells)}"
        about += " ± the standard deviation" * any(c.test_std is not None for c in cells)
        caption = f"{about}. The best on dev is in bold."
        notes += strict_notes(cells, grid) + fold_notes(grid)
        notes += published_note(cells, grid) + _unseen_note(titled)
        tables.append(([*titled[0]], [[*row.values()] for row in titled], caption, grid.name))
    if is_bare:
        comments = [f"% {' '.join(line.split())}" for line in skipped_note(grid.skipped)]
        return "\n".join([*(tabular(columns, rows) for columns, rows, *_ in tables), *comments])
    whole = (
        floats(columns, rows, " ".join([caption[0].upper() + caption[1:], *notes]), label)
        for columns, rows, caption, label in tables
    )
    # LaTeX holds only so many tables that it has not yet placed.
    return with_needs(
        ("\n\\clearpage\n" if len(tables) > _HELD_TABLES else "\n").join(whole) or "%"
    )


def results_html(database: Database, grid: GridRecord, progress: str) -> str:
    if not (cells := read_results(database, grid)):
        return table_html(read_parser_scores(database, grid), f"{grid.name}: {progress}", ())
    titled = _titled(cells)
    about = f"{metric_title(grid)}, mean ± standard deviation over {seeds_of(cells)}"
    warnings = [line for line in audit_notes(cells) if line.startswith("Warning")]
    notes = [*skipped_note(grid.skipped), *published_note(cells, grid), *_unseen_note(titled)]
    below = [
        "The best on dev is in bold.",
        *notes,
        *strict_notes(cells, grid),
        *small_set_note(grid),
        *fold_notes(grid),
        *warnings,
    ]
    return table_html(titled, f"{grid.name} ({progress}): {about}", below)


def _unseen_note(titled: list[dict[str, str]]) -> list[str]:
    return ["Unseen: the test examples whose entities train lacks."] * ("Unseen" in titled[0])


def _titled(cells: list[Result]) -> list[dict[str, str]]:
    """Only the columns that a paper would show."""
    names = {"dev": "Dev", "test": "Test", "test strict": "Strict", "test entities": "Entities"}
    names |= {"test unseen": "Unseen", "published": "Published"}
    best, rows = best_on_dev(cells), []
    for cell, whole in zip(cells, readable_rows(cells, "test"), strict=True):
        row = {"Model": cell.title(cells)}
        row |= {
            title: whole[name]
            for name, title in (names | {"state": "State"}).items()
            if name in whole
        }
        rows.append(row | {name: Best(row[name]) for name in ("Dev", "Test") if cell is best})
    return rows
