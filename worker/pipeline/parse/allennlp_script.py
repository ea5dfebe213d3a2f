"""Runs under AllenNLP's own interpreter, which is Python 3.10 and has none of recli.

Usage: allennlp_script.py ARCHIVE THREADS SENTENCES ANSWERS [BERT_FOLDER]
For each JSON list of tokens in SENTENCES, ANSWERS gets a line with its frames, or null if it is
too long for the model.
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
from allennlp.models.archival import load_archive
from allennlp_models.structured_prediction.predictors.srl import SemanticRoleLabelerPredictor
from spacy.tokens import Doc


def load(archive: str, bert: str | None) -> Any:
    overrides = {}
    if bert:  # this old transformers cannot talk to today's hub, and the archive has the weights
        config = json.loads(Path(bert, "config.json").read_bytes())
        overrides = {"model.bert_model": config, "dataset_reader.bert_model_name": bert}
    loaded = load_archive(archive, overrides=overrides)
    # Not `from_archive`, whose plug-ins download data for other tasks.
    return SemanticRoleLabelerPredictor(loaded.model.eval(), loaded.dataset_reader)


def frames(predictor: Any, words: list[str]) -> list[tuple[int, list[str]]] | None:
    reader, tagger = predictor._dataset_reader, predictor._tokenizer.spacy
    if reader.bert_tokenizer is not None:
        pieces = reader._wordpiece_tokenize_input(words)[0]
        if len(pieces) > predictor._model.bert_model.config.max_position_embeddings:
            return None
    # As `predict_tokenized`, whose answer does not say which token each frame's verb is.
    instances = predictor.tokens_to_instances(list(tagger(Doc(tagger.vocab, words))))
    if not instances:
        return []
    answers = predictor.predict_instances(instances)["verbs"]
    return [
        (instance["metadata"]["verb_index"], answer["tags"])
        for instance, answer in zip(instances, answers, strict=True)
    ]


def main(archive: str, threads: str, sentences: str, answers: str, bert: str | None = None) -> None:
    torch.set_num_threads(int(threads))
    predictor = load(archive, bert)
    with open(answers, "w") as file:
        for line in Path(sentences).read_text().splitlines():
            print(json.dumps(frames(predictor, json.loads(line))), file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
