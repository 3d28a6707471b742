from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rootward.sparse.agreement import agreement
from rootward.sparse.spans import Past, Span
from rootward.sparse.stepwise import choose
from rootward.structure.extras import Series


def squared_errors(x, y, columns):
    return np.linalg.lstsq(x[:, columns], y)[1][0]


@given(st.integers(0, 10**6))
def test_no_change_to_one_group_is_better_than_what_is_chosen(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(200, 10)) + rng.normal(size=(200, 1))
    y = x @ (rng.normal(size=10) * (rng.random(10) < 0.4)) + rng.normal(size=200)
    bounds, entry, each = np.array([1, 4, 8, 10]), np.full(3, 0.03), np.full(3, 0.02)
    table = np.column_stack([x, y])
    inside, gains = choose(table.T @ table, bounds, entry, each, np.array([False, False, True]))

    def cost(inside):
        counts = np.add.reduceat(inside, bounds[:-1], dtype=int)
        return np.log(squared_errors(x, y, inside)) + entry @ (counts > 0) + each @ counts

    assert inside[0]
    assert inside[8] == inside[9]
    for group, (first, end) in enumerate(pairwise(bounds)):
        without = inside.copy()
        without[first:end] = False
        runs = [(8, 8), (8, 10)] if group == 2 else product(range(first, end + 1), repeat=2)
        for low, high in runs:
            rival = without | ((low <= np.arange(10)) & (np.arange(10) < high))
            assert cost(rival) >= cost(inside) - 1e-8
        if inside[first:end].any():
            ratio = squared_errors(x, y, without) / squared_errors(x, y, inside)
            assert gains[group] == pytest.approx(np.log(ratio))


@given(st.integers(0, 10**6), st.integers(0, 12), st.integers(0, 12))
def test_a_span_is_a_mean_of_lags_about_the_fading_mean(seed, near, length):
    values, bounds = np.random.default_rng(seed).normal(size=(300, 1)), np.array([0, 40, 300])
    expected = []
    for part in np.split(values[:, 0], [40]):
        mean = pd.Series(part).expanding().mean().to_numpy(copy=True)
        for row in range(100, len(part)):
            mean[row] = 0.99 * mean[row - 1] + 0.01 * part[row]
        left = pd.Series(part - np.r_[part[0], mean[:-1]])
        lags = range(near, near + length + 1)
        expected.append(sum(left.shift(lag).fillna(0) for lag in lags) / len(lags))
    past = Past.of(Series(values, bounds), None)
    table = past.table(
        [Span(0, near, near + length)], np.arange(300), np.repeat([0, 40], [40, 260])
    )
    np.testing.assert_allclose(table[0], np.concatenate(expected), atol=1e-10)


@pytest.mark.parametrize("columns", [1, 4])
def test_agreement_is_the_chance_under_random_signs(columns):
    rng = np.random.default_rng(columns)
    scores = rng.normal(size=(100, columns)) * rng.lognormal(0, 0.5, (100, 1)) + 0.2
    flipped = rng.choice([-1.0, 1.0], (40_000, 100)) @ scores
    exact = np.mean((flipped**2).sum(axis=1) >= (scores.sum(axis=0) ** 2).sum())
    assert agreement(scores) == pytest.approx(exact, rel=0.15, abs=0.003)


def test_one_block_however_large_is_no_agreement():
    scores = np.random.default_rng(0).normal(size=(100, 2))
    scores[50] = 1e4
    assert agreement(scores) > 0.01
