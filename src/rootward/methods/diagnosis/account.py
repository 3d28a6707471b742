"""The Diagnosis of an event: the analysis in the user's names, rows and units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rootward.data.record import Record
from rootward.faults.routes import routes
from rootward.methods.diagnosis.analysis import EXPLAINED, EventAnalysis
from rootward.methods.diagnosis.ranking import input_span, ranked, when
from rootward.methods.diagnosis.spans import Spans
from rootward.methods.diagnosis.study import EventStudy
from rootward.results.phrases import listing, span
from rootward.runtime.arrays import Bools, Ints

# A break is blamed if most of it is its own and it holds this share of all the evidence.
_BLAMED_SHARE, _MOST_BLAMED = 0.1, 5
# A smaller share of the target's excursion is within the error of the model.
_LEAST_SHARE = 0.05
# A break is faint while its squared surprises are under this many times the baseline's.
_FAINT, _FROM_ERRORS = 3.0, ("up", "down", "erratic")
_DEEDS = {
    "up": "rose in a way that the other variables do not explain",
    "down": "fell in a way that the other variables do not explain",
    "erratic": "began to move to and fro in a way that the other variables do not explain",
    "offset": "jumped to a new level that the other variables neither explain nor follow as usual",
    "frozen": "stopped changing, as a frozen sensor or a stuck valve does",
    "pinned": "stayed on one extreme value, as a valve or sensor at its limit does",
    "woke": "moved, after being constant throughout the baseline",
    "beyond": "was moved well outside its range in the baseline",
}


@dataclass(frozen=True, eq=False)
class EventAccount:
    record: Record
    spans: Spans
    study: EventStudy
    analysis: EventAnalysis
    origin: int
    """The record's row at which the study's event panel begins."""

    def fields(self, links: pd.DataFrame) -> dict[str, Any]:
        analysis, record = self.analysis, self.record
        target = None if analysis.target is None else self._name(analysis.target)
        pairs = [(self._name(analysis.breaks[at].tag), target) for at in self._blamed]
        paths, links = routes(links, pairs if target is not None else [], record.interval)  # type: ignore[arg-type]
        marks = np.zeros(record.values.shape, dtype=bool)
        spikes = analysis.comparison.event.spikes
        columns = self.study.baseline.preparation.columns[: spikes.shape[1]]
        marks[np.ix_(self._rows, columns)] = spikes
        if self.spans.baseline is not None:
            normal = analysis.comparison.normal
            marks[np.ix_(self.spans.baseline.start + normal.rows, columns)] = normal.spikes
        return {
            "verdict": (*self._findings(paths), self._scope()),
            "ranking": self._ranking(),
            "paths": paths,
            "links": links,
            "event": input_span(record, self._event),
            "baseline": self.spans.baseline and input_span(record, self.spans.baseline),
            "target": target,
            "normal": self._normal(),
            "outliers": record.labelled(marks, record.names),
            **self._decomposition(),
        }

    @cached_property
    def _rows(self) -> Ints:
        return self.origin + self.analysis.comparison.event.rows

    @cached_property
    def _blamed(self) -> list[int]:
        """Breaks, the likeliest cause first."""
        analysis = self.analysis
        weight = analysis.weight[[each.tag for each in analysis.breaks]]
        order: list[int] = np.argsort(-weight, kind="stable").tolist()
        others = [
            at
            for at in order[1:]
            if analysis.owed[at, at] > 0.5 and weight[at] >= _BLAMED_SHARE * weight.sum()
        ]
        return (order[:1] + others)[:_MOST_BLAMED]

    @cached_property
    def _event(self) -> slice:
        """An event that was found starts with its first cause."""
        if not (self.spans.origin and self._blamed):
            return self.spans.event
        first = min(self.analysis.breaks[at].onset for at in self._blamed)
        return slice(int(self._rows[first]), self.spans.event.stop)

    def _name(self, tag: int) -> Any:
        return self.study.baseline.names[tag]

    def _ranking(self) -> pd.DataFrame:
        analysis, panel = self.analysis, self.study.baseline
        size, tags = len(panel.preparation.columns), [each.tag for each in analysis.breaks]
        onset = np.full(size, -1)
        explains = analysis.shares(np.zeros((size, len(self._rows))))
        onset[tags] = self._rows[[each.onset for each in analysis.breaks]]
        explains[tags] = analysis.shares(analysis.contributions)
        blamed: Bools = np.isin(range(size), [tags[at] for at in self._blamed])
        since = self._rows >= self._event.start
        return ranked(
            self.record,
            panel,
            order=np.argsort(-analysis.weight, kind="stable"),
            score=analysis.weight / analysis.weight.sum() if tags else np.zeros(size),
            onset=onset,
            reason=self._reasons(),
            blamed=blamed,
            explains=explains,
            shift=analysis.departure[since].mean(axis=0) * panel.preparation.scale,
        )

    def _reasons(self) -> list[str]:
        analysis = self.analysis
        reasons = [
            "It moved, but no more than the other variables account for."
            if moved
            else "It behaved as in the baseline."
            for moved in analysis.moved
        ]
        for tag in np.flatnonzero(~analysis.comparison.event.read.any(axis=0)).tolist():
            reasons[tag] = "It has no new readings in the event, so it cannot be judged."
        for tag, at in analysis.rivals.items():
            other = self._name(analysis.breaks[at].tag)
            reasons[tag] = f"It shows the same upset as {other}, which accounts for it better."
        for at, each in enumerate(analysis.breaks):
            reason = f"It {_DEEDS[each.manner]}"
            if each.ratio >= 2:
                reason += f": forecasts of it miss by {np.sqrt(each.ratio):.1f} times the usual"
            if (root := int(analysis.owed[:, at].argmax())) != at:
                other = self._name(analysis.breaks[root].tag)
                reason = f"It left its usual relations, but only after {other} had"
                reason += " moved it" if analysis.moved[each.tag] else ""
            reasons[each.tag] = reason + "."
        return reasons

    def _findings(self, paths: pd.DataFrame) -> list[str]:
        analysis = self.analysis
        if not self._blamed:
            said = [
                "Nothing changed, as far as the data can tell. Every variable follows the others "
                "as it did in the baseline, so none is blamed."
            ]
            if names := self._furthest():
                said.append(
                    f"Still, {listing(names)} left the baseline's range. That may be drift, or a "
                    "fault that is faint or began before the event."
                )
            return said
        first, *others = self._blamed
        lead = analysis.breaks[first]
        name, onset = self._name(lead.tag), when(self.record, self._rows[lead.onset])
        said = [f"The likeliest cause is {name}. From {onset} it {_DEEDS[lead.manner]}."]
        rows = len(analysis.comparison.normal.rows)
        if lead.manner in _FROM_ERRORS and lead.ratio < _FAINT and rows < len(self._rows):
            said.append(
                "The evidence is faint, and the baseline is shorter than the event, so this may be "
                "ordinary drift. A longer baseline would tell."
            )
        if analysis.target is not None:
            said.append(self._effect_on(analysis.target, first))
        elif names := [each for each in self._furthest() if each != name]:
            said.append(f"Meanwhile {listing(names)} left the baseline's range.")
        reaches = analysis.shares(analysis.contributions)[first] >= _LEAST_SHARE
        if reaches and len(mine := paths[paths["cause"] == name]):
            delay = span(self.record, mine["delay"].iloc[0])
            said.append(f"The main path is {mine['path'].iloc[0]}, with a delay of {delay}.")
        led = [it for at, it in enumerate(analysis.breaks) if analysis.owed[first, at] > 0.5]
        if names := [self._name(it.tag) for it in led if it is not lead and analysis.moved[it.tag]]:
            said.append(f"It drove {listing(names)} so far that the usual relations gave way.")
        if names := [self._name(analysis.breaks[at].tag) for at in others]:
            said.append(f"Also unexplained, and worth checking: {listing(names)}.")
        return said

    def _furthest(self) -> list[Any]:
        """The variables that had an excursion, the largest first."""
        order = np.argsort(-np.sum(self.analysis.departure**2, axis=0), kind="stable")
        return [self._name(tag) for tag in order.tolist() if self.analysis.moved[tag]]

    def _effect_on(self, target: int, cause: int) -> str:
        name = self._name(target)
        share = self.analysis.shares(self.analysis.contributions)[cause]
        if np.isnan(share):
            return f"There is no excursion of {name} to explain: it kept near its usual range."
        if share < _LEAST_SHARE:
            return (
                f"The baseline's relations do not link it to the excursion of {name}, which may "
                "have another cause, or lie beyond what the baseline can show."
            )
        only = "only " if share < EXPLAINED else ""
        part = "all" if share > 0.995 else f"{only}{share:.0%}"
        return f"It explains {part} of the excursion of {name}."

    def _scope(self) -> str:
        def between(rows: slice) -> str:
            return f"{when(self.record, rows.start)} to {when(self.record, rows.stop - 1)}"

        baseline = self.spans.baseline
        against = (
            f"the baseline, {between(baseline)}" if baseline else "the baseline that was given"
        )
        told = f"runs from {between(self._event)}, and is compared with {against}."
        taken = f"was taken from {self.spans.origin}. It " if self.spans.origin else ""
        return f"The event {taken}{told}"

    def _normal(self) -> pd.DataFrame:
        panel = self.study.baseline
        levels = panel.record.frame.quantile([0.005, 0.5, 0.995]).to_numpy(copy=True)
        cleaned = np.quantile(self.analysis.comparison.normal.values, [0.005, 0.5, 0.995], axis=0)
        levels[:, panel.preparation.columns] = (
            cleaned * panel.preparation.scale + panel.preparation.centre
        )
        names = pd.Index(self.record.names, name="variable")
        return pd.DataFrame(levels.T, index=names, columns=["low", "typical", "high"])

    def _decomposition(self) -> dict[str, Any]:
        analysis, panel = self.analysis, self.study.baseline
        if analysis.target is None or not self._blamed:
            return {}
        scale, index = panel.preparation.scale[analysis.target], self.record.index[self._rows]
        moved = scale * analysis.contributions[self._blamed].T
        actual = analysis.comparison.event.values[:, analysis.target] * scale
        rest = actual + panel.preparation.centre[analysis.target] - moved.sum(axis=1)
        names = pd.Index([self._name(analysis.breaks[at].tag) for at in self._blamed], name="cause")
        return {
            "contributions": pd.DataFrame(moved, index=index, columns=names),
            "expected": pd.Series(rest, index=index, name=self._name(analysis.target)),
        }
