"""Makes `.venv` from the pinned versions if it is missing or stale, then runs a program in it.

Usage: bootstrap.py [--dev] PROGRAM [ARGUMENT...]
"""

import fcntl
import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"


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
        venv.create(VENV, clear=has_moved or not python.exists(), symlinks=True, with_pip=True)
        home.write_text(str(ROOT))
        project = ".[dev]" if with_dev_tools else ".[all]"
        pip = [str(python), "-m", "pip", "install", "--quiet", "-c", "constraints.txt"]
        subprocess.run([*pip, "-e", project], cwd=ROOT, stdout=sys.stderr, check=True)
        for stamp in stamps:
            stamp.write_text(wanted)


def main() -> None:
    with_dev_tools = sys.argv[1] == "--dev"
    program, *arguments = sys.argv[1 + with_dev_tools :]
    try:
        install(with_dev_tools)
    except subprocess.CalledProcessError:
        sys.exit(
            "Could not set up .venv; see above. Check the network and the free disk space, and "
            "run this again. On Debian and Ubuntu, Python also needs the package python3-venv."
        )
    except KeyboardInterrupt:
        sys.exit(130)
    os.execv(VENV / "bin" / program, [str(VENV / "bin" / program), *arguments])


if __name__ == "__main__":
    main()
