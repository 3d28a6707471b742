"""From the tests of the links to the verdict on each, in the whole record and in each mode."""

from typing import Any

import numpy as np

from rootward.data.panel import Panel
from rootward.links.discoveries import q_values
from rootward.links.switches import SwitchLinks
from rootward.runtime.arrays import Bools, Floats, Ints

Columns = dict[str, np.ndarray[Any, Any]]

# The least posterior probability of a significant link, unless a lenient `fdr` asks for less.
LIKELY = 0.9
# Standard errors on each side of a gain, for its 95% interval.
INTERVAL = 1.959964
_DWARFED, _FAINT, _NEVER_FAINT = 5.0, 4.0, 0.02


def verdicts(
    panel: Panel, found: list[Columns], p_same: Floats, switches: SwitchLinks, fdr: float
) -> tuple[Columns, list[Columns]]:
    """From [target, source] tests in the whole record and then in each mode.

    `p_same` is the p-value of each link's being the same in every mode.
    """
    scale = panel.preparation.scale
    for each in found:
        switches.write(each)
    overall, *by_mode = (_with_verdict(it, scale[:, None] / scale, fdr) for it in found)
    overall["differs"] = q_values(np.where(overall["significant"], p_same, np.nan)) <= fdr
    for each in by_mode:
        each["significant"] &= overall["significant"]
        each["major"] = each["significant"] & overall["major"]
    return overall, by_mode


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


def clearest_sums(estimates: Floats, covariance: Floats, first: Ints) -> tuple[Floats, Floats]:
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
