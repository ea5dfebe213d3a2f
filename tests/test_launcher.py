"""`in-venv` and `bootstrap.py` on imitated machines. docs/installing.md has the real checks."""

import runpy
import shutil
import subprocess
import sys
import venv
from functools import partial
from pathlib import Path

import pytest

from tests.support.stubs import stub

ROOT = Path(__file__).parents[1]
VERSIONS = "needs Python 3.14"


def python(path, version, setup="pass"):
    """Answers the check as that version would, and prints its path in place of bootstrapping."""
    patch = f"import sys; sys.version_info = {version}; {setup}; exec(sys.argv.pop(1))"
    check = f'shift 2; exec "{sys.executable}" -IS -c "{patch}" "$@"'
    return stub(path, f'if [ "$2" = -c ]; then {check}; fi; shift 2; echo "$0" "$@"')


@pytest.fixture
def launch(tmp_path):
    """The PATH is the folders `first` and `second`, on a supported Linux."""
    shutil.copy(ROOT / "in-venv", tmp_path)
    stub(tmp_path / "second/uname", "echo Linux x86_64")
    stub(tmp_path / "second/getconf", "echo glibc 2.28")
    (tmp_path / "second/dirname").symlink_to(shutil.which("dirname"))
    path = {"PATH": f"{tmp_path}/first:{tmp_path}/second"}
    command = [tmp_path / "in-venv", "recli", "status"]
    return partial(subprocess.run, command, env=path, capture_output=True, text=True)


@pytest.mark.parametrize("name", ["python3", "python3.14"])
def test_a_python_that_works_is_found_behind_those_that_do_not(launch, tmp_path, name):
    python(tmp_path / ".venv/bin/python", (3, 13, 0))
    python(tmp_path / "first/python3", (3, 15, 0))
    python(tmp_path / "first/python3.14", (3, 14, 0), "sys.abiflags = 't'")
    stub(tmp_path / "second/python3", "echo pyenv: python3: command not found; exit 127")
    good = python(tmp_path / "second" / name, (3, 14, 0))
    assert launch().stdout == f"{good} recli status\n"


def test_a_venv_that_works_is_kept(launch, tmp_path):
    own = python(tmp_path / ".venv/bin/python", (3, 14, 9))
    python(tmp_path / "first/python3", (3, 14, 0))
    assert launch().stdout == f"{own} recli status\n"


def test_without_one_the_message_names_what_is_there_and_what_works(launch, tmp_path):
    new = python(tmp_path / "first/python3", (3, 15, 1))
    python(tmp_path / "second/python3", (3, 13, 9))
    python(tmp_path / "second/python3.14", (3, 14, 0), "sys.modules['ensurepip'] = None")
    done = launch()
    assert done.returncode == 2
    for part in (f"{new} is 3.15.1", "is 3.13.9", "install python3-venv", VERSIONS, "put uv"):
        assert part in done.stderr


def test_uv_is_asked_for_one(launch, tmp_path):
    python(tmp_path / "first/python3", (3, 13, 0))
    fetched = python(tmp_path / "fetched/python", (3, 14, 5))
    stub(tmp_path / "first/uv", f"echo {fetched}")
    assert launch().stdout == f"{fetched} recli status\n"
    stub(tmp_path / "first/uv", "exit 2")
    done = launch()
    assert done.returncode == 2 and VERSIONS in done.stderr and "uv could not" in done.stderr


@pytest.mark.parametrize(
    ("machine", "programs", "named"),
    [
        ("Darwin x86_64", {}, "an Intel Mac"),
        ("Darwin arm64", {"sw_vers": "echo 13.6.1"}, "macOS 13.6.1"),
        ("Darwin arm64", {"sw_vers": "echo 14.0"}, None),
        ("Linux x86_64", {"getconf": "echo glibc 2.17"}, "Linux with glibc 2.17"),
        ("Linux aarch64", {"getconf": "echo glibc 2.40.9000"}, None),
        ("Linux x86_64", {"getconf": "exit 1", "ldd": "echo musl >&2; exit 1"}, "Linux with musl"),
        ("Linux x86_64", {"getconf": "exit 1"}, None),
        ("Linux ppc64le", {}, "Linux ppc64le"),
    ],
)
def test_a_platform_without_torch_is_refused_first(launch, tmp_path, machine, programs, named):
    python(tmp_path / ".venv/bin/python", (3, 14, 0))
    for name, script in {"uname": f"echo {machine}", **programs}.items():
        stub(tmp_path / "first" / name, script)
    done = launch()
    if named:
        assert (done.returncode, done.stdout) == (2, "")
        assert f"no build for {named}" in done.stderr and "glibc 2.28" in done.stderr
    else:
        assert (done.returncode, done.stderr) == (0, "")


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes a real .venv, whose pip is the Python source that it is given."""
    for name in ("bootstrap.py", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    create = venv.create
    monkeypatch.setattr(venv, "create", lambda *a, **k: create(*a, **k | {"with_pip": False}))

    def install(pip):
        (tmp_path / "pip.py").write_text(pip)
        runpy.run_path(str(tmp_path / "bootstrap.py"))["install"](with_dev_tools=False)

    return install


def test_a_venv_half_made_by_another_python_is_replaced(install, tmp_path):
    (tmp_path / ".venv/lib/python3.13").mkdir(parents=True)
    (link := tmp_path / ".venv/bin/python").parent.mkdir()
    link.symlink_to(stub(tmp_path / "python3.13", "exit 1"))
    install("")
    assert link.resolve() == Path(sys.executable).resolve()
    assert not (tmp_path / ".venv/lib/python3.13").exists()
    assert (tmp_path / ".venv/installed").exists()


@pytest.mark.parametrize(
    ("printed", "cause"),
    [
        ("Retrying (Retry(total=0, connect=None))\nNo matching distribution", "the network"),
        ("Retrying (Retry(total=4, connect=None))\nNo matching distribution", "no release"),
        ("Retry(total=0) [SSL: CERTIFICATE_VERIFY_FAILED]", "PIP_CERT"),
        ("ERROR: ResolutionImpossible", "no release"),
        ("[Errno 28] No space left on device\nFailed building wheel", "disk is full"),
        ("ERROR: Failed building wheel for blis", "did not compile"),
        ("Something new", "output above"),
    ],
)
def test_a_failed_install_names_its_cause(install, tmp_path, capfd, printed, cause):
    with pytest.raises(SystemExit, match=cause) as caught:
        install(f"raise SystemExit({printed!r})")
    assert ("network" in str(caught.value)) == (cause == "the network")
    assert printed in capfd.readouterr().err
    assert not (tmp_path / ".venv/installed").exists()


def test_a_conflict_is_shown_without_pips_progress(install, capfd):
    conflict = "The conflict is caused by:\n    The user requested (constraint) soupsieve==4.1.6\n"
    with pytest.raises(SystemExit):
        install(f"print('Collecting torch'); print({conflict!r}); raise SystemExit(1)")
    printed = capfd.readouterr()
    assert conflict in printed.err and "Collecting" not in printed.err + printed.out
