"""How soon the light commands answer, beside `import torch`. RECLI_HOME must have a grid.

./in-venv --dev python -m benchmarks.startup
"""

import statistics
import subprocess
import sys
import timeit
from functools import partial
from pathlib import Path

from recli.cli.views.formats import print_rows


def median_seconds(command: list[str]) -> float:
    run = partial(subprocess.run, command, stdout=subprocess.DEVNULL, check=True)
    return statistics.median(timeit.repeat(run, number=1, repeat=9))


def main() -> None:
    recli = str(Path(sys.executable).with_name("recli"))
    seconds = {f"recli {word}": median_seconds([recli, word]) for word in ("--help", "status")}
    torch = seconds["import torch"] = median_seconds([sys.executable, "-c", "import torch"])
    rows = [[name, f"{taken:.3f}", f"{taken / torch:.2f}"] for name, taken in seconds.items()]
    print_rows(["command", "seconds", "against torch"], rows)


if __name__ == "__main__":
    main()
