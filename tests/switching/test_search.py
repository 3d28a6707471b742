"""The order, the spikes and the restrictions of the default fit, each by itself."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import rootward as rw
from rootward.data.panel import Panel
from rootward.switching import spikes
from rootward.switching.order import choose_order
from rootward.switching.restriction import restriction
from rootward.switching.scales import Scales
from rootward.switching.search import fit_modes


def slow(rng, rows=3000, size=4):
    return lfilter([1], [1, -0.8], rng.normal(size=(rows, size)), axis=0)


def fitted(values, lags=(1, 2), modes=1):
    panel = Panel.plain(np.ascontiguousarray((values - values.mean(0)) / values.std(0)))
    return fit_modes(panel, lags, modes, seed=0, n_jobs=1)


@pytest.mark.parametrize("lag", [1, 3, 9])
def test_the_order_reaches_one_late_link_and_no_further(lag):
    rng = np.random.default_rng(lag)
    values = slow(rng)
    values[:, 1] += lfilter([0] * lag + [0.3], [1, -0.8], values[:, 0])
    assert choose_order(fitted(values), rng) == lag


def test_a_reading_is_a_spike_and_a_shock_of_the_same_size_is_not():
    values = slow(np.random.default_rng(0))
    values[[500, 1500, 1501], 0] += 12
    values[2000:, 1] += 12 * 0.8 ** np.arange(1000)
    assert np.argwhere(fitted(values).design.spikes).tolist() == [[500, 0], [1500, 0], [1501, 0]]


def test_before_any_model_only_gross_readings_are_suspects():
    values = slow(np.random.default_rng(0))
    values[700, 2] += 30
    panel = Panel.plain(values)
    assert np.argwhere(spikes.suspects(panel, Scales.of(panel))).tolist() == [[700, 2]]


@given(st.integers(0, 10**6))
def test_a_restriction_is_generalised_least_squares(seed):
    rng = np.random.default_rng(seed)
    coefs, forbidden = rng.normal(size=(3, 5)), rng.random((3, 5)) < 0.3
    noise, covariance = (np.cov(rng.normal(size=(size, 12))) for size in (3, 5))
    joint, out = np.kron(noise, covariance), forbidden.ravel()
    expected = joint[:, out] @ np.linalg.solve(joint[np.ix_(out, out)], coefs.ravel()[out])
    found = restriction(coefs[None], covariance[None], noise[None], forbidden)
    np.testing.assert_allclose(found.ravel(), expected, atol=2e-3)


def test_a_plant_that_no_mode_fits_still_has_long_stays():
    """As on a real rig: slow moves between set points, and slugs that pass every tag."""
    rng = np.random.default_rng(2)
    labels = np.arange(6000) // 1000 % 3
    level = lfilter([0.05], [1, -0.95], rng.normal(0, 8, (3, 5))[labels], axis=0)
    slugs = np.maximum(lfilter([1], [1, -1.6, 0.9], rng.normal(size=6000)), 0)[:, None] ** 2
    values = level + 0.5 * slugs * rng.normal(size=5) + 0.1 * slow(rng, 6000, 5)
    result = rw.discover(values)
    assert result.mode_summary["visits"].tolist() == [2, 2, 2]
