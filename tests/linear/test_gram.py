import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from rootward.data.panel import Panel
from rootward.linear.gram import gram_of


@given(
    st.integers(0, 10_000),
    st.sampled_from([(1,), (1, 2, 3, 4, 5), (2, 7)]),
    st.sampled_from([0, 0.02, 0.2]),
    st.sampled_from([300, 12_000]),
)
def test_gram_equals_that_of_the_listed_windows(seed, lags, gaps, length):
    rng = np.random.default_rng(seed)
    values, complete = rng.normal(1, 1, (length, 3)), rng.random(length) >= gaps
    bounds = np.array([0, 3, 120, 121, length])
    only = rng.random(length) >= gaps
    panel = Panel.plain(np.where(complete[:, None], values, np.nan), bounds)
    stretch = np.searchsorted(bounds, np.arange(length), side="right")
    rows = np.arange(max(lags), length)[:, None] - np.array([0, *lags])
    rows = rows[
        complete[rows].all(axis=1) & (np.ptp(stretch[rows], axis=1) == 0) & only[rows[:, 0]]
    ]
    listed = values[rows].reshape(len(rows), -1)
    gram = gram_of(panel, lags, only)
    assert gram.rows == len(rows)
    assert_allclose(gram.sums, np.cov(listed.T) * (len(rows) - 1), atol=1e-8)
