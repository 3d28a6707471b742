"""From the weighed links of a switching fit to the columns of its tables."""

from typing import Any

import numpy as np
from scipy.special import chdtrc

from rootward.linear.riccati import var_granger
from rootward.linear.var import Var
from rootward.links.discoveries import probability_from, q_values
from rootward.links.inclusion import difference_p_values, mode_probabilities, p_values
from rootward.links.plant import PlantLinks
from rootward.links.shrinkage import Links
from rootward.links.switches import SwitchLinks
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.switching.design import Design

Columns = dict[str, np.ndarray[Any, Any]]

# The least posterior probability of a significant link, unless a lenient `fdr` asks for less.
LIKELY = 0.9
# Standard errors on each side of a gain, for its 95% interval.
INTERVAL = 1.959964
_CLEAR = 1e-3
_DWARFED, _FAINT, _NEVER_FAINT = 5.0, 4.0, 0.02


def link_columns(
    design: Design,
    links: Links,
    vars: list[Var],
    share: Floats,
    fdr: float,
    others: tuple[PlantLinks | None, SwitchLinks],
) -> tuple[Columns, list[Columns]]:
    """[target, source] arrays for the whole record, and for each mode."""
    size, evidence, (plant, switches) = design.n_variables, links.evidence, others
    lags, scale = design.lags, design.panel.preparation.scale
    targets, sources = np.nonzero(links.tested)
    by_mode = links.drops if links.extras else np.array([var_granger(*each) for each in vars])
    strength = by_mode[:, targets, sources]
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
            "curved": np.zeros((size, size), dtype=bool),
        }
        _write_extras(found, links, modes, share, square(squares[modes].sum(axis=0).max(axis=1)))
        if plant and len(modes) == len(share):
            plant.write(found, p_same)
        switches.write(found)
        return _with_verdict(found, scale[:, None] / scale, fdr)

    alike = evidence.in_units(links.units.mean(axis=0) / links.units)
    p_same = square(difference_p_values(alike), np.nan)
    overall = columns(list(range(len(share))), links.inclusion.probability)
    overall["differs"] = q_values(np.where(overall["significant"], p_same, np.nan)) <= fdr
    each_mode = []
    for mode, probability in enumerate(mode_probabilities(evidence, links.inclusion)):
        each_mode.append(columns([mode], probability))
        each_mode[-1]["significant"] &= overall["significant"]
        each_mode[-1]["major"] = each_mode[-1]["significant"] & overall["major"]
    return overall, each_mode


def _write_extras(
    found: Columns, links: Links, modes: list[int], share: Floats, clearest: Floats
) -> None:
    """A link's clearest term gives its delay and gain, unless it has one in the same row."""
    p_extra = np.full(clearest.shape, np.nan)
    for extra, estimate in sorted(links.extras.items(), key=lambda it: -it[0].lag):
        squares, weights = estimate.squares[modes], share[modes] * (estimate.squares[modes] > 0)
        if not weights.any():
            continue
        p = chdtrc(extra.width * np.count_nonzero(squares), squares.sum())
        for link in ((extra.target, it) for it in extra.sources if it != extra.target):
            p_extra[link] = np.fmin(p_extra[link], p)
            if p > _CLEAR:
                continue
            found["curved"][link] |= extra.shape != "line"
            if squares.sum() > clearest[link] or not extra.lag:
                clearest[link], found["delay"][link] = squares.sum(), extra.lag
                if extra.shape == "line":
                    weights = weights / weights.sum()
                    found["gain"][link] = weights @ estimate.coefs[modes, 0]
                    found["error"][link] = np.linalg.norm(weights * estimate.errors[modes, 0])
    mine = ~np.isnan(p_extra)
    found["p"][mine] = np.minimum(2 * np.minimum(found["p"], p_extra)[mine], 1)
    found["probability"][mine] = np.maximum(found["probability"], probability_from(found["p"]))[
        mine
    ]


def _with_verdict(found: Columns, units: Floats, fdr: float) -> Columns:
    q, gain, margin = (
        q_values(found["p"]),
        found["gain"] * units,
        INTERVAL * found["error"] * units,
    )
    significant = (q <= fdr) & (found["probability"] >= min(LIKELY, 1 - 2 * fdr))
    return {
        "strength": found["strength"],
        "sign": np.sign(np.nan_to_num(gain)).astype(np.int64),
        "delay": found["delay"],
        "p": found["p"],
        "q": q,
        "probability": found["probability"],
        "significant": significant,
        "major": _major(found["strength"] * significant),
        "curved": found["curved"] & significant,
        "explained": -np.expm1(-found["strength"]),
        "gain": gain,
        "gain_low": gain - margin,
        "gain_high": gain + margin,
    }


def _major(strength: Floats) -> Bools:
    """Not dwarfed by the target's strongest link, nor faint beside the usual target's strongest."""
    strongest = strength.max(axis=1)
    if not strongest.any():
        return strength > 0
    faint = min(np.median(strongest[strongest > 0]) / _FAINT, _NEVER_FAINT)
    return np.asarray(strength > np.maximum(strongest[:, None] / _DWARFED, faint))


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
