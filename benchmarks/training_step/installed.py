"""The parts of the benchmark that need recli's other libraries. Both are kept in the cache."""

from functools import partial
from pathlib import Path

import torch

from benchmarks.training_step.workload import GRAPHS, SENTENCES, write_graphs
from recli.orchestrator.sources.semantic_graphs import SemanticSources
from recli.shared.datasets.dataset import load_dataset
from recli.shared.downloads.conda import create_environment, install_once
from recli.shared.downloads.parsers import ENGLISH
from recli.shared.site import Site, make_folder
from recli.worker.pipeline.steps import Pipeline

_PEER = ["python 3.11.*", "pyg-lib 0.4.*", "pytorch_geometric 2.7.*", "pytorch * cpu*"]


def pyg_lib_python() -> Path:
    install = partial(create_environment, packages=_PEER)
    remedy = "Check the network, or use --bare."
    return install_once("pyg-lib", Site.from_environment(), install, remedy) / "bin" / "python"


def semeval_graphs() -> Path:
    site, cpu = Site.from_environment(), torch.device("cpu")
    folder = make_folder(site.cache / "training-step", "RECLI_CACHE")
    if (folder / f"{GRAPHS[-1]}.json").exists():
        return folder
    sentences = [example.sentence for example in load_dataset("semeval", 0, site).examples]
    pipeline, labeller = Pipeline(site, cpu, Path), SemanticSources([], "", site).of("sem").spec
    parses = pipeline.parse(ENGLISH, sentences[:SENTENCES])
    assert labeller.features
    roles = pipeline.edges(labeller, parses, [pipeline.encode(labeller.features, parses)])
    return write_graphs(folder, parses, roles.graph)
