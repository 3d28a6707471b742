"""The test run forwards: a health index for each row, and the upsets that it alarms on."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from rootward.faults.baseline import Baseline, spaced
from rootward.faults.blame import LEAD, Blame
from rootward.faults.evidence import Runs
from rootward.faults.track import Track
from rootward.faults.upsets import Families, Upset
from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.compiled import kernel

TRUSTED_ALARMS = 10
"""A rate is promised only by a baseline that should hold so many rows in alarm."""
# Each row keeps this share of the evidence, up to this many times the limit.
_KEEP, _KEEP_LONGER, _CEILING = 0.95, 0.99, 1.5
# A false alarm lasts about so many times as long as it stays above the limit.
_LINGERING = 3.0
# The held-out rows also set the allowances, which flatters a short baseline.
_ROWS_TO_DOUBLE, _MOST_CAUTION = 760, 5.0
# An alarm ends this far from the usual evidence towards the limit.
_RELEASE, _LEAST_LIMIT = 0.4, 3.0
_EXPLAINED_ROWS, _ROWS_AT_ONCE = 1000, 1024


@dataclass(frozen=True)
class Limits:
    """In nats. An alarm starts above `alarm`, and lasts until the evidence is under `release`."""

    alarm: float
    release: float
    keep: float
    """The share of the evidence that each row keeps."""

    @classmethod
    def of(
        cls, baseline: Baseline, held_out: Track, false_alarms: float, *, hindsight: bool = False
    ) -> Self:
        """With `hindsight` an alarm need not end promptly, so it may gather fainter evidence."""
        keep = _KEEP_LONGER if hindsight else _KEEP
        runs = Runs.blank(len(baseline.patience))
        nats = baseline.calibration.follow(held_out, runs, keep=keep)
        nats = nats[~np.isnan(nats)]
        # Past what the baseline can show, the tail falls by a factor of e a nat.
        wanted = false_alarms / _LINGERING
        shown = min(max(wanted, TRUSTED_ALARMS / len(nats)), 0.5)
        level = np.quantile(nats, 1 - shown) + np.log(shown / wanted)
        caution = min(1 + (_ROWS_TO_DOUBLE / len(nats)) ** 2, _MOST_CAUTION)
        limit = caution * max(float(level), _LEAST_LIMIT)
        return cls(limit, _RELEASE * limit + (1 - _RELEASE) * float(np.median(nats)), keep)


@dataclass(frozen=True)
class Open:
    """An upset that has not ended. It can be explained later, from the rows that it had now."""

    upset: Upset
    baseline: Baseline
    rows: Track | None
    """From before its start. None once it is so long that it has been explained for good."""
    first: int

    def explained(self) -> Upset:
        if self.rows is None:
            return self.upset
        return self.upset.blamed(Blame(self.baseline, self.rows, self.first))

    def after(self, ended: list[Upset], families: Families) -> list[Upset]:
        return [*ended, families.copy().joined(self.explained())]


@dataclass(eq=False)
class Watcher:
    """It keeps a bounded number of rows, so batches of any size give the same values."""

    baseline: Baseline
    limits: Limits
    families: Families = field(default_factory=Families)
    open: Open | None = None

    def __post_init__(self) -> None:
        size = len(self.baseline.patience)
        self._tracker, self._runs = self.baseline.tracker(), Runs.blank(size)
        self._track, self._used, self._kept = Track.blank(0, size), 0, 0
        self._before, self._health = np.full(size, np.nan), np.zeros(1)

    def feed(
        self, readings: Floats, skipped: Ints, numbers: Ints, times: Any
    ) -> tuple[Floats, list[Upset]]:
        """Each row's health, and the upsets that ended. `skipped` rows are missing before each."""
        health, ended = np.empty(len(readings)), []
        for start in range(0, len(readings), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            alarmed = self._health[0] > 1
            health[rows], places = self._scored(readings[rows], skipped[rows])
            alarm = health[rows] > 1
            if not (alarmed or alarm.any()):
                continue
            edges = [0, *(np.flatnonzero(alarm[1:] != alarm[:-1]) + 1), len(alarm)]
            for first, stop in pairwise(edges):
                if alarm[first]:
                    row, last = start + first, start + stop - 1
                    upset = Upset(
                        int(numbers[row]), int(numbers[last]) + 1, times[row], times[last],
                        float(health[row : last + 1].max()),
                    )  # fmt: skip
                    self._prolong(upset, int(places[first]), int(places[stop - 1]) + 1)
                elif self.open:
                    ended.append(self.families.joined(self.open.explained()))
                    self.open = None
        return health, ended

    def health(self, readings: Floats, skipped: Ints) -> Floats:
        """As `feed` gives it, where the upsets are not wanted."""
        starts = range(0, len(readings), _ROWS_AT_ONCE)
        steps = (slice(start, start + _ROWS_AT_ONCE) for start in starts)
        return np.concatenate([self._scored(readings[it], skipped[it])[0] for it in steps])

    def so_far(self, ended: list[Upset]) -> list[Upset]:
        """With the upset that goes on, if there is one."""
        return self.open.after(ended, self.families) if self.open else ended

    def _scored(self, readings: Floats, skipped: Ints) -> tuple[Floats, Ints]:
        """The health of each row, and where it stands in the track."""
        readings, places = spaced(readings, skipped)
        values = self.baseline.habits.standardised(readings, self._before)
        self._before = readings[-1].copy()
        self._make_room(len(values))
        rows = slice(self._used, self._used + len(values))
        self._tracker.extend(self._track, rows.start, values)
        self._used = rows.stop
        nats = self.baseline.calibration.follow(
            self._track.part(rows),
            self._runs,
            keep=self.limits.keep,
            ceiling=_CEILING * self.limits.alarm,
        )
        health = _with_deadband(nats, self.limits.alarm, self.limits.release, self._health)
        return health[places], rows.start + places

    def _make_room(self, rows: int) -> None:
        if self._used + rows <= len(self._track.mode):
            return
        pending = self.open is not None and self.open.rows is not None
        first = self._kept if pending else max(self._used - self._history, 0)
        old, self._used = self._track.part(slice(first, self._used)), self._used - first
        self._track = Track.blank(self._used + max(rows, 256), len(self._before))
        for new, kept in zip(self._track, old, strict=True):
            np.asarray(new)[: self._used] = kept
        self._kept -= first

    @property
    def _history(self) -> int:
        return 3 * LEAD + self.baseline.equations.depth

    def _prolong(self, upset: Upset, start: int, stop: int) -> None:
        if self.open is None:
            # The evidence gathers for a while before it alarms, and a cause comes sooner still.
            self._kept = max(start - self._history, 0)
            first = min(LEAD, (start - self._kept) // 2)
        else:
            old, first = self.open.upset, self.open.first
            peak = max(old.peak, upset.peak)
            upset = replace(old, stop=upset.stop, stop_time=upset.stop_time, peak=peak)
            if self.open.rows is None:
                self.open = replace(self.open, upset=upset)
                return
        last = self._kept + self._history + _EXPLAINED_ROWS
        rows = self._track.part(slice(self._kept, min(stop, last)))
        self.open = Open(upset, self.baseline, rows, first)
        if stop > last + self.baseline.equations.depth:
            self.open = Open(self.open.explained(), self.baseline, None, first)


@kernel
def _with_deadband(nats: Floats, alarm: float, release: float, last: Floats) -> Floats:
    """Evidence over the limit in force, which is lower in an alarm. An idle row holds it."""
    health = np.empty(len(nats))
    for t in range(len(nats)):
        if not np.isnan(nats[t]):
            last[0] = nats[t] / (release if last[0] > 1 else alarm)
        health[t] = last[0]
    return health
