"""The self-test from the source tree, where only torch, what torch needs, and NumPy exist."""

import json
import os
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import pytest
import torch
from packaging.requirements import Requirement

from recli.shared.registry import LAYERS, OWN_LAYERS

ROOT = Path(__file__).parents[2]
ON_THE_CPU = """
import json, sys, torch
sys.path.append("src")
from recli.worker.selftest.proof import prove
print(json.dumps({own.case: [own.verdict, own.note] for own in prove(torch.device("cpu"), 16, 8)}))
"""


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    site, wanted, seen = tmp_path_factory.mktemp("bare"), ["torch", "numpy"], set()
    while wanted:
        if (name := wanted.pop()) in seen:
            continue
        seen.add(name)
        package = distribution(name)
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(package.locate_file(top))
        needs = map(Requirement, package.requires or ())
        wanted += [own.name for own in needs if not own.marker or own.marker.evaluate()]

    def run(*arguments):
        own = {"cwd": ROOT, "env": os.environ | {"PYTHONPATH": str(site)}}
        command = [sys.executable, "-S", *arguments]
        return subprocess.run(command, capture_output=True, text=True, **own)

    return run


def test_the_command_runs_and_passes_only_with_a_gpu(bare_python):
    done = bare_python("-m", "worker.selftest")
    assert done.stdout.startswith("recli ") and "Traceback" not in done.stderr, done.stderr
    assert done.returncode == (not torch.cuda.is_available())
    assert ("finds no GPU" in done.stdout) == bool(done.returncode)


def test_what_needs_another_package_is_skipped_by_name_and_the_rest_passes(bare_python):
    done = bare_python("-c", ON_THE_CPU)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    finetuned = [f"finetune {kind}" for kind in ("inline", "shared", "pairwise")]
    for case in ("encoder", "tagger with an encoder", *finetuned):
        assert found.pop(case) == ["skipped", "needs transformers"]
    for layer in LAYERS.built_in.keys() - set(OWN_LAYERS):
        for model in ("gnn", "pooled-gcn"):
            assert found.pop(f"{model} {layer}") == ["skipped", "needs torch_geometric"]
    assert {verdict for verdict, _ in found.values()} == {"ok"}
    assert {"gnn rgcn", "pooled-gcn with a BiLSTM", "graph parser"} <= found.keys()
