"""The parts of the benchmark that need recli's other libraries. Both are kept in the cache."""

from functools import partial
from pathlib import Path

import torch

from benchmarks.training_step.workload import GRAPHS, SENTENCES, write_graphs
from shared.datasets.dataset import load_dataset
from shared.downloads.conda import create_environment, install_once
from shared.downloads.parsers import ENGLISH, fetch_parser
from shared.semantics.labeller import WEIGHTS
from shared.settings import Settings, make_folder
from shared.store.arrays import read_artifact
from worker.features.encoder import load_encoder
from worker.parsing.edge_parser import find_edges, load_parser
from worker.parsing.spacy_parser import SpacyParser
from worker.training.features import FeatureTable

_PEER = ["python 3.11.*", "pyg-lib 0.4.*", "pytorch_geometric 2.7.*", "pytorch * cpu*"]


def pyg_lib_python() -> Path:
    install = partial(create_environment, packages=_PEER)
    remedy = "Check the network, or use --bare."
    return install_once("pyg-lib", Settings.from_environment(), install, remedy) / "bin" / "python"


def semeval_graphs() -> Path:
    settings, cpu = Settings.from_environment(), torch.device("cpu")
    folder = make_folder(settings.cache / "training-step", "RECLI_CACHE")
    if (folder / f"{GRAPHS[-1]}.json").exists():
        return folder
    sentences = [example.sentence for example in load_dataset("semeval", 0, settings).examples]
    parses = SpacyParser(fetch_parser(ENGLISH, settings)).parse(sentences[:SENTENCES])
    labeller = read_artifact(WEIGHTS)
    vectors = load_encoder(labeller.meta["features"], settings, cpu).encode(parses.for_encoder())
    roles = find_edges(*load_parser(labeller, cpu), FeatureTable([vectors], cpu), parses.offsets)
    return write_graphs(folder, parses, roles)
