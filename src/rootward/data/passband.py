"""The band that a filter has left, found from the cliff that it makes in the spectrum."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rootward.runtime.arrays import Bools, Floats, Ints

_SHORTEST, _LONGEST, _SEGMENTS = 24, 2048, 32
# In decibels. No process loses this much power in an octave, after an octave that was full.
_CLIFF = 30.0
# The same for half an octave, where a noise floor cuts the fall short.
_SHEER = 18.0
# One filtered variable among others needs plainer evidence, and a narrow band plainer still.
_LONE_CLIFF, _VOID = 65.0, 80.0
# The band ends where the spectrum starts to fall by more than this in an octave.
_KNEE, _LOW_KNEE, _LOW_GAP = 24.0, 6.0, 10.0
# The taper spreads a line or a level over so many bins to each side.
_LOBE = 4
_ROWS_A_CYCLE, _NYQUIST = 2.5, 0.5
# A high-pass filter alone must be shared, so this many variables show it.
_WITNESSES = 8


@dataclass(frozen=True, eq=False)
class Passband:
    """Frequencies are in cycles a row of the input."""

    filtered: Bools
    """(variable,)."""
    edges: Floats
    """(variable,): where each one's band ends."""
    shared: bool
    """Most variables went through one filter, and `edges` are all the same."""
    low: float = 0.0

    @property
    def high(self) -> float:
        return float(self.edges[self.filtered].max())

    @property
    def narrow(self) -> bool:
        """Too narrow to resolve a delay, which then shows only in the slope of the phase."""
        return self.shared and self.low >= self.high / 4

    @property
    def step(self) -> int:
        """One row in so many is enough."""
        return max(int(1 / (_ROWS_A_CYCLE * self.high)), 1) if self.shared else 1


def whole_to(edge: float) -> float:
    """A gentle low-pass filter starts to bite a little below its knee."""
    return edge if edge == _NYQUIST else 0.9 * edge


def spectrum(
    values: Floats, history: Ints, longest: int, most: int, *, tapered_mean: bool = False
) -> Floats | None:
    """(frequency, variable): the power in typical unbroken segments, if any are long enough.

    `history` is that of a Panel. White noise of unit variance has a power of one.
    """
    sample = history[:: len(history) // 4096 + 1]
    if not (sample >= _SHORTEST).any():
        return None
    # The typical row lies halfway through its run.
    run = min(2 * np.median(sample[sample >= 0]) + 1, sample.max() + 1, len(history) / 3)
    length = int(np.clip(run, _SHORTEST, longest)) // 8 * 8
    ends = np.flatnonzero(history >= length - 1)
    count = min(most, 2 * len(history) // length)
    segments = values[
        ends[np.linspace(0, len(ends) - 1, count, dtype=int), None] - np.arange(length)
    ]
    taper = np.kaiser(length, 12)
    # The plain mean holds some of every frequency, and would fill a void at zero.
    segments -= np.average(segments, 1, taper if tapered_mean else None, keepdims=True)
    power = np.abs(np.fft.rfft(segments * taper[:, None], axis=1)) ** 2 / (taper @ taper)
    # A spike or a seam fills the band in its own segment.
    top = power[:, -2:].sum(axis=1)
    calm = top <= 10 * np.median(top, axis=0)
    return np.asarray((power * calm[:, None]).sum(axis=0) / calm.sum(axis=0) + 1e-30)


def find_passband(values: Floats, history: Ints, eligible: Bools) -> Passband | None:
    """None unless a filter has emptied an end of the spectrum."""
    return _low_passed(values, history, eligible) or _high_passed(values, history, eligible)


def _high_passed(values: Floats, history: Ints, eligible: Bools) -> Passband | None:
    """Where most variables have a cliff in the two octaves below a full one."""
    some = np.flatnonzero(eligible)[:: eligible.sum() // (_WITNESSES + 1) + 1]
    power = spectrum(values[:, some], history, _LONGEST, _SEGMENTS, tapered_mean=True)
    if power is None or not len(some) or len(power) < 4 * _LOBE:
        return None
    level = 10 * np.log10(power)
    below = np.maximum.accumulate(level)
    bins = np.unique(np.geomspace(2 * _LOBE, 0.8 * len(level), 24).astype(int))
    full = np.array([np.sort(level[at : 2 * at], axis=0)[at // 8] for at in bins])
    cliff = 2 * (full - below[bins // 4] > _CLIFF).sum(axis=1) > len(some)
    if not cliff.any():
        return None
    rising = np.arange(_LOBE, bins[cliff][-1] + 1)
    tilted = _over_a_tenth(level)[rising].mean(axis=1) - _KNEE / 2 * np.log2(rising)
    # Far down, the floor that the filter leaves is flat, and would pass for a band.
    tilted[level[rising].mean(axis=1) < full[cliff].mean(axis=1).max() - _SHEER] = -np.inf
    low = rising[tilted.argmax()] / (2 * (len(level) - 1))
    return Passband(eligible, np.full(len(eligible), _NYQUIST), True, float(low))


def _low_passed(values: Floats, history: Ints, eligible: Bools) -> Passband | None:
    glance = spectrum(values, history, 128, 3)
    if glance is None or not (eligible & (100 * glance[-2:].mean(0) < glance.mean(0))).any():
        return None
    power = spectrum(values, history, _LONGEST, _SEGMENTS)
    assert power is not None
    level = 10 * np.log10(power)
    wide, sheer, narrow = _cliffs(level)
    filtered = eligible & ((wide > _CLIFF) | (sheer > _SHEER) | narrow)
    if 2 * filtered.sum() > eligible.sum():
        typical = level[:, filtered].mean(axis=1, keepdims=True)
        high = _knees(typical)[0]
        edges = np.full(len(filtered), high)
        return Passband(eligible, edges, True, _low_edge(typical[:, 0], high))
    filtered = eligible & ((wide > _LONE_CLIFF) | (narrow & (wide > _CLIFF)))
    return Passband(filtered, _knees(level), False) if filtered.any() else None


def _cliffs(level: Floats) -> tuple[Floats, Floats, Bools]:
    """The worst fall from a full octave, in one more and in half; and a void past a thin band."""
    last = len(level) - 1
    # A running median drops what is left of hum.
    width = min(2 * _LOBE + 1, last // 16) | 1
    padded = np.pad(level, ((width // 2,) * 2, (0, 0)), mode="reflect")
    smooth = np.sort(sliding_window_view(padded, width, axis=0))[..., width // 2]
    above = np.maximum.accumulate(smooth[::-1])[::-1]
    bins = np.unique(np.geomspace(_LOBE + 2, 0.9 * last, 40).astype(int))

    def left_beyond(factor: float) -> Floats:
        # On this scale a digital filter's slope is even, and a gentle one has no cliff at the end.
        further = np.arctan(factor * np.tan(np.pi / 2 * bins / last)) * last * 2 / np.pi
        return np.asarray(above[np.minimum(further, 0.95 * last).round().astype(int)])

    full = np.full((len(bins), level.shape[1]), -np.inf)
    for place, at in enumerate(bins):
        if at >= 4 * _LOBE:
            full[place] = np.sort(level[at // 2 : at + 1], axis=0)[at // 8]
    full = np.minimum(full, above[bins])
    steep = (above[bins] - left_beyond(2)).max(axis=0) > _KNEE
    # In short trials the whole band may lie within the spread of the level.
    void = above[_LOBE + 2 if last > 16 * _LOBE else 0] - above[int(0.75 * last)] > _VOID
    return (full - left_beyond(2)).max(axis=0), (full - left_beyond(1.5)).max(axis=0), steep & void


def _knees(level: Floats) -> Floats:
    """(variable,): the frequency at which the steep fall begins."""
    bins = np.arange(_LOBE, len(level))
    smooth = _over_a_tenth(level)[bins]
    # Far down, the floor of rounding errors is flat, and would pass for a band.
    alive = smooth > np.maximum.accumulate(smooth[::-1])[::-1][int(0.9 * len(bins))] + _SHEER / 2
    tilted = np.where(alive, smooth + _KNEE * np.log2(bins)[:, None], -np.inf)
    return np.asarray(bins[tilted.argmax(axis=0)] / (2 * (len(level) - 1)))


def _low_edge(level: Floats, high: float) -> float:
    """Where a high-pass filter's gap ends, if the segments are long enough to show one."""
    length = 2 * (len(level) - 1)
    bins = np.arange(1, max(int(0.9 * high * length), 2))
    tilted = level[bins] - _LOW_KNEE * np.log2(bins + _LOBE)
    # The rise to a strong rhythm is no filter's: below a wide gap's edge there must be a void.
    knee = bins[tilted.argmax()]
    if level[knee] - np.median(level[: knee // 2 + 1]) < _CLIFF:
        knee = bins[tilted[: len(bins) // 8 + 1].argmax()]
    return float(knee / length) if level[knee] - level[: knee + 1].min() > _LOW_GAP else 0.0


def _over_a_tenth(level: Floats) -> Floats:
    """The mean over frequencies within a twentieth of each, or less at the top."""
    bins = np.arange(len(level))
    # A FIR filter's fall is as narrow high up as low down, and a wide mean would bring it forward.
    reach = np.minimum(bins, len(level) // 4) // 20
    first, last = bins - reach, np.minimum(bins + reach + 1, len(level))
    sums = np.vstack([np.zeros(level.shape[1]), level.cumsum(axis=0)])
    return np.asarray((sums[last] - sums[first]) / (last - first)[:, None])
