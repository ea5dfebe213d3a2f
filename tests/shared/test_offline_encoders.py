"""Caches that other programs filled, on a machine that may not download."""

import errno
import json
import shutil
from dataclasses import replace

import huggingface_hub
import pytest
from huggingface_hub import constants

from recli.shared.downloads.encoders import (
    BERT,
    encoder_file,
    fetch_encoder,
    has_encoder,
    resolve_encoder,
)
from recli.shared.errors import InputError

COMMIT = "a" * 40
# What from_pretrained() fetches for BERT's model and tokenizer.
WHOLE = ["config.json", "model.safetensors", "tokenizer_config.json", "tokenizer.json", "vocab.txt"]
SHARDED = ["config.json", "vocab.txt", "model.safetensors.index.json", "1.safetensors"]


@pytest.fixture
def site(site, tmp_path):
    return replace(site, cache=tmp_path / "cache")


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    """huggingface_hub reads its variables at import, so its constants are set too."""
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    return tmp_path / "hub"


def fill(hub, files, name="some/model", commit=COMMIT):
    model = hub / f"models--{name.replace('/', '--')}"
    for folder in ("refs", "blobs", f"snapshots/{commit}"):
        (model / folder).mkdir(parents=True)
    (model / "refs/main").write_text(commit)
    index = json.dumps({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}})
    for file in files:
        (model / "blobs" / file).write_text(index)
        (model / "snapshots" / commit / file).symlink_to(f"../../blobs/{file}")
    return model / "snapshots" / commit


def fetch(name, site):
    return fetch_encoder(resolve_encoder(name, site), site)


@pytest.mark.parametrize(
    "files",
    [
        WHOLE,
        [*SHARDED, "2.safetensors"],
        ["config.json", "pytorch_model.bin", "vocab.json", "merges.txt"],
        ["config.json", "model.safetensors", "spiece.model"],
    ],
)
def test_a_filled_cache_is_used_and_nothing_is_written(hub, site, tmp_path, files):
    folder, before = fill(hub, files), set(tmp_path.rglob("*"))
    encoder = resolve_encoder("some/model", site)
    assert encoder.revision == COMMIT and has_encoder(encoder, site)
    assert fetch_encoder(encoder, site) == folder
    assert encoder_file(encoder, "config.json", site) == folder / "config.json"
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("name", [BERT.source, "bert-base-uncased"])
def test_bert_is_found_under_either_name(hub, site, name):
    folder = fill(hub, WHOLE, name, BERT.revision)
    assert fetch("bert", site) == folder
    assert encoder_file(BERT, "tokenizer.json", site) == folder / "tokenizer.json"


def test_another_revision_of_bert_is_named_and_not_taken_for_it(hub, site):
    folder = fill(hub, WHOLE, BERT.source)
    with pytest.raises(InputError, match=f"at revision {BERT.revision}, .* only {folder}"):
        fetch("bert", site)
    assert fetch(BERT.source, site) == folder


def test_the_default_cache_counts_when_offline(hub, site, monkeypatch):
    for variable in ("HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"):
        monkeypatch.delenv(variable, raising=False)
    fill(site.cache / "huggingface", ["config.json"], commit="b" * 40)  # as a dry run leaves it
    folder = fill(hub, WHOLE)
    assert fetch("some/model", site) == folder


@pytest.mark.parametrize("name", ["bert", "some/model"])
def test_a_missing_model_is_said_to_be_missing(hub, site, name):
    with pytest.raises(InputError, match=f"is not in {hub}.*HF_HUB_OFFLINE") as caught:
        fetch(name, site)
    assert f"recli fetch --features {name}" in str(caught.value)
    assert "spelling" not in str(caught.value)


@pytest.mark.parametrize(
    ("files", "lacking"),
    [
        (["config.json", "tokenizer.json"], "weights"),
        (SHARDED, "weights"),
        (["config.json", "model.safetensors", "tokenizer_config.json"], "tokenizer"),
        (["config.json", "model.safetensors", "vocab.json"], "tokenizer"),
    ],
)
def test_half_a_download_is_not_whole(hub, site, files, lacking):
    fill(hub, files)
    assert not has_encoder(resolve_encoder("some/model", site), site)
    with pytest.raises(InputError, match=f"lacks the {lacking}"):
        fetch("some/model", site)


def test_a_link_to_nothing_is_no_file(hub, site):
    (fill(hub, WHOLE) / "model.safetensors").resolve().unlink()
    with pytest.raises(InputError, match="lacks the weights"):
        fetch("some/model", site)


def test_online_the_hub_is_asked_only_about_a_doubtful_copy(hub, site, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    folder = fill(hub, WHOLE)
    encoder = resolve_encoder("some/model", site)
    assert has_encoder(encoder, site)
    (absent := folder.parents[1] / ".no_exist" / COMMIT).mkdir(parents=True)
    shutil.move(folder / "tokenizer_config.json", absent)
    assert has_encoder(encoder, site)
    shutil.rmtree(absent)
    assert not has_encoder(encoder, site)


def test_a_cache_that_cannot_be_written_is_named_as_the_cause(site, monkeypatch):
    def read_only(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", read_only)
    with pytest.raises(InputError, match=r"Read-only.*Set HF_HOME"):
        resolve_encoder("some/model", site)
