import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import signal

import rootward as rw
from rootward.simulate.rhythms import rhythms

BANDS = {"low": (2, 12), "high": (35, 48)}


def test_the_whole_spectrum_is_the_plain_f_test():
    result = rw.granger(rhythms(3, 20, 100, [(0, 1)]), rate=100)
    table = result.band_links((0, 50)).merge(result.links, on=["source", "target"])
    assert_allclose(table["p_x"], table["p_y"], atol=1e-12)


def test_a_link_in_one_band_is_found_there_alone():
    data = np.random.default_rng(0).normal(size=(4000, 2))
    data[1:, 1] += 0.5 * signal.lfilter(signal.firwin(11, 12, fs=100), 1, data[:-1, 0])
    table = rw.granger(data, lags=14, rate=100).band_links(BANDS).query("significant")
    assert table[["source", "target", "band"]].values.tolist() == [["x0", "x1", "low"]]


def test_absent_links_are_uniform_and_intervals_hold_the_closed_form():
    tables = []
    for seed in range(30):
        data = np.random.default_rng(seed).normal(size=(1500, 4))
        data[2:, 1] += 0.4 * data[:-2, 0]
        tables.append(rw.granger(data, lags=8, rate=100).band_links(BANDS))
    table = pd.concat(tables)
    real = table.query("source == 'x0' and target == 'x1'")
    assert 0.88 <= ((real["low"] < np.log(1.16)) & (np.log(1.16) < real["high"])).mean() < 1
    assert 0.025 < (table.query("target != 'x1'")["p"] <= 0.05).mean() < 0.07


def test_mixed_channels_get_a_direction_in_each_band():
    slow, fast = (signal.firwin(15, it, fs=100, pass_zero=it < 20) for it in (12, 35))
    shocks = np.random.default_rng(0).normal(size=(2, 20_000))
    a = shocks[0] + 0.7 * signal.lfilter(fast, 1, shocks[1])
    b = shocks[1] + 0.7 * signal.lfilter(slow, 1, shocks[0])
    table = rw.granger(np.c_[a, b], rate=100, mixed=True).band_links(BANDS).query("significant")
    assert set(table["source"] + table["band"]) == {"x0low", "x1high"}


def test_a_rhythm_has_no_sign():
    result = rw.granger(rhythms(6, 60, 100, [(0, 1), (2, 3), (4, 5)]))
    assert result.links["sign"].head(3).tolist() == [0, 0, 0]
    assert "raises" not in repr(result)


def test_a_time_frequency_map_shows_when_and_where():
    trials = rhythms(2, 160, 100, seed=3).reshape(80, 200, 2)
    alpha = signal.lfilter([0.3], [1, -1.8 * np.cos(0.2 * np.pi), 0.81], trials[..., 0])
    trials[:, 100:, 1] += alpha[:, 98:-2]
    moving = rw.granger(trials, window=50, step=50, rate=100)
    for measure in ("granger", "gpdc"):
        link = moving.over_time(freqs=[10, 40], measure=measure).sel(source="x0", target="x1")
        assert link.dims == ("frequency", "time")
        assert link[0, 2:].min() > 3 * max(link[0, :2].max(), link[1].max() / 2)
    last = rw.granger(trials[:, 150:], lags=moving.lags, rate=100).system().pdc([10])
    assert_allclose(moving.over_time(freqs=[10], measure="pdc")[..., -1], last, atol=1e-3)


def test_says_what_is_wrong():
    data = rhythms(2, 5, 100)
    with pytest.raises(rw.DataError, match="Nyquist limit, 50 Hz"):
        rw.granger(data, rate=100).band_links({"gamma": (30, 80)})
    with pytest.raises(rw.DataError, match="one conditional linear fit"):
        rw.granger(data, conditional=False).band_links((0.1, 0.2))
