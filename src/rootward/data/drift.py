"""Trial levels, trends and random walks, through which one variable serves as another's clock.

Each is judged given the variable's own past, as in Dickey and Fuller's regression, so that a slow
variable is not taken for a drifting one.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from rootward.data.clock import is_dated
from rootward.data.panel import Panel
from rootward.runtime.arrays import Bools, Floats, Ints

HIGHEST_DEGREE, _ROWS_PER_DEGREE = 8, 25
# The χ² that a random walk gains by chance from any term of time, and from each further degree.
_CHANCE, _PER_DEGREE = 20.0, 7.0
# Trials can have levels of their own from this many rows, and do if their F-ratio is this large.
_SHORTEST_TRIAL, _PER_LEVEL = 10, 4.0
# Rows times the rate of return to the mean, below which a variable is like a random walk.
_WANDERING, _LEAST_MEMORY = 22.0, 0.8
# Between random walks, the variance of the t-ratio of a level is this much above one.
_EXTRA_VARIANCE = 1.5
_SPELL, _JUDGED_ROWS = 64, 4000


@dataclass(frozen=True, eq=False)
class Drift:
    levelled: bool
    """Each trial has a level of its own."""
    degree: int
    """Of the polynomial in time that the variables follow; 0 for none."""
    trending: Bools


def spells(count: int) -> Ints:
    """Enough of `count` rows to judge a slow pattern on, in short runs spread over them all."""
    rows, stride = np.arange(count), int(np.clip(count // _JUDGED_ROWS, 1, 8))
    return np.flatnonzero(rows // _SPELL % stride == 0)


def trend_terms(panel: Panel, rows: Ints, degree: int = HIGHEST_DEGREE) -> Floats:
    """(row, degree): Legendre polynomials in true time. Undated trials follow one another."""
    time = panel.time if len(panel.trials) == 2 or is_dated(panel.record) else panel.rows
    scaled = 2 * (time[rows] - time.min()) / max(np.ptp(time), 1) - 1
    return np.polynomial.legendre.legvander(scaled, degree)[:, 1:]


def trial_members(panel: Panel, rows: Ints) -> csr_array:
    """(trial, row): 1 where the row is in the trial."""
    edges = np.searchsorted(rows, panel.trials)
    return csr_array((np.ones(len(rows)), np.arange(len(rows)), edges), (len(edges) - 1, len(rows)))


def find_drift(panel: Panel, rows: Ints, windows: Floats, weights: Floats) -> Drift:
    """From the (row, lag, variable) `windows` of some `rows`, the present first."""
    count = weights.sum()
    most = int(min(1 + count // _ROWS_PER_DEGREE, HIGHEST_DEGREE))
    clock, own = trend_terms(panel, rows, most), windows.shape[1]
    flat = np.hstack([windows.reshape(len(rows), -1), clock])
    places = np.arange(windows[0].size).reshape(own, -1).T
    places = np.hstack(
        [places, np.tile(np.arange(windows[0].size, flat.shape[1]), (len(places), 1))]
    )
    weighted = flat * weights[:, None]
    whole = (weighted.T @ flat)[places[:, :, None], places[:, None, :]]

    def errors(sums: Floats, sizes: Floats) -> Floats:
        """(variable, degree + 1): the squared errors about the means of some groups of rows."""
        sums = (sums / np.sqrt(np.maximum(sizes, 1e-9))[:, None])[:, places].transpose(1, 0, 2)
        order = np.roll(np.arange(places.shape[1]), -1)
        centred = whole - sums.mT @ sums + (1e-11 * whole + 1e-30) * np.eye(len(order))
        drops = np.linalg.cholesky(centred[:, order[:, None], order])[:, -1] ** 2
        return np.asarray(drops[:, ::-1].cumsum(axis=1)[:, most::-1])

    left, levelled = errors(weighted.sum(axis=0)[None], np.array([count])), False
    if len(panel.trials) > 2 and np.median(np.diff(panel.trials)) >= _SHORTEST_TRIAL:
        members = trial_members(panel, rows)
        apart, visited = (
            errors(members @ weighted, members @ weights),
            (members @ weights > 0.1).sum(),
        )
        gain = (count - visited) * (left[:, 0] / apart[:, 0] - 1)[: panel.n_targets]
        # Among very many variables, one or two would pass by chance.
        if np.sort(gain)[-1 - len(gain) // 30] > _PER_LEVEL * visited + _CHANCE:
            left, levelled = apart, True
    gains = count * (left[:, :1] / left - 1) - _CHANCE - _PER_DEGREE * np.arange(-1, most)
    # What its own past determines, such as a ramp, has nothing left to gain but rounding.
    gains[left[:, 0] < 1e-8 * whole[:, 0, 0]] = 0
    gains[panel.n_targets :] = 0
    degree = int(np.maximum(gains, 0).sum(axis=0).argmax())
    return Drift(levelled, degree, gains[:, degree] > 0)


def wandering(moments: Floats, size: int, rows: float, degree: int) -> Floats:
    """(variable,), from 0 to 1: how like a random walk each is, by its centred lagged moments."""
    places = np.arange(len(moments) // size * size).reshape(-1, size).T
    own = moments[places[:, :, None], places[:, None, :]]
    own = own + (1e-12 * own + 1e-30) * np.eye(places.shape[1])
    memory = np.linalg.solve(own[:, 1:, 1:], own[:, 1:, :1]).sum(axis=(1, 2))
    # Less a polynomial, a random walk seems to return faster.
    limit = _WANDERING + _PER_DEGREE * max(degree - 1, 0)
    likeness = 1 / (1 + (np.maximum(rows * (1 - memory), 0) / limit) ** 4)
    return np.where((likeness > 0.1) & (memory > _LEAST_MEMORY), likeness, 0.0)


def widening(target: Floats, source: Floats) -> Floats:
    """From how like random walks the two are: the factor on the variance of a link's sum.

    Only that sum, the effect of the source's level, has a wider law among random walks. The source
    is Sims, Stock and Watson, "Inference in linear time series models with some unit roots".
    """
    return 1 + _EXTRA_VARIANCE * target * source
