"""The few tags of a wide record that may lie upstream of some targets, at any delay.

Each tag's errors are set against every other tag at every delay. The best are added to its
equation, and the search goes on from them, strongest first.
"""

import heapq
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtri

from rootward.data.record import Name, Record
from rootward.data.stretches import rows_with_history
from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.progress import stage
from rootward.structure.extras import Series
from rootward.structure.innovations import sampled
from rootward.structure.screens import Lookback, longest_delay

MOST_KEPT = 24
_OWN_LAGS, _ROUNDS, _EACH_ROUND, _MOST_TERMS = 3, 5, 6, 30
# Beyond the targets' own causes, a term must explain this share of a tag's errors.
_WORTHWHILE = 0.02
_MOST_ROWS = 40_000


def narrowed(record: Record, targets: Iterable[int], most: int = MOST_KEPT) -> Record:
    """The record with no more than about `most` variables, the targets among them."""
    kept = dict.fromkeys(targets)
    if len(record.names) <= most:
        return record
    series = _standardised(record)
    rows = rows_with_history(series.bounds, _OWN_LAGS)
    rows, longest = rows[sampled(len(rows))], longest_delay(series.bounds)
    needed = float(chdtri(1, 0.01 / (len(record.names) * (longest + 1))))
    waiting = [(-np.inf, at) for at in kept] if len(rows) > 3 * _MOST_TERMS else []
    lookback = Lookback(rows, series.values, longest) if waiting else None
    with stage("Searching upstream", most) as advance:
        while waiting and lookback and (len(kept) < most or np.isinf(waiting[0][0])):
            urgency, tag = heapq.heappop(waiting)
            asked = bool(np.isinf(urgency))
            price = needed if asked else max(needed, _WORTHWHILE * len(rows))
            for source, share in _causes(series, lookback, rows, tag, price):
                if source not in kept and (asked or len(kept) < most):
                    kept[source] = None
                    heapq.heappush(waiting, (-share if asked else urgency * share, source))
            advance()
    # A link needs two tags. With no cause found, the most alike show that nothing drives it.
    if len(kept) < 3:
        likeness = np.abs(series.values[rows, next(iter(kept))] @ series.values[rows])
        kept |= dict.fromkeys(np.argsort(-likeness)[:4].tolist())
    columns = np.sort(list(kept))
    names = tuple(record.names[at] for at in columns)
    return replace(record, values=record.values.take(columns, axis=1), names=names)


def among(
    part: Record, whole: Record, exogenous: Iterable[Name], forbid: Iterable[tuple[Name, Name]]
) -> tuple[list[Name], list[tuple[Name, Name]]]:
    """The options, which name variables of the whole record, for those that are in a part of it."""
    given = [whole.names[whole.position(it, "exogenous")] for it in exogenous]
    pairs = [[whole.names[whole.position(it, "forbid")] for it in pair] for pair in forbid]
    kept = set(part.names)
    return [it for it in given if it in kept], [(a, b) for a, b in pairs if {a, b} <= kept]


def _standardised(record: Record) -> Series:
    """The last rows, with gaps held over and wild readings cut back."""
    first = max(len(record.values) - _MOST_ROWS, 0)
    values = record.values[first:]
    if np.isnan(values).any():
        values = pd.DataFrame(values).ffill().bfill().fillna(0.0).to_numpy()
    some = np.sort(values[:: len(values) // 1000 + 1], axis=0)
    low, middle, high = some[[len(some) // 200, len(some) // 2, -1 - len(some) // 200]]
    flat = high == low
    spread = np.where(flat, np.ptp(values, axis=0) + 1e-300, high - low)
    values = np.clip((values - middle) / spread, -2, 2)
    return Series(values, np.unique(np.maximum(record.bounds - first, 0)))


def _causes(
    series: Series, lookback: Lookback, rows: Ints, tag: int, price: float
) -> list[tuple[int, float]]:
    """Its sources, each with the share of the errors that it explains."""
    own = [(tag, lag) for lag in range(1, _OWN_LAGS + 1)]
    terms: list[tuple[int, int]] = []
    errors, squares = _regressed(series, rows, tag, own)
    for _ in range(_ROUNDS):
        (found,) = lookback.squares(errors[:, None])
        found[tag] = 0
        best = np.argsort(-found.max(axis=1))[:_EACH_ROUND]
        new = [(int(at), int(found[at].argmax())) for at in best if found[at].max() > price / 2]
        before, terms = terms, list(dict.fromkeys([*terms, *new]))[:_MOST_TERMS]
        while True:
            errors, squares = _regressed(series, rows, tag, [*own, *terms])
            if not terms or squares[len(own) :].min() > price:
                break
            del terms[int(squares[len(own) :].argmin())]
        if terms == before:
            break
    shares = squares[len(own) :] / (len(rows) + squares[len(own) :])
    return [(terms[at][0], float(shares[at])) for at in np.argsort(-shares)]


def _regressed(
    series: Series, rows: Ints, tag: int, terms: list[tuple[int, int]]
) -> tuple[Floats, Floats]:
    """The errors, and each term's squared t-ratio."""
    x = np.array([series.values[series.earlier(rows, lag), at] for at, lag in [(tag, 0), *terms]])
    x -= x.mean(axis=1, keepdims=True)
    precision = np.linalg.inv(x[1:] @ x[1:].T + 1e-9 * np.eye(len(terms)))
    coefs = precision @ (x[1:] @ x[0])
    errors = x[0] - coefs @ x[1:]
    return errors, coefs**2 / (precision.diagonal() * (errors.var() + 1e-12))
