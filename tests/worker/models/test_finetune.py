"""The packed encoder against transformers' own, the markers, and the mixed products."""

import copy
import json
from dataclasses import replace
from functools import cache
from itertools import permutations
from unittest import mock

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

from recli.shared.specs.finetune import FinetuneConfig
from recli.shared.specs.models import InputSize, Situation
from recli.worker.inputs.parses import Passage, Words
from recli.worker.inputs.pieces import Pretrained
from recli.worker.models.finetune import network, precision, remembered
from recli.worker.models.finetune.encoders import Encoder, PackedEncoder, make_encoder
from recli.worker.models.finetune.marking import Marker
from recli.worker.selftest.cases import small_encoder
from recli.worker.selftest.known_answer import easy_task
from recli.worker.training.trainer import Trainer
from tests.support.encoders import SMALL

EXACT = FinetuneConfig(dropout=0, precision="float32", trained_layers=2)
_made = cache(lambda: small_encoder(16))


def passage(length, subject, object, types=("", ""), first=0):
    words = tuple(f"w{first + n}" for n in range(length))
    return Passage(Words(words, (True,) * length), (subject, object), types)


@st.composite
def passages(draw):
    length = draw(st.integers(1, 40))
    starts = [draw(st.integers(0, length - 1)) for _ in range(2)]
    spans = [(start, draw(st.integers(start + 1, length))) for start in starts]
    return passage(length, *spans, draw(st.sampled_from([("", ""), ("w100", "w101")])))


def marked(style, some, room=500):
    pretrained = _made()._replace(frame=_made().frame._replace(room=room))
    passes, readings = Marker(pretrained, style).mark(some)
    return np.array(pretrained.tokenizer.convert_ids_to_tokens(passes.ids)), passes, readings


def test_markers_carry_types_and_the_outer_mention_has_its_markers_outside():
    pieces, _, (reading,) = marked("inline", [passage(4, (1, 2), (1, 3), ("W7", "w8"))])
    assert " ".join(pieces) == "[CLS] w0 # w8 [UNK] @ w7 [UNK] w1 @ w2 # w3 [SEP]"
    assert reading.openings.tolist() == [5, 2]


def test_a_sign_in_the_text_is_no_marker():
    text = Words(("@", "w1", "#", "w2"), (True,) * 4)
    pieces, _, (reading,) = marked("inline", [Passage(text, ((1, 2), (3, 4)), ("", ""))])
    assert " ".join(pieces) == "[CLS] @ @ w1 @ # # w2 # [SEP]"
    assert reading.openings.tolist() == [2, 6]


@pytest.mark.parametrize("style", ["inline", "shared", "none"])
@settings(max_examples=25)
@given(st.lists(passages(), min_size=1, max_size=4), st.sampled_from([14, 500]))
def test_each_piece_is_its_tokens_and_a_long_sentence_keeps_its_mentions(style, some, room):
    pieces, passes, readings = marked(style, some, room)
    assert passes.positions.max() < room + 2
    for own, reading in zip(some, readings, strict=True):
        assert pieces[reading.pieces].tolist() == [own.text.words[n] for n in reading.tokens]
        assert {end for start, stop in own.spans for end in (start, stop - 1)} <= {*reading.tokens}
        assert room < 500 or len(reading.tokens) == len(own.text.words)
        firsts = [own.text.words[start] for start, _ in own.spans]
        assert pieces[reading.openings].tolist() == (firsts if style == "none" else ["@", "#"])


@pytest.mark.parametrize(
    ("kind", "more"),
    [
        ("bert", {}),
        ("roberta", {}),
        ("xlm-roberta", {}),
        ("camembert", {}),
        ("electra", {"embedding_size": 8}),
        ("distilbert", {"hidden_dim": 32, "attention_dropout": 0}),
    ],
)
def test_packing_gives_the_vectors_and_gradients_of_the_encoders_own_code(kind, more):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **SMALL, vocab_size=512, **more)
    model = transformers.AutoModel.from_config(config).double()
    pretrained = Pretrained.of(model, _made().tokenizer)
    some = [passage(n, (0, 1), (n - 1, n)) for n in (90, 2, 7, 7, 31, 120)]
    passes, _ = Marker(pretrained, "inline").mark(some)
    wanted, found = np.arange(0, len(passes.ids), 3), []
    for encoder in (make_encoder(pretrained, EXACT), Encoder(pretrained, EXACT)):
        states = encoder.eval()(passes, wanted)
        trained = [own for own in encoder.parameters() if own.requires_grad]
        found.append((states, torch.autograd.grad(states[:, 0].sum(), trained), type(encoder)))
    assert len(trained) == 2 * 16 and found[0][2] is PackedEncoder
    torch.testing.assert_close(found[0][:2], found[1][:2])


def test_pairs_that_share_a_pass_get_what_each_would_alone():
    encoder = make_encoder(copy.deepcopy(_made()), EXACT).eval()
    pairs = [passage(9, (n, n + 1), (6, 8), ("w50", "w51")) for n in range(4)]

    def states(some):
        _, passes, readings = marked("shared", some)
        wanted = np.concatenate([[*own.openings, *own.pieces] for own in readings])
        return len(passes.offsets) - 1, encoder(passes, wanted)

    count, together = states(pairs)
    assert count == 1 and not torch.allclose(together[0], together[11], atol=1e-3)
    torch.testing.assert_close(together, torch.cat([states([own])[1] for own in pairs]))


def test_a_cpu_without_bfloat16_computes_what_one_with_it_does():
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((37, 24), (16, 24), (16,))]
    direction, found = torch.randn(37, 16), []
    for is_native, mixed in ((True, True), (False, True), (False, False)):
        with mock.patch.object(precision, "cpu_has_bfloat16", lambda own=is_native: own):
            result = precision.linear(*inputs, mixed).div_(2)  # in place, as Longformer does
            found.append(
                torch.cat(
                    [t.flatten() for t in (result, *torch.autograd.grad(result, inputs, direction))]
                )
            )
    native, rounded, whole = found
    assert (native == rounded).float().mean() > 0.99
    assert 1e-4 < (rounded - whole).norm() / whole.norm() < 1e-2


def trainer(seed=1, parts=1, graph="syn", **changed):
    def encoder():
        return copy.deepcopy(_made())

    data = replace(easy_task(torch.device("cpu"), graph, width=16), encoder=encoder)
    usual = FinetuneConfig(hidden=8, batch_size=16, epochs=2, lr=0.01, trained_layers=1)
    return Trainer(data, replace(usual, **changed), seed, parts)


def test_a_snapshot_within_an_epoch_goes_on_exactly_and_holds_nothing_frozen():
    whole, snapshots, shares = trainer(), [], []

    def keep(share):
        shares.append(share)
        tensors, meta = whole.snapshot()
        snapshots.append(({n: t.clone().numpy() for n, t in tensors.items()}, json.dumps(meta)))

    whole.within_epoch.append(keep)
    expected = [epoch[:3] for epoch in whole.epochs()]
    assert shares[:5] == [0.25, 0.5, 0.75, 1, 0.25]
    assert not [name for name in snapshots[0][0] if "embeddings" in name or "layer.0" in name]
    for step in (1, 3, 5):  # an epoch has four
        resumed = trainer(seed=9)
        resumed.restore(snapshots[step][0], json.loads(snapshots[step][1]))
        assert [epoch[:3] for epoch in resumed.epochs()] == expected[step // 4 :]
        assert (resumed.logits(np.arange(9)) == whole.logits(np.arange(9))).all()


@pytest.mark.parametrize("dropout", [0, 0.2])
def test_chunks_and_parts_of_a_batch_give_its_update(dropout):
    def updated(parts, pieces):
        own = trainer(parts=parts, dropout=dropout, precision="float32", optimiser="sgd")
        with mock.patch.object(FinetuneConfig, "pieces_at_once", lambda *_: pieces):
            assert len(own.model.chunks(own.batches, np.arange(16))) > (pieces < 1000)
            own.model.train()
            return own.step(np.arange(16)), own.model.state_dict()

    torch.testing.assert_close(updated(3, 9999), whole := updated(1, 9999))
    if not dropout:
        torch.testing.assert_close(updated(1, 100), whole)


@pytest.mark.parametrize("markers", ["shared", "none"])
def test_the_pairs_of_an_overlong_sentence_share_passes_and_get_what_each_would_alone(markers):
    spans = [(n, n + 1) for n in range(0, 60, 3)]
    pairs = [passage(60, *pair) for pair in permutations(spans, 2)]
    data = easy_task(torch.device("cpu"), "none", train=len(pairs), width=16)
    short = copy.deepcopy(_made())._replace(frame=_made().frame._replace(room=44))
    graphs = replace(data.graphs, passages=pairs)
    own = Trainer(
        replace(data, graphs=graphs, encoder=lambda: short), replace(EXACT, markers=markers), 1
    )
    encode = mock.Mock(side_effect=own.model.encoder.forward)
    with mock.patch.object(own.model.encoder, "forward", encode):
        together = own.logits(data.train)
    assert sum(len(call.args[0].lengths) for call in encode.call_args_list) < len(pairs) / 5
    alone = [own.logits(data.train[n : n + 1])[0] for n in range(0, len(pairs), 19)]
    np.testing.assert_allclose(together[::19], alone, atol=1e-5)


@pytest.mark.parametrize("markers", ["inline", "none"])
@pytest.mark.parametrize(("megabytes", "is_all"), [(300, True), (1e-6, False)])
def test_the_frozen_layers_run_once_for_the_examples_that_fit(markers, megabytes, is_all):
    with mock.patch.object(remembered, "REMEMBERED_MEGABYTES", megabytes):
        own = trainer(dropout=0, markers=markers)
    model, batch = own.model.train(), own.batches.of(np.arange(8, 40))
    expected = model(batch)[0]
    with mock.patch.object(FinetuneConfig, "pieces_at_once", lambda *_: 200):
        model.prepare(own.batches, np.arange(40))
    embedded = []
    model.encoder.model.embeddings.register_forward_hook(lambda *_: embedded.append(1))
    found = model(batch)[0]
    assert bool(embedded) != is_all and not torch.equal(found, expected)
    torch.testing.assert_close(found, expected, atol=0.01, rtol=0)


@pytest.mark.parametrize("is_native", [True, False])
def test_an_early_epochs_dev_score_is_that_of_float32(is_native):
    own, every = trainer(epochs=3), np.arange(64)
    with mock.patch.object(precision, "cpu_has_bfloat16", lambda: is_native):
        for epoch in own.epochs():
            assert epoch.dev_score == own._data.score_dev(own.logits(own._data.dev).argmax(1))
        exact = own.logits(every)
        lead = np.diff(np.sort(exact))[:, -1]
        with mock.patch.object(network, "_SAFE_LEAD", limit := np.median(lead)):
            rough = own.model.rough_logits(own.batches, every, 1)
    assert (rough is not None) == is_native
    if is_native:
        errors = abs(rough - exact).max(1)
        assert errors[lead < 0.9 * limit].max() < 1e-5 < errors.max()


def test_only_a_graph_adds_layers_and_they_change_the_answer():
    plain, own = trainer(graph="none"), trainer()
    assert plain.model.layers is None
    before = own.logits(np.arange(4))
    torch.nn.init.zeros_(own.model.layers[1].relations.matrices[-1])
    assert not np.allclose(own.logits(np.arange(4)), before)


@pytest.mark.parametrize("size", [200, 500, 1400, 6400])
def test_a_small_set_gets_enough_steps(size):
    params = FinetuneConfig.defaults(Situation(None, "bert", "none", size, False, "none"))
    assert params["epochs"] * -(-size // params["batch_size"]) >= 250 and "layer" not in params


def test_the_guess_of_its_time_counts_remembered_layers_once():
    size = InputSize(width=768, nodes=24, edge_types=0, depth=12)

    def spared(train, epochs):
        own, never = (FinetuneConfig(epochs=epochs, precision=p) for p in ("bfloat16", "float32"))
        return never.seconds(size, train, 100) - own.seconds(size, train, 100)

    assert spared(1000, epochs=1) == 0 < spared(1000, epochs=2)
    assert spared(2000, epochs=3) == pytest.approx(4 * spared(1000, epochs=2))
    assert spared(20_000, epochs=2) == pytest.approx(spared(10_000, epochs=2))  # no more fit
