"""The fields of a Diagnosis of an event: the blame in the user's names, rows and units."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rootward.data.loops import manual_spells
from rootward.data.record import Name, Record
from rootward.faults.blame import Blame
from rootward.faults.routes import routes
from rootward.faults.search import Spans
from rootward.faults.sightings import sightings
from rootward.faults.track import GAP, SPIKE
from rootward.results.monitor import Monitor
from rootward.results.ranking import input_span, ranked, when
from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.notes import Note, note
from rootward.text import of_faults as words
from rootward.text.notes import sentences
from rootward.text.quantities import span

# A smaller share of the target's excursion is within the error of the model.
_LEAST_SHARE = 0.05


@dataclass(frozen=True, kw_only=True, eq=False)
class Account:
    record: Record
    """As it was given."""
    monitor: Monitor
    blame: Blame
    spans: Spans
    """Its event is the record's rows that `blame` has for one."""
    spikes: tuple[Ints, Ints]
    """The rows and tags of the baseline's spikes, where it is part of the record."""
    others: tuple[slice, ...] = ()
    """Other upsets in the record."""

    def fields(self) -> dict[str, Any]:
        blame, record, names = self.blame, self.record, self.monitor.variables
        target = None if blame.target is None else names[blame.target]
        pairs = [] if target is None else [(names[it], target) for it in blame.causes]
        paths, links = routes(self.monitor.links, pairs, record.interval)
        marks = np.zeros(record.values.shape, dtype=bool)
        columns = np.array([record.names.index(name) for name in names])
        marks[self.spans.event, columns] = blame.event.cells == SPIKE
        marks[self.spikes[0], columns[self.spikes[1]]] = True
        notes = (*self.monitor.note_data, *self._notes())
        descriptions = {**self.monitor.descriptions, **record.descriptions}
        return {
            "confidence": blame.confidence,
            "findings": (*self._findings(paths), *self._context()),
            "ranking": self._ranking(),
            "paths": paths,
            "links": links,
            "event": input_span(record, self.event),
            "baseline": self.spans.baseline and input_span(record, self.spans.baseline),
            "target": target,
            "normal": self.monitor.normal,
            "outliers": record.labelled(marks, record.names),
            **self._decomposition(),
            "variables": record.names,
            "notes": (*record.notes, *sentences(notes, descriptions)),
            "note_data": notes,
            "units": dict(record.units),
            "descriptions": descriptions,
            "interval": record.interval,
        }

    @cached_property
    def event(self) -> slice:
        """An event that was not given starts with its first cause."""
        if self.spans.origin == "given" or not self.blame.causes:
            return self.spans.event
        onset = int(self.blame.breaks.onset[self.blame.causes].min())
        return slice(self.spans.event.start + onset, self.spans.event.stop)

    @cached_property
    def _effects(self) -> dict[int, Floats]:
        """How far each cause moved the target. A target does not explain itself."""
        blame = self.blame
        if blame.target is None:
            return {}
        return {it: blame.effect(it)[:, blame.target] for it in blame.causes if it != blame.target}

    @cached_property
    def _shares(self) -> Floats:
        blame, shares = self.blame, np.full(len(self.monitor.variables), np.nan)
        if blame.target is not None and blame.carried[blame.target]:
            shares[np.arange(len(shares)) != blame.target] = 0.0
            for cause, effect in self._effects.items():
                shares[cause] = blame.share(effect, blame.target)
        return shares

    def _named(self, tags: Any) -> list[Name]:
        return [self.monitor.variables[tag] for tag in tags]

    def _when(self, row: int) -> str:
        return when(self.record, self.spans.event.start + row)

    def _findings(self, paths: pd.DataFrame) -> Iterator[Note]:
        blame = self.blame
        if not blame.causes:
            yield note("nothing")
            return
        lead, *others = blame.causes
        name = self._named([lead])
        yield note("cause", name, confidence=blame.confidence, deed=blame.deed)
        yield note("onset", name, when=self._when(blame.breaks.onset[lead]), deed=blame.deed)
        yield from (replace(it, variables=tuple(self._named(it.variables))) for it in blame.doubts)
        if blame.target is not None:
            yield self._effect_on(blame.target, lead)
        if self._shares[lead] >= _LEAST_SHARE and len(mine := paths[paths["cause"] == name[0]]):
            yield note(
                "path", mine["steps"].iloc[0], delay=span(self.record, mine["delay"].iloc[0])
            )
        if led := [it for it, root in blame.follows.items() if root == lead]:
            yield note("followers", self._named(led))
        if others:
            yield note("other causes", self._named(others))

    def _effect_on(self, target: int, cause: int) -> Note:
        name, share = self._named([target]), float(self._shares[cause])
        if target == cause:
            return note("target is cause", name)
        if np.isnan(share):
            return note("no excursion", name)
        return (
            note("explains", name, share=share) if share >= _LEAST_SHARE else note("unlinked", name)
        )

    def _context(self) -> Iterator[Note]:
        for seen in sightings(self.blame):
            timed = {"when": self._when(seen.numbers["row"])} if "row" in seen.numbers else {}
            yield Note(seen.kind, tuple(self._named(seen.variables)), {**seen.numbers, **timed})
        spells = manual_spells(self.record)
        if manual := [loop.name for loop, rows in spells.items() if rows[self.spans.event].any()]:
            yield note("seen: manual", manual)
        if self.others:
            yield note("other upsets", times=[when(self.record, it.start) for it in self.others])

        def between(rows: slice) -> list[str]:
            return [when(self.record, rows.start), when(self.record, rows.stop - 1)]

        baseline = self.spans.baseline and between(self.spans.baseline)
        yield note("scope", origin=self.spans.origin, event=between(self.event), baseline=baseline)

    def _notes(self) -> Iterator[Note]:
        if extra := [it for it in self.record.names if it not in self.monitor.variables]:
            yield note("not learnt", extra)
        cells = self.blame.event.cells[:, ~self.monitor.baseline.habits.having("unread")]
        gaps, spikes = (int(np.count_nonzero(cells == kind)) for kind in (GAP, SPIKE))
        if gaps or spikes:
            yield note("filled in", gaps=gaps, spikes=spikes)

    def _ranking(self) -> pd.DataFrame:
        blame, names = self.blame, self.monitor.variables
        breaks, since = blame.breaks, self.event.start - self.spans.event.start
        weight = blame.weight * bool(blame.causes)
        weight = np.where(
            breaks.broken, weight, np.minimum(weight, weight[breaks.broken].min(initial=np.inf))
        )
        table = ranked(
            self.record,
            names,
            order=blame.order,
            score=weight / max(weight.sum(), 1e-300),
            onset=np.where(breaks.broken, self.spans.event.start + breaks.onset, -1),
            reason=[self._reason(tag) for tag in range(len(names))],
            blamed=np.isin(range(len(names)), blame.causes),
            explains=self._shares,
            shift=blame.departure[since:].mean(axis=0) * blame.baseline.habits.scale,
        )
        if not (extra := [it for it in self.record.names if it not in names]):
            return table
        rest = {"variable": extra, "score": 0.0, "blamed": False, "reason": words.UNLEARNT}
        return pd.concat([table, pd.DataFrame(rest)], ignore_index=True)

    def _reason(self, tag: int) -> str:
        blame = self.blame
        if (known := self.record.tags.get(self.monitor.variables[tag])) and known.role == "alarm":
            return words.ALARM
        if blame.baseline.habits.roles[tag] == "unread":
            return words.UNLEARNT
        if (blame.event.cells[:, tag] == GAP).all():
            return words.UNREAD
        if not blame.breaks.broken[tag]:
            return words.CARRIED if blame.moved[tag] else words.NORMAL
        deed = blame.deed if tag == blame.order[0] else blame.deed_of(tag)
        root = blame.follows.get(tag)
        return words.reason(deed, None if root is None else self.monitor.variables[root])

    def _decomposition(self) -> dict[str, Any]:
        blame, habits = self.blame, self.blame.baseline.habits
        if blame.target is None or not self._effects:
            return {}
        scale, index = habits.scale[blame.target], self.record.index[self.spans.event]
        moved = scale * np.column_stack(list(self._effects.values()))
        actual = blame.event.values[:, blame.target] * scale + habits.centre[blame.target]
        causes = pd.Index(self._named(self._effects), name="cause")
        name = self.monitor.variables[blame.target]
        return {
            "contributions": pd.DataFrame(moved, index=index, columns=causes),
            "expected": pd.Series(actual - moved.sum(axis=1), index=index, name=name),
        }
