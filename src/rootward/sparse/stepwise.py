"""Which run of each group's columns a regression needs, by Goodnight's sweep operator."""

import numpy as np

from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.compiled import inner, kernel

_MOST_MOVES = 40


def choose(
    moments: Floats, bounds: Ints, entry: Floats, each: Floats, whole: Bools
) -> tuple[Bools, Floats]:
    """Make the best change to one group for as long as that lowers ln(squared errors) + prices.

    The target is the last column of `moments`, and the columns before `bounds[0]` are always in.
    Group g is columns bounds[g]:bounds[g + 1]. It pays `entry`, and `each` for every column of its
    run; a `whole` group is in or out as one. Returns the columns that are in, and what each
    group's best run takes off ln(squared errors), given the others.
    """
    inside, gains = np.zeros(len(moments), dtype=np.int64), np.zeros(len(entry))
    room = np.empty((2, *(np.diff(bounds).max(initial=0) + 1,) * 2))
    _choose(moments.copy(), bounds, entry, each, whole.astype(np.int64), inside, gains, room)
    return inside[:-1] > 0, gains


@inner
def _sweep(table: Floats, size: int, at: int, sign: float) -> None:
    """Bring a column into the regression, or with a `sign` of -1 take it out."""
    inverse = 1 / table[at, at]
    for i in range(size):
        if i != at:
            factor = table[i, at] * inverse
            for j in range(size):
                table[i, j] -= factor * table[at, j]
            table[i, at] = sign * factor
    for j in range(size):
        table[at, j] = table[j, at]
    table[at, at] = -inverse


@kernel
def _choose(
    table: Floats,
    bounds: Ints,
    entry: Floats,
    each: Floats,
    whole: Ints,
    inside: Ints,
    gains: Floats,
    room: Floats,
) -> None:
    size, without, trial = len(table), room[0], room[1]
    for at in range(bounds[0]):
        _sweep(table, size, at, 1.0)
        inside[at] = 1
    for _ in range(_MOST_MOVES):
        best, move, begin, end = 1e-9, -1, 0, 0
        for group in range(len(entry)):
            first, count = bounds[group], bounds[group + 1] - bounds[group]
            for i in range(count + 1):
                for j in range(count + 1):
                    without[i, j] = table[
                        first + i if i < count else -1, first + j if j < count else -1
                    ]
            held = 0
            for i in range(count):
                if inside[first + i]:
                    _sweep(without, count + 1, i, -1.0)
                    held += 1
            now = np.log(without[count, count] / table[-1, -1]) - each[group] * held
            now -= entry[group] * (held > 0)
            net, low, high = -np.inf, 0, 0
            for a in range(1 if whole[group] else count):
                for i in range(count + 1):
                    for j in range(count + 1):
                        trial[i, j] = without[i, j]
                for b in range(a, count):
                    _sweep(trial, count + 1, b, 1.0)
                    gain = np.log(without[count, count] / trial[count, count])
                    paid = gain - entry[group] - each[group] * (b - a + 1)
                    if paid > net and (b == count - 1 or not whole[group]):
                        net, low, high, gains[group] = paid, a, b + 1, gain
            if net <= 0:
                net, low, high = 0.0, 0, 0
            if net - now > best:
                best, move, begin, end = net - now, group, first + low, first + high
        if move < 0:
            break
        for at in range(bounds[move], bounds[move + 1]):
            if (begin <= at < end) != (inside[at] > 0):
                _sweep(table, size, at, -1.0 if inside[at] else 1.0)
                inside[at] = 1 - inside[at]
