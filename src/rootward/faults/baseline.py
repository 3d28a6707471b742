"""Normal operation, learnt once: habits, equations, and how far they miss on unseen rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from rootward.data.record import Record
from rootward.data.resolution import least_step
from rootward.faults.candidates import Lags
from rootward.faults.equations import FOLDS, Equations, Sample
from rootward.faults.evidence import Calibration
from rootward.faults.habits import DIRTY, Habits, gross_spikes
from rootward.faults.track import FORMS, GAP, OUTAGE, ROUNDED, SPIKE, STILL, WITHHELD, Track
from rootward.faults.track_kernels import SELDOM
from rootward.faults.tracker import Tracker
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.progress import stage

FEWEST_ROWS = 30
_MOST_CELLS, _BLOCK = 5_000_000, 500
# Spikes in a row are believed once chance would give so many on this share of the readings.
_CHANCE = 1e-5
_MOSTLY = 0.1


@dataclass(frozen=True, kw_only=True, eq=False)
class Baseline:
    """It holds no readings."""

    habits: Habits
    equations: Equations
    patience: Ints
    """(tag,): how many suspected spikes in a row are taken for real."""
    calibration: Calibration

    def __post_init__(self) -> None:
        """The kernels check no index, and a baseline may come from a damaged file."""
        habits, equations, twins = self.habits, self.equations, self.habits.twins
        size, n_modes, terms = len(habits.roles), len(equations.means), equations.source.shape[-1]
        shapes: dict[tuple[int, ...], list[Any]] = {
            (size,): [
                habits.step,
                habits.stay,
                habits.pace,
                twins.slack,
                equations.drift,
                self.patience,
            ],
            (size, twins.twin.shape[-1]): [twins.twin, twins.same],
            (3, size, terms): [equations.source, equations.lag],
            (1, n_modes, 3, size, terms + 1): [equations.coefs],
        }
        expected = [(it, shape) for shape, arrays in shapes.items() for it in arrays]
        expected += [(equations.noise, (n_modes, 3, size)), (equations.means, (n_modes, size))]
        expected += [
            (it, (FORMS, 3, size)) for it in (self.calibration.allowance, self.calibration.unit)
        ]
        fits = all(it.shape == shape for it, shape in [*expected, (equations.limits, (2, size))])
        tags = max(equations.source.max(), twins.twin.max())
        if not (fits and n_modes and tags < size and equations.lag.min() >= 0):
            raise ValueError("the parts of the baseline do not fit together")

    @classmethod
    def learn(
        cls,
        record: Record,
        lags: Lags,
        mode: Ints | None = None,
        allowed: Bools | None = None,
        *,
        surrounds: bool = False,
    ) -> tuple[Self, Track]:
        """Also the record's track, each row predicted by equations that have not seen it.

        `mode` is by row, and `allowed` (target, source). It `surrounds` the rows to be judged if
        it is drawn from all over their record. The first fit leaves out gross spikes, and the
        second leaves out those that the first finds.
        """
        habits, size = Habits.of(record), len(record.names)
        allowed = np.ones((size, size), dtype=bool) if allowed is None else allowed
        readings, places = spaced(record.values, breaks(record.bounds, max(lags.near)))
        values, before = habits.standardised(readings), np.diff(places, prepend=-1)
        mode = np.zeros(len(values), dtype=np.int64) if mode is None else mode.repeat(before)
        fold = _folds(mode, np.asarray(~np.isnan(values).all(axis=1)))
        held = habits.having("held")
        new = ~np.isnan(values)
        last = pd.DataFrame(values[:, held]).ffill().shift().to_numpy()
        new[:, held] &= values[:, held] != last
        new &= _history(values)[:, None] >= lags.depths(size)
        spikes = gross_spikes(values, habits.having("reading", "counter", "angle"))
        cleaned = pd.DataFrame(values).mask(spikes).ffill().bfill().fillna(0.0).to_numpy()
        fits = 1 if spikes.mean() > DIRTY else 2
        with stage("Learning the equations", fits, share=0.85) as advance:
            for _ in range(fits):
                equations = Equations.learn(
                    Sample(cleaned, new & ~spikes, mode, fold), habits, lags, allowed
                )
                rate = (spikes.sum(axis=0) + 0.1) / (new.sum(axis=0) + 1)
                patience = (
                    np.ceil(np.log(_CHANCE) / np.log(rate.clip(max=0.3))).clip(2).astype(np.int64)
                )
                track = Tracker.of(habits, equations, patience).run(values, fold)
                spikes = track.cells == SPIKE
                cleaned = np.where(track.cells == WITHHELD, values, track.values)
                new &= track.cells != STILL
                advance()
        baseline = cls(
            habits=habits,
            equations=replace(equations, coefs=equations.coefs[-1:].copy()),
            patience=patience,
            calibration=Calibration.of(track, None if surrounds else float(equations.drift.mean())),
        )
        return baseline, track.part(places) if len(places) < len(values) else track

    def tracker(self) -> Tracker:
        return Tracker.of(self.habits, self.equations, self.patience)

    def track(self, record: Record) -> Track:
        """Rows that are all at hand, so a coarser rounding is allowed for from where it starts.

        Where spikes are common, later rows tell them from a fault, which earlier ones cannot.
        """
        readings, places = spaced(record.values, breaks(record.bounds, self.equations.depth))
        values = self.habits.standardised(readings)
        spikes = gross_spikes(values, (self.patience > SELDOM) & self.habits.having("reading"))
        values[spikes] = np.nan
        model = self.habits, self.equations, self.patience.clip(max=SELDOM)
        track = Tracker.of(*model).run(values)
        rounded = np.flatnonzero((track.cells == ROUNDED).mean(axis=0) > _MOSTLY)
        if len(rounded):
            grain = np.zeros(values.shape[1])
            for tag in rounded:
                grain[tag] = least_step(np.diff(values[track.cells[:, tag] == ROUNDED, tag]))[0]
            track = Tracker.of(*model, grain).run(values)
        track.cells[spikes & (track.cells == GAP)] = SPIKE
        return track.part(places) if len(places) < len(values) else track


def affordable_rows(record: Record) -> Ints:
    """All of them, or of a very large record evenly spread blocks."""
    length, size = record.values.shape
    most = max(_MOST_CELLS // size, 10 * _BLOCK)
    if length <= most:
        return np.arange(length)
    starts = np.linspace(0, length - _BLOCK, most // _BLOCK).astype(np.int64)
    return (starts[:, None] + np.arange(_BLOCK)).ravel()


def spaced(values: Floats, skipped: Ints) -> tuple[Floats, Ints]:
    """`values` with `skipped[i]` empty rows before row i, and where each of its rows now stands."""
    places = np.arange(len(values)) + np.cumsum(skipped)
    if not skipped.any():
        return values, places
    rows = np.full((places[-1] + 1, values.shape[1]), np.nan)
    rows[places] = values
    return rows, places


def breaks(bounds: Ints, depth: int) -> Ints:
    """(row,): enough empty rows before each new stretch that no lag reaches into the last."""
    skipped = np.zeros(bounds[-1] + 1, dtype=np.int64)
    skipped[bounds[1:]] = depth + OUTAGE
    return skipped[:-1]


def _folds(mode: Ints, present: Bools) -> Ints:
    """Each mode's rows in unbroken blocks, so that a fold lies far from the rows learnt on."""
    fold = np.zeros_like(mode)
    for each in np.unique(mode):
        seen = np.cumsum(present[mode == each])
        fold[mode == each] = np.maximum(seen - 1, 0) * FOLDS // max(seen[-1], 1)
    return fold


def _history(values: Floats) -> Ints:
    """(row,): how far it lies after the start, or after the last outage."""
    silent = np.r_[np.ones(OUTAGE), np.isnan(values).all(axis=1)]
    out = np.convolve(silent, np.ones(OUTAGE), "valid")[:-1] == OUTAGE
    rows = np.arange(len(values))
    return np.asarray(rows - np.maximum.accumulate(np.where(out, rows, 0)))
