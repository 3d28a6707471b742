"""Which extra terms each target needs: add the best of those proposed, and drop the outdone."""

from dataclasses import dataclass

import numpy as np

from rootward.data.terms import Terms
from rootward.runtime.arrays import Bools, Floats
from rootward.structure import screens
from rootward.structure.extras import Extra, Series
from rootward.structure.innovations import Innovations

_ROUNDS, _MOST_EACH = 3, 8
# The least share of a target's errors that a term must explain. No real tag is exactly straight.
WORTHWHILE = {"line": 0.003, "curve": 0.012, "product": 0.012}


@dataclass(frozen=True, eq=False)
class _Candidate:
    extra: Extra
    columns: Floats
    price: float
    """In log share of the errors' variance."""


def select_extras(
    sample: Innovations, series: Series, terms: Terms, plain: Bools, *, far: bool
) -> tuple[list[Extra], Floats]:
    """The terms of the `plain` targets, and the errors that are left."""
    errors, targets = sample.errors.copy(), np.flatnonzero(plain & sample.read.any(axis=0))
    chosen: dict[int, list[_Candidate]] = {at: [] for at in targets.tolist()}
    tried: set[Extra] = set()
    lags = terms.lags[: len(screens.CURVED_LAGS)] if not far else screens.CURVED_LAGS
    longest, lookback = screens.longest_delay(series.bounds), None
    if far and len(targets) and longest > terms.depth:
        lookback = screens.Lookback(sample.rows, series.values, longest)
    for _ in range(_ROUNDS):
        if not len(targets):
            break
        pulls = errors[:, targets] * sample.scale[:, None]
        proposed = list(screens.curves(pulls, targets, sample.rows, series, terms.allowed, lags))
        if lookback:
            proposed += screens.far_delays(pulls, targets, lookback, terms.allowed, terms.depth)
        # A straight line comes with every curve, and a dead time may turn out to be curved.
        proposed += [
            it.extra._replace(shape="curve")
            for at in targets.tolist()
            for it in chosen[at]
            if it.extra.shape == "line"
        ]
        proposed += [
            Extra(it.target, "line", (source,), it.lag)
            for it in proposed
            for source in it.sources
            if it.lag not in terms.lags
        ]
        proposed = [it for it in dict.fromkeys(proposed) if it not in tried]
        tried.update(proposed)
        candidates, changed = _candidates(proposed, sample, series, errors), []
        for target in sorted({it.target for it in proposed}):
            pool = [*chosen[target], *(it for it in candidates if it.extra.target == target)]
            kept, left = _stepwise(pool, len(chosen[target]), sample.errors[:, target])
            if kept != chosen[target]:
                chosen[target], errors[:, target] = kept, left
                changed.append(target)
        targets = np.array(changed, dtype=np.int64)
    return [it.extra for each in chosen.values() for it in each], errors


def _candidates(
    extras: list[Extra], sample: Innovations, series: Series, errors: Floats
) -> list[_Candidate]:
    table, found = sample.beyond(series.table(extras, sample.rows)), []
    size, longest = series.values.shape[1], screens.longest_delay(series.bounds)
    ends = np.cumsum([it.width for it in extras], dtype=np.int64)
    for extra, columns in zip(extras, np.split(table, ends, axis=1), strict=False):
        read, squares = sample.read[:, extra.target], errors[:, extra.target] ** 2
        columns = columns * read[:, None]
        # White's variance over the plain one: a term that rests on a few loud rows costs more.
        energy = columns**2
        loudness = (squares @ energy + 1e-12) / (energy.sum(axis=0) * squares[read].mean() + 1e-12)
        price = screens.needed(extra.shape, size, longest) * max(loudness.mean(), 1) / read.sum()
        found.append(_Candidate(extra, columns, max(price, WORTHWHILE[extra.shape])))
    return found


def _stepwise(pool: list[_Candidate], held: int, errors: Floats) -> tuple[list[_Candidate], Floats]:
    """From the first `held` of the pool, the best single change for as long as one pays."""
    table = np.hstack([it.columns for it in pool])
    moments, cross, total = table.T @ table, table.T @ errors, errors @ errors
    moments += np.diag(1e-8 * moments.diagonal() + 1e-6)
    owner = np.repeat(np.arange(len(pool)), [it.extra.width for it in pool])
    prices, inside = np.array([it.price for it in pool]), np.arange(len(pool)) < held

    def solved(inside: Bools) -> tuple[float, Floats]:
        at = inside[owner]
        coefs = np.linalg.solve(moments[at][:, at], cross[at])
        left = max(float(1 - coefs @ cross[at] / total), 1e-9)
        return float(np.log(left) + prices @ inside), np.asarray(coefs, dtype=float)

    cost, coefs = solved(inside)
    while True:
        trials = [it for it in inside ^ np.eye(len(pool), dtype=bool) if it.sum() <= _MOST_EACH]
        outcomes = [solved(it) for it in trials]
        best = min(range(len(trials)), key=lambda at: outcomes[at][0])
        if outcomes[best][0] >= cost:
            break
        inside, (cost, coefs) = trials[best], outcomes[best]
    return [pool[at] for at in np.flatnonzero(inside)], errors - table[:, inside[owner]] @ coefs
