"""The past that may inform one target, and the greedy choice among it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from rootward.data.drift import wandering
from rootward.data.panel import Panel
from rootward.data.stretches import places
from rootward.entropy.estimators import Estimator, Sample
from rootward.linear.gram import gram_of
from rootward.runtime.arrays import Bools, Floats, Ints

_BATCH_CELLS = 1 << 22


class Lagged(NamedTuple):
    """One variable at one or more lags, taken together."""

    variable: int
    lags: tuple[int, ...]


class Measure(NamedTuple):
    value: float
    """NaN where too few rows are complete."""
    rows: int


@dataclass(frozen=True, eq=False)
class Signals:
    """The variables as rows."""

    values: Floats
    fresh: Bools
    """(variable, row): the reading is news about its variable, and can be a target."""
    depth: Ints
    """How many earlier rows each row has in its stretch."""
    wandering: frozenset[int] = frozenset()
    """The variables that are like random walks."""

    @classmethod
    def of(cls, panel: Panel, seed: int, break_ties: bool) -> Self:
        rows = len(panel.values)
        rng = np.random.default_rng(seed)
        values = panel.values.T.copy()
        fresh = ~np.isnan(values) & ~panel.stale.T
        # The spreading of ties must not depend on the sign of a unit.
        values *= np.where(np.nan_to_num(values) @ rng.standard_normal(rows) < 0, -1, 1)[:, None]
        for readings, marks in zip(values, fresh, strict=True):
            seen = ~np.isnan(readings)
            levels, level, ties = np.unique(readings[seen], return_inverse=True, return_counts=True)
            if len(levels) == 2:
                # Each change of an on/off tag is foretold by its last value; when it comes is not.
                marks[:] = seen
            if break_ties and len(levels) < len(level):
                spacing = np.diff(levels)
                cell = np.minimum(np.r_[spacing, np.inf], np.r_[np.inf, spacing]) * (ties > 1)
                readings[seen] += cell[level] * rng.uniform(-0.5, 0.5, len(level))
        return cls(values, fresh, places(panel.bounds), _walks(panel))

    @property
    def count(self) -> int:
        return len(self.fresh)

    @cached_property
    def changes(self) -> "Signals":
        steps = np.diff(self.values, prepend=np.nan)
        steps[:, self.depth == 0] = np.nan
        return Signals(steps, self.fresh & ~np.isnan(steps), self.depth)


def _walks(panel: Panel) -> frozenset[int]:
    gram = gram_of(panel, range(1, 3))
    likeness = wandering(gram.sums, gram.n, gram.rows, panel.trend_degree or 0)
    return frozenset(np.flatnonzero(likeness).tolist())


@dataclass(eq=False)
class History:
    """Measures I(term; target | given terms), each on the rows where all of them are known."""

    signals: Signals
    target: int
    estimator: Estimator
    deepest: int
    """Rows with less history than this are left out, so that all lags are judged on like rows."""
    _known: dict[tuple[Lagged, tuple[Lagged, ...]], Measure] = field(
        default_factory=dict, init=False
    )

    @property
    def size(self) -> int:
        """How many new readings the target has."""
        return int(np.count_nonzero(self.signals.fresh[self.target]))

    def using(self, estimator: Estimator) -> Self:
        return self if estimator == self.estimator else replace(self, estimator=estimator)

    def measure(self, terms: Sequence[Lagged], given: Sequence[Lagged]) -> list[Measure]:
        given = tuple(given)
        new = [term for term in terms if (term, given) not in self._known]
        for batch, rows in self._batches(new, given):
            width = sum(len(term.lags) for term in (batch[0], *given))
            if len(rows) < self.estimator.fewest_rows + 2 * width:
                values = np.full(len(batch), np.nan)
            else:
                values = self.estimator.estimate(self._sample(batch, given, rows))
            for term, value in zip(batch, values.tolist(), strict=True):
                self._known[term, given] = Measure(value, len(rows))
        return [self._known[term, given] for term in terms]

    def sample(self, term: Lagged, given: Sequence[Lagged]) -> Sample:
        _, rows = next(self._batches([term], given))
        return self._sample([term], given, rows)

    def choose(
        self, candidates: Sequence[Lagged], given: Sequence[Lagged], most: int, level: float
    ) -> list[Lagged]:
        """Add the candidate that tells most, until the best is one that chance would give.

        At each step a needless choice is made with probability `level`.
        """
        chosen: list[Lagged] = []
        while len(chosen) < most and (left := [term for term in candidates if term not in chosen]):
            best = self.best(left, [*given, *chosen])
            if self._over_chance([best], [*given, *chosen], level / len(left))[0] < 1:
                break
            chosen.append(best)
        return chosen

    def best(self, terms: Sequence[Lagged], given: Sequence[Lagged]) -> Lagged:
        """The term furthest above chance, which depends on how many rows it has."""
        return terms[0 if len(terms) == 1 else int(self._over_chance(terms, given, 0.01).argmax())]

    def _over_chance(self, terms: Sequence[Lagged], given: Sequence[Lagged], p: float) -> Floats:
        ratios = [
            value / self.estimator.chance(max(rows, 1), len(term.lags), p)
            for term, (value, rows) in zip(terms, self.measure(terms, given), strict=True)
        ]
        return np.where(np.isnan(ratios), -np.inf, ratios)

    def _batches(
        self, terms: Sequence[Lagged], given: Sequence[Lagged]
    ) -> Iterator[tuple[list[Lagged], Ints]]:
        """Terms of one width with the same complete rows, which can share one search."""
        deepest = max(self.deepest, *(term.lags[-1] for term in (*terms, *given)), 0)
        rows = np.flatnonzero(self.signals.fresh[self.target] & (self.signals.depth >= deepest))
        rows = rows[self._complete(given, rows)]
        groups = defaultdict(list)
        for term in terms:
            groups[len(term.lags), np.packbits(self._complete([term], rows)).tobytes()].append(term)
        for (width, _), group in groups.items():
            shared = rows[self._complete(group[:1], rows)]
            size = max(_BATCH_CELLS // (width * len(shared) + 1), 1)
            for start in range(0, len(group), size):
                yield group[start : start + size], shared

    def _complete(self, terms: Sequence[Lagged], rows: Ints) -> Bools:
        lacking = np.zeros(len(rows), dtype=bool)
        for variable, lags in terms:
            for lag in lags:
                lacking |= np.isnan(self.signals.values[variable].take(rows - lag))
        return ~lacking

    def _past(self, terms: Sequence[Lagged], rows: Ints) -> Floats:
        values = self.signals.values
        series = [values[variable].take(rows - lag) for variable, lags in terms for lag in lags]
        return np.array(series).reshape(len(series), len(rows))

    def _sample(self, terms: Sequence[Lagged], given: Sequence[Lagged], rows: Ints) -> Sample:
        x = self._past(terms, rows).reshape(len(terms), -1, len(rows))
        y = self.signals.values[self.target, rows]
        # Only the first few conditions are searched, so other causes go before deeper memory.
        deeper = sorted(given[1:], key=lambda term: term.variable == self.target)
        return self.estimator.prepare(x, y, self._past([*given[:1], *deeper], rows))
