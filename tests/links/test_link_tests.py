import numpy as np
import pytest

from rootward.linear.regression import Scores
from rootward.links.tests import f_test, lag_resolved_test


def evidence_from(scores):
    return Scores(scores, scores, np.ones(scores.shape, bool), np.full(scores.shape[:2], 1e7))


@pytest.mark.parametrize("order", [1, 4, 15])
def test_lag_resolved_p_values_are_uniform(order):
    p = lag_resolved_test(evidence_from(np.random.default_rng(1).normal(size=(200, 200, order))))
    p = p[~np.isnan(p)]
    for level in 0.002, 0.01, 0.05, 0.3:
        assert np.mean(p <= level) == pytest.approx(level, abs=4 * np.sqrt(level / len(p)))


def test_an_early_link_is_not_diluted_by_a_long_order():
    scores = np.zeros((2, 2, 30))
    scores[1, 0, 0] = 5
    one_lag = f_test(evidence_from(scores[..., :1]))[1, 0]
    assert one_lag < lag_resolved_test(evidence_from(scores))[1, 0] < 30 * one_lag
    assert f_test(evidence_from(scores))[1, 0] > 0.5
