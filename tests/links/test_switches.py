import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize
from scipy.special import expit

import rootward as rw
from rootward.links.hazards import logistic
from rootward.links.triggers import Risk, Triggers


@pytest.mark.parametrize("seed", range(3))
def test_the_logistic_fit_is_that_of_statsmodels(seed):
    rng = np.random.default_rng(seed)
    x = np.vstack([rng.normal(size=(2, 2000)), np.ones(2000)])
    y = (rng.random(2000) < expit([1.0, 0.0, -2.0] @ x)).astype(float)
    ours, theirs = logistic(x, y, np.zeros(3)), sm.Logit(y, x.T).fit(disp=0)
    np.testing.assert_allclose(ours.coefs, theirs.params, atol=0.01)
    np.testing.assert_allclose(ours.covariance, theirs.cov_params(), atol=2e-4)


def toggles(rng, rate, rows=4000):
    return np.cumsum(rng.random(rows) < rate) % 2


@pytest.mark.parametrize("estimator", [rw.discover, rw.granger])
def test_a_valve_that_follows_a_pump_is_explained_by_it(estimator):
    rng = np.random.default_rng(0)
    pump = toggles(rng, 0.005)
    frame = pd.DataFrame({"pump": pump, "valve": np.roll(pump, 8), "fan": toggles(rng, 0.01)})
    frame.loc[::900, "valve"] = 1 - frame["valve"][::900]
    links = estimator(frame.assign(flow=rng.normal(size=4000))).significant_links()
    assert links[["source", "target", "sign"]].to_numpy().tolist() == [["pump", "valve", 1]]
    assert 6 <= links["delay"].item() <= 8


def test_p_values_into_unrelated_switches_are_not_too_small():
    rng = np.random.default_rng(0)
    p = rw.granger(np.column_stack([toggles(rng, 0.02) for _ in range(14)])).links["p"]
    assert 0 < (p <= 0.05).mean() < 0.08


@pytest.mark.parametrize("seed", range(3))
def test_the_rates_of_triggers_maximise_the_likelihood(seed):
    rng = np.random.default_rng(seed)
    table = np.vstack([rng.random((2, 20_000)) < 0.02, np.ones(20_000)])
    hits = table[:, rng.random(20_000) < [0.3, 0.1, 0.004] @ table]
    ours = Triggers.of([Risk(hits, table.sum(axis=1))], np.ones(3))

    def deviance(logs):
        return 2 * (np.exp(logs) @ (table.sum(axis=1) + 1) - np.log(np.exp(logs) @ hits).sum())

    theirs = minimize(deviance, np.full(3, -3.0))
    np.testing.assert_allclose(ours.rates[0], np.exp(theirs.x), rtol=1e-3)
    assert ours.deviance == pytest.approx(theirs.fun)


def following(rng, command, delays):
    changes = np.flatnonzero(np.diff(command)) + 1
    moves = np.bincount(changes + rng.choice(delays, len(changes)), minlength=len(command))
    return np.cumsum(moves)[: len(command)] % 2


def test_each_step_of_a_sequence_gets_the_one_before_even_within_the_row():
    rng = np.random.default_rng(0)
    command = np.repeat(np.arange(200) % 2, rng.integers(20, 60, 200))
    valve = following(rng, command, [0, 0, 1])
    sensor = following(rng, valve, [0, 1, 2])
    frame = pd.DataFrame({"command": command, "valve": valve, "sensor": sensor})
    links = rw.discover(frame).links.query("major").sort_values("source")
    assert links[["source", "target", "delay", "sign"]].to_numpy().tolist() == [
        ["command", "valve", 0, 1],
        ["valve", "sensor", 1, 1],
    ]


def test_switches_that_only_come_together_get_no_direction():
    rng = np.random.default_rng(0)
    shared = np.repeat(np.arange(100) % 2, rng.integers(40, 120, 100))
    frame = pd.DataFrame({"a": shared, "b": shared * (np.arange(len(shared)) > 1500)})
    assert rw.discover(frame).links.query("significant and delay == 0").empty


def test_a_switch_that_tells_nothing_has_no_strength():
    flags = np.random.default_rng(0).random((2000, 3)) < 0.4
    assert rw.granger(flags.astype(float)).links["strength"].max() < 0.05
