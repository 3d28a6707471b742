import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics import silhouette_score
from sklearn.mixture import GaussianMixture

from rootward.published.gaussians import Gaussians


@pytest.mark.parametrize("count", [2, 3])
def test_agrees_with_scikit_learn(count):
    rng = np.random.default_rng(0)
    values = np.r_[rng.normal(1, 0.2, 600), rng.normal(3, 0.4, 200), rng.normal(9, 1, 100)]
    ours, column = Gaussians.fit(values, count, rng), values[:, None]
    theirs = GaussianMixture(count, random_state=0).fit(column)
    assert_allclose(ours.means, np.sort(theirs.means_[:, 0]), rtol=1e-3)
    assert ours.bic(values) == pytest.approx(theirs.bic(column), rel=1e-4)
    labels = ours.posterior(values)[0].argmax(axis=0)
    assert ours.silhouette(values) == pytest.approx(silhouette_score(column, labels))


@given(st.lists(st.integers(0, 30), min_size=2), st.integers(1, 6))
def test_keeps_the_mean_and_variance_even_of_repeated_values(values, count):
    values = np.array(values, dtype=float)
    mixture = Gaussians.fit(values, count, np.random.default_rng(0))
    assert mixture.weights @ mixture.means == pytest.approx(values.mean(), abs=1e-9)
    second = mixture.weights @ (mixture.variances + mixture.means**2)
    assert second == pytest.approx(np.mean(values**2), abs=1e-5)
    assert -1 <= mixture.silhouette(values) <= 1
