"""What drives a sparse sample, such as a laboratory's: one regression row for each sample.

    sample_k = Σ β · (source, through a first-order lag)(t_k − delay) + c + e_k
    e_k = ρ e_{k−1} + noise

Sources are added one at a time while they tell. Each is tried at every delay, and pays for that
search by the length of the curve that it traces on the sphere: Hotelling, "Tubes and spheres in
n-spaces, and a class of statistical problems".
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import betainc

from rootward.data.panel import Panel
from rootward.data.stretches import places
from rootward.runtime.arrays import Bools, Floats, Ints

_DELAYS, _MOST_SAMPLES, _MOST_CELLS = (150, 500), 1000, 20_000_000
# The time constants that are tried, as shares of the longest delay.
_SMOOTHINGS = (0.0, 0.02, 0.1)
_ENTRY, _SAMPLES_A_TERM, _FEWEST = 0.05, 5, 10
# A first-order lag stands in an equation as so many equal terms.
_TAPS = 6


class _Test(NamedTuple):
    p: float
    share: float
    """Of what the other terms leave."""
    delay: int
    smoothing: float
    """The time constant, in rows."""
    gain: float
    error: float
    feature: Floats


@dataclass(eq=False)
class _Samples:
    values: Floats
    delays: Ints
    features: dict[int, Floats]
    """For each source, (smoothing, delay, sample)."""
    persistence: float
    """ρ, of what the sources that are chosen so far leave."""

    @classmethod
    def of(cls, panel: Panel, target: int, sources: Ints) -> Self | None:
        rows, depth = np.flatnonzero(~panel.stale[:, target]), places(panel.bounds)
        if min(len(rows), _FEWEST * len(sources)) < _FEWEST:
            return None
        longest = int(min(np.clip(np.median(np.diff(rows)), *_DELAYS), depth.max() // 10 + 1))
        if len(rows := rows[depth[rows] >= longest][-_MOST_SAMPLES:]) < _FEWEST:
            return None
        cells = len(rows) * longest * len(sources) * len(_SMOOTHINGS)
        delays = np.arange(0, longest + 1, cells // _MOST_CELLS + 1)
        filled = pd.DataFrame(panel.values[:, sources]).ffill().bfill().fillna(0.0)
        smoothed = [
            filled.ewm(alpha=1 / (1 + share * longest)).mean().to_numpy() for share in _SMOOTHINGS
        ]
        features = {
            source: np.array([it[:, at][rows - delays[:, None]] for it in smoothed])
            for at, source in enumerate(sources.tolist())
        }
        values = panel.values[rows, target]
        return cls(values, delays, features, _persistence(values))

    def errors(self, chosen: dict[int, _Test]) -> Floats:
        return np.asarray(self.values - sum(it.gain * it.feature for it in chosen.values()))

    def test(self, source: int, chosen: dict[int, _Test]) -> _Test:
        """The source at its best delay, beside the others that are `chosen`."""

        def whitened(values: Floats) -> Floats:
            return values[..., 1:] - self.persistence * values[..., :-1]

        others = [whitened(it.feature) for key, it in chosen.items() if key != source]
        given = [np.ones(len(self.values) - 1), *others]
        basis = np.linalg.qr(np.array(given).T)[0]
        rest, features = (
            it - it @ basis @ basis.T for it in map(whitened, (self.values, self.features[source]))
        )
        sizes, total = np.linalg.norm(features, axis=2) + 1e-9, np.linalg.norm(rest) + 1e-9
        features /= sizes[..., None]
        correlation = features @ rest / total
        best = np.unravel_index(np.abs(correlation).argmax(), correlation.shape)
        left, dof = max(1 - correlation[best] ** 2, 1e-12), len(rest) - len(given) - 1
        turns = np.arccos(np.abs(np.vecdot(features[:, 1:], features[:, :-1])).clip(max=1))
        single = betainc(dof / 2, 0.5, left)
        along = turns.sum() / np.pi * left ** ((dof - 1) / 2)
        p = min(len(features) * single + along, correlation.size * single, 1.0)
        return _Test(
            p=p,
            share=1 - left,
            delay=int(self.delays[best[1]]),
            smoothing=_SMOOTHINGS[best[0]] * self.delays[-1],
            gain=correlation[best] * total / sizes[best],
            error=np.sqrt(left / dof) * total / sizes[best],
            feature=self.features[source][best],
        )

    def chosen(self) -> dict[int, _Test]:
        """After each entry the earlier ones are tried again, as their delays may have been off."""
        chosen: dict[int, _Test] = {}
        entry = _ENTRY / len(self.features)
        for _ in range(min(len(self.values) // _SAMPLES_A_TERM, 12)):
            tests = {it: self.test(it, chosen) for it in self.features if it not in chosen}
            best = min(tests, key=lambda it: tests[it].p, default=None)
            if best is None or tests[best].p > entry:
                break
            chosen[best] = tests[best]
            for source in [*chosen, *chosen]:
                chosen[source] = self.test(source, chosen)
                self.persistence = _persistence(self.errors(chosen))
            worst = max(chosen, key=lambda it: chosen[it].p)
            if chosen[worst].p > entry:
                del chosen[worst]
        return chosen


def _persistence(errors: Floats) -> float:
    """Their correlation from one sample to the next, less its bias in a short series."""
    errors = errors - errors.mean()
    found = errors[1:] @ errors[:-1] / (errors @ errors + 1e-300)
    return float(np.clip(found + (1 + 4 * found) / len(errors), 0, 1))


class Equation(NamedTuple):
    """By term, as `Dynamics` holds them."""

    sources: Ints
    lags: Ints
    coefs: Floats
    root: Floats
    noise: float


def sample_equation(panel: Panel, target: int, sources: Ints) -> Equation:
    """On `sources` alone, which are known to drive it."""
    chosen: dict[int, _Test] = {}
    errors = panel.values[~panel.stale[:, target], target]
    if samples := _Samples.of(panel, target, sources):
        for source in 3 * sources.tolist():
            chosen[source] = samples.test(source, chosen)
            samples.persistence = _persistence(errors := samples.errors(chosen))
    waits, tests = -np.log1p(-np.arange(_TAPS) / _TAPS), list(chosen.values())
    root = np.diag([it.error / _TAPS for it in tests]).repeat(_TAPS, axis=0)
    lags = np.array([it.delay + np.rint(it.smoothing * waits) for it in tests], dtype=np.int64)
    return Equation(
        sources=np.array(list(chosen), dtype=np.int64).repeat(_TAPS),
        lags=lags.ravel(),
        coefs=np.array([it.gain / _TAPS for it in tests]).repeat(_TAPS),
        root=root,
        noise=float(errors.var()),
    )


def likely_sources(panel: Panel, target: int) -> list[int]:
    others = np.delete(np.arange(panel.n_variables), target)
    samples = _Samples.of(panel, target, others)
    return list(samples.chosen()) if samples else []


def into_sample(panel: Panel, target: int, tested: Bools, conditional: bool) -> Floats:
    """(field, source): the deviance, strength, p-value, delay, gain and its standard error."""
    found = np.zeros((6, len(tested)))
    found[2] = np.where(tested, 1.0, np.nan)
    if (samples := _Samples.of(panel, target, np.flatnonzero(tested))) is None:
        return found
    chosen = samples.chosen() if conditional else {}
    for source in samples.features:
        test = samples.test(source, chosen)
        strength = -np.log1p(-test.share)
        # The best of many delays explains something by chance, which is no strength.
        by_chance = min(2 * np.log(len(samples.delays)) / len(samples.values), strength)
        found[:, source] = (
            len(samples.values) * strength,
            strength - by_chance,
            test.p,
            test.delay,
            test.gain,
            test.error,
        )
    return found
