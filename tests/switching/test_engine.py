from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import xlogy

from rootward.data.panel import Panel
from rootward.data.terms import Terms
from rootward.linear.moments import gram, windows
from rootward.published.mixture import Mixture
from rootward.simulate.switching import plant
from rootward.switching.chain import Sticky
from rootward.switching.conjugate import Conjugate, Prior
from rootward.switching.design import Design
from rootward.switching.engine import begin, expect, maximise, sweep
from rootward.switching.scales import Scales


def panel_of(values):
    values = (values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0)
    return Panel.plain(values)


def rough_panel(seed):
    case = plant(3, 300, modes=2, stay=60, seed=seed).with_spikes(0.02).with_gaps(0.1, run=2)
    return panel_of(case.data.to_numpy())


def assert_rises(fit):
    for _ in range(15):
        fit = sweep(fit)
    assert np.diff(fit.bounds).min() > -1e-4
    assert fit.bound > fit.bounds[0]


@given(st.integers(0, 10**6), st.booleans(), st.integers(1, 3), st.sampled_from([1e-8, 1.0, 100.0]))
def test_the_published_bound_never_falls(seed, student, order, shape):
    model = Mixture(tuple(range(1, order + 1)), 3, student, shape, 1e-8, 1)
    design = model.design(rough_panel(seed))
    guess = np.random.default_rng(seed).dirichlet(np.ones(3), len(design.rows))
    assert_rises(model.start(design, guess, np.array([0.5, 1.0, 0.2])))


@given(st.integers(0, 10**6), st.integers(1, 3))
def test_the_default_bound_never_falls(seed, n_modes):
    panel = rough_panel(seed)
    design = Design.build(
        panel,
        Terms.of(panel, (1, 2)),
        Scales.of(panel),
        np.zeros(panel.values.shape, dtype=bool),
        1,
    )
    guess = np.eye(n_modes)[np.arange(len(design.rows)) // 40 % n_modes]
    prior, cells = (
        Prior.vague(design.scales, len(panel.values), design.terms, n_modes),
        design.interpolated(),
    )
    assert_rises(begin(design, prior, Sticky.following(guess), guess, dof=8.0, cells=cells))


def test_a_fit_whose_bound_fell_is_not_settled():
    model = Mixture((1,), 1, False, 1.0, 1e-8, 1)
    design = model.design(rough_panel(0))
    fit = model.start(design, np.ones((len(design.rows), 1)), np.ones(3))
    assert replace(fit, bounds=(-10.0, -5.0, -5.0)).settled(1e-4)
    assert not replace(fit, bounds=(-4.0, -5.0, -5.0)).settled(1e-4)


@pytest.mark.parametrize("student", [False, True])
def test_the_bound_equals_a_monte_carlo_estimate(student):
    """E_q[ln p(y, s, u, W, β, α) - ln q], with every density from SciPy."""
    rng, draws, shape0, rate0 = np.random.default_rng(0), 40_000, 2.0, 0.5
    panel = panel_of(rng.standard_t(3, size=(13, 2)))
    model = Mixture((1,), 2, student, shape0, rate0, 1)
    design = model.design(panel)
    fit = sweep(sweep(model.start(design, rng.dirichlet([1, 1], 12), np.ones(2))))
    before = maximise(fit)
    posterior = before.regression._with_coefficients(grams := design.grams(fit.cells, fit.weights))
    precisions = before.regression.shape / before.regression.rate
    fit = expect(replace(before, regression=posterior))
    z = windows(panel.values, design.rows, (1,))
    y, x, delta = z[:, :2], z[:, 2:], posterior.noise_precision

    q_alpha = stats.beta(*(0.5 + before.chain.counts))
    alpha = q_alpha.rvs(draws, random_state=rng)
    total = stats.beta(0.5, 0.5).logpdf(alpha) - q_alpha.logpdf(alpha)
    q_beta = stats.gamma(posterior.shape, scale=1 / posterior.rate)
    beta = q_beta.rvs((draws, 2, 3), random_state=rng)
    total += (stats.gamma(shape0, scale=1 / rate0).logpdf(beta) - q_beta.logpdf(beta)).sum((1, 2))
    total -= xlogy(fit.probability, fit.probability).sum()
    for s, share in enumerate([alpha, 1 - alpha]):
        w = np.empty((draws, 2, 3))
        for d in range(2):
            covariance = np.linalg.inv(np.diag(precisions[d]) + delta[s] * grams[s, 2:, 2:])
            q_w = stats.multivariate_normal(posterior.coefs[s, d], covariance)
            w[:, d] = q_w.rvs(draws, random_state=rng)
            total += stats.norm.logpdf(w[:, d], 0, beta[:, d] ** -0.5).sum(1) - q_w.logpdf(w[:, d])
        u, terms = np.ones((draws, 12)), np.log(share)[:, None]
        if student:
            dof, level = fit.tails.dof[s], fit.tails.level[s]
            mean = fit.weights[:, s] / fit.probability[:, s]
            q_u = stats.gamma((dof + 2) / 2, scale=2 * mean / (dof + 2))
            u = q_u.rvs((draws, 12), random_state=rng)
            terms = terms + stats.gamma(dof / 2, scale=2 * level / dof).logpdf(u) - q_u.logpdf(u)
        spread = (delta[s] * u[:, :, None]) ** -0.5
        terms = terms + stats.norm.logpdf(y, x @ w.mT, spread).sum(axis=2)
        total += terms @ fit.probability[:, s]

    error = total.std() / np.sqrt(draws)
    assert error < 0.05
    assert fit.bound == pytest.approx(total.mean(), abs=4 * error)


@given(st.integers(0, 10**6))
def test_the_conjugate_evidence_is_a_product_of_student_predictions(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(15, 2))
    scales = Scales(np.full(2, 1e-5), np.zeros(2), 2)
    memory, rows = rng.normal(0, 0.4, (1, 2)), np.arange(1, 15)
    prior = Prior(
        scales, 15, memory, np.array([[3e10, 0.5]]), np.array([[[1.0, 0.3], [0.3, 2.0]]]), 5.0
    )
    z = windows(values, rows, (1,))
    coefs, precision = np.c_[np.diag(memory[0]), [0, 0]], np.diag([3.0, 3.0, 0.5])
    scatter, total = 5 * prior.covariance[0], 0.0
    for seen, (y, x) in enumerate(zip(z[:, :2], z[:, 2:], strict=True)):
        gain, dof = np.linalg.solve(precision, x), 5 + seen - 1
        error, doubt = y - coefs @ x, 1 + x @ gain
        total += stats.multivariate_t(shape=scatter * doubt / dof, df=dof).logpdf(error)
        coefs = coefs + np.outer(error, gain) / doubt
        scatter, precision = scatter + np.outer(error, error) / doubt, precision + np.outer(x, x)

    posterior = Conjugate.fit(prior, gram(values, rows, (1,))[None], np.array([14.0]))

    assert posterior.evidence[0] == pytest.approx(total)
    np.testing.assert_allclose(posterior.coefs[0], coefs, atol=1e-9)
    np.testing.assert_allclose(
        posterior.emission.distances(z)[:, 0],
        np.einsum("ta,ab,tb->t", z, posterior.emission.forms[0], z),
        rtol=1e-5,
    )
