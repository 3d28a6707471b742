import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import ttest_1samp

from rootward.published.clustering import SELECTIONS, Candidates, link_probability, t_test


def clusters(*sizes):
    rng = np.random.default_rng(0)
    means = (0.004, 0.03, 0.1)
    return np.concatenate([rng.normal(m, m / 10, n) for m, n in zip(means, sizes, strict=True)])


@pytest.mark.parametrize("selection", SELECTIONS)
def test_every_rule_finds_plain_clusters(selection):
    components = Candidates.fit(clusters(600, 200, 100), 0).components(selection, None)
    assert_allclose(components["mean"], [0.004, 0.03, 0.1], rtol=0.03)
    assert components["null"].tolist() == [True, False, False]
    values = [-1, 0, 0.005, 0.025, 5, np.nan]
    assert_allclose(link_probability(components, values), [0, 0, 0, 1, 1, np.nan], atol=1e-6)


def test_the_anchor_holds_when_nearly_every_pair_is_a_link():
    components = Candidates.fit(clusters(0, 200, 100), 0).components("rbic", unlinked=0.004)
    assert components["weight"].sum() == pytest.approx(1)
    assert_allclose(link_probability(components, [0.005, 0.028]), [0, 1], atol=1e-6)


def test_t_test_matches_scipy():
    samples = np.random.default_rng(0).normal(0.2, 1, (30, 4))
    assert_allclose(t_test(samples), ttest_1samp(samples, 0, alternative="greater").pvalue)


@pytest.mark.parametrize("seed", range(4))
def test_rbic_keeps_absent_links_together_though_their_bias_differs(seed):
    rng = np.random.default_rng(seed)
    parts = [(2.4, 0.54, 2400), (4.3, 0.71, 2400), (11.7, 2.7, 1200)]
    values = np.concatenate([rng.normal(*part) for part in parts])
    assert Candidates.fit(values, seed).select("rbic") == 2
