"""`extract` and `serve`."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import click

import recli
from recli.cli.commands.options import FILE, keys_of, reading_options
from recli.cli.views import output
from recli.shared.errors import InputError, need_extra, writing_out

TOKEN_VARIABLE = "RECLI_SERVE_TOKEN"

_model = click.argument("folder", metavar="MODEL_DIR", type=FILE)
_entities = click.option(
    "--entities",
    metavar="FILE|PIPELINE",
    help="A list of names, or a spaCy pipeline.  [default: the model's tagger]",
)
_threshold = click.option(
    "--threshold", type=float, metavar="P", help="Keep only the triples that are so sure."
)


@click.command()
@_model
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=FILE)
@_entities
@_threshold
@click.option("--merge", is_flag=True, help="Give each fact once, with its count.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["jsonl", "csv", "ntriples", "label-studio"], case_sensitive=False),
    help="[default: by the ending of --out, or else jsonl]",
)
@click.option("--base-iri", metavar="IRI", help="For N-Triples.  [default: urn:recli:]")
@click.option("--out", type=FILE, help="A file. The same command then resumes a stopped run.")
@reading_options
def extract(
    folder: Path,
    paths: tuple[Path, ...],
    entities: str | None,
    threshold: float | None,
    merge: bool,
    form: str | None,
    base_iri: str | None,
    out: Path | None,
    **options: Any,
) -> None:
    """Find the triples in text files, folders, tables of texts, or standard input as -."""
    from recli.cli.views.triples import checked_base, print_triples

    form = form or {".csv": "csv", ".nt": "ntriples"}.get(
        out.suffix.lower() if out else "", "jsonl"
    )
    if merge and form == "label-studio":
        raise InputError("Label Studio's tasks show each triple in its text. Leave out --merge.")
    model, base = recli.Model(folder), checked_base(base_iri)
    with ExitStack() as stack:
        extraction = model._extraction([*paths], entities, threshold, keys_of(options), stack)
        read = [*extraction.texts.files, Path(entities or "")]
        if out and out.exists() and any(own.exists() and out.samefile(own) for own in read):
            raise InputError(f"{out} is also an input. Change --out, or move it away.")
        journal = stack.enter_context(_written_to(out)) if out else None
        found = model._found(extraction, journal, may_share=True)
        print_triples(found, extraction.extractor.columns, form, merge, base)
    for line in extraction.notes():
        output.note(line)


@contextmanager
def _written_to(out: Path) -> Iterator[Path | None]:
    """What is printed appears there whole or not at all. It gives a file for the work so far."""
    if out.exists() and not out.is_file():  # a pipe or a device
        with writing_out(out), out.open("w", encoding="utf-8") as file, redirect_stdout(file):
            yield None
        return
    out = out.resolve()
    partial, journal = (out.with_name(f"{out.name}.{end}") for end in ("partial", "resume"))
    if journal.exists():
        output.note(f"Resuming from {journal.name}.")
    with writing_out(out):
        with partial.open("w", encoding="utf-8", newline="") as file, redirect_stdout(file):
            try:
                yield journal
            except KeyboardInterrupt:
                output.note("Stopped. Run the same command to resume.")
                raise
        partial.replace(out)
        journal.unlink(missing_ok=True)


@click.command()
@_model
@click.option(
    "--host", default="127.0.0.1", show_default=True, help=f"Any other needs {TOKEN_VARIABLE}."
)
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@_entities
@_threshold
def serve(
    folder: Path, host: str, port: int, entities: str | None, threshold: float | None
) -> None:
    """Answer POST /predict and POST /extract, and show a page for trying the model."""
    from recli.model import check_choices
    from recli.worker.extraction.listening import address_of, listen

    for module in ("fastapi", "uvicorn"):
        need_extra("serve", "The server", module)
    check_choices(threshold or 0.0, 1)
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    with listen(host, port, bool(token)) as listener:
        from recli.worker.extraction.server import run_server

        model = recli.load(folder)
        ready = f"Serving {folder} at {address_of(listener)}. Ctrl-C stops it."
        run_server(model._service(entities, threshold), listener, token, lambda: output.note(ready))
