from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import digamma
from scipy.stats import entropy, nbinom

from rootward.switching.chain import (
    LEAVES,
    STAYS,
    Sticky,
    flickers,
    forward_backward,
    lasting_probability,
)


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


def test_odd_rows_do_not_make_lasting_modes_flicker():
    truth = np.arange(4000) // 1000 % 2
    likelihood = 3.0 * np.eye(2)[truth]
    odd = np.arange(20, 4000, 50)
    likelihood[odd, 1 - truth[odd]] += 30
    labels = lasting_probability(likelihood, np.full(2, 1000.0), np.array([0])).argmax(axis=1)
    assert np.count_nonzero(np.diff(labels)) == 3
    markov = Sticky(np.ones((2, 2))).assign(likelihood, np.array([0])).probability
    assert flickers(markov, np.array([0]))


def test_the_length_of_a_stay_is_negative_binomial():
    """The first rows are known to begin a stay, and nothing else is known."""
    likelihood = np.zeros((400, 2))
    likelihood[:100, 1] = likelihood[100, 0] = -200
    staying = lasting_probability(likelihood, np.array([1e9, 40.0]), np.array([0]))[100:, 1]
    np.testing.assert_allclose(staying, nbinom.sf(np.arange(300) - 4, 4, 0.1), atol=1e-4)


def test_short_clear_stays_are_kept():
    truth = np.arange(3000) // 15 % 2
    found = Sticky(np.ones((2, 2))).assign(5.0 * np.eye(2)[truth], np.array([0]))
    assert not flickers(found.probability, np.array([0]))
    assert (found.probability.argmax(axis=1) == truth).all()


def test_the_entropy_is_that_of_every_path():
    likelihood = np.random.default_rng(0).normal(0, 3, size=(6, 2))
    chain = Sticky(np.array([[1.0, 30.0], [20.0, 2.0]]))
    counts = chain.transitions + np.where(np.eye(2), STAYS, LEAVES)
    moves = digamma(counts) - digamma(counts.sum(axis=1, keepdims=True))
    paths = np.array(list(product(range(2), repeat=6)))
    logs = likelihood[np.arange(6), paths].sum(axis=1) + moves[paths[:, :-1], paths[:, 1:]].sum(1)
    found = chain.assign(likelihood, np.array([0])).chain.entropy
    assert found == pytest.approx(entropy(np.exp(logs)))
