"""On/off tags that always switch together, as a command and its limit switches do.

They show what failed to happen. One cycle of a machine is too little for a regression, and enough
for this.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rootward.runtime.arrays import Bools, Floats, Ints

_MOST_TWINS = 8
# Twins switch closer together than this share of their usual stay, and than chance would bring.
_STAY_SHARE, _CHANCE = 0.2, 0.002


@dataclass(frozen=True, eq=False)
class Twins:
    twin: Ints
    """(tag, twin), the closest first; −1 after the last."""
    same: Bools
    """(tag, twin): both are on together, and not one on while the other is off."""
    slack: Ints
    """(tag,): the rows for which it may disagree with them."""

    @classmethod
    def of(cls, readings: Floats, switches: Bools) -> Self:
        twin = np.full((len(switches), _MOST_TWINS), -1)
        same, slack = np.zeros(twin.shape, dtype=bool), np.zeros(len(switches), dtype=np.int64)
        alike: dict[int, list[tuple[int, bool, Ints]]] = {}
        for tag in np.flatnonzero(switches).tolist():
            rows = np.flatnonzero(~np.isnan(readings[:, tag]))
            changes = np.diff(readings[rows, tag])
            if len(moments := rows[1:][changes != 0]) > 1:
                alike.setdefault(len(moments), []).append(
                    (tag, changes[changes != 0][0] > 0, moments)
                )
        for count, members in alike.items():
            tags, rises, times = (np.array(each) for each in zip(*members, strict=True))
            for tag, rose, moments in members:
                apart = np.abs(times - moments).max(axis=1)
                close = apart <= max(_STAY_SHARE * np.median(np.diff(moments)), 1)
                close &= ((2 * apart + 1) / len(readings)) ** count < _CHANCE
                order = np.argsort(apart, kind="stable")
                order = order[(close & (tags != tag))[order]][:_MOST_TWINS]
                twin[tag, : len(order)], same[tag, : len(order)] = tags[order], rises[order] == rose
                slack[tag] = apart[order].max(initial=0) + 2
        return cls(twin, same, slack)
