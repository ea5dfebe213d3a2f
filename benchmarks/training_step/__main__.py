"""Times a training step of every layer on SemEval's graphs, beside PyTorch Geometric's.

    ./in-venv --dev python -m benchmarks.training_step
    python -m benchmarks.training_step --bare    # needs only torch, NumPy and PyG

All sides get the same batches, dropout, fused AdamW, threads and allocator settings, and take turns
at each case. Ours also assembles its batch inside the timed step; PyG's are ready beforehand.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from benchmarks.timing import job_environment
from benchmarks.training_step.workload import FEATURES, GRAPHS, Case, write_generated
from recli.shared.registry import OWN_LAYERS

Figures = dict[str, float]
Measure = Callable[[Case], Figures]


@contextmanager
def timer(python: Path, side: str, folder: Path, threads: int) -> Iterator[Measure]:
    command = [str(python), "-m", "benchmarks.training_step.timer", side, str(folder), str(threads)]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=job_environment(), **pipes) as process:
        assert process.stdin and process.stdout
        cases, answers = process.stdin, process.stdout
        print(f"{side}: {answers.readline()}", end="")

        def measure(case: Case) -> Figures:
            print(json.dumps(case), file=cases, flush=True)
            return json.loads(answers.readline())

        yield measure


def median(rounds: Sequence[Figures], name: str) -> float:
    return statistics.median(figures[name] for figures in rounds)


def peer_cell(peer: Sequence[Figures], ours: Sequence[Figures]) -> str:
    if "ms" not in peer[0]:
        return f"not run: needs over {peer[0]['gigabytes']:.0f} GB"
    ratios = [theirs["ms"] / own["ms"] for theirs, own in zip(peer, ours, strict=True)]
    spread = f", {min(ratios):.1f} to {max(ratios):.1f}" if len(ratios) > 1 else ""
    return f"{median(peer, 'ms'):,.1f} ({statistics.median(ratios):.1f}x{spread})"


def print_line(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--bare", action="store_true", help="generated graphs, and no pyg-lib")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=1, help="turns at each case, for its median")
    axes = {
        "layers": list(OWN_LAYERS),
        "features": list(FEATURES),
        "graphs": list(GRAPHS),
    }
    for name, choices in axes.items():
        parser.add_argument(f"--{name}", nargs="+", choices=choices, default=choices)
    options = parser.parse_args()

    pythons = {"recli": Path(sys.executable), "PyG": Path(sys.executable)}
    with ExitStack() as stack:
        if options.bare:
            folder = write_generated(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        else:
            from benchmarks.training_step import installed

            folder, pythons["pyg-lib"] = installed.semeval_graphs(), installed.pyg_lib_python()
        sides = [
            stack.enter_context(timer(python, side, folder, options.threads))
            for side, python in pythons.items()
        ]
        header = ["layer", "features", "graph", "products alone", *pythons, "recli's MB"]
        print("\nMilliseconds for a step:\n")
        print_line(*header)
        print_line(*["---"] * len(header))
        chosen = itertools.product(options.layers, options.features, options.graphs)
        for case in itertools.starmap(Case, chosen):
            rounds = [[measure(case) for measure in sides] for _ in range(options.rounds)]
            ours, *peers = zip(*rounds, strict=True)
            others = [peer_cell(peer, ours) for peer in peers]
            times = [f"{median(ours, name):.1f}" for name in ("limit", "ms")]
            print_line(*case, *times, *others, f"{median(ours, 'megabytes'):,.0f}")


if __name__ == "__main__":
    main()
