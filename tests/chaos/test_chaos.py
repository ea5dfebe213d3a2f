import subprocess
import sys
from pathlib import Path


def test_grids_come_through_one_fault_of_each_kind():
    command = [sys.executable, "-m", "tests.chaos", "--faults", "18"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "18 faults" in done.stdout and "All checks hold" in done.stdout
