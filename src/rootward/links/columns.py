"""From the weighed links of a switching fit to the columns of its tables."""

from typing import Any

import numpy as np
from scipy.special import chdtrc

from rootward.linear.riccati import var_granger
from rootward.linear.var import Var
from rootward.links.discoveries import probability_from
from rootward.links.inclusion import difference_p_values, mode_probabilities, p_values
from rootward.links.plant import PlantLinks
from rootward.links.shrinkage import Links
from rootward.links.switches import SwitchLinks
from rootward.links.verdict import Columns, clearest_sums, first_strong_lag, verdicts
from rootward.runtime.arrays import Floats
from rootward.switching.design import Design

_CLEAR = 1e-3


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
    lags = design.lags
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
        gains, variances = clearest_sums(estimates[modes], covariance[modes], lag)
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
        return found

    alike = evidence.in_units(links.units.mean(axis=0) / links.units)
    p_same = square(difference_p_values(alike), np.nan)
    found = [columns(list(range(len(share))), links.inclusion.probability)]
    found += [
        columns([at], it) for at, it in enumerate(mode_probabilities(evidence, links.inclusion))
    ]
    return verdicts(design.panel, found, p_same, switches, fdr)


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
