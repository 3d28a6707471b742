import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from rootward.links.same_row import pairs_and_directions
from rootward.structure.extras import BENDS, Series
from rootward.structure.screens import Lookback, tamed, whitened


@given(st.integers(0, 10**6))
def test_the_squares_by_transform_are_those_of_plain_sums(seed):
    rng = np.random.default_rng(seed)
    values, rows = rng.normal(size=(600, 3)), np.flatnonzero(np.arange(600) % 7)[40:]
    errors = rng.normal(size=(len(rows), 2)) + values[rows - 17, :1]
    sums = np.array([tamed(errors).T @ whitened(values)[rows - delay] for delay in range(31)])
    found = np.array(list(Lookback(rows, values, 30).squares(errors)))
    assert found[:, 0].argmax(axis=1).tolist() == [17, 17]
    # Each pair is scaled by its own background, which is near the count of rows.
    ratio = sums.transpose(1, 2, 0) ** 2 / len(rows)
    np.testing.assert_allclose(
        found * (ratio.sum(axis=2) / found.sum(axis=2))[..., None], ratio, atol=0.3, rtol=0.03
    )


@given(st.integers(0, 10**6))
def test_bends_are_orthonormal_and_hold_nothing_straight(seed):
    values = np.random.default_rng(seed).normal(size=(1500, 2))
    series = Series(values, np.array([0, 1500]))
    bends = series.bends(values, slice(None))[0]
    np.testing.assert_allclose(bends.T @ bends / 1500, np.eye(BENDS), atol=0.01)
    assert np.abs(values[:, 0] @ bends / 1500).max() < 0.05


def directions(errors):
    pairs, directed = pairs_and_directions(errors, np.ones((errors.shape[1],) * 2, dtype=bool))
    return np.argwhere(np.triu(pairs)).tolist(), np.argwhere(directed).tolist()


@pytest.mark.parametrize("law", ["laplace", "exponential", "uniform", "standard_cauchy"])
def test_noise_that_is_not_gaussian_settles_the_direction(law):
    errors = np.clip(getattr(np.random.default_rng(0), law)(size=(4000, 3)), -30, 30)
    errors[:, 0] -= 0.6 * errors[:, 2]
    assert directions(errors) == ([[0, 2]], [[0, 2]])


@given(st.integers(0, 10**6))
def test_gaussian_noise_and_a_common_cause_settle_none(seed):
    rng = np.random.default_rng(seed)
    errors = rng.normal(size=(4000, 2))
    assert directions(errors @ [[1, 0.7], [0, 1]]) == ([[0, 1]], [])
    assert directions(errors + rng.laplace(size=(4000, 1))) == ([[0, 1]], [])
    assert directions(errors @ [[1, 0.7], [0, 1]] * rng.lognormal(0, 0.6, (4000, 1)))[1] == []


def test_a_common_factor_makes_no_pairs():
    rng = np.random.default_rng(0)
    assert directions(rng.normal(size=(4000, 10)) + rng.laplace(size=(4000, 1))) == ([], [])


def test_shocks_that_a_slow_noisy_sensor_spreads_out_still_give_a_direction():
    rng = np.random.default_rng(0)
    cause, own = (rng.random((2, 6000)) < 0.03) * 1.0
    spread = lfilter(np.ones(3), [1], [cause, own + 0.4 * cause]).T
    errors = spread + 0.4 * rng.normal(size=(6000, 2))
    directed = pairs_and_directions(errors, np.ones((2, 2), dtype=bool))[1]
    assert directed.tolist() == [[False, False], [True, False]]
