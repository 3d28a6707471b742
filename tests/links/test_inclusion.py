import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rootward.links.discoveries import q_values
from rootward.links.inclusion import Evidence, difference_p_values, include, p_values


def observed(coefs, rng, rows=500.0, overlap=0.7):
    """Evidence on (mode, link, lag) coefficients whose lags are correlated."""
    lags = np.arange(coefs.shape[2])
    information = rows * overlap ** np.abs(lags[:, None] - lags)
    noise = rng.normal(size=coefs.shape) @ np.linalg.cholesky(information).T
    return Evidence(coefs @ information + noise, np.tile(information, (*coefs.shape[:2], 1, 1)))


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_q_values_are_scipys(p):
    found = q_values(np.array([np.nan, *p]))
    assert np.isnan(found[0])
    np.testing.assert_allclose(found[1:], stats.false_discovery_control(p), atol=1e-12)


@given(st.integers(0, 10**6), st.floats(1e-3, 1))
def test_bayes_factors_are_ratios_of_gaussian_densities(seed, variance):
    rng = np.random.default_rng(seed)
    evidence = observed(rng.normal(0, 0.1, (1, 1, 3)), rng)
    covariance = np.linalg.inv(evidence.information[0, 0])
    estimate = covariance @ evidence.score[0, 0]
    priors = [*(np.diag(lag) for lag in np.eye(3)), np.eye(3) / 3]
    expected = [
        stats.multivariate_normal.logpdf(estimate, cov=covariance + variance * prior)
        - stats.multivariate_normal.logpdf(estimate, cov=covariance)
        for prior in priors
    ]
    np.testing.assert_allclose(evidence.log_factors(variance)[0, 0], expected, atol=1e-8)


@pytest.mark.parametrize(("n_modes", "n_lags"), [(1, 1), (3, 2), (2, 8)])
def test_p_values_of_absent_links_are_uniform(n_modes, n_lags):
    p = p_values(observed(np.zeros((n_modes, 20_000, n_lags)), np.random.default_rng(0)))
    assert np.mean(p < 0.05) == pytest.approx(0.05, abs=0.012)
    assert np.mean(p < 0.005) == pytest.approx(0.005, abs=0.002)


def test_equal_coefficients_differ_only_by_chance():
    p = difference_p_values(observed(np.full((3, 5000, 2), 0.3), np.random.default_rng(0)))
    assert stats.kstest(p, "uniform").pvalue > 0.01


def test_probabilities_match_the_share_of_real_links():
    rng = np.random.default_rng(0)
    real = rng.random(6000) < 0.2
    coefs = rng.normal(0, 0.15, (2, 6000, 2)) * real[:, None] * [1, 0]
    probability = include(observed(coefs, rng), np.arange(6000) % 60).probability
    assert real[probability > 0.9].mean() > 0.97
    assert (probability[real] > 0.9).mean() > 0.5
    assert real[probability < 0.2].mean() < 0.1
