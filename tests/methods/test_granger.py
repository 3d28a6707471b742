from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.api import OLS, add_constant
from statsmodels.tsa.api import VAR
from statsmodels.tsa.stattools import grangercausalitytests

import rootward as rw
from rootward.simulate.arma import arma

TRUTH = arma(4, density=0.3, zero_radii=(0, 0), seed=3)
Y = TRUTH.trials(1, 800)[0] * [1, 20, 0.1, 5] + [3, 0, -7, 100]
PAIRS = list(permutations(range(4), 2))


@pytest.mark.parametrize("lags", [1, 3])
def test_agrees_with_statsmodels(lags):
    result, fit = rw.granger(Y, lags=lags), VAR(Y).fit(lags)
    wald = result.matrix("wald").to_numpy()
    for pair in PAIRS:
        assert wald[pair] == pytest.approx(
            fit.test_causality(*pair, kind="wald").test_statistic, 1e-9
        )
    assert_allclose(result.system().coefs, fit.coefs, rtol=1e-8)
    assert_allclose(result.system().cov, fit.sigma_u, rtol=1e-8)
    assert_allclose(result.matrix().fillna(0), result.system().granger(), atol=1e-12)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_pairwise_agrees_with_statsmodels():
    result = rw.granger(Y, lags=2, conditional=False)
    for pair in PAIRS:
        expected = grangercausalitytests(Y[:, pair], [2])[2][0]["ssr_ftest"][1]
        assert result.matrix("p").to_numpy()[pair] == pytest.approx(expected, 1e-8)


def test_partial_is_the_regression_on_third_variables_present():
    result = rw.granger(Y, lags=2, partial=True)
    for target, source in PAIRS:
        third = [i for i in range(4) if i not in (target, source)]
        kept = np.hstack([Y[2:, third], Y[1:-1, [target, *third]], Y[:-2, [target, *third]]])
        reduced = OLS(Y[2:, target], add_constant(kept)).fit()
        both = np.column_stack([kept, Y[1:-1, source], Y[:-2, source]])
        full = OLS(Y[2:, target], add_constant(both)).fit()
        assert result.matrix("p").iat[target, source] == pytest.approx(
            full.compare_f_test(reduced)[1]
        )
        assert result.matrix().iat[target, source] == pytest.approx(np.log(reduced.ssr / full.ssr))


@pytest.mark.parametrize("criterion", ["aic", "bic"])
def test_order_agrees_with_statsmodels(criterion):
    y = arma(3, zero_radii=(0.5, 0.7), seed=1).trials(1, 1500)[0]
    assert rw.granger(y, lags=criterion).lags == VAR(y).select_order(12).selected_orders[criterion]


def test_conditioning_removes_an_indirect_link():
    y = np.random.default_rng(0).normal(size=(3000, 3))
    y[1:, 1] += y[:-1, 0]
    y[2:, 2] -= y[:-2, 1]
    direct = rw.granger(y).links.query("significant")
    found = set(direct[["source", "target", "sign", "delay"]].itertuples(index=False, name=None))
    assert found == {("x0", "x1", 1, 1), ("x1", "x2", -1, 2)}
    assert rw.granger(y, conditional=False).matrix("significant").loc["x2", "x0"]


def test_a_dead_time_is_found_with_a_set_of_lags():
    y = np.random.default_rng(0).normal(size=(2000, 3))
    y[120:, 1] += 0.5 * y[:-120, 0]
    result = rw.granger(y, lags=[1, 2, 120])
    assert result.lags == (1, 2, 120)
    assert result.links.loc[0, ["source", "target", "delay"]].tolist() == ["x0", "x1", 120]
    assert result.links.loc[0, "strength"] == pytest.approx(np.log(1.25), abs=0.05)


def test_windows_across_trials_follow_a_link_that_switches_on():
    x = np.random.default_rng(0).normal(size=(40, 200, 3))
    x[:, 100:, 1] += 0.5 * x[:, 99:-1, 0]
    result = rw.granger(x, lags=1, window=50, step=50)
    assert result.over_time("significant").sel(source="x0", target="x1").values.tolist() == [
        0,
        0,
        1,
        1,
    ]
    alone = rw.granger(x[:, 100:150], lags=1).matrix()
    assert_allclose(result.over_time().isel(time=2), alone, atol=1e-10)


def test_windows_of_one_record_carry_its_times_and_skip_its_gaps():
    frame = pd.DataFrame(Y, pd.date_range("2024-01-01", periods=len(Y), freq="min"))
    frame.iloc[200:400, 0] = np.nan
    result = rw.granger(frame, window=200, step=200)
    assert result.over_time().time.to_index().tolist() == frame.index[[100, 500, 700]].tolist()
    assert any("1 of 4 sliding windows" in note for note in result.notes)


def test_an_evoked_response_makes_links_until_it_is_removed():
    time = np.arange(100)[:, None]
    evoked = 5 * np.exp(-(((time - [40, 43, 46]) / 3) ** 2))
    x = np.random.default_rng(1).normal(size=(60, 100, 3)) + evoked
    assert rw.granger(x).links["significant"].any()
    assert not rw.granger(x, remove_evoked=True).links["significant"].any()


def test_removing_the_mean_of_few_trials_keeps_the_test_level():
    x = np.random.default_rng(0).normal(size=(2, 500, 30))
    assert 0.03 < (rw.granger(x, lags=2, remove_evoked=True).links["p"] <= 0.05).mean() < 0.07


def test_drift_can_be_left_in():
    walks = np.random.default_rng(0).normal(size=(500, 2)).cumsum(axis=0)
    plain = rw.granger(walks, lags=2, drift=False).matrix("wald").iat[1, 0]
    assert plain == pytest.approx(VAR(walks).fit(2).test_causality(1, 0, "wald").test_statistic)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lags": 0}, "at least 1"),
        ({"lags": []}, "lags must hold"),
        ({"lags": [1, -2]}, "A lag in lags"),
        ({"lags": "hqic"}, "'aic', 'bic'"),
        ({"lags": 900}, "800 rows"),
        ({"lags": [10**9]}, "Too few rows"),
        ({"lags": 200}, "need 806 complete windows"),
        ({"partial": True, "conditional": False}, "partial=True"),
        ({"step": 5}, "window="),
        ({"window": 900}, "Use fewer"),
        ({"window": 8}, "Too few rows"),
        ({"remove_evoked": True}, "two trials"),
        ({"fdr": 5}, "between 0 and 1"),
    ],
)
def test_says_what_is_wrong(options, message):
    with pytest.raises(rw.DataError, match=message):
        rw.granger(Y, **options)


def test_a_request_that_would_take_hours_is_refused():
    with pytest.raises(rw.DataError, match="would take hours"):
        rw.granger(np.random.default_rng(0).normal(size=(9000, 3)), lags=[1, 5000])


def test_short_random_walks_get_no_needless_lags_and_honest_p_values():
    walks = np.random.default_rng(0).normal(size=(300, 200, 2)).cumsum(axis=1)
    results = [rw.granger(y) for y in walks]
    assert np.mean([result.lags > 1 for result in results]) < 0.04
    assert np.mean([result.links["p"] < 0.05 for result in results]) < 0.07


def test_curved_trends_are_still_removed():
    rng, time = np.random.default_rng(0), np.linspace(0, 7, 1000)[:, None]
    records = rng.normal(size=(10, 1000, 4)) + 3 * np.sin(time + rng.normal(size=4))
    assert np.mean([rw.granger(y, lags=1).links["p"] < 0.05 for y in records]) < 0.1
