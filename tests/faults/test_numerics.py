import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.tsa.vector_ar.var_model import ma_rep

from rootward.data.panel import Panel
from rootward.faults.cycles import Spectrum
from rootward.faults.events import excursion
from rootward.faults.evidence import onset
from rootward.faults.propagation import Dynamics
from rootward.faults.residuals import Residuals, lone_spikes
from rootward.switching.scales import Scales
from rootward.switching.search import fit_modes

seeds = st.integers(0, 2**16)


@given(seeds, st.integers(1, 4), st.integers(1, 3))
def test_the_response_is_the_moving_average_form(seed, size, order):
    rng = np.random.default_rng(seed)
    coefs, shocks = rng.uniform(-0.3, 0.3, (order, size, size)), rng.standard_normal((12, size))
    dynamics = Dynamics(coefs[None], np.arange(1, order + 1))
    weights = ma_rep(coefs, 12)
    expected = [sum(weights[t - s] @ shocks[s] for s in range(t + 1)) for t in range(12)]
    np.testing.assert_allclose(dynamics.response(shocks, np.zeros(12, int)), expected, atol=1e-10)


def test_leverage_is_the_variance_that_prediction_adds():
    rng = np.random.default_rng(0)
    values = np.zeros((4400, 6))
    for t in range(1, len(values)):
        values[t] = 0.5 * values[t - 1] + 0.4 * np.roll(values[t - 1], 1) + rng.standard_normal(6)
    model = fit_modes(Panel.plain(values[:400]), (1,), 1, seed=0, n_jobs=1)
    event = Residuals.of_event(model, Panel.plain(values[400:]), 0)
    x = np.column_stack([values[:-1], np.ones(len(values) - 1)])
    least_squares = np.einsum("ti,ij,tj->t", x[400:], np.linalg.inv(x[:399].T @ x[:399]), x[400:])
    # Shrinkage leaves a little less doubt than least squares has.
    assert 0.7 < np.median(event.leverage / least_squares) < 1.05
    assert Residuals.of_baseline(model).errors.var() == pytest.approx(event.errors.var(), rel=0.1)


@given(seeds, st.integers(0, 250), st.booleans())
def test_the_onset_is_where_the_surprises_begin(seed, start, gradual):
    z = np.random.default_rng(seed).standard_normal(400)
    z[start:] += 6
    assert abs(onset(z, gradual=gradual) - start) <= 6


def test_spikes_are_told_from_steps_and_peaks():
    rows = np.arange(600)
    values = np.random.default_rng(0).normal(0, 0.1, (600, 3))
    values[[100, 300, 301], 0] += 5
    values[300:, 1] += 5
    values[:, 2] += 30 * np.exp(-(((rows - 300) / 12) ** 2))
    panel = Panel.plain(values)
    found = lone_spikes(panel, Scales.of(panel))
    assert np.argwhere(found).tolist() == [
        [100, 0],
        [300, 0],
        [301, 0],
    ]


def test_an_excursion_is_found_even_if_it_is_a_third_of_the_record():
    readings = np.random.default_rng(0).standard_normal(900)
    assert excursion(readings) is None
    readings[400:700] -= 8
    found = excursion(readings)
    assert (found.start, found.stop) == pytest.approx((400, 700), abs=10)


def test_harmonics_match_the_fourier_series():
    phase = 2 * np.pi * np.arange(6000) / 60 + 0.01
    waves = np.column_stack([np.sign(np.sin(phase)), np.arcsin(np.sin(phase)), np.sin(phase)])
    noise = np.random.default_rng(0).normal(0, 0.05, waves.shape)
    spectrum = Spectrum.of(waves + noise, np.array([0, 6000]))
    cycle = spectrum.strongest_cycle()
    assert cycle.frequency == pytest.approx(1 / 60, rel=1e-3)
    expected = [np.hypot(1 / 3, 1 / 5), np.hypot(1 / 9, 1 / 25), 0]
    np.testing.assert_allclose(spectrum.harmonics(cycle), expected, rtol=0.1, atol=0.005)
