"""Which tags broke in an event, when, and in what way."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rootward.faults.baseline import Baseline
from rootward.faults.equations import FORECAST
from rootward.faults.evidence import NOISE, UP, normal_scores
from rootward.faults.stoppages import without_rundowns
from rootward.faults.track import FROZEN, GAIN, HABIT, SPIKE, WITHHELD, Track
from rootward.runtime.arrays import Bools, Floats, Ints

# A broken habit has no size to compare. For each row, it weighs as much as this many nats.
_HABIT_WEIGHT = 76.0
_OPENING = 50


@dataclass(frozen=True, kw_only=True, eq=False)
class Breaks:
    """Arrays are by tag. Rows count from the event's first."""

    limit: float
    nats: Floats
    shifted: Floats
    """The nats for a shift from its forecast alone."""
    weight: Floats
    """The evidence times how far the tag moved. Alone, the first favours any precise sensor."""
    onset: Ints
    """Where its first run past the limit began, and `alarm` where it passed; −1 if it did not."""
    alarm: Ints
    stop: Ints
    form: Ints
    """Of its strongest test."""
    deeds: tuple[str, ...]
    """What it did, as a key of `text.of_faults.DEEDS`."""

    @classmethod
    def of(cls, baseline: Baseline, event: Track) -> Self:
        length, _, size = event.surprise.shape
        limit, tags = baseline.calibration.limit(length), np.arange(size)
        runs = baseline.calibration.runs(without_rundowns(event, baseline), limit)
        nats, stop, onset = (it.reshape(-1, size) for it in (runs.nats, runs.stop, runs.onset))
        alarm = np.where(runs.alarm < 0, length, runs.alarm).reshape(-1, size)
        # Of tests that alarm together, the one with the shorter run dates the break better.
        strongest, first = nats.argmax(axis=0), (alarm * (length + 1) - onset).argmin(axis=0)
        form, kind = np.divmod(strongest, 3)
        habit = np.nan_to_num(event.surprise[:, HABIT]) * (runs.nats[HABIT].max(axis=0) > limit)
        movement = np.sqrt(1 + np.mean(normal_scores(event.values) ** 2, axis=0))
        by_equation = np.delete(runs.nats, HABIT, 0).max(axis=(0, 1)) * movement
        by_habit = _habit_weight(baseline, event, habit)
        form[by_habit > by_equation] = HABIT
        onsets, deeds = onset[first, tags], ["up"] * size
        for tag in np.flatnonzero((onsets < 0) & (kind != UP)).tolist():
            deeds[tag] = "erratic" if kind[tag] == NOISE else "down"
        for tag in np.flatnonzero(onsets >= 0).tolist():
            rows = slice(onsets[tag], max(stop[strongest[tag], tag], onsets[tag] + 1))
            if form[tag] == HABIT:
                deeds[tag], late = _broken_habit(baseline, event, tag)
                onsets[tag] = max(min(onsets[tag], (habit[:, tag] != 0).argmax() - late), 0)
            elif form[tag] == GAIN:
                deeds[tag] = "keener" if kind[tag] == UP else "duller"
            else:
                deeds[tag] = _manner(event.surprise[rows, form[tag], tag], kind[tag])
            late = _held_back(event.cells[:, tag], onsets[tag], baseline)
            onsets[tag] -= late
            alarm[:, tag] -= late
        return cls(
            limit=limit,
            nats=nats[strongest, tags],
            shifted=runs.nats[FORECAST, :NOISE].max(axis=0),
            weight=np.maximum(by_equation, by_habit),
            onset=onsets,
            alarm=np.where(onsets < 0, -1, alarm[first, tags]),
            stop=stop[strongest, tags],
            form=form,
            deeds=tuple(deeds),
        )

    @property
    def broken(self) -> Bools:
        return self.onset >= 0


def _habit_weight(baseline: Baseline, event: Track, habit: NDArray[np.float32]) -> Floats:
    """The sooner a habit broke and the longer it stayed so, the more it weighs.

    An alarm rises from rest, where the permissive that it reports drops. So a rise counts for half.
    """
    broke = habit != 0
    rows = np.sqrt(broke.sum(axis=0) * (len(habit) - broke.argmax(axis=0)))
    rose = baseline.habits.having("constant") & (habit.sum(axis=0) > 0)
    return np.asarray(_HABIT_WEIGHT * rows * np.where(rose, 0.5, 1) * np.where(broke[-1], 1, 0.5))


def _broken_habit(baseline: Baseline, event: Track, tag: int) -> tuple[str, int]:
    """What the tag did, and how many rows that took to show."""
    role, values = baseline.habits.roles[tag], event.values[:, tag]
    if role in ("constant", "set point"):
        return "woke" if role == "constant" else "beyond", 0
    if (frozen := event.cells[:, tag] == FROZEN).any():
        before = values[: frozen.argmax()]
        return "frozen", len(before) - 1 - int(
            np.flatnonzero(np.r_[True, np.diff(before) != 0])[-1]
        )
    slack, seen = (
        int(baseline.habits.twins.slack[tag]),
        (event.surprise[:, HABIT, tag] != 0).argmax(),
    )
    switched = np.ptp(values[max(seen - slack - 1, 0) : seen + 1]) > 0
    return "unbidden" if switched else "stuck", slack


def _manner(surprises: NDArray[np.float32], kind: int) -> str:
    if kind != NOISE:
        return "up" if kind == UP else "down"
    u = normal_scores(np.nan_to_num(surprises).astype(float))
    # A tag that plainly began one way may later be swung the other by its controller.
    for part in (u, u[:_OPENING]):
        if abs(part.sum()) >= 0.6 * np.abs(part).sum():
            return "up" if part.sum() > 0 else "down"
    return "erratic"


def _held_back(cells: NDArray[np.int8], onset: int, baseline: Baseline) -> int:
    """The rows by which a jump counts late, as only later rows showed that it was no spike."""
    recent = cells[max(onset - min(baseline.equations.depth, 8), 0) : onset]
    if not (recent == WITHHELD).any():
        return 0
    first = onset - len(recent) + int((recent == WITHHELD).argmax())
    while first and cells[first - 1] == SPIKE:
        first -= 1
    return onset - first
