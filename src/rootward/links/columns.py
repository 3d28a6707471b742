"""From the weighed links of a switching fit to the columns of its tables."""

from typing import Any

import numpy as np

from rootward.linear.riccati import var_granger
from rootward.linear.var import Var
from rootward.links.discoveries import q_values
from rootward.links.inclusion import difference_p_values, mode_probabilities, p_values
from rootward.links.shrinkage import Links
from rootward.links.switches import SwitchLinks
from rootward.runtime.arrays import Floats, Ints
from rootward.switching.design import Design

Columns = dict[str, np.ndarray[Any, Any]]

# The least posterior probability of a significant link, unless a lenient `fdr` asks for less.
LIKELY = 0.9
_INTERVAL = 1.959964


def link_columns(
    design: Design, links: Links, switches: SwitchLinks, vars: list[Var], share: Floats, fdr: float
) -> tuple[Columns, list[Columns]]:
    """[target, source] arrays for the whole record, and for each mode."""
    size, evidence = design.n_variables, links.evidence
    lags, scale = design.lags, design.panel.preparation.scale
    targets, sources = np.nonzero(links.tested)
    strength = np.array([var_granger(*each) for each in vars])[:, targets, sources]
    squares = (links.coefs / links.errors)[:, targets, sources] ** 2
    estimates, covariance = evidence.estimates()

    def square(by_link: np.ndarray[Any, Any], blank: float = 0) -> np.ndarray[Any, Any]:
        """A link that was ruled out has no strength, sign or delay, and no test."""
        out = np.full((size, size), blank, dtype=by_link.dtype)
        out[targets, sources] = by_link
        return out

    def columns(modes: list[int], probability: Floats) -> Columns:
        lag = first_strong_lag(squares[modes].sum(axis=0))
        gains, variances = _clearest_sums(estimates[modes], covariance[modes], lag)
        weights = share[modes, None] * evidence.informed[modes]
        weights *= links.units[modes] / np.where(weights.any(axis=0), weights.sum(axis=0), np.nan)
        found = {
            "strength": square(np.average(strength[modes], axis=0, weights=share[modes] + 1e-300)),
            "delay": square(np.array(lags)[lag]),
            "p": square(p_values(evidence, modes), np.nan),
            "probability": square(probability),
            "gain": square((weights * gains).sum(axis=0)),
            "error": square(np.sqrt((weights**2 * variances).sum(axis=0))),
        }
        switches.write(found)
        return _with_verdict(found, scale[:, None] / scale, fdr)

    overall = columns(list(range(len(share))), links.inclusion.probability)
    alike = evidence.in_units(links.units.mean(axis=0) / links.units)
    p_same = np.where(overall["significant"], square(difference_p_values(alike), np.nan), np.nan)
    overall["differs"] = q_values(p_same) <= fdr
    by_mode = []
    for mode, probability in enumerate(mode_probabilities(evidence, links.inclusion)):
        by_mode.append(columns([mode], probability))
        by_mode[-1]["significant"] &= overall["significant"]
    return overall, by_mode


def _with_verdict(found: Columns, units: Floats, fdr: float) -> Columns:
    q, gain, margin = (
        q_values(found["p"]),
        found["gain"] * units,
        _INTERVAL * found["error"] * units,
    )
    return {
        "strength": found["strength"],
        "sign": np.sign(np.nan_to_num(gain)).astype(np.int64),
        "delay": found["delay"],
        "p": found["p"],
        "q": q,
        "probability": found["probability"],
        "significant": (q <= fdr) & (found["probability"] >= min(LIKELY, 1 - 2 * fdr)),
        "explained": -np.expm1(-found["strength"]),
        "gain": gain,
        "gain_low": gain - margin,
        "gain_high": gain + margin,
    }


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


def first_strong_lag(squares: Floats) -> Ints:
    """On the last axis, the first lag with at least half the largest of `squares`."""
    return np.asarray((squares >= 0.5 * squares.max(axis=-1, keepdims=True)).argmax(axis=-1))
