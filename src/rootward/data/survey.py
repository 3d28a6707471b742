"""Everything that is wrong with the variables of a record, found in a few passes over it."""

from dataclasses import dataclass
from functools import reduce
from typing import Literal

import numpy as np

from rootward.data.interpolation import Interpolation, find_interpolation, is_counter
from rootward.data.record import Record
from rootward.data.redundancy import FEWEST_READINGS, Copy, Dependence, Standardised, row_blocks
from rootward.data.repeats import Repeats, find_repeats
from rootward.data.resolution import float_noise
from rootward.runtime.arrays import Bools, Floats, Ints

Defect = Literal["empty", "nearly empty", "constant", "counter"]

_WILD = 1e10


@dataclass(frozen=True, kw_only=True, eq=False)
class Tags:
    """What each variable shows by itself. Keys are positions in the record."""

    defects: dict[int, Defect]
    codes: dict[int, Bools]
    """The rows that hold an error code, such as 1e30, in place of a reading."""
    repeats: dict[int, Repeats]
    interpolations: dict[int, Interpolation]
    compressed: frozenset[int]
    """The interpolated tags of a record that was compressed as a whole. Their points are kept."""
    gaps: Ints
    """Rows without a reading, the drawn-in points that become gaps included."""
    lowest: Floats
    highest: Floats

    @property
    def usable(self) -> Ints:
        return np.array([each for each in range(len(self.gaps)) if each not in self.defects], int)

    @property
    def blanked(self) -> dict[int, Interpolation]:
        return {key: it for key, it in self.interpolations.items() if key not in self.compressed}


@dataclass(frozen=True, kw_only=True, eq=False)
class Relations:
    """What the variables show together. Columns are positions in the record."""

    standardised: Standardised
    kept: Ints
    """An identifiable set of variables, in the internal order."""
    copies: list[Copy]
    dependences: list[Dependence]
    delayed_copies: list[Copy]


def survey_tags(record: Record) -> Tags:
    """Look at each variable alone, in time proportional to the size of the record."""
    values, bounds = record.values, record.bounds
    lowest, highest, gaps, tied, straight = _scan(values)
    defects: dict[int, Defect] = {}
    codes, repeats, interpolations = {}, {}, {}
    flat = highest - lowest <= float_noise(np.maximum(-lowest, highest)) / 2
    for column in _dwarfed(values, highest - lowest):
        if (wild := _error_codes(values[:, column])).any():
            codes[column] = wild
            real = values[~wild, column]
            lowest[column], highest[column] = np.nanmin(real), np.nanmax(real)
            gaps[column] += np.count_nonzero(wild)
            straight[column] = True
    for column in range(values.shape[1]):
        if len(values) - gaps[column] < min(FEWEST_READINGS, max(len(values), 1)):
            defects[column] = "empty" if gaps[column] == len(values) else "nearly empty"
        elif flat[column]:
            defects[column] = "constant"
        elif tied[column] or straight[column]:
            readings = np.where(codes.get(column, False), np.nan, values[:, column])
            if straight[column] and is_counter(readings, bounds):
                defects[column] = "counter"
                continue
            if straight[column] and (lines := find_interpolation(readings, bounds)):
                interpolations[column] = lines
            if tied[column] and (found := find_repeats(readings, bounds)):
                repeats[column] = found

    compressed = _compressed(interpolations, values.shape[1] - len(defects))
    for column in interpolations.keys() - compressed:
        gaps[column] += np.count_nonzero(interpolations[column].drawn)
        if len(values) - gaps[column] < FEWEST_READINGS:
            defects[column] = "nearly empty"
    return Tags(
        defects=defects,
        codes=codes,
        repeats=repeats,
        interpolations=interpolations,
        compressed=compressed,
        gaps=gaps,
        lowest=lowest,
        highest=highest,
    )


def survey_relations(record: Record, tags: Tags) -> Relations:
    """Look at the usable variables together, in time that grows with their number squared."""
    standardised, key = _standardise(record, tags)
    usable, blanked = tags.usable, tags.blanked
    # Of two copies the first is kept, unless it is an interpolated version of the second.
    last = [column in blanked for column in usable]
    copies = standardised.copies(usable[np.argsort(last, kind="stable")])
    kept = np.setdiff1d(usable, [copy.column for copy in copies])
    kept = kept[np.argsort(key[kept], kind="stable")]
    dependences = standardised.dependences(kept)
    kept = kept[~np.isin(kept, [each.column for each in dependences])]
    return Relations(
        standardised=standardised,
        kept=kept,
        copies=copies,
        dependences=dependences,
        delayed_copies=standardised.delayed_copies(kept),
    )


def _scan(values: Floats) -> tuple[Floats, Floats, Ints, Bools, Bools]:
    """Each column's least and greatest value and gaps; whether it has ties, and points in line."""
    width = values.shape[1]
    lowest, highest = np.full(width, np.nan), np.full(width, np.nan)
    gaps, ties, in_line = np.zeros((3, width), dtype=np.int64)
    for rows in row_blocks(values):
        block = values[rows.start : rows.stop + 2]
        lowest = np.fmin(lowest, _reduce(np.fmin, block))
        highest = np.fmax(highest, _reduce(np.fmax, block))
        gaps += _count(np.isnan(values[rows]))
        slope = block[1:] - block[:-1]
        level = slope == 0
        ties += _count(level)
        bend = slope[1:] - slope[:-1]
        straight = np.abs(bend, out=bend) <= float_noise(np.maximum(-lowest, highest))
        in_line += _count(straight & ~level[1:])
    return lowest, highest, gaps, ties > 0, in_line > 2


def _reduce(operation: np.ufunc, block: Floats) -> Floats:
    """Reduce over rows. Halving first gives NumPy long loops, where a row is only a short one."""
    while len(block) > 32:
        half = (len(block) + 1) // 2
        block = operation(block[:half], block[-half:])
    reduced: Floats = operation.reduce(block, axis=0)
    return reduced


def _count(marks: Bools) -> Ints | int:
    return marks.sum(axis=0, dtype=np.int32) if marks.any() else 0


def _dwarfed(values: Floats, reach: Floats) -> list[int]:
    """The columns whose range dwarfs a typical step, and so may hold error codes."""
    rows = np.arange(1, len(values), len(values) // 64 + 1)
    steps = np.abs(values[rows] - values[rows - 1])
    least = np.where(steps > 0, steps, np.inf).min(axis=0, initial=np.inf)
    return np.flatnonzero((reach / _WILD > least) | np.isinf(least)).tolist()


def _error_codes(readings: Floats) -> Bools:
    """Up to three values so far beyond all others that those would round to nothing beside them."""
    levels = np.unique(readings[~np.isnan(readings)])
    if len(levels) < FEWEST_READINGS:
        return np.zeros(len(readings), dtype=bool)
    middle = levels[len(levels) // 2]
    furthest = np.sort(np.abs(levels - middle))[-4:]
    bound = furthest[:-1][furthest[1:] / _WILD > furthest[:-1]].min(initial=np.inf)
    return np.asarray(np.abs(readings - middle) > bound)


def _compressed(interpolations: dict[int, Interpolation], usable: int) -> frozenset[int]:
    """The tags with corners at uneven rows, where so many have them that it is how all was stored.

    Compression keeps every line within a tolerance of the readings that it replaces, and gaps in
    its place would leave few rows complete.
    """
    uneven = [column for column, lines in interpolations.items() if not lines.period]
    if len(uneven) < max(4, usable / 4):
        return frozenset()
    touched = reduce(np.logical_or, (interpolations[column].drawn for column in uneven))
    return frozenset(uneven if touched.mean() > 0.5 else ())


def _standardise(record: Record, tags: Tags) -> tuple[Standardised, Floats]:
    """The one copy of the data, and a key to sort columns by that ignores units and sign."""
    readings = record.values
    unusable = list(tags.defects)
    # Bringing the range to 1 first keeps the squares clear of overflow and of a large offset.
    middle, reach = tags.lowest / 2 + tags.highest / 2, tags.highest / 2 - tags.lowest / 2
    middle[unusable], reach[unusable] = 0.0, 1.0
    gaps = tags.gaps.copy()
    gaps[unusable] = 0
    count = len(readings) - gaps
    blanks = [*tags.codes.items(), *((column, it.drawn) for column, it in tags.blanked.items())]
    # A projection on fixed noise ties only for copies, where a moment ties for like on/off tags.
    probe = np.random.default_rng(0).random(len(readings)) - 0.5
    values = np.empty(readings.shape)
    mean, square, key = np.zeros((3, readings.shape[1]))
    for rows in row_blocks(values):
        block = np.subtract(readings[rows], middle, out=values[rows])
        for column, marks in blanks:
            block[marks[rows], column] = np.nan
        block *= 1 / reach
        block[:, unusable] = 0.0
        mean += np.ones(len(block)) @ _filled(block, gaps) / count
    for rows in row_blocks(values):
        values[rows] -= mean
        block = _filled(values[rows], gaps)
        square += np.einsum("ij,ij->j", block, block) / count
        key += probe[rows] @ block
    spread = np.sqrt(square, out=np.ones_like(square), where=square > 0)
    values *= 1 / spread
    standardised = Standardised(
        values, readings, middle + mean * reach, spread * reach, gaps, record.bounds
    )
    return standardised, np.abs(key) / spread


def _filled(block: Floats, gaps: Ints) -> Floats:
    return np.where(np.isnan(block), 0.0, block) if gaps.any() else block
