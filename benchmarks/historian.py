"""A record that looks like a historian's export, and that no model here describes.

Tags follow one another through many lags. Their noise is coloured, heavy-tailed and comes in
spells. Operators move them to ever new levels, so no mode comes back, and they drift. Some are on
or off, some are compressed, and all are rounded, with spikes and gaps. One loop cycles, and the
first tag is upset for the last tenth of the rows.
"""

import numpy as np
import pandas as pd
from physical import slow
from scipy.signal import lfilter

UNIT = 12
"""Tags are driven only by others among so many."""


def export(rows: int, tags: int, seed: int = 7, *, compressed: bool = True) -> pd.DataFrame:
    rng, times = np.random.default_rng(seed), np.arange(rows)
    values = np.empty((tags, rows))
    for tag in range(tags):
        if not (place := tag % UNIT):
            spells, load = np.exp(0.6 * slow(rng, rows, 0.99)), _moves(rng, rows)
        drive = spells * lfilter([1, 0.6], [1, -0.4], rng.standard_t(4, rows)) / 2
        drive += rng.normal() * load + slow(rng, rows, 0.999)
        for source in tag - 1 - rng.integers(place, size=2) if place else ():
            drive += rng.uniform(-2, 2) * np.roll(values[source], rng.integers(1, 15))
        if place == 2:
            drive += 6 * np.sign(np.sin(np.cumsum(0.2 + 0.02 * rng.normal(size=rows))))
        memory = rng.uniform(0.5, 0.97)
        level = lfilter([1 - memory], [1, -memory], drive)
        values[tag] = level / level.std() + 4 * (tag == 0) * (times >= 0.9 * rows)
    for tag, level in enumerate(values):
        level += rng.uniform(0, 0.05) * rng.normal(size=rows)
        if tag % UNIT == 7:
            level[:] = level > 0
            continue
        if compressed and tag % UNIT in (5, 10):
            stored = np.flatnonzero(rng.random(rows) < 0.15)
            level[:] = np.interp(times, stored, level[stored])
        level[rng.random(rows) < 0.002] += 8
        level[np.convolve(rng.random(rows) < 0.001, np.ones(8), "same") > 0] = np.nan
        level[:] = (level + rng.uniform(0, 50)).round(3) * 10.0 ** rng.integers(-1, 3)
    index = pd.date_range("2026-01-01", periods=rows, freq="min", name="time")
    return pd.DataFrame(values.T, index, [f"x{tag}" for tag in range(tags)])


def _moves(rng: np.random.Generator, rows: int) -> np.ndarray:
    stay = np.cumsum(rng.random(rows) < 1 / 400)
    return 2 * rng.normal(size=stay[-1] + 1)[stay]
