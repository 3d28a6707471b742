import numpy as np
import pytest

from rootward.entropy.estimators import Gaussian
from rootward.entropy.surrogates import BATCH, ShiftTest, tail_probability


@pytest.mark.parametrize("size", [24, 200])
@pytest.mark.parametrize("shape", [10, 10_000])
def test_the_fitted_tail_keeps_its_level(size, shape):
    draws = np.random.default_rng(0).gamma(shape, size=(6000, size + 1))
    p = np.array([tail_probability(row[0], row[1:]) for row in draws])
    for level in (0.05, 0.002):
        assert np.mean(p <= level) < level + 3 * np.sqrt(level / len(p))
    assert np.mean(p <= 0.05) > 0.025


def surrogates_drawn(correlation):
    drawn = []

    class Counting(Gaussian):
        def estimate(self, sample):
            drawn.append(len(sample.x))
            return super().estimate(sample)

    x, noise = np.linalg.qr(np.random.default_rng(0).normal(size=(1000, 2)))[0].T
    sample = Gaussian().prepare(x[None, None], correlation * x + noise, np.empty((0, 1000)))
    test = ShiftTest(most=200, fdr=0.05, links=20, seed=0)
    test.p_value(Counting(), sample, Gaussian().estimate(sample)[0], tried=1)
    return sum(drawn)


def test_only_a_doubtful_link_uses_all_its_surrogates():
    assert surrogates_drawn(0.0) == surrogates_drawn(2.0) == BATCH
    assert surrogates_drawn(0.085) == 200
