"""The sparsest parameters that have a spectrum: each must pay a penalty out of the deviance."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.structure.parameters import Kind
from rootward.structure.whittle import Point
from rootward.switching.emission import inverse_root

# Parameters are of the order of one. This precision keeps what the data leave open from drifting.
_RIDGE = 0.05
_LEAST_NOISE, _POLES = 1e-4, (-0.5, 0.9995)
_SETTLED, _LONGEST_MEMORY = 0.5, 1.01
_SHORTLIST = 60
# While the strictness is below this share of the penalty, hidden causes are not shrunk at all.
_CAUSES_FIRST = 0.15
_FIRST_PRECISION, _STRICTNESS = 3.0, (0.03, 0.7)


@dataclass(frozen=True, eq=False)
class Structure:
    point: Point
    active: Bools
    penalty: Floats
    """(parameter,): 0 for one that is always there, infinite for one that may not be."""

    @property
    def values(self) -> Floats:
        return self.point.values

    @property
    def cost(self) -> float:
        return self.point.deviance + float(self.penalty[self.active].sum())

    @cached_property
    def chosen(self) -> Ints:
        return np.flatnonzero(self.active)

    @cached_property
    def information(self) -> Floats:
        return self.point.information(self.chosen)

    @cached_property
    def covariance(self) -> Floats:
        return inverse(self.information + _RIDGE * np.eye(len(self.chosen)))


def inverse(matrix: Floats) -> Floats:
    """Of a positive definite matrix, whatever the units of its rows."""
    scale = matrix.diagonal() ** -0.5
    scaled = matrix * scale * scale[:, None]
    scaled.flat[:: len(scale) + 1] += 1e-10
    root = inverse_root(scaled) * scale
    return root.T @ root


def _bounded(point: Point, values: Floats, penalty: Floats) -> Point:
    layout = point.spectrum.layout
    variances = layout.variances
    values[variances] = np.maximum(values[variances], _LEAST_NOISE * (penalty[variances] == 0))
    # A memory above one has the same spectrum as its inverse, and would run backwards in time.
    links, own = layout.part(values, Kind.LINK), np.arange(layout.size)
    links[1, own, own] -= np.maximum(links[:, own, own].sum(axis=0) - _LONGEST_MEMORY, 0)
    poles = layout.part(values, Kind.POLE)
    poles[:] = np.clip(poles, *_POLES)
    return Point(point.spectrum, values)


def _step(now: Structure, ridge: Floats, damping: float) -> tuple[Point, float]:
    """One of Levenberg and Marquardt's steps on the deviance plus Σ ridge θ²; the next damping."""
    point, chosen = now.point, now.chosen
    values, layout = point.values[chosen], point.spectrum.layout
    slope = point.score(chosen) - ridge * values
    lowest = layout.variances[chosen] & (values <= _LEAST_NOISE) & (slope < 0)
    highest = (layout.kind[chosen] == Kind.POLE) & (values >= _POLES[1]) & (slope > 0)
    diagonal = now.information.diagonal()
    held = ridge + _RIDGE + 1e9 * diagonal * (lowest | highest)
    before = point.deviance + ridge @ values**2
    for _ in range(6):
        matrix = now.information + np.diag(held + (damping + 1e-10) * diagonal)
        step = cho_solve(cho_factor(matrix, check_finite=False), slope, check_finite=False)
        if step @ slope < _SETTLED / 10:
            break
        moved = point.values.copy()
        moved[chosen] += step
        trial = _bounded(point, moved, now.penalty)
        if trial.deviance + ridge @ trial.values[chosen] ** 2 < before:
            return trial, damping / 8
        damping = max(10 * damping, 1e-3)
    return point, damping / 8


def fitted(now: Structure, steps: int = 12) -> Structure:
    """The maximum of the likelihood over the active parameters."""
    damping = 0.0
    for _ in range(steps):
        point, damping = _step(now, np.zeros(len(now.chosen)), damping)
        if point is now.point:
            break
        gain, now = now.point.deviance - point.deviance, Structure(point, now.active, now.penalty)
        if gain < _SETTLED:
            break
    return now


def thinned(now: Structure, steps: int) -> Structure:
    """Shrink by relevance determination, ever more strictly, and drop what has shrunk away.

    From a generous start this avoids most of the traps that single moves fall into. At a fixed
    point of MacKay's update, a parameter is gone if its squared t-ratio is below `strictness`.
    """
    precision, damping = np.where(now.penalty > 0, _FIRST_PRECISION, 0.0), 1e-2
    for share in np.geomspace(*_STRICTNESS, steps):
        chosen = now.chosen
        point, damping = _step(now, precision[chosen], damping)
        variance = inverse(now.information + np.diag(precision[chosen] + _RIDGE)).diagonal()
        determined = np.maximum(1 - precision[chosen] * variance, 1e-9)
        strictness, values = share * now.penalty[chosen], point.values[chosen]
        if share < _CAUSES_FIRST:
            strictness[now.point.spectrum.layout.loadings[chosen]] = 1e-3
        precision[chosen] = np.minimum(
            strictness * determined / (values**2 + 1e-12), 10 * precision[chosen] + (strictness > 0)
        )
        active = now.active.copy()
        active[chosen[precision[chosen] > 30 * now.information.diagonal() + 30]] = False
        if (point.values[~active] != 0).any():
            without = Point(point.spectrum, point.values * active)
            point, active = (without, active) if without.deviance < np.inf else (point, now.active)
        now = Structure(point, active, now.penalty)
    return now


def polished(now: Structure, rounds: int = 8) -> Structure:
    """Add and drop parameters by their score and Wald tests, for as long as the cost falls."""
    now = fitted(now)
    for _ in range(rounds):
        if not (path := list(_moves(now))):
            break
        # The quadratic model holds for a while, so each length of the path is put to the test.
        ends = np.unique(np.geomspace(1, len(path), 6).round().astype(int)) - 1
        trials = (
            Structure(_bounded(now.point, path[at][1], now.penalty), path[at][0], now.penalty)
            for at in ends
        )
        trial = min(trials, key=lambda it: it.cost)
        if trial.cost == np.inf or (trial := fitted(trial, 6)).cost > now.cost - _SETTLED:
            break
        now = trial
    return now


def efficient_scores(now: Structure, which: Ints) -> tuple[Floats, Floats, Floats]:
    """Of inactive parameters: the score and information that the active ones leave.

    Last come their regressions on the active ones.
    """
    shared = now.point.information(which, now.chosen)
    through = shared @ now.covariance
    score = now.point.score(which) - through @ now.point.score(now.chosen)
    left = now.point.own_information(which) - np.vecdot(through, shared)
    return score, np.maximum(left, 0) + _RIDGE, through


def _moves(now: Structure) -> Iterator[tuple[Bools, Floats]]:
    """The best moves in turn, on the quadratic model of the deviance, by the sweep operator."""
    point, layout = now.point, now.point.spectrum.layout
    absent = np.flatnonzero(~now.active & (now.penalty < np.inf))
    plain = point.score(absent) ** 2 / (point.own_information(absent) + _RIDGE)
    absent = absent[np.argsort(-plain / now.penalty[absent])[: 8 * _SHORTLIST]]
    score, left, through = efficient_scores(now, absent)
    best = np.argsort(now.penalty[absent] - score**2 / left)[:_SHORTLIST]
    absent, score, through = absent[best], score[best], through[best]
    which = np.r_[now.chosen, absent]
    inside = np.arange(len(which)) < len(now.chosen)
    rest = point.information(absent) + _RIDGE * np.eye(len(absent))
    rest -= through @ (now.information + _RIDGE * np.eye(len(now.chosen))) @ through.T
    # Inside the model, `state` is the estimate and the table its negated covariance.
    table = np.block([[-now.covariance, through.T], [through, rest]])
    state = np.r_[point.values[now.chosen] + now.covariance @ point.score(now.chosen), score]
    penalty, positive = now.penalty[which], layout.variances[which]
    for _ in range(_SHORTLIST):
        squares = state**2 / (np.abs(table.diagonal()) + 1e-300)
        squares[positive & (state < 0)] = 0
        gains = np.where(inside, penalty - squares, squares - penalty)
        if gains[at := int(gains.argmax())] <= 0:
            break
        pivot, column, sign = table[at, at], table[at].copy(), -1.0 if inside[at] else 1.0
        mine = state[at]
        state -= column * (mine / pivot)
        table -= np.outer(column, column / pivot)
        table[at] = table[:, at] = sign * column / pivot
        table[at, at], state[at], inside[at] = -1 / pivot, sign * mine / pivot, not inside[at]
        active, values = np.zeros_like(now.active), np.zeros_like(point.values)
        active[which[inside]], values[which[inside]] = True, state[inside]
        yield active, values
