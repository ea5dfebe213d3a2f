import os
import shutil
import subprocess
from pathlib import Path

import pytest
from click.shell_completion import ShellComplete

from recli.cli.main import recli as command_line
from recli.orchestrator.sources.named import PARSER, Source, register
from tests.support.grids import submit
from tests.support.processes import RECLI
from tests.support.servers import free_port


def offered(line):
    *words, typed = line.split(" ")
    items = ShellComplete(command_line, {}, "recli", "_").get_completions(words, typed)
    return [item.value if item.type == "plain" else item.type for item in items]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("submit-grid --graphs chain,syn+se", ["chain,syn+sem"]),
        ("submit-grid --features bert,g", ["bert,glove"]),
        ("submit-grid --kg wo", ["wordnet-nodes"]),
        ("submit-grid --preset ", ["best", "paper", "thesis"]),
        ("submit-grid --dataset se", ["semeval", "sentences.csv"]),
        ("data check my", ["file"]),
        ("results ", []),
    ],
)
def test_it_offers_names_and_creates_nothing(line, expected, site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sentences.csv").touch()
    assert offered(line) == expected
    assert not site.home.exists()


def test_it_offers_stored_grids_and_graphs(database):
    submit(database, name="first")
    register(database, Source(PARSER, "frames", "", {}, artifact="weights"))
    assert offered("compare f") == offered("cancel ") == ["first"]
    assert offered("graph --graph syn+f") == ["syn+fully", "syn+frames"]


def test_a_database_that_is_empty_or_down_offers_nothing(empty_database, monkeypatch):
    assert offered("status ") == []
    monkeypatch.setenv("RECLI_DATABASE_URL", f"postgresql://a@127.0.0.1:{free_port()}/x")
    assert offered("status ") == []


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_bash_completes_with_the_printed_script():
    script = """eval "$(recli completion bash)"
        COMP_WORDS=(recli submit-grid --graphs hi); COMP_CWORD=3
        _recli_completion recli; echo "${COMPREPLY[@]}" """
    path = f"{Path(RECLI).parent}:{os.environ['PATH']}"
    printed = subprocess.check_output(["bash", "-c", script], env=os.environ | {"PATH": path})
    assert printed == b"highsyn\n"
