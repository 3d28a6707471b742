import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rootward.data.panel import Panel
from rootward.data.terms import Terms
from rootward.switching import cells as cells_module
from rootward.switching import design as design_module
from rootward.switching.cells import update_cells
from rootward.switching.design import Design
from rootward.switching.scales import Scales


def problem(seed, lags, length=24, held=0.15):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(length, 3))
    values[rng.random(values.shape) < 0.25] = np.nan
    stale = (rng.random(values.shape) < held) & ~np.isnan(values)
    panel = Panel.plain(values, np.array([0, 10, length]), stale)
    design = Design.build(
        panel, Terms.of(panel, lags), Scales.of(panel), np.zeros(values.shape, dtype=bool), 1
    )
    roots = rng.normal(size=(2, design.width, design.width))
    return design, roots @ roots.mT, rng.random((len(design.rows), 2))


def dense_posterior(design, forms, weights):
    """Write each window as base + picks @ cells, and invert the precision of each kind of cell."""
    places = list(zip(*np.nonzero(design.unknown), strict=True))
    pull = [cells_module._PULL if row in design.rows else 1.0 for row, _ in places]
    precision, linear, maps = np.diag(pull), np.zeros(len(places)), []
    for t, weight in zip(design.rows, weights, strict=True):
        base, picks = np.ones(design.width), np.zeros((design.width, len(places)))
        for slot, lag in enumerate([0, *design.lags]):
            for j, value in enumerate(design.panel.values[t - lag]):
                hidden = np.isnan(value) or (lag == 0 and design.panel.stale[t, j])
                base[3 * slot + j] = 0 if hidden else value
                if hidden:
                    picks[3 * slot + j, places.index((t - lag, j))] = 1
        form = np.tensordot(weight, forms, 1)
        precision += picks.T @ form @ picks
        linear -= picks.T @ form @ base
        maps.append(picks)
    covariance = np.linalg.inv(precision * (design.held[:, None] == design.held))
    return (
        np.linalg.solve(precision, linear),
        covariance,
        np.array([m @ covariance @ m.T for m in maps]),
    )


@given(st.integers(0, 10**6), st.sampled_from([(1,), (1, 2), (1, 4)]))
def test_the_banded_posterior_is_the_dense_one(seed, lags):
    design, forms, weights = problem(seed, lags)
    mean, covariance, windows = dense_posterior(design, forms, weights)

    found = update_cells(design, mean, forms, weights, traces=True, moments=True)

    np.testing.assert_allclose(found.mean, mean, atol=1e-9)
    np.testing.assert_allclose(found.variance, np.diag(covariance), atol=1e-9)
    np.testing.assert_allclose(found.traces, np.einsum("sab,tab->ts", forms, windows), atol=1e-8)
    np.testing.assert_allclose(found.moments, np.einsum("ts,tab->sab", weights, windows), atol=1e-8)


def test_gaps_and_held_readings_converge_to_their_joint_mean():
    design, forms, weights = problem(2, (1, 2))
    mean = design.interpolated()
    for _ in range(40):
        mean = update_cells(design, mean, forms, weights).mean
    assert mean == pytest.approx(dense_posterior(design, forms, weights)[0], abs=1e-8)


def test_draws_have_the_posterior_covariance():
    design, forms, weights = problem(0, (1, 2), held=0)
    mean, covariance, _ = dense_posterior(design, forms, weights)
    basis = np.eye(len(mean))
    root = np.array(
        [update_cells(design, mean, forms, weights, noise=e).mean - mean for e in basis]
    )
    np.testing.assert_allclose(root.T @ root, covariance, atol=1e-9)


def test_blocks_converge_to_the_joint_mean(monkeypatch):
    whole, forms, weights = problem(1, (1, 2), length=1700, held=0)
    exact = update_cells(whole, whole.interpolated(), forms, weights).mean
    monkeypatch.setattr(design_module, "_BLOCK_CELLS", 1)
    split = problem(1, (1, 2), length=1700, held=0)[0]
    assert (len(whole.blocks), len(split.blocks)) == (1, 4)
    mean = split.interpolated()
    for _ in range(12):
        mean = update_cells(split, mean, forms, weights).mean
    assert mean == pytest.approx(exact, abs=1e-6)
