"""Which other switches set off an on/off tag. Their hazards add up, and compete for each switch.

    hazard(t) = a · background(t) + Σ rate · [a source is on, is off, or has just risen or fallen]

The steps of a machine's cycle all foretell one another. Here each switch goes to the causes that
place it most sharply, by EM, and a link's strength is the share that its source gets.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from rootward.links.hazards import ENTRY, Hazards, Sample
from rootward.links.switch_past import Past, Trigger
from rootward.runtime.arrays import Bools, Floats, Ints

_STEPS, _RETRIAL_STEPS = 40, 15
# A source or a feature counts if it accounts for so many switches.
_SOME = 0.5
_SLIGHT, _LEADING = 0.02, 1 / 3


class Risk(NamedTuple):
    """The rows on which a tag could switch one way."""

    hits: Floats
    """(feature, switch): the features at the switches. The background comes last."""
    exposure: Floats
    """(feature,): their sums over all the rows."""


class Triggers(NamedTuple):
    """Arrays are by feature, the background included."""

    risks: list[Risk]
    rates: list[Floats]

    @classmethod
    def of(cls, risks: list[Risk], used: Floats) -> "Triggers":
        """With only the features that `used` marks."""
        start = [0.05 * it.hits.shape[1] * used / (it.exposure + 1) for it in risks]
        return cls(risks, start).refitted(_STEPS)

    def refitted(self, steps: int) -> "Triggers":
        found = []
        for (hits, exposure), rates in zip(self.risks, self.rates, strict=True):
            # One more row at risk keeps a single coincidence from being a certain cause.
            live, fitted = np.flatnonzero(rates), np.zeros_like(rates)
            hits, exposure, now = hits[live], exposure[live] + 1, rates[live]
            for _ in range(steps):
                now = now * (hits @ (1 / (now @ hits + 1e-300))) / exposure
            fitted[live] = now
            found.append(fitted)
        return Triggers(self.risks, found)

    @property
    def counts(self) -> Floats:
        """(way, feature): the switches that each accounts for."""
        return np.array([rates * (it.exposure + 1) for it, rates in zip(*self, strict=True)])

    @property
    def deviance(self) -> float:
        likelihood = sum(
            np.log(rates @ it.hits + 1e-300).sum() for it, rates in zip(*self, strict=True)
        )
        return float(2 * (self.counts.sum() - likelihood))

    def test(self, mine: Ints) -> tuple[float, float]:
        """The deviance that some features save, and its p-value, allowing for their number."""
        counts, rates = self.counts[:, mine], []
        if counts.sum() < _SOME:
            return 0.0, 1.0
        for risk, old in zip(self.risks, self.rates, strict=True):
            # Rivals that had lost everything must be able to grow back.
            rates.append(np.where(old > 0, old + 0.1 / (risk.exposure + 1), 0))
            rates[-1][mine] = 0
        saved = max(
            Triggers(self.risks, rates).refitted(_RETRIAL_STEPS).deviance - self.deviance, 0
        )
        used = max(int(np.count_nonzero(counts > max(_SOME, _SLIGHT * counts.sum()))), 1)
        return saved, min(float(chdtrc(used, saved)) * counts.size / 2, 1.0)


def triggered(
    past: Past, hazards: Hazards, sample: Sample, target: int, tested: Bools, conditional: bool
) -> tuple[dict[int, Floats], list[Floats]]:
    """The fields of each stepped source and, if any clearly acts, the log hazard of each way."""
    sources = np.array([it.source for it in past.triggers])
    if not tested[sources].any():
        return {}, []
    (table, first), risks, tables = past.firing(sample.rows, target), [], []
    for side, y, background in zip(sample.sides, hazards.switched, hazards.fits, strict=True):
        chance = background.chance / (background.chance + (1 - background.chance) * sample.thinning)
        tables.append(np.vstack([table[:, side], (chance / chance.mean())[None]], dtype=np.float32))
        stands_for = np.where(y, 1, sample.thinning).astype(np.float32)
        risks.append(
            Risk(tables[-1][:, y > 0].astype(float), (tables[-1] @ stands_for).astype(float))
        )
    unaided = [
        Risk(
            np.vstack([hits[:-1], np.ones(hits.shape[1])]),
            np.append(exposure[:-1], side.sum() * sample.thinning),
        )
        for (hits, exposure), side in zip(risks, sample.sides, strict=True)
    ]
    every, found = Triggers.of(risks, np.append(tested[sources] & conditional, 1.0)), {}
    for source in np.unique(sources[tested[sources]]).tolist():
        mine = np.flatnonzero(sources == source)
        fit = every if conditional else Triggers.of(risks, np.append(sources == source, 1.0))
        counts, (saved, p) = fit.counts, fit.test(mine)
        share = counts[:, mine].sum() / (counts.sum() + 1)
        if share > _SLIGHT:
            alone = Triggers.of(unaided, np.append(sources == source, 1.0)).test(mine)
            # Rivals that could stand in do not unseat a source that gets so many of the switches.
            saved, p = alone if share > _LEADING else (saved, p)
            # A feature that nearly always holds can take the background's share, and tell nothing.
            share = min(share, alone[0] / (counts.sum() + 1))
        best, at = np.unravel_index(counts[:, mine].argmax(), (len(risks), len(mine)))
        trigger, rate = past.triggers[mine[at]], fit.rates[best][mine[at]]
        delay = _delay(past, trigger, sample.ways[best], target)
        gain = rate * sample.ways[best] * trigger.way * past.panel.preparation.scale[source]
        gain /= past.panel.preparation.scale[target]
        found[source] = np.array(
            [
                saved,
                -np.log1p(-share),
                # Switches that only ever come together settle no direction.
                p if delay or first[source] > 0.5 else 1.0,
                delay,
                gain,
                abs(gain) / np.sqrt(counts[best, mine[at]] + 1e-9),
            ]
        )
    if not conditional or min(it[2] for it in found.values()) > ENTRY:
        return found, []
    totals = (
        rates[:-1] @ it[:-1] + 1 / sample.n_rows
        for rates, it in zip(every.rates, tables, strict=True)
    )
    return found, [np.log(it) for it in totals]


def _delay(past: Past, trigger: Trigger, way: int, target: int) -> int:
    """For a change within some rows, how long the switches that follow one usually take."""
    waits = past.since(past.changed[trigger.source, trigger.way], past.changed[target, way])
    waits = waits[waits <= trigger.lag]
    return int(np.median(waits)) if trigger.recent and len(waits) else trigger.lag
