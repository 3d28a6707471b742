"""Awkward data, through the default method from Python and from the command line."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from typer.testing import CliRunner

import rootward as rw
from rootward.cli.commands import app


def chain(rows=2000, seed=0):
    """a -> b -> c, and d apart."""
    y = lfilter([1], [1, -0.6], np.random.default_rng(seed).normal(size=(rows, 4)), axis=0)
    for target in (1, 2):
        y[:, target] += lfilter([0, 0.5], [1, -0.6], y[:, target - 1])
    return pd.DataFrame(y, columns=list("abcd"))


def pairs(result):
    links = result.links.query("significant")
    return set(links["source"] + links["target"])


def noise(rows, columns, seed=0):
    values = np.random.default_rng(seed).normal(size=(rows, columns))
    return pd.DataFrame(values, columns=list("abcdefgh")[:columns])


def frozen(y):
    return y.assign(d=y["d"].mask(y.index.to_series().between(501, 1200)).ffill())


def switched(y):
    pump = np.cumsum(np.random.default_rng(1).random(len(y)) < 0.02) % 2.0
    return y.assign(d=y["d"] + lfilter([0, 1], [1, -0.6], pump), p=pump)


def holed(y):
    missing = np.random.default_rng(1).random(y.shape) < [0.1, 0.2, 0.3, 0.15]
    return y.mask(missing).fillna({"d": np.inf})


def stored_every(y, step):
    return y["d"].where(y.index % step == 0)


CHAIN = {"ab", "bc"}
CASES = {
    "constant": (lambda y: y.assign(k=3.0, e=np.nan), CHAIN, {"constant": "k", "empty": "e"}),
    "frozen": (frozen, CHAIN, {"frozen": "d"}),
    "copy": (lambda y: y.assign(k=10 * y["a"] + 3), CHAIN, {"copies": "k"}),
    "delayed copy": (lambda y: y.assign(k=y["a"].shift()), {*CHAIN, "ak"}, {"delayed copies": "k"}),
    "white noise": (lambda y: noise(1000, 5), set(), {"no links": ""}),
    "random walks": (lambda y: noise(2000, 8).cumsum(), set(), {"wandering": "bcdefgh"}),
    "trends": (
        lambda y: noise(2000, 4) + np.outer(y.index, [0.01, -0.02, 0.005, 0.01]),
        set(),
        {"trend": "abcd"},
    ),
    "units": (lambda y: y * [1e-4, 1e5, 1, 1] + [0, 0, 1e9, 0], CHAIN, {}),
    "gaps": (holed, CHAIN, {"gaps": ""}),
    "interpolated": (
        lambda y: y.assign(d=stored_every(y, 10).interpolate()),
        CHAIN,
        {"interpolated": "d"},
    ),
    "held": (lambda y: y.assign(d=stored_every(y, 5).ffill()), CHAIN, {"held": "d"}),
    "on/off": (switched, {*CHAIN, "pd"}, {"on/off": "p"}),
    "quantised": (lambda y: (y / 0.7).round(), CHAIN, {}),
    "clipped": (lambda y: y.assign(d=y["d"].clip(upper=1)), CHAIN, {"clipped": "d"}),
}


@pytest.mark.parametrize("name", CASES)
def test_awkward_data_gives_the_true_links_and_a_note(name, tmp_path):
    spoil, expected, notes = CASES[name]
    data = spoil(chain())
    result = rw.discover(data)
    assert pairs(result) == expected
    assert (result.n_modes, result.converged) == (1, True)
    assert result.outliers.to_numpy().sum() <= 2
    assert np.isfinite(result.links["strength"]).all()
    named = {note.kind: "".join(note.variables) for note in result.note_data}
    assert {kind: named.get(kind) for kind in notes} == notes

    data.to_csv(tmp_path / "data.csv", index=False)
    printed = CliRunner().invoke(app, ["discover", str(tmp_path / "data.csv"), "--json"]).stdout
    links = json.loads(printed)["links"]
    assert {it["source"] + it["target"] for it in links if it["significant"]} == expected


def test_a_column_set_aside_changes_nothing_for_the_others():
    plain, padded = rw.discover(chain()), rw.discover(chain().assign(k=1.0))
    pd.testing.assert_frame_equal(plain.links, padded.links)
    assert padded.matrix("strength")["k"].isna().all()
    assert not padded.matrix("significant")["k"].any()


def test_channels_that_sum_to_zero_give_a_result_on_fewer():
    y = chain()
    result = rw.discover(y.sub(y.mean(axis=1), axis=0))
    assert len(result.links) == 6
    assert "average reference" in " ".join(result.notes)


def test_spare_modes_vanish():
    result = rw.discover(chain(), modes=6)
    assert (result.n_modes, pairs(result)) == (1, CHAIN)


def test_a_long_dead_time_is_found_with_a_set_of_lags():
    y = chain()
    y["d"] += lfilter([0] * 120 + [0.4], [1, -0.6], y["a"])
    result = rw.discover(y, lags=[1, 2, 120])
    assert pairs(result) == {*CHAIN, "ad"}
    assert (result.lags, result.matrix("delay").loc["d", "a"]) == ((1, 2, 120), 120)


def test_few_rows_cap_the_order():
    result = rw.discover(noise(30, 5))
    assert (result.lags, pairs(result)) == (1, set())


def test_no_lag_crosses_between_trials():
    """Each trial of b opens on the last value of a in the trial before."""
    trials = np.random.default_rng(0).normal(size=(400, 4, 2))
    trials[1:, 0, 1] = trials[:-1, -1, 0]
    assert pairs(rw.discover(trials)) == set()
    assert pairs(rw.discover(trials.reshape(-1, 2), modes=1)) == {"x0x1"}


def test_a_shutdown_is_left_out_like_a_break_between_trials():
    y = chain()
    broken = y.copy()
    broken[700:900] = 0.0
    result = rw.discover(broken, exclude_rows=[(700, 900)])
    pd.testing.assert_frame_equal(result.links, rw.discover([y[:700], y[900:]]).links)
    assert np.flatnonzero(result.modes == -1).tolist() == list(range(700, 900))


def test_results_keep_the_labels_of_a_frame_with_a_jump_in_time():
    times = pd.date_range("2026-01-01", periods=9000, freq="min").delete([5, *range(1000, 7999)])
    y = chain().set_axis(times)
    result = rw.discover(y)
    assert result.modes.index.equals(times)
    assert result.cleaned.equals(y)
    assert result.links["delay_time"][0] == pd.Timedelta("1min")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.random.default_rng(0).normal(size=(10, 1296)), "transpose"),
        (chain()[["a"]], "two variables"),
        (pd.DataFrame(), "no|empty"),
        (pd.DataFrame({"a": ["x", "y"] * 50, "b": ["u", "v"] * 50}), "number"),
    ],
)
def test_unusable_data_gets_its_remedy(data, message):
    with pytest.raises(rw.DataError, match=message):
        rw.discover(data)


def test_a_fit_that_would_take_hours_is_refused_with_its_size():
    with pytest.raises(rw.DataError, match="4,000 rows would take hours with 4 variables"):
        rw.discover(chain(30_000), lags=[1, 4000])


def test_a_record_too_wide_to_fit_whole_is_pointed_to_a_target():
    with pytest.raises(rw.DataError, match=r"2,000 variables.*target="):
        rw.discover(np.random.default_rng(0).normal(size=(2500, 2000)))
