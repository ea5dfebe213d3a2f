"""An example of each thing that a plug-in can add to recli."""

from recli.plugins import Metric, Plugin, Reader

from .graphs import skip
from .metrics import worst_recall
from .readers import fasttext

plugin = Plugin(
    graphs={"skip": skip},
    # As text, so that only what uses them imports torch.
    layers={"cheb": "recli_example.layers:cheb", "film": "recli_example.layers:film"},
    models={"mean-gnn": "recli_example.models:MeanConfig"},
    readers={"fasttext": Reader(r"\s*__label__", fasttext)},
    metrics={"worst_recall": Metric("recall of the worst label", worst_recall)},
)
