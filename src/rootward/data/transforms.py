"""Tags whose readings are not the quantity itself: totalisers, wrapped angles, skewed tags."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from rootward.data.interpolation import slopes
from rootward.data.record import Name, Record
from rootward.data.redundancy import row_blocks
from rootward.data.resolution import float_noise, resolution
from rootward.runtime.arrays import Floats, Ints, reduced

# A totaliser rises on at least this many rows, and starts again on at most this share of them.
_FEWEST_RISES, _MOST_RESETS = 30, 0.1
_FEWEST_BENDS = 15
# The steps of a trend with noise on its readings have a correlation near -1/2. A flow's have not.
_LEAST_CORRELATION = -0.3
# A step across the seam is no more than this many times a usual one.
_CROSSING = 3.0


@dataclass(frozen=True)
class Transform:
    variable: Name
    kind: Literal["totaliser", "angle", "log"]
    size: float
    """An angle's full turn; for a totaliser, 1 if it counts up and -1 if down; for a log, how far
    the median lies above `lowest`, so that the slope is 1 there."""
    middle: float = 0.0
    """An angle's mean direction."""
    lowest: float = 0.0
    """Where an angle's range begins, or a log's."""

    def applied(self, readings: Floats, bounds: Ints) -> Floats:
        if self.kind == "totaliser":
            added = np.r_[np.nan, slopes(readings, bounds)]
            return np.where(added * self.size < 0, np.nan, added)
        if self.kind == "log":
            return self.size * np.log(np.maximum((readings - self.lowest) / self.size, 1e-6))
        turned = (readings - self.middle + self.size / 2) % self.size - self.size / 2
        for piece in np.split(turned, bounds[1:-1]):
            known = ~np.isnan(piece)
            piece[known] = np.unwrap(piece[known], period=self.size)
        return turned + self.middle

    def undone(self, values: Floats) -> Floats:
        """As the instrument would read them. One increment does not tell a total."""
        if self.kind == "totaliser":
            return np.full(len(values), np.nan)
        if self.kind == "log":
            return self.lowest + self.size * np.exp(values / self.size)
        return (values - self.lowest) % self.size + self.lowest


def transformed(record: Record, transforms: Iterable[Transform]) -> Record:
    values = record.values
    for each in transforms:
        values = values.copy() if values is record.values else values
        column = record.names.index(each.variable)
        values[:, column] = each.applied(record.values[:, column], record.bounds)
    return replace(record, values=values)


def find_transforms(record: Record) -> tuple[Transform, ...]:
    """Those that the tag sheet names, and those that the readings of other tags show."""
    names, values, bounds = record.names, record.values, record.bounds
    told = {name for name, tag in record.tags.items() if tag.role}
    found = {
        column: _totaliser(names[column], values[:, column], bounds)
        or _angle(names[column], values[:, column], bounds)
        for column in _candidates(values).tolist()
        if names[column] not in told
    }
    for column in record.having("counter"):
        found[column] = Transform(
            names[column], "totaliser", _way(slopes(values[:, column], bounds))
        )
    for column in record.having("angle"):
        found[column] = _named_angle(names[column], values[:, column], record.units)
    return tuple(filter(None, (found[column] for column in sorted(found))))


def _way(steps: Floats) -> float:
    return 1.0 if np.count_nonzero(steps > 0) > np.count_nonzero(steps < 0) else -1.0


def _named_angle(name: Name, readings: Floats, units: Mapping[Name, str]) -> Transform | None:
    """In degrees, unless its unit or its range says radians."""
    if not len(seen := readings[~np.isnan(readings)]):
        return None
    unit = units.get(name, "").lower()
    radians = unit.startswith("rad") if unit else np.abs(seen).max() < 6.3
    turn = 2 * np.pi if radians else 360.0
    return _turning(name, seen, turn, -turn / 2 if seen.min() < 0 else 0.0)


def _turning(name: Name, seen: Floats, turn: float, lowest: float) -> Transform:
    mean = np.mean(np.exp(2j * np.pi * (seen - lowest) / turn))
    middle = lowest + turn * (np.angle(mean) / (2 * np.pi) % 1)
    return Transform(name, "angle", turn, float(middle), lowest)


def _candidates(values: Floats) -> Ints:
    """The columns that go mostly one way, or cross nearly their whole range in one step."""
    width = values.shape[1]
    lowest, highest, longest = np.full((3, width), np.nan)
    if len(values) <= _FEWEST_RISES:
        return np.arange(0)
    for rows in row_blocks(values):
        block = values[rows.start : rows.stop + 1]
        steps = np.abs(block[1:] - block[:-1])
        lowest, highest = (
            np.fmin(lowest, reduced(np.fmin, block)),
            np.fmax(highest, reduced(np.fmax, block)),
        )
        longest = np.fmax(longest, reduced(np.fmax, steps)) if len(steps) else longest
    some = np.arange(1, len(values), len(values) // 256 + 1)
    rises, falls = (
        np.count_nonzero(way * values[some] > way * values[some - 1], axis=0) for way in (1, -1)
    )
    one_way = np.minimum(rises, falls) < 0.25 * np.maximum(rises, falls)
    return np.flatnonzero(one_way | (longest > 0.9 * (highest - lowest)))


def _totaliser(name: Name, readings: Floats, bounds: Ints) -> Transform | None:
    steps = slopes(readings, bounds)
    way = _way(steps)
    steps, level = way * steps, way * readings
    rises, resets = steps[steps > 0], np.flatnonzero(steps < 0)
    if len(rises) < _FEWEST_RISES or len(resets) > _MOST_RESETS * len(rises):
        return None
    # A total starts again from nothing, or from as much as one row can add.
    if (level[resets + 1] > np.nanmin(level) + 2 * rises.max()).any():
        return None
    # A few straight lines are a counter, or what a historian drew between stored points.
    rounding = max(resolution(level, 2000).max(), float_noise(np.nanmax(np.abs(level))))
    bends = np.abs(np.diff(level[:: len(level) // 200 + 1], 2)) > 2.5 * rounding
    if np.count_nonzero(bends) < _FEWEST_BENDS:
        return None
    added = np.where(steps < 0, np.nan, steps)
    added -= np.nanmean(added)
    if np.nansum(added[1:] * added[:-1]) < _LEAST_CORRELATION * np.nansum(added**2):
        return None
    return Transform(name, "totaliser", way)


def _angle(name: Name, readings: Floats, bounds: Ints) -> Transform | None:
    """The two ends of an angle's range are one place, which it crosses as it does any other."""
    seen = readings[~np.isnan(readings)]
    levels = np.unique(seen)
    if len(levels) < 20:
        return None
    turn = float(np.ptp(levels) + (levels[3] - levels[0] + levels[-1] - levels[-4]) / 6)
    steps = np.abs(slopes(readings, bounds))
    ordinary, crossings = steps[(steps > 0) & (steps <= turn / 2)], turn - steps[steps > turn / 2]
    if not len(crossings) or len(ordinary) < 2 * len(crossings):
        return None
    usual = max(float(np.median(ordinary)), 1.01 * np.diff(levels).min())
    if usual > turn / 8 or np.median(crossings) > _CROSSING * usual:
        return None
    # Any other tag thins out towards its extremes, or piles up at a limit.
    for depth in (seen - levels[0], levels[-1] - seen):
        edge, inner = np.histogram(depth, [0, 2 * usual, 4 * usual])[0]
        if (
            edge < max(3, len(crossings) / 2, inner / 3)
            or np.mean(depth[depth < 2 * usual] == 0) > 0.7
        ):
            return None
    return _turning(name, seen, turn, float(levels[0]))
