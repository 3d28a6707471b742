import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import rootward as rw


def delayed(seed, rows, memory=0.0, curve=lambda x: x):
    """b is a curve of a, four rows later, and unit noise."""
    a, noise = lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=(2, rows + 4)))
    return pd.DataFrame({"a": a[4:], "b": curve(a[:-4]) + noise[4:]})


@pytest.mark.parametrize("estimator", ["kraskov", "gaussian"])
def test_every_lag_gives_the_closed_form(estimator):
    curves = []
    for seed in range(4):
        frame = delayed(seed, 10_000, memory=0.6)
        result = rw.mutual_information(frame, lags=[0, 3, 4], estimator=estimator, surrogates=0)
        curves.append(result.by_lag.query("source == 'a'")["information"])
    exact = -0.5 * np.log1p(-0.5 * 0.6 ** (2 * np.array([4, 1, 0])))
    np.testing.assert_allclose(np.mean(curves, axis=0), exact, atol=0.01)


def test_the_delay_of_a_curved_link_is_found():
    result = rw.mutual_information(delayed(0, 600, curve=np.square))
    (link,) = result.links.query("significant").itertuples()
    assert (link.source, link.target, link.delay) == ("a", "b", 4)
    assert link.strength == result.by_lag["information"].max()
    assert result.by_lag["lag"].tolist() == [*range(10)] * 2


def test_random_walks_are_tested_on_their_changes():
    result = rw.mutual_information(delayed(0, 600, memory=1.0))
    assert result.matrix("significant").loc["b", "a"]
    assert "tested on their changes" in result.notes[-1]


def test_trials_with_gaps_are_never_spliced():
    trials = [delayed(seed, rows) for seed, rows in enumerate([200, 350, 90])]
    trials[0].loc[50:59, "b"] = np.nan
    result = rw.mutual_information(trials, lags=5)
    assert result.matrix("rows").loc["b", "a"] == 640 - 3 * 5 - 10
    assert result.matrix("delay").loc["b", "a"] == 4


def test_the_result_survives_saving(tmp_path):
    result = rw.mutual_information(delayed(0, 200), lags=4)
    result.save(tmp_path / "pair.rootward")
    pd.testing.assert_frame_equal(rw.load(tmp_path / "pair.rootward").by_lag, result.by_lag)
