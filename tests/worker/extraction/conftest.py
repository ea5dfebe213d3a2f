import shutil

import pytest

import recli
from tests.support.annotations import LIVES, brat, marked
from tests.support.stages import results_of


@pytest.fixture(scope="session")
def lives(tmp_path_factory):
    """A folder with a corpus, its grid's home and its model. Each test relation can be missed."""
    folder = tmp_path_factory.mktemp("lives")
    for split, names in (("train", "[a-r]*"), ("test", "[s-z]*")):
        (folder / "corpus" / split).mkdir(parents=True)
        for file in LIVES.glob(names):
            shutil.copy(file, folder / "corpus" / split)
    odd = marked(
        "[Verdi|Person] was born in [Italy|Place], near [Parma|Place]. He died in [Milan|Place].",
        *((0, 1, "born_in"), (0, 1, "died_in"), (0, 3, "died_in"), (1, 0, "created")),
    )
    brat(folder / "corpus" / "test", [odd])
    with recli.Project(folder / "home", quiet=True) as project:
        flags = {"dataset": str(folder / "corpus"), "models": "bow", "tagger_epochs": 12}
        results_of(project._session.database, **flags)
        project.grid().export(folder / "model")
    return folder
