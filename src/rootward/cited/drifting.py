"""A VAR whose coefficients follow a random walk, by a Kalman smoother that outliers do not sway.

It is the model behind robust time-varying generalised partial directed coherence. Here the
coefficients hold within short blocks of rows, so the smoother needs only each block's moments.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from rootward.data.panel import Panel
from rootward.data.terms import Terms
from rootward.linear import moments
from rootward.linear.gram import Gram
from rootward.linear.regression import DETERMINED, floored, whitener
from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.cost import OPERATIONS_A_SECOND, check_cost
from rootward.runtime.progress import stage

BLOCKS = 100
_MEMORIES, _ROBUST_PASSES, _RUNS_A_MEMORY = 6, 2, 4
# A row loses weight as its largest error passes this many robust standard deviations.
_OUTLYING = 4.0
# It settles the coefficients of regressors that others determine.
_RIDGE = 1e-4


class Sweep(NamedTuple):
    """The forward pass over the block-tridiagonal normal equations."""

    inverses: list[Floats]
    drives: list[Floats]
    explained: Floats
    complexity: float
    """ln det of the posterior precision, over that of the prior."""


def filtered(past: Floats, cross: Floats, stiffness: float) -> Sweep:
    """For Σ_k |y − X β_k|² + s Σ_k |β_{k+1} − β_k|², from each block's X'X and X'y.

    P_k = (J_k + s I)⁻¹,  J_{k+1} = X'X + s I − s² P_k,  h_{k+1} = X'y + s P_k h_k.
    """
    spring = stiffness * np.eye(past.shape[-1])
    inverses, drives, explained = [], [], np.zeros((cross.shape[-1],) * 2)
    complexity = -(len(past) - 1) * len(spring) * np.log(stiffness)
    carried, pulled = np.zeros(spring.shape), np.zeros(cross.shape[1:])
    for block, (own, drive) in enumerate(zip(past, cross, strict=True)):
        root = whitener(own + carried + spring * (1 if block < len(past) - 1 else DETERMINED))
        inverses.append(root.T @ root)
        drives.append(inverses[-1] @ (drive + pulled))
        explained += (drive + pulled).T @ drives[-1]
        complexity -= 2 * np.log(np.diag(root)).sum()
        carried, pulled = spring - stiffness**2 * inverses[-1], stiffness * drives[-1]
    return Sweep(inverses, drives, explained, float(complexity))


def smoothed(sweep: Sweep, stiffness: float) -> Floats:
    """(block, regressor, target): β_k = P_k (h_k + s β_{k+1})."""
    coefs = np.array(sweep.drives)
    for block in range(len(coefs) - 2, -1, -1):
        coefs[block] += stiffness * sweep.inverses[block] @ coefs[block + 1]
    return coefs


def spreads(sweep: Sweep, stiffness: float) -> list[Floats]:
    """Each block's posterior covariance for unit noise: S_k = P_k + s² P_k S_{k+1} P_k."""
    found = [sweep.inverses[-1]]
    for inverse in sweep.inverses[-2::-1]:
        found.append(inverse + stiffness**2 * inverse @ found[-1] @ inverse)
    return found[::-1]


@dataclass(frozen=True, eq=False)
class Drift:
    memory: float
    """The blocks over which the weight of a row falls by a factor of e."""
    grams: list[Gram]
    """For each block, the moments whose least-squares fit and tests are the smoother's."""

    @classmethod
    def fit(cls, panel: Panel, terms: Terms, blocks: Sequence[Ints], memory: float | None) -> Self:
        """Without a `memory`, the one under which some variable gains the most evidence."""
        n, width, usable = panel.n_variables, terms.width, panel.complete_windows(terms.lags)
        blocks = [rows[usable[rows]] for rows in blocks]
        check_cost(
            f"A drifting fit of {n:,} variables at {len(terms.lags)} lags",
            "To cut it, use fewer lags or variables, or a longer step.",
            seconds=25 * len(blocks) * width**3 / OPERATIONS_A_SECOND,
            memory=48 * len(blocks) * width**2,
        )
        count = sum(map(len, blocks))
        size, weights = count / len(blocks), [np.ones(len(rows)) for rows in blocks]
        least = min(max(width / size, 1), len(blocks))
        tried = [memory] if memory else np.geomspace(least, 2 * len(blocks), _MEMORIES).tolist()
        # The first pass only finds the outliers, which would pass for sudden drift.
        plan = [tried[len(tried) // 2 :][:1], tried, *[[]] * (_ROBUST_PASSES - 1)]
        best, every = tried[0], np.concatenate(blocks)
        with stage("Drifting fit", len(plan)) as advance:
            for number, memories in enumerate(plan):
                total = moments.gram(panel.values, every, terms.lags, np.concatenate(weights))
                # In these coordinates every coefficient drifts alike.
                white = whitener(total[n:, n:] / count + DETERMINED * np.eye(width - n))
                past, cross = _moments(panel, terms, zip(blocks, weights, strict=True), white)
                past += _RIDGE * size * np.eye(width - n)
                if memories:
                    best = _likeliest(past, cross, total[:n, :n], size, memories)
                if number < len(plan) - 1:
                    sweep, stiffness, joined = _coarsely(past, cross, size, best)
                    coefs = (white.T @ smoothed(sweep, stiffness)).repeat(joined, axis=0)
                    weights = list(_weights(panel, terms, blocks, coefs[: len(blocks)]))
                advance()
        sweep = filtered(past, cross, size * best**2)
        coefs = white.T @ smoothed(sweep, size * best**2)
        cov = floored((total[:n, :n] - sweep.explained) / max(total[-1, -1] - width, 1))
        colour = np.linalg.inv(white).T
        grams = [
            _implied(own[:-1], whitener(spread) @ colour, cov, count)
            for own, spread in zip(coefs, spreads(sweep, size * best**2), strict=True)
        ]
        return cls(best, grams)


def _moments(
    panel: Panel, terms: Terms, blocks: Iterable[tuple[Ints, Floats]], white: Floats
) -> tuple[Floats, Floats]:
    """Each block's weighted X'X and X'y, with X whitened."""
    n, past, cross = panel.n_variables, [], []
    for rows, weights in blocks:
        z = moments.windows(panel.values, rows, terms.lags) * np.sqrt(weights)[:, None]
        x = z[:, n:] @ white.T
        past.append(x.T @ x)
        cross.append(x.T @ z[:, :n])
    return np.array(past), np.array(cross)


def _coarsely(past: Floats, cross: Floats, size: float, memory: float) -> tuple[Sweep, float, int]:
    """A sweep over runs of blocks in which the walk barely moves; its stiffness; their length."""
    joined = max(int(min(memory, len(past)) / _RUNS_A_MEMORY), 1)
    runs = [slice(at, at + joined) for at in range(0, len(past), joined)]
    past, cross = (np.array([each[run].sum(axis=0) for run in runs]) for each in (past, cross))
    stiffness = size * memory**2 / joined
    return filtered(past, cross, stiffness), stiffness, joined


def _likeliest(past: Floats, cross: Floats, own: Floats, size: float, tried: list[float]) -> float:
    if len(tried) == 1:
        return tried[0]
    evidence = []
    for memory in tried:
        sweep = _coarsely(past, cross, size, memory)[0]
        left = np.maximum(np.diag(own - sweep.explained), DETERMINED)
        evidence.append(-sweep.complexity - size * len(past) * np.log(left))
    return tried[int((np.array(evidence) - evidence[-1]).max(axis=1).argmax())]


def _weights(panel: Panel, terms: Terms, blocks: Sequence[Ints], coefs: Floats) -> Iterator[Floats]:
    """A row counts less where its own error is wild, or that of a row in its window."""
    n, errors = panel.n_variables, np.zeros(panel.values.shape)
    for rows, own in zip(blocks, coefs, strict=True):
        z = moments.windows(panel.values, rows, terms.lags)
        errors[rows] = np.abs(z[:, :n] - z[:, n:] @ own)
    scale = 1.48 * np.median(errors[np.concatenate(blocks)], axis=0) + DETERMINED
    plain = ~panel.stale.any(axis=0)
    wildness = (errors[:, plain] / (_OUTLYING * scale[plain])).max(axis=1, initial=1.0)
    for rows in blocks:
        yield wildness[rows[:, None] - terms.offsets].max(axis=1) ** -4


def _implied(coefs: Floats, root: Floats, cov: Floats, rows: int) -> Gram:
    """root' root is the precision of the coefficients, with the intercept last."""
    whole = root.T @ root
    past = whole[:-1, :-1] - np.outer(whole[-1, :-1], whole[-1, :-1] / whole[-1, -1])
    cross = past @ coefs
    own = cov * max(rows - 1 - len(past), 1) + coefs.T @ cross
    return Gram(np.block([[own, cross.T], [cross, past]]), len(cov), rows)
