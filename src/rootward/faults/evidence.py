"""The one test: from some row on, one equation of one tag has an extra term.

The term is a shift, a changed gain or more noise. Page's CUSUM of the tag's surprises u,

    S[t] = max(0, S[t − 1] + (g(u[t]) − allowance) / unit),      g(u) = u, −u or u²,

is the log likelihood ratio at the likeliest onset (Willsky and Jones, 1976). Real errors drift and
come in bursts, so the allowance and the unit are taken from held-out rows of the baseline.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rootward.faults.equations import LEVEL
from rootward.faults.track import FORMS, GAIN, HABIT, Track
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.compiled import kernel

UP, DOWN, NOISE = range(3)
# Surprises are taken to have Student's tails, so a vast one counts only by its logarithm.
_DOF, _NEVER = 30.0, 1e9
# The least allowances: for a shift in standard deviations, and for noise in variances.
_SHIFT, _SPREAD = 0.5, 2.5
# A push comes and goes, so drift does not pass for a changed gain, and less need be allowed.
_GAIN_SHARE = 0.5
# What is allowed for, as multiples of the drift and of the unrest of the held-out errors.
_DRIFT, _UNREST = 3.0, 1.5
# A baseline of so many rows leaves a level in doubt by a standard deviation.
_SHORT, _FEW_ERRORS = 200, 20.0
# Where some tags drift, the rest may start to: nats a row for each unit of drift beyond chance.
_CONTAGION, _CHANCE_DRIFT = 5.0, 0.05
_NOISE_UNIT, _BLOCKS, _LONGEST_BLOCK = 2.3, 8, 200
# The chance that healthy rows pass the limit, were the baseline long. A short one raises the limit.
_CHANCE, _ROWS_TO_DOUBLE, _MOST_CAUTION = 0.05, 750, 4.0


class Runs(NamedTuple):
    """Each array is (form, kind, tag)."""

    sums: Floats
    """S, and `began` the row on which it was last 0."""
    began: Ints
    nats: Floats
    """The highest S, and `stop` the row after it."""
    stop: Ints
    alarm: Ints
    """The row on which S first passed the limit, or −1, and `onset` where that run began."""
    onset: Ints
    total: Floats
    """Σ S, and `squares` Σ S²."""
    squares: Floats

    @classmethod
    def blank(cls, size: int) -> Self:
        sums, nats, total, squares = np.zeros((4, FORMS, 3, size))
        began, stop, alarm, onset = np.full((4, FORMS, 3, size), -1)
        return cls(sums, began, nats, stop, alarm, onset, total, squares)


@dataclass(frozen=True, kw_only=True, eq=False)
class Calibration:
    allowance: Floats
    """(form, kind, tag)."""
    unit: Floats
    """With it, S passes s on about exp(−s) of normal rows."""
    rows: int
    """How many it rests on."""

    def __post_init__(self) -> None:
        """A monitor that was saved with no test of gains goes on without one."""
        for name in ("allowance", "unit"):
            if len(saved := getattr(self, name)) == GAIN:
                whole = np.concatenate([saved, np.full_like(saved[:1], _NEVER)])
                object.__setattr__(self, name, whole)

    @classmethod
    def of(cls, held_out: Track, drift: float | None) -> Self:
        """`drift` is the mean over the tags.

        It is None where the baseline lies all around the rows to be judged, and has so seen all
        the drift that there is.
        """
        foresight = 1.0 if drift is None else _DRIFT
        size, rows = held_out.surprise.shape[2], int(np.count_nonzero(~held_out.idle))
        allowance, unit = np.empty((2, FORMS, 3, size))
        for form in range(FORMS):
            allowance[form], unit[form] = _allowed(
                held_out.surprise[:, form], rows, foresight, form
            )
        # The errors of a level last so long that their squares would only repeat the shifts.
        # Those of a gain would repeat the forecast's.
        allowance[[LEVEL, GAIN], NOISE] = _NEVER
        normal = cls(allowance=allowance, unit=unit, rows=rows)
        runs = normal.runs(held_out, np.inf)
        # Were its tail exponential, the mean of S² would be twice the unit times the mean of S.
        unit = unit * np.maximum(runs.squares / np.maximum(2 * runs.total, 1e-9), 1)
        allowance = allowance + _CONTAGION * max((drift or 0) - _CHANCE_DRIFT, 0) * unit
        return replace(normal, allowance=allowance, unit=unit)

    def limit(self, rows: int) -> float:
        """The nats that the highest of all the sums may reach by chance within so many rows."""
        caution = min(1 + _ROWS_TO_DOUBLE / max(self.rows, 1), _MOST_CAUTION)
        # Nor can a baseline vouch for a stretch that is longer than itself.
        caution *= np.sqrt(np.clip(rows / max(self.rows, 1), 1, _MOST_CAUTION**2))
        return float(caution * np.log(self.unit.size * max(rows, 1) / _CHANCE))

    def runs(self, track: Track, limit: float) -> Runs:
        runs = Runs.blank(self.unit.shape[2])
        self.follow(track, runs, limit=limit)
        return runs

    def follow(
        self,
        track: Track,
        runs: Runs,
        *,
        limit: float = np.inf,
        keep: float = 1.0,
        ceiling: float = np.inf,
    ) -> Floats:
        """(row,): the highest sum; NaN on an idle row. It carries on from `runs`, and updates them.

        To let an alarm end with its fault, each row keeps a share of the sums, up to a ceiling.
        """
        tests, highest = (self.allowance, self.unit), np.where(idle := track.idle, np.nan, 0.0)
        _follow(track.surprise, track.doubt, idle, *tests, runs, limit, keep, ceiling, highest)
        return highest


def normal_scores(z: Floats) -> Floats:
    """Wallace's approximation to the normal deviate that has the same tail as Student's t."""
    return np.asarray(np.sign(z) * np.sqrt((_DOF - 0.5) * np.log1p(z**2 / _DOF)))


def _allowed(
    z: NDArray[np.float32], rows: int, foresight: float, form: int
) -> tuple[Floats, Floats]:
    """(kind, tag): allowances for these held-out surprises, and the units were they normal."""
    block = int(np.clip(rows // _BLOCKS, 1, _LONGEST_BLOCK))
    starts = np.arange(max(len(z) // block, 1)) * block
    count = np.add.reduceat(~np.isnan(z), starts, dtype=np.int64)
    u = normal_scores(np.nan_to_num(z).astype(float))
    sums, squares = (np.add.reduceat(each, starts) for each in (u, u**2))
    total = np.maximum(count.sum(axis=0), 1)
    drift = (sums**2 / np.maximum(count, 1) - (count > 0)).sum(axis=0).clip(0) / total
    unrest = np.quantile(squares / np.maximum(count, block / 4), 0.9, axis=0)
    alike = np.clip((u[1:] * u[:-1]).sum(axis=0) / (squares.sum(axis=0) + 1e-9), 0, 0.999)
    memory = (1 + alike) / (1 - alike)
    # Errors that last are few errors, and tell little of how large others may be.
    caution = 1 + (_FEW_ERRORS * memory / total) ** 2 if form != HABIT else 1.0
    least = max(_SHIFT, np.sqrt(_SHORT / max(rows, _SHORT))) * (_GAIN_SHARE if form == GAIN else 1)
    shift = caution * np.sqrt(least**2 + foresight**2 * drift)
    # A shift that is allowed must not come back as noise.
    noise = caution**2 * np.maximum(_SPREAD, _UNREST * unrest) + 2 * (shift**2 - least**2)
    units = memory / (2 * least), _NOISE_UNIT * (1 + alike**2) / (1 - alike**2)
    return np.array([shift, shift, noise]), np.array([units[0], *units])


@kernel
def _follow(
    surprise: NDArray[np.float32],
    doubt: NDArray[np.float32],
    idle: Bools,
    allowance: Floats,
    unit: Floats,
    runs: Runs,
    limit: float,
    keep: float,
    ceiling: float,
    highest: Floats,
) -> None:
    sums, began, nats, stop, alarm, onset, total, squares = runs
    for t in range(len(idle)):
        if idle[t]:
            continue
        for form in range(FORMS):
            for tag in range(surprise.shape[2]):
                z = surprise[t, form, tag]
                # What the prediction's own doubt covers is no evidence.
                size = 0.0 if np.isnan(z) else max(abs(z) - doubt[t, form, tag], 0.0)
                square = (_DOF - 0.5) * np.log1p(size**2 / _DOF) if size > 0 else 0.0
                u = np.sqrt(square) if z > 0 else -np.sqrt(square)
                for kind in range(3):
                    at, value = (form, kind, tag), keep * sums[form, kind, tag]
                    if not np.isnan(z):
                        term = u if kind == UP else -u if kind == DOWN else square
                        value += (term - allowance[at]) / unit[at]
                    if value <= 0:
                        sums[at] = 0.0
                        continue
                    if sums[at] == 0:
                        began[at] = t
                    sums[at], highest[t] = min(value, ceiling), max(highest[t], value)
                    if not np.isnan(z):
                        total[at] += value
                        squares[at] += value**2
                    if value > nats[at]:
                        nats[at], stop[at] = value, t + 1
                    if value > limit and alarm[at] < 0:
                        alarm[at], onset[at] = t, began[at]
