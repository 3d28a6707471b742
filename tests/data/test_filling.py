"""Filtered and rank-deficient data, in every estimator."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import signal

import rootward as rw
from rootward.data.filling import prepare_for_links
from rootward.io.intake import as_record
from rootward.linear.regression import in_band
from rootward.simulate.rhythms import rhythms

RATE = 500


def low_passed(values, edge=40):
    taps = signal.firwin(165, edge + 5, fs=RATE)
    return signal.fftconvolve(values, taps[:, None], mode="valid", axes=0)


@pytest.fixture(scope="module")
def filtered():
    return low_passed(rhythms(4, 40, RATE, [(0, 1)], seed=1))


def band_of(values):
    return prepare_for_links(as_record(values)).band


def found(result):
    return result.significant_links()[["source", "target"]].to_numpy().tolist()


@given(st.floats(20, 150), st.integers(0, 100))
@example(150, 35)
def test_the_edge_is_that_of_the_filter(edge, seed):
    band = band_of(low_passed(np.random.default_rng(seed).normal(size=(8000, 4)), edge))
    assert band.high * RATE == pytest.approx(edge, abs=5)
    assert band.high * band.step < 0.5


@pytest.mark.parametrize("poles", [[0.999], [1, 0.99], [0.98] * 3, 0.995 * np.exp([0.3j, -0.3j])])
def test_slow_smooth_and_ringing_data_are_not_filtered(poles):
    shocks = np.random.default_rng(0).normal(size=(6000, 4))
    assert band_of(signal.lfilter([1], np.poly(poles), shocks, axis=0)) is None


def test_a_strong_rhythm_is_not_the_edge_of_a_band():
    shocks = np.random.default_rng(0).normal(size=(20_000, 3))
    alpha = signal.lfilter([1], np.poly(0.995 * np.exp([0.126j, -0.126j])), shocks, axis=0)
    assert band_of(low_passed(alpha)).low == 0
    narrow = signal.sosfiltfilt(signal.butter(4, [8, 12], "band", fs=RATE, output="sos"), shocks.T)
    assert band_of(narrow.T).low * RATE == pytest.approx(8.5, abs=1)


@pytest.mark.parametrize("name", ["pronto/day4", "cranfield/set2_2", "cranfield/set1_1"])
def test_real_plants_are_not_filtered(shared, name):
    assert band_of(pd.read_csv(shared / f"data/{name}.csv.gz").select_dtypes("number")) is None


@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        (rw.granger, {}),
        (rw.granger, {"conditional": False}),
        (rw.state_space_granger, {}),
        (rw.discover, {"modes": 1}),
        (rw.transfer_entropy, {"estimator": "gaussian"}),
    ],
)
def test_every_estimator_finds_the_one_link(filtered, estimator, options):
    result = estimator(filtered, rate=RATE, fdr=0.01, **options)
    assert found(result) == [["x0", "x1"]]
    assert "one row in 4" in result.notes[0]
    assert result.interval == 1 / RATE


def test_scattered_gaps_and_short_trials_do_not_hide_the_filter(filtered):
    holed = np.where(np.random.default_rng(0).random(filtered.shape) < 0.02, np.nan, filtered)
    for data in (holed, filtered[:19_000].reshape(-1, 50, 4)):
        result = rw.granger(data, fdr=0.01)
        assert (found(result), result.note_data[0].kind) == ([["x0", "x1"]], "filtered")


def test_a_long_record_does_not_make_the_link_two_way():
    data = low_passed(rhythms(2, 400, RATE, [(0, 1)], seed=2))
    assert found(rw.granger(data)) == [["x0", "x1"]]
    both = low_passed(rhythms(2, 100, RATE, [(0, 1), (1, 0)], seed=2))
    assert len(found(rw.granger(both))) == 2


def test_lags_delays_and_windows_stay_in_the_rows_of_the_input():
    data = np.random.default_rng(0).normal(size=(20_000, 3))
    data[24:, 1] += data[:-24, 0]
    data = low_passed(data)
    result = rw.granger(data, lags=40, window=4000, step=2000, rate=RATE)
    assert (result.lags, result.links["delay"][0]) == (40, 24)
    assert result.links["delay_time"][0] == pd.Timedelta("48ms")
    assert result.window_links[["start", "stop"]].iloc[-1].tolist() == [14_000, 18_000]
    assert result.window_links["time"][0] == 2000
    assert rw.granger(data, lags=[4, 24]).lags == (4, 24)
    assert rw.mutual_information(data, lags=32, estimator="gaussian").links["delay"][0] == 24
    switching = rw.discover(data, lags=32, modes=1)
    assert (switching.modes == 0).all()
    assert_allclose(switching.data, data)


def test_units_signs_and_order_change_nothing(filtered):
    first = rw.granger(filtered).matrix().to_numpy()
    second = rw.granger((filtered * [1e-6, -3, 1, 50] + 2)[:, ::-1]).matrix().to_numpy()
    assert_allclose(second[::-1, ::-1], first, rtol=1e-4)


def test_the_tested_sequences_have_no_power_outside_the_band():
    basis = in_band(np.arange(1.0, 21), 0.0, 0.3)
    assert_allclose(basis.T @ basis, np.eye(basis.shape[1]), atol=1e-12)
    slepians = signal.windows.dpss(20, 6, basis.shape[1])
    assert_allclose(basis @ basis.T, slepians.T @ slepians, atol=1e-6)


def test_an_average_reference_keeps_every_channel():
    data = rhythms(12, 100, 100, [(0, 11), (3, 4)])
    referenced = data - data.mean(axis=1, keepdims=True)
    for trials in (referenced, iter(referenced.reshape(-1, 500, 12))):
        result = rw.state_space_granger(trials)
        assert len(result.links) == 12 * 11
        assert sorted(found(result)[:2]) == [["x0", "x11"], ["x3", "x4"]]
        assert "rank 11" in result.notes[0]


@pytest.mark.parametrize("edge", [2, 10])
def test_a_high_pass_alone_is_filled_and_makes_no_link(edge):
    data = signal.sosfiltfilt(
        signal.butter(4, edge, "high", fs=100, output="sos"), rhythms(4, 120, 100, [(0, 1)]), axis=0
    )
    assert band_of(data).low * 100 == pytest.approx(edge, rel=0.2)
    result = rw.granger(data, rate=100, fdr=0.01)
    assert found(result) == [["x0", "x1"]]
    assert result.lags < 20
    assert "frequencies above about" in result.notes[0]


def test_differences_are_not_a_high_pass():
    assert band_of(np.diff(np.random.default_rng(0).normal(size=(6000, 4)), axis=0)) is None
