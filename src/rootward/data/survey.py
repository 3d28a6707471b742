"""Everything that is wrong with the variables of a record, found in a few passes over it."""

from collections.abc import Container
from dataclasses import dataclass
from functools import reduce
from typing import Literal

import numpy as np

from rootward.data.interpolation import Interpolation, find_interpolation, is_counter
from rootward.data.record import Record
from rootward.data.redundancy import FEWEST_READINGS, Copy, Dependence, Standardised, row_blocks
from rootward.data.repeats import Repeats, find_repeats
from rootward.data.resolution import float_noise
from rootward.data.stretches import trial_bounds
from rootward.runtime.arrays import Bools, Floats, Ints, reduced

Defect = Literal["empty", "nearly empty", "constant", "counter", "mode"]

# A channel is dead in a trial where it has this share of its usual variance, among so many trials.
_DEAD, _FEWEST_TRIALS = 1e-3, 8


@dataclass(frozen=True, kw_only=True, eq=False)
class Tags:
    """What each variable shows by itself. Keys are positions in the record."""

    defects: dict[int, Defect]
    frozen: dict[int, Bools]
    """The rows on which a sensor was frozen or dead, while the process went on. They are gaps."""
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

    def blanks(self) -> list[tuple[int, Bools]]:
        """The rows of each column that hold a number and are gaps all the same."""
        return [*self.frozen.items(), *((column, it.drawn) for column, it in self.blanked.items())]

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
    repeats, interpolations = {}, {}
    flat = highest - lowest <= float_noise(np.maximum(-lowest, highest)) / 2
    for column in range(values.shape[1]):
        if len(values) - gaps[column] < min(FEWEST_READINGS, max(len(values), 1)):
            defects[column] = "empty" if gaps[column] == len(values) else "nearly empty"
        elif flat[column]:
            defects[column] = "constant"
        elif tied[column] or straight[column]:
            readings = values[:, column].copy()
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
    frozen = _frozen(
        record, {key: it for key, it in repeats.items() if key not in defects}, defects
    )
    for column, rows in frozen.items():
        drawn = (
            interpolations[column].drawn if column in interpolations.keys() - compressed else False
        )
        gaps[column] += np.count_nonzero(rows & ~np.isnan(values[:, column]) & ~np.asarray(drawn))
    return Tags(
        defects=defects,
        frozen=frozen,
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
        lowest = np.fmin(lowest, reduced(np.fmin, block))
        highest = np.fmax(highest, reduced(np.fmax, block))
        gaps += _count(np.isnan(values[rows]))
        slope = block[1:] - block[:-1]
        level = slope == 0
        ties += _count(level)
        bend = slope[1:] - slope[:-1]
        straight = np.abs(bend, out=bend) <= float_noise(np.maximum(-lowest, highest))
        in_line += _count(straight & ~level[1:])
    return lowest, highest, gaps, ties > 0, in_line > 2


def _count(marks: Bools) -> Ints | int:
    return marks.sum(axis=0, dtype=np.int32) if marks.any() else 0


def _frozen(
    record: Record, repeats: dict[int, Repeats], defects: Container[int]
) -> dict[int, Bools]:
    """Flat stretches inside a tag's range, and dead trials. At an extreme, a tag is truly at rest.

    The least affected tags come first, for as long as half of the rows stay whole.
    """
    values, found = record.values, _dead_trials(record)
    for column, each in repeats.items():
        if each.frozen:
            low, high = np.nanquantile(values[~each.stale, column], [0.01, 0.99])
        for first, last in each.frozen:
            if low < values[first, column] < high:
                found.setdefault(column, np.zeros(len(values), dtype=bool))[first : last + 1] = True
    kept, lost = {}, np.zeros(len(values), dtype=bool)
    for column in sorted(found, key=lambda it: np.count_nonzero(found[it])):
        if column not in defects and np.mean(lost | found[column]) <= 0.5:
            kept[column], lost = found[column], lost | found[column]
    return kept


def _dead_trials(record: Record) -> dict[int, Bools]:
    trials = trial_bounds(record)
    if len(trials) <= _FEWEST_TRIALS or np.diff(trials).min() < 2 * FEWEST_READINGS:
        return {}
    rows = trials[:-1, None] + np.linspace(0, np.diff(trials) - 1, 2 * FEWEST_READINGS, dtype=int).T
    some = record.values[rows]
    with np.errstate(over="ignore", invalid="ignore"):
        reach = np.fmax.reduce(some, axis=1) - np.fmin.reduce(some, axis=1)
    dead = reach < np.sqrt(_DEAD) * np.quantile(np.nan_to_num(reach), 0.75, axis=0)
    found = {}
    for column in np.flatnonzero(dead.any(axis=0)).tolist():
        readings = record.values[:, column]
        # An on/off tag or a set point may well stay put for a trial.
        if np.mean(readings[1:] == readings[:-1]) < dead[:, column].mean() + 0.2:
            found[column] = dead[:, column].repeat(np.diff(trials))
    return found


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
    blanks = tags.blanks()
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
