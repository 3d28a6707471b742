"""What may lead up to a switch: earlier readings, and the states and changes of other switches."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from rootward.data.panel import Panel
from rootward.data.stretches import places
from rootward.data.terms import Terms
from rootward.runtime.arrays import Bools, Floats, Ints, Reals

AUTOMATIC_LAGS = range(1, 7)
# The spans within which a change counts as recent, and the rows over which an order is judged.
_WITHIN, _LEAD = (0, 1, 3, 10, 30, 100), 10


class Feature(NamedTuple):
    source: int
    lag: int


class Trigger(NamedTuple):
    source: int
    lag: int
    way: int
    """1 for on or a rise, -1 for off or a fall."""
    recent: bool
    """It changed within `lag` rows, rather than stood so `lag` rows ago."""


@dataclass(frozen=True, eq=False)
class Past:
    panel: Panel
    values: Reals
    """(row, variable), each gap holding the last reading."""
    features: list[Feature]
    triggers: list[Trigger]
    rows: Ints
    changed: dict[tuple[int, int], Ints]
    """For each stepped (variable, way): the rows at which it rose, or fell."""
    on: dict[int, Bools]
    """For each on/off variable."""

    @classmethod
    def of(cls, panel: Panel, terms: Terms, automatic: bool) -> Self:
        depth, preparation = places(panel.bounds), panel.preparation
        longer = (lag for lag in AUTOMATIC_LAGS if automatic and lag < depth.max() / 4)
        lags, switched = sorted({*terms.lags, *longer}), preparation.having("on/off")
        values = np.empty(panel.values.shape, dtype=np.float32)
        for at, column in enumerate(panel.values.T):
            values[:, at] = pd.Series(column).ffill().fillna(0.0)
        features = [Feature(at, lag) for at in np.flatnonzero(~switched).tolist() for lag in lags]
        changed, on, triggers = {}, {}, []
        for at in np.flatnonzero(preparation.having("on/off", "set point")).tolist():
            # Patterns have been taken out of the panel's values, which blurs their steps.
            readings = pd.Series(panel.record.values[panel.rows, preparation.columns[at]]).ffill()
            steps = np.sign(readings.diff().fillna(0.0).to_numpy()) * (depth > 0)
            for way in (1, -1):
                changed[at, way] = np.flatnonzero(steps == way)
                triggers += [Trigger(at, span, way, True) for span in _WITHIN if automatic]
                triggers += [Trigger(at, lag, way, False) for lag in lags if switched[at]]
            if switched[at]:
                on[at] = (readings.bfill() > readings.min()).to_numpy()
        return cls(
            panel, values, features, triggers, np.flatnonzero(depth >= max(lags)), changed, on
        )

    def since(self, changes: Ints, rows: Ints) -> Ints:
        """The rows from the last of `changes` up to each of `rows`; very many if there is none."""
        never = -len(self.values) - max(_WITHIN)
        return np.asarray(rows - np.r_[never, changes][np.searchsorted(changes, rows, "right")])

    def switches(self, variable: int) -> Ints:
        return np.union1d(self.changed[variable, 1], self.changed[variable, -1])

    def table(self, rows: Ints) -> Floats:
        """(feature, row)."""
        lagged = {
            lag: self.values[rows - lag].T.astype(float) for lag in {it.lag for it in self.features}
        }
        return np.array([lagged[lag][source] for source, lag in self.features]).reshape(
            -1, len(rows)
        )

    def firing(self, rows: Ints, target: int) -> tuple[Reals, dict[int, float]]:
        """(trigger, row), and for each source the chance that it came first within a row."""
        since = {key: self.since(changes, rows) for key, changes in self.changed.items()}
        first = {at: self._comes_first(at, target) for at, _ in since}
        table = np.empty((len(self.triggers), len(rows)), dtype=np.float32)
        for line, (source, lag, way, recent) in zip(table, self.triggers, strict=True):
            if recent:
                np.less_equal(since[source, way], lag, out=line)
                line[since[source, way] == 0] = first[source]
            else:
                line[:] = self.on[source][rows - lag] == (way > 0)
        return table, first

    def _comes_first(self, source: int, target: int) -> float:
        """Two switches in one row are taken to have the order that they have in nearby rows."""
        ends, leads = (self.switches(source), self.switches(target)), []
        for one, other in (ends, ends[::-1]):
            waits = self.since(one, other)
            leads.append(1 + np.sum(1 / waits[(waits > 0) & (waits <= _LEAD)]))
        return float(leads[0] / sum(leads))
