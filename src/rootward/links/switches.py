"""What drives an on/off tag: a logistic model of when it switches, which all estimators share.

    logit P(switch at t | state at t − 1) = Σ β_state · feature(t)

A feature is a source's value at one lag or, for a source that is itself switched, whether it rose
or fell within the last few rows. Features are added one at a time while they tell, and each source
is tested by the likelihood ratio, as a Wald test fails on a switch that is exactly foretold.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import chdtrc, expit

from rootward.data.panel import Panel
from rootward.data.stretches import places
from rootward.data.terms import Terms
from rootward.links.discoveries import probability_from
from rootward.links.samples import into_sample
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.progress import stage

AUTOMATIC_LAGS = range(1, 7)
_WITHIN = (1, 3, 10, 30, 100)
# Rows without a switch are many and alike. Sampling them changes only the intercept.
_CALM_ROWS, _MOST_SWITCHES = 3000, 3000
# The precision of a weak prior, which keeps the fit finite where a switch is exactly foretold.
_RIDGE = 1e-2
_MOST_FEATURES, _ENTRY = 12, 1e-3
# Below this χ² the score test serves. Above it, it is too bold on rare switches.
_SCORE_TRUSTED = 5.0


class _Feature(NamedTuple):
    source: int
    lag: int
    way: int = 0
    """0 for the source's value at `lag`; 1 or -1 for a rise or fall within `lag` rows."""


@dataclass(frozen=True, eq=False)
class SwitchLinks:
    """Arrays are (one of `targets`, source). A link that was not tested has a p-value of NaN."""

    targets: Ints
    deviance: Floats
    strength: Floats
    """ln of the deviance without the source, over that with it."""
    p: Floats
    delay: Ints
    gain: Floats
    """The change in the chance of being on, for a rise of one standard deviation in the source."""
    error: Floats

    def write(self, columns: dict[str, Any]) -> None:
        """Put these links into [target, source] `columns`, under the names that they have."""
        mine = {
            "strength": self.strength,
            "sign": np.sign(self.gain),
            "delay": self.delay,
            "wald": self.deviance,
            "p": self.p,
            "probability": probability_from(self.p),
            "gain": self.gain,
            "error": self.error,
        }
        for name in mine.keys() & columns.keys():
            columns[name][self.targets] = mine[name]


def switch_links(
    panel: Panel, terms: Terms, *, automatic: bool, conditional: bool = True
) -> SwitchLinks:
    """With `automatic` lags, longer delays are tried than those of `terms`.

    Sparse samples have no equation among the others either, so their links are found here too.
    """
    having = panel.preparation.having
    targets = np.flatnonzero(having("on/off", "sample") & terms.links.any(axis=1))
    found = np.zeros((6, len(targets), panel.n_variables))
    found[2] = np.nan
    if len(targets):
        past = _Past.of(panel, terms, automatic) if having("on/off").any() else None
        with stage("On/off tags and samples", len(targets)) as advance:
            for place, target in enumerate(targets.tolist()):
                tested = terms.links[target]
                if past and having("on/off")[target]:
                    found[:, place] = _into(past, target, tested, conditional)
                else:
                    found[:, place] = into_sample(panel, target, tested, conditional)
                advance()
    deviance, strength, p, delay, gain, error = found
    return SwitchLinks(targets, deviance, strength, p, delay.astype(np.int64), gain, error)


@dataclass(frozen=True, eq=False)
class _Past:
    panel: Panel
    values: Floats
    """(row, variable), each gap holding the last reading."""
    features: list[_Feature]
    rows: Ints
    changed: dict[tuple[int, int], Ints]
    """For each stepped (variable, way): the rows at which it rose, or fell."""

    @classmethod
    def of(cls, panel: Panel, terms: Terms, automatic: bool) -> Self:
        depth, preparation = places(panel.bounds), panel.preparation
        lags = {
            *terms.lags,
            *(lag for lag in AUTOMATIC_LAGS if automatic and lag < depth.max() / 4),
        }
        values = pd.DataFrame(panel.values).ffill().fillna(0.0).to_numpy(copy=True)
        features = [_Feature(at, lag) for at in range(panel.n_variables) for lag in sorted(lags)]
        changed = {}
        for at in np.flatnonzero(preparation.having("on/off", "set point")).tolist():
            # Patterns have been taken out of the panel's values, which blurs their steps.
            readings = pd.Series(panel.record.values[panel.rows, preparation.columns[at]]).ffill()
            steps = np.sign(readings.diff().fillna(0.0).to_numpy()) * (depth > 0)
            for way in (1, -1):
                changed[at, way] = np.flatnonzero(steps == way)
                spans = (span for span in _WITHIN if automatic and len(changed[at, way]))
                features += [_Feature(at, span, way) for span in spans]
        return cls(panel, values, features, np.flatnonzero(depth >= max(lags)), changed)

    def since(self, changes: Ints, rows: Ints) -> Ints:
        """The rows from the last of `changes` before each of `rows`; very many if there is none."""
        never = -len(self.values) - max(_WITHIN)
        return np.asarray(rows - np.r_[never, changes][np.searchsorted(changes, rows)])

    def table(self, rows: Ints) -> Floats:
        """(feature, row)."""
        lagged = {
            lag: self.values[rows - lag].T for lag in {it.lag for it in self.features if not it.way}
        }
        since = {key: self.since(changes, rows) for key, changes in self.changed.items()}
        return np.array(
            [
                since[source, way] <= lag if way else lagged[lag][source]
                for source, lag, way in self.features
            ],
            dtype=float,
        )


class _Logistic(NamedTuple):
    coefs: Floats
    chance: Floats
    covariance: Floats
    deviance: float


def _logistic(x: Floats, y: Floats, start: Floats) -> _Logistic:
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
class _Hazards:
    """The fits for a tag that is off and for one that is on, with the same `chosen` features."""

    tables: list[Floats]
    switched: list[Floats]
    chosen: list[int]
    fits: list[_Logistic]

    @property
    def deviance(self) -> float:
        return sum(fit.deviance for fit in self.fits)

    def using(self, chosen: list[int]) -> "_Hazards":
        fits = []
        for table, y, old in zip(self.tables, self.switched, self.fits, strict=True):
            known = dict(zip(self.chosen, old.coefs, strict=True))
            # Coefficients that balanced one that is now gone would be a wild start.
            start = [known.get(at, 0.0) if len(chosen) > len(known) else 0.0 for at in chosen]
            fits.append(_logistic(table[chosen], y, np.array(start)))
        return _Hazards(self.tables, self.switched, chosen, fits)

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


def _into(past: _Past, target: int, tested: Bools, conditional: bool) -> Floats:
    """The fields of SwitchLinks for one target: (field, source)."""
    found = np.zeros((6, len(tested)))
    found[2] = np.where(tested, 1.0, np.nan)
    if (start := _own_hazards(past, target)) is None:
        return found
    hazards, ways, rows = start
    sources = np.array([each.source for each in past.features])
    sources = np.append(sources, [target] * (len(hazards.tables[0]) - len(sources)))
    open_ = (sources == target) | (tested[sources] & conditional)
    while len(hazards.chosen) < _MOST_FEATURES + 2:
        scores = hazards.scores() * open_
        best = [at for at in np.argsort(-scores)[:3].tolist() if scores[at] > _SCORE_TRUSTED]
        trials = [hazards.using([*hazards.chosen, at]) for at in best]
        better = min(trials, key=lambda it: it.deviance, default=hazards)
        if (
            chdtrc(len(ways), max(hazards.deviance - better.deviance, 0)) * open_.sum() ** 0.5
            > _ENTRY
        ):
            break
        hazards = better
    scores = hazards.scores()
    for source in np.flatnonzero(tested).tolist():
        mine = np.flatnonzero(sources == source)
        without, with_it = hazards, hazards
        if kept := [at for at in hazards.chosen if at in mine]:
            without = hazards.using([at for at in hazards.chosen if at not in kept])
        else:
            kept = [int(mine[scores[mine].argmax()])]
            if scores[kept[0]] > _SCORE_TRUSTED:
                with_it = hazards.using([*hazards.chosen, *kept])
        gain = (
            scores[kept[0]] if without is with_it else max(without.deviance - with_it.deviance, 0)
        )
        tail = min(chdtrc(len(ways) * len(kept), gain) * len(mine) ** (len(kept) - 1), 1 - 1e-12)
        found[0, source] = gain
        found[1, source] = np.log1p(gain / (with_it.deviance + 2 * len(with_it.chosen) + 10))
        found[2, source] = -np.expm1(len(mine) * np.log1p(-tail))
        found[3, source] = _delay(past, past.features[kept[0]], target)
        if kept[0] in with_it.chosen:
            found[4:, source] = _effect(with_it, kept[0], ways, rows)
            found[4, source] *= past.features[kept[0]].way or 1
    return found


def _own_hazards(past: _Past, target: int) -> tuple[_Hazards, list[int], int] | None:
    """The fits with no source, the way that each switches, and the rows that they stand for."""
    changes = np.union1d(past.changed[target, 1], past.changed[target, -1])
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
    panel, column = past.panel, past.panel.preparation.columns[target]
    readings = pd.Series(panel.record.values[panel.rows, column]).ffill().bfill().to_numpy()
    was_on = readings[rows - 1] > readings.min()
    stay = np.log(np.minimum(past.since(changes, rows), rows + 1))
    own = [stay, stay**2 / 4, np.ones(len(rows))]
    if panel.pattern is not None:
        own.insert(0, panel.pattern[rows, target])
    table, switched = np.vstack([past.table(rows), *own]), np.isin(rows, switches).astype(float)
    sides = {way: side for way, side in ((1, ~was_on), (-1, was_on)) if switched[side].any()}
    tables, outcomes = (
        [table[:, it] for it in sides.values()],
        [switched[it] for it in sides.values()],
    )
    fits = [_logistic(x[-1:], y, np.zeros(1)) for x, y in zip(tables, outcomes, strict=True)]
    return _Hazards(tables, outcomes, [len(table) - 1], fits), list(sides), count


def _delay(past: _Past, feature: _Feature, target: int) -> int:
    """For a change within some rows, how long the switches that follow one usually take."""
    if not feature.way:
        return feature.lag
    switches = np.union1d(past.changed[target, 1], past.changed[target, -1])
    waits = past.since(past.changed[feature.source, feature.way], switches)
    waits = waits[waits <= feature.lag]
    return int(np.median(waits)) if len(waits) else 1


def _effect(hazards: _Hazards, feature: int, ways: list[int], rows: int) -> tuple[float, float]:
    """The mean slope of the chance of being on, over all `rows`, and its standard error."""
    at, effect, variance = hazards.chosen.index(feature), 0.0, 0.0
    for way, fit in zip(ways, hazards.fits, strict=True):
        slope = fit.chance @ (1 - fit.chance) / rows
        effect += way * slope * fit.coefs[at]
        variance += slope**2 * fit.covariance[at, at]
    return effect, np.sqrt(variance)
