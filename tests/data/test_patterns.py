"""Drift, cycles, hum and transforms, each against the pattern that was put in."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from statsmodels.tsa.stattools import adfuller

from rootward.data.cycles import find_cycles, is_plateaus
from rootward.data.drift import find_drift, wandering
from rootward.data.hum import find_hum, fitted_hum
from rootward.data.panel import Panel
from rootward.data.transforms import find_transforms, transformed
from rootward.io.intake import as_record

ROWS = 3000
TIME = np.arange(ROWS, dtype=float)
seeds = given(st.integers(0, 10**6))


def noise(seed, memory=0.6):
    return lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=(ROWS, 3)), axis=0)


def drift_of(values, bounds=None):
    rows = np.flatnonzero(TIME % 100 >= 1)
    windows = np.stack([values[rows], values[rows - 1]], axis=1)
    return find_drift(Panel.plain(values, bounds), rows, windows, np.ones(len(rows)))


@pytest.mark.parametrize("degree", [0, 1, 3])
def test_a_trend_is_found_at_its_degree(degree):
    values = noise(degree)
    values[:, 1] += 3 * np.polynomial.Legendre.basis(degree)(np.linspace(-1, 1, ROWS))
    found = drift_of(values)
    assert (found.degree, found.trending.tolist()) == (degree, [False, degree > 0, False])


def test_trials_at_their_own_levels_are_told_from_trials_at_one():
    bounds, levels = np.arange(0, ROWS + 1, 100), np.random.default_rng(0).normal(0, 3, (30, 3))
    assert drift_of(noise(0) + levels.repeat(100, axis=0), bounds).levelled
    assert not drift_of(noise(0), bounds).levelled


@pytest.mark.parametrize("memory", [0.5, 0.95, 1.0])
def test_a_variable_wanders_where_dickey_and_fuller_find_a_unit_root(memory):
    values = noise(2, memory)
    windows = np.hstack([values[1:], values[:-1]])
    found = wandering(np.cov(windows.T), 3, ROWS, 0) > 0.5
    assert found.tolist() == [adfuller(column, maxlag=1)[1] > 0.01 for column in values.T]


@given(st.floats(7, 300), st.integers(0, 10**6))
def test_a_cycle_is_found_at_its_period_and_taken_out(period, seed):
    values = noise(seed) + 4 * np.sin(2 * np.pi * TIME[:, None] / period + [0, 1, 2])
    cycles = find_cycles(values, TIME, None)
    assert 1 / cycles[0].strongest[0] == pytest.approx(period, rel=0.01)
    assert np.std(values - noise(seed)) < 0.4


@seeds
def test_noise_and_random_walks_have_no_cycle_and_no_hum(seed):
    for memory in (0.0, 0.9, 1.0):
        assert not find_cycles(noise(seed, memory), TIME, None)
        assert not find_hum(noise(seed, memory), np.array([0, ROWS]), 250.0)


def test_only_a_schedule_of_long_common_steps_is_plateaus():
    wave = np.sin(2 * np.pi * TIME[:, None] / 200) * [5, 6, 7]
    smooth, stepped = (find_cycles(noise(0) + it, TIME, None)[0] for it in (wave, 6 * (wave > 0)))
    assert is_plateaus(stepped)
    assert not is_plateaus(smooth)


@pytest.mark.parametrize(("mains", "rate", "heard"), [(50, 250, 50), (60, 500, 60), (60, 100, 40)])
def test_hum_is_found_where_the_sampling_puts_it(mains, rate, heard):
    hum, bounds = 3 * np.sin(2 * np.pi * mains * TIME[:, None] / rate + [0, 1, 2]), [0, ROWS]
    assert find_hum(noise(0) + hum, np.array(bounds), rate) == [heard]
    assert np.std(fitted_hum(noise(0) + hum, np.array(bounds), heard, rate)[0] - hum) < 0.2


def test_wandering_hum_leaves_no_coherence_beside_its_line():
    rng, time = np.random.default_rng(0), np.arange(50_000)
    phase = 2 * np.pi * time / 5 + 0.03 * rng.normal(size=len(time)).cumsum()
    values = 3 * np.sin(phase[:, None] + [0, 1, 2]) + rng.normal(size=(len(time), 3))
    left = values - fitted_hum(values, np.array([0, len(time)]), 50, 250)[0]
    beside = np.abs(np.abs(np.fft.rfftfreq(len(time), 1 / 250) - 50) - 3) < 0.9
    a, b, _ = np.fft.rfft(left, axis=0)[beside].T
    assert abs((np.vdot(a, b) * np.exp(-1j)).real) < 0.1 * np.linalg.norm(a) * np.linalg.norm(b)


@given(st.sampled_from([360, 2 * np.pi, 1.0]), st.integers(0, 10**6))
def test_an_angle_is_followed_across_its_seam(turn, seed):
    true = noise(seed) * turn / 20
    record = as_record(pd.DataFrame({"angle": true[:, 0] % turn, "other": true[:, 1]}))
    found = transformed(record, find_transforms(record)).values
    np.testing.assert_allclose(np.diff(found[:, 0]), np.diff(true[:, 0]), atol=turn / 500)
    np.testing.assert_array_equal(found[:, 1], true[:, 1])


def test_a_totaliser_gives_back_its_flow_but_where_it_starts_again():
    flow = 20 + noise(0)
    record = as_record(pd.DataFrame(flow).groupby(TIME // 500).cumsum().to_numpy())
    found = transformed(record, find_transforms(record)).values
    np.testing.assert_allclose(found, np.where(TIME[:, None] % 500, flow, np.nan))


@seeds
def test_trends_walks_and_skewed_tags_are_not_transformed(seed):
    a, b, c = noise(seed).T
    drawn = np.interp(TIME, [0, 700, 2000, ROWS], [0, 1, 5, 6])
    tags = [a + TIME / 10, b.cumsum(), np.exp(c), drawn]
    assert not find_transforms(as_record(np.column_stack(tags)))
