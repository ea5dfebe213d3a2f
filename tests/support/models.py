"""Small models, and PyTorch Geometric's answers for them. This needs no test library."""

from unittest import mock

import torch

from benchmarks.reference import ReferenceClassifier, listed_edges
from shared.hyperparameters import Hyperparameters
from worker.models.gnn import GraphClassifier
from worker.training import devices


def gpu_code_on_the_cpu():
    return mock.patch.object(devices, "BATCHED_DEVICES", {"cpu", "cuda"})


def hyperparameters(**changed):
    usual = {"layer": "rgcn", "hidden": 16, "lr": 0.03, "batch_size": 16, "dropout": 0.1}
    usual |= {"optimiser": "adamw", "schedule": "linear", "weight_decay": 0.01, "epochs": 8}
    usual |= {"label_smoothing": 0, "reverse_edges": True, "self_loops": True}
    return Hyperparameters(**usual | changed)


class Vectors:
    """Features in double precision, so that two computations can be compared closely."""

    def __init__(self, count, width=5, device="cpu"):
        self.width, self.device = width, torch.device(device)
        self.table = torch.randn(count, width, dtype=torch.float64, device=device)

    def gather(self, rows):
        return self.table[rows]


def reference_logits(layer, model, examples):
    """PyG computes with our parameters, so its gradients flow back into them."""
    graphs, features = model.graphs, model.features.table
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


def make_model(graphs, switched, device="cpu", kind=GraphClassifier, **settings):
    torch.manual_seed(0)
    features = Vectors(graphs.rows.max() + 1, device=device)
    model = kind(
        graphs.switched(**switched), features, 3, hyperparameters(hidden=4, dropout=0, **settings)
    )
    for parameter in model.to(device, torch.float64).parameters():
        torch.nn.init.normal_(parameter)
    return model


def assert_equal_to_pyg(layer, model, examples):
    ours, theirs = model(examples)[0], reference_logits(layer, model, examples)
    torch.testing.assert_close(ours, theirs)

    direction, parameters = torch.randn_like(ours), list(model.parameters())
    torch.testing.assert_close(
        torch.autograd.grad(ours, parameters, direction, materialize_grads=True),
        torch.autograd.grad(theirs, parameters, direction, materialize_grads=True),
    )
