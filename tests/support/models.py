"""Small models, and PyTorch Geometric's answers for them. This needs no test library."""

from unittest import mock

import torch

from benchmarks.reference import ReferenceClassifier, listed_edges
from recli.shared.registry import MODELS
from recli.worker.inputs import devices
from recli.worker.inputs.batches import Batches
from recli.worker.models.network import Shape, make_network


def gpu_code_on_the_cpu():
    return mock.patch.object(devices, "BATCHED_DEVICES", {"cpu", "cuda"})


TYPED_LAYERS = ("rgcn", "rgat")


def config_of(model="gnn", **changed):
    usual = {"layer": "rgcn", "hidden": 16, "lr": 0.03, "batch_size": 16, "dropout": 0.1}
    usual |= {"weight_decay": 0.01, "epochs": 8, "tag_width": 0, "pooling_l2": 0}
    return MODELS[model].of(usual | changed)


class Vectors:
    """Features in double precision, so that two computations can be compared closely."""

    def __init__(self, count, width=5, device="cpu"):
        self.width, self.device = width, torch.device(device)
        self.table = torch.randn(count, width, dtype=torch.float64, device=device)

    def gather(self, rows):
        return self.table[rows]


def reference_logits(layer, model, batches, examples):
    """PyG computes with our parameters, so its gradients flow back into them."""
    graphs, features = batches.graphs, batches.features.table
    reference = ReferenceClassifier(layer, graphs.graph, 5, 4, 3).to(features)
    weights = {f"output.{name}": value for name, value in model.output.named_parameters()}
    for number, (ours, theirs) in enumerate(zip(model.layers, reference.layers, strict=True)):
        own = {"bias": ours.bias}
        if layer == "gcn":
            own["lin.weight"] = ours.weight.T
        elif layer == "sgc":
            own = {"lin.weight": ours.weight.T, "lin.bias": ours.bias}
        else:
            matrices = list(ours.relations.matrices)
            if layer == "rgat":
                own |= {"q": ours.query_and_key[:, :1], "k": ours.query_and_key[:, 1:]}
            elif theirs.root is not None:
                own["root"] = matrices.pop()
            if matrices:
                own["weight"] = torch.stack(matrices)
        weights |= {f"layers.{number}.{name}": value for name, value in own.items()}
    tokens, edges = listed_edges(graphs, examples)
    place = {token: position for position, token in enumerate(tokens.tolist())}
    entities = torch.tensor([[place[t] for t in pair] for pair in graphs.entities[examples]])
    inputs = (
        features[graphs.rows[tokens.numpy()]],
        edges.to(features.device),
        entities.to(features.device),
    )
    return torch.func.functional_call(reference, weights, inputs)


def make_model(graphs, switched, device="cpu", name="gnn", **changed):
    """A network with random weights, and its batches."""
    torch.manual_seed(0)
    features, graphs = Vectors(graphs.rows.max() + 1, device=device), graphs.switched(**switched)
    shape = Shape(features.width, 3, graphs.graph.types, graphs.tag_names)
    model = make_network(config_of(name, hidden=4, dropout=0, **changed), shape)
    for parameter in model.to(device, torch.float64).parameters():
        torch.nn.init.normal_(parameter)
    return model, Batches(graphs, features, model.reach)


def assert_equal_to_pyg(layer, model, batches, examples):
    ours = model(batches.of(examples))[0]
    theirs = reference_logits(layer, model, batches, examples)
    torch.testing.assert_close(ours, theirs)

    direction, parameters = torch.randn_like(ours), list(model.parameters())
    torch.testing.assert_close(
        torch.autograd.grad(ours, parameters, direction, materialize_grads=True),
        torch.autograd.grad(theirs, parameters, direction, materialize_grads=True),
    )
