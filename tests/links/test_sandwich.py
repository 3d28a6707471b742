import numpy as np
import pytest
import statsmodels.api as sm

from rootward.data.panel import Panel
from rootward.data.terms import Terms
from rootward.links import sandwich
from rootward.links.drift import Timing
from rootward.structure.extras import Series
from rootward.switching.chain import Given
from rootward.switching.conjugate import Prior
from rootward.switching.design import Design
from rootward.switching.engine import begin
from rootward.switching.scales import Scales


def moments_of(fit):
    return sandwich.moments_of(fit, Timing.of(fit), Series.of(fit.design), [])


def least_squares(values):
    panel = Panel.plain(values)
    scales, terms = Scales.of(panel), Terms.of(panel, (1,))
    design = Design.build(panel, terms, scales, np.zeros(values.shape, dtype=bool), 1)
    share, prior = np.ones((len(design.rows), 1)), Prior.vague(scales, len(values), terms, 1)
    return begin(design, prior, Given(share), share, dof=1e9, cells=design.interpolated())


@pytest.mark.parametrize("seed", range(3))
def test_the_inflation_is_whites_variance_over_the_plain_one(seed):
    values = np.random.default_rng(seed).normal(size=(4000, 3))
    values[1:, 0] *= np.abs(values[:-1, 1])
    outside = sm.OLS(values[1:, 0], sm.add_constant(values[:-1])).fit()
    expected = (outside.HC0_se / outside.bse)[1:] ** 2
    assert expected[1] > 2.5
    found = moments_of(least_squares(values)).inflation[0, 0]
    np.testing.assert_allclose(found, expected, rtol=0.02)


def test_the_moments_of_a_trending_record_are_those_about_its_trend():
    noise = np.random.default_rng(0).normal(size=(2000, 3))
    time = np.linspace(-1, 1, 2000)[:, None]
    moments = moments_of(least_squares(noise + time * [5, -3, 4]))
    clock = sm.add_constant(time[1:])
    left = noise[:-1] - clock @ np.linalg.lstsq(clock, noise[:-1])[0]
    np.testing.assert_allclose(moments.joint[0, 3:, 3:], left.T @ left, rtol=1e-4, atol=1e-2)
