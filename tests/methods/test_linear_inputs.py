"""Awkward data, for both estimators that fit one linear model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import butter, lfilter, sosfilt

import rootward as rw
from rootward.simulate.arma import arma

TRUTH = arma(4, density=0.3, zero_radii=(0, 0), seed=3)
NAMES = list("abcd")
LINKS = {(NAMES[source], NAMES[target]) for target, source in np.argwhere(TRUTH.graph)}


@pytest.fixture(params=["granger", "state_space_granger"])
def fit(request):
    def checked(data):
        result = getattr(rw, request.param)(data)
        assert np.isfinite(result.links[["strength", "p", "q"]]).all(axis=None)
        return result

    return checked


@pytest.fixture
def frame():
    """One record in six has a false link by right. This one has none."""
    return pd.DataFrame(TRUTH.trials(1, 3000, seed=7)[0], columns=NAMES)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def links(result):
    found = result.significant_links()
    return set(zip(found["source"], found["target"], strict=True))


def named(result):
    """The variables that each kind of note names."""
    return {note.kind: set(note.variables) for note in result.note_data}


def noted(result, words):
    return any(words in note for note in result.notes)


def test_constant_empty_and_copied_columns_change_nothing(fit, frame):
    result = fit(frame.assign(flat=1.0, empty=np.nan, twin=10 * frame["a"] + 3))
    assert named(result) == {"constant": {"flat"}, "empty": {"empty"}, "copies": {"twin"}}
    assert_allclose(result.matrix().loc[NAMES, NAMES], fit(frame).matrix(), atol=1e-9)
    assert result.system().names == tuple(NAMES)


def test_units_offsets_and_column_order_change_nothing(fit, frame):
    plain = fit(frame)
    moved = fit((frame * [1e-5, 1, 1e4, 3] + [0, 1e9, 0, 0])[NAMES[::-1]])
    assert links(plain) == links(moved) == LINKS
    assert_allclose(moved.matrix().loc[NAMES, NAMES], plain.matrix(), atol=1e-6)
    in_units = moved.system().granger().sel(target=NAMES, source=NAMES)
    assert_allclose(in_units, plain.matrix().fillna(0), atol=1e-6)


def samples(count=8):
    return (pd.DataFrame(each, columns=NAMES) for each in TRUTH.trials(count, 3000))


def assert_only_chance_adds_to(true, results):
    """Every true link is found, and false ones are within twice the rate that was asked."""
    assert all(links(each) >= true for each in results)
    assert sum(len(links(each) - true) for each in results) <= 0.1 * len(true) * len(results)


def test_a_frozen_sensor_makes_no_links(fit, rng):
    results = []
    for frame in samples():
        frame["e"] = lfilter([1], [1, -0.8], rng.normal(size=len(frame)))
        frame.loc[1000:2000, "e"] = 4.0
        results.append(fit(frame))
    assert named(results[0])["flat"] == {"e"}
    assert_only_chance_adds_to(LINKS, results)


@pytest.mark.parametrize("lag", [1, 3])
def test_a_delayed_copy_is_one_link_and_the_rest_goes_on(fit, frame, lag):
    source = min(LINKS)[0]
    result = fit(frame.assign(late=frame[source].shift(lag))[lag:])
    assert named(result)["delayed copies"] == {"late"}
    assert links(result) == LINKS | {(source, "late")}


def test_a_sinusoid_and_a_ramp_are_fitted(fit, frame):
    time = np.arange(len(frame))
    assert links(fit(frame.assign(wave=np.sin(0.3 * time), ramp=0.37 * time**2))) == LINKS


def test_average_reference(fit, frame):
    result = fit(frame.sub(frame.mean(axis=1), axis=0))
    assert noted(result, "average reference")
    assert len(result.system().names) == 3


def test_too_few_rows(fit, rng):
    with pytest.raises(rw.DataError, match="transpose"):
        fit(rng.normal(size=(10, 1296)))
    with pytest.raises(rw.DataError, match=r"at least \d+ rows"):
        fit(rng.normal(size=(30, 20)))
    capped = fit(arma(10).trials(1, 70)[0])
    assert capped.lags <= 2
    assert noted(capped, "stopped at 1")


def test_white_noise_gives_an_empty_graph_and_the_reason(fit, rng):
    for _ in range(10):
        result = fit(rng.normal(size=(500, 5)))
        assert not result.links["significant"].any()
        assert noted(result, "white noise")


def test_one_link_among_much_white_noise_is_still_found(fit, rng):
    y = rng.normal(size=(1000, 25))
    y[1:, 1] += 0.3 * y[:-1, 0]
    assert links(fit(y)) == {("x0", "x1")}


@pytest.mark.parametrize("kind", ["walk", "faint trend", "curve"])
def test_independent_drift_makes_no_more_links_than_chance(fit, rng, kind):
    time, found = np.linspace(0, 1, 600)[:, None], []
    for _ in range(20):
        noise, slope = rng.normal(size=(600, 6)), rng.normal(size=6)
        drifting = {
            "walk": (noise + slope / 10).cumsum(axis=0),
            "faint trend": noise + 2 * slope * time,
            "curve": noise + slope * np.exp(4 * time),
        }
        found.append(fit(drifting[kind]).links)
    assert (pd.concat(found)["p"] <= 0.05).mean() < 0.075
    assert sum(each["significant"].any() for each in found) <= 3


def test_a_random_walk_can_still_drive(fit, rng):
    y = rng.normal(size=(1000, 3))
    y[:, [0, 2]] = y[:, [0, 2]].cumsum(axis=0)
    y[1:, 1] += 0.5 * y[:-1, 0]
    assert links(fit(y)) == {("x0", "x1")}


def test_gaps_are_met_with_complete_windows(fit, frame, rng):
    holed = frame.mask(rng.random(frame.shape) < 0.1)
    holed.iloc[5, 0] = np.inf
    result = fit(holed)
    assert noted(result, "complete windows")
    assert links(result) == LINKS
    with pytest.raises(rw.DataError, match="use discover"):
        fit(pd.DataFrame(rng.normal(size=(500, 12))).mask(rng.random((500, 12)) < 0.3))


def test_trials_are_never_spliced(fit, rng):
    trials = [rng.normal(size=(length, 3)) for length in [20, 35, 9] * 40]
    for earlier, later in zip(trials, trials[1:], strict=False):  # noqa: RUF007
        later[0, 1] = earlier[-1, 0] = 3 * rng.normal()
    assert ("x0", "x1") in links(fit(np.vstack(trials)))
    assert not links(fit(trials))


def test_trials_at_different_levels_make_no_links(fit, rng):
    trials = TRUTH.trials(6, 500) + rng.normal(0, 5, (6, 1, 4))
    assert links(fit([pd.DataFrame(each, columns=NAMES) for each in trials])) == LINKS


def test_points_drawn_in_by_a_historian_make_no_link(fit, frame):
    drawn = frame["a"].where(frame.index % 10 == 0).interpolate()
    with pytest.raises(rw.DataError, match="use discover"):
        fit(frame.assign(a=drawn))


def test_held_and_on_off_tags(fit, rng):
    results = []
    for frame in samples():
        analyser = frame["a"].shift(1).fillna(0) + rng.normal(size=len(frame))
        frame["held"] = analyser.where(frame.index % 5 == 0).ffill()
        frame["pump"] = (rng.random(len(frame)) < 0.02).cumsum() % 2
        frame["flow"] = frame["pump"].shift(1).fillna(0) + rng.normal(size=len(frame))
        results.append(fit(frame))
    assert (named(results[0])["held"], named(results[0])["on/off"]) == ({"held"}, {"pump"})
    assert_only_chance_adds_to(LINKS | {("a", "held"), ("pump", "flow")}, results)


@pytest.mark.parametrize(("order", "cutoff"), [(8, 0.25), (8, 0.05), (4, 0.005)])
def test_heavily_low_passed_noise_has_no_links(fit, rng, order, cutoff):
    smooth = sosfilt(butter(order, cutoff, output="sos"), rng.normal(size=(30_000, 4)), axis=0)
    result = fit(smooth[5000:])
    assert "filtered" in named(result)
    assert len(links(result)) <= 1


def test_gently_low_passed_data_is_fitted(fit, frame):
    smooth = pd.DataFrame(sosfilt(butter(2, 0.3, output="sos"), frame, axis=0), columns=NAMES)
    assert links(fit(smooth[100:])) == LINKS
