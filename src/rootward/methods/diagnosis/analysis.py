"""The search for an event's causes, from the baseline's fit to each tag's share of the blame."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from rootward.faults.blame import trace_back
from rootward.faults.breaks import Break, Findings, find_breaks
from rootward.faults.evidence import Comparison
from rootward.faults.propagation import Dynamics
from rootward.faults.residuals import WINDOW, Residuals, window_sums
from rootward.links.graph import graph_of
from rootward.methods.diagnosis.study import EventStudy
from rootward.results.graph import link_table
from rootward.runtime.arrays import Bools, Floats
from rootward.switching.search import DenseFit

_LINK_FDR = 0.05
_LINK_COLUMNS = ("strength", "sign", "delay", "significant")
# Where some break explains this much of the user's target, those that do nothing to it fall behind.
EXPLAINED, _BYSTANDER = 0.3, 1e-4
# A tag has an excursion when its mean square in a spell is this many times any in the baseline.
_MOVED = 2.0


@dataclass(frozen=True, kw_only=True, eq=False)
class EventAnalysis:
    """Tags are in the study's order and scale, and rows are `comparison.event.rows`."""

    comparison: Comparison
    breaks: list[Break]
    rivals: dict[int, int]
    owed: Floats
    """(root, break): the share of each break that goes back to each root."""
    weight: Floats
    """(tag,): what it is ranked by."""
    departure: Floats
    """(row, tag): the reading less its level before the event."""
    moved: Bools
    """(tag,): it strayed well beyond anything in the baseline."""
    target: int | None
    effects: Floats
    """(break, row): how far each moved the target by itself."""

    @classmethod
    def of(cls, study: EventStudy, model: DenseFit, first: int, target: int | None) -> Self:
        normal = Residuals.of_baseline(model)
        event = Residuals.of_event(model, study.event, first)
        comparison, dynamics = Comparison.of(model, normal, event), Dynamics.of(model)
        found = find_breaks(comparison, study.baseline, study.event.values[event.rows])
        breaks, owed = found.breaks, trace_back(found.breaks, comparison, dynamics)
        departure = event.values - _level_before(study, comparison, breaks)
        weight = _weights(found, owed, departure, np.ones(len(breaks)))
        moved = _strayed(event.values) > _MOVED * np.maximum(_strayed(normal.values), 1)
        chosen = target
        if target is None and breaks:
            lead = int(weight[[each.tag for each in breaks]].argmax())
            shocks = np.zeros(departure.shape)
            for share, each in zip(owed[lead], breaks, strict=True):
                shocks += share * each.shocks
            others = moved & (np.arange(len(moved)) != breaks[lead].tag)
            chosen = _main_effect(departure * others, dynamics.response(shocks, event.mode))
        effects = np.zeros((len(breaks), len(event.rows)))
        if chosen is not None:
            for effect, each in zip(effects, breaks, strict=True):
                effect[:] = dynamics.response(each.shocks, event.mode)[:, chosen]
        if target is not None and moved[target]:
            shares = np.abs(_projections(owed @ effects, departure[:, target]))
            if shares.max(initial=0) > EXPLAINED:
                weight = _weights(found, owed, departure, np.clip(shares**2, _BYSTANDER, 1.0))
        return cls(
            comparison=comparison,
            breaks=breaks,
            rivals=found.rivals,
            owed=owed,
            weight=weight,
            departure=departure,
            moved=moved,
            target=chosen,
            effects=effects,
        )

    @property
    def contributions(self) -> Floats:
        """(root, row): how far each moved the target, with the breaks that it set off."""
        return self.owed @ self.effects

    def shares(self, movements: Floats) -> Floats:
        """The share of the target's excursion that each row of `movements` accounts for."""
        if self.target is None or not self.moved[self.target]:
            return np.full(len(movements), np.nan)
        return _projections(movements, self.departure[:, self.target])


def baseline_links(study: EventStudy, model: DenseFit) -> pd.DataFrame:
    """The significant links of normal operation, as `discover` would find them."""
    overall = graph_of(model, _LINK_FDR).overall
    table = link_table(study.baseline, **{it: overall[it] for it in _LINK_COLUMNS})
    return table[table.pop("significant")].reset_index(drop=True)


def _weights(found: Findings, owed: Floats, departure: Floats, relevance: Floats) -> Floats:
    """(tag,): the evidence that its equation broke, times how far it moved.

    Evidence alone would favour a precise sensor that drifts a little. Tags that did not break
    come after those that did, in the order of their evidence.
    """
    evidence, tags = found.evidence, [each.tag for each in found.breaks]
    own, movement = np.zeros(departure.shape[1]), np.sqrt(1 + np.mean(departure**2, axis=0))
    own[: len(evidence.nats)] = evidence.nats
    nats, kept = np.array([each.nats for each in found.breaks]), np.diag(owed)
    weight = 1e-9 * own
    charged = owed @ nats + kept * np.maximum(own[tags] - nats, 0)
    weight[tags] += charged * relevance * movement[tags]
    strongest = weight.max()
    for tag, at in found.rivals.items():
        weight[tag] = min(own[tag] * kept[at] * relevance[at] * movement[tag], 0.99 * strongest)
    return weight


def _projections(movements: Floats, whole: Floats) -> Floats:
    return np.asarray(movements @ whole / max(float(whole @ whole), 1e-300))


def _level_before(study: EventStudy, comparison: Comparison, breaks: list[Break]) -> Floats:
    """(tag,): the level just before the first break, or else the baseline's."""
    event = comparison.event
    stop = event.rows[min((each.onset for each in breaks), default=0)]
    before = pd.DataFrame(study.event.values[max(stop - 2 * WINDOW, 0) : stop]).median()
    return np.asarray(before.fillna(pd.Series(np.median(comparison.normal.values, axis=0))))


def _strayed(values: Floats) -> Floats:
    """(tag,): the largest mean square about the baseline's mean, over any WINDOW rows."""
    return np.asarray(window_sums(values**2).max(axis=0) / min(WINDOW, len(values)))


def _main_effect(departure: Floats, caused: Floats) -> int | None:
    """Of the tags whose course the leading cause accounts for, the one that it moved furthest."""
    squares = np.sum(departure**2, axis=0)
    explained = squares - np.sum((departure - caused) ** 2, axis=0)
    reached = explained > EXPLAINED * squares
    return int(np.where(reached, explained, 0).argmax()) if reached.any() else None
