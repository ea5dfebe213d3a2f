"""Tiny encoders with random weights, and a real tokenizer of each kind."""

import json
import shutil

import sentencepiece
import torch
import transformers

from recli.shared.downloads.encoders import encoder_file, resolve_encoder
from recli.shared.site import Site
from tests.cases.support import demo_rows
from tests.support.data import SMALL_BERT

SMALL = {
    "hidden_size": 32,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "intermediate_size": 32,
}


def with_tokenizer_of(name, folder):
    site = Site.from_environment()
    for file in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(encoder_file(resolve_encoder(name, site), file, site), folder)


def word_piece(folder):
    transformers.BertModel(transformers.BertConfig(**SMALL)).save_pretrained(folder)
    with_tokenizer_of(SMALL_BERT, folder)


def byte_level(folder):
    """ModernBERT's layers, which leave a state's size free, and a tokenizer built as its is."""
    ids = dict.fromkeys(("pad", "bos", "eos", "cls", "sep"), 50256)
    config = transformers.ModernBertConfig(**SMALL, **{f"{k}_token_id": v for k, v in ids.items()})
    model = transformers.ModernBertModel(config)
    with torch.no_grad():
        model.layers[1].mlp.Wo.weight *= 1e5
    model.save_pretrained(folder)
    with_tokenizer_of("distilbert/distilgpt2", folder)
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "PreTrainedTokenizerFast"}')


def sentence_piece(folder):
    """DeBERTa-v3's layout, whose only tokenizer is spm.model."""
    config = transformers.DebertaV2Config(**SMALL, vocab_size=320)
    transformers.DebertaV2Model(config).save_pretrained(folder)
    special = {"pad": "[PAD]", "bos": "[CLS]", "eos": "[SEP]", "unk": "[UNK]"}
    with (folder / "spm.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(
                [row["text"] for row in demo_rows()] + ["can't (5km, São Paulo's) oil-based"] * 9
            ),
            model_writer=file,
            vocab_size=300,
            minloglevel=2,
            **{f"{name}_id": number for number, name in enumerate(special)},
            **{f"{name}_piece": piece for name, piece in special.items()},
        )
    config = {"do_lower_case": False, "vocab_type": "spm"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
