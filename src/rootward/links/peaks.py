"""Sharp spectral lines that several variables share, such as the daily cycle."""

import numpy as np
from scipy import fft

from rootward.data.panel import Panel
from rootward.runtime.arrays import Floats

# A line has this many times the usual power of the frequencies around it.
_SHARP, _AROUND, _MOST_LINES = 12.0, 8, 6
# Faster cycles than one in this many rows are left to the model.
_LEAST_PERIOD = 8


def shared_peaks(panel: Panel) -> Floats:
    """The frequencies, in cycles a row, at which two variables or more have a line."""
    length, size = panel.values.shape
    count = length // _LEAST_PERIOD
    # Trials laid end to end keep no phase, and would show their own length as a line.
    if count < 4 * _AROUND or np.diff(panel.bounds).max() < length / 4:
        return np.empty(0)
    spectra = np.empty((size, count), dtype=complex)
    for variable, column in enumerate(panel.values.T):
        readings = np.nan_to_num(np.clip(column, -4, 4))
        # Less the line between its ends, a wandering variable leaks little into other frequencies.
        readings -= np.linspace(readings[:5].mean(), readings[-5:].mean(), length)
        spectra[variable] = fft.rfft(readings)[:count]
    power = np.abs(spectra) ** 2
    sides = np.lib.stride_tricks.sliding_window_view(power, _AROUND, axis=1).mean(axis=2)
    bins = np.arange(3, count - _AROUND - 2)
    # The louder side is the background, so that a steep spectrum is not taken for a line.
    below = np.where(
        bins >= _AROUND + 2, sides[:, np.maximum(bins - _AROUND - 1, 0)], power[:, bins - 2]
    )
    ratio = power[:, bins] / (np.maximum(below, sides[:, bins + 2]) + 1e-300)
    shared = np.sort(ratio, axis=0)[-2]

    found: list[float] = []
    while len(found) < _MOST_LINES and shared.max() > _SHARP:
        at = int(shared.argmax())
        # Between the bins: Jacobsen's estimate for each variable, weighted by its clarity.
        lower, peak, upper = spectra[:, bins[at] - 1 : bins[at] + 2].T
        offsets = np.clip(((lower - upper) / (2 * peak - lower - upper + 1e-300)).real, -1, 1)
        found.append((bins[at] + np.average(offsets, weights=ratio[:, at] ** 2)) / length)
        shared[max(at - 2, 0) : at + 3] = 0
    return np.array(found)
