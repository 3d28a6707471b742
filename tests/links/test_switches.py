import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import rootward as rw
from rootward.links.switches import _logistic


@pytest.mark.parametrize("seed", range(3))
def test_the_logistic_fit_is_that_of_statsmodels(seed):
    rng = np.random.default_rng(seed)
    x = np.vstack([rng.normal(size=(2, 2000)), np.ones(2000)])
    y = (rng.random(2000) < expit([1.0, 0.0, -2.0] @ x)).astype(float)
    ours, theirs = _logistic(x, y, np.zeros(3)), sm.Logit(y, x.T).fit(disp=0)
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
