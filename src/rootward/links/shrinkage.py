"""Each link's evidence, with the other links shrunk as far as the data suggest.

Every link has one prior variance a lag, shared by the modes. The evidence for a link is its
posterior with its own prior divided out. That evidence sets the prior variances, and so on.
"""

from collections import ChainMap
from dataclasses import dataclass
from functools import partial

import numpy as np

from rootward.links.inclusion import Evidence, Inclusion, include
from rootward.links.sandwich import Moments
from rootward.links.targets import FREE, WIDE, Estimate, Regressed, regress_target
from rootward.runtime.arrays import Bools, Floats
from rootward.runtime.parallel import parallel_map
from rootward.structure.extras import Extra
from rootward.switching.scales import Scales

# The prior variance of a link that is ruled out.
_FORBIDDEN = 1e-14
_FIRST_VARIANCE, _ROUNDS = 0.01, 3
_THREADED_WORK = 5e7


@dataclass(frozen=True, eq=False)
class Links:
    """Links are those of the `tested` mask, in row-major order."""

    tested: Bools
    """(target, source)."""
    evidence: Evidence
    """On coefficients in `units`."""
    units: Floats
    """(mode, link): the target's innovation over the source's."""
    inclusion: Inclusion
    coefs: Floats
    """(mode, target, source, lag): shrunk estimates."""
    errors: Floats
    """Their posterior standard deviations."""
    noise: Floats
    """(mode, target, target): the residual covariance that goes with them."""
    extras: dict[Extra, Estimate]
    drops: Floats
    """(mode, target, source): ln of the errors' variance without the source, over that with it."""


def weigh_links(
    usual: Scales, moments: Moments, tested: Bools, extras: list[Extra], n_jobs: int
) -> Links:
    n_modes, n_targets, (size, n_lags) = len(moments.counts), len(tested), moments.lagged.shape
    scales = np.tile(usual.change, (n_modes, 1))
    variances = np.diagonal(moments.noise, axis1=1, axis2=2)
    scales[:, :n_targets] = np.sqrt(variances)
    units = (scales[:, :n_targets, None] / scales[:, None, :])[:, tested]
    prior = np.where(np.eye(n_targets, size, dtype=bool), FREE, _FORBIDDEN)
    prior = np.repeat(prior[:, :, None], n_lags, axis=2)
    small = n_modes * n_targets * moments.lagged.size**3 < _THREADED_WORK

    def regress(variance: Floats | float) -> Regressed:
        prior[tested] = variance
        work = partial(regress_target, moments, scales, usual.noise_floor, prior, extras)
        *arrays, estimates = zip(
            *parallel_map(
                work,
                range(n_targets),
                label="Testing the links",
                n_jobs=n_jobs,
                local=True,
                small=small,
                share=0.15,
            ),
            strict=True,
        )
        score, information, coefs, errors, drops = (np.stack(each, axis=1) for each in arrays)
        return Regressed(score, information, coefs, errors, drops, dict(ChainMap(*estimates)))

    def standardised(found: Regressed) -> Evidence:
        return Evidence(found.score[:, tested], found.information[:, tested]).in_units(units)

    variance: Floats | float = _FIRST_VARIANCE
    for _ in range(_ROUNDS + (size > WIDE)):
        inclusion = include(standardised(regress(variance)), np.nonzero(tested)[1])
        variance = inclusion.variance + 0.01 / moments.counts.max()
    # The tests leave every other link room to be as large as its standard error.
    tests = regress(variance + 1 / moments.counts.max())
    # The estimates average over whether a link is there, so a doubtful one is shrunk further.
    shrunk = regress(variance * inclusion.probability[:, None] ** 2 + _FORBIDDEN)

    to_errors = np.zeros((n_modes, n_targets, moments.joint.shape[1]))
    to_errors[:, :, :n_targets], to_errors[:, :, moments.lagged] = np.eye(n_targets), -shrunk.coefs
    for extra, estimate in shrunk.extras.items():
        to_errors[:, extra.target, moments.columns(extra)] = -estimate.coefs
    noise = to_errors @ moments.joint @ to_errors.mT
    noise = _floored((noise + noise.mT) / (2 * moments.counts[:, None, None]), usual.noise_floor)
    return Links(
        tested=tested,
        evidence=standardised(tests),
        units=units,
        inclusion=inclusion,
        coefs=shrunk.coefs,
        errors=shrunk.errors,
        noise=noise,
        extras=shrunk.extras,
        drops=shrunk.drops,
    )


def _floored(covariance: Floats, floor: Floats) -> Floats:
    """Positive definite (mode, target, target) covariances with no variance below `floor`."""
    variance = np.diagonal(covariance, axis1=1, axis2=2)
    added = np.maximum(floor - variance, 1e-6 * variance + 1e-12)
    return np.asarray(covariance + added[:, :, None] * np.eye(len(floor)))
