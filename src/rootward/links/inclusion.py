"""Which links are real, and how large, from each link's score and information in each mode.

A link's coefficients b (one a lag) have the log likelihood  score' b - b' information b / 2.
Their prior is learnt from all the links together: nothing at all, or Gaussian at one of a ladder of
sizes, either at a single lag or spread over every lag, independently in each mode.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, expit, logsumexp, softmax

from rootward.runtime.arrays import Bools, Floats, Ints

# The ladder starts at the size that the data can just tell from nothing, and rises by this factor.
_RUNG = 3.0
# Links' worth of prior belief in an absent link, and of belief that sources are all alike.
_SCEPTICISM, _EVENNESS = 2.0, 3.0
_LEANINGS, _LEANING_RUNGS = np.array([-1.0, -0.5, 0.0, 0.5, 1.0, 1.5]), 4
_EM_STEPS = 30
_EVERY = slice(None)
# Less information than this, in a direction, is none: the source was flat in that mode.
_NO_INFORMATION = 1e-2


@dataclass(frozen=True, eq=False)
class Evidence:
    score: Floats
    """(mode, link, lag)."""
    information: Floats
    """(mode, link, lag, lag)."""

    @cached_property
    def principal(self) -> tuple[Floats, Floats]:
        """The information and squared score along each principal direction: (mode, link, lag)."""
        values, vectors = np.linalg.eigh(self.information)
        return np.maximum(values, 0), np.einsum("splm,spl->spm", vectors, self.score) ** 2

    @cached_property
    def single(self) -> tuple[Floats, Floats]:
        """The same for each lag, were it the only one."""
        return np.maximum(np.diagonal(self.information, axis1=2, axis2=3), 0), self.score**2

    def in_units(self, units: Floats) -> "Evidence":
        """The evidence on b / units, with `units` as (mode, link)."""
        return Evidence(
            self.score * units[..., None], self.information * units[..., None, None] ** 2
        )

    @property
    def informed(self) -> Bools:
        """(mode, link): whether the mode says anything of the link."""
        return np.asarray(self.single[0].max(axis=2) > _NO_INFORMATION)

    def estimates(self) -> tuple[Floats, Floats]:
        """The unshrunk coefficients (mode, link, lag) and their covariance."""
        size = np.abs(self.information).max(axis=(2, 3), keepdims=True)
        ridge = (1e-10 * size + 1e-6) * np.eye(self.score.shape[2])
        covariance = np.linalg.inv(self.information + ridge)
        return (covariance @ self.score[..., None])[..., 0], covariance

    def log_factors(self, variance: float) -> Floats:
        """(mode, link, shape): ln Bayes factors for each single lag, then for all lags."""

        def factor(information: Floats, squares: Floats, prior: float) -> Floats:
            gain = prior * information
            return np.asarray(0.5 * (prior * squares / (1 + gain) - np.log1p(gain)))

        spread = factor(*self.principal, variance / self.score.shape[2])
        return np.dstack([factor(*self.single, variance), spread.sum(axis=2)])


def _chi_squares(information: Floats, squares: Floats) -> tuple[Floats, Floats]:
    informed = information > _NO_INFORMATION
    return informed * squares / np.maximum(information, _NO_INFORMATION), informed.astype(float)


def _tail(statistic: Floats, dof: Floats) -> Floats:
    return np.where(dof > 0, chdtrc(np.maximum(dof, 1), statistic), 1.0)


def p_values(evidence: Evidence, modes: list[int] | slice = _EVERY) -> Floats:
    """(link,): χ² tests summed over `modes`, of each lag alone and of all lags, combined.

    Liu and Xie's Cauchy combination holds whatever their dependence, and keeps the power against
    one delay when the order is high.
    """
    single, principal = (
        [each[modes] for each in it] for it in (evidence.single, evidence.principal)
    )
    alone = _tail(*(each.sum(axis=0) for each in _chi_squares(*single)))
    together = _tail(*(each.sum(axis=(0, 2)) for each in _chi_squares(*principal)))
    alone, together = (1 / np.tan(np.pi * np.clip(p, 1e-300, 0.999)) for p in (alone, together))
    return np.asarray(np.arctan2(1, 0.7 * alone.mean(axis=1) + 0.3 * together) / np.pi)


def difference_p_values(evidence: Evidence) -> Floats:
    """(link,): the χ² test that a link's coefficients are the same in every mode."""
    pooled = Evidence(evidence.score.sum(axis=0)[None], evidence.information.sum(axis=0)[None])
    apart, together = (
        np.sum(_chi_squares(*it.principal), axis=(1, 3)) for it in (evidence, pooled)
    )
    return _tail(*np.maximum(apart - together, 0))


@dataclass(frozen=True, eq=False)
class Inclusion:
    probability: Floats
    """(link,): that the link is there, in some mode."""
    variance: Floats
    """(link, lag): the posterior mean of the coefficients' prior variance."""
    sizes: Floats
    responsibility: Floats
    """(size, link, shape)."""


def include(evidence: Evidence, sources: Ints) -> Inclusion:
    """Learn the prior from all links by EM, and apply it to each. `sources` is (link,)."""
    information, squares = evidence.single
    n_links, n_lags = information.shape[1:]
    # No link may be open, as where inputs drive only a lab value.
    best = information.mean(axis=2).max(axis=0) if len(sources) else [0.0]
    smallest = 1 / max(float(np.quantile(best, 0.75)), 1.0)
    largest = max(float((squares / (information + 1) ** 2).max(initial=0)), 30 * smallest)
    sizes = smallest * _RUNG ** np.arange(np.ceil(np.log(largest / smallest) / np.log(_RUNG)) + 1)
    factors = np.array([evidence.log_factors(size).sum(axis=0) for size in sizes])
    peak = np.maximum(factors.max(axis=(0, 2)), 0)
    factors, nothing = np.exp(np.maximum(factors - peak[:, None], -300)), np.exp(-peak)

    rung_prior = np.append(_SCEPTICISM, np.full(len(sizes), 1 / len(sizes)))
    shape_prior = np.append(np.full(n_lags, 1 / n_lags), 1.0)
    by_rung, by_shape = rung_prior / rung_prior.sum(), shape_prior / shape_prior.sum()
    for _ in range(_EM_STEPS):
        likelihood = np.vstack([nothing, factors @ by_shape])
        inverse = 1 / (by_rung @ likelihood)
        by_shape = by_shape * (by_rung[1:] @ (inverse @ factors)) + shape_prior
        by_shape /= by_shape.sum()
        by_rung = (by_rung * (likelihood @ inverse) + rung_prior) / (n_links + rung_prior.sum())
    likelihood = np.vstack([nothing, factors @ by_shape])
    prior = by_rung[:, None] * _hub_factors(by_rung[:, None] * likelihood, by_rung, sources)
    joint = factors * by_shape * (prior[1:] / (prior * likelihood).sum(axis=0))[:, :, None]
    variance = np.tensordot(sizes, joint, 1)
    return Inclusion(
        probability=np.minimum(joint.sum(axis=(0, 2)), 1.0),
        variance=variance[:, :-1] + variance[:, -1:] / n_lags,
        sizes=sizes,
        responsibility=joint,
    )


def _hub_factors(posterior: Floats, prior: Floats, sources: Ints) -> Floats:
    """(rung, link): the factor on a link's prior that its source's other links suggest.

    Real networks have hubs. Each source's prior leans towards larger or smaller rungs by one of a
    few amounts, and how common each amount is comes from the data.
    """
    leanings = np.exp(_LEANINGS[:, None] * np.minimum(np.arange(len(prior)), _LEANING_RUNGS))
    leanings /= (leanings @ prior)[:, None]
    each = np.log(leanings @ (posterior / posterior.sum(axis=0)))
    totals = np.array([np.bincount(sources, weights=row) for row in each])
    weights = level = 0.1 + _EVENNESS * (_LEANINGS == 0)
    for _ in range(_EM_STEPS):
        weights = softmax(totals + np.log(weights)[:, None], axis=0).sum(axis=1) + level
    others = softmax(totals[:, sources] - each + np.log(weights)[:, None], axis=0)
    return np.asarray(leanings.T @ others)


def mode_probabilities(evidence: Evidence, inclusion: Inclusion) -> Floats:
    """(mode, link): that a link acts in each mode, given the size and lag that it has overall."""
    if len(evidence.score) == 1:
        return inclusion.probability[None]
    weights = inclusion.responsibility + 1e-300
    weights = np.log(weights / weights.sum(axis=(0, 2), keepdims=True))
    by_size = [
        logsumexp(evidence.log_factors(size) + weight, axis=2)
        for size, weight in zip(inclusion.sizes, weights, strict=True)
    ]
    factors, share = logsumexp(by_size, axis=0), 0.5
    for _ in range(_EM_STEPS):
        present = inclusion.probability * expit(factors + np.log(share / (1 - share)))
        share = (present.sum() + 1) / (len(factors) * inclusion.probability.sum() + 2)
    return np.asarray(present)
