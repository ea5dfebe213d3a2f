"""Which settings mattered in a grid's searches, where its trials can tell."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from recli.orchestrator.analysis.curves import Curve
from recli.shared.host import quiet
from recli.shared.states import RunKind

_FEWEST_CHOICES, _CHOICES_PER_SETTING = 10, 2
_MOST_EXPLAINED = 0.9  # of one setting's changes, by those of the others


@dataclass(frozen=True)
class Importances:
    shares: dict[str, float] = field(default_factory=dict)
    obstacle: str = ""  # why there are none


def importances(found: Sequence[Curve]) -> Importances:
    """Optuna's PED-ANOVA over all cells' trials, at the last epoch that each of a cell reached."""
    trials = [curve for curve in found if curve.state != RunKind.FINAL]
    keys = {key for curve in trials for key in curve.params if all(key in c.params for c in trials)}
    searched, behind = set(), []
    for search in sorted({(curve.cell_id, curve.study) for curve in trials}):
        own = [curve for curve in trials if (curve.cell_id, curve.study) == search]
        searched |= {key for key in keys if len({curve.params[key] for curve in own}) > 1}
        shared = min(len(curve.scores) for curve in own)
        early = [max(curve.scores[:shared]) for curve in own]
        behind += [(curve, value - max(early)) for curve, value in zip(own, early, strict=True)]
    if len(searched) < 2:
        return Importances(obstacle="the grid has no search over two or more settings")
    if tied := _inseparable(trials, sorted(searched)):
        return Importances(obstacle=f"{' and '.join(tied)} did not change apart from the others")
    choices = len({tuple(curve.params[key] for key in searched) for curve in trials})
    if choices < (fewest := max(_FEWEST_CHOICES, _CHOICES_PER_SETTING * len(searched))):
        return Importances(
            obstacle=f"only {choices} choices of settings were tried, of {fewest} needed"
        )
    if not any(gap for _, gap in behind):
        return Importances(obstacle="all trials scored the same")
    return Importances(_ped_anova(behind, sorted(searched)))


def _inseparable(trials: Sequence[Curve], keys: list[str]) -> list[str]:
    """The settings whose changes within cells nearly follow from those of the others."""
    cells = np.array([curve.cell_id for curve in trials])
    columns = {}
    for key in keys:
        values = np.array([curve.params[key] for curve in trials])
        if values.dtype.kind in "if":
            own = (np.log(values) if key == "lr" else values)[:, None].astype(float)
        else:
            own = (values[:, None] == np.unique(values)).astype(float)
        for cell in np.unique(cells):
            own[cells == cell] -= own[cells == cell].mean(0)
        columns[key] = own
    tied = []
    for key, own in columns.items():
        others = np.hstack([column for name, column in columns.items() if name != key])
        left = own - others @ np.linalg.lstsq(others, own)[0]
        tied += [key] * bool((left**2).sum() < (1 - _MOST_EXPLAINED) * (own**2).sum())
    return tied


def _ped_anova(behind: list[tuple[Curve, float]], keys: list[str]) -> dict[str, float]:
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

    space: dict[str, BaseDistribution] = {}
    for key in keys:
        values = list(dict.fromkeys(curve.params[key] for curve, _ in behind))
        space[key] = CategoricalDistribution(values)
        if isinstance(values[0], float):
            space[key] = FloatDistribution(min(values), max(values), log=key == "lr")
    with quiet(logging.getLogger("optuna")):
        study = optuna.create_study(direction="maximize")
    for curve, gap in behind:
        params = {key: curve.params[key] for key in space}
        study.add_trial(optuna.trial.create_trial(params=params, distributions=space, value=gap))
    evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=1 / 3)
    return optuna.importance.get_param_importances(study, evaluator=evaluator)
