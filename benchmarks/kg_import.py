"""Times `recli kg import` on random graphs of two sizes, with its peak memory and disk. Linux only.

./in-venv --dev python -m benchmarks.kg_import
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import click

from benchmarks.generated import write_random_facts
from recli.cli.views.formats import print_rows


def disk_use(folder: Path) -> int:
    sizes = []
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            sizes.append(path.stat().st_size)
    return sum(sizes)


def measure(file: Path) -> list[str]:
    """Resident memory counts the mapped files too."""
    with tempfile.TemporaryDirectory() as home:
        environment = {k: v for k, v in os.environ.items() if not k.startswith("RECLI_")}
        environment |= {"RECLI_HOME": home, "RECLI_CACHE": home}
        recli = [sys.executable, "-m", "recli"]
        subprocess.run([*recli, "db", "upgrade"], env=environment, check=True, capture_output=True)
        started, most_disk = time.perf_counter(), 0
        process = subprocess.Popen(
            [*recli, "kg", "import", str(file), "--name", "x"], env=environment
        )
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            most_disk = max(most_disk, disk_use(Path(home)))
            time.sleep(0.1)
        seconds, (_, status, usage) = time.perf_counter() - started, ended
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise click.ClickException("The import failed.")
        sizes = (usage.ru_maxrss * 1024, most_disk, disk_use(Path(home)))
        return [f"{seconds:.1f}", *(f"{size / 1e6:,.0f}" for size in sizes)]


@click.command()
@click.option("--small", default=2_000_000)
def main(small: int) -> None:
    rows = []
    for suffix, count in ((".tsv", small), (".tsv", 10 * small), (".nt", small)):
        with tempfile.TemporaryDirectory() as folder:
            file = write_random_facts(Path(folder, f"facts{suffix}"), count)
            rows.append([suffix, f"{count:,}", *measure(file)])
    print_rows(["format", "triples", "seconds", "memory MB", "most disk MB", "stored MB"], rows)


if __name__ == "__main__":
    main()
