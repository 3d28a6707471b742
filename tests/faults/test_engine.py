import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.tsa.vector_ar.var_model import ma_rep

from rootward.data.panel import Panel
from rootward.faults.baseline import Baseline
from rootward.faults.candidates import Lags
from rootward.faults.equations import BALANCE, FORECAST, Equations
from rootward.faults.evidence import UP, Calibration, normal_scores
from rootward.faults.habits import gross_spikes
from rootward.faults.propagation import response
from rootward.faults.track import FORMS, Track

seeds = st.integers(0, 2**16)


def learnt(values, **options):
    return Baseline.learn(Panel.plain(values).record, Lags.of(None), **options)


def ring(rows, seed=0):
    values = np.random.default_rng(seed).standard_normal((rows, 4))
    for t in range(2, rows):
        values[t] += 0.5 * values[t - 1] + 0.4 * np.roll(values[t - 2], 1)
    return values


def test_the_true_terms_are_chosen_with_the_coefficients_of_least_squares():
    values = ring(2000)
    baseline, held_out = learnt(values)
    equations, z = baseline.equations, baseline.habits.standardised(values)
    for tag in range(4):
        terms = equations.source[FORECAST, tag] >= 0
        chosen = zip(
            equations.source[FORECAST, tag, terms], equations.lag[FORECAST, tag, terms], strict=True
        )
        assert list(chosen) == [(tag, 1), ((tag - 1) % 4, 2)]
        x = np.column_stack([z[3:-1, tag], z[2:-2, tag - 1], np.ones(1996)])
        expected = np.linalg.lstsq(x, z[4:, tag])[0]
        np.testing.assert_allclose(
            equations.coefs[0, 0, FORECAST, tag, [0, 1, -1]], expected, atol=0.01
        )
    assert np.nanstd(held_out.surprise[:, FORECAST]) == pytest.approx(1, abs=0.03)


def test_a_balance_is_tighter_than_a_forecast_and_only_a_walk_wanders():
    values = ring(1000)
    noise = np.random.default_rng(1).standard_normal((2, 1000))
    values = np.column_stack(
        [values, values[:, :2].sum(axis=1) + 0.05 * noise[0], noise[1].cumsum()]
    )
    equations = learnt(values)[0].equations
    assert equations.noise[0, BALANCE, 4] < 0.1 * equations.noise[0, FORECAST, 4]
    assert equations.wanders.tolist() == [False] * 5 + [True]


@given(seeds, st.floats(0.2, 2))
def test_the_sum_is_the_likelihood_ratio_at_the_likeliest_onset(seed, allowance):
    track = Track.blank(25, 1)
    track.surprise[:, FORECAST, 0] = np.random.default_rng(seed).normal(0.5, 2, 25)
    unit = np.full((FORMS, 3, 1), 1 / (2 * allowance))
    test = Calibration(allowance=np.full((FORMS, 3, 1), allowance), unit=unit, rows=100)
    u = normal_scores(track.surprise[:, FORECAST, 0].astype(float))
    gains = stats.norm.logpdf(u, 2 * allowance) - stats.norm.logpdf(u)
    best = max(gains[start:stop].sum() for stop in range(26) for start in range(stop + 1))
    assert test.runs(track, np.inf).nats[FORECAST, UP, 0] == pytest.approx(best, abs=1e-4)


def test_normal_scores_keep_the_tail_of_students_t():
    t = np.array([0.5, 2, 5, 20, 300])
    np.testing.assert_allclose(normal_scores(t), stats.norm.isf(stats.t.sf(t, 30)), rtol=5e-3)


@given(seeds, st.integers(1, 4), st.integers(1, 3))
def test_the_response_is_the_moving_average_form(seed, size, order):
    rng = np.random.default_rng(seed)
    coefs, shocks = rng.uniform(-0.3, 0.3, (order, size, size)), rng.standard_normal((12, size))
    lag, source = (np.tile(it.ravel(), (3, size, 1)) for it in np.indices((order, size)))
    terms = np.c_[coefs.transpose(1, 0, 2).reshape(size, -1), np.zeros(size)]
    unused = dict.fromkeys(["noise", "means", "drift", "limits"])
    equations = Equations(
        source=source, lag=lag + 1, coefs=np.tile(terms, (1, 1, 3, 1, 1)), **unused
    )
    weights = ma_rep(coefs, 12)
    expected = [sum(weights[t - s] @ shocks[s] for s in range(t + 1)) for t in range(12)]
    moved = response(equations, shocks, np.zeros(12, np.int64), np.full(size, np.inf))
    np.testing.assert_allclose(moved, expected, atol=1e-10)


def test_gross_spikes_are_told_from_steps_and_peaks():
    values = np.random.default_rng(0).normal(0, 0.1, (600, 3))
    values[[100, 300, 301], 0] += 5
    values[300:, 1] += 5
    values[:, 2] += 5 * np.exp(-(((np.arange(600) - 300) / 12) ** 2))
    found = gross_spikes(values, np.ones(3, dtype=bool))
    assert np.argwhere(found).tolist() == [[100, 0], [300, 0], [301, 0]]
