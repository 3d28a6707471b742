"""Innovations that move together: a common factor, or a link within the row, and which way.

Where noise is not Gaussian, only the true direction leaves the source independent of the rest of
the target, and so gives the two the least entropy. The likelihood ratio and the approximation of
entropy are those of Hyvärinen and Smith, "Pairwise likelihood ratios for estimation of non-Gaussian
structural equation models".
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import chdtrc

from rootward.data.loops import loops_of
from rootward.data.panel import Panel
from rootward.data.terms import Terms
from rootward.links.discoveries import q_values
from rootward.runtime.arrays import Bools, Floats, Ints, Reals
from rootward.structure.extras import Series
from rootward.structure.parameters import MOST_HIDDEN

_FACTOR_STEPS, _LEAST_UNIQUE = 15, 0.02
# Between Gaussian innovations the ratio has a spread of this many nats times their correlation.
_BY_CHANCE = 5.0
_BLOCKS, _PLAIN, _ALONE = 16, 0.02, 1e-5
_WILDEST, _HEAVY, _LIKELY = 12.0, 0.1, 1.0
_GATHERED, _CLEARER, _JUDGED_ROWS = (2, 4, 8), 1.2, 5000
_FAINT = 0.003
_LEAST_READ, _FEWEST_MOVES = 0.3, 3.0


@dataclass(frozen=True, eq=False)
class SameRow:
    pairs: Bools
    """(variable, variable), symmetric: what common factors leave."""
    directed: Bools
    """(target, source): the pairs whose direction the noise settles."""


def same_row_of(
    panel: Panel,
    terms: Terms,
    series: Series,
    rows: Ints,
    errors: Floats,
    later: Floats | None = None,
) -> SameRow:
    """From the (row, target) `errors` on some `rows`, which are 0 where there is no new reading."""
    size, having = panel.n_variables, panel.preparation.having
    pairs, directed = np.zeros((2, size, size), dtype=bool)
    read = np.count_nonzero(errors, axis=0) > max(_LEAST_READ * len(errors), 3 * size)
    among = np.flatnonzero(read & ~having("on/off")[: panel.n_targets])
    errors, block = errors[:, among], np.ix_(among, among)
    if len(among) > 1:
        lagged = None if later is None else later[block]
        pairs[block], directed[block] = pairs_and_directions(errors, terms.allowed[block], lagged)
    # A controller answers its measurement at once, and the process takes time to answer back.
    for loop in loops_of(panel.record):
        ends = panel.preparation.positions(it for it in (loop.op, loop.pv) if it is not None)
        if len(ends) == 2 and pairs[*ends] and loop.shows_its_law(panel.record.values):
            directed[*ends], directed[*ends[::-1]] = terms.allowed[*ends], False
    # Nothing in the record drives a set point, so what moves with it follows it.
    if len(among) and len(given := np.flatnonzero(having("set point")[panel.n_targets :])):
        given += panel.n_targets
        moves = series.values[rows[:, None], given] - series.values[rows[:, None] - 1, given]
        scores = errors.T @ moves
        variance = (errors**2).T @ moves**2
        plain = np.outer((errors**2).mean(axis=0), (moves**2).sum(axis=0))
        follows = (scores**2 > _price(len(errors)) * plain) & (scores**2 > _FEWEST_MOVES * variance)
        directed[np.ix_(among, given)] = follows & terms.allowed[np.ix_(among, given)]
    return SameRow(pairs, directed)


def _price(rows: int) -> float:
    return float(np.log(rows) + 3)


def pairs_and_directions(
    errors: Floats, allowed: Bools, later: Floats | None = None
) -> tuple[Bools, Bools]:
    """From (row, target) innovations, with 0 where there is none.

    What acts within a row acts into the next too, so the (target, source) strengths of `later`
    links are evidence as well.
    """
    read = errors != 0
    errors = _standard(np.clip(_standard(errors), -_WILDEST, _WILDEST))
    pairs = _pairs_beyond_factors(errors)
    ends = np.argwhere(np.triu(pairs & (allowed | allowed.T)))
    shocks = _gathered(errors) if len(ends) else errors
    leanings = np.array([_leaning(shocks[:, it][read[:, it].all(axis=1)]) for it in ends])
    q, directed = q_values(chdtrc(1, leanings**2)), np.zeros_like(pairs)
    # Where many pairs plainly have a direction, the question for the rest is only which.
    many = 3 * np.count_nonzero(q < _PLAIN) > max(len(q), 3)
    settled = np.abs(leanings) > _LIKELY if many else q < _ALONE
    if many and later is not None:
        sizes = np.log(later + _FAINT)
        leanings += (sizes.T - sizes)[*ends.T]
        settled = leanings != 0
    source, target = np.where(leanings > 0, ends.T, ends.T[::-1])[:, settled]
    directed[target, source] = True
    return pairs, directed & allowed


def _gathered(errors: Floats) -> Floats:
    """A slow or noisy sensor spreads one shock over several rows, which hides its shape.

    So errors are summed over the number of rows that leaves them least Gaussian.
    """

    def summed(values: Floats, rows: int) -> Floats:
        return _standard(uniform_filter1d(values, rows, axis=0))

    def shape(rows: int) -> float:
        return float(_negentropies(summed(some, rows).T[:, None].astype(np.float32))[0].mean())

    some = errors[:_JUDGED_ROWS]
    best, most = 1, shape(1)
    for rows in _GATHERED:
        if (found := shape(rows)) < _CLEARER * most + _BY_CHANCE / len(some):
            break
        best, most = rows, found
    return errors if best == 1 else summed(errors, best)


def _standard(values: Floats) -> Floats:
    values = values - values.mean(axis=0)
    return np.asarray(values / np.sqrt(np.einsum("ti,ti->i", values, values) / len(values) + 1e-12))


def _pairs_beyond_factors(errors: Floats) -> Bools:
    """The count of factors that, with the partial correlations they leave, takes fewest numbers."""
    rows, size = errors.shape
    correlation, price = errors.T @ errors / rows + 1e-6 * np.eye(size), _price(rows)
    precision = np.linalg.inv(correlation)
    duals = (errors @ precision) ** 2
    plain = np.outer(precision.diagonal(), precision.diagonal())
    variance = np.maximum(duals.T @ duals / rows, plain) / (rows - size)
    best, least, since = np.zeros((size, size), dtype=bool), np.inf, 0
    for count in range(min(MOST_HIDDEN, (size - 2) // 4) + 1):
        loadings, unique = _factors(correlation, 1 / precision.diagonal(), count)
        implied = np.linalg.inv(loadings @ loadings.T + np.diag(unique))
        pairs = ((precision - implied) ** 2 > price * variance) & ~np.eye(size, dtype=bool)
        cost = (
            pairs.sum() / 2
            + 2 * count
            + 0.7 * np.minimum(rows * loadings**2 / (4 * price), 1).sum()
        )
        best, least, since = (pairs, cost, 0) if cost < least else (best, least, since + 1)
        if since > 1 or best.sum() < 6:
            break
    return best


def _factors(correlation: Floats, unique: Floats, count: int) -> tuple[Floats, Floats]:
    """Lawley's iteration for the maximum likelihood."""
    loadings = np.zeros((len(unique), 0))
    for _ in range(_FACTOR_STEPS if count else 0):
        root = np.sqrt(unique)
        values, vectors = np.linalg.eigh(correlation / root / root[:, None])
        loadings = root[:, None] * vectors[:, -count:] * np.sqrt(np.maximum(values[-count:] - 1, 0))
        unique = np.maximum(1 - (loadings**2).sum(axis=1), np.minimum(_LEAST_UNIQUE, unique))
    return loadings, unique


def _leaning(pair: Floats) -> float:
    """A z-score: positive if x drives y, negative if y drives x, and 0 if something drives both."""
    if len(pair) < _BLOCKS**2 // 2:
        return 0.0
    x, y = _standard(pair).T
    correlation = float(np.clip(x @ y / len(x), -0.9999, 0.9999))
    sign, angle = np.sign(correlation), np.arcsin(abs(correlation))
    # Each hypothesis is a rotation of the whitened pair. A cause of both lies along their sum.
    turns = np.array([0, angle / 2 - np.pi / 4, angle])[:, None] + [0, np.pi / 2]
    white = np.array([x, (sign * y - abs(correlation) * x) / np.cos(angle)], dtype=np.float32)
    mixing = np.stack([np.cos(turns), -np.sin(turns)], axis=-1).reshape(-1, 2).astype(np.float32)
    parts = (mixing @ white)[:, : len(x) // _BLOCKS * _BLOCKS].reshape(6, _BLOCKS, -1)
    whole, by_block = _negentropies(parts)
    forward, common, backward = len(x) * whole.reshape(3, 2).sum(axis=1)
    if common > max(forward, backward) + 1.2 * abs(forward - backward) + 3:
        return 0.0
    spread = _BY_CHANCE * abs(correlation)
    # Noise that swells in both at once makes the ratio far less steady than that.
    sizes = np.abs(parts[:2] if forward > backward else parts[4:]).reshape(2, -1)
    if np.corrcoef(sizes)[0, 1] * np.sqrt(len(x)) > 4:
        each = by_block[:2].sum(axis=0) - by_block[4:].sum(axis=0)
        spread = max(spread, len(x) * each.std(ddof=1) / np.sqrt(_BLOCKS))
    return float((forward - backward) / spread)


def _negentropies(parts: Reals) -> tuple[Floats, Floats]:
    """Of each (part, block, row) over all its rows, and in each block.

    With heavy tails it is measured against Student's law with two degrees of freedom.
    """
    sizes, squares = np.abs(parts), parts**2
    scale = np.sqrt(sizes).mean(axis=(1, 2), keepdims=True) ** 2
    heavy = 1.5 * np.log1p(squares / (2 * scale**2)).mean(axis=2, dtype=float) + np.log(scale[:, 0])
    heavy = 0.5 * np.log(2 * np.pi * np.e / 8) - heavy
    if heavy.mean(axis=1).max() > _HEAVY:
        return heavy.mean(axis=1), heavy
    even = (sizes + np.log1p(np.exp(-2 * sizes))).mean(axis=2, dtype=float) - np.log(2) - 0.37457
    odd = (parts * np.exp(-squares / 2)).mean(axis=2, dtype=float)
    whole = 7.4129 * odd.mean(axis=1) ** 2 + 79.047 * even.mean(axis=1) ** 2
    return whole, 7.4129 * odd**2 + 79.047 * even**2
