"""Every model with every layer, the graph parser and an encoder, on generated sentences."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from recli.shared.registry import LAYERS, MODELS
from recli.shared.specs.finetune import FinetuneConfig
from recli.shared.specs.models import GraphConfig, Reads
from recli.shared.specs.settings import Params, settings_of
from recli.shared.specs.tagger import TaggerShape
from recli.worker.inputs.devices import upload
from recli.worker.inputs.pieces import Pretrained
from recli.worker.models.edge_network import EdgeNetwork
from recli.worker.models.tagger import TaggerNetwork
from recli.worker.selftest.known_answer import easy_task
from recli.worker.training.trainer import Trainer

_SENTENCES = np.arange(64)


class Subject(NamedTuple):
    """A network with its batch. Its weights are the same on every device."""

    network: nn.Module
    outputs: Callable[[], Tensor]
    step: Callable[[], object]  # as a job takes it


Case = Callable[[torch.device], Subject]


def cases(width: int, hidden: int) -> Iterator[tuple[str, Case]]:
    task = cache(partial(easy_task, graph="fully+syn", width=width, longest=35))

    def classifier(model: str, changed: Params, device: torch.device) -> Subject:
        config = MODELS[model].of({"hidden": hidden, "dropout": 0.0} | changed)
        encoder = partial(_seeded, small_encoder, width) if config.reads == Reads.PIECES else None
        trainer = Trainer(replace(task(device), encoder=encoder), config, 0)
        return Subject(
            trainer.model,
            lambda: trainer.model(trainer.batches.of(_SENTENCES))[0],
            lambda: trainer.step(_SENTENCES),
        )

    def parser(device: torch.device) -> Subject:
        data, network = task(device), _seeded(EdgeNetwork, width, 8, False).to(device)
        offsets = data.graphs.offsets[: len(_SENTENCES) + 1]

        def outputs() -> Tensor:
            tokens, lengths = data.features.gather(np.arange(offsets[-1])), np.diff(offsets)
            return network.label_tokens(network.read(tokens, lengths)[0], lengths, offsets[:-1])[2]

        return Subject(network, outputs, lambda: loss_of(outputs()).backward())

    def tagger(trains_encoder: bool, device: torch.device) -> Subject:
        load = partial(_seeded, small_encoder, width) if trains_encoder else None
        config, shape = FinetuneConfig(dropout=0), TaggerShape(["a", "b"], 4, False, False)
        network = _seeded(TaggerNetwork, config, shape, width * trains_encoder, load).to(device)
        sentences = [passage.text for passage in task(device).graphs.passages[:8]]
        outputs = partial(network, sentences, None)
        return Subject(network, outputs, lambda: loss_of(outputs()).backward())

    def encoder(device: torch.device) -> Subject:
        network = _seeded(small_encoder, width).model.to(device)
        pieces = upload(np.arange(512).reshape(16, 32), device)

        def outputs() -> Tensor:
            return network(pieces).last_hidden_state.flatten(0, 1)

        return Subject(network, outputs, torch.no_grad()(outputs))

    for model, config in MODELS.items():
        if config.reads == Reads.PIECES:  # its layers are those of the other models
            for markers in ("inline", "shared"):
                yield f"{model} {markers}", partial(classifier, model, {"markers": markers})
            unmarked: Params = {"markers": "none", "classifier": "pairwise"}
            yield f"{model} pairwise", partial(classifier, model, unmarked)
        if config.reads != Reads.VECTORS:  # a bag of words uses no GPU
            continue
        for layer in LAYERS if issubclass(config, GraphConfig) else [""]:
            yield f"{model} {layer}".strip(), partial(classifier, model, {"layer": layer})
        if "bilstm" in settings_of(config):
            yield f"{model} with a BiLSTM", partial(classifier, model, {"bilstm": True})
    yield "graph parser", parser
    yield "tagger with a BiLSTM", partial(tagger, False)
    yield "tagger with an encoder", partial(tagger, True)
    yield "encoder", encoder


def small_encoder(width: int) -> Pretrained:
    """A BERT of two layers with random weights, which knows the generated words."""
    from transformers import BertConfig, BertModel, BertTokenizer

    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "@", "#", *(f"w{n}" for n in range(506))]
    shape = {"hidden_size": width, "intermediate_size": 4 * width, "num_attention_heads": 4}
    exact = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    config = BertConfig.from_dict(shape | exact | {"num_hidden_layers": 2, "vocab_size": 512})
    tokenizer = BertTokenizer({piece: number for number, piece in enumerate(pieces)})
    return Pretrained.of(BertModel(config, False), tokenizer)


def loss_of(outputs: Tensor) -> Tensor:
    return functional.cross_entropy(outputs, upload(np.arange(len(outputs)) % 3, outputs.device))


def _seeded(make: Callable[..., object], *arguments: object) -> Any:
    torch.manual_seed(0)
    return make(*arguments)
