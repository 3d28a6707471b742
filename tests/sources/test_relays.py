"""Links between noisy estimates of sources."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal
from scipy.linalg import solve_discrete_lyapunov

import rootward as rw
from rootward.linear.noisy import through_noise
from rootward.simulate.rhythms import rhythms

CHAIN = {("s0", "s1"), ("s1", "s2")}


def heard(shortcut, seed):
    sources = rhythms(3, 200, 100, seed=seed)
    sources[2:, 1] += 0.8 * sources[:-2, 0]
    sources[6:, 2] += 0.8 * sources[4:-2, 1] + shortcut * sources[:-6, 0]
    rng = np.random.default_rng(seed)
    lead = rng.normal(size=(8, 3))
    return sources @ lead.T + 0.7 * rng.normal(size=(len(sources), 8)), lead


@pytest.mark.parametrize("seed", range(2))
def test_a_noisy_relay_makes_no_shortcut_and_hides_no_weak_one(seed, pairs):
    sensors, lead = heard(0, seed)
    result = rw.state_space_granger(sensors, forward=lead, rate=100)
    shortcut = result.links.set_index(["source", "target"]).loc["s0", "s2"]
    assert shortcut["p_prediction"] < 1e-6 < 0.01 < shortcut["p_direct"]
    assert pairs(result.links) == pairs(result.band_links((4, 30))) == CHAIN
    weak = rw.granger(heard(-0.2, seed)[0], forward=lead)
    assert pairs(weak.links) == CHAIN | {("s0", "s2")}


def test_on_exact_moments_the_limits_hold_the_sources_own_coefficients():
    coefs = np.array([[0.5, 0.6, 0], [0, 0.4, 0.7], [0, 0, 0.8]])
    still = solve_discrete_lyapunov(coefs, np.eye(3))
    sums = np.array([np.linalg.matrix_power(coefs, lag) @ still for lag in range(7)])
    free, true = np.triu(np.ones((3, 3), bool)), np.array([coefs[0], *np.zeros((5, 3))])
    assert_allclose(through_noise(sums, 1e5, free, 1).values[0], true, atol=1e-5)
    sums[0] += [[0.2, 0.1, 0], [0.1, 0.3, -0.1], [0, -0.1, 0.2]]
    values, cov = through_noise(sums, 1e5, free, 1)
    errors = np.sqrt(np.diag(cov.reshape(18, 18))).reshape(6, 3)
    assert (np.abs(values[0] - true) < 3 * errors).all()
    assert errors[0, 1] < 0.6 / 6


def quick_chain(gain, shortcut, seconds, seed):
    """Links of one row at 250 Hz, too quick for the filter's band."""
    data = rhythms(3, seconds, 250, seed=seed)
    data[1:, 1] += gain * data[:-1, 0]
    data[5:, 2] += 0.7 * data[4:-1, 1] + shortcut * data[:-5, 0]
    return signal.sosfiltfilt(signal.butter(4, 40, fs=250, output="sos"), data, axis=0)


@pytest.mark.parametrize("fit", [rw.granger, rw.state_space_granger])
def test_a_filtered_relay_makes_no_shortcut_and_hides_no_weak_one(fit, pairs):
    result = fit(quick_chain(0.7, 0, 100, 0), rate=250)
    assert result.matrix("p_direct").loc["x2", "x0"] > 0.05
    assert ("x0", "x2") not in pairs(result.links) | pairs(result.band_links((4, 30)))
    assert ("x0", "x2") in pairs(fit(quick_chain(0.7, 0.15, 100, 0)).links)


def test_windows_have_no_shortcut(pairs):
    sensors, lead = heard(0, 0)
    assert pairs(rw.granger(sensors, forward=lead, window=10_000).window_links) == CHAIN


def test_a_stronger_path_is_no_difference_in_its_shortcut():
    trials = [quick_chain(0.3 + 0.7 * (at % 2), 0, 60, 24 + at) for at in range(12)]
    result = rw.compare(trials, np.arange(12) % 2, subjects=np.arange(12) // 2)
    differs = result.matrix("significant")
    assert (differs.loc["x1", "x0"], differs.loc["x2", "x0"]) == (True, False)
    assert result.matrix("p_direct").loc["x2", "x0"] == result.matrix("p").loc["x2", "x0"]
