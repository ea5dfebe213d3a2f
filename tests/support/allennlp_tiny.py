"""Under AllenNLP's interpreter: trains a tiny labeller of the public model's kind.

Usage: allennlp_tiny.py BERT_FOLDER BERT_NAME OUT_FOLDER
"""

import itertools
import json
import sys
from pathlib import Path

import allennlp_models.structured_prediction  # noqa: F401 (registers the reader and the model)
from allennlp.commands.train import train_model
from allennlp.common import Params
from allennlp.models.archival import archive_model

bert, name, out = sys.argv[1], sys.argv[2], Path(sys.argv[3])
(out / "data").mkdir(parents=True)
lines = ["#begin document (tiny); part 000"]
names = ["Ann", "Bo", "Cy", "Dee"]
for subject, verb, object in itertools.product(names, ["saw", "met"], names):
    words = [
        (subject, "-", "(ARG0*)"),
        (verb, "01", "(V*)"),
        (object, "-", "(ARG1*)"),
        (".", "-", "*"),
    ]
    for number, (word, frame, role) in enumerate(words):
        lines.append(f"tiny 0 {number} {word} XX * {word} {frame} - - * {role} -")
    lines.append("")
(out / "data" / "tiny.gold_conll").write_text("\n".join([*lines, "#end document", ""]))

config = {
    "dataset_reader": {"type": "srl", "bert_model_name": bert},
    "train_data_path": str(out / "data"),
    "data_loader": {"batch_size": 8, "shuffle": True},
    "model": {
        "type": "srl_bert",
        "bert_model": json.loads(Path(bert, "config.json").read_text()),
        "ignore_span_metric": True,
    },
    "trainer": {"optimizer": {"type": "adam", "lr": 3e-4}, "num_epochs": 8, "checkpointer": None},
}
train_model(Params(config), out / "run")

# The public archive names its BERT by its name on the hub.
config = json.loads((out / "run" / "config.json").read_text())
config["dataset_reader"]["bert_model_name"] = config["model"]["bert_model"] = name
(out / "run" / "config.json").write_text(json.dumps(config))
archive_model(out / "run", archive_path=str(out / "model.tar.gz"))
