"""A comparison of cells, as a table and in plain words."""

from collections.abc import Iterator
from dataclasses import asdict

import click

from recli.cli.views.formats import print_records, print_rows
from recli.cli.views.latex import floats, tabular, with_needs
from recli.cli.views.output import count, printable
from recli.cli.views.result_rows import chosen_note, metric_title
from recli.cli.views.results import print_skipped
from recli.orchestrator.analysis.comparison import Comparison
from recli.orchestrator.analysis.intervals import LEVEL
from recli.shared.store.records import GridRecord

_NAMED = 6


def print_comparison(found: Comparison, grid: GridRecord, form: str) -> None:
    if form in ("csv", "json"):
        print_records(map(asdict, found.cells), form)
        print_skipped(found.notes, form)
        return
    if form == "table":
        for sentence in conclusion(found):
            click.echo(click.wrap_text(printable(sentence), 96))
        click.echo()
    rows = [
        [
            *(cell.title, str(cell.seeds), f"{cell.dev_mean:.3f}", f"{cell.test_mean:.3f}"),
            "" if cell.verdict == "reference" else f"{cell.difference:+.3f}",
            "" if cell.low is None else f"{cell.low:+.3f} to {cell.high:+.3f}",
            cell.verdict,
        ]
        for cell in found.cells
    ]
    columns = ["cell", "seeds", "dev", "test", "difference", "interval", "verdict"]
    if form == "latex":
        reference = next(cell.title for cell in found.cells if cell.verdict == "reference")
        about = f"Differences on the test set of {grid.dataset} from this model: {reference}."
        caption = " ".join([about, method(found, grid), *found.notes])
        caption += " A * marks a real difference."
        header, body = ["Model", "Dev", "Test", "Difference", "Interval"], []
        for title, _, dev, test, difference, interval, verdict in rows:
            mark = "*" * (verdict in ("better", "worse"))
            body.append([title, dev, test, difference + mark, interval])
        click.echo(with_needs(floats(header, body, caption, f"{grid.name}-compared")))
        return
    if form == "tabular":
        click.echo(tabular(columns, rows))
    else:
        print_rows(columns, rows, form)
    print_skipped(found.notes, form)
    if form == "table":
        click.echo("\n" + click.wrap_text(printable(method(found, grid)), 96))


def method(found: Comparison, grid: GridRecord) -> str:
    return (
        f"Scores are {metric_title(grid)}. The intervals count the noise of the seeds and of "
        f"{count(found.test_sentences, 'test sentence')}, and hold together with "
        f"{LEVEL:.0%} confidence over {count(len(found.cells) - 1, 'comparison')}."
        + f" They allow for the {found.folds} folds sharing their training data."
        * bool(found.folds)
    )


def conclusion(found: Comparison) -> Iterator[str]:
    winner = found.cells[0]
    reference = next(cell for cell in found.cells if cell.verdict == "reference")
    if not found.folds:
        yield f"The winner on dev is {winner.title}. It has {winner.test_mean:.3f} on test."
    elif found.chosen_test is None:
        yield f"The winner on dev is {winner.title}. `recli results` has each grid's fair score."
    else:
        yield f"The winner on dev is {winner.title}. {chosen_note(found.chosen_test)}"
    if len(found.cells) == 1:
        yield "There is no other cell to compare it with."
    if not found.shares_dev:
        yield "The grids have different dev sets, so that choice is rough."
    it = "it" if reference is winner else reference.title
    for verdict, words in (
        ("indistinguishable", f"On test, these cannot be told apart from {it}"),
        ("better", f"On test, these are really better than {it}"),
        ("worse", f"On test, these are really worse than {it}"),
        ("unknown", "With one seed, nothing can be said of these; use --seeds 3"),
    ):
        if names := [cell.title for cell in found.cells if cell.verdict == verdict]:
            more = f"; and {len(names) - _NAMED} more" if names[_NAMED:] else ""
            yield f"{words}: {'; '.join(names[:_NAMED])}{more}."
    for own in found.unbeaten:
        what = "No model beats the baseline" if own.is_bow else "No graph beats having none"
        yield f"{what}: on test, none is really better than {own.title}, with {own.test_mean:.3f}."
    if found.unfinished:
        yield f"Left out: {count(found.unfinished, 'cell')} with no final run yet."
