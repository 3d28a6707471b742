"""Steady cycles and schedules that several variables share, found and fitted on true time.

Through a shared cycle any variable predicts the others. A cycle keeps its phase all through the
record, so it is a sharp peak in the periodogram. A rhythm or a resonance is a broad one, and stays.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import fft

from rootward.runtime.arrays import Bools, Floats, Ints

MOST_CYCLES, FEWEST_REPEATS = 6, 3
_DAY, _WEEK, _YEAR = 86_400.0, 604_800.0, 31_556_952.0
# A peak is compared with this many frequencies on each side of it.
_FLANK = 12
_PHASES = 2048
# A harmonic is worth its two numbers at this many times the power around it.
_WORTHWHILE = 2.0
_MOST_CELLS = 1 << 18
_MOST_PLATEAUS, _SHORTEST_PLATEAU = 4, 25


@dataclass(frozen=True, eq=False)
class Cycle:
    period: float
    """In rows."""
    origin: float
    """A time at which the phase is 0."""
    profile: Floats
    """(phase, variable): what it adds at evenly spaced phases."""
    harmonics: int
    strongest: tuple[float, ...]
    """The frequencies, in cycles a row, that carry most of it."""

    def at(self, time: Floats) -> Floats:
        return self.profile[_phases(time - self.origin, self.period, len(self.profile))]

    def stretched(self, step: int) -> Self:
        """On a clock that ticks `step` times as often."""
        strongest = tuple(each / step for each in self.strongest)
        return replace(
            self, period=self.period * step, origin=self.origin * step, strongest=strongest
        )


def find_cycles(values: Floats, time: Floats, interval: float | None) -> list[Cycle]:
    """Find the cycles in (row, variable) `values`, and subtract them in place.

    `interval`, in seconds, lets a period settle on exactly a day, a week or a year.
    """
    cycles: list[Cycle] = []
    origin = float(time.min())
    grid = _Grid.of(time - origin)
    while grid is not None and len(cycles) < MOST_CYCLES:
        spectra = grid.spectra(values)
        if not (peak := _sharpest(spectra)):
            break
        period, harmonics, strongest = _period(spectra, grid, *peak, interval)
        if any(abs(period / it.period - 1) < 1e-9 and harmonics <= it.harmonics for it in cycles):
            break
        profile = _profile(values, time - origin, period, harmonics)
        cycles.append(Cycle(period, origin, profile, harmonics, strongest))
        values -= cycles[-1].at(time)
    return cycles


@dataclass(frozen=True, eq=False)
class _Grid:
    """Where rows lie on an even grid of time, which breaks leave empty."""

    rows: Ints | slice
    slots: Ints | slice
    span: int
    joined: Bools
    """The row follows the one before with no break."""

    @classmethod
    def of(cls, time: Floats) -> Self | None:
        slots = np.rint(time).astype(np.int64)
        if len(slots) < 4 * _FLANK:
            return None
        if slots[-1] == len(slots) - 1 and (np.diff(slots) == 1).all():
            return cls(slice(None), slice(len(slots)), len(slots), np.arange(len(slots)) > 0)
        # Of a record that is mostly breaks, take the part around its middle row.
        rows = np.flatnonzero(np.abs(slots - np.median(slots)) <= 4 * len(slots))
        rows = np.sort(rows[np.unique(slots[rows], return_index=True)[1]])
        if len(rows) < 4 * _FLANK:
            return None
        slots = slots[rows] - slots[rows].min()
        return cls(rows, slots, int(slots.max()) + 1, np.diff(rows, prepend=-2) == 1)

    @property
    def length(self) -> int:
        return int(fft.next_fast_len(self.span, real=True))

    def spectra(self, values: Floats) -> np.ndarray:
        """(variable, frequency). Less its own memory, a slow tag leaks little into other bins."""
        out = np.empty((values.shape[1], self.length // 2 + 1), dtype=np.complex64)
        step = max(_MOST_CELLS // self.length, 1)
        for first in range(0, len(out), step):
            x = np.ascontiguousarray(values[self.rows, first : first + step].T, dtype=np.float32)
            gaps = np.isnan(x)
            x[gaps] = 0
            memory = np.vecdot(x[:, 1:], x[:, :-1]) / (np.vecdot(x, x) + 1e-30)
            x[:, 1:] -= memory[:, None] * x[:, :-1]
            x[:, ~self.joined] = 0
            if gaps.any():
                x[:, 1:][gaps[:, 1:] | gaps[:, :-1]] = 0
            laid = np.zeros((len(x), self.length), dtype=np.float32)
            laid[:, self.slots] = x
            out[first : first + step] = fft.rfft(laid, overwrite_x=True)
        return out


def _contrast(spectra: np.ndarray, bins: Ints) -> Floats:
    """(variable, bin): the power over that of the louder flank. Without a cycle its mean is near 1.

    A geometric mean is blind to other peaks in the flank, and the louder side keeps a steep
    spectrum from passing for a peak.
    """
    count, reach = spectra.shape[1], np.arange(2, _FLANK + 2)
    sides = bins[:, None, None] + np.array([-reach, reach])
    inside = (sides > 0) & (sides < count)
    logs = np.log(np.abs(spectra[:, np.clip(sides, 0, count - 1)]) ** 2 + 1e-12) * inside
    sizes = inside.sum(axis=-1)
    # A flank that the spectrum's end cuts short is made up from the other.
    other = logs.sum(axis=-1)[..., ::-1] / np.maximum(sizes[:, ::-1], 1)
    flanks = (logs.sum(axis=-1) + np.maximum(_FLANK / 3 - sizes, 0) * other) / np.maximum(
        sizes, _FLANK / 3
    )
    return np.asarray(np.abs(spectra[:, bins]) ** 2 / np.exp(flanks.max(axis=-1) + np.euler_gamma))


def _sharpest(spectra: np.ndarray) -> tuple[int, Floats] | None:
    """The bin of the clearest peak that two variables have, and each variable's contrast there."""
    size, count = spectra.shape
    # A rough background, by blocks, proposes the bins.
    starts = np.arange(0, count - 2 * _FLANK, 4 * _FLANK)
    lengths = np.diff(starts, append=count)
    pooled, step = np.zeros(count), max(_MOST_CELLS // count, 1)
    for some in np.split(spectra, range(step, size, step)):
        power = some.real**2 + some.imag**2
        background = np.add.reduceat(power, starts, axis=1) / lengths + 1e-12
        power /= background.astype(np.float32).repeat(lengths, axis=1)
        pooled += np.maximum(power - 4, 0).sum(axis=0)
    pooled[:FEWEST_REPEATS] = 0
    bins = np.argsort(-pooled, kind="stable")[:64]
    bins = bins[pooled[bins] > 0]
    if not len(bins):
        return None
    contrast = _contrast(spectra, bins)
    second = np.sort(contrast, axis=0)[-2]
    if second.max() < 6 + 2 * np.log(count * np.sqrt(size)):
        return None
    return int(bins[second.argmax()]), contrast[:, second.argmax()]


def _period(
    spectra: np.ndarray, grid: _Grid, peak: int, contrast: Floats, interval: float | None
) -> tuple[float, int, tuple[float, ...]]:
    """The period of which a peak is a harmonic, how many harmonics it needs, and the strongest."""
    sharing = contrast >= min(10, np.sort(contrast)[-2])
    spectra, length = spectra[sharing], grid.length
    frequency = _between_bins(spectra, peak, contrast[sharing], grid)
    periods = [multiple / frequency for multiple in range(1, 9)]
    slack = 0.1 / (frequency * grid.span)
    # A schedule counts whole rows, and mostly follows the calendar.
    exact = [seconds / interval for seconds in (_DAY, _WEEK, _YEAR)] if interval else []
    exact = [round(it) if abs(it - round(it)) < 0.02 else it for it in exact]
    whole = [round(it) + off for it in periods for off in (0, 1, -1, 2, -2, 3, -3)]
    # Some count of rows is near any period, so it must fit as closely as the peak is known.
    close = slack * min(1, 8 / np.sqrt(contrast.sum()) + 4 / (frequency * grid.span))
    exact = [
        it
        for candidates, near in ((exact, slack), (whole, close))
        for it in candidates
        if it >= 2 and abs(round(it * frequency) / (it * frequency) - 1) < near
    ]
    free = [it for it in periods if not any(abs(it / other - 1) < slack for other in exact)]
    best = (-np.inf, 1 / frequency, 1, (frequency,))
    for period in [*exact, *free]:
        least = round(period * frequency)
        if period * FEWEST_REPEATS > grid.span and least > 1:
            continue
        # The high harmonics of a period that is only estimated would drift out of step.
        orders = np.arange(
            1, max(min(period // 2, _PHASES if period in exact else 4 * least), least) + 1
        )
        bins = np.minimum(np.rint(orders * length / period).astype(int), spectra.shape[1] - 1)
        shared = np.minimum(_contrast(spectra, bins), 1e4)
        worth = np.cumsum(np.minimum(shared.mean(axis=0), 50) - _WORTHWHILE)
        count = least + int(worth[least - 1 :].argmax())
        if worth[count - 1] > best[0] + 5:
            order = np.argsort(-(shared.mean(axis=0) / orders**2)[:count], kind="stable")[:3]
            best = (
                worth[count - 1],
                float(period),
                count,
                tuple((orders[order] / period).tolist()),
            )
    return best[1:]


def _between_bins(spectra: np.ndarray, peak: int, weights: Floats, grid: _Grid) -> float:
    """The frequency near a bin at which the variables have most power."""
    series = fft.irfft(spectra[np.argsort(-weights)[:4]], grid.length)[:, : grid.span]
    series /= np.linalg.norm(series, axis=1, keepdims=True)
    # Shifted to zero frequency, the peak survives sums over blocks, and a search on those is cheap.
    shifted = series * np.exp(-2j * np.pi * peak / grid.length * np.arange(grid.span))
    starts = np.arange(0, grid.span, max(grid.span // 256, 1))
    middles = (starts + np.append(starts[1:], grid.span) - 1) / 2
    offsets = np.linspace(-1, 1, 1001) / grid.length
    power = (
        np.abs(
            np.add.reduceat(shifted, starts, axis=1)
            @ np.exp(-2j * np.pi * np.outer(middles, offsets))
        )
        ** 2
    )
    return float(peak / grid.length + offsets[power.sum(axis=0).argmax()])


def _phases(time: Floats, period: float, count: int) -> Ints:
    return np.asarray(np.rint(time * (count / period)).astype(np.int64) % count)


def _profile(values: Floats, time: Floats, period: float, harmonics: int) -> Floats:
    """Least squares on the first harmonics, by folding; later passes discount wild readings."""
    whole = period == round(period)
    count = int(period) if whole else max(_PHASES, 4 * harmonics)
    phase = _phases(time, period, count)
    profile, of_every_row = np.zeros((count, values.shape[1])), _slow_course(time, period)
    for variable, column in enumerate(map(np.ascontiguousarray, values.T)):
        seen = ~np.isnan(column)
        readings, where = column[seen], phase[seen]
        sizes = np.maximum(np.bincount(where, minlength=count), 1) if whole else len(where) / count
        course = of_every_row if seen.all() else _slow_course(time[seen], period)
        fitted = np.zeros(count)
        for _ in range(4):
            left = readings - fitted[where]
            left -= course(left)
            limit = 5 * np.abs(left).mean()
            left = np.clip(left, -limit, limit)
            terms = fft.rfft(np.bincount(where, left, count) / sizes)
            terms[0], terms[harmonics + 1 :] = 0, 0
            fitted += fft.irfft(terms, count)
        # A variable that is nothing but the cycle, such as a timer, is kept as it is.
        if np.var(readings - fitted[where]) > 1e-3 * np.var(readings):
            profile[:, variable] = fitted
    return profile


def _slow_course(times: Floats, period: float) -> Callable[[Floats], Floats]:
    """Straight lines through the means of whole periods. Folded, a trend would be a sawtooth."""
    turn = (times // (period * np.ceil(_SHORTEST_PLATEAU / period))).astype(np.int64)
    sizes = np.bincount(turn)
    full = np.flatnonzero(sizes >= 0.9 * np.median(sizes[sizes > 0]))
    if len(full) < 2:
        return lambda readings: np.full(len(times), readings.mean())
    when = np.bincount(turn, times)[full] / sizes[full]
    at = np.clip(np.searchsorted(when, times) - 1, 0, len(when) - 2)
    along = (times - when[at]) / np.diff(when)[at]

    def course(readings: Floats) -> Floats:
        means = np.bincount(turn, readings)[full] / sizes[full]
        return np.asarray(means[at] + along * np.diff(means)[at])

    return course


def is_plateaus(cycle: Cycle) -> bool:
    """A few long plateaus, the same for every variable, are nearly all of the profile."""
    count = len(cycle.profile)
    shortest, reach = int(np.ceil(_SHORTEST_PLATEAU * count / cycle.period)), 1 + count // 100
    jumps = np.roll(cycle.profile, -reach, axis=0) - np.roll(cycle.profile, reach + 1, axis=0)
    sharp = (np.diff(cycle.profile, axis=0, prepend=cycle.profile[-1:]) ** 2).sum(axis=1)
    steepness = (jumps**2).sum(axis=1) + sharp
    edges: list[int] = []
    while len(edges) < _MOST_PLATEAUS and steepness.max() > 0:
        edges.append(int(steepness.argmax()))
        steepness[np.arange(edges[-1] - shortest, edges[-1] + shortest) % count] = 0
        stay = np.searchsorted(np.sort(edges), np.arange(count), side="right") % len(edges)
        levels = np.array([cycle.profile[stay == it].mean(axis=0) for it in range(len(edges))])
        if ((cycle.profile - levels[stay]) ** 2).sum() < 0.07 * (cycle.profile**2).sum():
            return True
    return False
