"""The settings of the model that finds entities."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from recli.shared.specs.finetune import STEPS_BY_SENTENCE, FinetuneConfig, epochs_for
from recli.shared.specs.settings import Params, Value

_FOLLOWED = ("trained_layers", "precision", "lr", "layer_decay")  # if the user has fixed them
_BATCH, _LIGHT_STEPS, _MOST_LIGHT_EPOCHS = 8, 2000, 40


@dataclass(frozen=True)
class TaggerShape:
    """What a tagger has taken from its train documents."""

    types: list[str]
    longest: int  # of an entity, in tokens
    by_letter: bool  # entities cut words, so each letter is a token
    nests: bool
    glued: list[str] = field(default_factory=list)  # joints at which no entity begins or ends


def tagger_params(trains_encoder: bool, sentences: int, fixed: Mapping[str, Value]) -> Params:
    """As `FinetuneConfig` takes them. Without an encoder to train, `head_lr` is the only rate."""
    if trains_encoder:
        own: Params = {key: fixed.get(key, getattr(FinetuneConfig, key)) for key in _FOLLOWED}
        epochs = epochs_for(STEPS_BY_SENTENCE, sentences, _BATCH)
    else:
        own = {"head_lr": 3e-3, "dropout": 0.3}
        epochs = epochs_for(_LIGHT_STEPS, sentences, _BATCH, _MOST_LIGHT_EPOCHS)
    return own | {"markers": "none", "batch_size": _BATCH, "epochs": epochs}
