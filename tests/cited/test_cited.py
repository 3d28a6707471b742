import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from statsmodels.api import QuantReg

import rootward as rw
from rootward.cited import drifting
from rootward.cited.kernels import correntropy_var, kernel_tests
from rootward.cited.norm import norm_gram
from rootward.data.panel import Panel
from rootward.data.terms import Terms
from rootward.linear.regression import regress


def noise(rows, n, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, n))


def found(table):
    return set(table.query("significant").eval("source + target"))


def test_the_polynomial_test_is_the_projection_on_the_kernel_matrix():
    data = noise(400, 3)
    data[1:, 2] += 0.3 * data[:-1, 0] * data[:-1, 1]

    def left(columns):
        past = np.hstack([data[1:-1, columns], data[:-2, columns]])
        sizes, shapes = np.linalg.eigh((1 + past @ past.T) ** 2)
        return (data[2:, 2] ** 2).sum() - ((shapes[:, sizes > 1e-6].T @ data[2:, 2]) ** 2).sum()

    panel = Panel.plain(data)
    tests = kernel_tests(panel, Terms.of(panel, (1, 2)), "polynomial")
    assert tests.strength[2, 0] == pytest.approx(np.log(left([1, 2]) / left([0, 1, 2])), rel=1e-4)


@pytest.mark.parametrize("kernel", ["rbf", "polynomial"])
def test_kernels_find_curved_links_and_products(kernel):
    data = noise(3000, 4, seed=1)
    data[1:, 1] += 0.3 * np.abs(data[:-1, 0])
    data[2:, 3] += 0.3 * data[:-2, 2] * data[:-2, 0]
    assert not found(rw.granger(data, fdr=0.01).links)
    result = rw.granger(data, kernel=kernel, fdr=0.002)
    assert found(result.links) == {"x0x1", "x2x3", "x0x3"}
    assert result.pdc([0.1]).shape == (4, 4, 1)


@pytest.mark.parametrize(
    "options", [{"kernel": "rbf"}, {"kernel": "polynomial"}, {"norm": 1}, {"norm": 0.5}]
)
def test_absent_links_are_uniform(options):
    p = np.concatenate([rw.granger(noise(800, 9, it), **options).links["p"] for it in range(6)])
    assert 0.02 < (p <= 0.05).mean() < 0.08


def test_kernel_pdc_rests_on_the_correntropy_of_the_closed_form():
    """For unit Gaussians with correlation r, the mean of exp(−(x − y)² / 2) is 1 / √(3 − 2r)."""
    data = noise(100_000, 2)
    data[1:, 1] = 0.8 * data[:-1, 0] + 0.6 * data[1:, 1]
    panel = Panel.plain(data)
    lagged, own = (1 / np.sqrt(3 - 2 * r) - 1 / np.sqrt(3) for r in (0.8, 1))
    coefs = correntropy_var(panel, Terms.of(panel, (1,)), "rbf").coefs
    assert_allclose(coefs[0], [[0, 0], [lagged / own, 0]], atol=0.01)


def test_the_l1_fit_is_the_median_regression_of_statsmodels():
    data = np.random.default_rng(0).standard_t(1.5, size=(5000, 2))
    data[1:, 1] += 0.3 * data[:-1, 0]
    panel = Panel.plain(data)
    terms = Terms.of(panel, (1,))
    fit = regress(norm_gram(panel, terms, 1), terms.wanted)
    expected = QuantReg(data[1:, 1], np.c_[data[:-1], np.ones(4999)]).fit(vcov="iid")
    assert_allclose(fit.coefs[0, 1], expected.params[:2], atol=0.4 * expected.bse[:2].max())
    assert fit.scores.t_values[1, 0, 0] == pytest.approx(expected.tvalues[0], rel=0.15)


def test_the_l2_end_is_least_squares():
    data = noise(500, 3)
    near, plain = (rw.granger(data, lags=2, norm=it).matrix("p") for it in (1.9999, 2))
    assert_allclose(near, plain, atol=1e-3)


@given(st.integers(0, 1000), st.floats(0.1, 100))
def test_the_smoother_solves_the_whole_penalised_regression(seed, stiffness):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(5, 6, 3)), rng.normal(size=(5, 6, 2))
    steps = np.kron(np.diff(np.eye(5), axis=0), np.eye(3))
    precision = block_diag(*(x.mT @ x)) + stiffness * steps.T @ steps
    cov, sweep = np.linalg.inv(precision), drifting.filtered(x.mT @ x, x.mT @ y, stiffness)
    assert_allclose(
        np.vstack(drifting.smoothed(sweep, stiffness)), cov @ np.vstack(x.mT @ y), atol=1e-5
    )
    assert_allclose(drifting.spreads(sweep, stiffness)[2], cov[6:9, 6:9], atol=1e-5)
    assert sweep.complexity == pytest.approx(
        np.linalg.slogdet(precision)[1] - 12 * np.log(stiffness), abs=1e-4
    )


def test_a_drifting_gain_is_followed_through_outliers():
    data, gain = noise(6000, 3), 0.8 * np.sin(np.linspace(0, 2 * np.pi, 6000))
    data[1:, 1] += gain[1:] * data[:-1, 0]
    data[np.random.default_rng(1).random(data.shape) < 0.005] = 25
    result = rw.granger(data, adaptive=True, lags=1)
    pdc = result.over_time(freqs=[0.1], measure="pdc").sel(source="x0", target="x1")[0]
    true = np.abs(gain[pdc["time"]]) / np.hypot(1, gain[pdc["time"]])
    assert np.abs(pdc - true).mean() < 0.06
    assert found(result.window_links) == {"x0x1"}
    assert (
        rw.granger(noise(6000, 3), adaptive=True).settings["window"] > 3 * result.settings["window"]
    )


@pytest.mark.parametrize("options", [{"kernel": "rbf"}, {"norm": 1}, {"adaptive": True}])
def test_gaps_switches_and_delayed_copies(options):
    data = noise(1500, 3)
    data[1:, 1] += 0.6 * data[:-1, 0]
    data[100:130, 1] = np.nan
    switch = np.arange(1500) % 170 < 60
    result = rw.granger(np.c_[data, switch, np.roll(data[:, 2], 2)], lags=3, fdr=0.002, **options)
    assert found(result.links) == {"x0x1", "x2x4"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "cubic"}, "kernel is 'cubic'"),
        ({"norm": 3}, "norm is 3"),
        ({"kernel": "rbf", "window": 50}, "kernel cannot be combined with window"),
        ({"norm": 1, "adaptive": True}, "norm cannot be combined with adaptive"),
        ({"kernel": "polynomial", "lags": 20}, "too many for"),
        ({"adaptive": True, "step": 250}, "step is 250"),
    ],
)
def test_says_what_is_wrong(options, message):
    with pytest.raises(rw.DataError, match=message):
        rw.granger(noise(300, 3), **options)
