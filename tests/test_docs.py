import importlib.util
import re
import shlex
from pathlib import Path

import click
import pytest

from recli.cli.main import recli
from recli.orchestrator.planning.plan import plan_grid
from recli.shared.specs.grid import build_spec
from recli.shared.store.query import VIEWS, read_only_query
from tests.support.grids import claim, finish_final, prepare, submit

DOCS = Path(__file__).parents[1] / "docs"

pages = pytest.mark.parametrize(
    "page", ["../README.md", "../CHANGELOG.md", *sorted(p.name for p in DOCS.glob("*.md"))]
)


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def test_the_documented_views_and_queries_are_true(database):
    submit(database)
    prepare(database)
    finish_final(database, claim(database))
    results = [read_only_query(database, query)[1] for query in blocks("sql.md", "sql")]
    assert [len(rows) for rows in results] == [1, 0, 1, 0, 1]
    for view in VIEWS:
        columns = read_only_query(database, f"SELECT * FROM {view} LIMIT 0")[0]
        assert f"`{', '.join(columns)}`" in (DOCS / "sql.md").read_text("utf-8")


def test_the_documented_config_makes_a_plan(tmp_path, site):
    (tmp_path / "grid.toml").write_text(blocks("commands.md", "toml")[0])
    planned = plan_grid(build_spec({"dataset": "demo"}, tmp_path / "grid.toml"), site)
    assert len(planned.cells) == 4 and "weight_decay" in planned.cells[0].recipe.space


@pages
def test_every_command_has_the_options_that_it_is_shown_with(page):
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        for module in re.findall(r"python -m (?:unittest )?(\S+)", line):
            assert importlib.util.find_spec(module), line
        if shown := re.match(r"(?:\./|exec )?recli (.*?)( > \S+.*)?$", line):
            command, words = recli, shlex.split(shown[1], comments=True)
            while isinstance(command, click.Group):
                command = command.commands[words.pop(0)]
            assert command.make_context("recli", words).args == []


@pages
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", (DOCS / page).read_text("utf-8")
    ):
        target = (DOCS / page).parent / name if name else DOCS / page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
