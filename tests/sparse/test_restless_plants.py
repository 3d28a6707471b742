"""`discover` on plants whose tags each have noisy spells, heavy tails and moving levels."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import rootward as rw

LINKS = {("feed", "level"), ("level", "outlet"), ("feed", "purity"), ("steam", "wear")}


def slow(rng, shape, pole):
    return lfilter([(1 - pole**2) ** 0.5], [1, -pole], rng.normal(size=shape), axis=0)


def lag(drive, pole, delay=0):
    return lfilter([0] * delay + [1], [1, -pole], drive)


def restless(seed, rows=6000, spare=3):
    rng, size = np.random.default_rng(seed), 6 + spare
    swell = np.exp(0.5 * slow(rng, (rows, size), 0.99) + 0.7 * slow(rng, (rows, 1), 0.98))
    noise = (swell * rng.standard_t(4, (rows, size))).T
    feed, steam = lag(noise[0], 0.8), lag(noise[1], 0.7)
    level = lag(noise[2], 0.9) + lag(0.3 * feed, 0.9, 1)
    data = pd.DataFrame(
        {
            "feed": feed,
            "steam": steam,
            "level": level,
            "outlet": lag(noise[3], 0.6) + lag(-0.25 * level, 0.6, 2),
            "purity": lag(noise[4], 0.5) + lag(0.5 * feed, 0.5, 120),
            "wear": lag(noise[5], 0.5) + lag(0.7 * np.abs(steam), 0.5, 1),
            **{f"spare{at}": lag(noise[6 + at], 0.85) for at in range(spare)},
        }
    )
    point = np.arange(rows) * 6 // rows % 3
    levels = lfilter([0.1], [1, -0.9], rng.normal(0, 3, (3, spare))[point], axis=0)
    data.iloc[:, 6:] += levels * data.iloc[:, 6:].std().to_numpy()
    return data, point


def found(result):
    return set(result.significant_links()[["source", "target"]].itertuples(index=False, name=None))


@pytest.fixture(scope="module")
def result():
    return rw.discover(restless(0)[0])


def test_the_links_are_found_with_their_own_delays_and_shapes(result):
    assert "own noise" in [it.kind for it in result.note_data]
    assert found(result) == LINKS
    links = result.links.set_index(["source", "target"])
    straight = [("feed", "level"), ("level", "outlet"), ("feed", "purity")]
    assert links.delay[straight].tolist() == [1, 2, 120]
    np.testing.assert_allclose(links.gain[straight], [0.3, -0.25, 0.5], atol=0.03)
    assert links.index[links.curved].tolist() == [("steam", "wear")]
    curve = result.responses.set_index("reading").response
    assert min(curve.iloc[0], curve.iloc[-1]) > 2


def test_effects_settle_where_the_plant_does(result):
    assert result.effect("feed", "outlet").response.iloc[-1] == pytest.approx(-1.875, rel=0.2)
    assert result.effect("feed", "purity").attrs["dead_time"] == 120
    assert "feed" in result.drivers("outlet").origin[:2].tolist()


def test_the_modes_are_the_operating_points(result):
    assert result.n_modes == 3
    assert np.mean(result.modes.to_numpy() == restless(0)[1]) > 0.97
    assert result.mode_summary.visits.sum() == 6
    for mode in range(3):
        assert result.matrix("significant", mode=mode).loc["level", "feed"]
        assert result.system(mode).granger().shape == (9, 9)
    assert not result.links.differs.any()


def test_it_is_saved_and_reported(result, tmp_path):
    result.save(tmp_path / "graph")
    again = rw.load(tmp_path / "graph")
    pd.testing.assert_frame_equal(again.effect("feed", "level"), result.effect("feed", "level"))


def test_order_and_units_of_the_columns_do_not_matter(result):
    data = restless(0)[0]
    other = rw.discover(data[data.columns[::-1]] * np.geomspace(1e-3, 1e3, 9), n_jobs=1)
    pd.testing.assert_frame_equal(
        other.matrix("strength").iloc[::-1, ::-1], result.matrix("strength"), atol=1e-4
    )


def test_what_the_user_knows_is_heeded():
    data, point = restless(1)
    told = rw.discover(data, lags=[1, 2, 120], modes=point, forbid=[("level", "outlet")])
    assert told.lags == (1, 2, 120)
    assert {("feed", "purity"), ("feed", "level")} <= found(told)
    assert np.isnan(told.matrix("p").loc["outlet", "level"])
    assert (told.modes[120:] == point[120:]).all()


def test_gaps_trials_and_switches_are_taken_as_they_come():
    data = restless(2)[0]
    data["pump"] = (data.steam.shift(1) > 0).astype(float)
    data.loc[np.random.default_rng(0).random(len(data)) < 0.03, "level"] = np.nan
    result = rw.discover([data[:3000], data[3000:] + data.columns.str.startswith("spare") * 100])
    assert found(result) >= LINKS | {("steam", "pump")}
    assert len(found(result)) <= 6
    assert result.cleaned.notna().all().all()


def test_one_upset_that_every_tag_shares_makes_no_major_link():
    data = restless(3)[0]
    upset = 300 * np.exp(-(((np.arange(6000)[:, None] - 2500 - 4 * np.arange(9)) / 6) ** 2))
    major = rw.discover(data + upset).links.query("major")
    assert set(zip(major.source, major.target, strict=True)) == LINKS


def test_the_lines_that_a_historian_draws_neither_hide_links_nor_make_them():
    rng, data = np.random.default_rng(0), restless(4, spare=5)[0]
    rows = np.arange(len(data))
    shares = {"spare0": 0.1, "spare1": 0.05, "spare2": 0.001, "spare3": 0.1, "spare4": 0.1}
    for name, share in (shares | {"outlet": 0.3}).items():
        stored = np.flatnonzero(rng.random(len(data)) < share)
        data[name] = np.interp(rows, stored, data[name].iloc[stored])
    result = rw.discover(data.round(5))
    assert found(result) == LINKS
    assert [it.variables for it in result.note_data if it.kind == "no news"] == [("spare2",)]


def test_the_system_has_the_gains_in_the_users_units(result):
    system = result.system(0)
    assert system.names == tuple(result.variables)
    assert system.coefs[0, 2, 0] == pytest.approx(0.3, abs=0.05)
    assert system.coefs[119, 4, 0] == pytest.approx(0.5, abs=0.05)


def test_modes_that_differ_much_in_noise_are_not_taken_for_unrest():
    rng, point = np.random.default_rng(0), np.arange(3000) // 300 % 2
    noise = rng.normal(size=(3000, 4)) * np.array([[0.3, 3, 1, 2], [3, 0.4, 2, 0.5]])[point]
    data = lfilter([1], [1, -0.6], noise, axis=0)
    data[1:, 1] += lag(np.where(point[1:], 0.4, -0.4) * data[:-1, 0], 0.6)
    result = rw.discover(data)
    assert result.systems
    assert found(result) == {("x0", "x1")}
