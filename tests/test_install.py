"""A wheel, an sdist and a git URL, each installed and run away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import pip_install
from tests.test_docs import DOCS

ROOT = DOCS.parent
FOLDERS = ("cli", "worker", "orchestrator", "shared", "migrations")
GRID = {"graphs": "syn", "features": "glove", "kg": "wikidata-path", "trials": 0, "seeds": 1}


def files_in(*folders, below):
    found = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(below) for path in found if "__pycache__" not in path.parts}


@pytest.fixture(scope="module")
def installs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installs")
    (source := folder / "source").mkdir()
    for name in (*FOLDERS, "src"):
        junk = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=junk)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    git = ["git", "-c", "user.name=recli", "-c", "user.email=recli@localhost"]
    commit = [[*git, "init", "-q"], [*git, "add", "."], [*git, "commit", "-qm", "All"]]
    for command in (*commit, [sys.executable, "-m", "hatchling", "build", "-d", folder]):
        subprocess.run(command, cwd=source, check=True)
    (wheel,), (sdist,) = folder.glob("*.whl"), folder.glob("*.tar.gz")
    ways = {"wheel": wheel, "sdist": sdist, "git": f"git+{source.as_uri()}"}
    return {name: pip_install(way, folder / name) for name, way in ways.items()}


@pytest.mark.parametrize("way", ["wheel", "sdist", "git"])
def test_each_way_installs_all_of_recli_and_nothing_else(installs, way):
    site, own = installs[way], {path.name for path in (ROOT / "src" / "recli").glob("*.*")}
    assert {path.name for path in site.iterdir()} == {"bin", "recli", "recli-0.1.0.dist-info"}
    expected = files_in(*(ROOT / name for name in FOLDERS), below=ROOT) | {*map(Path, own)}
    assert files_in(site / "recli", below=site / "recli") == expected and "py.typed" in own
    assert list(site.glob("recli-*.dist-info/licenses/LICENSE"))


def test_the_api_and_the_command_run_beside_modules_of_the_same_names(installs, tmp_path):
    for name in ("shared.py", "worker.py", "cli.py"):
        (tmp_path / name).write_text("raise SystemExit('recli imported a module of the user')")
    (tmp_path / "script.py").write_text(
        f"import recli\nprint(recli.__file__)\nrecli.Project().submit_grid('demo', **{GRID})"
    )

    def output(way, *command):
        own = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(installs[way])}}
        done = subprocess.run(command, capture_output=True, text=True, **own)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert output("sdist", sys.executable, "script.py").startswith(str(installs["sdist"]))
    flags = [f"--{key}={value}" for key, value in GRID.items()]
    command = installs["git"] / "bin" / "recli", "submit-grid", "--dataset=demo"
    assert "wikidata-path" in output("git", *command, *flags)
