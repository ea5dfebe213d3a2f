"""The examples in docstrings and in the manual run, and print what they show."""

import doctest
import inspect
import shutil
from importlib import import_module
from pathlib import Path

import pytest

import recli
from tests.support.stages import results_of
from tests.test_docs import DOCS, blocks

MODULES = [
    "recli" + "".join(f".{part}" for part in path.relative_to(root).with_suffix("").parts)
    for root in [DOCS.parent / "src" / "recli"]
    for path in [*root.glob("*.py"), *(p for link in root.iterdir() for p in link.rglob("*.py"))]
    if ">>> " in path.read_text("utf-8")
]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The examples' grid, trained in this process, so that submitting it starts no worker."""
    folder = tmp_path_factory.mktemp("examples")
    with recli.Project(folder / "experiments", quiet=True) as project:
        results_of(project._session.database, graphs="none,syn", seeds=2, name="first")
        project.grid("first").export(folder / "model")
    return folder


@pytest.fixture
def names(trained, tmp_path, monkeypatch):
    shutil.copytree(trained, tmp_path / "copy")
    monkeypatch.chdir(tmp_path / "copy")
    with recli.Project("experiments", quiet=True) as project:
        yield {"recli": recli, "project": project, "Path": Path}


@pytest.mark.parametrize("name", sorted({*MODULES}))
def test_docstrings(name, names):
    module = import_module(name.removesuffix(".__init__"))
    found = doctest.testmod(module, extraglobs=names, optionflags=doctest.ELLIPSIS, verbose=False)
    assert found.attempted and not found.failed


@pytest.mark.parametrize("page", ["python.md", "../README.md"])
def test_the_manual(page, names):
    shutil.rmtree("model")
    for block in blocks(page, "python"):
        exec(block, names)
    assert names["model"].labels


def test_every_public_method_says_what_it_does():
    for kind in (recli.Project, recli.Grid, recli.Model):
        methods = [own for name, own in vars(kind).items() if callable(own) and name[0] != "_"]
        assert methods and all(method.__doc__ for method in methods)
    assert all(getattr(recli, name) for name in recli.__all__)


@pytest.mark.parametrize("kind", [recli.Project, recli.Grid, recli.Model])
def test_editors_can_read_each_methods_signature(kind):
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        assert name.startswith("_") or "self" in inspect.signature(method).parameters
