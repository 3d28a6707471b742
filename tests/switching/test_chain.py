from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rootward.switching.chain import Sticky, forward_backward


@given(st.integers(0, 10**6), st.integers(1, 3), st.integers(1, 6), st.integers(0, 5))
def test_forward_backward_agrees_with_enumerating_every_path(seed, n_modes, length, restart):
    rng = np.random.default_rng(seed)
    likelihood, transition = rng.normal(0, 3, (length, n_modes)), rng.normal(size=(n_modes,) * 2)
    starts = np.unique([0, restart % length])
    marginals, counts = np.zeros_like(likelihood), np.zeros_like(transition)
    for path in product(range(n_modes), repeat=length):
        moves = [(path[t - 1], path[t]) for t in range(length) if t not in starts]
        weight = np.exp(likelihood[range(length), path].sum() + sum(transition[m] for m in moves))
        weight /= n_modes ** len(starts)
        marginals[range(length), path] += weight
        for move in moves:
            counts[move] += weight
    total = marginals[0].sum()

    found = forward_backward(likelihood, transition, starts)

    np.testing.assert_allclose(found[0], marginals / total, atol=1e-12)
    np.testing.assert_allclose(found[1], counts / total, atol=1e-12)
    assert found[2] == pytest.approx(np.log(total))


def assign(likelihood):
    return Sticky(np.ones((2, 2)), reviewing=True).assign(likelihood, np.array([0]))


def test_odd_rows_do_not_make_the_modes_flicker():
    truth = np.arange(4000) // 1000 % 2
    likelihood = 3.0 * np.eye(2)[truth]
    odd = np.arange(20, 4000, 50)
    likelihood[odd, 1 - truth[odd]] += 40
    found = assign(likelihood)
    assert found.chain.penalty > 0
    assert np.count_nonzero(np.diff(found.probability.argmax(axis=1))) == 3


def test_short_clear_stays_pay_no_toll():
    truth = np.arange(3000) // 15 % 2
    found = assign(5.0 * np.eye(2)[truth])
    assert found.chain.penalty == 0
    assert (found.probability.argmax(axis=1) == truth).all()
