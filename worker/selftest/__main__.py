"""`python -m worker.selftest`, in a source tree: `recli doctor --gpu` with nothing installed."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.append(str(Path(__file__).resolve().parents[2] / "src"))
    from recli.worker.selftest.report import report

    text, passed = report()
    print(text)
    sys.exit(not passed)
