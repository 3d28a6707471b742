import pickle
from itertools import product

import numpy as np
import pytest
from scipy import stats

import rootward as rw
from rootward.data.screening import apply, prepare
from rootward.simulate.switching import plant
from rootward.switching.model import Model
from rootward.switching.search import fit_modes

CASE = plant(4, 6000, modes=2, stay=150, seed=1)


@pytest.fixture(scope="module")
def model():
    panel = prepare(rw.read(CASE.data[:4000]))
    return Model.of(fit_modes(panel, (1, 2), 2, seed=0, n_jobs=1))


def later(model, data):
    return apply(model.preparation, rw.read(data[4000:].reset_index(drop=True)))


def test_a_model_holds_no_rows(model):
    assert len(pickle.dumps(model)) < 8 * 4000


def test_new_rows_get_their_modes_spikes_and_gaps(model):
    case = CASE.with_spikes(0.01).with_gaps(0.03)
    panel = later(model, case.data[case.data.columns[::-1]])
    seen = model.smooth(panel)
    assert np.mean(seen.probability.argmax(axis=1) == CASE.modes[4000:][seen.rows]) > 0.98
    true = case.spikes[4000:, model.preparation.columns][seen.rows]
    assert np.count_nonzero(seen.spikes != true) <= 0.05 * true.sum()
    assert np.abs(seen.values - later(model, CASE.data).values[seen.rows]).max() < 3
    assert np.array_equal(np.isnan(model.residuals(panel)[seen.rows]), ~seen.read)


def test_the_filter_uses_no_later_row(model):
    panel = later(model, CASE.with_gaps(0.1).data)
    whole, start = model.filter(panel), model.filter(panel.select(np.arange(300)))
    np.testing.assert_allclose(start.probability, whole.probability[:298])
    np.testing.assert_allclose(start.errors, whole.errors[:298], atol=1e-12)


def test_the_filter_sums_over_every_path(model):
    switch = np.flatnonzero(np.diff(CASE.modes[4000:]))[1]
    panel = later(model, CASE.data).select(np.arange(switch - 5, switch + 2))
    y, moves = panel.values, np.exp(model._chain.log_transition)

    def density(row, mode):
        mean = model.coefs[mode] @ np.r_[y[row - 1], y[row - 2], 1]
        shape = np.linalg.inv(model.noise_precision[mode])
        return stats.multivariate_t(mean, shape, model.dof[mode]).pdf(y[row])

    last = np.zeros(2)
    for path in product(range(2), repeat=5):
        weight = np.prod([density(row, mode) for row, mode in enumerate(path, 2)])
        last[path[-1]] += weight * moves[path[:-1], path[1:]].prod()
    np.testing.assert_allclose(model.filter(panel).probability[-1], last / last.sum(), rtol=1e-8)
