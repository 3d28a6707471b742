import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import digamma

from rootward.entropy.estimators import Kraskov


def by_every_pair(x, y, z, k, window):
    """Frenzel and Pompe's formula, from the full matrices of distances."""
    time = np.arange(len(y))
    apart = np.where(np.abs(time[:, None] - time) > window, 0.0, np.inf)

    def distances(*axes):
        axes = np.vstack(axes).astype(np.float32)
        return np.maximum(apart, np.abs(axes[:, :, None] - axes[:, None]).max(axis=0, initial=0))

    radius = np.sort(distances(x, y, z), axis=1)[:, k - 1 : k]
    xz, yz, zz = ((distances(*axes) < radius).sum(axis=1) for axes in ((x, z), (y, z), (z,)))
    return digamma(k) - np.mean(digamma(xz + 1) + digamma(yz + 1) - digamma(zz + 1))


@given(
    seed=st.integers(0, 10**6),
    rows=st.integers(40, 450),
    k=st.integers(1, 15),
    shape=st.sampled_from([(1, 0), (1, 1), (1, 3), (2, 2), (3, 1)]),
)
def test_the_search_agrees_with_every_pair(seed, rows, k, shape):
    rng = np.random.default_rng(seed)
    width, conditions = shape
    x, z = rng.normal(size=(3, width, rows)), rng.normal(size=(conditions, rows))
    y = x[0, 0] ** 2 + z.sum(axis=0) + 0.3 * rng.normal(size=rows)
    sample = Kraskov(k).prepare(x, y, z)
    expected = [by_every_pair(each, sample.y, sample.z, k, rows // 200) for each in sample.x]
    np.testing.assert_allclose(Kraskov(k).estimate(sample), expected, atol=1e-12)
