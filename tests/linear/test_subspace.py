from itertools import product

import numpy as np
from numpy.testing import assert_allclose

from rootward import LinearSystem
from rootward.linear.gram import Gram
from rootward.linear.subspace import identify
from rootward.simulate.arma import arma


def windows_of(x, horizon):
    """Centred (window, cell), newest row first."""
    stacked = np.hstack([x[2 * horizon - 1 - lag : len(x) - lag] for lag in range(2 * horizon)])
    return stacked - stacked.mean(axis=0)


def test_equals_canonical_variate_analysis_on_the_data():
    n, horizon, order = 3, 5, 6
    z = windows_of(arma(n, density=0.5).trials(1, 2000)[0], horizon)
    split = n * horizon
    future, past, now = z[:, :split], z[:, split:], z[:, split - n : split]
    (basis, triangle), (future_basis, _) = np.linalg.qr(past), np.linalg.qr(future)
    to_state = np.linalg.solve(triangle, np.linalg.svd(future_basis.T @ basis)[2][:order].T)
    state, following = past @ to_state, z[:, split - n : -n] @ to_state
    C = np.linalg.lstsq(state, now)[0].T
    residual = now - state @ C.T
    both = np.linalg.lstsq(np.hstack([state, residual]), following)[0].T
    expected = LinearSystem.from_innovations(
        both[:, :order], C, both[:, order:], np.cov(residual.T)
    )

    found = LinearSystem.from_innovations(*identify(Gram(z.T @ z, n, len(z)), horizon, order))
    assert_allclose(found.granger(), expected.granger(), atol=1e-8)


def test_finds_the_order_and_the_values_in_a_long_record():
    truth = arma(3, density=0.5, zero_radii=(0.5, 0.7), seed=2)
    z = windows_of(truth.trials(1, 30_000)[0], 10)
    model = identify(Gram(z.T @ z, 3, len(z)), 10)
    assert 6 <= len(model.A) <= 9
    assert_allclose(
        LinearSystem.from_innovations(*model).granger(), truth.system.granger(), atol=0.015
    )


def test_a_fit_that_is_not_minimum_phase_gives_way_to_a_var():
    replaced = []
    for seed, order in product(range(20), (1, 2)):
        z = windows_of(
            arma(4, density=0.5, zero_radii=(0.97, 0.99), seed=seed).trials(1, 100)[0], 5
        )
        system = LinearSystem.from_innovations(*identify(Gram(z.T @ z, 4, len(z)), 5, order))
        replaced.append(len(system.A) != order)
    assert 0 < np.mean(replaced) < 0.5
