"""How strongly each tag's surprises in an event say that its own equation broke.

A fault in tag j adds f_t d to the errors e_t, whose precision is Λ. Its size on a row, in standard
deviations, is z_t = d' Λ e_t / sqrt(d' Λ d), and no other direction gives a larger one. There are
three kinds of direction d:

    shared   Λ⁻¹ 1_j          the fault reaches other tags within the row, as j's noise does
    alone    1_j              it reaches them only on later rows
    sensor   (I − Σ_l A_l) 1_j    the reading is offset, and the process has not moved
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy.special import fdtrc

from rootward.faults.residuals import WINDOW, Residuals, window_sums
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.switching.conjugate import Conjugate
from rootward.switching.search import DenseFit

Kind = Literal["shared", "alone", "sensor"]
KINDS: tuple[Kind, ...] = ("shared", "alone", "sensor")

FALSE_ALARMS = 0.002
"""The nominal chance that a record in which nothing changed has any tag called broken."""
# Squared surprises must at least double: plants drift, and a long record proves any small change.
_LEAST_RATIO = 2.0
# In the test no reading counts for more than five standard deviations, unless it is vast.
_CAP, _VAST = 25.0, 400.0
_SHORTEST_SPELL = 8
# The model itself says what level to expect, which is worth this many readings of it.
_TRUST = 30


@dataclass(frozen=True, eq=False)
class Evidence:
    """Arrays are by target."""

    nats: Floats
    """The log likelihood ratio of a fault against none."""
    ratio: Floats
    """The mean squared surprise of a row, over the baseline's."""
    broken: Bools
    """The change is beyond chance."""
    kind: Ints
    """The likeliest of KINDS."""
    gradual: Bools
    """It shows better in sums of rows than in single rows."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """The errors of one model in the baseline and in the event."""

    normal: Residuals
    event: Residuals
    precision: Floats
    """(mode, target, target)."""
    directions: Floats
    """(kind, mode, target, faulty tag): each d, scaled so that d' Λ d = 1."""
    sensor_gain: Floats
    """(mode, target): the z that a unit offset of the reading gives."""
    optimism: Floats
    """(mode,): the share of a baseline row's surprise that Λ hides, by being fitted to that row."""
    depth: int
    """The longest lag."""

    @classmethod
    def of(cls, model: DenseFit, normal: Residuals, event: Residuals) -> Self:
        precision, design = model.regression.noise_precision, model.design
        n_modes, size, _ = precision.shape
        lagged = model.regression.coefs[:, :, :-1].reshape(n_modes, size, len(design.lags), -1)
        alone = np.broadcast_to(np.eye(size), precision.shape)
        raw = np.array([np.linalg.inv(precision), alone, alone - lagged.sum(axis=2)[:, :, :size]])
        lengths = np.sqrt(np.maximum((raw * (precision @ raw)).sum(axis=2), 1e-300))
        directions, optimism = raw / lengths[:, :, None], _optimism(model.regression)
        return cls(normal, event, precision, directions, lengths[-1], optimism, design.lags[-1])

    def sizes(self, rows: Residuals, kind: int) -> Floats:
        """(row, target): z for a fault of this kind in each tag."""
        return rows.by_mode(rows.errors, self.precision @ self.directions[kind])

    def fault(self, rows: Residuals, kind: int, tag: int) -> Floats:
        """(row, target): the part of the errors that lies along one fault's direction."""
        direction = self.directions[kind][:, :, [tag]]
        size = rows.by_mode(rows.errors, self.precision @ direction)
        return np.asarray(size * direction[rows.mode, :, 0])

    def without(self, kind: int, tag: int) -> Self:
        """What is left once one fault has been allowed for."""
        normal, event = (
            replace(rows, errors=rows.errors - self.fault(rows, kind, tag))
            for rows in (self.normal, self.event)
        )
        if KINDS[kind] == "sensor":
            # An offset takes this direction only once it has reached every lag.
            jump, read = self._jumps[0][tag], event.read.copy()
            read[jump : jump + self.depth] = False
            event = replace(event, read=read)
        return replace(self, normal=normal, event=event)

    def surprises(self, kind: int) -> Floats:
        """(row, target): z in the event, over its spread in the baseline. NaN where unread."""
        normal, event = (self._standardised(rows, kind, 1) for rows in (self.normal, self.event))
        return np.asarray(event / np.sqrt(_level(normal**2)))

    def weigh(self) -> Evidence:
        trials = [(kind, span) for kind in range(len(KINDS)) for span in (1, WINDOW)][:-1]
        chance = FALSE_ALARMS / (len(trials) * self.precision.shape[1])
        found = []
        for kind, span in trials:
            normal, event = (
                self._standardised(rows, kind, span) ** 2 for rows in (self.normal, self.event)
            )
            level, count = _level(normal), (~np.isnan(event)).sum(axis=0)
            ratio = np.nansum(event, axis=0) / np.maximum(count, 1) / level
            excess = np.maximum(ratio, 1.0)
            shortest = _SHORTEST_SPELL if span == 1 else 1
            broken = _beyond_chance(normal / level, event / level, shortest, chance)
            possible = self._jumps[1] if KINDS[kind] == "sensor" else True
            nats = count * (excess - 1 - np.log(excess)) / 2
            found.append((nats * possible, ratio, broken & possible))
        nats, ratio, broken = (np.array(each) for each in zip(*found, strict=True))
        best, tags = nats.argmax(axis=0), np.arange(nats.shape[1])
        kinds, spans = np.array(trials)[best].T
        return Evidence(
            nats[best, tags],
            ratio[2 * kinds, tags],
            np.asarray(broken.any(axis=0)),
            kinds,
            spans > 1,
        )

    def _standardised(self, rows: Residuals, kind: int, span: int) -> Floats:
        """z summed over each `span` rows, over the spread that it has if nothing is wrong.

        Far from the baseline the prediction itself is in doubt, so a surprise there says less.
        """
        total, count = np.where(rows.read, self.sizes(rows, kind), 0.0), rows.read.astype(float)
        if rows is self.normal and KINDS[kind] != "shared":
            total /= 1 - self.optimism[rows.mode, None]
        leverage = rows.leverage
        if span > 1:
            total, count, leverage = window_sums(total), window_sums(count), rows.window_leverage
        # A tag that is seldom read is learnt from few rows. Its unread rows were estimated with
        # the whole baseline's help, so leaving a part out takes less from it than from others.
        doubt = leverage[:, None] * count / span**2
        variance = 1 + doubt / np.maximum(self.normal.read.mean(axis=0), 1e-3)
        if rows is self.normal:
            variance = (1 + doubt) ** 2 / variance
        return np.asarray(total / np.sqrt(np.where(count > 0, count * variance, np.nan)))

    @cached_property
    def _jumps(self) -> tuple[Ints, Bools]:
        """For each target, the row on which an offset is likeliest to have begun, and whether the
        reading did jump there, by about as much as the implied offset rose.

        Without this, any lasting error could pass for an offset in some other tag's sensor.
        """
        event, tags = self.event, np.arange(self.precision.shape[1])
        offsets = self.sizes(event, KINDS.index("sensor")) / self.sensor_gain[event.mode]
        sums = np.cumsum(np.pad(offsets, ((WINDOW + 1, WINDOW), (0, 0))), axis=0)
        means = (sums[WINDOW:] - sums[:-WINDOW]) / WINDOW
        before, after = means[: len(offsets)], means[WINDOW : WINDOW + len(offsets)]
        rows = (event.errors * event.read * (after - before)).argmax(axis=0)
        jump, before, after = (each[rows, tags] for each in (event.errors, before, after))
        held = np.array([np.median(offsets[at:, tag][: 4 * WINDOW]) for tag, at in enumerate(rows)])
        misses = np.abs([1.5 * before, after - jump, held - after]).max(axis=0)
        return rows, misses < np.abs(after) / 2


def _optimism(fit: Conjugate) -> Floats:
    """(mode,): the mean e' S⁻¹ e, as leaving a row out of a scatter S divides S⁻¹ e by 1 less that.

    A row enters its own mode's scatter, and again through the shape that the modes share.
    """
    own = ((fit.noise_root @ fit.scatter) * fit.noise_root).sum(axis=(1, 2)) / (fit.counts + 1)
    shared = fit.prior.strength / (fit.counts.sum() + fit.scatter.shape[1])
    return np.asarray(np.minimum(own * (1 + shared), 0.5))


def _level(squares: Floats) -> Floats:
    """(target,): the baseline's mean squared surprise, but no less than the model expects.

    The largest hundredth are trimmed, or a few set-point moves would hide any fault in their tag.
    """
    squares = np.minimum(squares, np.maximum(np.quantile(np.nan_to_num(squares), 0.99, 0), _CAP))
    count = np.maximum((~np.isnan(squares)).sum(axis=0), 1)
    return np.asarray(np.maximum(np.nansum(squares, axis=0) / count, 1.0))


def _beyond_chance(normal: Floats, event: Floats, shortest: int, chance: float) -> Bools:
    """F tests of the event's squared surprises: over all of it, and over ever shorter spells.

    Surprises that are heavy-tailed or come in bursts in the baseline count as fewer readings.
    """
    known = ~np.isnan(normal)
    excess = np.where(known, np.minimum(normal, _CAP), 0.0)
    readings = np.maximum(known.sum(axis=0), 1)
    excess -= known * excess.sum(axis=0) / readings
    bursts = window_sums(excess, 4 * shortest) ** 2
    clumping = np.maximum(bursts.sum(axis=0) / (2 * readings), 1.0)

    largest = np.maximum(_VAST, 4 * np.nan_to_num(normal).max(axis=0))
    broken = np.nan_to_num(event).max(axis=0) > largest
    sums, counts = (
        np.cumsum(np.pad(each, ((1, 0), (0, 0))), axis=0)
        for each in (np.nan_to_num(np.minimum(event, _CAP)), ~np.isnan(event))
    )
    length, tags = len(event), np.arange(event.shape[1])
    while True:
        total, count = sums[length:] - sums[:-length], counts[length:] - counts[:-length]
        worst = (total - count).argmax(axis=0)
        count = np.maximum(count[worst, tags], 1)
        ratio = total[worst, tags] / count
        p = fdtrc(count / clumping, _TRUST + readings / clumping, ratio)
        broken |= (ratio > _LEAST_RATIO) & (p * (len(event) / length) ** 1.5 < chance)
        if (length := length // 2) < shortest:
            return np.asarray(broken)


def onset(surprises: Floats, *, gradual: bool) -> int:
    """The row at which one tag's first clear run of surprises begins, by Page's CUSUM."""
    z = np.nan_to_num(surprises)
    if gradual:
        means = window_sums(z) / WINDOW
        shift = np.copysign(np.sqrt(np.mean(means**2)), means[np.abs(means).argmax()])
        steps = shift * (z - shift / 2)
    else:
        ratio = max(float(np.mean(z**2)), _LEAST_RATIO)
        steps = ((1 - 1 / ratio) * z**2 - np.log(ratio)) / 2
    total = np.r_[0.0, np.cumsum(np.where(np.isnan(surprises), 0.0, steps))]
    rise = total - np.minimum.accumulate(total)
    clear = int(np.argmax(rise >= min(max(10.0, 0.02 * rise.max()), rise.max())))
    return min(int(np.flatnonzero(rise[: clear + 1] == 0)[-1]), len(z) - 1)
