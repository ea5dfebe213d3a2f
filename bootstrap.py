"""Makes `.venv` from the pinned versions if it is missing or stale, then runs a program in it.

Usage: bootstrap.py [--dev] PROGRAM [ARGUMENT...]. `in-venv` chooses the Python that runs it.
"""

import fcntl
import hashlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"

# What pip prints, and what that means. The order counts: pip ends a failed request by saying
# that no version exists, and a full disk by saying that a build failed.
CAUSES = {
    r"No space left|Disk quota exceeded": (
        "The disk is full. Free some space here, and in TMPDIR, where pip unpacks."
    ),
    r"CERTIFICATE_VERIFY_FAILED": (
        "pip does not trust the package index's certificate. Set PIP_CERT to your site's CA file."
    ),
    r"Retry\(total=0|Max retries exceeded|ReadTimeoutError|IncompleteRead|incomplete-download": (
        "pip could not reach the package index. Check the network, or set PIP_INDEX_URL to a "
        "mirror."
    ),
    r"No matching distribution|ResolutionImpossible|requires a different Python": (
        "pip found no release that fits both constraints.txt and this Python. If you use a mirror "
        "or constraints of your own, check that they allow the version named above."
    ),
    r"Failed (building|to build)|metadata-generation-failed": (
        "A package has no wheel for this machine, and did not compile. docs/installing.md lists "
        "the platforms that need no compiler."
    ),
}


def cause_of(output: str) -> str:
    found = (cause for sign, cause in CAUSES.items() if re.search(sign, output))
    return next(found, "pip's output above gives the reason.")


def run_pip(python: Path, project: str) -> None:
    command = [str(python), "-m", "pip", "install", "-c", "constraints.txt", "-e", project]
    output = ""
    # pip names the packages of a conflict only among its progress, which --quiet would drop.
    with tempfile.TemporaryFile("w+", errors="replace") as progress:
        with subprocess.Popen(
            command, cwd=ROOT, stdout=progress, stderr=subprocess.PIPE, errors="replace"
        ) as pip:
            for line in pip.stderr or ():
                sys.stderr.write(line)
                output += line
        progress.seek(0)
        if conflict := re.search(r"The conflict is caused by:\n(.+\n)+", progress.read()):
            sys.stderr.write(conflict[0])
    if pip.returncode == -signal.SIGKILL:
        sys.exit("pip was killed, which usually means too little memory. Run this with more.")
    if pip.returncode:
        sys.exit(f"Could not set up .venv with Python {sys.version.split()[0]}. {cause_of(output)}")


def install(with_dev_tools: bool) -> None:
    pins = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    # The path is part of it, because a virtual environment does not survive being moved.
    wanted = hashlib.sha256(pins + bytes(ROOT)).hexdigest()
    stamps = [VENV / "installed"] + ([VENV / "installed-dev"] if with_dev_tools else [])
    python, home = VENV / "bin" / "python", VENV / "made-in"

    def is_ready() -> bool:
        return python.exists() and all(s.exists() and s.read_text() == wanted for s in stamps)

    if is_ready():
        return
    with (ROOT / ".venv.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if is_ready():
            return
        print(f"Setting up {VENV}. This takes a few minutes, once.", file=sys.stderr)
        has_moved = home.exists() and home.read_text() != str(ROOT)
        # venv would keep the link to another Python, such as one that `in-venv` has turned down.
        is_foreign = python.resolve() != Path(sys.executable).resolve()
        venv.create(VENV, clear=has_moved or is_foreign, symlinks=True, with_pip=True)
        home.write_text(str(ROOT))
        run_pip(python, ".[dev]" if with_dev_tools else ".[all]")
        for stamp in stamps:
            stamp.write_text(wanted)


def main() -> None:
    with_dev_tools = sys.argv[1] == "--dev"
    program, *arguments = sys.argv[1 + with_dev_tools :]
    try:
        install(with_dev_tools)
    except subprocess.CalledProcessError as error:
        sys.exit(
            f"{sys.executable} could not put pip into .venv:\n{os.fsdecode(error.output or b'')}"
            "Check the free disk space, or put another Python first on the PATH."
        )
    except OSError as error:
        sys.exit(f"Could not set up .venv ({error}). The clone must be writable, with free space.")
    except KeyboardInterrupt:
        sys.exit(130)
    os.execv(VENV / "bin" / program, [str(VENV / "bin" / program), *arguments])


if __name__ == "__main__":
    main()
