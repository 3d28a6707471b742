"""Points that a historian drew in on a straight line between the readings that it stored.

Such a tag is straight to within its rounding, and bends only at single rows. A smooth or
oversampled tag bends a little everywhere; a quantised one, a step or a spike bends at two or more
rows running.
"""

from dataclasses import dataclass

import numpy as np

from rootward.data.repeats import common_period
from rootward.data.resolution import float_noise, least_step, resolution
from rootward.runtime.arrays import Bools, Floats, Ints

# A corner bends this many times more than rounding could.
_SHARP = 4
_SHORTEST_BRIDGE = 6
# A lone line is believed where chance would give it in fewer than this share of records.
_CHANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Interpolation:
    drawn: Bools
    period: int = 0
    """Rows from one stored reading to the next, where that is fixed."""


def is_counter(readings: Floats, bounds: Ints) -> bool:
    """Whether a tag is one sloping straight line in every stretch."""
    slope = slopes(readings, bounds)
    slope = slope[~np.isnan(slope)]
    noise = float_noise(np.nanmax(np.abs(readings)))
    return len(slope) > 2 and bool(np.ptp(slope) <= noise < abs(slope[0]) / 1000)


def find_interpolation(readings: Floats, bounds: Ints) -> Interpolation | None:
    """The drawn-in points of one tag, which may have gaps; None if it has none."""
    slope = slopes(readings, bounds)
    # turn[t] is the change of slope at row t: NaN beside a gap or the end of a stretch.
    turn = np.r_[np.nan, np.diff(slope), np.nan]
    bend = np.abs(turn)
    noise = float(float_noise(np.nanmax(np.abs(readings))))
    exact = bend <= noise
    exact[:-1] &= np.abs(slope) > noise
    if np.count_nonzero(exact) < 3:
        return None
    rounding = noise + 2.5 * float(np.quantile(resolution(readings, 16384), 0.9))
    for tolerance in (noise, rounding):
        if evenly := _stored_evenly(slope, bend, tolerance):
            return evenly

    step, share = least_step(slope)
    if share > 0.08:
        rounding = max(rounding, 2.5 * step)
    ends = np.flatnonzero(~(bend <= rounding))
    sharp = bend > _SHARP * rounding
    lines = _straight(slope, ends, rounding)
    if not _full_of_corners(turn, sharp, bend <= rounding, exact):
        # Lines may still bridge outages, but each must then be beyond chance by itself.
        by_chance = np.log(_CHANCE / len(bend)) / np.log(1 - len(ends) / (len(bend) + 1))
        lines &= np.diff(ends) > max(by_chance, _SHORTEST_BRIDGE)
        sharp_ends = sharp[ends[:-1]].astype(int) + sharp[ends[1:]]
        lines &= sharp_ends * np.diff(ends) > 2 * _SHORTEST_BRIDGE
        lines &= np.add.reduceat(exact, ends[:-1], dtype=int) >= 0.1 * np.diff(ends)
    return Interpolation(_inside(ends, lines)) if lines.any() else None


def _stored_evenly(slope: Floats, bend: Floats, tolerance: float) -> Interpolation | None:
    straight = bend <= tolerance
    enough = 0.45 * np.count_nonzero(~np.isnan(bend))
    if np.count_nonzero(straight) < enough:
        return None
    ends = np.flatnonzero(~straight)
    inner = ~np.isnan(bend[ends])
    if period := common_period(np.diff(ends)[inner[1:] & inner[:-1]]):
        # A level line between two equal readings was drawn too; a long one is a frozen sensor.
        lines = _straight(slope, ends, tolerance) | (np.diff(ends) <= 3 * period)
        drawn = _inside(ends, lines, period)
        # A line cut short by a gap or the end of a stretch does not end on a stored reading.
        cut = lines & (np.diff(ends) % period > 0)
        drawn[ends[~inner & (np.r_[cut, False] | np.r_[False, cut])]] = True
        return Interpolation(drawn, period)
    return None


def _full_of_corners(turn: Floats, sharp: Bools, straight: Bools, exact: Bools) -> bool:
    """Whether many sharp bends lie between two straight pieces, some of them exactly straight."""
    first = np.flatnonzero(sharp[1:-2] & straight[:-3]) + 1
    # A reading stored between two rows bends the line at both, and in the same direction.
    after = first + 1 + (~straight[first + 1] & (turn[first] * turn[first + 1] > 0))
    corners = np.count_nonzero(straight[after])
    clean = np.count_nonzero(exact[first - 1] & exact[after])
    return bool(clean >= max(3, 0.05 * corners) and corners >= 0.1 * np.count_nonzero(sharp))


def slopes(readings: Floats, bounds: Ints) -> Floats:
    """The change from each row to the next: NaN at a gap, and from one stretch into another."""
    slope = np.diff(readings)
    slope[bounds[(bounds > 0) & (bounds < len(readings))] - 1] = np.nan
    return slope


def _straight(slope: Floats, ends: Ints, tolerance: float) -> Bools:
    """For each piece from one of `ends` to the next: it slopes, and does not curve slowly."""
    least, most = np.minimum.reduceat(slope, ends[:-1]), np.maximum.reduceat(slope, ends[:-1])
    sloping = np.abs(np.add.reduceat(slope, ends[:-1])) > 2 * tolerance
    lines: Bools = (np.diff(ends) > 1) & (most - least <= tolerance) & sloping
    return lines


def _inside(ends: Ints, lines: Bools, period: int = 0) -> Bools:
    """The rows within the pieces marked in `lines`, but for stored ones that lie in line."""
    lengths = np.diff(ends)
    along = np.arange(ends[-1]) - np.repeat(ends[:-1], lengths)
    if period:
        along = np.where(np.repeat(lengths % period == 0, lengths), along % period, along)
    return np.append(np.repeat(lines, lengths) & (along > 0), False)
