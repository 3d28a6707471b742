"""Which links are real, and how large, from each link's score and information in each mode.

A link's coefficients b (one a lag) have the log likelihood  score' b - b' information b / 2.
Their prior is learnt from all the links together: nothing at all, or Gaussian at one of a ladder of
sizes, either at a single lag or spread over every lag, independently in each mode.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, expit, logsumexp

from rootward.runtime.arrays import Bools, Floats

import os

P = lambda k, d: float(os.environ.get(k, d))
_RUNG = 3.0
# Prior variance times information at the foot of the ladder, and at the least size that is a link.
_FAINTEST, _DETECTABLE = P("FAINT", 0.3), P("DET", 2.0)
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

    def of_mode(self, mode: int) -> "Evidence":
        return Evidence(self.score[[mode]], self.information[[mode]])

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
        """The unshrunk coefficients and their standard errors: (mode, link, lag)."""
        size = np.abs(self.information).max(axis=(2, 3), keepdims=True)
        ridge = (1e-10 * size + 1e-6) * np.eye(self.score.shape[2])
        covariance = np.linalg.inv(self.information + ridge)
        errors = np.sqrt(np.abs(np.diagonal(covariance, axis1=2, axis2=3)))
        return (covariance @ self.score[..., None])[..., 0], errors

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


def p_values(evidence: Evidence) -> Floats:
    """(link,): χ² tests summed over modes, of each lag alone and of all lags, combined.

    Liu and Xie's Cauchy combination holds whatever their dependence, and keeps the power against
    one delay when the order is high.
    """
    alone = _tail(*(each.sum(axis=0) for each in _chi_squares(*evidence.single)))
    together = _tail(*(each.sum(axis=(0, 2)) for each in _chi_squares(*evidence.principal)))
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


def include(evidence: Evidence) -> Inclusion:
    """Learn the prior from all links by EM, and apply it to each."""
    information, squares = evidence.single
    n_links, n_lags = information.shape[1:]
    typical = max(float(np.quantile(information.mean(axis=2).max(axis=0), 0.75)), 1.0)
    largest = max(float((squares / (information + 1) ** 2).max()), 30 / typical)
    rungs = np.arange(np.ceil(np.log(largest * typical / _FAINTEST) / np.log(_RUNG)) + 1)
    sizes = _FAINTEST / typical * _RUNG**rungs
    factors = np.array([evidence.log_factors(size).sum(axis=0) for size in sizes])
    peak = np.maximum(factors.max(axis=(0, 2)), 0)
    factors, nothing = np.exp(np.maximum(factors - peak[:, None], -500)), np.exp(-peak)

    absent, by_size = 0.7, np.full(len(sizes), 0.3 / len(sizes))
    shape_prior = np.append(np.full(n_lags, 1 / n_lags), 1.0)
    by_shape = shape_prior / 2
    for _ in range(int(P("EM", 40))):
        over_shapes = factors @ by_shape
        inverse = 1 / (absent * nothing + by_size @ over_shapes)
        by_shape = by_shape * (by_size @ (inverse @ factors)) + shape_prior
        by_shape /= by_shape.sum()
        absent = (absent * nothing @ inverse + P("NULL", 2)) / (n_links + P("NULL", 2) + 1)
        by_size = (by_size * (over_shapes @ inverse) + 1 / len(sizes)) / (
            n_links + P("NULL", 2) + 1
        )
    joint = factors * by_shape * by_size[:, None, None]
    joint /= (absent * nothing + joint.sum(axis=(0, 2)))[:, None]
    variance = np.tensordot(sizes, joint, 1)
    return Inclusion(
        probability=np.minimum(joint[sizes * typical >= _DETECTABLE].sum(axis=(0, 2)), 1.0),
        variance=variance[:, :-1] + variance[:, -1:] / n_lags,
        sizes=sizes,
        responsibility=joint,
    )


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
    for _ in range(30):
        present = inclusion.probability * expit(factors + np.log(share / (1 - share)))
        share = (present.sum() + 1) / (len(factors) * inclusion.probability.sum() + 2)
    return np.asarray(present)
