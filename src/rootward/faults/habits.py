"""What each tag does by itself in normal operation. None is set aside: any may be the cause."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.ndimage import median_filter

from rootward.data.record import Record
from rootward.data.redundancy import FEWEST_READINGS
from rootward.data.repeats import find_repeats
from rootward.data.resolution import float_noise, least_step
from rootward.data.transforms import find_transforms
from rootward.faults.twins import Twins
from rootward.runtime.arrays import Bools, Floats, Ints

Role = Literal[
    "reading", "held", "on/off", "flag", "set point", "counter", "angle", "constant", "unread"
]
"""A flag is an on/off tag that seldom switches, and a counter is any tag that goes only one way."""

# A tag that changes less often can be given no equation of its own.
_FEWEST_CHANGES = 10
# A counter goes one way on all but this share of its changes, which are its resets.
_RESETS = 0.02
DIRTY = 0.05
"""A share of spikes at which some are bound to pass for real, if only earlier rows are seen."""
_WINDOW, _GROSS, _COMMON, _LASTING = 9, 6.0, 0.02, 0.1
_LIVELY, _WILDEST = 0.75, 1e9
# A constant that went through single precision has not moved.
_SINGLE = 2.0**-23


@dataclass(frozen=True, kw_only=True, eq=False)
class Habits:
    """Arrays are by tag, in the order of the record."""

    roles: tuple[Role, ...]
    centre: Floats
    scale: Floats
    turn: Floats
    """An angle's full turn; 0 for other tags."""
    step: Floats
    """The resolution of the readings, in units of `scale`."""
    stay: Ints
    """The most readings in a row that were the same."""
    pace: Floats
    """The usual change from row to row of a tag that seldom repeats itself; else 0."""
    twins: Twins

    @classmethod
    def of(cls, record: Record) -> Self:
        size = len(record.names)
        roles: list[Role] = []
        (centre, turn, step, pace), scale = np.zeros((4, size)), np.ones(size)
        stay = np.zeros(size, dtype=np.int64)
        transforms = {each.variable: each for each in find_transforms(record)}
        for tag, name in enumerate(record.names):
            readings, transform = record.values[:, tag].copy(), transforms.get(name)
            seen = readings[~np.isnan(readings)]
            roles.append(_role(readings, seen, record.bounds))
            if roles[tag] == "unread":
                continue
            stays = np.diff(np.flatnonzero(np.r_[True, seen[1:] != seen[:-1], True]))
            stay[tag] = stays.max()
            if roles[tag] == "constant":
                centre[tag] = seen[0]
                continue
            if transform and transform.kind == "angle":
                roles[tag], turn[tag] = "angle", transform.size
                seen = transform.middle + _wrapped(seen - transform.middle, transform.size)
            elif transform or roles[tag] == "counter":
                roles[tag], seen = "counter", np.diff(seen)
            elif roles[tag] == "reading" and np.ptp(sound := seen[~_stand_out(seen)]):
                seen = sound
            centre[tag], scale[tag] = _level_and_spread(seen)
            step[tag] = least_step(np.diff(seen))[0] / scale[tag]
            if roles[tag] == "reading" and np.mean(stays == 1) > _LIVELY:
                changes = np.abs(np.diff(seen))
                pace[tag] = np.median(changes[changes > 0]) / scale[tag]
            if roles[tag] == "counter" and not transform:
                # A ramp may stop, or double its pace, and still be only a ramp.
                scale[tag] = np.hypot(scale[tag], centre[tag])
                step[tag] = np.sqrt(12)
        twins = Twins.of(record.values, np.isin(roles, ["on/off", "flag"]))
        return cls(
            roles=tuple(roles),
            centre=centre,
            scale=scale,
            turn=turn,
            step=step,
            stay=stay,
            pace=pace,
            twins=twins,
        )

    def having(self, *roles: Role) -> Bools:
        return np.array([role in roles for role in self.roles])

    @property
    def unmodelled(self) -> Bools:
        """The tags that change too seldom to be given equations."""
        return self.having("constant", "flag", "set point", "unread")

    def standardised(self, readings: Floats, before: Floats | None = None) -> Floats:
        """(row, tag): what the equations see. `before` is the row before, where there is one.

        A counter gives its increments, and a constant its distance from where it stood.
        """
        values = readings - self.centre
        for tag, role in enumerate(self.roles):
            if role == "counter":
                first = np.nan if before is None else before[tag]
                values[:, tag] = np.diff(readings[:, tag], prepend=first) - self.centre[tag]
            elif role == "angle":
                values[:, tag] = _wrapped(values[:, tag], self.turn[tag])
            elif role == "constant":
                values[np.abs(values[:, tag]) <= _SINGLE * abs(self.centre[tag]), tag] = 0.0
            elif role == "unread":
                values[:, tag] = np.nan
        values /= self.scale
        return np.ascontiguousarray(values.clip(-_WILDEST, _WILDEST, out=values))


def gross_spikes(values: Floats, measured: Bools) -> Bools:
    """(row, tag): readings of the measured tags that lie far from those on both sides."""
    spikes = np.zeros(values.shape, dtype=bool)
    for tag in np.flatnonzero(measured):
        rows = np.flatnonzero(~np.isnan(values[:, tag]))
        spikes[rows, tag] = _stand_out(values[rows, tag])
    return spikes


def _stand_out(readings: Floats) -> Bools:
    """Spikes close together hide one another, so where they are many the rest are tried again."""
    changes = np.abs(np.diff(readings))
    usual = np.median(changes[changes > 0]) if changes.any() else np.inf
    miss = readings - median_filter(readings, _WINDOW, mode="mirror")
    found = np.abs(miss) > _GROSS * usual
    lasting = found[1:] & found[:-1] & (miss[1:] * miss[:-1] > 0)
    if found.mean() > _COMMON and lasting.sum() > (found.mean() + _LASTING) * found.sum():
        # Chance would seldom put one after another. They are a pump's short runs, or the like.
        return np.zeros(len(found), dtype=bool)
    if found.mean() > DIRTY:
        rest = readings[~found]
        found[~found] = np.abs(rest - median_filter(rest, _WINDOW, mode="mirror")) > _GROSS * usual
    return np.asarray(found)


def _role(readings: Floats, seen: Floats, bounds: Ints) -> Role:
    if len(seen) < FEWEST_READINGS:
        return "unread"
    if np.ptp(seen) <= float_noise(np.abs(seen).max()):
        return "constant"
    changes = np.diff(seen)
    changes = changes[changes != 0]
    if np.all((seen == seen.min()) | (seen == seen.max())):
        return "on/off" if len(changes) >= _FEWEST_CHANGES else "flag"
    against = min(np.count_nonzero(changes > 0), np.count_nonzero(changes < 0))
    ticks = np.allclose(changes, changes[0], rtol=1e-3, atol=0) and len(changes) > 2
    if ticks or (len(changes) >= _FEWEST_CHANGES and against <= _RESETS * len(changes)):
        return "counter"
    repeats = find_repeats(readings, bounds)
    habit = repeats.habit if repeats else None
    if len(changes) < _FEWEST_CHANGES or (habit == "set point" and len(changes) < len(seen) / 25):
        return "set point"
    return "held" if habit else "reading"


def _wrapped(angles: Floats, turn: float) -> Floats:
    return (angles + turn / 2) % turn - turn / 2


def _level_and_spread(seen: Floats) -> tuple[float, float]:
    """The mean and standard deviation, with wild readings drawn in first."""
    low, high = np.quantile(seen, [0.02, 0.98])
    if low < high:
        seen = seen.clip(2 * low - high, 2 * high - low)
    reach = float(np.ptp(seen)) or abs(seen[0]) or 1.0
    return float(seen.mean()), reach * float(np.std((seen - seen[0]) / reach)) or reach
