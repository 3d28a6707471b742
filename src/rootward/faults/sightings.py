"""What happened in an event that is no fault. The notes' variables are tags."""

from collections.abc import Iterator

import numpy as np

from rootward.faults.blame import Blame
from rootward.faults.stoppages import standstills
from rootward.faults.track import ROUNDED
from rootward.runtime.arrays import Bools
from rootward.runtime.notes import Note, note

_SOME, _SHORTEST_VISIT = 0.1, 10


def sightings(blame: Blame) -> Iterator[Note]:
    """A `row` among the numbers counts from the event's first."""
    event, habits, equations = blame.event, blame.baseline.habits, blame.baseline.equations
    if len(stops := standstills(event)):
        yield note("seen: shutdown", row=int(stops[0, 0]), rows=int(np.diff(stops).sum()))
    modes = blame.track.mode[max(blame.first - 1, 0) :]
    if np.count_nonzero(np.bincount(modes) >= _SHORTEST_VISIT) > 1:
        yield note("seen: modes")
    innocent = ~blame.breaks.broken if blame.causes else np.ones(len(habits.roles), dtype=bool)
    changed = np.ptp(blame.track.values[max(blame.first - 1, 0) :], axis=0) > 0
    resting = (event.values <= equations.limits[0]).all(axis=0) & ~changed
    rounded = (event.cells == ROUNDED).mean(axis=0) > _SOME
    measured = habits.having("reading", "held", "angle")
    kinds: dict[str, Bools] = {
        "move": (habits.unmodelled & changed) | (habits.having("set point") & blame.moved),
        "counter": habits.having("counter"),
        "off": resting & habits.having("reading", "held", "on/off"),
        "rounding": rounded,
        "drift": measured & blame.moved & ~rounded & (equations.wanders | (not blame.causes)),
    }
    for kind, tags in kinds.items():
        if (tags & innocent).any():
            yield note(f"seen: {kind}", np.flatnonzero(tags & innocent).tolist())
