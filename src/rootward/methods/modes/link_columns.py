"""From the weighed links of a switching fit to the columns of its tables."""

import numpy as np
import pandas as pd

from rootward.methods.modes.study import ModeStudy
from rootward.methods.modes.tables import Columns, first_strong_lag, strengths
from rootward.runtime.arrays import Floats, Ints
from rootward.stats.discoveries import q_values
from rootward.stats.inclusion import difference_p_values, mode_probabilities, p_values
from rootward.switching.links import Links
from rootward.switching.residuals import partial_correlations
from rootward.switching.sandwich import Moments

# The least posterior probability of a significant link.
LIKELY = 0.9
_INTERVAL = 1.959964


def link_columns(
    study: ModeStudy, links: Links, share: Floats, lags: tuple[int, ...], fdr: float
) -> tuple[Columns, list[Columns]]:
    """[target, source] arrays for the whole record, and for each mode."""
    size, evidence = len(study.screened.columns), links.evidence
    targets, sources = np.nonzero(links.tested)
    strength = strengths(study, links.coefs, links.noise, lags)[:, targets, sources]
    squares = (links.coefs / links.errors)[:, targets, sources] ** 2
    to_user = links.units * study.screened.scale[targets] / study.screened.scale[sources]
    estimates, covariance = evidence.estimates()

    def columns(modes: list[int], probability: Floats) -> Columns:
        lag = first_strong_lag(squares[modes].sum(axis=0))
        gains, variances = _clearest_sums(estimates[modes], covariance[modes], lag)
        weights = share[modes, None] * evidence.informed[modes]
        weights *= to_user[modes] / np.where(weights.any(axis=0), weights.sum(axis=0), np.nan)
        gain = (weights * gains).sum(axis=0)
        margin = _INTERVAL * np.sqrt((weights**2 * variances).sum(axis=0))
        mean_strength = np.average(strength[modes], axis=0, weights=share[modes] + 1e-300)
        p = p_values(evidence, modes)
        q = q_values(p)
        return {
            "strength": mean_strength,
            "sign": np.sign(np.nan_to_num(gain)).astype(np.int64),
            "delay": np.array(lags)[lag],
            "p": p,
            "q": q,
            "probability": probability,
            "significant": (q <= fdr) & (probability >= LIKELY),
            "explained": -np.expm1(-mean_strength),
            "gain": gain,
            "gain_low": gain - margin,
            "gain_high": gain + margin,
        }

    def squared(by_link: Columns) -> Columns:
        """A link that was ruled out has no strength, sign or delay, and no test."""
        out = {}
        for name, values in by_link.items():
            blank = np.nan if name in ("p", "q") else 0
            out[name] = np.full((size, size), blank, dtype=values.dtype)
            out[name][targets, sources] = values
        return out

    every = list(range(len(share)))
    overall = columns(every, links.inclusion.probability)
    alike = evidence.in_units(links.units.mean(axis=0) / links.units)
    p_same = np.where(overall["significant"], difference_p_values(alike), np.nan)
    overall["differs"] = q_values(p_same) <= fdr
    by_mode = []
    for mode, probability in enumerate(mode_probabilities(evidence, links.inclusion)):
        within = columns([mode], probability)
        within["significant"] &= overall["significant"]
        by_mode.append(squared(within))
    return squared(overall), by_mode


def _clearest_sums(estimates: Floats, covariance: Floats, first: Ints) -> tuple[Floats, Floats]:
    """(mode, link): a sum of coefficients from lag `first` on, and its variance.

    The lags of a smooth source are so alike that one coefficient alone says little. The sum runs
    on only if that makes it much clearer, so that the choice does not bias a plain link's gain.
    """
    counted = np.arange(estimates.shape[2]) >= first[:, None]
    sums = np.cumsum(estimates * counted, axis=2)
    masked = covariance * counted[:, :, None] * counted[:, None, :]
    variances = np.abs(np.einsum("spll->spl", masked.cumsum(axis=2).cumsum(axis=3)))
    last = first_strong_lag((sums**2 / (variances + 1e-300)).sum(axis=0))
    links = np.arange(len(first))
    return sums[:, links, last], variances[:, links, last]


def instantaneous_table(study: ModeStudy, moments: Moments, fdr: float) -> pd.DataFrame:
    correlation, p = partial_correlations(moments)
    by_input = np.argsort(study.screened.columns[: len(p)])
    a, b = (by_input[each] for each in np.triu_indices(len(p), 1))
    names, q = pd.Index(study.screened.names), q_values(p[a, b])
    table = pd.DataFrame(
        {
            "a": names[a],
            "b": names[b],
            "correlation": correlation[a, b],
            "p": p[a, b],
            "q": q,
            "significant": q <= fdr,
        }
    )
    return table.sort_values("correlation", key=abs, ascending=False, ignore_index=True)
