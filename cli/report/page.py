"""Gathers the report's parts, and fills its template."""

import base64
import io
import re
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from recli.cli.report import figures
from recli.cli.views import drawing
from recli.cli.views.comparison import conclusion, method
from recli.cli.views.notes import audit_notes, audits_of, graph_notes
from recli.cli.views.output import note
from recli.cli.views.result_rows import metric_title, small_set_note, strict_notes
from recli.orchestrator.analysis.comparison import compare
from recli.orchestrator.analysis.curves import Predicted, Predictions, curves
from recli.orchestrator.analysis.importance import importances
from recli.orchestrator.analysis.lineage import lineage
from recli.orchestrator.analysis.published import CITATIONS
from recli.orchestrator.analysis.results import read_results
from recli.shared.errors import InputError, writing_out
from recli.shared.states import RunKind
from recli.shared.store.database import Database
from recli.shared.store.records import GridRecord
from recli.worker.inference.run_inputs import graphs_at, token_counts
from recli.worker.pipeline.graphs.sentence import SentenceGraph

_CELLS_BY_LENGTH, _ERRORS = 4, 8


def write_report(database: Database, grid: GridRecord, out: Path) -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["picture"] = _picture
    with ExitStack() as styled:
        page = environment.get_template("template.html").render(_contents(database, grid, styled))
    with writing_out(out):
        out.write_text(page, "utf-8")


def _contents(database: Database, grid: GridRecord, styled: ExitStack) -> dict[str, Any]:
    """`styled` is given the style that the figures must be saved in."""
    best = lineage(database, grid)
    every = read_results(database, grid)
    cells = [cell for cell in every if cell.seeds]
    compared, learning = compare(database, [grid], None), curves(database, grid)
    leaders = {
        cell.title: Predictions(database, grid, cell.cell_id)
        for cell in compared.cells[:_CELLS_BY_LENGTH]
    }
    winner = next(iter(leaders.values()))
    errors = winner.worst_errors(best.run.id, _ERRORS)
    graphs = graphs_at(best, [row.position for row in errors])
    baselines = {cell.id for cell in every if cell.model == "bow"}  # with no setting in common
    searched = [curve for curve in learning if curve.cell_id not in baselines]
    importance = importances(searched)
    try:
        measures = token_counts(best, [row.position for row in winner.rows])
    except InputError as error:  # such as a parser whose folder is gone
        note(f"The scores by length are left out. {error}", "yellow")
        measures = {}
    texts = [
        *(cell.title(cells) for cell in cells),
        *{label for pair in winner.confusions() for label in pair},
    ]
    styled.enter_context(
        drawing.style(texts + [t for g in graphs or () for t in drawing.texts_of(g)])
    )
    return {
        "grid": grid,
        "metric": metric_title(grid),
        "winner": compared.cells[0].title,
        "params": best.run.params,
        "conclusion": list(conclusion(compared)),
        "warnings": [*compared.notes, *small_set_note(grid)],
        "heat_map": figures.heat_map(cells),
        "cells": [(c.title(cells), c) for c in cells],
        "citation": any(c.published.f1 for c in cells) and CITATIONS[grid.spec["benchmark"]],
        "notes": list(graph_notes(every)),
        "strict_notes": strict_notes(cells, grid),
        "intervals": compared.cells[1:] and figures.intervals(compared.cells),
        "method": method(compared, grid),
        "curves": figures.learning_curves([c for c in learning if c.cell_id == best.cell.id]),
        "importances": importance.shares and figures.shares(importance.shares),
        "no_importances": importance.obstacle,
        "trials": sum(curve.state != RunKind.FINAL for curve in searched),
        "confusions": figures.confusion_matrix(winner.confusions()),
        "slices": [
            figures.scores_by(
                {name: own.scores_by(measure) for name, own in leaders.items()}, title
            )
            for title, measure in measures.items()
        ],
        "audit_notes": list(audit_notes(every)),
        "audits": audits_of(every),
        "errors": [
            (row, list(_pieces(row)), graphs and _drawn(graphs[n])) for n, row in enumerate(errors)
        ],
        "graphs_are_pruned": graphs is None,
    }


def _drawn(graph: SentenceGraph) -> Figure | None:
    """Without edges, it would only repeat the sentence."""
    is_drawn = graph.edges and len(graph.words) <= drawing.MOST_WORDS
    return drawing.figure_of(graph) if is_drawn else None


def _pieces(row: Predicted) -> Iterator[tuple[str, str]]:
    """The text in pieces, each with the role that it plays, if any."""
    spans = {
        role: (start := getattr(row, f"{role}_start"), start + len(getattr(row, role)))
        for role in ("subject", "object")
    }
    cuts = sorted({0, len(row.text), *spans["subject"], *spans["object"]})
    for start, end in pairwise(cuts):
        yield row.text[start:end], next((r for r, (a, b) in spans.items() if a <= start < b), "")


def _picture(figure: Figure) -> str:
    """As an image, in which a browser runs nothing."""
    drawn = io.StringIO()
    figure.savefig(drawn, format="svg", bbox_inches="tight", facecolor="white")
    # XML has no way to write control characters.
    svg = re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", "\ufffd", drawn.getvalue())
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
