"""How readings drive an on/off tag: a logistic model of when it switches.

    logit P(switch at t | state at t − 1) = Σ β_state · (a source's value at one lag)

Features are added one at a time while they tell, and each source is tested by the likelihood ratio,
as a Wald test fails on a switch that is exactly foretold.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, expit

from rootward.links.switch_past import Past
from rootward.runtime.arrays import Bools, Floats, Ints

# Rows without a switch are many and alike. Sampling them changes only the intercept.
_CALM_ROWS, _MOST_SWITCHES = 3000, 3000
# The precision of a weak prior, which keeps the fit finite where a switch is exactly foretold.
_RIDGE = 1e-2
_MOST_FEATURES, ENTRY = 12, 1e-3
# Below this χ² the score test serves. Above it, it is too bold on rare switches.
SCORE_TRUSTED = 5.0


class _Logistic(NamedTuple):
    coefs: Floats
    chance: Floats
    covariance: Floats
    deviance: float


def logistic(x: Floats, y: Floats, start: Floats) -> _Logistic:
    """Newton's method with halved steps, on (feature, row) `x`."""

    def deviance(coefs: Floats) -> float:
        return float(2 * np.logaddexp(0, (1 - 2 * y) * (coefs @ x)).sum() + _RIDGE * coefs @ coefs)

    coefs, now = start, deviance(start)
    for _ in range(30):
        chance = expit(coefs @ x)
        covariance = np.linalg.inv((x * (chance * (1 - chance))) @ x.T + _RIDGE * np.eye(len(x)))
        slope = x @ (y - chance) - _RIDGE * coefs
        step = covariance @ slope
        if step @ slope < 1e-2:
            break
        step *= min(1.0, 10 / np.abs(step).max())
        while (trial := deviance(coefs + step)) > now + 1e-9:
            step /= 2
        coefs, now = coefs + step, trial
    return _Logistic(coefs, chance, covariance, now)


@dataclass(frozen=True, eq=False)
class Hazards:
    """The fits for a tag that is off and for one that is on, with the same `chosen` features."""

    tables: list[Floats]
    switched: list[Floats]
    chosen: list[int]
    fits: list[_Logistic]

    @property
    def deviance(self) -> float:
        return sum(fit.deviance for fit in self.fits)

    def using(self, chosen: list[int]) -> "Hazards":
        fits = []
        for table, y, old in zip(self.tables, self.switched, self.fits, strict=True):
            known = dict(zip(self.chosen, old.coefs, strict=True))
            # Coefficients that balanced one that is now gone would be a wild start.
            start = [known.get(at, 0.0) if len(chosen) > len(known) else 0.0 for at in chosen]
            fits.append(logistic(table[chosen], y, np.array(start)))
        return Hazards(self.tables, self.switched, chosen, fits)

    def scores(self) -> Floats:
        """(feature,): Rao's χ² for adding each."""
        total = np.zeros(len(self.tables[0]))
        for table, y, fit in zip(self.tables, self.switched, self.fits, strict=True):
            weights, given = fit.chance * (1 - fit.chance), table[self.chosen]
            shared = table @ (given * weights).T
            through = shared @ fit.covariance
            score = table @ (y - fit.chance) - through @ (
                given @ (y - fit.chance) - _RIDGE * fit.coefs
            )
            information = np.einsum("ft,ft,t->f", table, table, weights) - np.vecdot(
                through, shared
            )
            # Rare features would win by a single coincidence, without a little doubt.
            total += score**2 / (np.maximum(information, 0) + 0.1)
        total[self.chosen] = 0
        return total


def grown(hazards: Hazards, open_: Bools) -> Hazards:
    while len(hazards.chosen) < _MOST_FEATURES + 2:
        scores = hazards.scores() * open_
        best = [at for at in np.argsort(-scores)[:3].tolist() if scores[at] > SCORE_TRUSTED]
        trials = [hazards.using([*hazards.chosen, at]) for at in best]
        better = min(trials, key=lambda it: it.deviance, default=hazards)
        tail = chdtrc(len(hazards.fits), max(hazards.deviance - better.deviance, 0))
        if tail * open_.sum() ** 0.5 > ENTRY:
            break
        hazards = better
    return hazards


class Sample(NamedTuple):
    """The rows on which a target's hazards are fitted."""

    rows: Ints
    ways: list[int]
    sides: list[Bools]
    """For each way, the rows on which it could switch so."""
    thinning: int
    """The rows that each one without a switch stands for."""
    n_rows: int


def own_hazards(past: Past, target: int) -> tuple[Hazards, Sample] | None:
    """The fits with no source, and their rows."""
    changes = past.switches(target)
    if not len(switches := np.intersect1d(changes, past.rows)):
        return None
    rows = (
        past.rows[past.rows <= switches[:_MOST_SWITCHES][-1]]
        if len(switches) > _MOST_SWITCHES
        else past.rows
    )
    share = len(rows) // max(_CALM_ROWS, 3 * min(len(switches), _MOST_SWITCHES)) + 1
    # Not every n-th row, which could keep step with a schedule.
    sampled = np.random.default_rng(0).random(len(rows)) * share < 1
    count, rows = len(rows), rows[sampled | np.isin(rows, switches)]
    panel, was_on = past.panel, past.on[target][rows - 1]
    stay = np.log(np.minimum(past.since(changes, rows - 1), rows) + 1)
    own = [stay, stay**2 / 4, np.ones(len(rows))]
    if panel.pattern is not None:
        own.insert(0, panel.pattern[rows, target])
    table, switched = np.vstack([past.table(rows), *own]), np.isin(rows, switches).astype(float)
    sides = {way: side for way, side in ((1, ~was_on), (-1, was_on)) if switched[side].any()}
    tables, outcomes = (
        [table[:, it] for it in sides.values()],
        [switched[it] for it in sides.values()],
    )
    fits = [logistic(x[-1:], y, np.zeros(1)) for x, y in zip(tables, outcomes, strict=True)]
    return Hazards(tables, outcomes, [len(table) - 1], fits), Sample(
        rows, list(sides), list(sides.values()), share, count
    )


def effect(hazards: Hazards, feature: int, ways: list[int], rows: int) -> tuple[float, float]:
    """The mean slope of the chance of being on, over all `rows`, and its standard error."""
    at, total, variance = hazards.chosen.index(feature), 0.0, 0.0
    for way, fit in zip(ways, hazards.fits, strict=True):
        slope = fit.chance @ (1 - fit.chance) / rows
        total += way * slope * fit.coefs[at]
        variance += slope**2 * fit.covariance[at, at]
    return total, np.sqrt(variance)
