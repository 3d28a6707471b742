"""The past of every tag as means over ever longer spans of lags, so that a long memory is cheap.

Every tag is taken about its own fading mean. A linear relation survives that unchanged, while tags
that only step or drift to new operating points together lose what they had in common.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.compiled import kernel
from rootward.structure.extras import Extra, Series
from rootward.structure.screens import longest_delay

# The first lag of each span, for a source and for the target's own past. The far spans of
# that follow what is left of its drift.
_EDGES, _OWN_EDGES = (1, 2, 3, 5, 9, 17, 33), (1, 2, 3, 4, 5, 7, 9, 13, 17, 33, 65, 129, 257)

_DEAD_LADDER = tuple((near, end - 1) for near, end in pairwise((1, 2, 3, 4, 5, 6, 8, 12, 20)))
_FADING_ROWS = 100

Ladder = tuple[tuple[int, int], ...]


class Span(NamedTuple):
    """The mean of a source over lags `near` to `far`."""

    source: int
    near: int
    far: int


Term = Span | Extra
"""An Extra here is a curve or a product."""


def width(term: Term) -> int:
    return 1 if isinstance(term, Span) else term.width


def sources(term: Term) -> tuple[int, ...]:
    return (term.source,) if isinstance(term, Span) else term.sources


@dataclass(frozen=True, eq=False)
class Past:
    series: Series
    ladder: Ladder
    """The spans of a source, nearest first."""
    own_ladder: Ladder
    fading: bool
    """Tags are taken about their fading means."""
    sums: Floats
    """(variable, row + 1): running totals."""

    @classmethod
    def of(cls, series: Series, lags: tuple[int, ...] | None, *, fading: bool = True) -> Self:
        """Lags that are given are spans of one."""
        deepest = longest_delay(series.bounds)
        ladder, own_ladder = (
            tuple((lag, lag) for lag in lags)
            if lags
            else tuple((near, end - 1) for near, end in pairwise(edges) if end - 1 <= deepest)
            for edges in (_EDGES, _OWN_EDGES)
        )
        sums = np.zeros((series.values.shape[1], len(series.values) + 1))
        sums[:, 1:] = series.values.T
        if fading:
            _less_drift(sums, series.bounds + 1)
        return cls(series, ladder, own_ladder, fading, np.cumsum(sums, axis=1, out=sums))

    def spans(self, source: int, ladder: Ladder | None = None) -> list[Span]:
        return [Span(source, *it) for it in ladder or self.ladder]

    def after(self, source: int, dead_time: int) -> list[Span]:
        """Single lags around a dead time, and then ever longer spans."""
        return [
            Span(source, near + dead_time - 3, far + dead_time - 3) for near, far in _DEAD_LADDER
        ]

    def table(self, terms: Sequence[Term], rows: Ints, first: Ints) -> Floats:
        """(column, row). Each row's stretch begins at `first`."""
        ends = np.cumsum([width(it) for it in terms])
        out = np.empty((ends[-1], len(rows)))
        spans = [
            (end - 1, *it) for it, end in zip(terms, ends, strict=True) if isinstance(it, Span)
        ]
        _fill(out, self.sums, np.array(spans, dtype=np.int64).reshape(-1, 4), rows, first)
        for term, end in zip(terms, ends, strict=True):
            if isinstance(term, Extra):
                whole = self.series.columns(term, np.arange(len(self.series.values))).T.copy()
                if self.fading:
                    _less_drift(whole, self.series.bounds)
                out[end - term.width : end] = whole[:, rows]
        return out


@kernel
def _less_drift(table: Floats, bounds: Ints) -> None:
    """In place, on each (column, row) stretch. The mean is a plain one until it starts to fade."""
    for at in range(len(table)):
        for stretch in range(len(bounds) - 1):
            column = table[at, bounds[stretch] : bounds[stretch + 1]]
            mean = column[0]
            for r in range(len(column)):
                column[r] -= mean
                mean += column[r] / min(r + 1, _FADING_ROWS)


@kernel
def _fill(out: Floats, sums: Floats, spans: Ints, rows: Ints, first: Ints) -> None:
    """Before its stretch began, a source is taken to have stood at its first value."""
    for at in range(len(spans)):
        column, total, near, far = out[spans[at, 0]], sums[spans[at, 1]], spans[at, 2], spans[at, 3]
        share = 1.0 / (far - near + 1)
        for r in range(len(rows)):
            begin, end, start = rows[r] - far, rows[r] - near + 1, first[r]
            if begin >= start:
                column[r] = (total[np.uint64(end)] - total[np.uint64(begin)]) * share
            else:
                before = (min(end, start) - begin) * (total[start + 1] - total[start])
                column[r] = (total[max(end, start)] - total[start] + before) * share
