import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import rootward as rw
from rootward.data.panel import Panel
from rootward.linear.reversal import autocovariances, net_flow, whittle
from rootward.simulate.rhythms import rhythms


def yule_walker(sums):
    """The VAR of (lag, n, n) autocovariances, from the whole block Toeplitz system."""
    order, n = len(sums) - 1, sums.shape[1]
    lags = range(order)
    past = np.block([[sums[b - a] if b >= a else sums[a - b].T for b in lags] for a in lags])
    coefs = np.linalg.solve(past, np.hstack(sums[1:]).T).T
    return coefs.reshape(n, order, n).swapaxes(0, 1), sums[0] - coefs @ np.hstack(sums[1:]).T


def sums_of(seed, depth=5, n=4):
    data = rhythms(n, 20, 100, [(0, 1), (1, 2), (3, 0)], seed=seed)
    mixed = data @ (np.eye(n) + 0.3 * np.random.default_rng(seed).normal(size=(n, n)))
    return autocovariances(Panel.plain(mixed), depth, 1)


@given(st.integers(0, 1000), st.integers(1, 8), st.sampled_from([4, 8]))
def test_whittles_recursion_solves_the_yule_walker_equations(seed, depth, n):
    (sums,) = sums_of(seed, depth, n)
    for found, own in zip(whittle(sums[..., None]), (sums, sums.mT), strict=True):
        for part, expected in zip(found, yule_walker(own), strict=True):
            assert_allclose(part[..., 0], expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("members", [[[0], [1]], [[0, 3], [2]], [[1, 3], [0, 2]]])
def test_the_net_flow_is_that_of_the_two_models(members):
    sums, (a, b) = sums_of(0), members
    own = sums[0][:, a + b][:, :, a + b]
    groups = {"a": range(len(a)), "b": range(len(a), len(a + b))}
    expected = 0
    for sign, each in ((1, own), (-1, own.mT)):
        system = rw.LinearSystem.from_var(*yule_walker(each))
        in_time = system.granger(regions=groups).to_numpy()[..., None]
        flow = np.dstack([in_time, system.spectral_granger([0.1], regions=groups)])
        expected += sign * (flow[1, 0] - flow[0, 1])
    members = [np.array(it) for it in members]
    found = [net_flow(sums, members, it)[0, 1, 0, 0] for it in (None, np.array([[0.2 * np.pi]]))]
    assert_allclose(found, expected, atol=1e-5)


def test_autocovariances_do_not_cross_trials():
    values = np.random.default_rng(0).normal(size=(60, 2)).cumsum(axis=0)
    blocks = autocovariances(Panel.plain(values, np.array([0, 25, 60])), 3, 4)
    values = values - values.mean(axis=0)
    memory = (values[1:] * values[:-1]).sum() / (values**2).sum()
    trials = [it[1:] - memory * it[:-1] for it in (values[:25], values[25:])]
    assert_allclose(blocks.sum(axis=0)[3], sum(it[3:].T @ it[:-3] for it in trials))
