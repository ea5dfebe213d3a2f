"""The wheel, installed and run away from the checkout."""

import os
import subprocess
import sys

from tests.test_docs import DOCS
from tests.test_extending import PACKAGES

ROOT = DOCS.parent


def files_in(root):
    found = (path for package in PACKAGES for path in (root / package).rglob("*") if path.is_file())
    return {path.relative_to(root) for path in found if "__pycache__" not in path.parts}


def test_it_is_whole_and_runs_in_a_folder_that_has_modules_of_the_same_names(tmp_path):
    site, folder = tmp_path / "site", tmp_path / "project"
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site]
    subprocess.run([*install, ROOT], check=True)
    assert files_in(site) == files_in(ROOT)
    assert list(site.glob("recli-*.dist-info/licenses/LICENSE"))

    (folder / "shared").mkdir(parents=True)
    for name in ("shared/__init__.py", "worker.py", "cli.py"):
        (folder / name).write_text("raise SystemExit('recli imported a module of the user')")
    grid = "--dataset demo --graphs syn --features glove --kg wikidata-path --trials 0 --seeds 1"
    done = subprocess.run(
        [site / "bin" / "recli", "submit-grid", *grid.split()],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "wikidata-path" in done.stdout, done.stderr
