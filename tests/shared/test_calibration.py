import numpy as np
import pytest

from recli.shared.calibration import UNKNOWN, fit_pooling, fit_temperature, probabilities_of
from recli.worker.inference.selection import choose_members


def evidence(size=4000, sources=1):
    """Independent and truthful logits about the same classes."""
    random = np.random.default_rng(0)
    classes = random.integers(4, size=size)
    return random.normal(np.eye(4)[classes], size=(sources, size, 4)), classes


@pytest.mark.parametrize("factor", [0.1, 1, 7])
def test_the_temperature_undoes_a_factor_and_a_label_that_train_lacks_is_an_error(factor):
    (logits,), classes = evidence()
    assert fit_temperature(factor * logits, classes) == pytest.approx(factor, rel=0.06)
    classes[::5] = UNKNOWN
    assert fit_temperature(factor * logits, classes) > 1.2 * factor


def test_a_small_dev_set_without_an_error_gives_no_certainty():
    classes = np.arange(18) % 3
    logits = 9 * np.eye(3)[classes]
    confidences = probabilities_of(logits, fit_temperature(logits, classes)).max(1)
    assert confidences == pytest.approx(0.95, abs=2e-3)


def test_an_ensemble_takes_what_knows_more_and_leaves_copies_and_noise():
    (one, other), classes = evidence(sources=2)
    noise = np.random.default_rng(1).normal(size=one.shape)
    assert fit_pooling([one, 2 * other], classes).weights == pytest.approx([1, 0.5], abs=0.06)
    candidates = [one, noise, 1.5 * one, other]
    chosen = choose_members(candidates, classes, lambda own: (own.argmax(1) == classes).mean())
    assert [*chosen] == [0, 3]
    assert choose_members(candidates, classes, lambda own: own is one) == {0: 1}
