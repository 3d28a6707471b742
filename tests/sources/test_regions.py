import mne
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.tsa.api import VAR

import rootward as rw
from rootward.simulate.rhythms import on_sensors, rhythms
from rootward.sources.beamformer import beamformer

GROUPS = {"front": ["x0", "x1"], "middle": ["x2"], "back": ["x3", "x4", "x5"]}


@pytest.fixture(scope="module")
def six():
    return rhythms(6, 40, 100, [(0, 4), (3, 4)], seed=4)


@given(st.integers(0, 1000))
def test_few_sources_pass_whole_and_do_not_leak(seed):
    rng = np.random.default_rng(seed)
    lead, data = rng.normal(size=(10, 3)), rng.normal(size=(50, 10))
    weights = np.hstack(beamformer(data.T @ data, lead[..., None], np.arange(3)[:, None], 1))
    assert_allclose(weights.T @ lead, np.eye(3), atol=1e-8)


def test_many_sources_each_get_the_filter_of_least_variance():
    rng = np.random.default_rng(0)
    lead, data = rng.normal(size=(6, 9)), rng.normal(size=(500, 6))
    cov = data.T @ data
    weights = np.hstack(beamformer(cov, lead[..., None], np.arange(9)[:, None], 1))
    expected = np.linalg.solve(cov + 0.01 * np.trace(cov) / 6 * np.eye(6), lead)
    expected *= np.linalg.norm(lead, axis=0) / (expected * lead).sum(axis=0)
    assert_allclose(np.abs(weights), np.abs(expected))


@pytest.mark.parametrize("fit", [rw.granger, rw.state_space_granger])
def test_a_lead_field_gives_the_chain_among_the_sources(fit, scalp, pairs):
    sensors, lead = scalp([(0, 1), (1, 2)])
    assert pairs(fit(sensors, forward=lead).links) == {("s0", "s1"), ("s1", "s2")}
    referenced = sensors - sensors.mean(axis=1, keepdims=True)
    named = pd.DataFrame(lead, [f"x{at}" for at in range(12)], list("abcd"))[::-1]
    assert pairs(fit(referenced, forward=named).links) == {("a", "b"), ("b", "c")}


def test_the_test_between_regions_is_the_wald_test_of_statsmodels(six):
    result = rw.granger(six, lags=4, regions=GROUPS)
    expected = VAR(six).fit(4).test_causality([0, 1], [3, 4, 5], kind="wald")
    assert result.matrix("wald").loc["front", "back"] == pytest.approx(expected.test_statistic)
    between = result.system().granger(source=GROUPS["front"], target=GROUPS["back"])
    assert result.matrix().loc["back", "front"] == pytest.approx(float(between))
    assert (result.variables, result.links["sign"].any()) == (tuple(GROUPS), False)


def test_every_way_of_fitting_takes_regions(six, pairs):
    only = {("front", "back")}
    assert pairs(rw.state_space_granger(six, regions=GROUPS).links) == only
    assert pairs(rw.granger(six, regions=GROUPS, norm=1.5).links) == only
    assert pairs(rw.granger(six, regions=GROUPS).band_links((0.05, 0.3))) == only
    for options in ({"window": 2000}, {"adaptive": True}):
        moving = rw.granger(six, regions=GROUPS, fdr=0.005, **options)
        assert pairs(moving.window_links) == only
        assert moving.over_time(freqs=[0.1]).shape[:3] == (3, 3, 1)


def test_source_estimates_and_label_time_courses(pairs):
    rng, activity = np.random.default_rng(0), rhythms(2, 40, 100, [(0, 1)])
    values = on_sensors(activity, np.eye(2).repeat(6, axis=0) * rng.normal(size=(12, 1)), 0.1)
    vertices = [np.arange(0, 12, 2), np.arange(6)]
    trials = [mne.SourceEstimate(it.T, vertices, 0, 0.01) for it in values.reshape(20, 200, 12)]
    labels = [mne.Label(np.arange(12), hemi=it, name=f"motor-{it}") for it in ("lh", "rh")]
    result = rw.state_space_granger(trials, regions=labels)
    assert pairs(result.links) == {("motor-lh", "motor-rh")}
    assert (len(result.regions["motor-lh"]), result.interval) == (3, 0.01)
    courses = rw.granger(iter(activity.reshape(20, 200, 2).mT), regions=labels)
    assert pairs(courses.links) == {("motor-lh", "motor-rh")}
    assert courses.settings["mixed"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"forward": np.ones((5, 2))}, r"shape \(sensor=6, source\)"),
        ({"forward": np.ones((6, 40))}, "Gather them with regions="),
        ({"forward": np.eye(6)[:, :3] * [1, 1, 0]}, "zero for 's2'"),
        ({"regions": {"a": ["x0"], "b": ["x9"]}}, "'x9', which is not a channel"),
        ({"regions": {"a": ["x0", 1], "b": ["x1"]}}, "in both 'a' and 'b'"),
        ({"regions": {"a": ["x0"], "b": []}}, "holds no channel"),
        ({"regions": {"a": ["x0"]}}, "two regions"),
        ({"regions": ["x0", "x1"]}, "neither a dict nor"),
        ({"components": 2}, "Give regions= too"),
        ({"regions": GROUPS, "selection": "rbic"}, "components=1"),
    ],
)
def test_says_what_is_wrong(six, options, message):
    with pytest.raises(rw.DataError, match=message):
        rw.state_space_granger(six, **options)
