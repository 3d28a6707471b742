"""The response to holding one tag higher: its own equation is cut, and the others run on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.compiled import kernel
from rootward.structure.dynamics import Dynamics

_DRAWS, _LONGEST = 400, 20_000
_HUGE = 1e100
_SETTLED, _MOST_RUNAWAYS, _ROUNDING = 0.005, 0.025, 1e-13


@dataclass(frozen=True, eq=False)
class Held:
    """The tags on the way from a source, which comes first, to a target."""

    terms: Ints
    coefs: Floats
    """(draw, term). The first is the estimate."""
    size: int
    target: int

    @classmethod
    def of(
        cls, dynamics: Dynamics, source: int, target: int, doubt: tuple[int, float] | None
    ) -> Self:
        """`doubt` is the lag and standard error of a direct link that was not found."""
        rng, terms = np.random.default_rng(0), dynamics.terms
        noise = np.hstack(
            [rng.standard_normal((_DRAWS, it.shape[1])) @ it.T for it in dynamics.roots]
        )
        coefs = np.vstack([dynamics.coefs, dynamics.coefs + noise])
        if doubt:
            terms = np.column_stack([terms, [target, source, doubt[0]]])
            coefs = np.column_stack([coefs, np.r_[0, doubt[1] * rng.standard_normal(_DRAWS)]])
        between = dynamics.delays(source, upstream=False) + dynamics.delays(target, upstream=True)
        among = np.r_[source, np.setdiff1d([target, *np.flatnonzero(between < np.inf)], source)]
        mine = np.isin(terms[:2], among).all(axis=0) & (terms[0] != source)
        place = np.zeros(len(dynamics.names), dtype=np.int64)
        place[among] = np.arange(len(among))
        terms = np.vstack([place[terms[:2, mine]], terms[2, mine]])
        return cls(terms, np.ascontiguousarray(coefs[:, mine]), len(among), int(place[target]))

    def _inverse(self, which: np.ndarray) -> Floats:
        matrix = np.tile(np.eye(self.size), (len(self.coefs), 1, 1))
        np.subtract.at(
            matrix.T, (self.terms[1, which], self.terms[0, which]), self.coefs[:, which].T
        )
        return np.linalg.pinv(matrix, rcond=1e-13).astype(float)

    def responses(self) -> Floats | None:
        """(draw, delay), the last being the settled value. None if it may never settle."""
        spread = self._inverse(self.terms[2] == 0)
        settled = self._inverse(self.terms[2] >= 0)[:, self.target, 0]
        # The first draw shows the pace even where the estimate is no effect at all.
        pilot = int(not self.coefs[0, self.terms[1] == 0].any())
        course = self._run(slice(pilot, pilot + 1), spread, _LONGEST)[0]
        if not np.isfinite(course).all():
            return None
        away = np.flatnonzero(np.abs(course - settled[pilot]) > _SETTLED * np.abs(course).max())
        if (length := int(away.max(initial=0)) + 3) > _LONGEST / 2:
            return None
        courses = self._run(slice(None), spread, 2 * length)
        gaps = np.abs(np.nan_to_num(courses - settled[:, None], nan=np.inf))
        closing = gaps[:, -1] <= np.maximum(gaps[:, length - 1], 1e-3 * gaps.max(axis=1))
        if np.mean(~closing) > _MOST_RUNAWAYS:
            return None
        # The few draws that run away must stay numbers, to fall outside the interval.
        kept = np.column_stack([courses[:, :length], settled])
        return np.asarray(np.nan_to_num(kept, nan=_HUGE).clip(-_HUGE, _HUGE))

    def _run(self, draws: slice, spread: Floats, length: int) -> Floats:
        coefs, spread = (np.ascontiguousarray(it[draws].T) for it in (self.coefs, spread))
        paths = np.argwhere(np.abs(spread).max(axis=2) > _ROUNDING)
        out = np.zeros((length, coefs.shape[1]))
        _simulate(self.terms, coefs, np.ascontiguousarray(paths), spread, self.target, out)
        return out.T


@kernel
def _simulate(
    terms: Ints, coefs: Floats, paths: Ints, spread: Floats, target: int, out: Floats
) -> None:
    """`spread` is (from, to) within a row, along `paths`. Draws come last, and run side by side."""
    size, draws, memory = len(spread), out.shape[1], 1
    for k in range(terms.shape[1]):
        memory = max(memory, terms[2, k] + 1)
    values, pushes = np.zeros((memory, size, draws)), np.zeros((size, draws))
    for t in range(len(out)):
        pushes[:] = 0.0
        pushes[0] = 1.0
        for k in range(terms.shape[1]):
            if 0 < terms[2, k] <= t:
                to, source, then = terms[0, k], terms[1, k], (t - terms[2, k]) % memory
                for draw in range(draws):
                    pushes[to, draw] += coefs[k, draw] * values[then, source, draw]
        now = t % memory
        values[now] = 0.0
        for k in range(len(paths)):
            source, to = paths[k, 0], paths[k, 1]
            for draw in range(draws):
                values[now, to, draw] += spread[source, to, draw] * pushes[source, draw]
        for draw in range(draws):
            out[t, draw] = values[now, target, draw]
